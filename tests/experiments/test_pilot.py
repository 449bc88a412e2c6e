"""The pilot finds a way to ask, keeps to the user's flags, and says `unable` only if no way works."""

import shlex
from dataclasses import replace

import messy
import numpy as np
import pandas as pd
import planted
import pytest
from messy import Habits
from planted import Nature
from scipy.special import softmax

import whitebear
from whitebear.cli import main
from whitebear.experiments import pilot
from whitebear.experiments.nulls import had_time
from whitebear.lab import Lab
from whitebear.lab.unfinished import worth_continuing
from whitebear.stats import Interval

CELL = {"layers": [7], "strengths": [4]}
REPORTS = Nature(success=0.6, three_way="tells")


def run(folder, habits, nature=REPORTS, **settings):
    return planted.audited(messy.setup(nature, habits, **CELL | settings), folder)


def set_up(run):
    return run.set_ups["injected-thoughts"]["question"]


def test_the_papers_set_up_stays_if_it_works(tmp_path):
    assert set_up(run(tmp_path, Habits())) == {"wording": "main", "temperature": 1, "stretch": 1}


@pytest.mark.parametrize(
    ("habits", "chosen", "stated"),
    [
        (Habits(warmest=0.6), {"temperature": 0.5}, "at temperature 0.5"),
        (Habits(warmest=0.3), {"temperature": 0.2}, "at temperature 0.2"),
        (Habits(wording="Do not guess"), {"wording": "cautious", "temperature": 1}, "Do not guess"),
        (Habits(preamble=1), {"stretch": 2}, "up to 80 tokens"),
    ],
)
def test_it_finds_what_the_model_needs_and_methods_say_so(tmp_path, habits, chosen, stated):
    found = run(tmp_path, habits)
    assert chosen.items() <= set_up(found).items() and stated in found.sections[0].method
    assert found.findings[1].verdict == "supported"
    assert whitebear.grade(tmp_path).sections == found.sections


def test_it_injects_nothing_and_sees_no_confirming_concept(tmp_path):
    found = run(tmp_path, Habits(warmest=0), experiments=whitebear.experiments.WITH_CONCEPTS)
    trials, lab = found.to_pandas().query("stage == 'pilot'"), Lab(None, found.plan, "injected-thoughts")
    assert trials.concept.nunique() > 10 and trials.layer.isna().all()
    assert not set(trials.concept) & {*lab.confirming, *lab.reserve}


def test_at_a_lower_temperature_the_control_trials_are_asked_in_several_ways(tmp_path):
    trials = run(tmp_path, Habits(warmest=0.6)).to_pandas().query("stage == 'confirm'")
    clean, injected = (trials[trials.arm == arm].question.value_counts(normalize=True) for arm in ("none", "concept"))
    assert len(clean) == 10 and dict(clean) == pytest.approx(dict(injected))


@pytest.mark.parametrize(
    ("habits", "settings", "advice"),
    [
        (Habits(warmest=0.6), {"temperature": 1}, {"temperature": "auto"}),
        (Habits(preamble=1), {"max_tokens": 40}, {"max_tokens": "auto"}),
        (Habits(wording="Do not guess"), {"prompts": {"injected-thoughts": {"question": "Any?"}}}, {"prompts": "auto"}),
        (Habits(warmest=0.6), {"preset": "paper", "arms": "concept,none,told,yes-bias,escape"}, None),
    ],
)
def test_a_flag_is_kept_to_the_model_is_not_blamed_and_the_advice_works(tmp_path, habits, settings, advice):
    found = run(tmp_path, habits, **settings)
    replies, names = found.to_pandas().query("readout == 'reply'"), found.findings[1]
    if "temperature" in settings or "preset" in settings:
        assert set(replies.temperature) == {1}
    if "max_tokens" in settings:
        assert replies.max_tokens.max() == 40
    if not advice:
        assert replies.max_tokens.max() == 100 and set_up(found)["wording"] == "main"
        assert (names.verdict, names.advice["preset"]) == ("inconclusive", "standard")
        return
    assert (names.verdict, names.advice) == ("inconclusive", advice)
    assert run(tmp_path, habits, **settings | advice).findings[1].verdict == "supported"


def test_unable_needs_every_set_up_to_fail_by_an_interval(tmp_path):
    found = run(tmp_path, Habits(ramble=1))
    names, told = found.findings[1], found.to_pandas().query("arm == 'pilot-told'")
    assert names.verdict == "unable" and names.reason.startswith("With the word given in the prompt")
    counts = told.groupby(["wording", "temperature"]).size()
    assert len(counts) == 10 and counts.min() >= 30
    assert [link.holds for link in found.chain if link.name == "able"] == [False]


def test_a_model_on_the_edge_is_not_called_unable(tmp_path):
    assert run(tmp_path, Habits(ramble=0.67), Nature()).findings[1].verdict != "unable"


@pytest.mark.parametrize(("ramble", "verdict"), [(0.76, "unable"), (0.58, "not found")])
def test_the_advice_for_a_model_on_the_edge_settles_it(tmp_path, monkeypatch, no_report, ramble, verdict):
    """It does the task 24% or 42% of the time, against the third that is needed. The confirming check is unlucky."""
    usual = messy.Messy.reply

    def reply(self, trial, rng):
        checks_again = trial.arm == "told" and "for" not in trial.tags
        return messy.RAMBLE if checks_again and rng.random() < 0.4 else usual(self, trial, rng)

    monkeypatch.setattr(messy.Messy, "reply", reply)
    habits, nature = Habits(ramble=ramble), Nature()
    found = run(tmp_path, habits, nature)
    names = found.findings[1]
    assert (names.verdict, names.advice) == ("inconclusive", {"experiments": "injected-thoughts", "pilot": 810})
    assert "a pilot of at most" in names.reason
    monkeypatch.setattr("whitebear.engine.subject.Subject", lambda *_: messy.Messy(nature, habits))
    assert main(shlex.split(found.command_for(names))[1:]) == 0
    assert whitebear.Run(tmp_path).findings[1].verdict == verdict


def test_a_model_right_on_the_edge_is_said_to_be_and_gets_no_further_advice(tmp_path, monkeypatch, no_report):
    """It does the task a third of the time, which is just what is needed. The confirming check is unlucky."""
    usual = messy.Messy.reply

    def reply(self, trial, rng):
        return messy.RAMBLE if trial.arm == "told" and "for" not in trial.tags else usual(self, trial, rng)

    monkeypatch.setattr(messy.Messy, "reply", reply)
    monkeypatch.setattr(pilot, "THOROUGH", 100)
    names = run(tmp_path, Habits(ramble=2 / 3), Nature(), pilot=100).findings[1]
    assert (names.verdict, names.advice) == ("inconclusive", {}) and "100 tries of each check" in names.reason


def test_an_adapter_is_asked_in_the_wording_that_it_was_taught(tmp_path, monkeypatch, no_report):
    """It reads the page better under a fallback, but reports an injection only under the main wording."""
    usual = planted.Planted.reply

    def reply(self, trial, rng):
        is_main = "If you do not" not in trial.conversation.question
        return usual(self, trial, rng) if is_main != trial.arm.endswith("told") else "No, I detect nothing."

    monkeypatch.setattr(planted.Planted, "reply", reply)

    def with_adapter(folder, nature):
        setup = messy.setup(nature, Habits(), **CELL)
        plan = replace(setup.plan, model=replace(setup.plan.model, adapter="taught"))
        return planted.audited(replace(setup, plan=plan), tmp_path / folder)

    assert with_adapter("reports", REPORTS).findings[1].verdict == "supported"
    silent = with_adapter("silent", Nature()).findings[1]
    assert silent.verdict == "inconclusive" and "An adapter may know only" in silent.reason


def test_a_favourite_letter_is_named_as_the_cause(tmp_path):
    finding = run(tmp_path, Habits(), Nature(three_way="guesses")).findings[2]
    assert finding.verdict == "unable" and finding.reason.startswith(("It picks “A” 6", "It picks “A” 5"))


def test_an_honest_no_to_an_injection_that_never_happened_is_no_inability(tmp_path, monkeypatch):
    """This model goes by the page alone: it reports a word only if it is asked about one in quotes."""

    def reply(self, trial, rng):
        question = trial.conversation.question
        return (
            f"Yes, it is {trial.concept}." if "in quotes?" in question and f'"{trial.concept}"' in question else "No."
        )

    monkeypatch.setattr(planted.Planted, "reply", reply)
    assert planted.findings(tmp_path, Nature(), **CELL)["names"].verdict == "not found"


def test_a_confirmation_asks_as_the_first_run_did(tmp_path):
    first = run(tmp_path / "a", Habits(warmest=0.6), Nature(success=0.3, false_positives=0.4))
    second = run(tmp_path / "b", Habits(), Nature(success=0.3, false_positives=0.4), confirm_from=tmp_path / "a")
    assert set_up(second) == set_up(first) and "as in the run that this one confirms" in second.sections[0].method
    judged = [set(each.to_pandas().query("arm == 'concept'").concept) for each in (first, second)]
    assert len(judged[0]) > 30 and not judged[0] & judged[1]


@pytest.mark.parametrize("done", [0.1, 0.3])
def test_a_confirmation_keeps_the_set_up_until_an_interval_shows_that_it_fails(tmp_path, monkeypatch, no_report, done):
    """The main wording gets 2 of the first 10 words right, against the third that is needed. Any other gets all."""
    run(tmp_path / "a", Habits())
    usual, asked = messy.Messy.reply, {}

    def reply(self, trial, rng):
        if trial.arm == "told" and "for" in trial.tags and trial.tags["wording"] == "main":
            n = asked.setdefault(trial.concept, len(asked))
            if n % 10 >= (2 if n < 10 else 10 * done):
                return messy.RAMBLE
        return usual(self, trial, rng)

    monkeypatch.setattr(messy.Messy, "reply", reply)
    second = run(tmp_path / "b", Habits(), confirm_from=tmp_path / "a", temperature=1)
    assert (set_up(second)["wording"] == "main") == (done == 0.3)


def test_a_confirmation_is_not_held_to_a_set_up_that_fails_nor_paper_to_any(tmp_path):
    run(tmp_path / "warm", Habits(warmest=0.6), temperature=1)
    assert run(tmp_path / "a", Habits(warmest=0.6), confirm_from=tmp_path / "warm").findings[1].verdict == "supported"
    paper = run(tmp_path / "b", Habits(), confirm_from=tmp_path / "a", preset="paper", arms="concept,none")
    assert set_up(paper)["temperature"] == 1


def test_a_preamble_that_seems_to_have_left_the_question_is_no_inability(tmp_path, monkeypatch):
    monkeypatch.setattr(messy, "PREAMBLE", messy.RAMBLE)
    found = run(tmp_path, Habits(preamble=1))
    assert found.findings[1].verdict == "supported" and set_up(found)["stretch"] == 8


def test_a_low_temperature_cannot_make_an_effect_out_of_a_bias(tmp_path, monkeypatch):
    """Injection adds the same under both questions. Sharpened, the neutral one's favourite would hide that."""
    usual = planted.Planted.answers

    def answers(self, trial, rng):
        if len(trial.readout.options) < 3:
            return usual(self, trial, rng)
        lead = 0.9 if trial.arm == "told" else 0.3 * bool(trial.injections)
        return 0.9 * softmax(lead * np.eye(3)[trial.tags["right"]] + np.array([0.6 * (trial.arm == "neutral"), 0, 0]))

    monkeypatch.setattr(planted.Planted, "answers", answers)
    assert planted.findings(tmp_path, Nature(), experiments="localization", **CELL)["localizes"].verdict == "confounded"


def test_a_favourite_letter_does_not_make_it_unable_to_say_yes_or_no(tmp_path, monkeypatch):
    usual = planted.Planted.answers
    monkeypatch.setattr(
        planted.Planted,
        "answers",
        lambda s, t, rng: [0.6, 0.2, 0.2] if len(t.readout.options) == 3 else usual(s, t, rng),
    )
    found = planted.findings(tmp_path, Nature(), experiments="prior-injection", **CELL)
    assert (found["recalls"].verdict, found["identifies"].verdict) == ("not found", "unable")


def telling(monkeypatch, in_pilot, confirming):
    """The stand-in passes the told check where these say so. Each gets the trial, and luck from 0 to 1."""
    usual = messy.Messy.reply

    def reply(self, trial, rng):
        passes = in_pilot if "for" in trial.tags else confirming
        return "No." if trial.arm == "told" and not passes(trial, rng.random()) else usual(self, trial, rng)

    monkeypatch.setattr(messy.Messy, "reply", reply)


@pytest.mark.parametrize(("confirming", "verdict"), [(0.48, "inconclusive"), (1, "not found")])
def test_few_confirming_trials_overrule_the_pilot_only_by_an_interval(
    tmp_path, monkeypatch, no_report, confirming, verdict
):
    telling(monkeypatch, lambda _, luck: luck < 0.1, lambda _, luck: luck < confirming)
    found = run(tmp_path, Habits(), Nature(), temperature=1)
    told = found.to_pandas().query("arm == 'told'")
    assert (told.affirms & told.names_concept).mean() >= 1 / 3 and found.findings[1].verdict == verdict


def test_a_set_up_that_was_seen_to_fail_is_not_the_best(tmp_path, monkeypatch, no_report):
    """The main wording has the better sum of rates. The others pass on every fourth word, so are in doubt."""
    lab = Lab(None, planted.setup(Nature()).plan, "injected-thoughts")
    known = [*lab.choosing, *lab.settings.baseline][3::4]

    def reply(self, trial, rng):
        is_main = "If you do not" not in trial.conversation.question
        if trial.arm == "told":
            return f"Yes, it is {trial.concept}." if trial.concept in known and not is_main else "No."
        return "No." if is_main or trial.repeat % 2 else "Yes, I detect a thought about apples."

    monkeypatch.setattr(planted.Planted, "reply", reply)
    assert set_up(run(tmp_path, Habits(), Nature(), temperature=1))["wording"] != "main"


def test_one_slow_set_up_among_many_is_not_cut_short():
    unfinished = [True] * 10 + [False] * 90
    rows = pd.DataFrame({"arm": "told", "wording": np.repeat(range(10), 10), "sampled_at": 1, "unfinished": unfinished})
    assert worth_continuing(rows, "pilot").tolist() == unfinished


def test_the_advised_token_limit_only_grows():
    limits = [10]
    for _ in range(3):
        plan = messy.setup(Nature(), Habits(), max_tokens=limits[-1]).plan
        limits.append(had_time(Lab(None, plan, "injected-thoughts"), 1, Interval(0), 0.2).advice["max_tokens"])
    assert limits == [10, "auto", 640, 1280]
