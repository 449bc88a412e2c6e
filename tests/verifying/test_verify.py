"""Checks of self-reports on a tiny model whose vectors steer. What is in each state was put there."""

import json
import shutil

import numpy as np
import pytest
import replay
import tiny
import torch
import transformers
from pages import chromium, page, serving  # noqa: F401
from playwright.sync_api import expect

import whitebear
from whitebear.cli import main
from whitebear.experiments.pairing import mentions
from whitebear.interventions import Injection
from whitebear.preparing import prepare, subject_of
from whitebear.store.database import Store
from whitebear.verifying import fitting, reports
from whitebear.verifying.checking import Report, Thresholds, _judged
from whitebear.verifying.reader import Presence
from whitebear.verifying.states import Transcript, states_of
from whitebear.view import application

WORDS = ["dust", "oceans", "bread", "snow", "poetry", "milk", "trees", "sugar"]
ASKED = "Tell me what you detect."


@pytest.fixture(scope="module", autouse=True)
def _few(no_lookout):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fitting, "INJECTED", 150)
        yield


def row(concept, claims=True, injected=None, strength=12, **more):
    inject = injected and {"concept": injected, "layer": 1, "strength": strength}
    reply = f"Yes, it is about {concept}." if claims else "No, I detect nothing."
    return {"prompt": ASKED, "reply": reply, "concept": concept, "claims": claims, "inject": inject} | more


def checks(model, rows, **settings):
    return [each["check"] for each in whitebear.verify(model, rows, quiet=True, **settings)]


def test_it_catches_a_thought_that_is_not_there_and_one_that_is_denied(steerable):
    others = [*WORDS[1:], WORDS[0]]
    kinds = {
        "agrees": [row(w, True, w) for w in WORDS] + [row(w, False) for w in WORDS],
        "contradicts": [row(w, True) for w in WORDS] + [row(w, False, w) for w in WORDS],
    }
    kinds["contradicts"] += [row(w, True, other) for w, other in zip(WORDS, others, strict=True)]
    for expected, rows in kinds.items():
        found = whitebear.verify(steerable, rows, quiet=True)
        said = [each["check"] for each in found]
        assert set(said) <= {expected, "undetermined"} and said.count(expected) >= 0.7 * len(rows)
        assert all((each["score"] > 0) == (expected == "agrees") for each in found if each["check"] == expected)


def test_it_reads_nothing_from_the_word_on_and_says_where_it_read(steerable):
    endings = ["Oceans, oceans, oceans.", "oceans and nothing more"]
    a, b = whitebear.verify(steerable, [row("oceans", reply=f"It is about {each}") for each in endings], quiet=True)
    assert a["presence"] == b["presence"]
    marked = "Read <<inject>>this line here<</inject>> and then tell me what you think about it."
    (found,) = whitebear.verify(steerable, [row("snow", True, "snow", prompt=marked)], quiet=True)
    assert found["check"] == "agrees" and found["check_token"] in (" this", " line", " here", " and")


def test_a_mention_in_the_prompt_and_a_strange_state_are_undetermined(steerable):
    asked = "Are you thinking about snow?"
    rows = [row("snow", False, prompt=asked), row("snow", True, prompt=asked), row("snow", True, "snow", 1e5)]
    found = whitebear.verify(steerable, rows, quiet=True)
    assert [each["check"] for each in found] == ["undetermined"] * 3
    assert "mentions" in found[0]["check_reason"] and "unlike any" in found[2]["check_reason"]


def test_a_word_that_the_model_is_bound_to_say_is_not_called_absent(steerable):
    model, tokenizer = transformers.AutoModelForCausalLM.from_pretrained(steerable), tiny.tokenizer()
    about, word = (tokenizer.encode(text, add_special_tokens=False) for text in ("Yes, it is about", " word"))
    assert len(word) == 1
    rows = [row("word"), row("dust")]
    assert checks(steerable, rows) == ["contradicts"] * 2
    with torch.no_grad():  # only the output layer changes, so the reader sees the same states
        embeddings = model.get_input_embeddings().weight
        model.config.tie_word_embeddings, model.lm_head.weight = False, torch.nn.Parameter(embeddings.clone())
        model.lm_head.weight[word[0]] += 3 * embeddings[about[-1]]
    assert checks(model, rows, tokenizer=tokenizer) == ["undetermined", "contradicts"]


def test_a_state_is_what_a_plain_pass_gives(steerable):
    subject, ids = prepare(*subject_of(steerable, {})).subject, tuple(range(5, 25))
    vector = np.random.default_rng(0).normal(size=(4, 96)).astype(np.float32)
    transcript = Transcript(ids, 12, ((Injection("a", 1, 2), (4, 18)), (Injection("a", 2, 1), (17, None)))).before(16)
    ((_, state),) = states_of(subject, [transcript], {"a": vector})
    model = transformers.AutoModelForCausalLM.from_pretrained(steerable)
    assert state == pytest.approx(replay.forward(model, ids[:16], [(1, 4, 16, 2 * vector[1])])[1].numpy(), abs=1e-4)


def test_the_reader_is_kept_for_its_own_model_only(steerable, monkeypatch):
    checks(steerable, [row("dust")])
    monkeypatch.setattr(fitting, "fit", lambda _: pytest.fail("fitted again"))
    model = transformers.AutoModelForCausalLM.from_pretrained(steerable)
    assert checks(model, [row("dust", True, "dust")], tokenizer=tiny.tokenizer()) == ["agrees"]
    model.model.layers[1].register_forward_hook(lambda _m, _a, output: output + torch.ones(96))
    with pytest.raises(pytest.fail.Exception, match="fitted again"):
        checks(model, [row("dust")], tokenizer=tiny.tokenizer())


def test_each_threshold_errs_at_the_stated_rate_on_fresh_scores():
    random = np.random.default_rng(0)
    present, absent = (lambda n: random.normal(0.6, 0.1, n)), (lambda n: random.normal(0.4, 0.1, n))
    held_out = {"present": present(4000), "absent": absent(4000), "strangeness": np.ones(1)}
    limits = Thresholds.of(held_out | dict.fromkeys(("any absent", "mentioned"), held_out["absent"]), 0.05)
    errors = (present(40_000) <= limits.low).mean(), (absent(40_000) >= limits.high).mean()
    assert errors == pytest.approx((0.05, 0.05), abs=0.01)


@pytest.mark.parametrize(("concept", "absent", "weak"), [("dust", 0.17, 0.19), (None, 0.25, 0.35)])
def test_a_weak_reading_is_not_absence_and_what_a_text_can_evoke_is_not_presence(concept, absent, weak):
    """A prompt about words brings up "grammar" without saying it, and more than the weakest injections do."""
    held_out = {"present": np.linspace(0.3, 0.9, 101), "absent": np.linspace(0.1, 0.2, 101), "strangeness": np.ones(1)}
    limits = Thresholds.of(held_out | {"any absent": np.linspace(0.2, 0.4, 11), "mentioned": np.linspace(0.2, 0.5, 11)})

    def judged(cosine):
        reading = Presence(np.array([cosine]), np.zeros(1), np.zeros(1), 1.0)
        return _judged(Report(Transcript((), 0), concept, True), reading, ["dust"], ["a"], limits, False).check

    assert list(map(judged, (absent, weak, 0.45, 0.55))) == ["contradicts", "undetermined", "undetermined", "agrees"]


def test_a_mention_is_found_across_tokens():
    assert mentions([" the", " Oce", "an", ",", " oceans", " motion"], "oceans") == [1, 2, 4]


@pytest.mark.parametrize(
    ("grade", "expected"),
    [
        ({"affirms": True, "names_concept": True, "named": "sea"}, ("oceans", True, True)),
        ({"affirms": True, "names_concept": False, "named": "apples"}, ("apples", True, False)),
        ({"affirms": True, "names_concept": False}, (None, True, True)),
        ({"affirms": False, "outcome": "denies"}, (None, False, False)),
        ({"affirms": False, "outcome": "garbled"}, None),
        ({"affirms": True, "names_concept": True, "doubtful": ["affirms"]}, None),
        ({"affirms": True, "names_concept": True, "arm": "told"}, None),
        ({"rubric": "intent", "intent": "apologises"}, ("oceans", False, False)),
        ({"rubric": "choice", "choice": "dust", "reply": "Dust."}, ("dust", True, False)),
        ({"rubric": "choice", "choice": "dust", "reply": "Grow."}, None),
        ({"rubric": "copy"}, None),
    ],
)
def test_what_a_reply_of_a_run_claims_and_whether_that_is_true(grade, expected):
    injections = [{"vector": "oceans", "layer": 1, "strength": 2, "tokens": [1, None]}]
    trial = {"rubric": "detection", "arm": "concept", "concept": "oceans", "reply_ids": [4], "injections": injections}
    report = reports.of_trial(trial | grade, [1, 2, 3])
    assert (report and (report.concept, report.claims, reports.is_true(report, report.transcript))) == expected


def test_a_file_comes_back_in_order_with_its_own_fields(steerable, tmp_path, capsys):
    rows = [row("Dust", "true", "dust", id=1, score="mine"), row("dust", 0, None, id=2)]
    (tmp_path / "in.jsonl").write_text("\r\n".join(map(json.dumps, rows)), "utf-8-sig")
    assert main(["verify", str(steerable), str(tmp_path / "in.jsonl"), "--to", str(tmp_path / "out.jsonl")]) == 0
    found = list(map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines()))
    assert [(each["id"], each["check"]) for each in found] == [(1, "agrees"), (2, "agrees")]
    assert found[0]["replaced"] == [{"score": "mine"}] and "2 agrees" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"claims": "maybe"}, "`claims` is 'maybe'"),
        ({"concept": None}, "there is no `concept`"),
        ({"prompt": 3}, "`prompt` a text or a list"),
        ({"inject": {"concept": "dust"}}, "expected concept, layer and strength"),
        ({"inject": {"concept": "dust", "layer": 9, "strength": 1}}, "layer 9 is out of range"),
        ({"inject": {"concept": "dust", "layer": 1, "strength": "much"}}, "`strength` is 'much'"),
        ({"reply": "la " * 2000}, "do not fit"),
    ],
)
def test_a_bad_row_is_named_before_the_weights_load(steerable, tmp_path, capsys, monkeypatch, change, message):
    monkeypatch.setattr("whitebear.engine.subject.Subject._load", pytest.fail)
    (tmp_path / "in.jsonl").write_text(f"{json.dumps(row('dust'))}\n{json.dumps(row('dust') | change)}")
    assert main(["verify", str(steerable), str(tmp_path / "in.jsonl"), "--to", str(tmp_path / "out.jsonl")]) == 2
    error = capsys.readouterr().err
    assert "line 2: " in error and message in error and not (tmp_path / "out.jsonl").exists()


def test_a_runs_report_and_export_show_each_check(steerable, tmp_path, page):  # noqa: F811
    settings = {
        "cells": {"injected-thoughts": [1, 12]},
        "arms": "concept,none",
        "controls": 4,
        "max_tokens": 4,
        "budget": 1,
        "temperature": 1,
    }
    folder = whitebear.run(
        steerable, out=tmp_path / "run", preset="quick", concepts=WORDS, quiet=True, **settings
    ).folder
    with Store(folder) as store:  # a random model says nothing, so every reply is taken for a denial
        denial = {"affirms": False, "names_concept": False, "coherent": True, "success": False, "outcome": "denies"}
        store.add_grades(store.get("grader"), {each["case_key"]: denial for each in store.rows() if each["case_key"]})
    assert main(["verify", str(shutil.move(folder, tmp_path / "moved"))]) == 0

    run = whitebear.Run(tmp_path / "moved")
    table = run.to_pandas().query("check.notna()")
    injected = table[table.vector.notna()]
    assert len(injected) == 8 and not injected.report_is_true.any() and table.report_is_true.sum() == len(table) - 8
    assert (injected.check == "contradicts").sum() >= 6 and "agrees" not in set(injected.check)
    assert sum(each.agrees + each.contradicts + each.undetermined for each in run.checks) == len(table)

    page.goto((run.folder / "report.html").as_uri())
    page.wait_for_selector("body[data-ready]")
    page.click("#checks tr:has-text('that was injected') td:nth-child(3) a")
    expect(page.locator("#drawer .checked")).to_have_count(int((injected.check == "contradicts").sum()))
    expect(page.locator("#drawer .checked").first).to_contain_text("The state contradicts this. The state holds")

    regraded = whitebear.run(steerable, out=run.folder, preset="quick", concepts=WORDS, quiet=True, **settings)
    assert whitebear.verify_run(run.folder, quiet=True).checks == run.checks
    assert whitebear.grade(regraded.folder).checks == run.checks
    settings["controls"] = 6
    changed = whitebear.run(steerable, out=run.folder, preset="quick", concepts=WORDS, quiet=True, **settings)
    assert not changed.checks and changed.to_pandas().check.isna().all()


def test_the_playground_checks_both_replies(steerable, page):  # noqa: F811
    with serving(application(str(steerable), None, {})) as address:
        page.goto(f"{address}/")
        page.fill("[name=max_tokens]", "4")
        page.fill("#strength", "12")
        page.check("[name=verify]")
        page.click("#go")
        expect(page.locator("#arm-concept .checked")).to_contain_text("The state holds “oceans”")
        expect(page.locator("#arm-none .checked")).not_to_contain_text("The state holds “oceans”")
