"""Faster matrix products on the CPU, with the same arithmetic."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cache, lru_cache, partial
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding_bag, silu
from transformers.pytorch_utils import Conv1D

from whitebear.engine.model.residual import Network, patched
from whitebear.engine.model.room import free_memory

PIECE = 2**20
PACKED_SHARE = 1 / 4
"""The most of the free memory that may go to a second copy of weights, in the order that oneDNN reads."""


@cache
def cpu_has_bfloat16() -> bool:
    """Whether the CPU multiplies bfloat16 itself. Elsewhere torch emulates it, many times slower than float32."""
    return any(map(torch.cpu.get_capabilities().get, ("avx512_bf16", "amx_bf16")))


def onednn(x: Tensor, weight: Tensor, bias: Tensor | None, then: str = "none") -> Tensor:
    if not x.numel():
        return x.new_empty(*x.shape[:-1], weight.shape[0])
    return torch.ops.mkldnn._linear_pointwise(x, weight, bias, then, [], "")


def _pack(weight: Tensor) -> Tensor:
    return torch.ops.mkldnn._reorder_linear_weight(weight, 64)


@cache
def has_onednn(packed: bool = False) -> bool:
    """Its operators are private to torch, so any release may drop them or change their arguments."""
    ones = torch.ones(1, 2)
    try:
        weight = _pack(ones) if packed else ones
        product = onednn(ones, weight, torch.ones(1))
        return torch.ops.mkldnn._linear_pointwise.binary(ones, product, weight, None, "mul").tolist() == [[6]]
    except (AttributeError, RuntimeError, TypeError):
        return False


def working_dtype(x: Tensor) -> torch.dtype:
    native = x.device.type != "cpu" or (x.dtype == torch.bfloat16 and cpu_has_bfloat16())
    return x.dtype if native else torch.float32


@lru_cache(4)
def _lines(matrices: int, queries: int, height: int) -> Tensor:
    return torch.arange(matrices * height, dtype=torch.int32).view(matrices, height).repeat_interleave(queries, 0)


def narrow_product(x: Tensor, y: Tensor) -> Tensor:
    """x @ y, for many matrices x of a few lines each."""
    if x.device.type != "cpu":
        return x @ y
    # With so few lines in x, a CPU's matrix product spends its time on setting up. Weighted sums of y's lines do not.
    lines = _lines(x.shape[:-2].numel(), *x.shape[-2:])
    sums = embedding_bag(lines, y.flatten(0, -2), mode="sum", per_sample_weights=x.reshape(lines.shape))
    return sums.view(*x.shape[:-1], -1)


def _linear(layer: nn.Linear, x: Tensor) -> Tensor:
    # Half-precision products accumulate in float32 anyway, so widening first changes only the speed.
    # Such weights are widened a piece at a time, which stays in the cache.
    rows = layer.out_features if layer.weight.dtype == torch.float32 else max(1, PIECE // layer.in_features)
    wide, weights = x.float(), layer.weight.split(rows)
    biases = [None] * len(weights) if layer.bias is None else layer.bias.float().split(rows)
    parts = [onednn(wide, weight.float(), bias).to(x.dtype) for weight, bias in zip(weights, biases, strict=True)]
    return parts[0] if len(parts) == 1 else torch.cat(parts, -1)


def _packed_linear(layer: nn.Linear, packed: Tensor, x: Tensor) -> Tensor:
    return onednn(x, packed, layer.bias)


def _gated(mlp: Any, packed: Mapping[nn.Module, Tensor], x: Tensor) -> Tensor:
    """down(silu(gate(x)) × up(x)), with the two steps between the products done inside them."""
    if not x.numel():
        return x
    gate, up = (packed.get(layer, layer.weight) for layer in (mlp.gate_proj, mlp.up_proj))
    opened = onednn(x, gate, mlp.gate_proj.bias, "swish")
    return mlp.down_proj(torch.ops.mkldnn._linear_pointwise.binary(x, opened, up, mlp.up_proj.bias, "mul"))


@cache
def _computes_gated(source: Any) -> bool:
    """Whether this `forward` is that formula. Some with the same layers also scale or clamp what passes between."""
    layers = {name: partial(torch.mul, other=2.0) for name in ("gate_proj", "up_proj", "down_proj")}
    x = torch.linspace(-99, 99, 12).view(1, 3, 4)
    try:
        return torch.equal(source(SimpleNamespace(**layers, act_fn=silu), x), silu(2 * x) * x * 4)
    except (AttributeError, RuntimeError, TypeError):
        return False


def _is_gated(mlp: Any) -> bool:
    layers: list[Any] = [getattr(mlp, name, None) for name in ("gate_proj", "up_proj")]
    if not all(_is_plain(layer) and working_dtype(layer.weight) == layer.weight.dtype for layer in layers):
        return False
    is_silu = type(getattr(mlp, "act_fn", None)).__name__ in ("SiLU", "SiLUActivation")
    is_hooked = any(part._forward_hooks or part._forward_pre_hooks for part in mlp.children())
    return is_silu and not is_hooked and "forward" not in vars(mlp) and _computes_gated(type(mlp).forward)


def _is_plain(layer: Any, kind: Any = nn.Linear) -> bool:
    if type(layer) != kind or "forward" in vars(layer):  # noqa: E721
        return False
    return type(layer.weight) is nn.Parameter and layer.weight.device.type == "cpu"


def _packed_copies(model: nn.Module) -> dict[nn.Module, Tensor]:
    """They give the same products, so whether there is room for them changes no result."""
    weights: dict[nn.Module, Tensor] = {}
    layer: Any
    for layer in model.modules():
        if _is_plain(layer) and working_dtype(layer.weight) != torch.float32:
            weights[layer] = layer.weight
        elif _is_plain(layer, Conv1D) and working_dtype(layer.weight) == layer.weight.dtype:
            weights[layer] = layer.weight.T  # GPT-2 stores them the other way round
    has_room = sum(weight.nbytes for weight in weights.values()) <= PACKED_SHARE * free_memory()
    if not (has_room and has_onednn(packed=True)):
        return {}
    return {layer: _pack(weight.contiguous()) for layer, weight in weights.items()}


@contextmanager
def fast_products(network: Network) -> Iterator[None]:
    """Send plain linear layers through oneDNN, which is up to twice as fast as torch's default on a few rows."""
    modules: list[Any] = list(network.model.modules()) if has_onednn() else []
    if network.packed is None:
        network.packed = _packed_copies(network.model)
    with ExitStack() as stack:
        for mlp in filter(_is_gated, modules):
            stack.enter_context(patched(mlp, "forward", partial(_gated, mlp, network.packed)))
        for layer in modules:
            if layer in network.packed:
                stack.enter_context(patched(layer, "forward", partial(_packed_linear, layer, network.packed[layer])))
            elif _is_plain(layer) and working_dtype(layer.weight) == torch.float32:
                stack.enter_context(patched(layer, "forward", partial(_linear, layer)))
        yield
