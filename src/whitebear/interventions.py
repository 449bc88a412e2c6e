"""What a trial may do to the model: add a vector, project one out, or patch components."""

import re
from dataclasses import dataclass
from typing import Literal, NamedTuple

from whitebear.conversation import Conversation
from whitebear.errors import InputError

ANSWER = "the answer's position"
"""A span that every prompt has: its last token, and the reply."""


@dataclass(frozen=True, slots=True)
class Injection:
    """Add `strength × vectors[vector][layer]` to the output of block `layer`, on the tokens of `span`."""

    vector: str
    layer: int
    strength: float
    span: str = "inject"

    def __post_init__(self) -> None:
        # 4 and 4.0 must give the same trial id.
        object.__setattr__(self, "layer", int(self.layer))
        object.__setattr__(self, "strength", float(self.strength))


@dataclass(frozen=True)
class Projection:
    """Take the direction of `vectors[vector][layer]` out of block `layer`'s output, on `span` or on every token."""

    vector: str
    layer: int
    span: str | None = None


class Component(NamedTuple):
    """A head is its slice of the output projection's input, and `attention` is all of a layer's heads.

    An MLP and a block are their outputs. A block's is taken after any injection there.
    """

    kind: Literal["head", "attention", "mlp", "block"]
    layer: int
    head: int | None = None

    @classmethod
    def parse(cls, name: str) -> "Component":
        """From a name such as 9.6, mlp9, attention9 or block9."""
        if found := re.fullmatch(r"\s*(?:head\s*)?(\d{1,6})\.(\d{1,6})\s*", name, re.IGNORECASE):
            return cls("head", int(found[1]), int(found[2]))
        for kind in ("attention", "mlp", "block"):
            if found := re.fullmatch(rf"\s*{kind}\s*(\d{{1,6}})\s*", name, re.IGNORECASE):
                return cls(kind, int(found[1]))
        raise InputError(f"{name!r} is no component. Write LAYER.HEAD, as in 9.6; or mlp9, attention9 or block9.")

    def __str__(self) -> str:
        if self.kind == "head":
            return f"head {self.layer}.{self.head}"
        return f"{'MLP' if self.kind == 'mlp' else self.kind} {self.layer}"

    def require_within(self, layers: int, heads: int | None) -> None:
        if not 0 <= self.layer < layers:
            raise InputError(f"there is no {self}: this model has layers 0-{layers - 1}.")
        if self.kind == "head" and heads and self.head not in range(heads):
            raise InputError(f"there is no {self}: this model's layers have heads 0-{heads - 1}.")


@dataclass(frozen=True)
class Paired:
    """Another pass, with these `injections` alone. Along a reply, it is fed the tokens that the trial samples.

    It reads the trial's conversation, unless it has its own.
    """

    injections: tuple[Injection, ...] = ()
    conversation: Conversation | None = None


@dataclass(frozen=True)
class Patch:
    """Set `components` to their values in the pass `to`, or with None to zero. On `span`, or on every token.

    The span must have as many tokens in both passes. It may start at different positions.
    """

    components: tuple[Component, ...]
    to: Paired | None
    span: str | None = None
