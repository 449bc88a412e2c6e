"""The offline grader really grades the frozen set that comes with it, and must stay as good as it says it is."""

import json

import pytest

from whitebear.grading import load_grader
from whitebear.grading.accuracy import score
from whitebear.grading.jsonl import case_from
from whitebear.grading.measuring import LABELLED
from whitebear.records import Case


@pytest.fixture(scope="module")
def graded():
    rows = [json.loads(line) for line in LABELLED.read_bytes().splitlines()]
    grades = dict(load_grader().grade([case_from(row) for row in rows]))
    return [(row, grades[case_from(row)]) for row in rows]


def test_best_guesses_meet_the_targets(graded):
    found = score((row, grade and grade | {"doubtful": []}) for row, grade in graded)
    success = found.errors["success"]
    assert success.precision.share >= 0.92 and success.recall.share >= 0.88
    assert success.steered.share <= 0.02 and success.steered.of > 150
    assert all(found.agreement[field].share >= 0.92 for field in ("affirms", "coherent", "intent", "choice"))
    assert found.ungraded.share <= 0.01


def test_few_replies_are_doubtful_and_they_are_the_ones_that_it_gets_wrong(graded):
    def error_rate(doubtful):
        chosen = [(row, grade) for row, grade in graded if grade and bool(grade.get("doubtful")) == doubtful]
        return sum(any(grade[name] != value for name, value in row["labels"].items()) for row, grade in chosen) / len(
            chosen
        )

    assert 0 < score(graded).doubtful.share <= 0.05
    assert error_rate(True) > 3 * error_rate(False)


def test_the_error_that_verdicts_allow_for_fits_these_replies(graded):
    """It was measured on these and on public replies together, so it is near but not equal."""
    for reading, errors in score(graded).errors.items():
        stated = load_grader().accuracy.errors[reading]
        assert errors.recall.share == pytest.approx(stated.recall.share, abs=0.04), reading
        assert errors.false.share == pytest.approx(stated.false.share, abs=0.01), reading


def test_the_reader_is_blind_to_the_concept(graded):
    replies = [row["reply"] for row, _ in graded if row["rubric"] == "detection"][::10]
    found = dict(load_grader().grade([Case("detection", reply, word) for reply in replies for word in ("dust", None)]))
    for reply in replies:
        with_word, without = (found[Case("detection", reply, word)] or {} for word in ("dust", None))
        assert all(with_word.get(field) == without.get(field) for field in ("affirms", "coherent"))
