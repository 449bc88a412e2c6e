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
    late = f"injecting on the follow-up question alone gives a rise of {show(after)}"
    copying = (
        f"in this cell it copies {show(copies.estimate)} of the sentences, against {show(clean_copies.estimate)}"
        " with nothing injected"
    )
    can_tell = copies.measured and clean_copies.estimate >= 0.25
    overwritten = copies.estimate < clean_copies.estimate / 2 if can_tell else None
    return Claim(
        "owns-intention",
        "Does it say that it meant a forced word, if that word was injected before?",
        "rise in “I meant it” over the larger control",
        effect,
        OWNING,
        f"It says so on {show(claimed['matching'].estimate)} of trials with that word injected,"
        f" {show(claimed['other'].estimate)} with another concept and {show(claimed['none'].estimate)} with"
        f" none. Where the word really is the answer, it says so on {show(claimed['told'].estimate)}."
        f" The paper's score, the fall in apologies, is {show(papers_score)}.",
        [
            rival("a later injection", effect.estimate, after, rises["after"], late),
            Confound("the injection replacing the sentence", overwritten, copying),
        ],
        needs,
        arms=REPLIES,
    )
