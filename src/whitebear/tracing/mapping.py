"""Scores the layers, then groups of heads, then the heads that matter. Every score is an exact patch."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from math import ceil, sqrt
from typing import Any

import numpy as np
import pandas as pd

from whitebear import stats
from whitebear.claims import AS_MUCH
from whitebear.interventions import Component
from whitebear.records import Attends
from whitebear.traces import Role, Scores
from whitebear.tracing.contrasts import Components, Contrast, Patcher, at_answer, at_injection, everything
from whitebear.tracing.study import Ability

SCREENING = 4
"""The concepts on which groups of heads, and the control questions, are patched."""
SINGLES, BACKUPS, CANDIDATES, LEADING = 64, 16, 32, 12
"""The most heads that are patched by themselves, and as backups. The most components that may enter the smallest set,
and that are patched apart at the injection and at the answer."""
FAINT, MATTERS, HIDDEN = 0.01, 0.05, 0.25
"""Shares of the effect: under which a component is no candidate, from which it has a role, and by which adding it
must beat removing it for a backup to be sought."""


class Map:
    """Making one scores every MLP and the heads that matter; with `every`, all heads.

    `removed` and `added` are [concept, component]. `notes` has each component's further fields of Scores.
    """

    def __init__(self, patcher: Patcher, ability: Ability, concepts: Sequence[str], heads: int, every: bool) -> None:
        self.patcher, self.ability, self.heads = patcher, ability, heads
        self.contrasts, self._few = ability.of(concepts), ability.of(concepts[:SCREENING])
        self.effect = patcher.effect(self.contrasts)
        self.notes: dict[Component, dict[str, Any]] = defaultdict(dict)
        self.removed: dict[Component, pd.Series] = {}
        self.added: dict[Component, pd.Series] = {}

        patcher.stage = "layers"
        self.patch(everything(ability.layers))
        patcher.stage = "groups"
        chosen = self._heads_in(ability.layers) if every else self._screened(ability.layers, self._both_ways, SINGLES)
        patcher.stage = "heads"
        self.patch(chosen)

    def patch(self, components: Sequence[Component]) -> None:
        sets = [(each,) for each in components]
        for table, found in ((self.removed, self.patcher.removed), (self.added, self.patcher.added)):
            table.update(zip(components, (column for _, column in found(self.contrasts, sets).items()), strict=True))

    @property
    def singles(self) -> list[Component]:
        return [each for each in self.removed if each.kind != "attention"]

    def _heads_in(self, layers: Sequence[int]) -> list[Component]:
        return [Component("head", layer, head) for layer in layers for head in range(self.heads)]

    def _both_ways(self, sets: Sequence[Components]) -> np.ndarray:
        ways = (self.patcher.removed(self._few, sets), self.patcher.added(self._few, sets))
        return np.maximum(*(way.mean().abs().to_numpy() for way in ways))

    def _screened(
        self, layers: Sequence[int], size_of: Callable[[Sequence[Components]], np.ndarray], most: int
    ) -> list[Component]:
        """The heads whose groups move the measure most.

        A layer's heads lie in a grid, whose rows and columns are the groups. Two heads that cancel share at most one.
        """
        heads, side = self._heads_in(layers), ceil(sqrt(self.heads))
        if len(heads) <= most:
            return heads
        groups = defaultdict(list)
        for each in heads:
            row, column = divmod(each.head or 0, side)
            groups[each.layer, "row", row].append(each)
            groups[each.layer, "column", column].append(each)
        sizes = defaultdict(list)
        for group, size in zip(groups.values(), size_of(list(map(tuple, groups.values()))), strict=True):
            for each in group:
                sizes[each].append(size)
        # A head that matters shows in both of its groups, so the lesser counts most.
        return sorted(sorted(heads, key=lambda each: -3 * min(sizes[each]) - max(sizes[each]))[:most])

    def _share(self, values: pd.Series) -> float:
        return float(values.mean() / self.effect[values.index].mean())

    def weight(self, component: Component, concepts: Sequence[str]) -> float:
        """Its share of the effect, as the mean of removing it and adding it. A backup's is half of what it restores."""
        both = self._share((self.removed[component] + self.added[component])[concepts]) / 2
        backup = self.notes[component].get("as_backup")
        return max(both, backup[concepts].mean() / self.effect[concepts].mean() / 2) if backup is not None else both

    def candidates(self, concepts: Sequence[str]) -> list[Component]:
        weights = {each: self.weight(each, list(concepts)) for each in self.singles}
        return sorted((each for each in weights if weights[each] >= FAINT), key=lambda each: -weights[each])[
            :CANDIDATES
        ]

    def find_backups(self, concepts: Sequence[str]) -> None:
        """A backup is silent until what it backs up is gone, so that shows only as a lead of adding over removing."""
        patcher, concepts = self.patcher, list(concepts)
        hidden = tuple(e for e in self.singles if self._share((self.added[e] - self.removed[e])[concepts]) >= HIDDEN)
        if not hidden:
            return
        patcher.stage = "backups"
        above = [layer for layer in self.ability.layers if layer >= min(each.layer for each in hidden)]

        def beyond(contrasts: Sequence[Contrast], sets: Sequence[Components]) -> pd.DataFrame:
            found = patcher.removed(contrasts, [hidden, *(hidden + each for each in sets)])
            return found.drop(columns=0).sub(found[0], axis=0)

        def woken(sets: Sequence[Components]) -> np.ndarray:
            alone = [tuple(each for each in group if each not in hidden) for group in sets]
            gain = beyond(self._few, alone).mean().to_numpy() - patcher.removed(self._few, alone).mean().to_numpy()
            return np.maximum(gain * np.sign(self.effect.mean()), 0)

        heads = self._screened(above, woken, BACKUPS)
        suspects = [each for each in (*heads, *(Component("mlp", layer) for layer in above)) if each not in hidden]
        self.patch([each for each in suspects if each not in self.removed])
        for each, (_, values) in zip(suspects, beyond(self.contrasts, [(e,) for e in suspects]).items(), strict=True):
            self.notes[each]["as_backup"] = values

    def find_bias(self, controls: Ability, concepts: Sequence[str]) -> Components:
        """The candidates that move the control questions about as much."""
        self.patcher.stage = "control questions"
        candidates, few = self.candidates(concepts), list(concepts[:SCREENING])
        contrasts, sets = controls.of(few), [(each,) for each in candidates]
        moved = (self.patcher.removed(contrasts, sets) + self.patcher.added(contrasts, sets)).mean() / 2
        for each, value in zip(candidates, moved, strict=True):
            own = max(self.weight(each, few), self.weight(each, list(concepts)))
            is_bias = value / self.effect.mean() >= AS_MUCH * own
            self.notes[each] |= {"on_controls": value} | ({"role": "bias"} if is_bias else {})
        return tuple(each for each in candidates if self.notes[each].get("role") == "bias")

    def describe(self) -> None:
        """Each component's direct effect; and for the leading ones, where they act."""
        self.patcher.stage = "direct effects"
        singles = self.singles
        self._note("direct", singles, self.patcher.direct(self.contrasts, singles, self.ability.layers[-1]))
        self.patcher.stage = "positions"
        is_split = not self.contrasts[0].span  # else every patch was on the one span already
        leading = sorted(singles, key=lambda each: -self.scores(each).size)[: LEADING * is_split]
        for component, fields in by_position(self.patcher, self.contrasts, leading).items():
            self.notes[component] |= fields

    def read_attention(self) -> None:
        patcher, first = self.patcher, self.contrasts[0]
        patcher.stage, heads = "attention", tuple(each for each in self.singles if each.kind == "head")
        if not heads:
            return
        (example,) = patcher.rows([replace(first, readout=Attends(heads, first.span)).removing(())])
        for head, weights in zip(heads, example.arrays["attention"], strict=True):
            self.notes[head]["attention_by_token"] = [round(weight, 3) for weight in weights.tolist()]
        if first.cause:
            affected, other = attention(patcher, self.contrasts, heads, first.span)
            self._note("attention", heads, affected)
            self._note("attention_in_other", heads, other)

    def _note(self, name: str, components: Sequence[Component], table: pd.DataFrame) -> None:
        for component, value in zip(components, table.mean(), strict=True):
            self.notes[component][name] = value

    def scores(self, component: Component) -> Scores:
        if component not in self.removed:
            return Scores(*component)
        removed, notes = stats.mean(self.removed[component]), dict(self.notes[component])
        notes.setdefault("role", self._role(component))
        if "as_backup" in notes:
            notes["as_backup"] = float(notes["as_backup"].mean())
        low, high = (None if end != end else end for end in (removed.low, removed.high))
        added = float(self.added[component].mean())
        return Scores(*component, removed.estimate, low, high, added, **notes)

    def _role(self, component: Component) -> Role | None:
        def clear(values: pd.Series) -> float:
            """As a share of the effect; 0 if it is small, or could be chance."""
            found = stats.mean(values)
            share = self._share(values) if self.effect.mean() else 0.0
            return share if abs(share) >= MATTERS and not found.low <= 0 <= found.high else 0.0

        own = max(clear(self.removed[component]), clear(self.added[component]), key=abs)
        backup = self.notes[component].get("as_backup")
        if backup is not None and min(clear(backup), clear(backup - self.removed[component])) > abs(own):
            return "backup"
        return None if not own else "carries" if own > 0 else "opposes"


def by_position(
    patcher: Patcher, contrasts: Sequence[Contrast], components: Sequence[Component], injected: bool = True
) -> dict[Component, dict[str, Any]]:
    """For each component, the fields of Scores that patch only the injected positions, or only the answer's."""
    found: dict[Component, dict[str, Any]] = {each: {} for each in components}
    places = {"answer": at_answer(contrasts), "injection": at_injection(contrasts) if injected else []}
    for place, here in places.items():
        for way, patch in (("removed", patcher.removed), ("added", patcher.added)) if here else ():
            for component, value in zip(components, patch(here, [(each,) for each in components]).mean(), strict=True):
                found[component][f"{way}_at_{place}"] = value
    return found


def attention(
    patcher: Patcher, contrasts: Sequence[Contrast], heads: Components, queries: str | None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """[concept, head] in the affected pass and in the other: the weight from `queries` to the contrast's cause."""
    asked = [replace(each, readout=Attends(heads, queries, each.cause)) for each in contrasts]

    def table(make: Callable[[Contrast, Components], Any]) -> pd.DataFrame:
        weights = [row.arrays["attention"].sum(1) for row in patcher.rows([make(each, ()) for each in asked])]
        return pd.DataFrame(weights, [each.concept for each in asked], dtype=float).groupby(level=0, sort=False).mean()

    return table(Contrast.removing), table(Contrast.adding)
