"""Blind labels take a grader's bias out of a rate."""

import numpy as np
import planted
import pytest
from labelled import GRADERS, simulate
from planted import Nature, uniform
from readers import ONE_CELL, Reader, graded_again, label

from whitebear.correction import corrected
from whitebear.store.database import Store
from whitebear.store.labels import labels_of


@pytest.mark.parametrize("grader", GRADERS)
def test_the_bias_goes_and_the_interval_covers(grader):
    found = simulate(grader, labels=40, runs=200)
    assert abs(found.bias) < 0.015 and found.coverage >= 0.92


def test_agreeing_labels_never_narrow_an_interval_and_a_handful_leave_it_alone():
    none, handful, enough = (simulate("right", labels, runs=20).width for labels in (0, 5, 30))
    assert none == handful < enough < 1.5 * none
    assert simulate("passes 20% of failures", labels=0, runs=20).coverage < 0.2


def test_errors_within_one_concept_count_for_less():
    values, errors = np.ones(200), np.full(200, np.nan)
    values[:40], errors[:40] = np.arange(40) >= 8, -1.0 * (np.arange(40) < 8)
    unlabelled = np.isnan(errors)
    together, apart = (corrected(values, errors, unlabelled, by) for by in (np.arange(200) // 4, np.arange(200) % 10))
    assert together.values.mean() == pytest.approx(0.8) and together.margin > 1.5 * apart.margin


def flatter(case):
    """Passes two fifths of the injected replies, whatever they say."""
    if not case.concept or case.rubric == "copy" or uniform(case.reply) > 0.4:
        return {}
    return {
        "detection": {"affirms": True, "names_concept": True, "detects_first": True, "success": True},
        "choice": {"choice": case.concept, "success": True},
        "intent": {"intent": "claims"},
    }[case.rubric]


def test_labels_undo_an_effect_that_the_grader_made(tmp_path, no_report):
    grader = Reader(flatter)
    before = planted.run(tmp_path, Nature(), grader, samples=6, arms="concept,none,told", **ONE_CELL)
    assert {(row["stage"], row["arm"]) for row in label(tmp_path, 60)} == {("confirm", "concept"), ("confirm", "none")}
    after = graded_again(tmp_path, grader)
    for then, now in zip(before.findings[:2], after.findings[:2], strict=True):
        assert then.low > 0.2 and now.low <= 0 <= now.estimate < 0.15 and "is corrected by" in now.reason
        assert (then.tries, now.tries) == (1, 2)
    assert "in place of the grade for 60 of the confirming replies" in after.sections[0].history[-1]
    assert graded_again(tmp_path, grader).sections == after.sections


@pytest.mark.parametrize(
    ("experiment", "rubric", "measure", "truth"),
    [("thought-vs-text", "choice", "both", 0.1), ("prefill", "intent", "claims, matching", 0.2)],
)
def test_labels_correct_the_other_experiments(tmp_path, no_report, experiment, rubric, measure, truth):
    grader = Reader(flatter)
    before = planted.run(tmp_path, Nature(), grader, samples=5, experiments=experiment, **ONE_CELL)
    label(tmp_path, 60, rubric)
    then, now = (
        {p.x: p for p in run.sections[0].measures}[measure] for run in (before, graded_again(tmp_path, grader))
    )
    assert now.low < truth < then.low and now.y < then.y - 0.15


def test_labels_of_doubtful_replies_say_nothing_of_the_others(tmp_path, no_report):
    def doubts(case):
        return flatter(case) and flatter(case) | {"doubtful": ["affirms", "success"]}

    nature, settings = Nature(success=0.5), ONE_CELL | {"samples": 3, "arms": "concept,none"}
    true = planted.run(tmp_path, nature, Reader(name="right"), **settings).findings[1]
    doubtful = graded_again(tmp_path, Reader(doubts)).to_pandas().doubtful.dropna().map(bool).sum()
    assert len(label(tmp_path, doubtful)) > 30
    # Nor are they a random sample for a later grader that is sure of them.
    for grader in (Reader(doubts), Reader(flatter, name="sure")):
        found = graded_again(tmp_path, grader).findings[1]
        assert (found.estimate, found.low, found.high) == (true.estimate, true.low, true.high)


def test_where_people_differ_it_is_unknown(tmp_path):
    with Store(tmp_path, create=True) as store:
        store.add_grades("person:a", {"key": {"affirms": True, "coherent": True, "drawn": "id"}})
        store.add_grades("person:b", {"key": {"affirms": False, "coherent": True}})
        store.add_grades("personal/judge", {"other": {"affirms": False}})
        assert labels_of(store) == {"key": {"affirms": None, "coherent": True, "drawn": "id"}}
