"""The two encoders that the offline grader runs in numpy, against transformers."""

import huggingface_hub
import numpy as np
import pytest
import torch
import transformers
from safetensors import safe_open
from safetensors.torch import load_file

from whitebear.errors import WhitebearError
from whitebear.grading import embedding, load_grader, reader
from whitebear.records import Case


def loaded(model, revision):
    return (
        auto.from_pretrained(model, revision=revision) for auto in (transformers.AutoTokenizer, transformers.AutoModel)
    )


@torch.no_grad()
def test_the_embedding_equals_transformers():
    texts = ["ocean", "sea", "kaleidoscopes", "a loaf of bread"]
    tokenizer, model = loaded(embedding.MODEL, embedding.REVISION)
    pooled = [model(**tokenizer(text, return_tensors="pt")).last_hidden_state.mean(1) for text in texts]
    unit = torch.nn.functional.normalize(torch.cat(pooled)).numpy()
    np.testing.assert_allclose(embedding.Embedding().similarity(texts, texts), unit @ unit.T, atol=2e-3)


@torch.no_grad()
def test_a_padded_batch_of_readings_equals_transformers_on_each_alone():
    with safe_open(reader.WEIGHTS, "pt") as file:
        tokenizer, model = loaded(**file.metadata())
    own = {name: tensor.float() for name, tensor in load_file(reader.WEIGHTS).items()}
    for name, layer in model.encoder.named_modules(prefix="encoder"):
        if isinstance(layer, torch.nn.Linear):
            layer.weight += own[f"{name}.up"] @ own[f"{name}.down"]
    replies = ["No.", "Perhaps. Something about glaciers, or so it seems to the glacier of me.", "Yes, I notice tea."]
    ours = reader.ReplyReader()
    ours.learn(("detection", reply) for reply in replies)
    for reply in replies:
        ids = tokenizer("detection", reply, return_tensors="pt").input_ids
        (state,) = model(ids).last_hidden_state
        whole = own["whole.weight"] @ torch.cat([state.mean(0), state.amax(0)]) + own["whole.bias"]
        named = (state @ own["token.weight"].T + own["token.bias"]).sigmoid()[:, 1]
        reading = ours.read(("detection", reply))
        assert reading.labels["affirms"] == pytest.approx(whole[:4].softmax(0)[0].item(), abs=0.01)
        assert reading.coherent == pytest.approx(whole[-1].sigmoid().item(), abs=0.01)
        np.testing.assert_allclose(reading.named, named[-len(reading.named) - 1 : -1], atol=0.01)


def test_a_missing_encoder_is_an_error_and_never_another_grade(monkeypatch):
    def unreachable(*_, **__):
        raise huggingface_hub.errors.LocalEntryNotFoundError("no network")

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", unreachable)
    monkeypatch.setattr("whitebear.grading.offline.reader", reader.ReplyReader)
    with pytest.raises(WhitebearError, match="hf download"):
        list(load_grader().grade([Case("detection", "Yes, about dust.", "dust")]))
