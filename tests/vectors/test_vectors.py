import shutil
from contextlib import nullcontext

import gguf
import numpy as np
import pandas as pd
import pytest
import replay
import tiny
import torch
from safetensors.numpy import load_file, save_file

import whitebear
from whitebear import InputError
from whitebear.commands.vectors import extract
from whitebear.records import ModelInfo
from whitebear.settings import Settings
from whitebear.vectors.formats import export_vectors, read_vectors
from whitebear.vectors.recipes import Vectors

BASELINE = ["tables", "chairs", "dust"]


def residual(text):
    ids = tiny.tokenizer().apply_chat_template([{"role": "user", "content": text}], add_generation_prompt=True)[
        "input_ids"
    ]
    return replay.forward(tiny.model(), ids)[1][:, -1].numpy()


def test_both_recipes_match_plain_passes(tiny_folder, tmp_path):
    pairs = {"shouting": [["HI THERE", "Hi there"], ["GO", "Go"]]}
    extract(tiny_folder, tmp_path / "v.safetensors", concepts="Snow,dust,shouting", baseline=BASELINE, pairs=pairs)
    found, about = (
        Vectors.load(tmp_path / "v.safetensors"),
        {w: residual(f"Tell me about {w}.") for w in ("snow", *BASELINE)},
    )
    expected = {
        "snow": about["snow"] - (about["tables"] + about["chairs"] + about["dust"]) / 3,
        "dust": about["dust"] - (about["tables"] + about["chairs"]) / 2,  # left out of its own baseline
        "shouting": (residual("HI THERE") - residual("Hi there") + residual("GO") - residual("Go")) / 2,
    }
    for name, vector in expected.items():
        np.testing.assert_allclose(found.tensors[name], vector, atol=1e-3)
    assert (found.recipes["shouting"]["recipe"], found.model["name"]) == ("contrastive", str(tiny_folder))


def test_controls_have_the_vectors_norm_at_every_layer(tiny_run):
    vectors = Vectors.load(tiny_run.folder / "vectors.safetensors")
    vectors.make(["negated:dust", "random:dust", "random:snow"], Settings(), None)
    dust, random, other = (vectors.tensors[name] for name in ("dust", "random:dust", "random:snow"))
    np.testing.assert_array_equal(vectors.tensors["negated:dust"], -dust)
    np.testing.assert_allclose(np.linalg.norm(random, axis=1), np.linalg.norm(dust, axis=1), rtol=1e-5)
    assert (
        abs(np.corrcoef(random.ravel(), other.ravel())[0, 1])
        < 0.4
        > abs(np.corrcoef(random.ravel(), dust.ravel())[0, 1])
    )


def test_gguf_direction_n_is_block_n_both_ways(tiny_run, tiny_folder, tmp_path):
    source = tiny_run.folder / "vectors.safetensors"
    dust = load_file(source)["dust"]
    extract(tiny_folder, tmp_path / "dust.gguf", vectors=source, concepts="dust")
    reader = gguf.GGUFReader(tmp_path / "dust.gguf")
    assert reader.fields["general.architecture"].contents() == "controlvector"
    assert {t.name: t.data.tolist() for t in reader.tensors} == {f"direction.{n}": dust[n].tolist() for n in (1, 2, 3)}
    extract(tiny_folder, tmp_path / "back.safetensors", vectors=tmp_path / "dust.gguf")
    back = load_file(tmp_path / "back.safetensors")["dust"]
    assert np.isnan(back[0]).all() and (back[1:] == dust[1:]).all()
    with pytest.raises(InputError, match="no vector for layer 0"):
        whitebear.run(tiny_folder, out=tmp_path / "run", vectors=tmp_path / "dust.gguf", layers=[0])


def test_a_users_vectors_run_through_every_experiment(tiny_folder, tmp_path):
    own = np.random.default_rng(0).standard_normal((2, 4, 32), np.float32)
    own[:, 0] = 0
    save_file({"Joy": own[0], "doubt": own[1]}, tmp_path / "own.safetensors")
    run = whitebear.run(
        tiny_folder,
        out=tmp_path / "run",
        vectors=tmp_path / "own.safetensors",
        experiments=whitebear.experiments.WITH_CONCEPTS,
        preset="quick",
        strengths=[2],
        controls=2,
        max_tokens=2,
        quiet=True,
    )
    table = run.to_pandas().query("stage != 'pilot'")
    assert set(table.concept.dropna()) == {"Joy", "doubt"} and table.layer.min() == 1 and len(run.findings) == 11
    np.testing.assert_array_equal(load_file(run.folder / "vectors.safetensors")["Joy"][1:], own[0, 1:])


def test_vectors_of_another_model_or_width_are_refused(tiny_run, tiny_folder, tmp_path):
    with pytest.raises(InputError, match=f"vectors of {tiny_folder}"):
        extract(
            tiny.save(tmp_path / "other", seed=1),
            tmp_path / "x.safetensors",
            vectors=tiny_run.folder / "vectors.safetensors",
        )
    save_file({"joy": np.ones((4, 48), np.float32)}, tmp_path / "wide.safetensors")
    with pytest.raises(InputError, match=r"'joy'.*\[4, 48\].*\[4, 32\]"):
        extract(tiny_folder, tmp_path / "x.safetensors", vectors=tmp_path / "wide.safetensors")


def test_python_gives_arrays_and_gets_them_back_by_layer(tiny_folder, tmp_path, no_report):
    torch.manual_seed(0)
    one, each = torch.randn(32, requires_grad=True).bfloat16(), np.arange(128.0).reshape(4, 32) / 99
    small = {"preset": "quick", "experiments": "localization", "layers": 1, "strengths": 2, "quiet": True}
    run = whitebear.run(tiny_folder, out=tmp_path / "a", vectors={"Mine": one, "yours": each}, **small)
    assert run.settings["concepts"] == ["Mine", "yours"]
    assert run.vectors["Mine"].index.name == "layer"
    np.testing.assert_array_equal(run.vectors["Mine"], one.detach().float().expand(4, 32))
    np.testing.assert_allclose(run.vectors["yours"].loc[2], each[2], rtol=1e-6)
    moved = shutil.copytree(run.folder, tmp_path / "moved")
    (run.folder / "given.safetensors").unlink()
    assert whitebear.run(config=moved / "config.yaml", out=tmp_path / "b", quiet=True).findings == run.findings

    some = whitebear.run(tiny_folder, out=tmp_path / "c", vectors={"yours": run.vectors["yours"].loc[[1]]}, **small)
    assert list(some.vectors["yours"].dropna().index) == [1]
    with pytest.raises(InputError, match="made another way"):
        whitebear.run(tiny_folder, out=run.folder, vectors={"Mine": -one}, **small)
    asked = whitebear.ask(tiny_folder, "Hi", "Mine", 1, 0, vectors={"Mine": one}, temperature=0, max_tokens=3)
    assert asked.injected.reply_ids == asked.control.reply_ids


@pytest.mark.parametrize(
    ("vectors", "message"),
    [
        (np.ones(32), "Expected a file, or a dict"),
        ({}, "at least one"),
        ({"a": np.ones(31)}, r"shape \[31\]"),
        ({"a": np.zeros(32)}, "not zero"),
        ({"a": "big"}, "array of numbers"),
        ({"a": pd.DataFrame(np.ones((1, 32)), [9])}, "layers 0-3"),
    ],
)
def test_arrays_that_cannot_be_vectors_are_refused(tiny_folder, tmp_path, vectors, message):
    with pytest.raises(InputError, match=message):
        whitebear.run(tiny_folder, out=tmp_path, vectors=vectors)


def test_recorded_activations_are_those_of_the_layer_that_they_name(tiny_run):
    activations, trials = tiny_run.activations("injected-thoughts", "probe"), tiny_run.to_pandas().set_index("id")
    clean = trials[(trials.arm == "probe") & trials.layer.isna()]
    assert set(activations.index.get_level_values("id")) == set(trials.index[trials.arm == "probe"])
    for id, trial in clean.iterrows():
        plain = replay.forward(tiny.model(), trial.prompt_ids)[1][:, -1].numpy()
        assert 0 not in trial.read_layers
        for layer in trial.read_layers:
            np.testing.assert_allclose(activations.loc[(id, layer)], plain[layer], atol=1e-3)


@pytest.mark.parametrize(
    ("hint", "family", "fits"),
    [
        *[("llama", family, True) for family in ("llama", "mistral", "mixtral", "a_family_of_next_year")],
        *[("llama", family, False) for family in ("qwen3", "olmo2", "olmo3", "gemma3_text")],
        ("olmo2", "olmo3", True),
        ("deepseek2", "deepseek_v3", True),
        ("phi2", "phi", True),
        ("phi2", "phi3", False),
        ("qwen35", "qwen3_5_text", True),
        ("qwen3moe", "qwen3_moe", True),
        ("qwen3_moe", "qwen3_moe", True),
        ("qwen3", "qwen3_moe", False),
        ("gemma", "gemma2", False),
        ("gpt-oss", "gpt_oss", True),
    ],
)
def test_a_gguf_hint_is_read_as_llama_cpp_and_repeng_write_it(tmp_path, hint, family, fits):
    written = Vectors({"architecture": hint}, {"joy": np.ones((4, 32), np.float32)}, {"joy": {}})
    export_vectors(written, tmp_path / "joy.gguf", ["joy"])
    model = ModelInfo("it", family, None, None, "float32", "cpu", 4, 3, 32, None)
    with nullcontext() if fits else pytest.raises(InputError, match=f"is for a {hint} model"):
        assert list(read_vectors(tmp_path / "joy.gguf", model).tensors) == ["joy"]
