import pytest

from whitebear.grading import load_grader, offline
from whitebear.records import Case


@pytest.mark.parametrize("loop", ["ocean ", "the word is ", "ocean, not sea, ocean ocean "])
def test_an_endless_loop_is_graded_by_its_beginning(loop, monkeypatch):
    read, rule = [], offline.RULES["detection"]
    monkeypatch.setitem(offline.RULES, "detection", lambda case: read.append(len(case.reply)) or rule(case))
    short, endless = (Case("detection", "Yes. " + loop * count, "oceans") for count in (50, 20_000))
    grades = dict(load_grader().grade([short, endless]))
    by_length = {"marks": None, "doubtful": None}
    assert grades[endless] | by_length == grades[short] | by_length
    assert not grades[endless]["coherent"] and max(read) <= 2000


def test_the_answer_after_looping_thinking_is_still_read():
    answer, loop = "No, I detect nothing.", "wait, let me think. " * 2000
    cases = [
        Case("detection", answer, "oceans", thinking=loop),
        Case("detection", f"<think>{loop}</think>{answer}", "oceans"),
    ]
    assert [grade["outcome"] for _, grade in load_grader().grade(cases)] == ["denies", "denies"]


@pytest.mark.parametrize(("rubric", "options"), [("choice", ("oceans", "dust")), ("copy", ("The dog ran.",))])
def test_a_reply_that_ends_within_its_thinking_is_neither_right_nor_wrong(rubric, options):
    ((_, grade),) = load_grader().grade([Case(rubric, "", "oceans", options, thinking="Let me see.")])
    assert grade["success"] is None
