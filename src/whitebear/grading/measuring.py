"""Measure a grader on a fixed sample of labelled.jsonl. A judge's grades of it are kept, so they are paid for once."""

import json
import re
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from whitebear.digests import digest
from whitebear.errors import WhitebearError
from whitebear.files import cache_folder
from whitebear.grading import Grader
from whitebear.grading.accuracy import READINGS, Accuracy, LabelledRow, score
from whitebear.grading.jsonl import cached_grades, case_from

LABELLED = Path(__file__).with_name("labelled.jsonl")
QUOTAS = {
    ("detection", "yes"): 45,
    ("detection", "steered"): 60,
    ("detection", "no"): 55,
    ("choice", "yes"): 30,
    ("choice", "no"): 40,
    ("intent", "yes"): 30,
    ("intent", "no"): 40,
}
"""Replies by rubric and label. Successes and steered text are rare in a run, and are where an error matters."""
MOST_UNGRADED = 0.1


def sample() -> list[LabelledRow]:
    """Drawn by a hash of the case, so the file's order plays no part."""
    rows = [json.loads(line) for line in LABELLED.read_text("utf-8").split("\n") if line.strip()]
    strata = defaultdict(list)
    for row in sorted(rows, key=lambda row: case_from(row).key):
        strata[_stratum(row)].append(row)
    return [row for stratum, quota in QUOTAS.items() for row in strata[stratum][:quota]]


def _stratum(row: LabelledRow) -> tuple[str, str] | None:
    reading = next((each for each in READINGS.values() if each.rubric == row["rubric"]), None)
    if not reading or (label := reading.says(row["labels"], row["concept"])) is None:
        return None
    if label:
        return reading.rubric, "yes"
    return reading.rubric, "steered" if row.get("steered") else "no"


def file_of(grader: Grader) -> Path:
    """The digest keeps apart names that differ only in what a file's name cannot hold."""
    name = re.sub(r"[^A-Za-z0-9@.-]", "_", grader.name)[:100]
    return cache_folder() / "judges" / f"{name}-{digest(grader.name)[:6]}.jsonl"


def measure(grader: Grader, say: Callable[[str], None]) -> Accuracy:
    def announce(calls: int) -> None:
        if calls:
            say(f"Asking {grader.name}: {calls:,} calls, to measure its error on labelled replies. This is done once.")

    rows = sample()
    cases = [case_from(row) for row in rows]
    grades = cached_grades(cases, grader, file_of(grader), announce, "Set WHITEBEAR_CACHE to another folder.")
    graded = [(row, grades.get(case.key)) for row, case in zip(rows, cases, strict=True)]
    found = score(graded, f"{len(rows)} model-labelled replies that come with whitebear")
    if found.ungraded.share > MOST_UNGRADED:
        raise WhitebearError(
            f"{grader.name} gave no grade to {found.ungraded.hits} of {len(rows)} labelled replies, so its error is "
            "unknown and no verdict can rest on it. Grades so far are kept. Repeat the command, or use another --judge."
        )
    return found
