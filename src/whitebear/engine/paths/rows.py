"""What a forward path computes: rows of token ids with edits, and what is read from each."""

import sys
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor

from whitebear.engine.sharing import common_length
from whitebear.interventions import Component

OPEN = sys.maxsize
"""The end of a range of positions that runs on through the reply."""


@dataclass(frozen=True)
class Edit:
    """Add `delta` to block `layer`'s output at positions [start, end); end None runs on through the reply.

    Edits with the same `name` have the same delta.
    """

    name: tuple[str, float]
    layer: int
    start: int
    end: int | None
    delta: Tensor = field(compare=False)


@dataclass(frozen=True)
class Swap:
    """Set `components` at the positions `at` to their values in `source`, `shift` positions on; or to zero.

    Swaps with the same `name` set the same values, after the same tokens.
    """

    name: Hashable = field(compare=False)
    components: tuple[Component, ...]
    at: range
    source: "Row | None" = None
    shift: int = 0


@dataclass(frozen=True)
class Removal:
    """Take the unit vector `direction` out of the one block's output, at the positions `at`."""

    name: Hashable
    components: tuple[Component]
    at: range
    direction: Tensor = field(compare=False)


@dataclass(frozen=True)
class Row:
    """`logits_at` and `read_at` are the positions whose logits and residual are wanted; `room` is for a reply.

    `patches` follow the edits, in order. The values of the components `taped` are kept, at `taped_at`.
    """

    ids: tuple[int, ...]
    edits: tuple[Edit, ...] = ()
    logits_at: range = range(0)
    read_at: range = range(0)
    room: int = 0
    patches: tuple[Swap | Removal, ...] = ()
    taped: tuple[Component, ...] = ()
    taped_at: range = range(0)

    def followed_by(self, ids: tuple[int, ...]) -> "Row":
        """The rows that it takes values from get these tokens too."""
        if not ids:
            return self
        patches = tuple(
            replace(each, source=each.source.followed_by(ids)) if isinstance(each, Swap) and each.source else each
            for each in self.patches
        )
        return replace(self, ids=self.ids + ids, patches=patches)


@dataclass
class Reading:
    """Float32. `logits` is [logits_at, vocabulary]; `residual` is [layers, read_at, width], after any edit.

    `norm` is the residual's median norm, before the edit, on the prompt tokens of the row's first edit.
    `taped` is [taped_at, size], by the component's name.
    """

    logits: Tensor
    residual: Tensor
    norm: float | None = None
    taped: dict[str, Tensor] = field(default_factory=dict)


def shared_prefix(rows: Sequence[Row]) -> tuple[int, ...]:
    """The opening tokens that all rows have, and that none edits or reads."""
    starts = [common_length(row.ids for row in rows)]
    for row in rows:
        starts += [edit.start for edit in row.edits]
        touched = (row.logits_at, row.read_at, row.taped_at, *(patch.at for patch in row.patches))
        starts += [positions.start for positions in touched if positions]
        starts.append(len(row.ids) - 1)
    return rows[0].ids[: min(starts)]


def reply_deltas(rows: Sequence[Row]) -> dict[int, Tensor]:
    """By layer, [rows, width]: what is added to every token of each row's reply."""
    deltas: dict[int, Tensor] = {}
    for index, row in enumerate(rows):
        for edit in row.edits:
            if edit.end is None:
                if edit.layer not in deltas:
                    deltas[edit.layer] = edit.delta.new_zeros(len(rows), len(edit.delta))
                deltas[edit.layer][index] += edit.delta
    return deltas


def add(hidden: Tensor, delta: Tensor) -> Tensor:
    """Sum in float32 and round once, so that a half-precision model loses as little of the edit as it can."""
    return (hidden + delta.to(hidden.device)).to(hidden.dtype)


def median_norm(hidden: Tensor) -> float | None:
    # The median, because the first token's norm is often hundreds of times the others'.
    return float(torch.linalg.vector_norm(hidden.float(), dim=-1).median()) if len(hidden) else None
