"""Resuming, extending and refusing: nothing is lost, and nothing is mistaken for something else."""

import json
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import planted
import pytest
import replay
import tiny
import transformers
import yaml
from graders import NEARLY_RIGHT
from planted import Nature
from safetensors.numpy import load_file

import whitebear
from whitebear import InputError, WhitebearError
from whitebear.commands import run as audit
from whitebear.grading import load_grader
from whitebear.store.database import Store
from whitebear.store.folder import writing

SMALL = {"concepts": "dust,oceans,bread", "controls": 4, "arms": "concept,none"}


def trials(folder):
    with Store(folder) as store:
        return {row["id"]: row for row in store.rows()}


def audited(folder, nature=None, **settings):
    setup = planted.setup(nature or Nature(), **SMALL | settings)
    return planted.audited(setup, folder), setup.subject.ran


def test_exported_trials_replay_with_a_plain_forward_pass(tiny_run, tiny_folder, tmp_path):
    tiny_run.export(tmp_path / "trials.jsonl")
    rows = [json.loads(line) for line in (tmp_path / "trials.jsonl").read_text("utf-8").split("\n") if line]
    model = transformers.AutoModelForCausalLM.from_pretrained(tiny_folder)
    vectors, replies = (
        load_file(tiny_run.folder / "vectors.safetensors"),
        [row for row in rows if row["reply_ids"]],
    )
    assert {"concept", "none", "matching", "other", "after"} <= {row["arm"] for row in replies}
    for row in replies:
        assert replay.exported_logprob(model, row, vectors) == pytest.approx(row["reply_logprob"], abs=1e-3)


def test_a_loaded_model_gives_the_same_vectors_and_is_left_as_it_was(tiny_run, tmp_path, no_report):
    model = tiny.model().train()
    run = whitebear.run(
        model,
        tiny.tokenizer(),
        out=tmp_path,
        preset="quick",
        experiments="injected-thoughts",
        layers=[2],
        strengths=[2],
        max_tokens=2,
        quiet=True,
        **SMALL,
    )
    ours, theirs = (load_file(each.folder / "vectors.safetensors")["dust"] for each in (run, tiny_run))
    assert ours == pytest.approx(theirs, abs=1e-3)
    assert all(
        module.training and not module._forward_hooks and "forward" not in vars(module) for module in model.modules()
    )


def test_config_yaml_reruns_as_it_is_and_loads_no_weights(tiny_run, tmp_path, monkeypatch, no_report):
    folder = shutil.copytree(tiny_run.folder, tmp_path / "copy")
    monkeypatch.setattr(
        "whitebear.engine.subject.Subject.engine", property(lambda _: pytest.fail("weights were loaded"))
    )
    again = whitebear.run(config=folder / "config.yaml", out=folder, quiet=True)
    assert again.findings == tiny_run.findings
    assert trials(folder).keys() == trials(tiny_run.folder).keys()


@pytest.mark.usefixtures("no_report")
class TestExtending:
    @pytest.mark.parametrize(
        "more",
        [
            {"samples": 2},
            {"layers": [3, 5, 7]},
            {"strengths": [2, 4, 8]},
            {"experiments": "injected-thoughts,prefill"},
        ],
    )
    def test_more_reuses_every_trial(self, tmp_path, more):
        audited(tmp_path)
        before = trials(tmp_path)
        _, ran = audited(tmp_path, **more)
        assert ran and not {job.id for job in ran} & set(before)
        # With more samples, a cell may drop out of the sweep's race sooner.
        after = trials(tmp_path)
        assert all(
            after[id] == row | {"current": after[id]["current"] or row["stage"] != "sweep"}
            for id, row in before.items()
        )

    @pytest.mark.parametrize(
        "other",
        [{"temperature": 0.5}, {"max_tokens": 9}, {"prompts": {"injected-thoughts": {"question": "Well?"}}}],
    )
    def test_other_settings_get_trials_of_their_own(self, tmp_path, other):
        audited(tmp_path)
        before = {id for id, row in trials(tmp_path).items() if row["experiment"] != "instrument"}
        audited(tmp_path, **other)
        after = trials(tmp_path)
        assert before and not any(after[id]["current"] for id in before)

    @pytest.mark.parametrize(
        ("change", "message"),
        [
            ({"seed": 1}, "seed 0, but this command has 1"),
            ({"nature": Nature(success=1)}, "model planted at"),
            ({"baseline": "tables,chairs"}, "baseline"),
            ({"pairs": {"dust": ["DUST", "dust"]}}, "'dust' was made another way"),
        ],
    )
    def test_what_cannot_be_mixed_is_refused_by_name(self, tmp_path, change, message):
        audited(tmp_path)
        before = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
        with pytest.raises(InputError, match=message):
            audited(tmp_path, **change)
        assert before == {path.name: path.read_bytes() for path in tmp_path.iterdir()}

    def test_another_grader_keeps_the_cell_and_says_so(self, tmp_path, monkeypatch):
        first, _ = audited(tmp_path, Nature(cell=(3, 2.0), success=1))
        offline = load_grader()

        class Stern:
            name, accuracy = "stern", NEARLY_RIGHT

            def calls(self, cases):
                return 0

            def grade(self, cases):
                for case, grade in offline.grade(cases):
                    yield case, None if case.concept is None else grade | {"success": False, "affirms": False}

        monkeypatch.setattr("whitebear.commands.grade.load_grader", lambda *_: Stern())
        second = whitebear.grade(tmp_path, "stern")
        assert (first.findings[1].estimate, second.grader, second.findings[1].layer) == (1, "stern", 3)
        assert any("would choose [7, 2.0]" in note for note in second.sections[0].history)
        assert second.findings[1].estimate is None, "ungraded control trials are not denials"
        with Store(tmp_path) as store:
            assert sorted(store.graders()) == [offline.name, "stern"]

    def test_confirm_from_freezes_the_cell_on_fresh_concepts(self, tmp_path):
        nature = Nature(cell=(3, 2.0), success=0.7)
        first = planted.run(tmp_path / "a", nature)
        second = planted.run(tmp_path / "b", nature, confirm_from=tmp_path / "a", layers=None, strengths=None)
        names = second.findings[1]
        assert (names.layer, names.strength, names.verdict, names.concepts) == (3, 2.0, "supported", 30)
        assert not set(first.settings["concepts"]) & set(second.settings["concepts"])
        assert "sweep" not in {row["stage"] for row in trials(tmp_path / "b").values()}
        with pytest.raises(InputError, match="helped to choose"):
            planted.run(tmp_path / "c", nature, confirm_from=tmp_path / "a", concepts=first.settings["concepts"])

    def test_a_chain_of_confirmations_remembers_what_chose_and_what_was_used(self, tmp_path):
        nature = Nature(success=0.7)
        runs = [planted.run(tmp_path / "0", nature)]
        runs += [planted.run(tmp_path / str(i + 1), nature, confirm_from=tmp_path / str(i)) for i in range(3)]
        concepts = [word for run in runs for word in run.settings["concepts"]]
        assert len(set(concepts)) == len(concepts)
        with pytest.raises(InputError, match="helped to choose"):
            planted.run(tmp_path / "x", nature, confirm_from=tmp_path / "3", concepts=concepts[:30])

    def test_a_confirmation_never_replaces_the_run_that_it_confirms(self, tiny_folder, tmp_path, monkeypatch):
        monkeypatch.chdir(tmp_path)
        small = {"preset": "quick", "experiments": "localization", "layers": 1, "strengths": 2, "quiet": True}
        first = whitebear.run(tiny_folder, concepts="dust,snow", **small)
        second = whitebear.run(tiny_folder, concepts="milk", confirm_from=first.folder, **small)
        with pytest.raises(InputError, match="its own findings"):
            whitebear.run(tiny_folder, concepts="milk", confirm_from=first.folder, out=first.folder, **small)
        assert second.folder.name == "tiny-quick-confirm"
        assert whitebear.Run(first.folder).findings == first.findings

    def test_each_frozen_cell_is_one_more_try(self, tmp_path):
        cells = (3, 2), (3, 2), (7, 2), (7, 4)
        runs = [audited(tmp_path, cells={"injected-thoughts": cell})[0] for cell in cells]
        assert [run.findings[0].tries for run in runs] == [1, 1, 2, 3]

    def test_one_more_arm_keeps_the_cell_and_the_stored_controls(self, tmp_path):
        nature = Nature(cell=(3, 4.0), success=0.7)
        first = planted.run(tmp_path, nature)
        setup = planted.setup(nature, arms="random")
        second = planted.audited(setup, tmp_path)
        assert {(job.trial.arm, job.trial.injections[0].layer) for job in setup.subject.ran} == {("random", 3)}
        assert [(f.verdict, f.estimate) for f in second.findings] == [(f.verdict, f.estimate) for f in first.findings]

    def test_results_that_other_settings_replace_are_kept(self, tmp_path, monkeypatch):
        audited(tmp_path)
        first = {name: (tmp_path / name).read_bytes() for name in ("config.yaml", "findings.json")}
        audited(tmp_path)
        assert not (tmp_path / "superseded").exists()
        with monkeypatch.context() as patch:
            patch.setattr(audit, "analyse", lambda *_: 1 / 0)
            for concepts in (SMALL["concepts"], "snow,milk"):
                with pytest.raises(ZeroDivisionError):
                    audited(tmp_path, concepts=concepts)
        for _ in range(2):
            audited(tmp_path, concepts="snow,milk")
        assert {path.name: path.read_bytes() for path in tmp_path.glob("superseded/*/*")} == first

    def test_a_second_writer_is_refused_while_reading_works(self, tmp_path):
        run, _ = audited(tmp_path)
        with writing(tmp_path):
            with pytest.raises(InputError, match="another command is writing"):
                audited(tmp_path)
            assert whitebear.Run(tmp_path).findings == run.findings

    def test_a_full_disk_keeps_what_is_stored_and_resumes(self, tmp_path, monkeypatch):
        def connect(*args, real=sqlite3.connect, **kwargs):
            db = real(*args, **kwargs)
            db.execute("PRAGMA max_page_count = 40")  # SQLite then fails as it does on a full disk
            return db

        with monkeypatch.context() as patch, pytest.raises(WhitebearError, match="disk is full"):
            patch.setattr(sqlite3, "connect", connect)
            audited(tmp_path / "a", controls=300)
        kept = trials(tmp_path / "a")
        _, ran = audited(tmp_path / "a", controls=300)
        audited(tmp_path / "b", controls=300)
        assert kept and not {job.id for job in ran} & set(kept)
        assert trials(tmp_path / "a") == trials(tmp_path / "b")

    @pytest.mark.parametrize(
        "damage",
        [
            lambda data: b"junk" + data[4:],
            lambda data: data[: len(data) // 2],
            lambda data: data[:-8192] + b"\xff" * 8192,
        ],
    )
    def test_a_damaged_store_is_named_and_left_alone(self, tmp_path, damage):
        audited(tmp_path)
        (tmp_path / "run.db").write_bytes(damage((tmp_path / "run.db").read_bytes()))
        before = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
        with pytest.raises(InputError, match="damaged"):
            audited(tmp_path)
        assert before == {path.name: path.read_bytes() for path in tmp_path.iterdir()}


def test_twenty_kills_end_with_the_trials_of_a_run_left_alone(tiny_folder, tmp_path):
    settings = {
        "model": str(tiny_folder),
        "preset": "quick",
        "experiments": "injected-thoughts,prefill",
        "concepts": "dust,oceans,bread,snow",
        "layers": "0,2",
        "strengths": "2,8",
        "max_tokens": 12,
        "dtype": "float32",
    }
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(settings))
    script = Path(__file__).parents[1] / "killing.py"
    done = subprocess.run([sys.executable, script, tmp_path, "20"], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    counts = json.loads(done.stdout)
    alone, killed = trials(tmp_path / "alone"), trials(tmp_path / "killed")
    assert len(counts) == 20 and counts == sorted(counts) and len(set(counts)) > 5 and counts[-1] < len(alone)
    assert [row | {"arrays": None} for row in killed.values()] == [row | {"arrays": None} for row in alone.values()]
    assert whitebear.Run(tmp_path / "alone").findings == whitebear.Run(tmp_path / "killed").findings


def test_grading_reporting_and_exporting_never_import_torch(tiny_run, tmp_path):
    folder = shutil.copytree(tiny_run.folder, tmp_path / "copy")
    commands = [
        ["grade", str(folder)],
        ["report", str(folder)],
        ["export", str(folder), "--to", str(tmp_path / "x.csv")],
    ]
    code = (
        f"import sys; from whitebear.cli import main; assert not any(map(main, {commands})); assert 'torch'"
        " not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)
    assert whitebear.Run(folder).findings == tiny_run.findings
