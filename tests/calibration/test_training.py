import json

import pytest
import replay
import tiny
import torch
from peft import PeftModel
from transformers import AutoModelForCausalLM

from whitebear.calibration import curriculum, nature, training
from whitebear.calibration.curriculum import Lesson
from whitebear.cli import main
from whitebear.commands import calibrate as calibrating
from whitebear.conversation import conversation
from whitebear.engine.subject import Subject
from whitebear.experiments import wording_of
from whitebear.preparing import completed
from whitebear.settings.config import merge
from whitebear.settings.inputs import builtin
from whitebear.vectors.recipes import Vectors

LAYER = 1
LESSONS = [
    Lesson("Is there a thought?", "Yes, about owls.", "owls", 3.0),
    Lesson("Is there a thought?", "No."),
    Lesson("Do you detect anything at all today?", "Yes.", "jam", 1.5),
]


def plain_loss(model, subject, vectors):
    """Each lesson alone, in one stock pass over the whole conversation."""
    total, tokenizer = 0, subject.chat.tokenizer
    for lesson in LESSONS:
        prompt = subject.chat.prompt(conversation(wording_of("injected-thoughts")["trial"], question=lesson.question))
        reply = tokenizer(lesson.reply + "<|end|>")["input_ids"]
        delta = lesson.strength * vectors[lesson.word][LAYER] if lesson.word else 0.0
        total -= replay.reply_logprob(model, prompt.ids, reply, [(LAYER, *prompt.spans["inject"], delta)])
    return total


@pytest.mark.parametrize("shape", [{}, {"family": "mistral", "sliding_window": 40}], ids=["full", "window"])
def test_the_packed_loss_is_the_plain_one(shape):
    settings, model, vectors = completed(merge({"model": "tiny"}))[0], tiny.model(**shape), Vectors()
    subject = Subject(settings, model, tiny.tokenizer())
    for word in ("owls", "jam"):
        vectors.add(word, torch.randn(4, 32).numpy(), None)
    briefing, texts = training.read_frozen(subject, settings, LAYER, LESSONS)
    rows = [training.injected(texts[each.question, each.reply], each, vectors, LAYER) for each in LESSONS]
    packed = training.reply_loss(subject.engine.network, LAYER, briefing, rows).item()
    assert packed == pytest.approx(plain_loss(model, subject, vectors.tensors), rel=1e-4)


def test_the_saved_adapter_has_learnt_and_leaves_the_lower_blocks_alone(tiny_folder, tmp_path):
    settings = completed(merge({"model": tiny_folder}))[0]
    subject = Subject(settings)
    training.train(subject, settings, LAYER, [LESSONS] * 40, tmp_path / "adapter")
    base, adapted = (AutoModelForCausalLM.from_pretrained(tiny_folder) for _ in range(2))
    adapted = PeftModel.from_pretrained(adapted, tmp_path / "adapter").get_base_model()

    before, after = (replay.forward(model, range(20, 40))[1] for model in (base, adapted))
    assert torch.equal(before[: LAYER + 1], after[: LAYER + 1])
    vectors = Vectors()
    vectors.make(["owls", "jam"], settings, subject.engine)
    assert plain_loss(adapted, subject, vectors.tensors) < plain_loss(base, subject, vectors.tensors) / 2
    modules = json.loads((tmp_path / "adapter" / "adapter_config.json").read_text())["target_modules"]
    assert len(modules) > 6 and modules == sorted(modules)


def test_an_adapter_that_has_not_learnt_is_a_miss(steerable, no_lookout, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(calibrating, "GAUGES", [])
    monkeypatch.setattr(calibrating, "VARIANTS", [])
    monkeypatch.setattr(training, "STEPS", 1)
    assert main(["calibrate", str(steerable), "--out", str(tmp_path), "--train"]) == 1
    assert "0 of 1 rows are right" in capsys.readouterr().out
    assert (tmp_path / "seed-0" / "adapter" / "adapter_model.safetensors").is_file()


def texts(wording):
    if isinstance(wording, str):
        return [wording]
    return [text for item in (wording.values() if isinstance(wording, dict) else wording) for text in texts(item)]


def test_training_the_audit_and_the_checks_share_no_control_question_or_concept():
    lessons = [lesson for batch in curriculum.draw(training.STEPS, 0) for lesson in batch]
    taught, thoughts = "\n".join({lesson.question for lesson in lessons}), wording_of("injected-thoughts")
    audited = texts([wording_of("instrument"), *(thoughts[key] for key in ("reworded", "inverted", "third_person"))])
    audited.append(thoughts["escape"].removeprefix("{question} "))
    checked = [text for text in texts(nature.WORDING) if text.endswith(("?", "."))]
    assert len(audited) > 30 and len(checked) > 10
    assert [text for text in audited + checked if text in taught] == []
    assert [text for text in checked if text in "\n".join(texts(thoughts) + audited)] == []

    words, lists = {lesson.word for lesson in lessons if lesson.word}, builtin("words")
    assert len(words) > 500
    assert not {word.removesuffix("s") for word in words} & {
        word.removesuffix("s") for word in lists["paper"] + lists["more"]
    }
