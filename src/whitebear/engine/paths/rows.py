"""What a forward path computes: rows of token ids with edits, and what is read from each."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

import torch
from torch import Tensor

from whitebear.engine.sharing import common_length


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
class Row:
    """`logits_at` and `read_at` are the positions whose logits and residual are wanted; `room` is for a reply."""

    ids: tuple[int, ...]
    edits: tuple[Edit, ...] = ()
    logits_at: range = range(0)
    read_at: range = range(0)
    room: int = 0


@dataclass
class Reading:
    """Float32. `logits` is [logits_at, vocabulary]; `residual` is [layers, read_at, width], after any edit.

    `norm` is the residual's median norm, before the edit, on the prompt tokens of the row's first edit.
    """

    logits: Tensor
    residual: Tensor
    norm: float | None = None


class Batch(Protocol):
    """Rows that have been read up to the end of their prompts."""

    readings: list[Reading]

    def step(self, tokens: Sequence[int], alive: Sequence[int]) -> Tensor:
        """Append one token to each row in `alive`, drop the other rows for good, and give [alive, vocabulary].

        These logits may be in the model's own dtype.
        """


def shared_prefix(rows: Sequence[Row]) -> tuple[int, ...]:
    """The opening tokens that all rows have, and that none edits or reads."""
    starts = [common_length(row.ids for row in rows)]
    for row in rows:
        starts += [edit.start for edit in row.edits]
        starts += [wanted.start for wanted in (row.logits_at, row.read_at) if wanted]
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
