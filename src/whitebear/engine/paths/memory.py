"""The fast path's keys and values, by attention module.

Whatever the store, attention gets keys as [rows, kv heads, d, slots] and values as [rows, kv heads, slots, d].
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import embedding

Pair = tuple[Tensor, Tensor]


class Index:
    """Moved once for all blocks: an index that is still on the host makes an accelerator wait at each use."""

    def __init__(self, numbers: np.ndarray) -> None:
        self._host, self.shape = torch.from_numpy(numbers), torch.Size(numbers.shape)
        self._copies: dict[torch.device, Tensor] = {}

    def beside(self, other: Tensor) -> Tensor:
        if other.device not in self._copies:
            self._copies[other.device] = self._host.to(other.device)
        return self._copies[other.device]


@dataclass
class _Nodes:
    """[nodes, kv heads, d] each. `table` is the node of each row's slots."""

    keys: Tensor
    values: Tensor
    table: Tensor

    def at(self, table: Tensor) -> Pair:
        heads = self.keys.shape[1]
        lines = table[:, None] * heads + torch.arange(heads, device=table.device)[:, None]
        return embedding(lines, self.keys.flatten(0, 1)).mT, embedding(lines, self.values.flatten(0, 1))


@dataclass(frozen=True)
class Places:
    """Where nodes lie in a store of `size`: those of one forward call, those that it has `seen`, and each row's."""

    size: int
    new: Index
    seen: Index
    table: Index


class PromptMemory:
    """Each distinct token state (node) is stored once, however many rows share it."""

    def __init__(self) -> None:
        self.layers: dict[nn.Module, _Nodes] = {}

    def remember(self, places: Places, module: nn.Module, key: Tensor, value: Tensor) -> Pair:
        if module not in self.layers:
            keys, values = (x.new_empty(places.size, *x.shape[1:]) for x in (key, value))
            self.layers[module] = _Nodes(keys, values, places.table.beside(key))
        nodes = self.layers[module]
        nodes.keys.index_copy_(0, places.new.beside(key), key)
        nodes.values.index_copy_(0, places.new.beside(key), value)
        return nodes.at(places.seen.beside(key))

    def take(self) -> Iterator[tuple[nn.Module, Pair]]:
        """A whole copy for each row. The nodes are freed block by block, so the two are never both held."""
        while self.layers:
            module, nodes = self.layers.popitem()
            yield module, nodes.at(nodes.table)


class ReplyMemory:
    """Each row's own slots. They are added a few at a time, so that a step reads whole tensors and little padding.

    Each tensor lies at the front of a buffer that could hold all rows at `most` slots. A CPU pays only for used pages.
    """

    GROWTH = 16

    def __init__(self, prompts: PromptMemory, rows: int, slots: int, most: int) -> None:
        self.rows, self.slots, self.most = rows, slots, most
        self._spare: dict[object, list[Tensor]] = defaultdict(list)
        self.layers = {module: self._padded(pair, rows) for module, pair in prompts.take()}

    def _padded(self, pair: Pair, rows: int) -> Pair:
        """A copy of the first rows, with `slots` slots. Those past a row's end are masked, but must be finite."""

        def padded(old: Tensor, axis: int) -> Tensor:
            had, shape = old.shape[axis], torch.Size([*old.shape[:axis], self.slots, *old.shape[axis + 1 :]])
            size = self.rows * self.most * old[0].numel() // had
            spare = self._spare[size, old.dtype, old.device]
            new = (spare.pop() if spare else old.new_empty(size))[: shape.numel()].view(shape)
            new.narrow(axis, 0, had).copy_(old)
            new.narrow(axis, had, self.slots - had).zero_()
            return new

        return padded(pair[0][:rows], 3), padded(pair[1][:rows], 2)

    def move(self, source: np.ndarray, target: np.ndarray) -> None:
        rows = Index(np.stack([source, target]))
        for pair in self.layers.values():
            for stored in pair:
                old, new = rows.beside(stored)
                stored.index_copy_(0, new, stored.index_select(0, old))

    def reserve(self, rows: int, slots: int) -> None:
        """Growing also frees the places of the rows that have finished."""
        if slots <= self.slots:
            return
        self.slots = min(slots + -slots % self.GROWTH, self.most)
        for module, pair in self.layers.items():
            self.layers[module] = self._padded(pair, rows)
            # The next block moves into these buffers: fresh memory would cost a CPU several times as much as the copy.
            for old in pair:
                buffer = old.new_empty(0).set_(old.untyped_storage())
                self._spare[len(buffer), old.dtype, old.device].append(buffer)

    def remember(self, places: Index, module: nn.Module, key: Tensor, value: Tensor) -> Pair:
        """Store one token for each of the first rows. `places` is (row, slot)."""
        row, slot = places.beside(key)
        keys, values = (stored[: len(key)] for stored in self.layers[module])
        keys[row, :, :, slot] = key
        values[row, :, slot] = value
        return keys, values
