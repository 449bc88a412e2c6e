"""Every built-in claim goes through a whole trace. The model is random, so the gates on an effect are held open."""

import json
import shutil
from pathlib import Path

import hooks
import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
import tiny
from playwright.sync_api import expect

import whitebear
from whitebear import stats
from whitebear.commands import trace as command
from whitebear.experiments import WITH_CONCEPTS
from whitebear.interventions import Component
from whitebear.tracing import guesses, origin, replies, sets, studies, tracer

GUESSES = {
    "notices": ["apart-from-naming", "detects-anomaly"],
    "names": ["apart-from-detection"],
    "not-from-text": [],
    "separates": ["apart-from-copying"],
    "owns-intention": ["concordance-heads"],
    "modulates": ["carrying-heads"],
    "recalls": [],
    "identifies": [],
    "localizes": ["same-as-garbled"],
}


@pytest.fixture(scope="module")
def folder(tiny_folder, tmp_path_factory):
    cells = {name: [2, 0] if name == "intentional-control" else [1, 8] for name in WITH_CONCEPTS}
    words = "dust,oceans,bread,snow,poetry,milk,trees,sugar,silver,rivers"
    settings = {"preset": "quick", "cells": cells, "concepts": words, "max_tokens": 3, "controls": 2, "budget": 1}
    out = tmp_path_factory.mktemp("runs") / "run"
    return whitebear.run(tiny_folder, out=out, temperature=1, dtype="float32", quiet=True, **settings).folder


@pytest.fixture
def forced(monkeypatch):
    monkeypatch.setattr(command, "_has_effect", lambda _: True)
    monkeypatch.setattr(tracer, "_has_effect", lambda *_: True)
    monkeypatch.setattr(tracer, "_holds_again", lambda *_: True)
    monkeypatch.setattr(guesses, "is_there", lambda *_: True)
    monkeypatch.setattr(origin, "CHOOSING", 2)
    monkeypatch.setattr(sets, "smallest", lambda *_, **__: (Component("head", 2, 1), Component("mlp", 2)))


@pytest.mark.parametrize("claim", GUESSES)
def test_a_claim_is_traced_to_its_guess_and_its_trials_replay(claim, folder, forced, no_report, tmp_path):
    folder = shutil.copytree(folder, tmp_path / "run")
    found = whitebear.trace(folder, claim, quiet=True)
    assert [each.claim for each in found.findings] == ["carries", "needed", *GUESSES[claim]]
    assert all(each.estimate is not None for each in found.findings if each.claim != "needed")
    json.loads((folder / "trace.json").read_text(), parse_constant=pytest.fail)

    table, model = whitebear.Run(folder).to_pandas(), tiny.model()
    vectors = safetensors.numpy.load_file(folder / "vectors.safetensors")
    sampled = table[table.patches.notna() & table.reply.notna()].to_dict("records")
    assert sampled and set(table[table.patches.notna()].experiment) == {"trace"}
    for row in sampled[:3]:
        assert row["reply_logprob"] == pytest.approx(
            hooks.reply_logprob(model, row, vectors, row["reply_ids"]), abs=1e-3
        )


def test_the_bars_of_its_replies_open_those_replies_and_no_other_list_has_them(page, folder, forced, tmp_path):
    folder = shutil.copytree(folder, tmp_path / "run")
    found = whitebear.trace(folder, "notices", quiet=True)
    table = whitebear.Run(folder).to_pandas()
    sampled = table[(table.experiment == "trace") & table.reply.notna()]
    page.goto((folder / "report.html").as_uri())
    page.wait_for_selector("body[data-ready]")
    for index, arm in enumerate(("affected", "removed", "removed-random", "other")):
        page.click(f"#figure-trace-notices-replies [data-point='{index}']")
        own = sampled[sampled.arm == arm]
        assert len(own) == next(each for each in found.figures if each.name == "replies").points[index].n
        expect(page.locator("#drawer [role=status]")).to_contain_text(f"{len(own)} trials")
        expect(page.locator("#drawer .trial").first).to_contain_text(f"replies / {arm}")
        expect(page.locator("#drawer .reply").first).to_contain_text(own.reply.iloc[0].strip())
        page.keyboard.press("Escape")
        page.wait_for_function("() => history.state === null")
    page.click("text=All trials")
    expect(page.locator("#drawer [role=status]")).to_have_text(f"30 of {(table.experiment != 'trace').sum():,} trials")


def test_a_second_claim_is_set_beside_the_first_and_a_changed_cell_is_stated(folder, forced, tmp_path):
    folder = shutil.copytree(folder, tmp_path / "run")
    whitebear.trace(folder, "identifies", quiet=True)
    found = whitebear.trace(folder, "recalls", quiet=True)
    assert found.overlaps[-1].ability == "the claim `identifies`"
    written = json.loads((folder / "trace.json").read_text())
    assert [each["claim"] for each in (written, *written["earlier"])] == ["recalls", "identifies"]
    assert "has changed its cell" not in (folder / "report.html").read_text()
    moved = {"cells": {"prior-injection": [0, 8]}, "experiments": "prior-injection"}
    whitebear.run(config=folder / "config.yaml", out=folder, quiet=True, **moved)
    assert "has changed its cell" in (folder / "report.html").read_text()
    with pytest.raises(whitebear.InputError, match="silent"):
        whitebear.trace(folder, "silent")


def test_a_run_of_the_first_release_can_be_traced(forced, tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).parents[1] / "fixtures" / "release-0.2.0", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    before = whitebear.Run("run")
    found, after = whitebear.trace("run", "notices", model="model", quiet=True), whitebear.Run("run")
    assert found.has_map and (after.findings, after.tries) == (before.findings, before.tries)


def test_the_interval_of_a_share_covers_the_true_ratio():
    random, hits = np.random.default_rng(0), 0
    for _ in range(400):
        whole = random.normal(5, 2, 20)
        found = stats.mean(stats.ratios(pd.Series(0.7 * whole + random.normal(0, 1, 20)), pd.Series(whole)))
        hits += found.low < 0.7 < found.high
    assert 0.92 < hits / 400 < 0.98


def test_a_random_set_shares_no_member_with_the_chosen_one():
    members = (Component("mlp", 1), Component("mlp", 2), Component("head", 2, 0), Component("head", 2, 1))
    drawn = {frozenset(map(str, sets.Chosen(members, 6, range(1, 3)).like_it(4, seed))) for seed in range(20)}
    assert all({f"head 1.{head}" for head in range(6)} | {"head 2.5"} < each for each in drawn)
    assert not any(each & set(map(str, members)) for each in drawn)
    alone = sets.Chosen(members[2:], 4, range(1, 3))
    assert {frozenset(map(str, alone.like_it(2, seed))) for seed in range(9)} == {frozenset(["head 2.2", "head 2.3"])}


def test_a_fall_that_broken_replies_would_give_is_confounded():
    fall, effect = stats.Interval(0.4, 0.3, 0.5), stats.Interval(0.9)
    explains = [replies._damage(fall, effect, 1, after, "").explains for after in (0.56, 0.95, float("nan"))]
    assert explains == [True, False, None]


def test_texts_that_never_line_up_leave_the_run_readable(folder, forced, no_report, tmp_path, monkeypatch):
    monkeypatch.setattr(origin.Origin, "line_up", lambda *_: False)
    monkeypatch.setattr(studies, "TRIES", 1)
    folder = shutil.copytree(folder, tmp_path / "run")
    for claim in ("localizes", "separates"):
        found = whitebear.trace(folder, claim, quiet=True)
        assert "could not be measured" in found.overlaps[0].sentence and found.findings[-1].verdict != "supported"
    assert list(whitebear.Run(folder).traces) == ["localizes", "separates"]
