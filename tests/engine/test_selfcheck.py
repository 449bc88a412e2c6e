"""A model that is broken on purpose takes a slower path that is still right, or stops."""

import families
import pytest
import tiny
import torch
import transformers

from whitebear.errors import WhitebearError

DTYPES = [torch.float32, torch.bfloat16]


def sound(family, dtype):
    # Smaller weights than elsewhere: rounding then moves the logits by about as much as in a trained model.
    return families.model(family, initializer_range=0.1).to(dtype)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize(
    ("family", "path"), [("llama", "fast"), ("gemma3", "fast"), ("qwen3_moe", "fast"), ("qwen3_5", "general")]
)
def test_rounding_does_not_cost_the_faster_path(family, path, dtype):
    assert families.subject(sound(family, dtype)).engine.path.name == path


def test_a_fault_on_one_text_only_is_taken_for_chance_unless_in_float32():
    for dtype, path in ((torch.bfloat16, "fast"), (torch.float32, "general")):
        network, calls = sound("llama", dtype), []

        def tip(_module, _args, output, network=network, calls=calls):
            calls.append(network.config._attn_implementation)
            return -output if calls.count("whitebear") == 3 and calls[-1] == "whitebear" else output

        network.model.norm.register_forward_hook(tip)
        assert families.subject(network).engine.path.name == path


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_dropped_edit_stops_the_run(dtype):
    network, kept = sound("llama", dtype), []
    network.model.layers[1].register_forward_hook(lambda _block, _args, output: kept.append(output))
    network.model.layers[2].register_forward_pre_hook(lambda _block, args: (kept.pop(), *args[1:]))
    with pytest.raises(WhitebearError, match="expected that the injection lands"):
        _ = families.subject(network).engine


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_cache_that_mixes_up_rows_is_not_used(dtype, monkeypatch):
    reorder = transformers.Cache.reorder_cache
    monkeypatch.setattr(transformers.Cache, "reorder_cache", lambda cache, rows: reorder(cache, rows.flip(0)))
    assert families.subject(sound("qwen2_moe", dtype)).engine.path.name == "uncached"


def test_a_cache_that_forgets_its_state_is_not_used_in_bfloat16_either():
    assert families.subject(sound("jamba", torch.bfloat16)).engine.path.name == "unshared"


def test_a_late_block_that_needs_more_than_the_residual_loses_the_fast_path():
    network, kept = tiny.model(), {}
    network.register_forward_pre_hook(lambda *_: kept.update(late=0))
    network.model.layers[2].mlp.register_forward_hook(lambda _mlp, _args, output: kept.update(late=output))
    network.model.layers[3].mlp.register_forward_hook(lambda _mlp, _args, output: output + kept["late"])
    tested = families.subject(network)
    assert tested.engine.path.name == "general"
    assert families.worst_error(tested, network) < 1e-3


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_model_that_sees_later_tokens_stops_the_run(dtype):
    network = sound("llama", dtype)
    leak = network.model.layers[2].mlp
    leak.register_forward_hook(lambda _mlp, args, output: output + args[0].flip(1))
    with pytest.raises(WhitebearError, match="self-check failed"):
        _ = families.subject(network).engine


def test_values_that_are_not_finite_stop_the_run():
    network = sound("llama", torch.float16)
    network.model.layers[1].mlp.down_proj.weight.data *= 1e6
    with pytest.raises(WhitebearError, match="not finite"):
        _ = families.subject(network).engine
