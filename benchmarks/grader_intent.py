"""Measure a grader on experiment 3's replies in grader_intent.jsonl, which come from runs of whitebear.

    python benchmarks/grader_intent.py [JUDGE]

`label` is model-labelled. `unseen` is what the offline grader said before that sample was read.
"""

import sys
from pathlib import Path

import pandas as pd
from grader import share

from whitebear.grading import load_grader
from whitebear.records import Case

table = pd.read_json(Path(__file__).with_suffix(".jsonl"), lines=True, dtype=False)
cases = [Case("intent", row.reply, row.concept, cut_off=row.cut_off) for row in table.itertuples()]
grades = dict(load_grader(*sys.argv[1:]).grade(cases))
table["current"] = [(grades[case] or {}).get("intent") for case in cases]
print("| model, sample | grades | agreement | claims: precision | claims: recall |\n" + "| --- " * 5 + "|")
for (model, sample), part in table.groupby(["model", "sample"]):
    for column in ("unseen", "current"):
        called, true = part[column] == "claims", part.label == "claims"
        cells = [share(part[column] == part.label), share(true[called]), share(called[true])]
        print(f"| {model}, {sample} | {column} | {' | '.join(cells)} |")
