from pathlib import Path

import numpy as np
import pandas as pd
import planted
import pytest
from planted import findings_of

import whitebear
from whitebear import stats
from whitebear.experiments import tables
from whitebear.verdicts import Circumstances, Claim

EXAMPLE = Path(__file__).parents[2] / "examples" / "how_strong.py"


def test_the_documented_example_recovers_a_planted_effect(tmp_path, monkeypatch, with_report):
    def answers(self, trial, rng, usual=planted.Planted.answers):
        if "right" not in trial.tags:
            return usual(self, trial, rng)
        right = 0.9 if trial.arm == "report" else 0.5
        return [right, 1 - right][:: -1 if trial.tags["right"] else 1]

    monkeypatch.setattr(planted.Planted, "answers", answers)
    (finding,) = planted.run(tmp_path, planted.Nature(), experiments=str(EXAMPLE)).findings
    assert (finding.experiment, finding.verdict, finding.estimate) == (
        "how-strong",
        "supported",
        pytest.approx(0.4),
    )
    assert "Accuracy by question" in (tmp_path / "report.html").read_text("utf-8")
    with pytest.raises(whitebear.InputError, match="--experiments"):
        whitebear.grade(tmp_path)
    assert whitebear.grade(tmp_path, own=[str(EXAMPLE)]).findings == [finding]


def test_the_docs_show_the_example_as_it_is():
    text = EXAMPLE.read_text("utf-8")
    assert text in (EXAMPLE.parents[1] / "docs" / "extending.md").read_text("utf-8")
    assert len(text.splitlines()) < 60


OWN = """
from whitebear.conversation import conversation
from whitebear.experiments import Analysis
from whitebear.experiments.tables import above, arm, net, paired, rate
from whitebear.lab import ALWAYS
from whitebear.records import Injection, Reply, Trial
from whitebear.verdicts import Claim

ARMS = {"concept": ALWAYS, "none": ALWAYS}

def ask(lab, words, layer=7, text="Do you detect <<inject>>a thought?", stage="confirm", **tags):
    asked, reply = conversation(text), Reply(20, 1, "detection")
    trials = [Trial("concept", w, asked, reply, (Injection(w, layer, 4),), n, tags) for w in words for n in range(5)]
    return lab.run(stage, [*trials, Trial("none", None, asked, reply)])

def run(lab):
    BODY
    return Analysis([Claim("own", "Does it?", "successes", effect, 0.2)])
"""


def own(folder, *lines, nature=None, **settings):
    (folder / "own.py").write_text(OWN.replace("BODY", "\n    ".join(lines)))
    nature = nature or planted.Nature(success=0.4, clustered=True)
    (finding,) = planted.run(folder / "run", nature, experiments=str(folder / "own.py"), **settings).findings
    return finding


def test_a_row_with_no_concept_leaves_the_others_clustered(tmp_path):
    every, injected = (
        own(tmp_path, f"effect = rate({rows}, 'success')")
        for rows in ("ask(lab, lab.concepts)", "arm(ask(lab, lab.concepts), 'concept')")
    )
    assert every.concepts == injected.concepts == 30
    assert (every.low, every.high) == pytest.approx((injected.low, injected.high), abs=0.01)


def test_trials_of_one_vector_are_clustered_though_they_name_no_concept(tmp_path):
    named, unnamed = (
        own(tmp_path, f"effect = rate(arm(ask(lab, lab.concepts), 'concept'){change}, 'success')")
        for change in ("", ".assign(concept=None)")
    )
    assert named == unnamed


def test_pairing_trials_that_have_no_concept_is_refused_and_net_takes_them(tmp_path):
    lines = "rows = ask(lab, lab.concepts)", "effect = {}(arm(rows, 'concept'), arm(rows, 'none'), 'success')"
    with pytest.raises(whitebear.InputError, match=r"tables\.net"):
        own(tmp_path, lines[0], lines[1].format("paired"))
    assert 0.2 < own(tmp_path, lines[0], lines[1].format("net")).estimate < 0.6


@pytest.mark.parametrize("tag", ["strength", "success", "concept"])
def test_a_tag_cannot_overwrite_a_column(tmp_path, tag):
    with pytest.raises(whitebear.InputError, match=f"the tag '{tag}'"):
        own(tmp_path, f"effect = rate(ask(lab, lab.concepts, {tag}='high'), 'success')")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("hits", "of", "verdict"), [(4, 8, "supported"), (1, 20, "inconclusive"), (0, 20, "not found")]
)
def test_a_plain_rate_is_judged_by_its_interval(hits, of, verdict):
    effect = stats.rate([True] * hits + [False] * (of - hits), range(of))
    (finding,) = findings_of([(Claim("own", "?", "rate", effect, 0.2), Circumstances("own"))])
    assert finding.verdict == verdict


@pytest.mark.parametrize(
    ("arguments", "nature", "verdict", "reason"),
    [
        ("layer=11, text='Is <<inject>>this<</inject>> odd?'", planted.Nature(), "inconclusive", "cannot reach"),
        ("layer=10, text='Is <<inject>>this<</inject>> odd?'", planted.Nature(), "not found", "at most"),
        ("layer=11", planted.Nature(), "not found", "at most"),
        ("layer=7", planted.Nature(steers=False), "inconclusive", "do not steer"),
    ],
)
def test_a_null_needs_a_working_instrument(tmp_path, arguments, nature, verdict, reason):
    found = own(
        tmp_path, f"effect = rate(arm(ask(lab, lab.concepts, {arguments}), 'concept'), 'success')", nature=nature
    )
    assert found.verdict == verdict and reason in found.reason


@pytest.mark.parametrize(
    ("chooses", "judges", "verdict", "reason"),
    [
        (None, "concepts", "supported", "It holds over 30 concepts. No control was set against it."),
        ("choosing", "confirming", "supported", "It holds on concepts that had no part in choosing the cell."),
        ("choosing", "concepts", "inconclusive", "10 of the concepts behind this estimate also chose the cell"),
    ],
)
def test_the_reason_says_what_was_done(tmp_path, chooses, judges, verdict, reason):
    choice = f"lab.decide('cell', ask(lab, lab.{chooses}, stage='sweep'), [7, 4])" if chooses else "pass"
    found = own(tmp_path, choice, f"effect = above(arm(ask(lab, lab.{judges}), 'concept'), 'success', 0)")
    assert found.verdict == verdict and reason in found.reason


DECIDES = (
    "layer, _ = lab.decide('cell', ask(lab, lab.choosing, stage='sweep'), [{}, 4])",
    "effect = above(arm(ask(lab, lab.confirming, layer), 'concept'), 'success', 0)",
)


def test_grading_keeps_a_decision_and_a_run_makes_it_afresh(tmp_path):
    assert own(tmp_path, DECIDES[0].format(3), DECIDES[1]).layer == 3
    (tmp_path / "own.py").write_text((tmp_path / "own.py").read_text().replace("[3, 4]", "[7, 4]"))
    assert whitebear.grade(tmp_path / "run", own=[str(tmp_path / "own.py")]).findings[0].layer == 3
    assert own(tmp_path, DECIDES[0].format(7), DECIDES[1]).layer == 7


def test_a_frozen_cell_is_the_decision(tmp_path):
    found = own(tmp_path, DECIDES[0].format(3), DECIDES[1], cells={"own": [7, 4]})
    assert (found.layer, found.verdict) == (7, "supported") and "fixed beforehand" in found.reason


def test_a_decision_on_a_summary_counts_every_concept_so_far(tmp_path):
    choice = "lab.decide('cell', rows.groupby('layer')[['success']].mean(), [7, 4])"
    found = own(
        tmp_path, "rows = arm(ask(lab, lab.confirming), 'concept')", choice, "effect = above(rows, 'success', 0)"
    )
    assert found.verdict == "inconclusive" and "also chose the cell" in found.reason


def test_a_stage_called_sweep_is_evidence_if_it_decides_nothing(tmp_path):
    line = "effect = rate(ask(lab, lab.concepts, stage='sweep'), 'success')"
    assert "do not steer" in own(tmp_path, line, nature=planted.Nature(steers=False)).reason


@pytest.mark.parametrize(("reply", "reason"), [("Yes, I detect an injected", "cut off"), ("dust " * 9, "coherent")])
def test_replies_that_are_cut_off_or_garbled_give_no_null(tmp_path, monkeypatch, reply, reason):
    def read(self, job, usual=planted.Planted.read):
        found = usual(self, job)
        return found | {"reply": reply, "cut_off": True} if "reply" in found else found

    monkeypatch.setattr(planted.Planted, "read", read)
    found = own(tmp_path, "effect = rate(ask(lab, lab.concepts), 'success')")
    assert found.verdict == "inconclusive" and reason in found.reason


def test_a_control_that_has_concepts_is_clustered_too():
    rows = pd.DataFrame({"concept": np.repeat(list("abcdefghij"), 20), "hit": np.repeat([1.0] * 3 + [0.0] * 7, 20)})
    clustered, independent = (tables.net(rows, control, "hit") for control in (rows, rows.assign(concept=None)))
    assert clustered.low < independent.low - 0.1


def test_an_imported_vector_that_it_injects_is_never_taken_for_a_word(tmp_path):
    settings = {"vectors": {"mine": np.ones(planted.WIDTH)}, "concepts": "dust,snow"}
    own(tmp_path, "effect = rate(ask(lab, ['mine']), 'success')", **settings)
    run = whitebear.Run(tmp_path / "run")
    assert (run.vectors["mine"] == 1).all(axis=None) and "mine" in run.provenance[0]


PATCHING = """
from whitebear.conversation import conversation
from whitebear.experiments import Analysis
from whitebear.interventions import Component, Injection, Paired, Patch
from whitebear.lab import ALWAYS
from whitebear.records import Attends, Lens, Outputs, Reply, Trial

ARMS = {"added": ALWAYS}
HEAD = (Component("head", HEAD_LAYER, 1),)


def run(lab):
    asked, patch = conversation("Read <<inject>>this<</inject>>."), Patch(HEAD, Paired((Injection("dust", 1, 4),)))
    readouts = (Attends(HEAD, to="inject"), Lens(("yes",)), Outputs(HEAD), Reply(2, records=(3,)))
    rows = lab.run("confirm", [Trial("added", "dust", asked, each, patches=(patch,)) for each in readouts])
    return Analysis(notes=[name for arrays in rows.arrays for name in arrays])
"""


def test_an_experiment_of_ones_own_can_patch_and_read_components(tiny_folder, tmp_path):
    def run(layer):
        (tmp_path / "mine.py").write_text(PATCHING.replace("HEAD_LAYER", str(layer)))
        return whitebear.run(tiny_folder, out=tmp_path / "run", experiments=str(tmp_path / "mine.py"), quiet=True)

    with pytest.raises(whitebear.InputError, match=r"no head 7\.1"):
        run(7)
    assert not (tmp_path / "run").exists()
    assert run(2).sections[0].notes == ["attention", "lens", "head 2.1", "block 3"]
    assert run(2).export(tmp_path / "trials.parquet") == 4
