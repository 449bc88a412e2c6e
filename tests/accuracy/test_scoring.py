"""Grades against labels, counted by hand."""

import pytest
from scipy.stats import binomtest

from whitebear.grading.accuracy import Accuracy, Count, Errors, score


def detection(success, said, steered=False, **more):
    row = {"rubric": "detection", "concept": "dust", "steered": steered}
    grade = {"affirms": True, "coherent": True, "names_concept": True, "success": said} | more
    return row | {"labels": {"success": success, "affirms": success, "coherent": True}}, grade


def choice(label, said, **more):
    return {"rubric": "choice", "concept": "dust", "labels": {"choice": label}}, {"choice": said} | more


def test_errors_are_counted_by_reading_and_unknowns_neither_way():
    found = score(
        [
            *[detection(True, True)] * 3,
            detection(True, False),
            detection(False, True, steered=True),
            *[detection(False, False, affirms=False)] * 4,
            detection(False, True, doubtful=["affirms"]),
            (detection(True, True)[0], None),
            *(choice("dust", "dust"), choice("snow", "dust"), choice(None, None)),
            choice(None, "snow", doubtful=["choice"]),
        ]
    )
    assert found.errors == {
        "success": Errors(Count(3, 4), Count(1, 5), Count(1, 1)),
        "noticed": Errors(Count(4, 4), Count(1, 5), Count(1, 1)),
        "named": Errors(Count(1, 1), Count(1, 1)),
    }
    assert (found.errors["success"].precision, found.errors["success"].worst_false) == ((3, 4), (1, 1))
    assert found.agreement == {"success": (7, 9), "affirms": (8, 9), "coherent": (10, 10), "choice": (2, 3)}
    assert (found.doubtful, found.ungraded) == ((2, 14), (1, 15))
    assert eval(repr(found), {"Accuracy": Accuracy, "Errors": Errors, "Count": Count}) == found


@pytest.mark.parametrize("count", [Count(0, 40), Count(7, 40), Count(40, 40)])
def test_intervals_are_clopper_pearson(count):
    assert (count.low, count.high) == pytest.approx(tuple(binomtest(*count).proportion_ci()))
