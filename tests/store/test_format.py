"""Runs stored by a release open, whole, in every later one. Never change a fixture: add one for a new format."""

import json
import shutil
import sqlite3
from pathlib import Path

import numpy as np
import planted
import pytest
import transformers
from graders import Judge
from safetensors.numpy import load_file, save_file

import whitebear
from whitebear.grading import load_grader
from whitebear.store.database import FORMAT_VERSION, Store
from whitebear.vectors.recipes import Vectors

FIXTURES = sorted((Path(__file__).parents[1] / "fixtures").glob("format-*"))


def lines(path):
    return [json.loads(line) for line in path.read_text("utf-8").split("\n") if line]


def test_every_format_has_a_fixture():
    assert [path.name for path in FIXTURES] == [f"format-{n + 1}" for n in range(FORMAT_VERSION)]


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: path.name)
def test_a_released_run_opens_whole(fixture, tmp_path):
    run = whitebear.Run(shutil.copytree(fixture, tmp_path / "run"))
    run.export(tmp_path / "now.jsonl")
    for then, now in zip(lines(fixture / "exported.jsonl"), lines(tmp_path / "now.jsonl"), strict=True):
        assert then == {key: now[key] for key in then}
    for then, now in zip(json.loads((fixture / "findings.json").read_text()), run.findings, strict=True):
        assert then == {key: getattr(now, key) for key in then}
    vectors, stored = Vectors.load(run.folder / "vectors.safetensors"), load_file(fixture / "vectors.safetensors")
    assert vectors.tensors.keys() == stored.keys() == vectors.recipes.keys()
    assert all(np.array_equal(vectors.tensors[name], stored[name]) for name in stored)
    assert "Injected thoughts" in run.write_report().read_text("utf-8")
    assert {f.claim for f in whitebear.grade(run.folder).findings} == {
        "beats-guessing",
        *(f.claim for f in run.findings),
    }


@pytest.fixture
def released(tmp_path, monkeypatch, no_report):
    """A run of all six experiments by 0.2.0, and its model. It tried two token limits, and added a control pair."""
    monkeypatch.chdir(shutil.copytree(FIXTURES[0].with_name("release-0.2.0"), tmp_path / "released"))
    return whitebear.Run("run")


def graded_by(monkeypatch, grader):
    for command in ("run", "grade"):
        monkeypatch.setattr(f"whitebear.commands.{command}.load_grader", lambda *_: grader)


def resume(*model):
    return whitebear.run(*model, config="run/config.yaml", out="run", quiet=True)


def test_reading_a_released_run_leaves_it_as_it_is(released):
    before = Path("run/run.db").read_bytes()
    assert released.export("trials.csv") == len(released.to_pandas()) == 155
    assert sorted(set(released.activations(arm="probe").index.get_level_values("layer").dropna())) == [2, 3]
    assert Path("run/run.db").read_bytes() == before


@pytest.mark.parametrize("steps", [[resume], [lambda: whitebear.grade("run"), resume, resume]], ids=["resume", "grade"])
def test_a_released_run_resumes_with_its_history_and_keeps_its_trials(released, steps, monkeypatch):
    """Only what a release did not have is added: the pilot, the check of copying, forced naming and garbling."""
    graded_by(monkeypatch, Judge("offline-1"))
    before, later = released.to_pandas().query("current"), {"forced-naming", "garbled"}
    for step in steps:
        run = step()
        now = run.to_pandas().query("current")
        assert set(before.id) <= set(now.id)
        added = now[~now.id.isin(before.id)]
        assert set(added.query("experiment != 'instrument'").arm) <= (later if step is resume else set())
        then = {finding.claim: (finding.layer, finding.verdict) for finding in released.findings}
        assert then.items() <= {finding.claim: (finding.layer, finding.verdict) for finding in run.findings}.items()
        assert {name: len(tries) for name, tries in run.tries.items()} == {
            **dict.fromkeys(("injected-thoughts", "thought-vs-text", "prefill", "intentional-control"), 2),
            **dict.fromkeys(("prior-injection", "localization"), 1),
        }
        assert "`user-reward`" in run.sections[3].history[1]
        assert run.versions["whitebear"].startswith("0.2.0")


def test_todays_grader_is_added_beside_a_retired_one(released):
    def grades():
        with Store("run") as store:
            return store.query("SELECT * FROM grades WHERE grader = 'offline-1'"), set(store.graders())

    before, _ = grades()
    assert (released.grader, released.accuracy) == ("offline-1", None)
    run = whitebear.grade("run")
    assert before and grades() == (before, {"offline-1", load_grader().name})
    assert run.grader == load_grader().name and run.accuracy


def test_a_released_run_refuses_a_changed_model(released):
    model = transformers.AutoModelForCausalLM.from_pretrained("model")
    weights = load_file("model/model.safetensors")
    # Format 1 sampled every 31st value of this table, and none of these.
    weights["model.embed_tokens.weight"].reshape(-1)[np.arange(8000) % 31 > 0] *= 2
    save_file(weights, "model/model.safetensors", {"format": "pt"})
    with pytest.raises(whitebear.InputError, match="activations differ"):
        resume()
    model.model.norm.weight.data *= 2
    model.save_pretrained("model")
    with pytest.raises(whitebear.InputError, match="weights differ"):
        resume()


def test_grading_a_run_that_lacks_trials_of_todays_plan_gives_no_null(tmp_path, no_report):
    first = planted.run(tmp_path, planted.Nature(), experiments="prior-injection")
    with sqlite3.connect(tmp_path / "run.db") as db:
        db.execute("DELETE FROM trials WHERE stage = 'sweep' AND arm = 'yes-bias'")
    recalls = whitebear.grade(tmp_path).findings[0]
    assert (first.findings[0].verdict, recalls.verdict, recalls.layer) == (
        "not found",
        "inconclusive",
        first.findings[0].layer,
    )
    assert "repeat `whitebear run`" in recalls.reason
