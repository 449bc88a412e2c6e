"""What a trace is asked to explain."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from whitebear.tracing.contrasts import Components, Contrast, Score

LOG_ODDS = "log-odds"


@dataclass(frozen=True)
class Ability:
    """`make` gives a concept's contrasts. They can differ only at the `layers`. A mean effect under `least` is none."""

    name: str
    make: Callable[[str], Sequence[Contrast]]
    layers: range
    unit: str = LOG_ODDS
    least: float = 0.05

    def of(self, concepts: Iterable[str]) -> list[Contrast]:
        return [contrast for concept in concepts for contrast in self.make(concept)]

    def without(self, components: Components) -> "Ability":
        return replace(self, make=lambda concept: [replace(each, without=components) for each in self.make(concept)])


@dataclass(frozen=True)
class Behaviour:
    """An ability whose contrasts sample replies. A reply that `is_whole` scores 1, and shows that nothing broke."""

    ability: Ability
    is_whole: Score
    whole: str = "are coherent"


@dataclass(frozen=True)
class Guess:
    """A mechanism to test. docs/trace.md gives the rule of each kind.

    `apart`, `mutually apart`, `same` and `same heads` set the traced ability against `other`. `attention` is about the
    heads that attend from the span `queries` to the contrasts' cause.
    """

    claim: str
    question: str
    kind: Literal["apart", "mutually apart", "same", "same heads", "attention"]
    other: Ability | None = None
    queries: str | None = None


@dataclass(frozen=True)
class Study:
    """`measure`, `affected`, `other` and `cause` describe the ability's contrasts.

    A component that moves the `controls` as much as the ability is a bias. The smallest set is also tried on
    `others`, and on what `should_stay` as it is.
    """

    claim: str
    ability: Ability
    measure: str
    choosing: Sequence[str]
    confirming: Sequence[str]
    affected: str = "injected"
    other: str = "nothing injected"
    cause: str = "the injected tokens"
    controls: Ability | None = None
    others: Sequence[Ability] = ()
    should_stay: Sequence[Ability] = ()
    guesses: Sequence[Guess] = ()
    behaviour: Behaviour | None = None
    units: str = "concepts"
    notes: Sequence[str] = ()
