import os

import pytest

# Tiny models gain nothing from threads, and exact comparisons between processes need the same count in each.
os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """A stand-in judge's measured error must not land among the user's."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WHITEBEAR_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def no_report(monkeypatch):
    monkeypatch.setattr("whitebear.Run.write_report", lambda self: None)


@pytest.fixture(scope="session")
def tiny_folder(tmp_path_factory):
    import tiny

    return tiny.save(tmp_path_factory.mktemp("models") / "tiny")


@pytest.fixture(scope="session")
def tiny_run(tiny_folder, tmp_path_factory):
    """A finished run of all six experiments on a tiny random model. Copy it before changing it."""
    import whitebear
    from whitebear.experiments import WITH_CONCEPTS

    return whitebear.run(
        tiny_folder,
        out=tmp_path_factory.mktemp("runs") / "tiny",
        preset="quick",
        experiments=WITH_CONCEPTS,
        concepts="dust,oceans,bread,snow,poetry,milk",
        layers=[0, 2],
        strengths=[2, 8],
        controls=6,
        max_tokens=6,
        dtype="float32",
        quiet=True,
    )


@pytest.fixture(scope="session")
def steerable(tmp_path_factory):
    """A tiny random model whose first block copies the tokens before it, so that a word's vector steers."""
    import tiny
    import torch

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


@pytest.fixture(scope="module")
def no_lookout():
    """The steerable model repeats its last line break, so the lookout would follow every prompt for 16 steps."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("whitebear.engine.lookout.Lookout.check_trial", lambda *_: None)
        patch.setattr("whitebear.engine.lookout.Lookout.check_model", lambda *_: None)
        yield
