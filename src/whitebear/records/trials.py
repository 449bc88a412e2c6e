"""What an experiment asks of the engine."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from whitebear.conversation import Conversation
from whitebear.interventions import ANSWER, Component, Injection, Paired, Patch, Projection
from whitebear.records.readouts import Readout

CONTINUED = "+"


def base_of(name: str) -> str:
    """The concept behind a vector's name, such as dust for random:dust."""
    return name.rpartition(":")[2]


class Cell(NamedTuple):
    """One layer and strength."""

    layer: int
    strength: float

    def inject(self, vector: str, span: str = "inject") -> tuple[Injection, ...]:
        return _injections(vector, self.layer, self.strength, span)

    def __str__(self) -> str:
        return f"layer {self.layer}, strength {self.strength:g}"


@lru_cache(4096)
def _injections(vector: str, layer: int, strength: float, span: str) -> tuple[Injection, ...]:
    """One copy for all repeats keeps a million trials small."""
    return (Injection(vector, layer, strength, span),)


@dataclass(frozen=True, slots=True)
class Trial:
    """One conversation, what is injected into it and what is read out.

    `concept` is what the reply is graded against. Trials that are otherwise equal differ in `repeat`.
    `tags` are the experiment's own labels, such as which wording was used; they come back as columns.
    `patches` apply in order, after the injections.
    """

    arm: str
    concept: str | None
    conversation: Conversation
    readout: Readout
    injections: tuple[Injection, ...] = ()
    repeat: int = 0
    tags: Mapping[str, str | int | float] = field(default_factory=dict)
    patches: tuple[Patch | Projection, ...] = ()

    @property
    def paired(self) -> list[Paired]:
        """The other passes that its patches take values from."""
        return list(dict.fromkeys(each.to for each in self.patches if isinstance(each, Patch) and each.to))

    @property
    def components(self) -> list[Component]:
        """Those that it patches or reads."""
        found = list(self.readout.read_components)
        for each in self.patches:
            found += each.components if isinstance(each, Patch) else [Component("block", each.layer)]
        return found

    @property
    def intervened_with(self) -> tuple[str, ...]:
        """The vectors that it or a paired pass injects, or that it projects out."""
        injections = [*self.injections, *(each for paired in self.paired for each in paired.injections)]
        projected = [each.vector for each in self.patches if isinstance(each, Projection)]
        return (*(injection.vector for injection in injections), *projected)

    @property
    def vector_names(self) -> tuple[str, ...]:
        return (*self.intervened_with, *self.readout.vector_names)

    @property
    def span_names(self) -> list[str]:
        """The marked spans that are injected, then any that are patched or read."""
        spans = [*(each.span for each in self.injections), *(each.span for each in self.patches)]
        return [span for span in (*spans, self.readout.read_span) if span and span != ANSWER]


@dataclass(frozen=True, slots=True)
class Job:
    """A trial with its id. Each time that a reply is continued, its id gains a CONTINUED."""

    id: str
    trial: Trial

    @property
    def seed(self) -> str:
        """Of its random stream, which a continued reply keeps."""
        return self.id.rstrip(CONTINUED)
