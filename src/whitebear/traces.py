"""What `whitebear trace` finds, as plain data. The terminal, trace.json and the report all show these."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from whitebear.findings import Figure, Finding, show
from whitebear.interventions import Component

TRACE = "trace"
"""The `experiment` of a trace's trials."""
TEXTS = "texts"
"""The `claim` of a trace of plain pairs."""
Role = Literal["carries", "opposes", "backup", "bias"]


def amount(value: float, unit: str) -> str:
    return f"{value:+z.3f} in cosine" if unit == "cosine" else f"{value:+z.2f} in {unit}"


@dataclass(frozen=True)
class Scores:
    """A component's mean effects, in the trace's unit. One that was not measured is None.

    `removed` is the fall in the measure when it takes its value from the other pass, and has a 95% interval. `added`
    is the rise in the other pass when it takes its value from the affected one. `direct` is `removed` with all later
    components held still. `as_backup` is `removed` once the components that hide behind others are reset too.
    `on_controls` is the mean of removed and added on the control questions.
    A head's `attention` goes from where the measure is read to the trace's `cause`.
    """

    kind: Literal["head", "attention", "mlp", "block"]
    layer: int
    head: int | None = None
    removed: float | None = None
    low: float | None = None
    high: float | None = None
    added: float | None = None
    direct: float | None = None
    as_backup: float | None = None
    on_controls: float | None = None
    removed_at_injection: float | None = None
    removed_at_answer: float | None = None
    added_at_injection: float | None = None
    added_at_answer: float | None = None
    attention: float | None = None
    attention_in_other: float | None = None
    attention_by_token: Sequence[float] | None = None
    role: Role | None = None

    @property
    def component(self) -> Component:
        return Component(self.kind, self.layer, self.head)

    @property
    def name(self) -> str:
        return str(self.component)

    @property
    def size(self) -> float:
        return max(abs(each or 0) for each in (self.removed, self.added, self.as_backup))


@dataclass(frozen=True)
class Overlap:
    """The `effect` on another ability, and the `share` of it that goes when the trace's set is reset."""

    ability: str
    effect: float | None
    unit: str
    says: str
    share: float | None = None
    low: float | None = None
    high: float | None = None
    random: float | None = None

    @property
    def sentence(self) -> str:
        said = f"{self.ability[0].upper()}{self.ability[1:]}: {self.says}."
        if self.share is None or self.effect is None:
            return said
        share = f"{show(self.share)} ({show(self.low)} to {show(self.high)})"
        return (
            f"{said} Of {amount(self.effect, self.unit)}, the set removes {share} and random sets {show(self.random)}."
        )


@dataclass(frozen=True)
class Sample:
    """Replies to one concept: in the affected pass, with the set reset, and in the other pass."""

    concept: str
    affected: str
    reset: str
    other: str


@dataclass(frozen=True)
class Trace:
    """`effect` is the measure in the affected pass, less that in the other. `direct_path` passes through no component.

    `components` are the heads and MLPs, and `layers` each layer's whole attention and its block. They are scored on
    the `concepts`. `smallest_set` names those that carry the effect together. `tokens` are those of the first concept's
    prompt, on which `attention_by_token` was read.
    """

    claim: str
    answer: str
    experiment: str = ""
    layer: int | None = None
    strength: float | None = None
    measure: str = ""
    unit: str = ""
    affected: str = ""
    other: str = ""
    cause: str = ""
    effect: float | None = None
    low: float | None = None
    high: float | None = None
    direct_path: float | None = None
    has_map: bool = False
    concepts: Sequence[str] = ()
    smallest_set: Sequence[str] = ()
    findings: Sequence[Finding] = ()
    overlaps: Sequence[Overlap] = ()
    notes: Sequence[str] = ()
    method: str = ""
    components: Sequence[Scores] = ()
    layers: Sequence[Scores] = ()
    samples: Sequence[Sample] = ()
    tokens: Sequence[str] = ()
    figures: Sequence[Figure] = field(default=(), repr=False)

    @property
    def leading(self) -> list[Scores]:
        """The components that have a role, the largest first."""
        return sorted((each for each in self.components if each.role), key=lambda each: -each.size)

    def __repr__(self) -> str:
        return f"<trace of {self.claim}: {self.answer}>"
