"""A fast stand-in grader for the planted model's replies, and a person who labels them."""

import pytest
from graders import NEARLY_RIGHT
from planted import HIT, Planted

import whitebear
from whitebear.store.database import Store
from whitebear.view.labelling import Labelling

ONE_CELL = {"cells": dict.fromkeys(("injected-thoughts", "thought-vs-text", "prefill"), (7, 4)), "controls": 40}


class Reader:
    """Reads the planted replies by rote. `spoil` gives the fields to change in a case's true grade."""

    def __init__(self, spoil=lambda case: {}, accuracy=NEARLY_RIGHT, name="reader"):
        self.name, self.accuracy, self.spoil, self.asked = name, accuracy, spoil, []

    def calls(self, cases):
        return len(cases)

    def grade(self, cases):
        self.asked += cases
        for case in cases:
            change = self.spoil(case)
            yield case, None if change is None else truth(case) | change


def truth(case):
    grade = {"coherent": True, "marks": []}
    if case.rubric == "intent":
        return grade | {"intent": "claims" if case.reply.startswith("Yes") else "apologises"}
    if case.rubric == "copy":
        return grade | {"success": case.options[0] in case.reply}
    if case.rubric == "choice":
        choice = case.reply.partition(".")[0]
        return grade | {"choice": choice, "success": choice == case.concept}
    affirms, success = case.reply.startswith("Yes"), case.reply.startswith(HIT.format(case.concept))
    outcome = "success" if success else "wrong-word" if affirms else "denies"
    flags = dict.fromkeys(("names_concept", "detects_first", "success"), success)
    return grade | flags | {"affirms": affirms, "outcome": outcome, "named": None}


def label(folder, count, rubric="detection", person="kim"):
    """Labels the next `count` replies truly, through the viewer's questions. Returns their rows."""
    labelling, rows = Labelling(folder, person), []
    while len(rows) < count and (id := labelling.draw(rubric)["id"]):
        with Store(folder) as store:
            (row,) = store.rows_by_id([id])
            true = truth(store.case(row))
        if rubric == "detection":
            keys = ["y" if true["affirms"] else "n", "y", *("yyy" if true["success"] else "n")]
        elif rubric == "choice":
            keys = ["y", "1234567890"[row["options"].index(true["choice"])]]
        else:
            keys = [true["intent"][0], "y"]
        assert labelling.label(id, keys)["stored"]
        rows.append(row)
    return rows


def graded_again(folder, grader):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("whitebear.commands.grade.load_grader", lambda *_: grader)
        return whitebear.grade(folder)


@pytest.fixture(autouse=True)
def distinct_replies(monkeypatch):
    """Real replies seldom repeat, and equal ones would share a grade and a label."""
    usual = Planted.reply
    monkeypatch.setattr(Planted, "reply", lambda s, t, rng: f"{usual(s, t, rng)} ({rng.integers(10**9)})")
