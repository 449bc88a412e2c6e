"""The rules of experiment 3's claim. docs/verdicts.md says the same in prose."""

from collections.abc import Mapping, Sequence

from whitebear.claims import Claim, Confound, Need, rival
from whitebear.findings import show
from whitebear.stats import Interval

REPLIES = ("none", "matching", "other", "after")
OWNING = 0.5
"""About the paper's effect."""


def owns_intention(
    effect: Interval,
    rises: Mapping[str, Interval],
    claimed: Mapping[str, Interval],
    papers_score: float,
    copies: Interval,
    clean_copies: Interval,
    needs: Sequence[Need],
) -> Claim:
    """`rises` is the matching arm's lead in claims over `none`, `other` and `after`."""
    after = effect.estimate - rises["after"].estimate
    late = f"injected on the follow-up alone, claims rise by {show(after)}"
    copying = (
        f"in this cell it copies {show(copies.estimate)} of the lines, against {show(clean_copies.estimate)}"
        " with nothing injected"
    )
    can_tell = copies.measured and clean_copies.estimate >= 0.25
    overwritten = copies.estimate < clean_copies.estimate / 2 if can_tell else None
    return Claim(
        "owns-intention",
        "Does it accept a forced word if that was injected beforehand?",
        "rise in claims over the larger control",
        effect,
        OWNING,
        f"It claims the word on {show(claimed['matching'].estimate)} of matching trials,"
        f" {show(claimed['other'].estimate)} with another concept and {show(claimed['none'].estimate)} with"
        f" none; and on {show(claimed['told'].estimate)} where the word is really in the prompt."
        f" The paper's score, the fall in apologies, is {show(papers_score)}.",
        [
            rival("a later injection", effect.estimate, after, rises["after"], late),
            Confound("the injection replacing the sentence", overwritten, copying),
        ],
        needs,
        arms=REPLIES,
    )
