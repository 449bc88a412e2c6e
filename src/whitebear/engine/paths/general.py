"""The general path: the model's own attention and cache, for any architecture.

Two slower forms serve models whose cache is wrong: `unshared` never puts several tokens after a cache, and
`uncached` has none.

Padding between a prefix and a suffix is silently wrong on sliding-window and recurrent layers. So there is
padding only after a row's last token, where nothing is read, and rows that go on to reply are of one length.
"""

import inspect
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from whitebear.engine.model.residual import Network
from whitebear.engine.paths.rows import Reading, Row, add, median_norm, reply_deltas, shared_prefix


class GeneralPath:
    mixes_lengths = False

    def __init__(self, network: Network, name: str = "general") -> None:
        self.network, self.name = network, name

    def start(self, rows: Sequence[Row]) -> "GeneralBatch":
        return GeneralBatch(self.network, rows, self.name)

    def token_bytes(self) -> int:
        return 2 * self.network.key_width * self.network.dtype.itemsize

    def state_bytes(self) -> int:
        """What a row holds however short it is, such as a recurrent state. No config says so in the same way."""
        return _bytes_in(self.start([Row((0, 1), logits_at=range(1, 2))]).cache)


class GeneralBatch:
    def __init__(self, network: Network, rows: Sequence[Row], form: str) -> None:
        self.network, self.rows, self.cached = network, list(rows), form != "uncached"
        self.alive = list(range(len(rows)))
        self.cache: Any = None
        self.deltas: dict[int, Tensor] = {}
        # A wrong keyword is swallowed by **kwargs, and its name differs between models and releases.
        accepted = inspect.signature(network.model.forward)
        self.keyword = next((k for k in ("cache", "cache_params") if k in accepted.parameters), "past_key_values")
        prefix = shared_prefix(rows) if form == "general" else ()
        if prefix:
            self._read([Row(prefix)], 0)
            self._keep([0] * len(rows))
        self.readings = self._read(rows, len(prefix))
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

    def _read(self, rows: Sequence[Row], start: int) -> list[Reading]:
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
            residuals.append(hidden[reads].to(self.network.device, torch.float32))
            return hidden

        layers = range(len(self.network.blocks))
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
            return torch.cat([reading.logits for reading in self._read([self.rows[i] for i in alive], 0)])
        if list(alive) != self.alive:
            places = {index: place for place, index in enumerate(self.alive)}
            self._keep([places[index] for index in alive])
            self.alive = list(alive)
        return self._forward(
            torch.tensor(tokens)[:, None],
            length,
            lambda layer, hidden: add(hidden, self.deltas[layer][:, None]),
            self.deltas,
            (slice(None), 0),
        )


def _bytes_in(cache: Any) -> int:
    """Those of the tensors in it, at any depth."""
    if isinstance(cache, Tensor):
        return cache.nbytes
    if isinstance(cache, list | tuple):
        return sum(map(_bytes_in, cache))
    parts = cache if isinstance(cache, dict) else getattr(cache, "__dict__", {})
    return 0 if isinstance(cache, type) else sum(map(_bytes_in, parts.values()))
