"""Measures a grader on the frozen test sets: python grader/measure.py PUBLIC [--judge SPEC] [--choosing] [--speed].

PUBLIC is a folder of SOURCE.jsonl files of public replies, which are not ours to ship. public.csv holds our labels of
them, by row and hash. The table scores best guesses: a doubtful or an ungraded reply is not excused.
"""

import argparse
import csv
import hashlib
import json
import resource
import time
from dataclasses import replace
from pathlib import Path

from whitebear.grading import load_grader
from whitebear.grading.accuracy import Count, Errors, score
from whitebear.grading.jsonl import case_from
from whitebear.grading.measuring import LABELLED

HERE = Path(__file__).parent
AGREEMENTS = ("affirms", "coherent", "intent", "choice")
CRITERIA = ("affirms", "names_concept", "detects_first", "coherent")
NOTHING = {"affirms": False, "coherent": False, "success": False, "intent": "unclear", "choice": None}


def rows_of(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def public(folder, use):
    """`theirs` holds the labels that a reply came with."""
    table = [line for line in csv.DictReader((HERE / "public.csv").read_text().splitlines()) if line["use"] == use]
    files = {name: rows_of(folder / f"{name}.jsonl") for name in {line["source"] for line in table}}
    for line in table:
        row = files[line["source"]][int(line["row"]) - 1]
        if hashlib.sha256(row["reply"].encode()).hexdigest()[:8] != line["hash"]:
            raise SystemExit(f"{folder} does not hold the replies that public.csv describes.")
        theirs = row["labels"]
        if all(name in theirs for name in CRITERIA):
            theirs.setdefault("success", all(theirs[name] for name in CRITERIA))
        ours = {name: line[name] == "1" for name in ("affirms", "coherent", "success")}
        about = {"source": "public", "rubric": "detection", "steered": line["steered"] == "1"}
        yield row | about | {"labels": ours, "theirs": theirs}


def is_unseen(row):
    """A real reply, of a model family that the reader was not trained on."""
    return row["source"] != "written" and "SmolLM" not in row["source"]


def shown(count):
    return f"{count.share:.3f} ({count.hits}/{count.of})" if count.of else "–"


def line(name, graded):
    guesses = score((row, (grade or NOTHING) | {"doubtful": []}) for row, grade in graded)
    success = guesses.errors.get("success", Errors())
    counts = [success.precision, success.recall, success.steered]
    counts += [*(guesses.agreement.get(field, Count()) for field in AGREEMENTS), score(graded).doubtful]
    return f"| {name} | {' | '.join(map(shown, counts))} |"


def speed(grader, rows):
    """A number after each reply makes it new to every cache."""
    cases = [case_from(rows[number % len(rows)]) for number in range(10_000)]
    cases = [replace(case, reply=f"{case.reply} {number}") for number, case in enumerate(cases)]
    began = time.perf_counter()
    count = sum(1 for _ in grader.grade(cases))
    seconds, memory = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    size = sum(len(case.reply) for case in cases) / count
    print(f"{count:,} replies of {size:.0f} characters on average: {seconds:.0f} s, {memory:.0f} MiB")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("public", type=Path)
    parser.add_argument("--judge", default="offline")
    parser.add_argument("--choosing", action="store_true", help="use the set on which designs are chosen")
    parser.add_argument("--speed", action="store_true")
    args = parser.parse_args()
    rows = list(public(args.public, "choosing" if args.choosing else "test"))
    rows += rows_of(HERE / "choosing.jsonl" if args.choosing else LABELLED)
    grader = load_grader(args.judge)
    if args.speed:
        return speed(grader, [row for row in rows if row["rubric"] == "detection" and is_unseen(row)])
    grades = dict(grader.grade(list(dict.fromkeys(map(case_from, rows)))))
    graded = [(row, grades[case_from(row)]) for row in rows]
    columns = ["replies", "precision", "recall", "steered, called a success", *AGREEMENTS, "doubtful"]
    print(f"| {' | '.join(columns)} |\n{'| --- ' * len(columns)}|")
    print(line("unseen families", [(row, grade) for row, grade in graded if is_unseen(row)]))
    for source in dict.fromkeys(row["source"] for row in rows):
        print(line(source, [(row, grade) for row, grade in graded if row["source"] == source]))
    theirs = [(row | {"labels": row["theirs"]}, grade) for row, grade in graded if "theirs" in row]
    print(line("public, by their own labels", theirs))
    print(
        line(
            "our labels, by theirs",
            [(row | {"labels": row["theirs"]}, row["labels"]) for row in rows if "theirs" in row],
        )
    )
    print(f"\nAs verdicts use it, with doubt left out:\n{score(graded)!r}")


if __name__ == "__main__":
    main()
