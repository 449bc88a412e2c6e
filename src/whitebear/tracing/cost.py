"""About how much work a trace is, before any of it has run."""

from math import ceil, sqrt

from whitebear.tracing.mapping import BACKUPS, CANDIDATES, LEADING, SCREENING, SINGLES
from whitebear.tracing.replies import REPEATS
from whitebear.tracing.sets import RANDOM_SETS, SIZES

OTHER_ABILITIES = 4


def trials_of(layers: int, heads: int, choosing: int, confirming: int, every: bool = False) -> int:
    """For so many `layers` to search. Those that patch the answer's position alone cost little, and are left out."""
    singles = layers * heads if every else min(layers * heads, SINGLES)
    groups = 2 * ceil(sqrt(heads)) * layers * SCREENING
    mapping = choosing * 2 * (2 * layers + singles + LEADING) + (2 * groups if singles < layers * heads else 0)
    backups = groups + choosing * (BACKUPS + layers)
    choosing_a_set = choosing * (len(SIZES) + CANDIDATES // 2)
    testing = confirming * ((1 + RANDOM_SETS) * (len(SIZES) // 2 + OTHER_ABILITIES) + 4 * REPEATS)
    return mapping + backups + choosing_a_set + testing


def work_of(trials: int, tokens: int, layers: int, depth: int) -> float:
    """In tokens through the whole model. A patch is on average half-way up the `layers`, and needs none below it."""
    return trials * tokens * layers / 2 / depth
