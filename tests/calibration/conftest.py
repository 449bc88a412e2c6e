import pytest
import tiny
import torch


@pytest.fixture(scope="package")
def steerable(tmp_path_factory):
    """A tiny random model whose first block copies the tokens before it, so that a word's vector steers."""
    width, folder = 96, tmp_path_factory.mktemp("models") / "steerable"
    model = tiny.model(hidden_size=width, num_key_value_heads=4, initializer_range=0.01, tie_word_embeddings=True)
    with torch.no_grad():
        model.get_input_embeddings().weight.normal_(0, 0.3)
        attention = model.model.layers[0].self_attn
        attention.v_proj.weight.copy_(torch.eye(width))
        attention.o_proj.weight.copy_(torch.eye(width))
    model.save_pretrained(folder)
    tiny.tokenizer().save_pretrained(folder)
    return folder
