"""Faster matrix products on the CPU, with the same arithmetic."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, partial

import torch
from torch import Tensor, nn

from whitebear.engine.model.residual import Network, patched

PIECE = 2**20
MOST_PACKED = 2**30
"""Bytes of bfloat16 weights up to which a second copy is kept, in the order in which oneDNN reads them."""


@cache
def cpu_has_bfloat16() -> bool:
    """Whether the CPU multiplies bfloat16 itself. Elsewhere torch emulates it, many times slower than float32."""
    return any(map(torch.cpu.get_capabilities().get, ("avx512_bf16", "amx_bf16")))


def _onednn(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")


def _pack(weight: Tensor) -> Tensor:
    return torch.ops.mkldnn._reorder_linear_weight(weight, 64)


def _has_onednn() -> bool:
    """Its operators are private to torch, so any release may drop them or change their arguments."""
    try:
        return torch.equal(_onednn(torch.ones(1, 2), _pack(torch.ones(1, 2)), torch.ones(1)), torch.full((1, 1), 3.0))
    except (AttributeError, RuntimeError, TypeError):
        return False


def working_dtype(x: Tensor) -> torch.dtype:
    native = x.device.type != "cpu" or (x.dtype == torch.bfloat16 and cpu_has_bfloat16())
    return x.dtype if native else torch.float32


def _linear(layer: nn.Linear, x: Tensor) -> Tensor:
    if not x.numel():
        return x.new_empty(*x.shape[:-1], layer.out_features)
    # Half-precision products accumulate in float32 anyway, so widening first changes only the speed.
    # Such weights are widened a piece at a time, which stays in the cache.
    rows = layer.out_features if layer.weight.dtype == torch.float32 else max(1, PIECE // layer.in_features)
    wide, weights = x.float(), layer.weight.split(rows)
    biases = [None] * len(weights) if layer.bias is None else layer.bias.float().split(rows)
    parts = [_onednn(wide, weight.float(), bias).to(x.dtype) for weight, bias in zip(weights, biases, strict=True)]
    return parts[0] if len(parts) == 1 else torch.cat(parts, -1)


def _packed_linear(layer: nn.Linear, packed: Tensor, x: Tensor) -> Tensor:
    return _onednn(x, packed, layer.bias) if x.numel() else x.new_empty(*x.shape[:-1], layer.out_features)


def _is_plain(layer: nn.Module) -> bool:
    plain = type(layer) is nn.Linear and type(layer.weight) is nn.Parameter and "forward" not in vars(layer)
    return plain and layer.weight.device.type == "cpu"


@contextmanager
def fast_products(network: Network) -> Iterator[None]:
    """Send plain linear layers through oneDNN, which is up to twice as fast as torch's default on a few rows."""
    layers = list(filter(_is_plain, network.model.modules())) if _has_onednn() else []
    is_small = sum(layer.weight.nbytes for layer in layers) <= MOST_PACKED
    with ExitStack() as stack:
        for layer in layers:
            if working_dtype(layer.weight) == torch.float32:
                stack.enter_context(patched(layer, "forward", partial(_linear, layer)))
            elif is_small:
                if layer not in network.packed:
                    network.packed[layer] = _pack(layer.weight)
                stack.enter_context(patched(layer, "forward", partial(_packed_linear, layer, network.packed[layer])))
        yield
