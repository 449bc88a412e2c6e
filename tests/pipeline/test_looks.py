"""A run goes on until it knows: it continues replies, and grows what an open claim rests on, within its budget."""

import json
import shlex

import messy
import planted
import pytest
from given import resolved
from planted import Nature

import whitebear
from whitebear.cli import main
from whitebear.settings.inputs import builtin
from whitebear.stats import Interval
from whitebear.verdicts import Circumstances, Claim

CELL = {"layers": [7], "strengths": [4]}
FAINT = Nature(success=0.25, false_positives=0.4, three_way="reads")


def sizes(run):
    return run.to_pandas().query("current and stage == 'confirm'").arm.value_counts()


@pytest.mark.usefixtures("no_report")
class TestLooks:
    def test_a_plain_result_takes_one_look(self, tmp_path):
        found = sizes(planted.run(tmp_path, Nature(three_way="reads"), **CELL))
        assert (found["concept"], found["none"]) == (20, 40)

    def test_only_the_arms_of_an_open_claim_grow_and_concepts_come_before_repeats(self, tmp_path):
        run, once = (planted.run(tmp_path / str(b), FAINT, budget=b, **CELL) for b in (None, 1))
        assert (once.findings[0].verdict, run.findings[0].verdict) == ("inconclusive", "supported")
        assert run.findings[0].low < 0.15 < run.findings[0].high and run.findings[0].concepts > 200
        grown, first = sizes(run), sizes(once)
        assert grown["none"] == grown["concept"] > 200 and grown["three-way"] == first["three-way"]
        assert whitebear.grade(run.folder).sections == run.sections

    @pytest.mark.parametrize("budget", [1.1, 1.5, 2, 4])
    def test_it_keeps_to_its_budget(self, tmp_path, budget):
        runs = [planted.run(tmp_path / str(b), Nature(false_positives=0.7), budget=b, **CELL) for b in (1, budget)]
        planned, spent = (len(run.to_pandas().query("experiment != 'instrument' and arm != 'escape'")) for run in runs)
        assert planned <= spent <= budget * planned and (spent > planned) == (budget > 1.1)

    def test_sizes_that_the_user_gives_are_kept(self, tmp_path):
        given = {"concepts": builtin("words")["paper"][:30], "samples": 2, "controls": 25}
        run = planted.run(tmp_path, FAINT, **given, **CELL)
        assert (sizes(run)["concept"], sizes(run)["none"]) == (40, 25)
        assert set(run.to_pandas().query("arm == 'concept'").concept) == set(given["concepts"])

    def test_a_larger_budget_is_no_new_try_and_runs_nothing_twice(self, tmp_path):
        small = planted.run(tmp_path / "used", FAINT, budget=1.2, **CELL)
        stored, setup = set(small.to_pandas().id), planted.setup(FAINT, **CELL)
        used, new = planted.audited(setup, tmp_path / "used"), planted.run(tmp_path / "new", FAINT, **CELL)
        assert used.findings == new.findings != small.findings
        assert setup.subject.ran and not stored & {job.id for job in setup.subject.ran}

    def test_a_smaller_budget_does_not_undo_a_confound_of_a_later_look(self, tmp_path, monkeypatch):
        """The escape route ends the effect for all but the first concepts. `names` takes the run on to see that."""
        nature, usual = Nature(success=0.6, false_positives=0.4), planted.Planted.reply
        first = whitebear.lab.Lab(None, planted.setup(nature).plan, "injected-thoughts").confirming

        def reply(self, trial, rng):
            if trial.injections and trial.arm in ("concept", "escape") and trial.concept in first:
                return planted.HIT.format(trial.concept if first.index(trial.concept) % 2 else "apple")
            return "No." if trial.arm == "escape" and trial.injections else usual(self, trial, rng)

        monkeypatch.setattr(planted.Planted, "reply", reply)
        once, whole, again = (
            planted.findings(tmp_path / folder, nature, budget=budget, **CELL)["notices"].verdict
            for folder, budget in (("new", 1), ("used", 4), ("used", 1))
        )
        assert (once, whole, again) == ("supported", "confounded", "inconclusive")

    def test_a_runs_reserve_does_not_follow_its_config_to_other_concepts(self, tmp_path):
        planted.run(tmp_path, Nature(), **CELL)
        assert len(resolved(config=tmp_path / "config.yaml").reserve) == 220
        assert resolved(config=tmp_path / "config.yaml", concepts="Paris,Rome").reserve == []

    def test_a_null_must_also_allow_for_the_tries(self):
        claim = Claim("c", "?", "m", Interval(0, -0.18, 0.18, 20, 1.0), 0.2)
        found = [planted.findings_of([(claim, Circumstances("e", tries))])[0] for tries in (1, 2)]
        assert [each.verdict for each in found] == ["not found", "inconclusive"]


@pytest.mark.parametrize(
    ("nature", "settings"),
    [
        (FAINT, {"budget": 1}),
        (FAINT, {"budget": 1.2}),
        (Nature(success=0.5), {"temperature": 0}),
        (FAINT, {"samples": 1, "controls": 20, "concepts": builtin("words")["paper"][:30]}),
        (Nature(), {"concepts": builtin("words")["paper"][:18]}),
        (Nature(), {"concepts": "dust,snow,milk"}),
        (Nature(success=0.9), {"arms": "concept,none"}),
    ],
)
def test_the_one_command_of_an_inconclusive_claim_settles_it(tmp_path, monkeypatch, no_report, nature, settings):
    run = planted.run(tmp_path / "a run", nature, **CELL | settings)
    notices = run.findings[0]
    assert notices.verdict == "inconclusive" and "trials." in notices.reason.split("To settle it")[1]
    monkeypatch.setattr("whitebear.engine.subject.Subject", lambda *_: planted.Planted(nature))
    assert main(shlex.split(run.command_for(notices))[1:]) == 0
    assert whitebear.Run(run.folder).findings[0].verdict == ("supported" if nature.success else "not found")


class TestContinuing:
    def run(self, folder, habits, **settings):
        return planted.audited(messy.setup(Nature(success=0.6), habits, **CELL | settings), folder)

    def test_an_answer_after_a_preamble_counts_once_with_its_whole_reply(self, tmp_path):
        run = self.run(tmp_path, messy.Habits(preamble=1, only_injected_preamble=True))
        assert run.findings[1].verdict == "supported"
        trials = run.to_pandas()
        concept = trials.query("stage == 'confirm' and arm == 'concept'")
        assert len(concept) == concept.concept.nunique() == 20 and trials.current.all()
        assert set(concept.max_tokens) == {80} and not concept.cut_off.any()
        assert run.sections[0].measures[0].y == concept.success.mean()
        assert "from earlier settings" not in (tmp_path / "report.html").read_text("utf-8")

    def test_a_reply_that_has_left_the_question_is_not_continued_and_blocks_no_null(self, tmp_path, no_report):
        run = planted.audited(messy.setup(Nature(), messy.Habits(ramble=0.3), **CELL), tmp_path)
        replies = run.to_pandas().query("arm == 'concept'")
        assert replies.cut_off.mean() > 0.2 and set(replies.max_tokens) == {40}
        assert run.findings[1].verdict == "not found"


def test_everything_leads_with_the_answer_and_the_chain(tmp_path, capsys):
    runs = [
        planted.run(tmp_path / name, nature, **CELL)
        for name, nature in (("a", Nature(yes_bias=5)), ("b", Nature(success=1)))
    ]
    names = ["steers", "readable", "able", "forced", "specific", "names"]
    assert [link.name for link in runs[0].chain] == names
    assert [link.holds for link in runs[0].chain[:3] + runs[0].chain[4:]] == [True, True, True, False, False]
    assert [link.holds for link in runs[1].chain[4:]] == [True, True]
    assert runs[0].answer.startswith("This model does not report") and runs[1].answer.startswith("This model reports")

    first = json.loads((tmp_path / "a" / "findings.json").read_text())[0]
    assert first["answer"] == runs[0].answer and [link["name"] for link in first["chain"]] == names
    assert main(["grade", str(tmp_path / "a")]) == 0
    assert main(["report", str(tmp_path / "a"), str(tmp_path / "b"), "--to", str(tmp_path / "both.html")]) == 0
    pages = [(tmp_path / name).read_text("utf-8") for name in ("a/report.html", "both.html")]
    for text in (capsys.readouterr().out, *pages, runs[0]._repr_html_()):
        places = [
            text.index(part)
            for part in ("This model does not report", *(link.says for link in runs[0].chain), "by yes-bias")
        ]
        assert places == sorted(places)
