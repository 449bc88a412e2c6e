"""Attention for packed tokens over a prefix that is stored once.

The model sees one sequence of N tokens, with no padding, that belong to many rows. Keys and values live here
and not in a transformers cache: the prefix's as [kv heads, P, d], each row's own as [rows, kv heads, S, d], where
slot j is position P + j. All queries meet the prefix in one product, and one softmax covers both parts.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface

from whitebear.engine.model.kernels import working_dtype
from whitebear.engine.model.residual import patched

NAME = "whitebear"
# What models pass that does not change the result. Anything else is refused, never ignored.
_HARMLESS = {
    "dropout",
    "position_ids",
    "cache_position",
    "use_cache",
    "is_causal",
    "logits_to_keep",
    "return_dict",
    "output_attentions",
    "output_hidden_states",
    "output_router_logits",
}


class Unsupported(Exception):
    """The fast path cannot serve this model."""


@dataclass
class Layout:
    """Where the N packed tokens of one forward call belong.

    Token i is query `place[i]` of the grid `slots` [R, T], which holds each query's slot in its row. `rows` are
    those R rows. `write` is (row, slot, token): the token's key and value go there, to each row that shares it.
    """

    rows: Tensor | slice
    slots: Tensor
    place: Tensor | None
    write: tuple[Tensor, Tensor, Tensor | slice]
    length: int
    _masks: dict[Any, Tensor] = field(default_factory=dict)
    _copies: "dict[torch.device, Layout]" = field(default_factory=dict)

    def on(self, device: torch.device) -> "Layout":
        """Moved once for all blocks: an index that is still on the host makes an accelerator wait at each use."""

        def moved(index: Any) -> Any:
            return index.to(device) if isinstance(index, Tensor) else index

        if device not in self._copies:
            row, slot, token = map(moved, self.write)
            rows, slots, place = map(moved, (self.rows, self.slots, self.place))
            self._copies[device] = Layout(rows, slots, place, (row, slot, token), self.length)
        return self._copies[device]

    def mask(self, first: int, window: int | None, like: Tensor) -> Tensor:
        """[R, 1, T, 1, slots from `first`]: -inf where a query may not look. The prefix's slots are negative."""
        key = (first, window)
        if key not in self._masks:
            ago = self.slots[..., None] - torch.arange(first, self.length, device=like.device)
            hidden = (ago < 0) if window is None else (ago < 0) | (ago >= window)
            self._masks[key] = like.new_zeros(ago.shape).masked_fill_(hidden, -torch.inf)[:, None, :, None]
        return self._masks[key]


class Memory:
    """Keys and values by attention module, allocated once."""

    def __init__(self, rows: int, slots: int, prefix: "Memory | None" = None) -> None:
        self.shape, self.prefix = (rows, slots), prefix
        self.layers: dict[nn.Module, list[Tensor]] = {}
        self.windowed = False

    def move(self, source: Tensor, target: Tensor, length: int) -> None:
        stored = [tensor for pair in self.layers.values() for tensor in pair]
        rows = {device: torch.stack([source, target]).to(device) for device in {tensor.device for tensor in stored}}
        for tensor in stored:
            old, new = rows[tensor.device]
            tensor[new, :, :length] = tensor[old, :, :length]

    def _store(self, module: nn.Module, layout: Layout, *new: Tensor) -> list[Tensor]:
        if module not in self.layers:
            rows, slots = self.shape
            self.layers[module] = [x.new_zeros(rows, x.shape[1], slots, x.shape[3]) for x in new]
        row, slot, token = layout.write
        for stored, x in zip(self.layers[module], new, strict=True):
            stored[row, :, slot] = x[0].transpose(0, 1)[token]
        return [stored[:, :, : layout.length][layout.rows] for stored in self.layers[module]]

    def attend(
        self,
        layout: Layout,
        module: nn.Module,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        scaling: float | None = None,
        sliding_window: int | None = None,
        softcap: float | None = None,
        s_aux: Tensor | None = None,
        **others: Any,
    ) -> Tensor:
        if unknown := [name for name, given in others.items() if given is not None and name not in _HARMLESS]:
            raise Unsupported(f"its attention takes {unknown[0]}")
        self.windowed |= sliding_window is not None
        dtype, layout = working_dtype(query), layout.on(query.device)
        keys, values = self._store(module, layout, key.to(dtype), value.to(dtype))
        (rows, count), heads, size = layout.slots.shape, key.shape[1], query.shape[-1]

        packed = query[0].transpose(0, 1).to(dtype) * (size**-0.5 if scaling is None else scaling)
        if layout.place is not None:
            grid = packed.new_zeros(rows * count, *packed.shape[1:])
            grid[layout.place] = packed
            packed = grid
        queries = packed.reshape(rows, count, heads, -1, size).transpose(1, 2).reshape(rows, heads, -1, size)

        parts, shared = [queries @ keys.mT], 0
        if self.prefix:
            prefix_keys, prefix_values = (x[0] for x in self.prefix.layers[module])
            parts.insert(0, _by_head(queries, prefix_keys.mT))
            shared = prefix_keys.shape[1]
        scores = torch.cat(parts, -1).unflatten(2, (count, -1))
        if softcap is not None:
            scores.div_(softcap).tanh_().mul_(softcap)
        first = 0 if sliding_window is None else -shared
        scores[..., shared + first :] += layout.mask(first, sliding_window, scores)
        if s_aux is not None:  # attention sinks: one more logit for each head, with no value
            sinks = s_aux.to(dtype).view(1, heads, 1, -1, 1).expand(*scores.shape[:-1], 1)
            scores = torch.cat([scores, sinks], -1)
        weights = scores.softmax(-1).flatten(2, 3)

        mixed = weights[..., shared : shared + layout.length] @ values
        if self.prefix:
            mixed += _by_head(weights[..., :shared], prefix_values)
        mixed = mixed.unflatten(2, (count, -1)).transpose(1, 2).reshape(rows * count, query.shape[1], -1)
        return (mixed if layout.place is None else mixed[layout.place])[None].to(query.dtype)


def _by_head(x: Tensor, shared: Tensor) -> Tensor:
    """[rows, heads, n, a] @ [heads, a, b], as one large product for each head."""
    return (x.transpose(0, 1).flatten(1, 2) @ shared).unflatten(1, (len(x), -1)).transpose(0, 1)


_current: ContextVar[tuple[Memory, Layout]] = ContextVar("current")


def _attention(
    module: nn.Module, query: Tensor, key: Tensor, value: Tensor, attention_mask: Any = None, **kwargs: Any
) -> tuple[Tensor, None]:
    if attention_mask is not None:
        raise Unsupported("it builds an attention mask of its own")
    memory, layout = _current.get()
    return memory.attend(layout, module, query, key, value, **kwargs), None


AttentionInterface.register(NAME, _attention)


@contextmanager
def attending(config: Any, memory: Memory, layout: Layout) -> Iterator[None]:
    token = _current.set((memory, layout))
    try:
        with patched(config, "_attn_implementation_internal", NAME):
            yield
    finally:
        _current.reset(token)
