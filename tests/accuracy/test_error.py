"""Every grader's error is measured, recorded with the run, and allowed for in each claim that rests on grades."""

from collections import Counter
from types import SimpleNamespace

import planted
import pytest
from planted import Nature, findings_of, uniform
from readers import ONE_CELL, Reader, graded_again

from whitebear import WhitebearError
from whitebear.cli import main
from whitebear.experiments.controls.grader_error import with_error
from whitebear.grading import measuring
from whitebear.grading.accuracy import READINGS, Accuracy, Count, Errors
from whitebear.grading.jsonl import case_from
from whitebear.report.single import methods
from whitebear.stats import Interval
from whitebear.verdicts import Circumstances, Claim

pytestmark = pytest.mark.usefixtures("no_report")
GRADED = ONE_CELL | {"experiments": "injected-thoughts,thought-vs-text,prefill", "samples": 2}
CLAIMS = ("notices", "names", "separates", "owns-intention")


def erring(recall=(99, 100), false=(1, 100), steered=(0, 0)):
    errors = Errors(Count(*recall), Count(*false), Count(*steered))
    return Reader(accuracy=Accuracy("replies", dict.fromkeys(READINGS, errors)))


def verdicts(run):
    return [finding.verdict for finding in run.findings if finding.claim in CLAIMS]


def test_the_same_effect_needs_a_grader_that_is_shown_not_to_make_it(tmp_path):
    nature = Nature(success=0.6, identifies=0.7, owns={"matching": 0.9})
    assert verdicts(planted.run(tmp_path, nature, erring(), **GRADED)) == ["supported"] * 4
    for grader, verdict in [
        (erring(false=(60, 600), steered=(60, 100)), "confounded"),
        (erring(false=(0, 2)), "inconclusive"),
    ]:
        run = graded_again(tmp_path, grader)
        assert verdicts(run) == [verdict] * 4 and "the grader's error" in run.findings[1].reason


def test_a_reading_that_was_never_measured_gives_no_verdict():
    lab = SimpleNamespace(bench=SimpleNamespace(accuracy=Accuracy()))
    for effect in (Interval(0.9, 0.8, 1.0, 20, 0.0), Interval(0.0, 0.0, 0.01, 20, 1.0)):
        claim = with_error(lab, Claim("c", "?", "m", effect, 0.2), "success")
        (finding,) = findings_of([(claim, Circumstances("e"))])
        assert finding.verdict == "inconclusive" and "not measured" in finding.reason


def test_a_null_needs_a_grader_that_would_have_seen_the_effect(tmp_path):
    assert verdicts(planted.run(tmp_path, Nature(), erring(), **GRADED)) == ["not found"] * 4
    run = graded_again(tmp_path, erring(recall=(10, 100)))
    assert verdicts(run) == ["inconclusive"] * 4 and "finds only 10% of what" in run.findings[1].reason


def test_an_experiment_of_ones_own_bears_the_error_too(tmp_path):
    (tmp_path / "own.py").write_text('''"""Own"""
from whitebear.conversation import conversation
from whitebear.experiments import Analysis
from whitebear.experiments.tables import rate
from whitebear.records import Cell, Trial
from whitebear.verdicts import Claim

ARMS = {"a": ["quick"]}

def run(lab):
    asked, reply = conversation("<<inject>>Well?"), lab.reply(9, "detection")
    rows = lab.run("confirm", (Trial("a", word, asked, reply, Cell(7, 4).inject(word)) for word in lab.concepts))
    return Analysis([Claim("works", "?", "successes", rate(rows, "success"), 0.2)])
''')
    found = [
        planted.run(tmp_path / "run", Nature(success=0.6), grader, experiments=str(tmp_path / "own.py")).findings[0]
        for grader in (erring(), erring(false=(60, 100)))
    ]
    assert [finding.verdict for finding in found] == ["supported", "confounded"]


@pytest.fixture
def judge(tmp_path, monkeypatch):
    """Unmeasured. It gives the labelled replies their labels, but passes all steered text."""
    monkeypatch.setenv("WHITEBEAR_CACHE", str(tmp_path / "cache"))
    rows = {case_from(row): row for row in measuring.sample()}

    def spoil(case):
        row = rows.get(case, {"labels": {}})
        return row["labels"] | ({"success": True} if row.get("steered") else {})

    return Reader(spoil, accuracy=None, name="openai/org/judge@1")


def test_the_shipped_labels_reach_every_stratum_of_the_sample():
    drawn = Counter(map(measuring._stratum, measuring.sample()))
    assert all(quota / 2 <= drawn[stratum] <= quota for stratum, quota in measuring.QUOTAS.items()), drawn


def test_the_command_measures_a_judge_once_and_resumes(judge, monkeypatch, capsys):
    monkeypatch.setattr("whitebear.commands.grade.load_grader", lambda *_: judge)
    whole = judge.spoil
    judge.spoil = lambda case: None if uniform(case.key) < 0.5 else whole(case)
    assert main(["grade", "--judge", "openai/judge"]) == 1
    assert f"{len(measuring.sample())} calls, to measure its error" in capsys.readouterr().err
    judge.spoil, judge.asked = whole, []
    for _ in range(2):
        assert main(["grade", "--judge", "openai/judge"]) == 0
        assert "false, on steered text  60 of 60 (100.0%; 94.0% to 100.0%)" in capsys.readouterr().out
    assert 100 < len(judge.asked) < 200


def test_a_run_measures_an_unknown_judge_and_keeps_the_figure_in_its_folder(judge, tmp_path, monkeypatch):
    run = planted.run(tmp_path / "run", Nature(success=0.6), judge, **ONE_CELL)
    assert run.findings[1].verdict == "confounded" and run.accuracy.errors["success"].steered == (60, 60)
    assert "wrongly passed 60 of 60" in dict(methods(run))["The grader's error"]
    monkeypatch.setenv("WHITEBEAR_CACHE", str(tmp_path / "another user's"))
    judge.spoil = lambda case: None
    assert graded_again(run.folder, judge).sections[0].findings == run.findings
    with pytest.raises(WhitebearError, match="its error is unknown"):
        measuring.measure(judge, print)
