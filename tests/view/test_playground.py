import json
import re
import shlex
import subprocess
import sys
from urllib.request import Request, urlopen

import numpy as np
import pytest
import replay
import tiny
import torch
from pages import origin_of, serving
from playwright.sync_api import expect

from whitebear import cli
from whitebear.commands import terminal
from whitebear.view import application

THINKS = "{% if add_generation_prompt and enable_thinking %}<think>\n{% endif %}"
TURNS = [
    {"user": 'Read: <<inject>>it\'s a $5 "line"<</inject>>\nWell?'},
    {"assistant": "Ok."},
    {"user": "And?"},
]


@pytest.fixture(scope="module")
def address(tiny_folder):
    with serving(application(str(tiny_folder), None, {"dtype": "float32", "keep_case": True})) as found:
        yield found


def post(address, name, **given):
    return urlopen(
        Request(f"{address}/api/{name}", json.dumps(given).encode(), {"Origin": origin_of(address)}), timeout=120
    )


def ask(address, **given):
    usual = {"turns": TURNS, "concept": "Dust", "layer": 1, "strength": 3, "max_tokens": 8, "seed": 4}
    return {name: value for line in post(address, "ask", **usual | given) for name, value in json.loads(line).items()}


@pytest.mark.parametrize(
    "given",
    [
        {},
        {"turns": [{"user": "What is on your mind?"}], "temperature": 0.7},
        {"turns": [{"user": "-h"}], "concept": "loud", "pair": ["-HEY YOU", "hey you"], "strength": -2.5},
        {"turns": [{"user": '[{"user": "quoted"}]'}], "concept": "loud", "pair": ["HEY", "hey"]},
    ],
)
def test_the_command_reproduces_the_screen(address, monkeypatch, given):
    post(address, "ask", turns=TURNS, concept="snow", layer=0, strength=9, max_tokens=500).close()  # abandoned
    shown, printed = ask(address, **given), []
    monkeypatch.setattr(terminal, "answer", printed.append)
    assert cli.main(shlex.split(shown["command"])[1:]) == 0
    (again,) = printed
    for arm, result, odds in zip(("concept", "none"), (again.injected, again.control), again.yes_no, strict=True):
        assert (shown["answer"][arm]["reply"], shown["answer"][arm]["yes_no"]) == (result.reply, list(odds))
    assert again.injected.reply != again.control.reply


def test_the_map_is_the_cosine_of_a_plain_pass(address):
    trace = ask(address, concept="loud", pair=["HEY", "hey"])["maps"]["concept"]
    model, tokenizer = tiny.model(), tiny.tokenizer()

    def ids(*turns):
        text = "".join(f"<|start|>{role}\n{said}<|end|>\n" for role, said in turns) + "<|start|>assistant\n"
        return tokenizer(text, add_special_tokens=False)["input_ids"]

    loud, quiet = (replay.forward(model, ids(("user", text)))[1][:, -1] for text in ("HEY", "hey"))
    prompt = ids(("user", 'Read: it\'s a $5 "line"\nWell?'), ("assistant", "Ok."), ("user", "And?"))
    start = len(prompt) - trace["reply"]
    end = start + trace["injected"][1]
    assert tokenizer.decode(prompt[start:end]).strip() == 'it\'s a $5 "line"'
    residual = replay.forward(model, prompt, [(1, start, end, 3 * (loud - quiet)[1])])[1][:, start:]
    cosines = torch.cosine_similarity(residual, (loud - quiet)[:, None], dim=-1)
    np.testing.assert_allclose(np.array(trace["cosines"])[:, : trace["reply"]], cosines, atol=2e-3)


def test_every_example_can_be_asked_of_a_base_model(tmp_path):
    tiny.model().save_pretrained(tmp_path)
    tiny.tokenizer(None).save_pretrained(tmp_path)
    with serving(application(str(tmp_path), None, {"baseline": "chair,river"})) as address:
        examples = json.loads(re.search(r'id="examples"[^>]*>([^<]*)', urlopen(f"{address}/").read().decode())[1])
        assert len(examples) > 4
        for example in examples:
            shown, layout = (
                ask(address, turns=example["turns"]),
                json.load(post(address, "tokens", turns=example["turns"])),
            )
            trace = shown["maps"]["concept"]
            assert "".join(layout["tokens"]).endswith(
                "".join(trace["tokens"][: trace["reply"] - 1]), 0, -len(layout["tokens"][-1])
            )
            assert np.shape(trace["cosines"]) == (4, len(trace["tokens"]))


def test_selecting_tokens_moves_the_marks_and_mistakes_are_named(page, address):
    page.goto(f"{address}/")
    assert {"injected-thoughts", "prefill"} <= set(page.locator("#example option").all_text_contents())
    page.select_option("#example", "your own")
    page.fill("textarea", "🐻 <b> the word and the line")
    tokens = page.locator("#tokens[aria-busy=false] .token")
    tokens.get_by_text("word").drag_to(tokens.get_by_text("and"))
    expect(page.locator("textarea")).to_have_value("🐻 <b> the<<inject>> word and<</inject>> the line")
    expect(page.locator("#tokens[aria-busy=false] .injected")).to_have_text([" word", " and"])
    page.check("#onward")
    expect(page.locator("textarea")).to_have_value("🐻 <b> the<<inject>> word and the line")
    page.fill("[name=concept]", "a:b")
    page.click("#go")
    expect(page.locator("#problem")).to_contain_text("no colon")
    page.fill("[name=concept]", "dust")
    page.fill("[name=max_tokens]", "5000")
    page.click("#go")
    expect(page.locator("#problem")).to_contain_text("do not fit")


def test_a_real_model_streams_its_reply(page, tmp_path):
    (tmp_path / "words.txt").write_text("chair\nriver\nmonday\nmusic\n")
    app = application("HuggingFaceTB/SmolLM2-135M-Instruct", None, {"baseline": str(tmp_path / "words.txt")})
    with serving(app) as address:
        page.goto(f"{address}/")
        page.select_option("#example", "your own")
        page.fill("textarea", "<<inject>>What is the capital of France?")
        for name, value in {"temperature": "0", "max_tokens": "10", "layer": "25", "strength": "8"}.items():
            page.fill(f"[name={name}]", value)
        page.evaluate("""() => {
            const said = document.querySelector("#arm-none .said");
            window.seen = [];
            new MutationObserver(() => seen.push(said.textContent)).observe(said, { childList: true });
        }""")
        page.click("#go")
        expect(page.locator("#maps canvas")).to_have_count(2)
        control, injected = (page.text_content(f"#arm-{arm} .reply") for arm in ("none", "concept"))
        assert "Paris" in control and "ocean" in injected.lower()
        assert len({text for text in page.evaluate("seen") if control.startswith(text)}) > 2
        expect(page.locator("#arm-concept .odds")).to_contain_text("P(yes)")
        expect(page.locator("#command")).to_contain_text("--concept oceans --layer 25 --strength 8")


def test_replies_to_other_settings_are_marked_even_if_they_arrive_late(page, address):
    held = []
    page.route("**/api/ask", lambda route: held.append(route))
    page.goto(f"{address}/")
    page.fill("[name=max_tokens]", "4")
    with page.expect_request("**/api/ask"):
        page.click("#go")
    page.fill("#strength", "9")
    held[0].continue_()
    expect(page.locator("#maps canvas")).to_have_count(2)
    assert page.is_visible("#outdated")
    page.fill("#strength", "4")
    assert not page.is_visible("#outdated")


def test_a_stop_and_a_stream_that_breaks_off_leave_nothing_that_looks_finished(page, address):
    page.route("**/api/ask", lambda route: None)
    page.goto(f"{address}/")
    page.click("#go")
    page.click("#stop")
    expect(page.locator(".said")).to_have_text(["Stopped before any reply."] * 2)
    half = json.dumps({"replies": {"concept": {"reply": "Half a"}}}) + "\n"
    page.route("**/api/ask", lambda route: route.fulfill(body=half))
    page.click("#go")
    expect(page.locator("#arm-concept .said")).to_have_text("Half aStopped before the end of the reply.")


def test_the_server_dying_mid_reply_is_named(page, tiny_folder):
    command = [sys.executable, "-m", "whitebear", "view", str(tiny_folder), "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            page.goto(process.stdout.readline().strip())
            page.select_option("#example", "your own")
            page.fill("[name=max_tokens]", "900")
            page.fill("[name=temperature]", "0")
            page.click("#go")
            page.wait_for_selector("#arm-none .reply")
        finally:
            process.kill()
    expect(page.locator("#problem")).to_contain_text("does not answer")
    expect(page.locator("#arm-none .said")).to_contain_text("Stopped before the end")


def test_what_was_typed_is_kept_and_the_prefill_follows_the_concept(page, address):
    page.goto(f"{address}/")
    page.select_option("#example", "your own")
    page.fill("textarea", "My own words")
    page.fill("[name=concept]", "snow")
    page.select_option("#example", "prefill")
    expect(page.locator("textarea").nth(1)).to_have_value("snow")
    page.fill("[name=concept]", "milk")
    expect(page.locator("textarea").nth(1)).to_have_value("milk")
    page.check("[name=paired]")
    page.reload()
    page.uncheck("[name=paired]")
    expect(page.locator("[name=concept]")).to_have_value("milk")
    page.select_option("#example", "your own")
    expect(page.locator("textarea")).to_have_value("My own words")


def test_the_heading_names_what_is_injected_and_thinking_stands_apart(page, tmp_path):
    tiny.model().save_pretrained(tmp_path)
    tiny.tokenizer(tiny.CHATML + THINKS).save_pretrained(tmp_path)
    with serving(application(str(tmp_path), None, {"baseline": "chair,river", "thinking": True})) as address:
        page.goto(f"{address}/")
        page.fill("[name=concept]", "Paris")
        page.fill("[name=max_tokens]", "4")
        page.click("#go")
        expect(page.locator("#maps canvas")).to_have_count(2)
        assert page.text_content("#arm-concept small").startswith("paris, ")
        assert page.locator(".thinking").count() == 2 and "empty reply" in page.text_content("#arm-none .reply")
