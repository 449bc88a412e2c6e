"""Which heads and MLPs carry an effect. See docs/trace.md for the method.

contrasts   a pair of passes with a measure, and the trials that patch one with the other
study       what a trace is to explain. `studies` has one for each built-in claim, and `texts` makes one from a file
tracer      the steps, in order:
  mapping     score layers, then groups of heads, then heads; find backups and bias
  sets        choose the smallest set, confirm it, and try it on other abilities
  replies     sample replies with that set reset
  guesses     the paper's guesses, as claims
  figures     draw them
cost        how much work that is
"""
