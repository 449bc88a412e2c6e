"""What a model's config alone says: whether it can be tested, how it loads, and how long a text it takes."""

from typing import Any

import transformers
from transformers.models.auto import modeling_auto as auto

from whitebear.errors import InputError

# transformers lists these as causal language models, but they write speech, music or captions.
_NOT_FOR_TEXT = ("git", "moshi", "musicgen", "musicgen_melody", "trocr", "whisper")
_STREAM_COUNTS = ("altup_num_inputs", "hc_mult", "hc_count")


def require_testable(config: Any, name: str) -> None:
    text, kind = config.get_text_config(), config.model_type
    encoder = kind in auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES and not getattr(config, "is_decoder", False)
    sized = all(hasattr(text, size) for size in ("num_hidden_layers", "hidden_size", "vocab_size"))
    if encoder or config.is_encoder_decoder or kind in _NOT_FOR_TEXT or not sized:
        raise _not_a_decoder(config, name)
    if getattr(text, "cross_attention_layers", None):
        raise InputError(f"{name} is a {kind} model, which skips some blocks on text. Test its text-only model.")
    if streams := max((getattr(text, key, None) or 1) - 1 for key in _STREAM_COUNTS):
        raise InputError(
            f"{name} is a {kind} model, which carries several residual streams ({streams + 1}), "
            "so there is no one place to inject. whitebear cannot test it."
        )
    if text.num_hidden_layers < 2:
        raise InputError(f"{name} has one block, so nothing could read an injection. Expected two or more.")


def _not_a_decoder(config: Any, name: str) -> InputError:
    return InputError(f"{name} is a {config.model_type} model; whitebear needs a decoder-only language model.")


def loader(config: Any, name: str, remote: bool = False, wrapped: bool = False) -> Any:
    """Some language models come only inside a wrapper that also takes images. `wrapped` prefers that wrapper."""
    has_wrapper = config.model_type in auto.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES
    own = remote and "AutoModelForCausalLM" in getattr(config, "auto_map", ())
    plain = own or config.model_type in auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES
    if has_wrapper and (wrapped or not plain):
        return transformers.AutoModelForImageTextToText
    if plain:
        return transformers.AutoModelForCausalLM
    raise _not_a_decoder(config, name)


def context_of(text: Any) -> int | None:
    """The longest text in which a token's state depends on the tokens before it alone.

    Past its original length, LongRoPE changes the frequencies of every position, by the longest row of the batch.
    Past `index_topk`, sparse attention picks among tied keys by the batch's shape.
    """
    limits = [getattr(text, key, None) for key in ("max_position_embeddings", "max_seq_len", "index_topk")]
    rope = getattr(text, "rope_parameters", None) or {}
    for part in (rope, *rope.values()):
        if isinstance(part, dict) and part.get("rope_type") == "longrope":
            limits.append(part["original_max_position_embeddings"])
    return min((limit for limit in limits if limit and limit > 0), default=None)


def heads_of(text: Any) -> int | None:
    """None if there is no attention, or if layers differ in their number of heads."""
    layers = text.per_layer_config if getattr(text, "is_heterogeneous", False) else [text] * text.num_hidden_layers
    counts = [getattr(layers[layer], "num_attention_heads", None) for layer in range(text.num_hidden_layers)]
    return counts[0] if isinstance(counts[0], int) and all(count == counts[0] for count in counts) else None


def reach_of(text: Any) -> int:
    """The last blocks of Gemma 4 read an earlier block's keys and values, so they do not read earlier tokens anew."""
    return text.num_hidden_layers - (getattr(text, "num_kv_shared_layers", 0) or 0) - 1
