"""Starts any rows on a path. Those that take values from others go in step with them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

from torch import Tensor

from whitebear.engine.model.residual import Network
from whitebear.engine.paths.rows import OPEN, Reading, Row, Swap
from whitebear.engine.paths.taps import Sources, Taps


class Batch(Protocol):
    """Rows that have been read up to the end of their prompts."""

    readings: list[Reading]
    taps: Taps

    def step(self, tokens: Sequence[int], alive: Sequence[int]) -> Tensor:
        """Append one token to each row in `alive`, drop the other rows for good, and give [alive, vocabulary].

        These logits may be in the model's own dtype.
        """


class Starts(Protocol):
    network: Network

    def start(self, rows: Sequence[Row], sources: Sources | None = None) -> Batch: ...


def start(path: Starts, rows: Sequence[Row]) -> Batch:
    return PairedBatch(path, rows) if any(map(_swaps, rows)) else path.start(rows)


class PairedBatch:
    def __init__(self, path: Starts, rows: Sequence[Row]) -> None:
        swaps = [(index, swap, swap.source) for index, row in enumerate(rows) for swap in _swaps(row) if swap.source]
        taped = tuple({component: None for _, swap, _ in swaps for component in swap.components})
        # Rows share a source, unless they go on to reply: it must then follow each of them.
        sources: dict[tuple[int | None, Row], int] = {}
        numbers, first = {}, dict[int, int]()
        for index, swap, source in swaps:
            number = sources.setdefault((index if rows[index].room else None, source), len(sources))
            numbers[index, source] = number
            first[number] = min(first.get(number, OPEN), swap.at.start + swap.shift)
        self._following: list[list[int]] = [[] for _ in rows]
        for (index, _), number in numbers.items():
            self._following[index].append(number)

        self._sources = path.start(
            [
                replace(row, room=0 if owner is None else rows[owner].room, taped=taped, taped_at=range(first[n], OPEN))
                for (owner, row), n in sources.items()
            ]
        )
        self._own = path.start(rows, Sources(self._sources.taps, numbers))
        self.readings, self.taps = self._own.readings, self._own.taps

    def step(self, tokens: Sequence[int], alive: Sequence[int]) -> Tensor:
        fed = {number: token for token, row in zip(tokens, alive, strict=True) for number in self._following[row]}
        if fed:
            self._sources.step(list(fed.values()), list(fed))
        return self._own.step(tokens, alive)


def _swaps(row: Row) -> list[Swap]:
    return [patch for patch in row.patches if isinstance(patch, Swap) and patch.source]
