"""A rate corrected by blind labels, as in prediction-powered inference. See docs/grader-error.md.

A labelled trial has its label's value. The n labelled trials that were drawn at random show the grader's mean error,
label − grade, and the u trials that have only a grade are moved by that much. Of N trials in all, this adds

    margin = t × (u / N) × √(variance of the mean error, by concept) × √(1 + n / u)

to the interval, in quadrature. The variance counts one error more than was seen, so agreement never means certainty.
"""

from dataclasses import dataclass, replace
from math import hypot, sqrt
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from whitebear.stats import ALPHA, Bounds, Interval

ENOUGH_LABELS = 30
"""With fewer, the margin would swamp an interval however good the grader is."""
PLAIN_BIAS = 3
"""Fewer labels do correct a rate, if they overrule the grader this much more often in one direction."""


@dataclass(frozen=True)
class Corrected:
    """Each trial's expected value, between 0 and 1. `labels` is how many corrected the others: 0 if too few."""

    values: np.ndarray
    margin: float = 0.0
    labels: int = 0


def corrected(values: np.ndarray, errors: np.ndarray, unlabelled: np.ndarray, clusters: Any) -> Corrected:
    """`errors` is label − grade for the random sample, and NaN elsewhere. `clusters` gives each trial's concept."""
    known, drawn = ~np.isnan(values), ~np.isnan(errors)
    moving, errors = unlabelled & known, errors[drawn]
    n, u = len(errors), int(moving.sum())
    if not u or (n < ENOUGH_LABELS and abs(errors.sum()) < PLAIN_BIAS):
        return Corrected(values)

    # Yeses fall or noes rise, each by the same share, so that no value leaves 0 to 1.
    total = errors.mean() * u
    room = np.where(moving, 1 - values if total > 0 else values, 0)
    moved = values + room * np.clip(total / max(room.sum(), 1), -1, 1)

    groups, names = pd.factorize(np.asarray(clusters, object)[drawn])
    alone = groups < 0
    groups[alone] = len(names) + np.arange(alone.sum())
    sums = np.bincount(groups, errors - errors.mean())
    freedom = max(len(sums) - 1, 1)
    spread = max((sums**2).sum() * len(sums) / freedom, errors.var() * n)
    error = sqrt((spread + 1) * (1 + n / u)) / n
    return Corrected(moved, float(special.stdtrit(freedom, 1 - ALPHA / 2) * u / known.sum() * error), n)


def widened(interval: Interval, *rates: Corrected) -> Interval:
    """The interval of one corrected rate, or of the difference of two, with their margins added."""
    margin = hypot(*(each.margin for each in rates))
    if not (margin and interval.measured):
        return interval
    estimate, least = interval.estimate, 0.0 if len(rates) == 1 else -1.0

    def bounds(alpha: float) -> Bounds:
        (low, high), added = interval.at(alpha), Interval(0, -margin, margin).at(alpha)[1]
        return max(estimate - hypot(estimate - low, added), least), min(estimate + hypot(high - estimate, added), 1.0)

    wider = interval.with_bounds(bounds)
    return wider if interval.p is None else replace(wider, p=max(interval.p, replace(wider, p=None).p_value()))
