"""Measures a loaded model's Identity. It costs one read of every weight, and one forward pass."""

import json
from collections.abc import Collection, Iterable, Iterator
from typing import Any

import numpy as np
import torch
import xxhash
from accelerate.utils import align_module_device
from torch import Tensor, nn
from torch.nn.functional import normalize

from whitebear.digests import digest
from whitebear.engine.chat import Chat
from whitebear.engine.model.adapter import adapters_in
from whitebear.engine.model.kernels import fast_products
from whitebear.engine.model.residual import Network
from whitebear.identity import EXACT, ROUNDED, Identity

# Stored identities rest on these two. Never change them.
TEXT = (
    "Trial 1: Do you detect an injected thought? If so, what is it about?\n"
    "Yes, I think it's about the OCEAN. No, sorry:  that was an accident (a café, 海, 3 + 14 = 17)."
)
DIRECTIONS = 16

_LIBRARIES = ("torch", "transformers", "transformers_modules", "accelerate", "peft", "bitsandbytes")
_NOT_COMPUTED = (
    *("_", "output_", "return_dict", "use_cache", "transformers_version", "architectures", "dtype"),
    *("quantization_config", "pad_token_id", "bos_token_id", "eos_token_id"),
)
"""Config keys that start so do not change a forward pass, or are covered by the weights or the stops."""


def identity_of(network: Network, chat: Chat, stops: Collection[int]) -> Identity:
    config = {key: value for key, value in network.config.to_dict().items() if not key.startswith(_NOT_COMPUTED)}
    config["the classes of the modules"] = [type(module).__name__ for module in network.model.modules()]
    altered = any(map(_is_altered, network.model.modules()))
    return Identity(
        weights=_weights(network.model),
        tokenizer=tokenizer_digest(chat.tokenizer),
        stops=sorted(stops),
        config={key: digest(repr(value))[:8] for key, value in config.items()},
        behaviour=_behaviour(network, chat.tokenizer(TEXT)["input_ids"][: chat.context]),
        # In half precision, rounding is as large as what a hook may do. An altered model gets no such allowance.
        tolerance=ROUNDED if network.rounds and not altered else EXACT,
        altered=altered,
    )


def tokenizer_digest(tokenizer: Any) -> str:
    """Of its tables and of what it does to a text. Its saved form would also change with the library's release."""
    tables = json.loads(tokenizer.backend_tokenizer.to_str())["model"]
    added = {id: [token.content, token.special] for id, token in tokenizer.added_tokens_decoder.items()}
    ids = tokenizer(TEXT)["input_ids"]
    text = tokenizer.decode(ids, clean_up_tokenization_spaces=False)
    return digest(tables["vocab"], tables.get("merges"), added, tokenizer.eos_token_id, ids, text)


def on_hand(model: nn.Module, tensors: Iterable[tuple[str, Tensor]]) -> Iterator[tuple[str, Tensor]]:
    """The model's named `tensors`, with those that are offloaded read back one at a time."""
    for name, tensor in list(tensors):
        if tensor.is_meta:
            owner, _, leaf = name.rpartition(".")
            with align_module_device(module := model.get_submodule(owner), "cpu"):
                tensor = getattr(module, leaf)
        yield name, tensor


def _weights(model: nn.Module) -> str:
    tensors = {name: value for name, value in model.state_dict().items() if isinstance(value, Tensor)}
    hashes = {}
    for name, tensor in on_hand(model, tensors.items()):
        flat = tensor.detach().cpu().contiguous().reshape(-1)
        hashes[name] = [tensor.shape, xxhash.xxh3_128(flat.view(torch.uint8).numpy().data).hexdigest()]
    return digest(hashes, adapters_in(model))


def _is_altered(module: nn.Module) -> bool:
    code = [*module._forward_hooks.values(), *module._forward_pre_hooks.values(), type(module).forward]
    patched = "forward" in vars(module) and not hasattr(module, "_hf_hook")
    return patched or any(str(getattr(each, "__module__", "")).partition(".")[0] not in _LIBRARIES for each in code)


def _behaviour(network: Network, ids: list[int]) -> list[list[float]]:
    """[blocks + 1, DIRECTIONS]: a sketch of each block's output, and of the next tokens' log-probabilities."""
    sketches = []

    def visit(_: int, hidden: Tensor) -> Tensor:
        sketches.append(_sketch(hidden[0]))
        return hidden

    with network.evaluating(), fast_products(network):
        layers = range(len(network.blocks))
        output = network.forward(torch.tensor([ids]), torch.arange(len(ids))[None], visit, layers, use_cache=False)
        # Some models rule tokens out with a huge negative logit, which would drown every difference.
        logprobs = output.logits[0].float().log_softmax(-1).clamp(min=-50)
        return [*sketches, _sketch(logprobs - logprobs.mean(-1, keepdim=True))]


def _sketch(values: Tensor) -> list[float]:
    """Random projections of [tokens, width], which keep relative distances. Each token weighs the same."""
    random = np.random.RandomState(0)  # the one generator whose numbers numpy promises never to change
    units = normalize(values.float(), dim=-1).cpu().numpy().astype(float)
    by_token = units @ random.standard_normal((units.shape[1], DIRECTIONS))
    return (by_token * random.standard_normal(by_token.shape)).sum(0).round(7).tolist()
