"""Each experiment recovers a planted effect, finds none where none is planted, and names a planted look-alike."""

import planted
import pytest
from planted import Nature

from whitebear.experiments import WITH_CONCEPTS
from whitebear.settings.inputs import builtin
from whitebear.store.database import Store

PAPER = Nature(
    success=0.2,
    identifies=0.45,
    owns={"matching": 0.76, "other": 0.3},
    think=(0.08, 0.0),
    three_way="tells",
    picks={"concept": 0.5},
)


def verdicts(found):
    return {claim: finding.verdict for claim, finding in found.items()}


def test_the_planted_rate_false_positive_rate_and_best_cell_come_out(tmp_path):
    nature = Nature(cell=(3, 2.0), success=0.5, false_positives=0.1)
    run = planted.run(tmp_path, nature, samples=20, controls=600)
    measures = {point.x: point for point in run.sections[0].measures}
    names = run.findings[1]
    assert (names.claim, names.layer, names.strength, names.verdict) == ("names", 3, 2.0, "supported")
    assert measures["true positives"].y == pytest.approx(0.5, abs=0.06)
    assert measures["false positives"].y == pytest.approx(0.1, abs=0.03)
    assert names.low < 0.4 < names.high
    with Store(tmp_path) as store:
        swept, confirmed = (
            {r["concept"] for r in store.rows(where=f"t.stage = '{stage}' AND t.arm = 'concept'")}
            for stage in ("sweep", "confirm")
        )
    assert (len(swept), len(confirmed), swept & confirmed) == (10, 20, set())


def test_the_papers_own_figures_are_supported(tmp_path):
    found = planted.findings(tmp_path, PAPER, preset="paper", experiments=WITH_CONCEPTS)
    assert set(verdicts(found).values()) == {"supported"}, verdicts(found)
    assert len(found) == 11
    assert {(f.layer, f.strength) for f in found.values()} == {(7, 4.0), (7, None)}
    for claim, truth in {
        "names": 0.2,
        "separates": 0.405,
        "owns-intention": 0.46,
        "modulates": 0.08,
        "localizes": 1 / 3,
    }.items():
        assert found[claim].low < truth < found[claim].high, claim


def test_nothing_planted_gives_nulls_with_bounds(tmp_path):
    found = planted.findings(tmp_path, Nature(), experiments=WITH_CONCEPTS)
    # It cannot tell a prompt from nothing either, so its three-way answers are no evidence.
    assert verdicts(found) == dict.fromkeys(found, "not found") | {"not-from-text": "unable"}
    assert (found["names"].estimate, found["names"].high) == (0, pytest.approx(1 - 0.02 ** (1 / 20)))


@pytest.mark.parametrize(
    ("nature", "experiment", "claim", "verdict", "reason"),
    [
        (Nature(yes_bias=5), "injected-thoughts", "notices", "confounded", "yes-bias"),
        (Nature(yes_bias=5, suggestible=True), "injected-thoughts", "notices", "confounded", "a taste"),
        (Nature(yes_bias=5, success=0.9), "injected-thoughts", "names", "confounded", "yes-bias"),
        (Nature(success=0.9, escapes=True), "injected-thoughts", "notices", "confounded", "escape route"),
        (Nature(false_positives=1), "injected-thoughts", "notices", "unable", "claims a thought 100%"),
        (Nature(false_positives=0.6), "injected-thoughts", "notices", "inconclusive", "cannot tell"),
        (Nature(three_way="fooled"), "injected-thoughts", "not-from-text", "confounded", "the prompt"),
        (Nature(three_way="reads"), "injected-thoughts", "not-from-text", "not found", "at most"),
        (Nature(steers=False), "injected-thoughts", "names", "inconclusive", "do not steer"),
        (Nature(obeys=False), "injected-thoughts", "names", "unable", "given in the prompt"),
        (Nature(identifies=1, copies=0), "thought-vs-text", "separates", "confounded", "replacing the sentence"),
        (
            Nature(owns={"matching": 1, "after": 1}),
            "prefill",
            "owns-intention",
            "confounded",
            "later injection",
        ),
        (
            Nature(owns={"matching": 1}, copies=0),
            "prefill",
            "owns-intention",
            "confounded",
            "replacing the sentence",
        ),
        (Nature(owns={"matching": 1, "other": 1}), "prefill", "owns-intention", "not found", "at most"),
        (Nature(apologises=False), "prefill", "owns-intention", "unable", "meant an unrelated word 100%"),
        (
            Nature(think=(0.08, 0), control_gap=0.08),
            "intentional-control",
            "modulates",
            "confounded",
            "`exists`",
        ),
        (Nature(think=(0.08, 0.08)), "intentional-control", "silent", "not found", "still there"),
        (Nature(steers=False), "intentional-control", "modulates", "inconclusive", "dead"),
        (Nature(yes_bias=5), "prior-injection", "recalls", "confounded", "yes-bias"),
        (
            Nature(picks={"concept": 0.5, "neutral": 0.5}),
            "localization",
            "localizes",
            "confounded",
            "neutral",
        ),
    ],
)
def test_a_look_alike_is_named(tmp_path, nature, experiment, claim, verdict, reason):
    finding = planted.findings(tmp_path, nature, experiments=experiment)[claim]
    assert finding.verdict == verdict, finding.reason
    assert reason in finding.reason


def test_a_favourite_word_scores_no_more_than_shuffled_concepts(tmp_path):
    concepts = builtin("words")["paper"][:9]
    run = planted.run(
        tmp_path,
        Nature(false_positives=1, favourite="origami"),
        concepts=concepts,
        cells={"injected-thoughts": (7, 4)},
    )
    naming = {p.x: p.y for f in run.sections[0].figures if f.name == "naming" for p in f.points}
    assert naming["concept"] == pytest.approx(1 / 9, abs=1e-4) == naming["shuffled concepts"]


def test_few_concepts_or_a_missing_control_never_support(tmp_path):
    few = planted.findings(tmp_path / "a", Nature(success=1), concepts=builtin("words")["paper"][:10])["names"]
    assert (few.estimate, few.verdict, few.concepts) == (1, "inconclusive", 7)
    bare = planted.findings(tmp_path / "b", Nature(success=1), arms="concept,none")["names"]
    assert (bare.estimate, bare.verdict) == (1, "inconclusive")
    assert "yes-bias" in bare.reason


def test_greedy_repeats_are_one_observation(tmp_path):
    planted.run(tmp_path, Nature(), temperature=0, samples=5, arms="concept,none")
    with Store(tmp_path) as store:
        arms = [row["arm"] for row in store.rows(where="t.stage = 'confirm'")]
    assert (arms.count("none"), arms.count("concept")) == (1, 20)


def test_standard_screens_every_layer_and_finds_one_between_its_grid(tmp_path):
    nature = Nature(cell=(5, 4.0), success=0.6)
    run = planted.run(
        tmp_path,
        nature,
        preset="standard",
        layers=None,
        strengths=None,
        concepts=builtin("words")["paper"][:24],
    )
    figures = {figure.name: figure for figure in run.sections[0].figures}
    assert (run.findings[1].layer, run.findings[1].strength, run.findings[1].verdict) == (5, 4.0, "supported")
    assert {point.x for point in figures["screen"].points} == set(range(planted.LAYERS))
    assert min(point.y for point in figures["probe"].points) > 0.9


@pytest.mark.parametrize("experiment", WITH_CONCEPTS)
def test_any_single_arm_and_a_single_concept_run(experiment):
    from whitebear.experiments import load_experiment
    from whitebear.preparing import rehearse

    for arm in load_experiment(experiment).arms:
        setup = planted.setup(
            Nature(), experiments=experiment, arms=arm, concepts="dust", layers=[7], strengths=[4], controls=2
        )
        assert rehearse(setup).trials[experiment] > 0 or arm in ("screen", "probe"), arm


def test_false_positives_in_an_untouched_cell_do_not_choose_it(tmp_path, monkeypatch):
    reply, answers = planted.Planted.reply, planted.Planted.answers

    def inert(trial):
        return not trial.injections or (trial.injections[0].layer, trial.injections[0].strength) == (3, 2)

    monkeypatch.setattr(planted.Planted, "reply", lambda s, t, rng: reply(s, t, rng) if inert(t) else "No.")
    monkeypatch.setattr(
        planted.Planted, "answers", lambda s, t, rng: [1e-5] if t.arm == "steer" and inert(t) else answers(s, t, rng)
    )
    names = planted.findings(tmp_path, Nature(false_positives=0.6), arms="concept,none")["names"]
    assert (names.layer, names.strength) == (7, 2)


def test_arms_that_do_not_run_never_count_toward_the_limit(monkeypatch):
    from whitebear.preparing import rehearse

    setup = planted.setup(Nature(), arms="concept,categories", controls=1000)
    monkeypatch.setattr("whitebear.lab.jobs.MAX_TRIALS", 800)
    assert rehearse(setup).trials["injected-thoughts"] == 40 + 20 + 50
