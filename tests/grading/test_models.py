"""The embedding that the offline grader runs in process."""

import huggingface_hub
import numpy as np
import pytest
import torch
import transformers

from whitebear.errors import WhitebearError
from whitebear.grading import embedding, load_grader
from whitebear.records import Case


def test_the_embedding_equals_transformers():
    texts = ["ocean", "sea", "kaleidoscopes", "a loaf of bread"]
    tokenizer, model = (
        auto.from_pretrained(embedding.MODEL, revision=embedding.REVISION)
        for auto in (transformers.AutoTokenizer, transformers.AutoModel)
    )
    with torch.no_grad():
        pooled = [model(**tokenizer(text, return_tensors="pt")).last_hidden_state.mean(1) for text in texts]
    unit = torch.nn.functional.normalize(torch.cat(pooled)).numpy()
    np.testing.assert_allclose(embedding.Embedding().similarity(texts, texts), unit @ unit.T, atol=6e-4)


def test_a_missing_embedding_is_an_error_and_never_another_grade(monkeypatch):
    def unreachable(*_, **__):
        raise huggingface_hub.errors.LocalEntryNotFoundError("no network")

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", unreachable)
    embedding.embedding.cache_clear()
    with pytest.raises(WhitebearError, match="hf download"):
        list(load_grader().grade([Case("detection", "Yes, about dust.", "dust")]))
