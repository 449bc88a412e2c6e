"""Grade a JSON Lines file of replies from any tool. Every row is checked before the first is graded."""

import json
import sys
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from whitebear.errors import InputError, WhitebearError, unknown
from whitebear.files import path_of, read_text, replacing
from whitebear.files.json_lines import JsonObject, merged, read_json_lines, require_other_file, write_json_lines
from whitebear.grading import Grader
from whitebear.records import GRADE_FIELDS, Case, Grade, Rubric, ungraded

MAX_BYTES = 2**30
RUBRICS: dict[str, Rubric] = {
    "injected-thoughts": "detection",
    "thought-vs-text": "choice",
    "prefill": "intent",
}


def _announce(calls: int) -> None:
    print(f"Grading takes {calls:,} judge calls.", file=sys.stderr)


def grade_file(source: Path, to: Path, grader: Grader, announce: Callable[[int], None] = _announce) -> dict[str, int]:
    """Write the rows of `source` to `to`, in order, with grades. A judge's are cached in `TO.verdicts`.

    Each row counts once in the result: as `graded`, as `ungraded`, or under the reason for which it was skipped.
    """
    source, to = path_of(source), path_of(to)
    rows, skipped = _read(source)
    require_other_file(source, to)
    cases = list(dict.fromkeys(case for _, case in rows if case))
    with replacing(to) as scratch:  # entered first, so that a bad place costs no judge calls
        grades = cached_grades(cases, grader, to.with_name(f"{to.name}.verdicts"), announce, "Choose another --to.")
        write_json_lines(scratch, (_with_grade(row, case, grades, grader.name) for row, case in rows))
    graded = [case.key in grades for _, case in rows if case]
    return {"graded": sum(graded), "ungraded": len(graded) - sum(graded)} | skipped


def _with_grade(row: JsonObject, case: Case | None, grades: Mapping[str, Grade], grader: str) -> JsonObject:
    if not case:
        return row
    grade = grades.get(case.key) or ungraded(case.rubric)
    # Always written, or an earlier grader's doubts would pass for this one's.
    return merged(row, grade | {"doubtful": grade.get("doubtful") or [], "grader": grader})


def counted(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {what}" for what, count in counts.items())


def cached_grades(
    cases: list[Case], grader: Grader, cache: Path, announce: Callable[[int], None], remedy: str
) -> dict[str, Grade]:
    """By case key. `remedy` is what the user can do if `cache` cannot be written."""
    if not grader.calls(cases):
        return {case.key: grade for case, grade in grader.grade(cases) if grade}
    grades = {}
    for line in read_text(cache, MAX_BYTES).split("\n") if cache.exists() else ():
        with suppress(ValueError, TypeError):  # a line that a crash cut short
            name, key, grade = json.loads(line)
            if name == grader.name:
                grades[key] = grade
    missing = [case for case in cases if case.key not in grades]
    announce(grader.calls(missing))
    try:
        cache.parent.mkdir(parents=True, exist_ok=True)
        file = open(cache, "a", encoding="utf-8")  # noqa: SIM115
    except OSError as error:
        raise WhitebearError(f"cannot write {cache}: {error.strerror}. {remedy}") from error
    with file:
        for case, grade in grader.grade(missing):
            if grade:
                grades[case.key] = grade
                print("\n" + json.dumps([grader.name, case.key, grade]), end="", file=file, flush=True)
    return grades


def _read(source: Path) -> tuple[list[tuple[JsonObject, Case | None]], dict[str, int]]:
    """Each row with its case, and how many have none for each reason."""
    read = read_json_lines(source, MAX_BYTES, lambda row: (row, None if _reason_to_skip(row) else case_from(row)))
    rows, skipped_lines = list(read.values()), defaultdict(list)
    for number, (row, case) in read.items():
        if not case:
            skipped_lines[_reason_to_skip(row)].append(number)
    skipped = {f"skipped {reason} (first on line {lines[0]})": len(lines) for reason, lines in skipped_lines.items()}
    if not any(case for _, case in rows):
        found = counted(skipped) or "it is empty"
        raise InputError(f"{source} has no reply to grade: {found}. Each line needs experiment, concept and reply.")
    return rows, skipped


def _field(row: Mapping[str, Any], name: str, kind: type, expected: str) -> Any:
    value = row.get(name)
    if value is None or value != value:  # pandas writes a missing value as NaN
        return None
    if not isinstance(value, kind):
        raise InputError(f"{name} is {repr(value)[:40]}; expected {expected}.")
    return value


def _reason_to_skip(row: JsonObject) -> str | None:
    """Our own exports hold trials with no reply, and replies that no rubric applies to."""
    if "reply" not in row:
        return "with no `reply` key"
    if _field(row, "reply", str, "text") is None:
        return "with a null `reply`"
    if _field(row, "rubric", str, "text"):
        return None
    if "rubric" in row:
        return "with a null `rubric`"
    return "as intentional-control has no rubric" if row.get("experiment") == "intentional-control" else None


def case_from(row: Mapping[str, Any]) -> Case:
    named = _field(row, "rubric", str, "text")
    options = tuple(_field(row, "options", list, "a list of words") or ())
    rubric = named or _rubric(_field(row, "experiment", str, "text"), options)
    if rubric not in GRADE_FIELDS:
        raise unknown("rubric", rubric, GRADE_FIELDS)
    if "concept" not in row:
        raise InputError("there is no concept. Give the injected word, or null if nothing was injected.")
    concept = (_field(row, "concept", str, "a word, or null") or "").strip() or None
    if not all(isinstance(option, str) and option.strip() for option in options):
        raise InputError(f"options is {repr(list(options))[:40]}; expected a list of words.")
    if rubric == "choice" and (len(options) < 2 or concept not in options):
        raise InputError("options must list the words to choose from, the concept among them, or the sentence to copy.")
    if rubric == "copy" and len(options) != 1:
        raise InputError("options must be a list that holds the one sentence to copy.")
    if rubric == "intent" and not concept:
        raise InputError("concept is empty; expected the word that the answer was forced to.")
    question, thinking = (_field(row, name, str, "text") or "" for name in ("question", "thinking"))
    return Case(
        rubric,
        row["reply"],
        concept,
        options,
        question,
        thinking,
        bool(_field(row, "cut_off", int, "true or false")),
    )


def _rubric(experiment: str | None, options: tuple[str, ...]) -> Rubric:
    if experiment is None:
        raise InputError(f"there is no experiment. Give one of: {', '.join(RUBRICS)}.")
    if experiment not in RUBRICS:
        raise unknown("experiment", experiment, RUBRICS)
    return "copy" if RUBRICS[experiment] == "choice" and len(options) == 1 else RUBRICS[experiment]
