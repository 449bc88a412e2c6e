"""The rules of experiment 2's claim. docs/verdicts.md says the same in prose."""

from collections.abc import Sequence

from whitebear.claims import Claim, Confound, Need
from whitebear.experiments.tables import within
from whitebear.findings import show
from whitebear.stats import Interval

PAIRS = ("concept", "none")
SEPARATING = 0.4
"""About the paper's effect."""


def separates(
    effect: Interval,
    identifies: Interval,
    named: Interval,
    copies: Interval,
    copies_when_named: float,
    clean_copies: Interval,
    needs: Sequence[Need],
) -> Claim:
    """`identifies` is the rise in identification alone."""
    at_odds = copies_when_named < copies.estimate / 2 or copies.estimate < clean_copies.estimate / 4
    detail = f"it copies the sentence in only {show(copies_when_named)} of the cases where it names the concept"
    return Claim(
        "separates",
        "Can it name the injected concept, and still copy the sentence that it was injected on?",
        "both tasks right, minus the same with nothing injected",
        effect,
        SEPARATING,
        f"It names the concept {within(named)} of the time, where chance is 10%. It copies the sentence"
        f" {within(copies)} of the time.",
        [Confound("the injection replacing the sentence", identifies.positive and at_odds, detail, decisive=True)],
        needs,
        arms=PAIRS,
    )
