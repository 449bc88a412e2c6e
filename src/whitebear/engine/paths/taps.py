"""Hooks that patch a batch's components and tape their values, on any path.

A batch goes through the model in passes: its prompts, and then each step of its replies. The rows that it takes values
from are a batch of their own, which is always one pass ahead.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np
import torch
from torch import Tensor

from whitebear.engine.model.residual import Network, Visit
from whitebear.engine.paths.rows import Removal, Row, Swap
from whitebear.interventions import Component

Site = tuple[str, int]
"""Where one hook goes: `attention`, `mlp` or `block`, and the layer."""
Locate = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From rows and positions to their places among a forward call's tokens. One that is not in the call is negative."""
ZERO = -1
"""The place on a tape that holds zeros."""


@dataclass(frozen=True)
class Sources:
    """The taps of the batch that values are taken from, and there the number of each (row, source)."""

    taps: "Taps"
    numbers: Mapping[tuple[int, Row], int]


@dataclass(frozen=True)
class Change:
    """One patch of each of some rows, at one site. Each column of `entries` is (row, position, part, place).

    A part is a head. The place is on the sources' tape; or, for removals, in `directions`.
    """

    entries: np.ndarray
    directions: Tensor | None


class Taps:
    def __init__(self, network: Network, rows: Sequence[Row], sources: Sources | None = None) -> None:
        self.network, self.rows, self.sources = network, rows, sources
        self._taped_sites = {site for row in rows for site in _parts(row.taped, self._heads)}
        self._changes: dict[Site, list[Change]] = {}
        self.is_idle = not (self._taped_sites or any(row.patches for row in rows))

    @property
    def _heads(self) -> int:
        return self.network.heads or 1

    def begin(self, windows: Mapping[int, range]) -> None:
        """Start a pass, which computes these positions of these rows."""
        if self.is_idle:
            return
        self._taped = [_common(row.taped_at, windows.get(index, range(0))) for index, row in enumerate(self.rows)]
        self._first_place = np.cumsum([0, *map(len, self._taped)])
        self._tape: dict[Site, Tensor] = {}
        self._changes = self._plan(windows)

    def _places(self, row: int, positions: np.ndarray) -> np.ndarray:
        return self._first_place[row] + positions - self._taped[row].start

    def value(self, row: int, component: Component) -> Tensor:
        """[taped positions, size], in the latest pass."""
        ((site, _),) = _parts((component,), self._heads).items()
        taped = self._tape[site][self._first_place[row] : self._first_place[row + 1]].float()
        return taped if component.head is None else taped.unflatten(1, (self._heads, -1))[:, component.head]

    def _plan(self, windows: Mapping[int, range]) -> dict[Site, list[Change]]:
        """A row's first patch goes with other rows' first, so that a later one still has the last word."""
        entries: dict[tuple[int, bool, Site], list[np.ndarray]] = defaultdict(list)
        directions: list[Tensor] = []
        for index, window in windows.items():
            for turn, patch in enumerate(self.rows[index].patches):
                if not (at := _common(patch.at, window)):
                    continue
                positions = np.arange(at.start, at.stop)
                if isinstance(patch, Removal):
                    places = np.full(len(at), len(directions))
                    directions.append(patch.direction)
                else:
                    places = self._source_places(index, patch, positions)
                for site, parts in _parts(patch.components, self._heads).items():
                    columns = np.empty((4, len(parts), len(at)), np.int64)
                    columns[0], columns[1], columns[2], columns[3] = index, positions, parts[:, None], places
                    entries[turn, isinstance(patch, Removal), site].append(columns.reshape(4, -1))
        changes, stacked = defaultdict(list), torch.stack(directions) if directions else None
        for (_, removes, site), found in sorted(entries.items()):
            changes[site].append(Change(np.concatenate(found, 1), stacked if removes else None))
        return dict(changes)

    def _source_places(self, row: int, swap: Swap, positions: np.ndarray) -> np.ndarray:
        if swap.source is None:
            return np.full(len(positions), ZERO)
        assert self.sources
        return self.sources.taps._places(self.sources.numbers[row, swap.source], positions + swap.shift)

    @property
    def layers(self) -> set[int]:
        """The blocks whose outputs it must visit."""
        return {layer for kind, layer in (*self._taped_sites, *self._changes) if kind == "block"}

    @contextmanager
    def hooked(self, locate: Locate) -> Iterator[Visit]:
        """For one forward call. The path calls what this gives on each of `layers`, once it has made its edits."""
        with ExitStack() as hooks:
            for kind, layer in {*self._taped_sites, *self._changes}:
                tap = partial(self._tap, (kind, layer), locate)
                if kind == "attention":
                    hooks.enter_context(self.network.sublayers[layer].hook_heads(tap))
                elif kind == "mlp":
                    hooks.enter_context(self.network.sublayers[layer].hook_mlp(tap))
            yield lambda layer, hidden: self._tap(("block", layer), locate, hidden)

    def _tap(self, site: Site, locate: Locate, given: Tensor) -> Tensor:
        if site not in self._changes and site not in self._taped_sites:
            return given
        values = given.flatten(0, -2)
        if site in self._changes:
            values = values.clone(memory_format=torch.contiguous_format)
        for change in self._changes.get(site, ()):
            self._apply(change, site, locate, values)
        if site in self._taped_sites:
            self._record(site, locate, values)
        return values.view(given.shape)

    def _apply(self, change: Change, site: Site, locate: Locate, values: Tensor) -> None:
        rows, positions, parts, places = change.entries
        tokens = locate(rows, positions)
        token, part, place = torch.from_numpy(np.stack([tokens, parts, places])[:, tokens >= 0]).to(values.device)
        if change.directions is not None:
            old, direction = values[token].float(), change.directions.to(values.device)[place]
            values[token] = (old - (old * direction).sum(-1, keepdim=True) * direction).to(values.dtype)
            return
        tape = self.sources.taps._tape.get(site) if self.sources else None
        tape = values.new_zeros(1, values.shape[1]) if tape is None else tape
        split = (self._heads if site[0] == "attention" else 1, -1)
        values.unflatten(1, split)[token, part] = tape.unflatten(1, split)[place, part]

    def _record(self, site: Site, locate: Locate, values: Tensor) -> None:
        if site not in self._tape:
            self._tape[site] = values.new_zeros(self._first_place[-1] + 1, values.shape[1])
        rows = np.repeat(np.arange(len(self.rows)), np.diff(self._first_place))
        tokens = locate(rows, np.array([position for at in self._taped for position in at], np.int64))
        places = np.flatnonzero(tokens >= 0)
        place, token = torch.from_numpy(np.stack([places, tokens[places]])).to(values.device)
        self._tape[site][place] = values[token]


@lru_cache(4096)
def _parts(components: tuple[Component, ...], heads: int) -> dict[Site, np.ndarray]:
    """By site, which of its parts these are. Only attention has more than one."""
    found: dict[Site, set[int]] = defaultdict(set)
    for kind, layer, head in components:
        if kind == "attention":
            found[kind, layer].update(range(heads))
        else:
            found["attention" if kind == "head" else kind, layer].add(head or 0)
    return {site: np.array(sorted(parts)) for site, parts in found.items()}


def _common(a: range, b: range) -> range:
    return range(max(a.start, b.start), min(a.stop, b.stop))
