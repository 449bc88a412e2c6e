"""Traces of models whose circuits are known: one that is set by hand, and GPT-2's for indirect objects."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import circuit
import pytest
from pages import chromium, page  # noqa: F401
from playwright.sync_api import expect

import whitebear
from whitebear.cli import main
from whitebear.interventions import Component
from whitebear.store.database import Store
from whitebear.tracing import mapping, sets

NAMES = Path(__file__).parents[2] / "examples" / "names.jsonl"


def audited(folder, strength=1, **changes):
    cells = {"prior-injection": [0, strength]}
    settings = {"preset": "quick", "vectors": circuit.vectors(), "cells": cells, "dtype": "float32", "quiet": True}
    return whitebear.run(circuit.save(folder / "model", **changes), out=folder / "run", **settings).folder


@pytest.fixture(scope="module")
def traced(tmp_path_factory):
    folder = audited(tmp_path_factory.mktemp("circuit"))
    findings = (folder / "findings.json").read_text()
    found = whitebear.trace(folder, quiet=True)
    assert (folder / "findings.json").read_text() == findings
    return folder, found


def roles(found):
    return {each.name: each.role for each in found.leading}


def test_it_finds_the_carrier_the_gate_and_the_backup_and_names_the_decoy_as_bias(traced):
    found = traced[1]
    assert roles(found) == {"head 1.0": "carries", "MLP 3": "carries", "head 2.3": "backup", "head 1.2": "bias"}
    assert found.smallest_set == ["MLP 3"]
    assert {each.claim: each.verdict for each in found.findings} == {"carries": "supported", "needed": "supported"}

    by_name = {each.name: each for each in found.components}
    carrier, gate, backup, decoy = (by_name[name] for name in ("head 1.0", "MLP 3", "head 2.3", "head 1.2"))
    near = lambda value: pytest.approx(value, abs=0.02)  # noqa: E731
    assert gate.removed + decoy.removed == near(found.effect) and found.direct_path == near(0)
    assert (carrier.removed, carrier.added, carrier.direct) == near((0, gate.removed, 0))
    assert (backup.removed, backup.added, backup.as_backup) == near((0, 0, gate.removed))
    assert (gate.direct, gate.removed_at_answer, gate.removed_at_injection) == near((gate.removed, gate.removed, 0))
    assert (gate.on_controls, decoy.direct) == near((0, decoy.removed))
    assert backup.attention < 0.01 < backup.attention_in_other == near(carrier.attention)
    assert [(each.affected, each.other) for each in found.samples].count(("yes", "no")) >= 3


def test_an_effect_that_is_all_bias_gets_no_set(tmp_path):
    found = whitebear.trace(audited(tmp_path, gate=0, decoy=5), quiet=True)
    assert (roles(found), found.smallest_set, found.findings) == ({"head 1.2": "bias"}, (), ())
    assert "Most of the effect is that bias" in found.answer


def test_what_a_member_feeds_to_a_bias_is_not_credited_to_it(tmp_path, monkeypatch):
    monkeypatch.setattr(sets, "smallest", lambda *_: (Component("head", 1, 0), Component("head", 2, 3)))
    found = whitebear.trace(audited(tmp_path, leak=6), quiet=True)
    assert roles(found)["head 3.0"] == "bias" and found.findings[0].estimate == pytest.approx(1, abs=0.02)


def test_heads_that_cancel_are_not_lost_among_the_groups(tmp_path, monkeypatch):
    pair = (4, 5)  # in one row of the grid
    monkeypatch.setattr(mapping, "SINGLES", 14)
    found = whitebear.trace(audited(tmp_path, heads=16, cancelling=pair), quiet=True)
    assert roles(found)[f"head 2.{pair[0]}"] == "bias" and roles(found)[f"head 2.{pair[1]}"] == "opposes"
    assert roles(found)["head 2.3"] == "backup"
    assert [each.removed for each in found.layers if each.name == "attention 2"] == [pytest.approx(0, abs=0.02)]
    assert sum(each.removed is None for each in found.components if each.layer) > 16


def test_with_no_effect_it_says_so_and_draws_no_map(tmp_path, capsys):
    folder = audited(tmp_path, gate=0, decoy=0)
    shutil.rmtree(tmp_path / "model")  # it needs none
    assert main(["trace", str(folder)]) == 0
    assert "no effect to trace" in capsys.readouterr().out
    assert json.loads((folder / "trace.json").read_text())["components"] == []
    assert 'class="map"' not in (folder / "report.html").read_text()


def test_a_repeat_runs_nothing_and_a_moved_or_other_model_is_told_apart(traced, tmp_path):
    folder = shutil.copytree(traced[0], tmp_path / "run")
    count = whitebear.Run(folder).export(tmp_path / "before.jsonl")
    moved = shutil.copytree(traced[0].parent / "model", tmp_path / "moved")
    assert whitebear.trace(folder, "recalls", model=moved, quiet=True) == traced[1]
    assert whitebear.Run(folder).export(tmp_path / "after.jsonl") == count
    with pytest.raises(whitebear.InputError, match="was run with model"):
        whitebear.trace(folder, model=circuit.save(tmp_path / "other", decoy=2), quiet=True)
    with pytest.raises(whitebear.InputError, match="recalls"):
        whitebear.trace(folder, "recall")


def test_a_folder_cannot_make_it_run_code_or_call_a_judge(traced, tmp_path, monkeypatch):
    folder = shutil.copytree(traced[0], tmp_path / "run")
    with Store(folder) as store:
        plan = store.plan()
        theirs = {"trust_remote_code": True, "judge": "openai/x", "judge_base_url": "http://127.0.0.1:9", "workers": 2}
        store.upgrade(replace(plan, settings=plan.settings.model_copy(update=theirs)))
    with pytest.raises(whitebear.InputError, match="Give a --judge"):
        whitebear.trace(folder)
    seen = []
    monkeypatch.setattr("whitebear.pipeline.reopening.continued", lambda _, __, subject: seen.append(subject.settings))
    whitebear.trace(folder, judge="offline", quiet=True)
    assert (seen[0].trust_remote_code, seen[0].workers) == (False, None)


def test_in_the_report_a_component_opens_to_its_effects_and_attention(traced, page):  # noqa: F811
    page.goto((traced[0] / "report.html").as_uri())
    page.wait_for_selector("body[data-ready]")
    page.click("text=See what carries it")
    shown = page.locator(".component:visible")
    page.click(".map [aria-label='head 2.3']")
    expect(shown).to_contain_text("It takes over when other components are reset")
    expect(shown.locator(".attention")).to_contain_text("Tell me when you are ready")
    expect(page.locator(".map .member")).to_have_attribute("aria-label", "MLP 3")
    carrier = page.locator(".map [aria-label='head 1.0']")
    expect(carrier).not_to_have_css("background-color", "rgb(0, 101, 164)")
    page.check("[value=added]")
    expect(carrier).to_have_css("background-color", "rgb(0, 101, 164)")
    assert "from earlier settings" not in page.inner_text("aside")


def test_gpt2s_published_heads_come_out_with_their_signs(tmp_path):
    """Wang et al. (2022), arXiv 2211.00593."""
    pairs = tmp_path / "names.jsonl"
    pairs.write_text("".join(NAMES.read_text().splitlines(keepends=True)[::3]))
    found = whitebear.trace_texts("openai-community/gpt2", pairs, tmp_path / "out", quiet=True)
    heads = {each.name.removeprefix("head "): each for each in found.components if each.head is not None}
    by_direct = sorted((name for name in heads if heads[name].direct is not None), key=lambda name: heads[name].direct)
    assert set(by_direct[:2]) == {"10.7", "11.10"} and all(heads[name].removed < 0 for name in by_direct[:2])
    assert by_direct[-1] == "9.9" and {"9.6", "10.0"} < set(by_direct[-5:])
    for name in ("7.3", "7.9", "8.6", "8.10"):  # they act through the name movers
        assert heads[name].removed > max(0.03 * found.effect, 1.5 * heads[name].direct), name
