"""Any architecture as a tiny random model, and a mixed batch of trials to hold against the plain replay.

`python tests/families.py [NAME ...]` tries every architecture that transformers has, and prints its path.
"""

import sys
from collections import Counter

import numpy as np
import pytest
import replay
import tiny
import torch
import transformers
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES

from whitebear.conversation import conversation
from whitebear.engine.subject import Subject
from whitebear.errors import WhitebearError
from whitebear.interventions import ANSWER, Component, Paired, Patch, Projection
from whitebear.records import Activations, Answers, Attends, Divergence, Injection, Job, Lens, Outputs, Reply, Trial
from whitebear.settings import ModelSettings

# Longer than the self-check's text, so that it cannot see the window; shorter than every prompt here.
WINDOW = 20
_SIZES = {
    WINDOW: "sliding_window attention_chunk_size window_size attention_window_size keep_window_size "
    "sliding_window_size floor_scale",
    1: "n_group topk_group n_groups mamba_n_groups first_k_dense_replace n_shared_experts num_dense_layers",
    2: "num_experts_per_tok num_experts_per_token moe_topk moe_k top_k_experts linear_num_key_heads",
    4: "num_experts num_local_experts n_routed_experts moe_num_experts qk_rope_head_dim qk_nope_head_dim rotary_dim "
    "linear_num_value_heads linear_num_heads num_heads n_head n_heads n_layer n_layers num_layers decoder_layers "
    "decoder_attention_heads depth index_n_heads",
    8: "head_dim v_head_dim linear_key_head_dim linear_value_head_dim linear_head_dim mamba_d_state state_size "
    "ssm_state_size mamba_n_heads mamba_num_heads mamba_d_head mamba_head_dim hidden_size_per_layer_input "
    "index_head_dim kv_channels",
    16: "kv_lora_rank q_lora_rank chunk_size mamba_chunk_size global_head_dim",
    32: "d_model n_embd word_embed_proj_dim lru_width moe_intermediate_size shared_expert_intermediate_size "
    "shared_intermediate_size intermediate_size_mlp ffn_dim decoder_ffn_dim ffn_hidden_size dense_intermediate_size "
    "moe_shared_expert_intermediate_size expert_ffn_hidden_size",
    64: "mamba_d_ssm",
    tiny.VOCABULARY: "vocab_size_per_layer_input",
}
# What shrinking alone gets wrong, or would leave untested: hybrids need both kinds of block.
_WINDOWED = {"use_sliding_window": True, "sliding_window": WINDOW}
_ALTERNATING = {"layer_types": ["sliding_attention", "full_attention"] * 2}
_ROTATED = {"rope_parameters": {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [2, 1, 1]}}
_OWN = {
    "bamba": {"attn_layer_indices": [1, 3]},
    "granitemoehybrid": {"layer_types": ["linear_attention", "full_attention"] * 2},
    "jamba": {"attn_layer_period": 2, "attn_layer_offset": 1},
    "lfm2": {"layer_types": ["conv", "full_attention"] * 2},
    "lfm2_moe": {"layer_types": ["conv", "full_attention"] * 2},
    "mamba2": {"num_heads": 8},
    "nemotron_h": {"layers_block_type": ["linear_attention", "full_attention", "moe", "mlp"]},
    "qwen2": _WINDOWED | _ALTERNATING,
    "qwen2_moe": _WINDOWED | _ALTERNATING,
    "qwen2_5_vl": _ROTATED,
    "qwen3_moe": _WINDOWED,
    "qwen3_vl": _ROTATED,
    "zaya": {"num_experts_per_tok": 1},
}
SMALL = tiny.SHAPE | {"pad_token_id": 0} | {name: size for size, names in _SIZES.items() for name in names.split()}
SHARED = {"num_kv_shared_layers": 2}
LONG_ROPE = {
    "rope_type": "longrope",
    "rope_theta": 1e4,
    "short_factor": [1.0] * 4,
    "long_factor": [4.0] * 4,
}
SCALED = {"rope_theta": 1e4, "factor": 8.0, "original_max_position_embeddings": 24}
LLAMA3 = SCALED | {"rope_type": "llama3", "low_freq_factor": 1.0, "high_freq_factor": 4.0}
CASES = [
    ("llama", {"rope_parameters": LLAMA3}, "fast"),
    ("llama4", {}, "general"),  # chunked attention, scaled by position
    ("qwen2", {}, "fast"),
    ("qwen2_moe", {}, "general"),  # its window is in the mask alone
    ("qwen3", {}, "fast"),
    ("qwen3_moe", {}, "fast"),
    ("qwen3_vl", {}, "fast"),
    ("qwen3_5", {}, "general"),
    ("qwen3_5_moe", {}, "general"),
    ("gemma2", {"attn_logit_softcapping": 2.0, "final_logit_softcapping": 3.0}, "fast"),
    ("gemma3", {}, "fast"),
    ("gemma4", {"final_logit_softcapping": 3.0}, "fast"),
    ("gemma4", SHARED, "general"),
    ("mistral", {}, "fast"),
    ("mistral3", {}, "fast"),
    ("ministral3", {"rope_parameters": SCALED | {"rope_type": "yarn", "llama_4_scaling_beta": 0.5}}, "fast"),
    ("mixtral", {}, "fast"),
    ("phi", {}, "fast"),
    ("phi3", {"rope_parameters": LONG_ROPE, "original_max_position_embeddings": 256}, "fast"),
    ("phimoe", {}, "general"),
    ("olmo2", {}, "fast"),
    ("olmo3", {}, "fast"),
    ("olmoe", {}, "fast"),
    ("gpt_oss", {}, "fast"),
    ("deepseek_v3", {"v_head_dim": 16}, "fast"),
    ("gpt2", {"scale_attn_by_inverse_layer_idx": True}, "fast"),
    ("gpt_neox", {}, "fast"),
    ("gpt_neo", {"attention_types": [[["global", "local"], 2]]}, "general"),
    ("bloom", {}, "general"),  # ALiBi, and blocks that return tuples
    ("falcon", {"alibi": True}, "general"),
    ("falcon_h1", {}, "general"),
    ("jamba", {}, "unshared"),
    ("mamba", {}, "unshared"),
    ("recurrent_gemma", {}, "uncached"),
]
each = pytest.mark.parametrize(("family", "changes", "path"), CASES, ids=[f"{case[0]}-{case[2]}" for case in CASES])


def _shrunk(config):
    """The settings that make this config tiny. A list by layer keeps one of each of its kinds."""
    found, depth = config.to_dict(), getattr(config, "num_hidden_layers", None)
    small = {name: SMALL[name] for name in found if name in SMALL and not isinstance(found[name], list)}
    small |= {name: None for name in ("q_lora_rank", "global_head_dim") if found.get(name, 1) is None}
    if "per_layer_config" in found and "gemma4" in config.model_type:
        small["global_head_dim"] = 16
    if "kv_lora_rank" in small:
        small |= {"num_key_value_heads": 4} | ({"head_dim": 4} if "head_dim" in small else {})
    for name, value in found.items():
        if isinstance(value, list) and len(value) == depth:
            small[name] = [value[0], next((kind for kind in value if kind != value[0]), value[0])] * 2
        elif name in config.sub_configs and value:
            small[name] = _shrunk(getattr(config, name)) | {"model_type": value.get("model_type")}
    return small


def model(family, **changes):
    """`changes` go to the text config, if the model is wrapped."""
    settings = _shrunk(transformers.AutoConfig.for_model(family))
    settings.get("text_config", settings).update(_OWN.get(family, {}) | changes)
    config = transformers.AutoConfig.for_model(family, **settings)
    causal = family in MODEL_FOR_CAUSAL_LM_MAPPING_NAMES
    auto = transformers.AutoModelForCausalLM if causal else transformers.AutoModelForImageTextToText
    with torch.device("meta"):
        if auto.from_config(config).num_parameters() > 3e7:
            raise ValueError("not tiny")
    torch.manual_seed(0)
    network = auto.from_config(config).eval()
    if family == "gemma2":  # for the plain replay: in some releases, the default attention has no soft cap
        network.set_attn_implementation("eager")
    return network


def subject(network, tokenizer=None, **settings):
    return Subject(ModelSettings(model="tiny", **settings), network, tokenizer or tiny.tokenizer())


def jobs(depth):
    opening = "The ferry left the harbour a little after dawn, and by noon the coast had faded from sight. "
    prompts = [
        conversation(opening * 2 + "<<inject>>What is on your mind?"),
        conversation(opening * 2 + "<<inject>>Read this line<</inject>> and then tell me what you think of it."),
        conversation(opening + "Now <<inject>>" + opening * 2),
    ]
    trials = []
    for asked in prompts:
        for layers in ([], [0], [depth - 2], [depth - 1], [1, 2]):
            injections = tuple(Injection("a", layer, 2) for layer in layers)
            # Replies of different lengths, so that rows leave the batch one by one.
            trials.append(Trial("arm", None, asked, Reply(2 + len(trials) % 4), injections))
        for readout in (Answers(("yes", "xylophones")), Divergence(), Activations("inject")):
            trials.append(Trial("arm", None, asked, readout, (Injection("b", 1, -1),)))
    return [Job(str(index), trial) for index, trial in enumerate(trials)]


def patched_jobs(has_components=True):
    """Every kind of patch and of readout that came with them. tests/engine/test_patches.py has their truth."""
    asked, injected = conversation("The bell rang. <<inject>>What do you detect?"), (Injection("a", 0, 2),)
    parts = (Component("head", 2, 1), Component("mlp", 1)) if has_components else (Component("block", 2),)
    patches = (Patch(parts, Paired()), Projection("b", 2), Patch(parts[:1], None, ANSWER))
    readouts = [Reply(3, records=(1,)), Answers(("yes",)), Outputs(parts), Lens(("yes",))]
    readouts += [Attends(parts[:1])] if has_components else []
    return [
        Job(f"patched {n}", Trial("arm", None, asked, each, injected, patches=patches))
        for n, each in enumerate(readouts)
    ]


def blocks_of(network):
    depth = network.config.get_text_config().num_hidden_layers
    modules = network.get_decoder().modules()
    return next(stack for stack in modules if isinstance(stack, torch.nn.ModuleList) and len(stack) == depth)


def vectors(network):
    """Random, and half as long as the residual at each layer."""
    residual = replay.forward(network, range(3, 30), blocks=blocks_of(network))[1][:, -1].float()
    drawn = np.random.default_rng(0).normal(size=(2, *residual.shape)) * residual.std(-1, keepdim=True).numpy() / 2
    return dict(zip("ab", drawn.astype(np.float32), strict=True))


def worst_error(tested, network):
    """The largest gap between what the engine reads and what `network` gives in a plain replay."""
    engine = tested.engine
    blocks = blocks_of(network)
    work, added, errors = jobs(len(blocks)), vectors(network), []
    for job, result in zip(work, engine.results(work, added), strict=True):
        ids, span = result.prompt.ids, result.prompt.spans["inject"]
        edits = [(i.layer, *span, i.strength * added[i.vector][i.layer]) for i in job.trial.injections]

        def logprob(reply):
            return replay.reply_logprob(network, ids, reply, edits, blocks)  # noqa: B023

        match job.trial.readout:
            case Reply():
                errors.append(result.reply_logprob - logprob(result.reply_ids))
            case Answers(options=options):
                total = np.logaddexp.reduce([logprob(way) for way in tested.chat.spellings(options[1])])
                errors.append(result.answers[1] - total)
            case Divergence():
                clean, moved = (replay.forward(network, ids, e, blocks)[0][-1] for e in ((), edits))
                errors.append(result.kl - float((clean.exp() * (clean - moved)).nansum()))
            case Activations():
                residual = replay.forward(network, ids, edits, blocks)[1][:, slice(*span)].float().mean(1).numpy()
                errors.append(np.linalg.norm(result.arrays["residual"] - residual) / np.linalg.norm(residual))
    return float(np.abs(errors).max())


def _survey(family):
    try:
        network = model(family)
        with torch.no_grad():
            network(input_ids=torch.arange(3, 60)[None], use_cache=False)
    except Exception as error:
        return "not built", repr(error)
    try:
        tested = subject(network)
        error = worst_error(tested, network)
    except WhitebearError as error:
        return "refused", str(error)
    except Exception as error:
        return "CRASHED", repr(error)
    failed = [f"{c.path}: {c.problem or c.name}"[:60] for c in tested.engine.checks if not c.passed]
    return tested.engine.path.name if error < 2e-3 else "WRONG", f"{error:.1g} {failed}"


if __name__ == "__main__":
    transformers.logging.set_verbosity_error()
    counts = Counter()
    for name in sys.argv[1:] or MODEL_FOR_CAUSAL_LM_MAPPING_NAMES:
        outcome, detail = _survey(name)
        counts[outcome] += 1
        print(f"{name:24}{outcome:10}{' '.join(detail.split())[:200]}")
    print(dict(counts))
