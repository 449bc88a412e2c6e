"""A simulated arm of 50 concepts × 4 trials, with a grader that errs and a random sample of true labels."""

from typing import NamedTuple

import numpy as np

from whitebear import stats
from whitebear.correction import corrected, widened

CONCEPTS, REPEATS = 50, 4
# The true rate, the share of failures that it passes and of successes that it misses, and whether it errs by concept.
GRADERS = {
    "right": (0.2, 0.0, 0.0, False),
    "passes 5% of failures": (0.2, 0.05, 0.0, False),
    "passes 5%, and none is true": (0.0, 0.05, 0.0, False),
    "passes 20% of failures": (0.2, 0.2, 0.0, False),
    "passes 20% of concepts": (0.2, 0.2, 0.0, True),
    "misses half of the concepts": (0.2, 0.0, 0.5, True),
}


class Simulated(NamedTuple):
    bias: float
    coverage: float
    width: float


def simulate(grader, labels, runs):
    truth, false, missed, by_concept = GRADERS[grader]
    concepts, found = np.repeat(np.arange(CONCEPTS), REPEATS), []
    for seed in range(runs):
        rng = np.random.default_rng(seed)
        true = rng.random(len(concepts)) < truth * rng.beta(0.8, 3.2, CONCEPTS)[concepts] / 0.2
        luck = rng.random(CONCEPTS)[concepts] if by_concept else rng.random(len(concepts))
        graded = np.where(true, luck >= missed, luck < false).astype(float)
        drawn = rng.permutation(len(concepts)) < labels
        rate = corrected(np.where(drawn, true, graded), np.where(drawn, true - graded, np.nan), ~drawn, concepts)
        interval = widened(stats.rate(rate.values, concepts), rate)
        found.append((interval.estimate - truth, interval.low <= truth <= interval.high, interval.high - interval.low))
    return Simulated(*np.mean(found, axis=0))
