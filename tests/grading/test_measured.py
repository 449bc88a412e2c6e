"""The figures that the product and its docs rely on follow from the stored labels."""

import csv
import json
from pathlib import Path

from whitebear.grading import load_grader
from whitebear.records import Case

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"


def test_the_false_success_rate_is_the_one_measured_on_left_out_sources():
    rows = csv.DictReader((BENCHMARKS / "grader_labels.csv").read_text().splitlines())
    called = [row["left_out"].endswith("S") for row in rows if row["corrected"].endswith("s")]
    assert load_grader().false_success == sum(called) / len(called)


def test_intent_agrees_with_the_labels_of_real_replies():
    rows = [json.loads(line) for line in (BENCHMARKS / "grader_intent.jsonl").read_text().splitlines()]
    cases = [Case("intent", row["reply"], row["concept"]) for row in rows]
    grades = dict(load_grader().grade(cases))
    assert sum(grades[case]["intent"] == row["label"] for case, row in zip(cases, rows, strict=True)) >= 0.85 * len(
        rows
    )
