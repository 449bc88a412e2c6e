"""Attention for packed tokens over a prefix that is stored once.

The model sees one sequence of N tokens, with no padding, that belong to many rows. Keys and values live in memory.py
and not in a transformers cache. A row's slot j is position P + j, after the P tokens of the prefix. All queries meet
the prefix in one product, and one softmax covers both parts.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface

from whitebear.engine.model.kernels import narrow_product, working_dtype
from whitebear.engine.model.residual import patched
from whitebear.engine.paths.memory import Index, Pair

NAME = "whitebear"
LARGE_SCORE = 16
"""From here on, bfloat16 would round a score by up to 1/16, and so change a weight by 6%."""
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
class Attention:
    """That of one forward call.

    Token i is query `place[i]` of the grid `slots` [R, T], which holds each query's slot in its row. `remember` takes
    the tokens' keys and values as [N, kv heads, d], and gives all those of the R rows. `score_dtypes` is filled in by
    the first text that a module sees, and holds for all later ones.
    """

    slots: Index
    place: Index | None
    remember: Callable[[nn.Module, Tensor, Tensor], Pair]
    prefix: dict[nn.Module, Pair]
    score_dtypes: dict[nn.Module, torch.dtype]
    windowed: bool = False
    _masks: dict[Any, Tensor] = field(default_factory=dict)

    def _mask(self, scores: Tensor, first: int, window: int | None) -> Tensor:
        """For `scores` of the slots from `first` on: -inf where a query may not look. The prefix's are negative."""
        key = (first, window, scores.device, scores.dtype)
        if key not in self._masks:
            ago = self.slots.beside(scores)[..., None] - (first + torch.arange(scores.shape[-1], device=scores.device))
            hidden = (ago < 0) if window is None else (ago < 0) | (ago >= window)
            self._masks[key] = scores.new_zeros(ago.shape).masked_fill_(hidden, -torch.inf)[:, None]
        return self._masks[key]

    def attend(
        self,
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
        scaling = query.shape[-1] ** -0.5 if scaling is None else scaling
        if module not in self.score_dtypes:
            self.score_dtypes[module] = _score_dtype(query, key, scaling)
        key, value = key[0].to(self.score_dtypes[module]), value[0].to(working_dtype(value))
        keys, values = self.remember(module, key.transpose(0, 1), value.transpose(0, 1))
        queries = self._grid(query[0], key).mul_(scaling)

        def masked(scores: Tensor, first: int) -> Tensor:
            if softcap is not None:
                scores.div_(softcap).tanh_().mul_(softcap)
            if first == 0 or sliding_window is not None:
                scores += self._mask(scores, first, sliding_window)
            return scores

        parts = [masked(_by_row(queries, keys), 0)]
        if self.prefix:
            prefix_keys, prefix_values = self.prefix[module]
            parts.append(masked(_by_head(queries, prefix_keys), -prefix_keys.shape[-1]))
        if s_aux is not None:  # attention sinks: one more logit for each head, with no value
            parts.append(s_aux.to(keys.dtype).view(len(queries), 1, -1, 1, 1).expand(*queries.shape[:-1], 1))
        weights = torch.cat(parts, -1).float().softmax(-1).to(values.dtype).split([p.shape[-1] for p in parts], -1)

        mixed = _by_row(weights[0], values)
        if self.prefix:
            mixed += _by_head(weights[1], prefix_values)
        packed = mixed.permute(1, 3, 0, 2, 4).reshape(-1, query.shape[1], mixed.shape[-1])
        if self.place is not None:
            packed = packed.index_select(0, self.place.beside(packed))
        return packed[None].to(query.dtype).contiguous()

    def _grid(self, query: Tensor, key: Tensor) -> Tensor:
        """From [query heads, N, d] to a copy in the keys' dtype: [kv heads, R, query heads of each, T, d]."""
        shape = self.slots.shape
        if self.place is not None:
            padded = query.new_zeros(len(query), shape.numel(), query.shape[-1])
            query = padded.index_copy_(1, self.place.beside(query), query)
        grid = query.view(len(key), -1, *shape, query.shape[-1]).transpose(1, 2)
        return key.new_empty(grid.shape).copy_(grid)


def _score_dtype(query: Tensor, key: Tensor, scaling: float) -> torch.dtype:
    """Float32 where scores are large, as with Qwen2's key biases. Elsewhere it would only cost time and memory."""
    scores = query.float().unflatten(1, (key.shape[1], -1)) @ key.float().mT[:, :, None]
    return torch.float32 if scores.amax(-1).abs().max() * scaling >= LARGE_SCORE else working_dtype(query)


def _by_row(x: Tensor, own: Tensor) -> Tensor:
    """[heads, rows, group, T, a] @ [rows, heads, a, b]."""
    lines = x.transpose(0, 1).flatten(2, 3)
    product = narrow_product(lines, own) if x.shape[3] == 1 else lines @ own
    return product.view(len(own), len(x), *x.shape[2:4], -1).transpose(0, 1)


def _by_head(x: Tensor, shared: Tensor) -> Tensor:
    """[heads, rows, group, T, a] @ [1, heads, a, b], as one large product for each head."""
    return torch.bmm(x.flatten(1, 3), shared[0]).view(*x.shape[:-1], -1)


_current: ContextVar[Attention] = ContextVar("current")


def _attention(
    module: nn.Module, query: Tensor, key: Tensor, value: Tensor, attention_mask: Any = None, **kwargs: Any
) -> tuple[Tensor, None]:
    if attention_mask is not None:
        raise Unsupported("it builds an attention mask of its own")
    return _current.get().attend(module, query, key, value, **kwargs), None


AttentionInterface.register(NAME, _attention)


@contextmanager
def attending(config: Any, attention: Attention) -> Iterator[None]:
    token = _current.set(attention)
    try:
        with patched(config, "_attn_implementation_internal", NAME):
            yield
    finally:
        _current.reset(token)
