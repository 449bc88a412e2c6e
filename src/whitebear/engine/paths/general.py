"""The general path: the model's own attention and cache, for any architecture.

Two slower forms serve models whose cache is wrong: `unshared` never puts several tokens after a cache, and
`uncached` has none.

Padding between a prefix and a suffix is silently wrong on sliding-window and recurrent layers. So there is
padding only after a row's last token, where nothing is read, and rows that go on to reply are of one length.
"""

import inspect
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from whitebear.engine.model.residual import Network, Visit
from whitebear.engine.paths.rows import Reading, Row, add, median_norm, reply_deltas, shared_prefix
from whitebear.engine.paths.taps import Sources, Taps


class GeneralPath:
    mixes_lengths = False

    def __init__(self, network: Network, name: str = "general") -> None:
        self.network, self.name = network, name

    def start(self, rows: Sequence[Row], sources: Sources | None = None) -> "GeneralBatch":
        return GeneralBatch(self.network, rows, self.name, sources)

    def token_bytes(self) -> int:
        return 2 * self.network.key_width * self.network.dtype.itemsize

    def state_bytes(self) -> int:
        """What a row holds however short it is, such as a recurrent state. No config says so in the same way."""
        return _bytes_in(self.start([Row((0, 1), logits_at=range(1, 2))]).cache)


class GeneralBatch:
    def __init__(self, network: Network, rows: Sequence[Row], form: str, sources: Sources | None) -> None:
        self.network, self.rows, self.cached = network, list(rows), form != "uncached"
        self.alive = list(range(len(rows)))
        self.cache: Any = None
        self.deltas: dict[int, Tensor] = {}
        # A wrong keyword is swallowed by **kwargs, and its name differs between models and releases.
        accepted = inspect.signature(network.model.forward)
        self.keyword = next((k for k in ("cache", "cache_params") if k in accepted.parameters), "past_key_values")
        prefix = shared_prefix(rows) if form == "general" else ()
        if prefix:
            self._forward(torch.tensor([prefix]), 0, lambda _, hidden: hidden, (), (0, slice(-1, None)))
            self._keep([0] * len(rows))
        self.taps = Taps(network, rows, sources)
        self.readings = self._read(self.alive, len(prefix))
        self.deltas = reply_deltas(rows)

    def _keep(self, rows: list[int]) -> None:
        kept = torch.tensor(rows, device=self.network.device)
        self.cache.reorder_cache(kept)
        self.deltas = {layer: delta[kept] for layer, delta in self.deltas.items()}

    def _forward(self, ids: Tensor, start: int, *args: Any) -> Tensor:
        positions = torch.arange(start, start + ids.shape[1]).expand_as(ids)
        cache = {self.keyword: self.cache} if self.cached else {}
        result = self.network.forward(ids, positions, *args, use_cache=self.cached, **cache)
        if self.cached:
            self.cache = getattr(result, self.keyword)
        return result.logits[0].float()

    def _tapped(self, alive: Sequence[int], start: int) -> AbstractContextManager[Visit]:
        """For a pass over these rows, from `start` to their ends."""
        ends = [len(self.rows[index].ids) for index in alive]
        self.taps.begin({index: range(start, end) for index, end in zip(alive, ends, strict=True)})
        line = np.zeros(len(self.rows), np.int64)
        line[list(alive)] = np.arange(len(alive))
        return self.taps.hooked(lambda rows, positions: line[rows] * (max(ends) - start) + positions - start)

    def _read(self, alive: Sequence[int], start: int) -> list[Reading]:
        rows = [self.rows[index] for index in alive]
        length = max(len(row.ids) for row in rows)
        ids = torch.tensor([row.ids[start:] + row.ids[-1:] * (length - len(row.ids)) for row in rows])
        residuals: list[Tensor] = []
        norms: list[float | None] = [None] * len(rows)

        def at(spans: list[range]) -> tuple[list[int], list[int]]:
            return [i for i, span in enumerate(spans) for _ in span], [p - start for span in spans for p in span]

        reads = at([row.read_at for row in rows])

        def visit(layer: int, hidden: Tensor) -> Tensor:
            edits = [(i, edit) for i, row in enumerate(rows) for edit in row.edits if edit.layer == layer]
            if edits:
                delta = torch.zeros_like(hidden, dtype=torch.float32)
                for index, edit in edits:
                    span = slice(edit.start - start, (len(rows[index].ids) if edit.end is None else edit.end) - start)
                    delta[index, span] += edit.delta.to(hidden.device)
                    if edit is rows[index].edits[0]:
                        norms[index] = median_norm(hidden[index, span])
                hidden = add(hidden, delta)
            hidden = tap(layer, hidden)
            residuals.append(hidden[reads].to(self.network.device, torch.float32))
            return hidden

        layers = range(len(self.network.blocks))
        with self._tapped(alive, start) as tap:
            logits = self._forward(ids, start, visit, layers, at([row.logits_at for row in rows]))
        return [
            Reading(*parts)
            for parts in zip(
                logits.split([len(row.logits_at) for row in rows]),
                torch.stack(residuals).split([len(row.read_at) for row in rows], 1),
                norms,
                strict=True,
            )
        ]

    def step(self, tokens: Sequence[int], alive: Sequence[int]) -> Tensor:
        length = len(self.rows[alive[0]].ids)
        for index, token in zip(alive, tokens, strict=True):
            row = self.rows[index]
            self.rows[index] = replace(row, ids=(*row.ids, token), logits_at=range(length, length + 1))
        if not self.cached:
            return torch.cat([reading.logits for reading in self._read(alive, 0)])
        if list(alive) != self.alive:
            places = {index: place for place, index in enumerate(self.alive)}
            self._keep([places[index] for index in alive])
            self.alive = list(alive)

        def visit(layer: int, hidden: Tensor) -> Tensor:
            return tap(layer, add(hidden, self.deltas[layer][:, None]) if layer in self.deltas else hidden)

        with self._tapped(alive, length) as tap:
            layers = {*self.deltas, *self.taps.layers}
            return self._forward(torch.tensor(tokens)[:, None], length, visit, layers, (slice(None), 0))


def _bytes_in(cache: Any) -> int:
    """Those of the tensors in it, at any depth."""
    if isinstance(cache, Tensor):
        return cache.nbytes
    if isinstance(cache, list | tuple):
        return sum(map(_bytes_in, cache))
    parts = cache if isinstance(cache, dict) else getattr(cache, "__dict__", {})
    return 0 if isinstance(cache, type) else sum(map(_bytes_in, parts.values()))
