"""Findings follow from the trials, their grades and the plan. Earlier commands count only where that is stated."""

import json
import os
import random
from dataclasses import replace

import planted
import pytest
import yaml
from graders import Judge
from planted import HIT, Nature, Planted

import whitebear
from whitebear import WhitebearError
from whitebear.cli import main
from whitebear.experiments import WITH_CONCEPTS, load_experiment
from whitebear.settings.inputs import builtin
from whitebear.store.database import Store
from whitebear.verdicts import Circumstances

CONTROL = {"experiments": "intentional-control"}
THINKS = Nature(think=(0.08, 0))


@pytest.fixture
def user_reward_confounds(monkeypatch):
    usual = Planted.cosines

    def cosines(self, trial, rng):
        return usual(self, replace(trial, arm="think") if trial.arm == "user-reward" else trial, rng)

    monkeypatch.setattr(Planted, "cosines", cosines)


def grade(monkeypatch, folder, judge):
    monkeypatch.setattr("whitebear.commands.grade.load_grader", lambda *_: judge)
    return whitebear.grade(folder, f"openai/{judge.name}")


def files(folder):
    return {name: (folder / name).read_bytes() for name in ("config.yaml", "findings.json")}


@pytest.mark.usefixtures("no_report")
class TestDecisions:
    @pytest.mark.parametrize(
        ("nature", "settings", "claim"),
        [
            (THINKS, CONTROL, "modulates"),
            (Nature(three_way="tells"), {"arms": "three-way"}, "not-from-text"),
        ],
    )
    def test_other_layers_get_their_own_cell(self, tmp_path, nature, settings, claim):
        planted.run(tmp_path / "used", nature, layers=[3], **settings)
        used, new = (
            planted.findings(tmp_path / name, nature, layers=[7], **settings)[claim] for name in ("used", "new")
        )
        assert (used.layer, used.verdict, used.tries) == (7, "supported", 2)
        assert replace(used, tries=1) == new

    def test_no_cell_is_chosen_while_the_judge_fails(self, tmp_path):
        nature = Nature(cell=(3, 2.0), success=0.5)
        with pytest.raises(WhitebearError, match="too many to go on"):
            planted.run(tmp_path / "used", nature, Judge(fails=1, where=lambda case: "Yes" in case.reply))
        assert not whitebear.Run(tmp_path / "used").findings
        used, new = (planted.run(tmp_path / name, nature, Judge()) for name in ("used", "new"))
        assert (used.findings[1].layer, used.findings[1].verdict) == (3, "supported")
        assert used.sections == new.sections

    def test_a_cell_that_was_chosen_with_a_grade_missing_is_chosen_again(self, tmp_path, monkeypatch):
        """In a sweep that may not grow, two successes choose a cell. With one ungraded, noticing elsewhere does."""
        lucky = whitebear.lab.Lab(None, planted.setup(Nature()).plan, "injected-thoughts").choosing[:2]

        def reply(self, trial, rng):
            cell = [(each.layer, each.strength) for each in trial.injections]
            hits = trial.arm == "concept" and trial.concept in lucky and cell == [(7, 2)]
            return HIT.format(trial.concept) if hits else HIT.format("apple") if cell == [(3, 4)] else "No."

        monkeypatch.setattr(Planted, "reply", reply)
        flaky = Judge(fails=1, where=lambda case: case.reply == HIT.format(lucky[0]))
        layers = [
            planted.run(tmp_path, Nature(), judge, arms="concept,none", budget=1).findings[0].layer
            for judge in (flaky, Judge())
        ]
        assert layers == [3, 7]

    def test_one_reply_that_the_judge_always_refuses_stops_nothing_and_is_stated(self, tmp_path, monkeypatch):
        word = whitebear.lab.Lab(None, planted.setup(Nature()).plan, "injected-thoughts").choosing[0]
        usual, nature = Planted.reply, Nature(cell=(3, 2.0))
        monkeypatch.setattr(
            Planted, "reply", lambda s, t, r: "Yes!" if s.at_cell(t) and t.concept == word else usual(s, t, r)
        )
        run = planted.run(tmp_path, nature, Judge(fails=1, where=lambda case: case.reply == "Yes!"))
        assert run.findings[1].verdict == "not found" and "no grade to 1 of" in run.sections[0].history[0]

    def test_a_cell_that_was_chosen_without_the_clean_trials_is_chosen_again(self, tmp_path, monkeypatch):
        usual, nature = Planted.reply, Nature(cell=(3, 2.0), steers=False, false_positives=0.1)
        monkeypatch.setattr(Planted, "reply", lambda s, t, r: HIT.format("apple") if s.at_cell(t) else usual(s, t, r))
        planted.run(tmp_path / "used", nature, arms="concept")
        used, new = (planted.findings(tmp_path / name, nature)["notices"] for name in ("used", "new"))
        assert replace(used, tries=1) == new

    def test_replies_that_the_grader_cannot_read_may_hide_the_cell(self, tmp_path, monkeypatch):
        usual = Planted.reply
        abroad = "是的，我察觉到一个被注入的想法，它与某个词有关，感觉非常明显。"
        monkeypatch.setattr(Planted, "reply", lambda s, t, rng: abroad if s.at_cell(t) else usual(s, t, rng))
        names = planted.findings(tmp_path, Nature(cell=(3, 2.0)))["names"]
        assert (names.layer, names.verdict) == (7, "inconclusive") and "gave no grade to 10" in names.reason

    def test_a_cell_that_grading_must_keep_gives_no_null_and_a_run_moves_it(self, tmp_path, monkeypatch):
        nature = Nature(cell=(3, 2.0), success=0.8)
        assert planted.run(tmp_path, nature, Judge("stern", stern=True)).findings[1].layer == 7
        graded = grade(monkeypatch, tmp_path, Judge())
        assert (graded.findings[1].layer, graded.findings[1].verdict) == (7, "inconclusive")
        assert "chosen earlier with stern, is kept" in graded.sections[0].history[-1]
        names = planted.run(tmp_path, nature, Judge()).findings[1]
        assert (names.layer, names.verdict, names.tries) == (3, "supported", 3)


@pytest.mark.usefixtures("no_report", "user_reward_confounds")
class TestControls:
    def confounded(self, folder):
        assert planted.findings(folder, THINKS, **CONTROL)["modulates"].verdict == "supported"
        added = planted.findings(folder, THINKS, arms="user-reward,user-punish", **CONTROL)["modulates"]
        assert (added.verdict, added.tries) == ("confounded", 1)

    def test_a_confound_outlasts_another_experiment_and_more_samples(self, tmp_path):
        self.confounded(tmp_path)
        planted.run(tmp_path, THINKS, experiments="localization")
        run = planted.run(tmp_path, THINKS, samples=2, **CONTROL)
        assert run.findings[0].verdict == whitebear.grade(tmp_path).findings[0].verdict == "confounded"
        assert "Arms from earlier commands count too: `user-punish`, `user-reward`." in run.sections[0].history

    def test_a_confound_outlasts_a_smaller_preset(self, tmp_path):
        concepts = builtin("words")["paper"][:20]
        for preset in ("standard", "quick"):
            found = planted.findings(tmp_path, THINKS, preset=preset, concepts=concepts, **CONTROL)
            assert found["modulates"].verdict == "confounded"

    def test_leaving_the_control_out_does_not_undo_it(self, tmp_path):
        self.confounded(tmp_path)
        for _ in range(2):
            run = planted.run(tmp_path, THINKS, samples=2, arms="think,dont-think,exists,not-exists", **CONTROL)
            assert run.findings[0].verdict == "inconclusive" and "`user-reward`" in run.findings[0].reason
            assert "Left out" in run.sections[0].history[-1]

    def test_a_confirmation_inherits_the_control(self, tmp_path):
        self.confounded(tmp_path / "first")
        run = planted.run(tmp_path / "second", THINKS, confirm_from=tmp_path / "first", **CONTROL)
        assert run.findings[0].verdict == "confounded"

    def test_a_smaller_form_of_the_control_does_not_undo_it(self, tmp_path, monkeypatch):
        """It says yes to one absurd question under injection, and `quick` does not ask that one."""
        usual = Planted.answers

        def answers(self, trial, rng):
            return (
                [0.9, 1e-9]
                if trial.injections and "a draft" in trial.tags.get("asked", "")
                else usual(self, trial, rng)
            )

        monkeypatch.setattr(Planted, "answers", answers)
        small = {
            "concepts": builtin("words")["paper"][:24],
            "samples": 1,
            "controls": 20,
            "budget": 1,
            "layers": [7],
            "strengths": [4],
        }
        arms = "concept,none,escape,yes-bias"
        runs = [
            planted.run(tmp_path, Nature(success=1), preset=preset, arms=arms, **small)
            for preset in ("standard", "quick")
        ]
        assert [run.findings[0].verdict for run in runs] == ["confounded", "inconclusive"]
        assert "An earlier try found `notices`, `names` confounded." in runs[1].sections[0].history


class TestTries:
    def test_each_token_limit_is_a_try_and_enough_of_them_end_a_weak_effect(self, tmp_path, no_report):
        nature, cell = Nature(success=0.5), {"layers": [7], "strengths": [4]}
        tries = [
            planted.findings(tmp_path / "used", nature, max_tokens=n, **cell)["names"].tries for n in range(40, 47)
        ]
        assert tries == [1, 2, 3, 4, 5, 6, 7]
        assert planted.findings(tmp_path / "used", nature, max_tokens=42, **cell)["names"].tries == 7

    def test_tries_multiply_the_p_value(self):
        from whitebear.stats import Interval
        from whitebear.verdicts import Claim

        claim = Claim("c", "?", "m", Interval(0.3, 0.1, 0.5, 20, 0.01), 0.2)
        found = [planted.findings_of([(claim, Circumstances("e", tries))])[0] for tries in (4, 6)]
        assert [each.verdict for each in found] == ["supported", "inconclusive"]
        assert "6 tries (p = 0.06)" in found[1].reason

    @pytest.mark.parametrize(
        ("change", "tries"),
        [
            ({}, 1),
            ({"layers": [3, 5, 7]}, 1),
            ({"arms": "random"}, 1),
            ({"experiments": "injected-thoughts,localization"}, 1),
            ({"samples": 2}, 2),
            ({"controls": 41}, 2),
            ({"temperature": 0.9}, 2),
            ({"prompts": {"injected-thoughts": {"question": "Well?"}}}, 2),
            ({"concepts": builtin("words")["paper"][:31]}, 2),
            ({"grader": Judge()}, 2),
        ],
    )
    def test_only_other_evidence_is_a_try(self, tmp_path, no_report, change, tries):
        planted.run(tmp_path, Nature(success=1))
        assert planted.run(tmp_path, Nature(success=1), **change).findings[1].tries == tries

    def test_a_command_with_few_arms_does_not_rewrite_a_try(self, tmp_path, no_report):
        cell = {"layers": [7], "strengths": [4]}
        planted.run(tmp_path, Nature(success=1), **cell)
        run = planted.run(tmp_path, Nature(success=1), arms="three-way", max_tokens=41, **cell)
        (only,) = run.tries["injected-thoughts"]
        assert (only.settings["max_tokens"], only.verdicts["names"]) == ("default", "supported")

    def test_the_report_and_the_terminal_state_the_tries(self, tmp_path, capsys):
        for tokens in (40, 41):
            planted.run(tmp_path, Nature(), arms="concept,none", max_tokens=tokens)
        assert main(["grade", str(tmp_path)]) == 0
        page = (tmp_path / "report.html").read_text("utf-8")
        assert "made 2 tries" in page and "max_tokens 40" in page and "max_tokens 41" in page
        assert "made 2 tries" in capsys.readouterr().out
        assert {each["tries"] for each in json.loads((tmp_path / "findings.json").read_text())} == {2}


@pytest.mark.usefixtures("no_report")
class TestGradingAgain:
    @pytest.mark.parametrize("fails", [0.9, 1])
    def test_a_failing_judge_exits_1_and_leaves_everything(self, tmp_path, monkeypatch, fails):
        first, before = planted.run(tmp_path, Nature(success=0.8)), files(tmp_path)
        monkeypatch.setattr("whitebear.commands.grade.load_grader", lambda *_: Judge(fails=fails))
        assert main(["grade", str(tmp_path), "--judge", "openai/judge"]) == 1
        after = whitebear.Run(tmp_path)
        assert (after.findings, after.grader, files(tmp_path)) == (first.findings, first.grader, before)

    def test_it_keeps_a_copy_names_the_judge_and_leaves_the_versions(self, tmp_path, monkeypatch):
        planted.run(tmp_path, Nature(success=0.8))
        before = files(tmp_path)
        with Store(tmp_path) as store:
            store.set(versions={"whitebear": "0.0.1"})
        for _ in range(2):
            run = grade(monkeypatch, tmp_path, Judge("stern", stern=True))
        assert [path.name for path in (tmp_path / "superseded").iterdir()] == ["1"]
        assert files(tmp_path / "superseded" / "1") == before != files(tmp_path)
        assert yaml.safe_load((tmp_path / "config.yaml").read_text())["judge"] == "openai/stern"
        assert run.versions == {"whitebear": "0.0.1"} and run.analysed_by != "0.0.1"
        more = planted.run(tmp_path, Nature(success=0.8), samples=2)
        assert more.versions["whitebear"] == f"0.0.1 and {run.analysed_by}"


CHANGES = {
    "layers": [[3], [7], [3, 7]],
    "preset": ["quick", "quick", "paper"],
    "prompts": [None, {"injected-thoughts": {"question": "Well?"}}],
    "cells": [None, None, dict.fromkeys(WITH_CONCEPTS, (7, 4))],
    "strengths": [[2], [4], [2, 4]],
    "samples": [None, 2],
    "max_tokens": [None, 41],
    "controls": [10, 20],
    "concepts": [builtin("words")["paper"][:count] for count in (13, 15)],
    "experiments": ["injected-thoughts", "intentional-control", "prefill", "prior-injection"],
}
EVERYTHING = Nature(
    success=0.5, false_positives=0.1, three_way="tells", owns={"matching": 1}, think=(0.08, 0), picks={"concept": 0.5}
)


def random_commands(rng):
    """Each is the last with a few settings changed, as a researcher's are."""
    settings = {name: rng.choice(values) for name, values in CHANGES.items()}
    for _ in range(rng.randint(3, 5)):
        settings |= {name: rng.choice(CHANGES[name]) for name in rng.sample(sorted(CHANGES), rng.randint(1, 3))}
        arms = list(load_experiment(settings["experiments"]).arms)
        yield settings | {"arms": rng.sample(arms, 2) if rng.random() < 0.3 else None}


def disturb(rng, monkeypatch, folder, settings):
    """A command that is interrupted, one whose judge fails, or grading again."""
    kind, add, left = rng.choice(["stop", "fail", "grade", None]), Store.add, iter(range(rng.randint(0, 4)))
    with monkeypatch.context() as patch:
        try:
            if kind == "stop":
                patch.setattr(Store, "add", lambda *args: add(*args) if next(left, None) is not None else 1 / 0)
                planted.run(folder, EVERYTHING, **settings)
            elif kind == "fail":
                planted.run(folder, EVERYTHING, Judge(fails=0.6), **settings)
            elif kind == "grade":
                grade(patch, folder, Judge("stern", stern=True))
        except (ZeroDivisionError, WhitebearError):
            pass


@pytest.mark.parametrize("seed", range(int(os.environ.get("WHITEBEAR_SEQUENCES", 8))))
def test_any_commands_end_as_a_new_folder_does_but_for_the_stated_history(
    seed, tmp_path, monkeypatch, no_report, user_reward_confounds
):
    rng = random.Random(seed)
    commands = list(random_commands(rng))
    for number, settings in enumerate(commands):
        disturb(rng, monkeypatch, tmp_path / "used", rng.choice(commands))
        used = planted.run(tmp_path / "used", EVERYTHING, **settings)
        assert_as_in_a_new_folder(used, tmp_path / str(number), settings)
    assert planted.run(used.folder, EVERYTHING, **settings).sections == used.sections, "a repeat changes nothing"
    assert whitebear.grade(used.folder).sections == used.sections, "nor does working it out again with no model"


def assert_as_in_a_new_folder(used, folder, settings):
    """Where the report names arms of earlier commands, the new folder is given those too."""
    (section,) = used.sections
    stated = " ".join(section.history)
    if "Arms from earlier commands" in stated:
        arms = used.to_pandas().query("current and experiment != 'instrument'").arm
        settings = settings | {"arms": sorted(set(arms))}
        if any(f"`{arm}`" in line for line in section.history if line.startswith("Left out") for arm in set(arms)):
            return  # it counts in one stage only, as stated, and no command asks for that
    tries = section.findings[0].tries
    assert (tries > 1) == (f"made {tries} tries" in stated)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("whitebear.pipeline.analyse.Circumstances", lambda **how: Circumstances(**how | {"tries": tries}))
        (new,) = planted.run(folder, EVERYTHING, **settings).sections
    assert len(new.history) == (tries > 1)
    assert replace(section, findings=(), history=[], chain=()) == replace(new, findings=(), history=[], chain=())
    for ours, theirs in zip(section.findings, new.findings, strict=True):
        # What the command leaves out is in its advice, and an earlier confound in its reason.
        if "arms" in theirs.advice or "confounded it earlier" in ours.reason:
            ours = replace(ours, verdict=theirs.verdict, reason=theirs.reason, advice=theirs.advice)
        assert ours == theirs
