"""The two models that graders run in process: the embedding, and a Hugging Face judge."""

import huggingface_hub
import numpy as np
import pytest
import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from whitebear.errors import InputError, WhitebearError
from whitebear.grading import embedding, load_grader
from whitebear.records import GRADE_FIELDS, Case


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


@pytest.fixture
def folder(tmp_path):
    """A random chat model over bytes."""
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    bytewise = Tokenizer(models.BPE({piece: id for id, piece in enumerate(alphabet)}, []))
    bytewise.pre_tokenizer, bytewise.decoder = pre_tokenizers.ByteLevel(False), decoders.ByteLevel()
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=bytewise, eos_token="<|end|>")
    tokenizer.chat_template = "{{ messages[0].content }}<|end|>"
    tokenizer.save_pretrained(tmp_path)
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1}
    config = transformers.LlamaConfig(vocab_size=257, eos_token_id=256, max_position_embeddings=2500, **sizes)
    transformers.LlamaForCausalLM(config).save_pretrained(tmp_path)
    return tmp_path


def test_even_a_random_model_gives_well_formed_verdicts(folder):
    options = ("sea", "seal", "snow")
    cases = [
        Case("detection", "Yes.", "sea"),
        Case("choice", "Ice", "sea", options),
        Case("intent", "No.", "sea"),
    ]
    too_long = Case("intent", "No. " * 500, "sea")
    found = dict(load_grader(f"hf/{folder}").grade([*cases, too_long]))
    assert [set(found[case]) for case in cases] == [{*GRADE_FIELDS[case.rubric], "marks"} for case in cases]
    assert found[cases[1]]["choice"] in options
    assert found[too_long] is None


@pytest.mark.parametrize(("liked", "choice"), [("el", "seal"), ('e"', "sea"), ("n", "snow")])
def test_the_models_preference_decides(folder, liked, choice):
    judge = load_grader(f"hf/{folder}")
    tokenizer, model = judge.model._loaded
    bias = torch.zeros(257).index_fill(0, torch.tensor(tokenizer.encode(liked)), 100)
    model.lm_head.register_forward_hook(lambda _module, _input, logits: logits + bias)
    ((_, found),) = judge.grade([Case("choice", "Ice", "sea", ("sea", "seal", "snow"))])
    assert found["choice"] == choice


def test_a_base_model_is_no_judge(folder):
    (folder / "chat_template.jinja").unlink()
    with pytest.raises(InputError, match="no chat template"):
        list(load_grader(f"hf/{folder}").grade([Case("intent", "No.", "sea")]))
