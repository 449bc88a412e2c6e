"""The size of a part of an experiment at one look."""

from collections.abc import Sequence
from dataclasses import dataclass

from whitebear.settings import Settings


@dataclass(frozen=True)
class Look:
    """Its trials hold those of the looks before it. `times` multiplies the repeats; `index` counts from 0."""

    settings: Settings
    concepts: list[str]
    times: int = 1
    index: int = 0

    @property
    def size(self) -> int:
        return len(self.concepts) * self.times

    def repeats(self, default: int) -> range:
        return range(self.settings.samples or default * self.times)

    def controls(self, default: int, repeats: int) -> range:
        """A difference is no surer than its smaller side, so later looks have as many as there are injected trials."""
        injected = len(self.concepts) * len(self.repeats(repeats))
        return range(self.settings.controls or (max(default, injected) if self.index else default))


def grown(settings: Settings, first: Sequence[str], reserve: Sequence[str], size: int, index: int) -> Look:
    """`size` times as large as on the `first` concepts. A concept tells more than a repeat, so it goes first."""
    wanted = size * len(first)
    concepts = [*first, *reserve[: wanted - len(first)]]
    times = 1 if settings.samples or not concepts else round(wanted / len(concepts))
    return Look(settings, concepts, times, index)
