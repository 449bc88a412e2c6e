import json

import families
import hooks
import pytest
import tiny
import torch

import whitebear
from whitebear.cli import main

PAIRS = [
    {"text": "Tell me about the word", "counterfactual": "Tell you about the line", "answer": " yes", "rival": " no"},
    {"text": "I will inject a thought", "counterfactual": "I will detect a thought", "answer": " it", "rival": " no"},
]


def written(folder, rows):
    (folder / "pairs.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return folder / "pairs.jsonl"


def traced(folder, model, rows, *flags):
    line = ["trace", str(model), "--texts", str(written(folder, rows)), "--out", str(folder / "out"), *flags]
    assert main([*line, "--dtype", "float32"]) == 0
    return json.loads((folder / "out" / "trace.json").read_text())


def test_every_score_equals_plain_hooks(tiny_folder, tmp_path):
    found, model, tokenizer = traced(tmp_path, tiny_folder, PAIRS, "--all"), tiny.model(), tiny.tokenizer()

    def measured(pair, own, other, component):
        ids = {name: tokenizer(text)["input_ids"] for name, text in pair.items()}
        to = {"prompt_ids": ids[other], "injections": [], "tokens": [0, None]}
        patches = [{"components": [component] if component else [], "tokens": [0, None], "to": to}]
        logprobs, seen = hooks.forward(model, ids[own], [], patches, {})
        return (logprobs[-1, ids["answer"]] - logprobs[-1, ids["rival"]]).item(), seen, ids

    def change(own, other, component):
        return sum(measured(each, own, other, component)[0] - measured(each, own, other, None)[0] for each in PAIRS) / 2

    def direct(pair, kind, layer, head):
        """The last residual, with the component's own change in what it writes."""
        (before, ours, ids), theirs = (
            measured(pair, "text", "text", None),
            measured(pair, "counterfactual", "text", None)[1],
        )
        site = ("mlp" if kind == "mlp" else "attention", layer)
        moved = (theirs[site] - ours[site])[-1]
        if kind == "head":
            moved = model.model.layers[layer].self_attn.o_proj(moved * (torch.arange(32) // 8 == head))
        logits = model.lm_head(model.model.norm(ours["block", 3][-1] + moved))
        return before - (logits[ids["answer"]] - logits[ids["rival"]]).item()

    assert len(found["components"]) == 4 * 5
    for each in found["components"]:
        component = each["kind"], each["layer"], each["head"]
        expected = -change("text", "counterfactual", component), change("counterfactual", "text", component)
        assert (each["removed"], each["added"]) == pytest.approx(expected, abs=1e-4)
        assert each["direct"] == pytest.approx(sum(direct(pair, *component) for pair in PAIRS) / 2, abs=1e-4)

    whitebear.Run(tmp_path / "out").export(tmp_path / "trials.jsonl")
    for row in list(map(json.loads, (tmp_path / "trials.jsonl").read_text().splitlines()))[::7]:
        if row["answers"]:
            logprobs = hooks.replayed(model, row, {})[0][-1, list(map(int, row["options"]))]
            assert row["answers"] == pytest.approx(logprobs.tolist(), abs=1e-4)


def test_equal_texts_give_zeros_and_no_map(tiny_folder, tmp_path):
    same = [each | {"counterfactual": each["text"]} for each in PAIRS]
    assert {each["removed"] for each in traced(tmp_path, tiny_folder, same)["components"]} == {None}
    found = traced(tmp_path, tiny_folder, same, "--all")
    assert [each["removed"] for each in found["components"]] == pytest.approx([0] * 20, abs=1e-5)
    assert "no effect" in found["answer"] and 'class="map"' not in (tmp_path / "out" / "report.html").read_text()


def test_a_word_without_its_space_and_a_changed_file_in_the_same_folder(tiny_folder, tmp_path):
    first = traced(tmp_path, tiny_folder, PAIRS)
    by_id = PAIRS[1] | {"rival": tiny.tokenizer()(" no")["input_ids"]}
    loose = traced(tmp_path, tiny_folder, [PAIRS[0] | {"answer": "yes"}, by_id, by_id])
    assert loose["components"] == first["components"] and len(loose["notes"]) == len(first["notes"]) + 2
    swapped = traced(
        tmp_path, tiny_folder, [each | {"answer": each["rival"], "rival": each["answer"]} for each in PAIRS]
    )
    assert swapped["effect"] == pytest.approx(-first["effect"])


def test_a_family_without_heads_is_traced_by_block(tmp_path):
    model = families.model("mamba")
    found = whitebear.trace_texts(model, written(tmp_path, PAIRS[:1]), tmp_path / "out", tokenizer=tiny.tokenizer())
    assert "mamba model" in found.answer and "traced by block" in found.answer and not found.components
    assert found.layers[-1].removed_at_answer == pytest.approx(found.effect, abs=1e-4)


def test_a_text_stays_text_in_the_page(tiny_folder, tmp_path):
    hostile = "'\"><script>alert(1)</script> "
    traced(tmp_path, tiny_folder, [each | {n: hostile + each[n] for n in ("text", "counterfactual")} for each in PAIRS])
    page = (tmp_path / "out" / "report.html").read_text()
    assert 'class="map"' in page and page.count("<script") == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"counterfactual": "Tell"}, "line 2: `text` has 5 tokens and `counterfactual` has 1"),
        ({"answer": " xylophones"}, "line 2: ' xylophones' is"),
        ({"answer": " no"}, "the same token"),
        ({"rival": 7}, "bare number"),
        ({"rival": [10**6]}, "no token with the id"),
        ({"rival": None}, "`rival` is None"),
        ({"text": "Tell me about the ", "answer": "yes"}, "ends in a space"),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_written(tiny_folder, tmp_path, capsys, change, message):
    pairs = written(tmp_path, [PAIRS[1], PAIRS[0] | change])
    assert main(["trace", str(tiny_folder), "--texts", str(pairs), "--out", str(tmp_path / "out")]) == 2
    assert message in capsys.readouterr().err and not (tmp_path / "out").exists()


def test_it_keeps_out_of_a_runs_folder(tiny_folder, tiny_run, tmp_path):
    with pytest.raises(whitebear.InputError, match="holds a run"):
        whitebear.trace_texts(tiny_folder, written(tmp_path, PAIRS), tiny_run.folder)
