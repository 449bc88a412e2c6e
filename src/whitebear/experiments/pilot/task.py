"""What a model must be able to do before a null means anything, and how one set-up fared at it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from whitebear.lab import Lab
from whitebear.lab.set_up import SetUp
from whitebear.records import Trial
from whitebear.stats import Interval


@dataclass(frozen=True)
class Precondition:
    """`rate` must be at `least`. It gets one set-up's rows and its temperature; so does `says`, which states it."""

    rate: Callable[[pd.DataFrame, float], Interval]
    least: float
    says: Callable[[pd.DataFrame, float], str]


@dataclass(frozen=True)
class Task:
    """`trials` makes the pilot's trials for some words. `prompts` names the wording that `fallbacks` could replace.

    An adapter may have been `taught` the main wording, and report under no other. A pilot, which injects nothing,
    could not see that.
    """

    name: str
    trials: Callable[[Lab, Sequence[str]], Iterable[Trial]]
    preconditions: Sequence[Precondition]
    prompts: Sequence[str]
    fallbacks: str = "fallbacks"
    sampled: bool = True
    taught: bool = False


class Tried:
    """What one set-up gave on `size` words. It is seen to fail by an interval at the error rate `alpha`."""

    def __init__(self, set_up: SetUp, size: int, rows: pd.DataFrame, task: Task, alpha: float) -> None:
        self.set_up, self.size, self.rows, self._alpha = set_up, size, rows, alpha
        self.rates = {each: each.rate(rows, set_up.temperature) for each in task.preconditions}

    def meets(self, each: Precondition, margin: float = 0.0) -> bool:
        return self.rates[each].estimate >= each.least + margin

    def fails(self, each: Precondition) -> bool:
        return self.rates[each].at(self._alpha)[1] < each.least

    def has_margin(self, margin: float) -> bool:
        return all(self.meets(each, margin) for each in self.rates)

    @cached_property
    def fails_any(self) -> bool:
        return any(map(self.fails, self.rates))

    @cached_property
    def passes(self) -> list[bool]:
        return [self.meets(each) for each in self.rates]

    @cached_property
    def score(self) -> float:
        return sum(rate.estimate for rate in self.rates.values() if rate.measured)

    def says(self, each: Precondition) -> str:
        return each.says(self.rows, self.set_up.temperature)
