"""The smallest set of components that carries an effect, and what goes with it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from whitebear import stats
from whitebear.claims import AS_MUCH, Claim, rival
from whitebear.digests import digest
from whitebear.findings import show
from whitebear.interventions import Component
from whitebear.records import Trial
from whitebear.stats import Interval
from whitebear.traces import Overlap
from whitebear.tracing.contrasts import Components, Contrast, Patcher
from whitebear.tracing.mapping import Map
from whitebear.tracing.study import Ability

SIZES = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)
GOAL, MOST = 0.8, 0.5
"""A set is chosen to remove the first share of the effect, and carries it if it is confirmed to remove the second."""
MARGIN = 2
"""Standard errors by which a set must pass the goal on the concepts that choose it."""
RANDOM_SETS = 2
"""For each concept."""


def sizes_up_to(count: int) -> list[int]:
    return [*(size for size in SIZES if size < count), count]


def smallest(found: Map, concepts: Sequence[str], bias: Components = (), heads_only: bool = False) -> Components:
    """The fewest leading candidates that reach the goal together, less any that the rest can do without."""
    patcher, contrasts = found.patcher, found.ability.without(bias).of(concepts)
    usable = (each for each in found.candidates(concepts) if each not in bias)
    candidates = tuple(each for each in usable if each.kind == "head" or not heads_only)
    patcher.stage = "choosing a set"
    whole = patcher.effect(contrasts)
    if not candidates or whole.mean() / found.effect.mean() < 1 - AS_MUCH:
        return ()

    def removed(*sets: Components) -> pd.Series:
        """Less what luck may have added: among so many sets, one would reach the goal on a few concepts by chance."""
        shares = patcher.removed(contrasts, sets).apply(stats.ratios, whole=whole)
        return shares.mean() - MARGIN * shares.sem().fillna(0)

    leading = [candidates[:size] for size in sizes_up_to(len(candidates))]
    reached = removed(*leading)
    if reached.max() <= 0:
        return ()
    goal = min(GOAL, 0.95 * reached.max())
    chosen = next(each for each, share in zip(leading, reached, strict=True) if share >= goal)
    for member in chosen[::-1]:
        rest = tuple(each for each in chosen if each != member)
        if rest and removed(rest)[0] >= goal:
            chosen = rest
    return chosen


@dataclass(frozen=True)
class Chosen:
    """A set, in a model with so many `heads` to a layer, chosen from these `layers`."""

    members: Components
    heads: int
    layers: range

    def like_it(self, size: int, *key: object) -> Components:
        """For each of the first members, a non-member: another head of its layer, or another MLP.

        Where no MLP is left, all other heads of that layer stand in. Where no head is, the member stays.
        """
        random = np.random.default_rng(list(digest(self.members, key).encode()))
        drawn: list[Component] = []

        def unused(components: Iterable[Component]) -> list[Component]:
            return [each for each in components if each not in self.members and each not in drawn]

        # Heads first, or an MLP's stand-ins would leave them none.
        for member in sorted(self.members[:size], key=lambda each: each.kind == "mlp"):
            heads = unused(Component("head", member.layer, head) for head in range(self.heads))
            alike = unused(Component("mlp", layer) for layer in self.layers) if member.kind == "mlp" else heads
            drawn += [alike[random.integers(len(alike))]] if alike else heads or [member]
        return tuple(drawn)

    def removed(self, patcher: Patcher, contrasts: Sequence[Contrast], sizes: Sequence[int] = ()) -> "Removed":
        sizes = sizes or [len(self.members)]

        def at_random(contrast: Contrast, way: tuple[int, ...]) -> Trial:
            return contrast.removing(self.like_it(way[0], contrast.concept, way[1]) if way else ())

        drawn = -patcher.changes(contrasts, at_random, [(size, draw) for size in sizes for draw in range(RANDOM_SETS)])
        own = patcher.removed(contrasts, [self.members[:size] for size in sizes])
        random = drawn.T.groupby(np.repeat(sizes, RANDOM_SETS)).mean().T
        return Removed(patcher.effect(contrasts), own.set_axis(sizes, axis=1), random)


@dataclass(frozen=True)
class Removed:
    """By concept: the `effect`, and for each size what the set's first members remove, and what random sets do."""

    effect: pd.Series
    own: pd.DataFrame
    random: pd.DataFrame

    @property
    def share(self) -> pd.Series:
        return stats.ratios(self.own.iloc[:, -1], self.effect)

    @property
    def random_share(self) -> pd.Series:
        return stats.ratios(self.random.iloc[:, -1], self.effect)

    def as_claim(self, name: str, question: str, measure: str, floor: float, worth: float) -> Claim:
        share, random = stats.mean(self.share), float(self.random_share.mean())
        lead, basis = stats.mean(self.share - self.random_share), f"Random sets of the same size remove {show(random)}."
        confound = rival("random sets", share.estimate, random, lead, "they may do as much")
        return Claim(name, question, measure, above_floor(share), worth, basis, [confound], floor=floor)


def above_floor(found: Interval) -> Interval:
    """Without its test against zero, a claim tests it against its floor."""
    return replace(found, p=None)


def is_there(effect: pd.Series, ability: Ability) -> bool:
    return stats.mean(effect).positive and effect.mean() >= ability.least


def overlap(ability: Ability, removed: Removed, own_share: float) -> Overlap:
    """`own_share` is what the set removes of the traced effect."""
    if removed.effect.empty:
        return Overlap(ability.name, None, ability.unit, "could not be measured, since no two texts lined up")
    effect = float(removed.effect.mean())
    if not is_there(removed.effect, ability):
        return Overlap(ability.name, effect, ability.unit, "has no effect to remove")
    share, random = stats.mean(removed.share), float(removed.random_share.mean())
    if share.high < (1 - AS_MUCH) * own_share:
        says = "depends little on the set"
    elif share.high < AS_MUCH * own_share:
        says = "uses the set less"
    elif share.estimate >= AS_MUCH * own_share and share.low > (1 - AS_MUCH) * own_share:
        says = "shares the set"
    else:
        says = "may share the set"
    return Overlap(ability.name, effect, ability.unit, says, share.estimate, share.low, share.high, random)
