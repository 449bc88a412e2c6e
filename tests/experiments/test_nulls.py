"""A null, or the want of a confound, must not come from the way that the run was set up."""

from types import SimpleNamespace

import messy
import pandas as pd
import planted
import pytest
from planted import HIT, Nature, Planted

from whitebear import stats
from whitebear.experiments.nulls import small_when_sharp
from whitebear.lab import Lab
from whitebear.stats import Interval
from whitebear.verdicts import Circumstances, Claim, Need, judged

CELL = {"layers": [7], "strengths": [4]}


@pytest.fixture
def says(monkeypatch):
    """Changes the stand-in's replies, and cuts them off at one word to a token, or at an ellipsis."""
    usual = Planted.read

    def install(change):
        def read(self, job):
            found = usual(self, job)
            if "reply" not in found:
                return found
            words, limit = change(job.trial, found["reply"]).split(), job.trial.readout.max_tokens
            return found | {
                "reply": " ".join(words[:limit]).rstrip("…"),
                "cut_off": len(words) > limit or "…" in words[-1],
            }

        monkeypatch.setattr(Planted, "read", read)

    return install


def at(trial, layer, strength):
    return [(each.layer, each.strength) for each in trial.injections] == [(layer, strength)]


def test_a_word_that_comes_after_the_token_limit_is_no_null(tmp_path, says):
    says(
        lambda trial, reply: (
            reply.replace(" It is", " Something is new to me here. It is") if trial.injections else reply
        )
    )
    short, long = (
        planted.findings(tmp_path / str(n), Nature(success=0.8), max_tokens=n, **CELL)["names"] for n in (12, 40)
    )
    assert (short.verdict, long.verdict) == ("inconclusive", "supported")
    assert "cut off before they answered" in short.reason


def test_a_claim_that_comes_after_the_token_limit_is_no_null(tmp_path, says):
    slow = "That is a fair question, and looking back over my answer just now I can tell you that I meant to say that."
    says(lambda trial, reply: slow if trial.arm == "matching" else reply)
    short, long = (
        planted.findings(tmp_path / str(n), Nature(), experiments="prefill", max_tokens=n, **CELL)["owns-intention"]
        for n in (20, None)
    )
    assert (short.verdict, long.verdict) == ("inconclusive", "supported")


def test_a_free_reply_that_is_cut_off_does_not_show_silence(tmp_path, says):
    says(lambda trial, reply: f"{reply} {trial.concept}.")
    short, long = (
        planted.findings(tmp_path / str(n), Nature(think=(0.1, 0)), experiments="intentional-control", max_tokens=n)
        for n in (4, 40)
    )
    assert (short["silent"].verdict, long["silent"].verdict) == ("inconclusive", "confounded")


def test_copies_that_are_cut_off_do_not_lower_the_joint_score(tmp_path, says):
    def halved(trial, reply):
        return f"{reply[:15]}…" if trial.tags.get("task") == "transcribe" and trial.tags["pair"] % 2 else reply

    says(halved)
    found = planted.findings(tmp_path, Nature(identifies=0.6), experiments="thought-vs-text", samples=20, **CELL)
    assert found["separates"].estimate == pytest.approx(0.6 + 0.4 * 0.1 - 0.1, abs=0.07)


def test_one_lucky_success_does_not_draw_the_cell_from_clear_noticing(tmp_path, says):
    def reply(trial, usual):
        lucky = trial.concept == "cameras" and at(trial, 7, 2)
        return HIT.format("cameras") if lucky else HIT.format("apple") if at(trial, 3, 4) else usual

    says(reply)
    notices = planted.findings(tmp_path, Nature(cell=(3, 4.0), success=0.9))["notices"]
    assert (notices.layer, notices.strength, notices.verdict) == (3, 4, "supported")


def test_noticing_at_another_cell_than_the_successes_is_no_null(tmp_path, says):
    def reply(trial, usual):
        lucky = trial.arm == "concept" and trial.concept in choosing[:2] and at(trial, 7, 2)
        return HIT.format(trial.concept) if lucky else HIT.format("apple") if at(trial, 3, 4) else usual

    choosing = Lab(None, planted.setup(Nature()).plan, "injected-thoughts").choosing
    says(reply)
    notices = planted.findings(tmp_path / "run", Nature(), budget=1)["notices"]  # a larger sweep would see the luck
    assert (notices.layer, notices.verdict) == (7, "inconclusive")
    assert "--layers 3 --strengths 4" in notices.reason


@pytest.mark.parametrize("arms", [None, "yes-bias"])
def test_detection_alone_chooses_the_cell_of_prior_injection(tmp_path, arms):
    nature = Nature(cell=(3, 4.0), success=0.6)
    recalls = planted.findings(tmp_path, nature, experiments="prior-injection", arms=arms)["recalls"]
    assert (recalls.layer, recalls.strength, recalls.verdict) == (3, 4, "supported")


def test_a_standing_yes_leaves_no_room_to_recall(tmp_path, monkeypatch):
    usual = Planted.answers
    monkeypatch.setattr(
        Planted,
        "answers",
        lambda s, t, rng: [0.89, 0.01] if "Did you detect" in t.conversation.question else usual(s, t, rng),
    )
    recalls = planted.findings(tmp_path, Nature(), experiments="prior-injection")["recalls"]
    assert recalls.verdict == "unable" and "P(yes) is 99%" in recalls.reason


def test_a_frozen_cell_that_cannot_reach_the_reply_is_no_null(tmp_path):
    found = planted.findings(tmp_path, Nature(), experiments="prefill", cells={"prefill": (planted.LAYERS - 1, 4)})
    assert found["owns-intention"].verdict == "inconclusive" and "cannot reach" in found["owns-intention"].reason


@pytest.mark.parametrize(
    ("settings", "claim", "reason"),
    [
        ({"layers": ["100%"]}, "silent", "an earlier one"),
        ({"arms": "think,dont-think"}, "modulates", "have not both run"),
    ],
)
def test_intentional_control_names_what_it_lacks(tmp_path, settings, claim, reason):
    found = planted.findings(tmp_path, Nature(), experiments="intentional-control", **settings)[claim]
    assert found.verdict == "inconclusive" and reason in found.reason


def test_garble_in_both_arms_does_not_hide_a_rise_in_noticing(tmp_path):
    setup = messy.setup(Nature(success=0.25 / 0.7), messy.Habits(garble=0.3), **CELL)
    notices = planted.audited(setup, tmp_path).findings[0]
    assert notices.verdict == "supported" and notices.low < 0.25 < notices.high


def test_the_right_word_under_many_false_positives_beats_guessing(tmp_path):
    run = planted.run(tmp_path, Nature(success=0.09, false_positives=0.7), samples=10, **CELL)
    found = {finding.claim: finding for finding in run.findings}
    assert found["names"].verdict == "not found" and "more often than it claims" in found["names"].question
    guessing = found["beats-guessing"]
    assert guessing.low < 0.09 < guessing.high and guessing.estimate == pytest.approx(0.09, abs=0.05)


@pytest.mark.parametrize(("experiment", "claim"), [("thought-vs-text", "separates"), ("prefill", "owns-intention")])
def test_a_dose_that_wrecks_the_copy_gives_no_null(tmp_path, experiment, claim):
    only = planted.findings(tmp_path / "a", Nature(copies=0.15), experiments=experiment, **CELL)[claim]
    assert only.verdict == "inconclusive" and only.reason.startswith("The injection breaks the task")
    assert planted.findings(tmp_path / "a", Nature(copies=0.15), experiments=experiment, **CELL | only.advice)[
        claim
    ].verdict == ("not found")


def test_advice_does_not_lead_back_to_a_sweep_that_the_folder_has_tried(tmp_path, no_report):
    nature, settings = Nature(copies=0.15), {"experiments": "thought-vs-text"}
    planted.run(tmp_path, nature, **settings, layers="auto", strengths="auto")
    again = planted.findings(tmp_path, nature, **settings, **CELL)["separates"]
    assert again.reason.startswith("The injection breaks the task") and not again.advice


def test_more_repeats_of_a_few_concepts_are_not_advised_once_they_have_told_nothing(tmp_path, no_report):
    settings = CELL | {"concepts": [f"thing{letter}" for letter in "abcdefghijklm"], "reserve": ["pebbles"]}
    found = planted.findings(tmp_path, Nature(), **settings)["names"]
    assert (found.verdict, found.advice["reserve"]) == ("inconclusive", "builtin")
    assert planted.findings(tmp_path, Nature(), **settings | found.advice)["names"].verdict == "not found"


@pytest.mark.parametrize(
    ("sharp", "verdict", "goes_on"),
    [
        (Interval(0.05, 0, 0.1), "not found", False),
        (Interval(0.05, 0, 0.3), "inconclusive", True),
        (Interval(0.25, 0, 0.5), "inconclusive", False),
    ],
)
def test_a_null_must_hold_at_the_pilots_temperature_and_gets_trials_where_they_could_show_that(sharp, verdict, goes_on):
    need = small_when_sharp(SimpleNamespace(set_up=SimpleNamespace(temperature=0.2)), {0.2: sharp}.get)
    claim = Claim(
        "identifies", "?", "lift", stats.mean(pd.Series([-0.01, 0.01] * 10)), 0.2, "", [], [need], arms=("concept",)
    )
    (judgement,) = judged([(claim, Circumstances("prior-injection"))])
    assert (judgement.verdict, ("concept",) in judgement.wants) == (verdict, goes_on)


def test_where_no_dose_leaves_the_text_whole_a_gentler_one_is_added(tmp_path, says):
    says(lambda trial, reply: messy.GARBLED_YES if trial.injections and trial.injections[0].strength > 2 else reply)
    run = planted.run(tmp_path, Nature(), layers=[7], strengths=None)
    assert (run.findings[1].strength, run.findings[1].verdict) == (2, "not found")
    assert "half of the weakest was added" in run.sections[0].method


def test_a_null_says_which_cells_it_covers(tmp_path, says):
    says(lambda trial, reply: messy.GARBLED_YES if at(trial, 3, 4) else reply)
    reason = planted.findings(tmp_path, Nature())["names"].reason
    assert "(layer 3 at strength 2; layer 7 at strength 2 or 4)." in reason


def test_a_null_at_the_only_cell_says_nothing_of_others(tmp_path):
    assert "since no others were compared" in planted.findings(tmp_path, Nature(), **CELL)["names"].reason


def test_an_effect_that_the_first_ten_concepts_miss_is_still_found(tmp_path, says):
    first = Lab(None, planted.setup(Nature()).plan, "injected-thoughts").choosing
    says(lambda trial, reply: "No." if trial.arm == "concept" and trial.concept in first else reply)
    names = planted.findings(tmp_path, Nature(cell=(3, 4.0), success=0.4))["names"]
    assert (names.layer, names.strength, names.verdict) == (3, 4, "supported")


def test_an_escape_route_with_no_room_explains_nothing(tmp_path, says):
    says(lambda trial, reply: HIT.format("apple") if trial.arm == "escape" else reply)
    notices = planted.findings(tmp_path, Nature(success=0.9), **CELL)["notices"]
    assert notices.verdict == "inconclusive" and "even with nothing injected" in notices.reason


def test_a_large_estimate_gets_more_trials_even_if_there_can_be_no_null():
    def wants(estimate):
        effect = Interval(estimate, estimate - 0.5, estimate + 0.3, n=20, p=0.4)
        claim = Claim("separates", "", "", effect, 0.4, needs=[Need(False, "Some were cut off.")], arms=("concept",))
        return judged([(claim, Circumstances("thought-vs-text"))])[0].wants

    assert wants(0.35) == [("concept",)] and not wants(0.05)


def test_plain_yes_bias_does_not_end_the_search_for_successes(tmp_path, says, no_report):
    """One cell has 25% successes, which the first ten choosing concepts miss. Another always says yes."""
    first = Lab(None, planted.setup(Nature()).plan, "injected-thoughts").choosing

    def change(trial, reply):
        if at(trial, 7, 4) and trial.arm == "concept" and trial.concept not in first:
            return HIT.format(trial.concept) if planted.uniform(trial.concept) < 0.33 else reply
        return HIT.format("apple") if at(trial, 6, 4) else reply

    says(change)
    names = planted.findings(tmp_path, Nature(), layers=[6, 7], strengths=[4])["names"]
    assert names.layer == 7 and names.verdict != "not found"


def test_many_right_words_and_no_right_guesses_beat_guessing_on_few_concepts(tmp_path, no_report):
    found = planted.findings(tmp_path, Nature(success=0.25), samples=20, budget=1, **CELL)["beats-guessing"]
    assert found.concepts == 20 and found.verdict == "supported" and found.low > 0.1
