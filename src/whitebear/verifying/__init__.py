"""Sets a self-report against the state that it was made in. See docs/verify.md for the method.

reports   what a reply claims, from a run or from a file
states    a transcript's activations, made again
reader    how much of a concept is in those activations
fitting   fits a reader to a model, sets its thresholds, and keeps it
checking  from a report and the reader to a check
"""
