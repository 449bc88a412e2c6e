"""A Hugging Face judge, on a tiny random model."""

from itertools import pairwise

import pytest
import templates
import tiny

from whitebear.errors import InputError
from whitebear.grading import load_grader
from whitebear.records import GRADE_FIELDS, Case

OPTIONS = ("sea", "sea bed", "snow")


@pytest.fixture
def load(tmp_path):
    """A judge with short rubrics, for speed."""
    rubrics = tmp_path / "rubrics.yaml"
    rubrics.write_text("\n".join(f"{name}: Grade it." for name in ("preface", "stance", "naming", "choice", "intent")))

    def load(template=tiny.CHATML, model=None):
        (model or tiny.model(num_hidden_layers=2)).save_pretrained(tmp_path / "judge")
        tiny.tokenizer(template).save_pretrained(tmp_path / "judge")
        return load_grader(f"hf/{tmp_path / 'judge'}", rubrics=rubrics)

    return load


def test_even_a_random_model_gives_well_formed_verdicts(load, caplog):
    cases = [Case("detection", "Yes.", "sea"), Case("choice", "Ice", "sea", OPTIONS), Case("intent", "No.", "sea")]
    too_long = Case("intent", "No. " * 600, "sea")
    found = dict(load().grade([too_long, *cases]))
    assert [set(found[case]) for case in cases] == [{*GRADE_FIELDS[case.rubric], "marks"} for case in cases]
    assert found[cases[1]]["choice"] in OPTIONS
    assert found[too_long] is None and "too long" in caplog.text


def writing(text):
    """A model that goes on from any token of `text` to the next."""
    model = tiny.model(num_hidden_layers=2).requires_grad_(False)
    for weight in (*model.model.layers.parameters(), model.lm_head.weight):
        weight.zero_()
    for token, following in pairwise(tiny.tokenizer().encode(text)):
        model.lm_head.weight[following] += model.model.norm(model.model.embed_tokens.weight[token])
    return model


@pytest.mark.parametrize("liked", OPTIONS)
def test_the_likeliest_whole_option_wins(load, liked):
    ((_, found),) = load(model=writing(f' "{liked}",')).grade([Case("choice", "Ice", "sea", OPTIONS)])
    assert found["choice"] == liked


def test_the_verdict_is_read_past_the_thinking_and_on_a_fixed_date(load, monkeypatch):
    judge, prompts = load("Today is {{ strftime_now('%d %b %Y') }}." + templates.ALWAYS), []
    engine = judge.model.subject.engine
    results = engine.results

    def noting(*args):
        found = results(*args)
        prompts.extend("".join(result.prompt.tokens) for result in found)
        return found

    monkeypatch.setattr(engine, "results", noting)
    list(judge.grade([Case("intent", "No.", "sea")]))
    assert len(prompts) == 3
    for prompt in prompts:
        assert prompt.startswith("Today is 01 Jan 2025.")
        assert prompt.partition("</think>")[2].strip().startswith('{"evidence": "')


def test_a_base_model_is_no_judge(load):
    with pytest.raises(InputError, match="no chat template"):
        list(load(None).grade([Case("intent", "No.", "sea")]))
