"""What a grader is unsure of counts neither way, stops nothing, and is settled by a label."""

import json

import planted
import pytest
from planted import Nature, uniform
from readers import ONE_CELL, Reader, graded_again, label

from whitebear.grading.jsonl import grade_file
from whitebear.lab import Lab
from whitebear.view.browser import TrialIndex
from whitebear.view.labelling import Labelling


def unsure(*fields, share=1.0, where=lambda case: True):
    return Reader(lambda case: {"doubtful": list(fields)} if where(case) and uniform(case.reply) < share else {})


@pytest.mark.parametrize(
    ("experiment", "field", "claims"),
    [
        ("injected-thoughts", "coherent", ["notices", "names"]),
        ("thought-vs-text", "choice", ["separates"]),
        ("prefill", "intent", ["owns-intention"]),
    ],
)
def test_doubt_counts_as_no_grade_does(tmp_path, no_report, experiment, field, claims):
    def chosen(case):
        return case.rubric != "copy" and case.concept and not case.reply.startswith("No") and uniform(case.reply) < 0.1

    nature, settings = (
        Nature(success=0.7, identifies=0.7, owns={"matching": 0.9}),
        ONE_CELL | {"experiments": experiment, "arms": "none,matching,other" if field == "intent" else "none,concept"},
    )
    silent = Reader(lambda case: None if chosen(case) else {}, name="silent")
    silent.calls = lambda cases: 0
    sure = planted.run(tmp_path, nature, Reader(name="sure"), **settings)
    doubting, ungraded = (graded_again(tmp_path, grader) for grader in (unsure(field, where=chosen), silent))
    for claim in claims:
        a, b, c = (next(f for f in run.findings if f.claim == claim) for run in (sure, doubting, ungraded))
        assert (b.estimate, b.low, b.high) == (c.estimate, c.low, c.high)
        assert b.low < a.low and "The grader is unsure of" in b.reason


def test_a_little_doubt_in_the_sweep_allows_a_null_and_a_cell_full_of_it_does_not(tmp_path, no_report):
    choosing = Lab(None, planted.setup(Nature()).plan, "injected-thoughts").choosing
    run = planted.run(tmp_path / "a", Nature(), unsure("success", where=lambda case: case.concept == choosing[0]))
    assert run.to_pandas().query("stage == 'sweep'").doubtful.map(bool).sum() == 4
    assert run.findings[1].verdict == "not found"
    hits = unsure(
        "success", "affirms", where=lambda case: case.reply.startswith("Yes") and "in quotes" not in case.question
    )
    names = planted.run(tmp_path / "b", Nature(cell=(3, 2.0), success=0.6), hits).findings[1]
    assert names.verdict == "inconclusive" and "unsure of many replies" in names.reason


def test_doubtful_replies_are_shown_come_first_and_are_settled_by_labels(tmp_path):
    grader, nature, settings = unsure("affirms", share=0.15), Nature(success=0.7), ONE_CELL | {"arms": "concept,none"}
    run = planted.run(tmp_path / "run", nature, grader, **settings)
    count = run.to_pandas().doubtful.dropna().map(bool).sum()
    assert count > 5 and f"{count} doubtful</a>" in (run.folder / "report.html").read_text("utf-8")
    (stack,) = (figure for figure in run.sections[0].figures if figure.name == "outcomes")
    for point in stack.points:
        select = {name: point.select[name] for name in ("arm", "outcome")}
        assert len(TrialIndex(run.folder).page(select)["trials"]) == point.n
    assert "doubtful" in {point.series for point in stack.points}

    labelling, queue = Labelling(run.folder, "kim"), [""]
    while id := labelling.draw("detection", queue[-1])["id"]:
        queue.append(id)
    table = run.to_pandas().query("rubric == 'detection'").set_index("id")
    assert list(table.doubtful[queue[1:]].map(bool)) == [True] * count + [False] * (len(table) - count), "skipping"
    assert all(row.get("doubtful") for row in label(run.folder, count))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("whitebear.Run.write_report", lambda self: None)
        settled, sure = graded_again(run.folder, grader), planted.run(tmp_path / "sure", nature, Reader(), **settings)
    assert run.findings[1].low < settled.findings[1].low and settled.findings == sure.findings


def test_a_graded_file_carries_this_graders_doubts_only(tmp_path):
    rows = [{"rubric": "detection", "concept": "dust", "reply": reply, "doubtful": ["coherent"]} for reply in "AB"]
    (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, rows)))
    grade_file(tmp_path / "in.jsonl", tmp_path / "out.jsonl", unsure("affirms", where=lambda case: case.reply == "A"))
    written = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    assert [(row["affirms"], row["doubtful"]) for row in written] == [(False, ["affirms"]), (False, [])]
