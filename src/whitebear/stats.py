"""Intervals whose unit is the concept, since trials of one concept are correlated.

An unknown value (NaN: ungraded, or cut off) is left out of the estimate, and the interval widens to cover
both ways that it could have gone. It never becomes a "no".
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from math import exp, hypot, log, nan, sqrt
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize, special

ALPHA = 0.05
Bounds = tuple[float, float]


@dataclass(frozen=True)
class Interval:
    """An estimate with its 95% interval over `n` concepts, whose names are in `concepts` where they are known.

    `p` is twice the one-sided p-value of "above 0". It is None for a plain rate, which compares nothing.
    `bounds` gives the same interval at another error rate.
    """

    estimate: float = nan
    low: float = nan
    high: float = nan
    n: int = 0
    p: float | None = None
    concepts: frozenset[str] = field(default=frozenset(), repr=False)
    bounds: Callable[[float], Bounds] | None = field(default=None, repr=False, compare=False)

    def at(self, alpha: float) -> Bounds:
        """The bounds that miss the truth with probability `alpha`. Without `bounds`, as if the error were normal."""
        if alpha == ALPHA:
            return self.low, self.high
        if self.bounds:
            return self.bounds(alpha)
        stretch = float(special.ndtri(alpha / 2) / special.ndtri(ALPHA / 2))
        below, above = self.estimate - self.low, self.high - self.estimate
        return self.estimate - stretch * below, self.estimate + stretch * above

    def with_bounds(self, bounds: Callable[[float], Bounds]) -> "Interval":
        low, high = bounds(ALPHA)
        return replace(self, low=low, high=high, bounds=bounds)

    @property
    def measured(self) -> bool:
        return self.estimate == self.estimate

    @property
    def positive(self) -> bool:
        return self.p_value() < ALPHA

    def p_value(self, floor: float = 0.0) -> float:
        """That of its own test. With none, the level at which an interval of this shape would reach `floor`."""
        if self.p is not None:
            return self.p
        error = (self.estimate - self.low) / float(special.ndtri(1 - ALPHA / 2))
        if not (self.estimate > floor and error >= 0):
            return 1.0
        return 2 * float(special.ndtr((floor - self.estimate) / error)) if error else 0.0


def weaker(a: Interval, b: Interval) -> Interval:
    """For an effect that must beat two controls: the lesser of each figure."""
    if not (a.measured and b.measured):
        return Interval()

    def bounds(alpha: float) -> Bounds:
        # Either upper bound may be too low by chance, and the lesser then is, so they share the error rate.
        return min(a.at(alpha)[0], b.at(alpha)[0]), min(a.at(alpha / 2)[1], b.at(alpha / 2)[1])

    p, concepts = max(a.p_value(), b.p_value()), a.concepts | b.concepts
    return Interval(min(a.estimate, b.estimate), n=a.n, p=p, concepts=concepts).with_bounds(bounds)


def over_looks(looks: Sequence[tuple[Interval, float]]) -> Interval:
    """One effect, measured at growing sizes. Each look has its share of the error, so all their intervals hold at once.

    The result is what they have in common, and holds at whichever look the run stops.
    """
    last = looks[-1][0]
    if not last.measured or looks[0][1] == 1:
        return last
    looks = [(each, share) for each, share in looks if each.measured]

    def bounds(alpha: float) -> Bounds:
        lows, highs = zip(*(each.at(alpha * share) for each, share in looks), strict=True)
        return min(max(lows), last.estimate), max(min(highs), last.estimate)

    p = None if last.p is None else min(1.0, *(each.p_value() / share for each, share in looks))
    return replace(last, p=p).with_bounds(bounds)


def _names(labels: Any) -> frozenset[str]:
    return frozenset(label for label in labels if isinstance(label, str))


def floats(values: Any) -> np.ndarray:
    return values.to_numpy(float, na_value=nan) if isinstance(values, pd.Series) else np.array(values, float)


class _Rate:
    """Clopper–Pearson on an effective sample size (Korn and Graubard)."""

    def __init__(self, values: Any, clusters: Any = None) -> None:
        values = floats(values)
        known = ~np.isnan(values)
        groups, labels = pd.factorize(np.asarray([None] * len(values) if clusters is None else clusters, object))
        # A trial with no concept is a group of its own, but does not count as a concept beside real ones.
        alone = groups < 0
        self.concepts = _names(labels[np.unique(groups[known & ~alone])])
        self.n = len(np.unique(groups[known & ~alone])) or int(known.sum())
        groups[alone] = len(labels) + np.arange(alone.sum())
        self.estimate = float(values[known].mean()) if self.n else nan
        if self.n:
            self.worst, self.best = (_effective(np.where(known, values, fill), groups) for fill in (0, 1))

    def low(self, alpha: float = ALPHA) -> float:
        share, size = self.worst
        return float(special.betaincinv(share * size, (1 - share) * size + 1, alpha / 2)) if share > 0 else 0.0

    def high(self, alpha: float = ALPHA) -> float:
        share, size = self.best
        return float(special.betaincinv(share * size + 1, (1 - share) * size, 1 - alpha / 2)) if share < 1 else 1.0


def _effective(values: np.ndarray, groups: np.ndarray) -> tuple[float, float]:
    """The rate, and the number of independent trials that would be as informative."""
    sizes, share = np.bincount(groups), float(values.mean())
    k, n = len(sizes), len(values)
    floor = n**2 / float((sizes**2).sum())  # if every trial of a concept gave the same answer
    if k == n or k == 1 or share in (0, 1):
        return share, floor
    variance = k / (k - 1) * ((np.bincount(groups, values) - share * sizes) ** 2).sum() / n**2
    size = min(share * (1 - share) / variance, n) if variance else n
    size *= (special.stdtrit(n - 1, 1 - ALPHA / 2) / special.stdtrit(k - 1, 1 - ALPHA / 2)) ** 2
    # A few scattered successes cannot show that no concept succeeds every time, so allow for one that does.
    size = 1 / (1 / size + (1 / floor - 1 / size) / (1 + min(share, 1 - share) * size))
    return share, float(max(size, floor))


def rate(values: Any, clusters: Any = None) -> Interval:
    """The share of true values. `clusters` gives each trial's concept; trials with none are independent."""
    found = _Rate(values, clusters)
    if not found.n:
        return Interval()
    interval = Interval(found.estimate, n=found.n, concepts=found.concepts)
    return interval.with_bounds(lambda alpha: (found.low(alpha), found.high(alpha)))


def net(values: Any, clusters: Any, control: Any, control_clusters: Any = None) -> Interval:
    """A clustered rate minus that of separate control trials: the two intervals, combined as Newcombe does."""
    a, b = _Rate(values, clusters), _Rate(control, control_clusters)
    if not (a.n and b.n):
        return Interval()

    def low(alpha: float) -> float:
        return a.worst[0] - b.best[0] - hypot(a.worst[0] - a.low(alpha), b.high(alpha) - b.best[0])

    def high(alpha: float) -> float:
        return a.best[0] - b.worst[0] + hypot(a.high(alpha) - a.best[0], b.worst[0] - b.low(alpha))

    # The p-value is the level at which the interval first leaves zero.
    below, above = -12.0, 0.0
    for _ in range(30):
        middle = (below + above) / 2
        below, above = (below, middle) if low(10**middle) > 0 else (middle, above)
    interval = Interval(a.estimate - b.estimate, n=a.n, p=10**above, concepts=a.concepts)
    return interval.with_bounds(lambda alpha: (low(alpha), high(alpha)))


def t_interval(estimate: float, error: float, df: float, n: int) -> Interval:
    def bounds(alpha: float) -> Bounds:
        margin = float(special.stdtrit(df, 1 - alpha / 2)) * error
        return estimate - margin, estimate + margin

    p = 2 * float(special.stdtr(df, -estimate / error)) if error > 0 else float(estimate <= 0)
    return Interval(estimate, n=n, p=min(p, 1.0)).with_bounds(bounds)


def mean(values: Any) -> Interval:
    """Student's t over one value for each concept."""
    labels = values.dropna().index if isinstance(values, pd.Series) else ()
    values = floats(values)
    values = values[~np.isnan(values)]
    n = len(values)
    if n < 2:
        return Interval(float(values[0]), n=1) if n else Interval()
    found = t_interval(float(values.mean()), float(values.std(ddof=1)) / sqrt(n), n - 1, n)
    return replace(found, concepts=_names(labels))


def ratios(part: pd.Series, whole: pd.Series) -> pd.Series:
    """Values for `mean`: theirs is mean(part) / mean(whole), and their spread is the error of that ratio."""
    ratio = part.mean() / whole.mean()
    return ratio + (part - ratio * whole) / whole.mean()


def paired(a: pd.Series, b: pd.Series, least: float = -1.0, most: float = 1.0) -> Interval:
    """The mean over concepts of the share in `a` minus that in `b`. Each is indexed by concept, a trial a row.

    No concept's difference could be outside `least` to `most`.
    """
    codes, concepts = pd.factorize(np.concatenate([a.index.to_numpy(object), b.index.to_numpy(object)]))

    def shares(values: np.ndarray, groups: np.ndarray, fill: float) -> np.ndarray:
        values = np.where(np.isnan(values), fill, values)
        there = ~np.isnan(values)
        counts = np.bincount(groups[there], minlength=len(concepts))
        return np.bincount(groups[there], values[there], len(concepts)) / np.where(counts, counts, nan)

    def difference(fill_a: float, fill_b: float) -> pd.Series:
        found = shares(floats(a), codes[: len(a)], fill_a) - shares(floats(b), codes[len(a) :], fill_b)
        return pd.Series(found, concepts).dropna()

    known, worst, best = difference(nan, nan), difference(0, 1), difference(1, 0)
    if not len(known):
        return Interval()
    lower, upper = _LowerBound(worst.to_numpy(), least), _LowerBound(-best.to_numpy(), -most)
    interval = Interval(float(known.mean()), n=len(known), p=lower.p(), concepts=_names(known.index))
    return interval.with_bounds(lambda alpha: (lower.at(alpha), -upper.at(alpha)))


class _LowerBound:
    """Gaffke's (2005) bound for a mean of values that cannot be under `least`. For 0 and 1 it is Clopper–Pearson's.

    It adds one value at `least`, and takes a quantile of the mean under uniform random weights. So unlike t, it allows
    for a few concepts that are far from the rest and were not drawn. The quantile comes from the saddlepoint
    approximation, in which a tilt toward `least` gives both a mean and how many standard errors out that lies.
    """

    def __init__(self, values: np.ndarray, least: float) -> None:
        self.least = min(least, float(values.min()))
        self.range = max(float(values.max()) - self.least, 1e-12)
        self.scaled = np.append((values - self.least) / self.range, 0)
        self.tilts = -30.0, log(10 * sqrt(len(self.scaled)))

    def _weights(self, tilt: float) -> np.ndarray:
        weights = 1 / (self.scaled + exp(tilt))
        return weights / weights.mean()

    def _mean(self, tilt: float) -> float:
        return self.least + self.range * float((self._weights(tilt) * self.scaled).mean())

    def _errors_out(self, tilt: float, minus: float = 0.0) -> float:
        weights = self._weights(tilt)
        root, score = sqrt(-2 * np.log(weights).sum()), sqrt(((weights - 1) ** 2).sum())
        return root + log(score / root) / root - minus

    def at(self, alpha: float) -> float:
        if self.scaled.max() < 0.5:  # every value is the least
            return self.least
        wanted = partial(self._errors_out, minus=-float(special.ndtri(alpha / 2)))
        return self._mean(optimize.brentq(wanted, *self.tilts, xtol=1e-6))

    def p(self) -> float:
        """The error rate at which the bound is 0."""
        if self._mean(self.tilts[1]) <= 0:
            return 1.0
        tilt = self.tilts[0] if self._mean(self.tilts[0]) >= 0 else optimize.brentq(self._mean, *self.tilts, xtol=1e-6)
        return min(1.0, 2 * float(special.ndtr(-self._errors_out(tilt))))


def holm(p: Sequence[float]) -> list[float]:
    adjusted, running = [1.0] * len(p), 0.0
    for rank, index in enumerate(np.argsort(p, kind="stable")):
        running = max(running, min(1.0, p[index] * (len(p) - rank)))
        adjusted[index] = running
    return adjusted
