"""A pair of passes with a measure, and the trials that patch one pass with values from the other."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from whitebear.conversation import Conversation
from whitebear.digests import digest
from whitebear.interventions import ANSWER, Component, Injection, Paired, Patch
from whitebear.lab.bench import Bench
from whitebear.lab.jobs import job_of
from whitebear.lab.table import table_of
from whitebear.records import Readout, Trial
from whitebear.traces import TRACE

if TYPE_CHECKING:
    from whitebear.engine.chat import Chat

Components = tuple[Component, ...]
Score = Callable[[Any], float]
"""From a trial's row in the lab's table to its measure, which is NaN if unknown."""


@dataclass(frozen=True)
class Pass:
    conversation: Conversation
    injections: tuple[Injection, ...] = ()

    def paired_with(self, own: "Pass") -> Paired:
        return Paired(self.injections, None if self.conversation == own.conversation else self.conversation)


@dataclass(frozen=True)
class Contrast:
    """The effect is the `score` in the `affected` pass, less that in the `other`.

    Patches cover every position; or only `span`, if the passes line up nowhere else. They differ on the span `cause`.
    The components `without` are reset throughout, so that they are no part of the effect.
    """

    concept: str
    affected: Pass
    other: Pass
    readout: Readout
    score: Score
    span: str | None = None
    cause: str | None = None
    repeat: int = 0
    without: Components = ()

    @property
    def read_at(self) -> str:
        return self.span or ANSWER

    def trial(self, arm: str, own: Pass, *patches: Patch) -> Trial:
        return Trial(arm, self.concept, own.conversation, self.readout, own.injections, self.repeat, patches=patches)

    def removing(self, components: Components) -> Trial:
        components = (*self.without, *components)
        if not components:
            return self.trial("affected", self.affected)
        return self.trial("removed", self.affected, Patch(components, self.other.paired_with(self.affected), self.span))

    def adding(self, components: Components) -> Trial:
        if not components:
            return self.trial("other", self.other)
        return self.trial("added", self.other, Patch(components, self.affected.paired_with(self.other), self.span))

    def removing_directly(self, component: Component, top: int) -> Trial:
        """All that comes after it, up to the layer `top`, keeps its value. So only its own writing is missed."""
        later = everything(range(component.layer + 1, top + 1))
        later = later if component.kind == "mlp" else (Component("mlp", component.layer), *later)
        held = Patch(later, self.affected.paired_with(self.affected), self.read_at)
        reset = Patch((component,), self.other.paired_with(self.affected), self.read_at)
        return self.trial("direct", self.affected, reset, held)


def everything(layers: Iterable[int]) -> Components:
    return tuple(each for layer in layers for each in (Component("attention", layer), Component("mlp", layer)))


def log_odds(right: int = 0) -> Score:
    """Of one of the answers, against the others together."""
    return lambda row: row.answers[right] - float(logsumexp(np.delete(row.answers, right)))


class Patcher:
    """Runs a trace's trials on a bench. Each method gives a value for each contrast, indexed by its concept."""

    def __init__(self, bench: Bench, chat: "Chat", fixed: Any, name: str) -> None:
        self.bench, self.chat, self.name, self.stage = bench, chat, name, "effect"
        # The stage is no part of an id, so no trial runs twice.
        self._salt = digest(fixed, TRACE)

    def ids(self, trials: Iterable[Trial]) -> list[str]:
        return list(dict.fromkeys(job_of(trial, self._salt).id for trial in trials))

    def rows(self, trials: Sequence[Trial]) -> list[Any]:
        jobs = [job_of(trial, self._salt) for trial in trials]
        pages = self.bench.rows(TRACE, f"{self.name}: {self.stage}", list({job.id: job for job in jobs}.values()))
        found = {row.id: row for page in pages for row in table_of(page).itertuples()}
        return [found[job.id] for job in jobs]

    def scores(self, contrasts: Sequence[Contrast], *makers: Callable[[Contrast], Trial]) -> pd.DataFrame:
        """A column for each way of making a trial."""
        rows = iter(self.rows([make(contrast) for contrast in contrasts for make in makers]))
        values = [[contrast.score(next(rows)) for _ in makers] for contrast in contrasts]
        return pd.DataFrame(values, [contrast.concept for contrast in contrasts], range(len(makers)), float)

    def changes(
        self, contrasts: Sequence[Contrast], make: Callable[[Contrast, Any], Trial], ways: Sequence[Any]
    ) -> pd.DataFrame:
        """[concept, way]: how far each of these trials is from the one that `make` gives for no components."""
        makers = [lambda contrast, way=way: make(contrast, way) for way in [(), *ways]]
        scores = self.scores(contrasts, *makers).groupby(level=0, sort=False).mean()
        return scores.drop(columns=0).sub(scores[0], axis=0).set_axis(range(len(ways)), axis=1)

    def effect(self, contrasts: Sequence[Contrast]) -> pd.Series:
        scores = self.scores(contrasts, lambda each: each.removing(()), lambda each: each.adding(()))
        return (scores[0] - scores[1]).groupby(level=0, sort=False).mean()

    def removed(self, contrasts: Sequence[Contrast], sets: Sequence[Components]) -> pd.DataFrame:
        return -self.changes(contrasts, Contrast.removing, sets)

    def added(self, contrasts: Sequence[Contrast], sets: Sequence[Components]) -> pd.DataFrame:
        return self.changes(contrasts, Contrast.adding, sets)

    def direct(self, contrasts: Sequence[Contrast], components: Sequence[Component], top: int) -> pd.DataFrame:
        def make(contrast: Contrast, way: Components) -> Trial:
            return contrast.removing_directly(way[0], top) if way else contrast.removing(())

        return -self.changes(contrasts, make, [(each,) for each in components])


def at_answer(contrasts: Iterable[Contrast]) -> list[Contrast]:
    return [replace(each, span=each.read_at) for each in contrasts]


def at_injection(contrasts: Iterable[Contrast]) -> list[Contrast]:
    """Those that have such a span, and can be patched on it."""
    return [replace(each, span=each.cause) for each in contrasts if each.cause and not each.span]
