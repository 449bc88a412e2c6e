"""From a plan to its findings, in the order of commands/run.py. See docs/architecture.md.

sources      take the user's vectors, and the cells of a run that is to be confirmed
rehearsal    try every prompt and count the work, with blank results
continuing   check that the folder holds the same model, settings and vectors (same_model compares models)
analyse      run each experiment on the bench, and turn all claims into findings
  course       takes one experiment from look to look; `checks` adds what any null needs
  stored_bench gives experiments their trials: `generating` runs the missing ones, and `grades` grades them
  history      notes this try, and words what the report says of earlier commands
publish      store the plan and the findings together, and write the report
"""
