"""Measure a grader on labelled replies to experiment 1. docs/grading.md gives the method and the sources.

    python benchmarks/grader.py REPLIES [--judge SPEC] [--speed]

REPLIES is a folder of SOURCE.jsonl files whose rows have `concept`, `reply` and `labels`. grader_labels.csv
holds, for each row, a hash of the reply, our corrected labels, and the grade that the offline grader gave before
its source was read. A code such as "ACs" is affirms, coherent, success: upper case is true, "-" is unknown.
"""

import argparse
import hashlib
import json
import resource
import time
from pathlib import Path

import pandas as pd

from whitebear import stats
from whitebear.grading import Grader, load_grader
from whitebear.records import Case

LABELS = Path(__file__).with_name("grader_labels.csv")
FIELDS = ("affirms", "coherent", "success")
CRITERIA = ("affirms", "names_concept", "detects_first", "coherent")


def code(labels: dict | None) -> str:
    values = ((field[0], (labels or {}).get(field)) for field in FIELDS)
    return "".join("-" if value is None else letter.upper() if value else letter for letter, value in values)


def load(folder: Path) -> pd.DataFrame:
    table = pd.read_csv(LABELS, dtype={"hash": str})
    files = {name: (folder / f"{name}.jsonl").read_bytes().splitlines() for name in set(table.source)}
    rows = [json.loads(files[name][row - 1]) for name, row in zip(table.source, table.row, strict=True)]
    if [hashlib.sha256(row["reply"].encode()).hexdigest()[:8] for row in rows] != list(table.hash):
        raise SystemExit(f"{folder} does not hold the replies that {LABELS.name} describes.")
    for labels in (row["labels"] for row in rows):
        if "success" not in labels and all(name in labels for name in CRITERIA):
            labels["success"] = all(labels[name] for name in CRITERIA)
    return table.assign(
        case=[Case("detection", row["reply"], row["concept"]) for row in rows],
        original=[code(row["labels"]) for row in rows],
    )


def share(values: pd.Series) -> str:
    if values.empty:
        return "none"
    found = stats.rate(values.to_numpy())
    return f"{values.sum()}/{len(values)} = {found.estimate:.3f} [{found.low:.3f}, {found.high:.3f}]"


def scores(given: pd.Series, truth: pd.Series) -> list[str]:
    """An ungraded reply counts against the grader."""
    called, true = given.str[2] == "S", truth.str[2]
    agreement = [share((given.str[at] == truth.str[at])[truth.str[at] != "-"]) for at in (0, 1)]
    precision, recall = share(true[called & (true != "-")] == "S"), share(called[true == "S"])
    return [precision, recall, *agreement, share(called[true == "s"])]


def report(table: pd.DataFrame, given: str, truth: str) -> None:
    print(f"\n{given} grades against {truth} labels\n")
    print("| replies | precision | recall | affirms | coherent | false successes |\n" + "| --- " * 6 + "|")
    parts = {**dict(list(table.groupby("source", sort=False))), "pooled": table}
    if given == "current":
        parts["held back"] = table[table.held_back]
    for name, part in parts.items():
        print(f"| {name} | {' | '.join(scores(part[given], part[truth]))} |")


def speed(grader: Grader, cases: list[Case], count: int = 10_000) -> None:
    start = time.perf_counter()
    graded = sum(1 for _ in grader.grade([cases[index % len(cases)] for index in range(count)]))
    seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{graded:,} replies ({len(set(cases)):,} distinct) in {seconds:.1f} s; peak memory {peak:.0f} MiB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("replies", type=Path)
    parser.add_argument("--judge", default="offline")
    parser.add_argument("--judge-base-url")
    parser.add_argument("--speed", action="store_true", help="time 10,000 replies instead")
    args = parser.parse_args()
    table, grader = load(args.replies), load_grader(args.judge, args.judge_base_url)
    if args.speed:
        return speed(grader, list(table.case))
    grades = dict(grader.grade(list(table.case)))
    table["current"] = [code(grades[case]) for case in table.case]
    for given in ("left_out", "current") if args.judge == "offline" else ("current",):
        for truth in ("corrected", "original"):
            report(table, given, truth)
    changed = {
        field: sum(a[at] not in ("-", b[at]) for a, b in zip(table.original, table.corrected, strict=True))
        for at, field in enumerate(FIELDS)
    }
    print(f"\nlabels corrected: {changed}")


if __name__ == "__main__":
    main()
