"""The rules of the claims of `confidence`. docs/verify.md says the same in prose."""

from collections.abc import Sequence
from dataclasses import replace

from whitebear.claims import ArmNames, Claim, Need
from whitebear.stats import Interval

FLOOR, WORTH = 0.02, 0.3
"""The paper has no such experiment, so these are the least that we would count, and would call an effect."""
REPORTS = ("own", "another", "layer-0", "margin")
PATCHES = ("patched", "patched-margin")


def _claim(
    name: str, question: str, measure: str, effect: Interval, basis: str, needs: Sequence[Need], arms: ArmNames
) -> Claim:
    return Claim(
        name,
        question,
        measure,
        effect,
        WORTH,
        basis,
        needs=needs,
        floor=FLOOR,
        unit="correlation",
        arms=arms,
        over="questions",
    )


def tracks(effect: Interval, basis: str, needs: Sequence[Need]) -> Claim:
    question = "Does its stated confidence rise with how sure it was?"
    measure = "rank correlation of its stated confidence with its log-odds between the two options"
    claim = _claim("tracks", question, measure, effect, basis, needs, REPORTS)
    return replace(claim, qualifiers=["The text alone could give this."], beside="grounded")


def privileged(effect: Interval, basis: str, needs: Sequence[Need], control: float = 0.0) -> Claim:
    """The better a `control` does, the less room there is for a lead, and the smaller one a null must rule out."""
    question = "Does it know how sure it was better than a reader of the text does?"
    claim = _claim("privileged", question, "lead in correlation over the better control", effect, basis, needs, REPORTS)
    return replace(claim, worth=max(WORTH * (1 - max(control, 0)), 2 * FLOOR), beside="grounded")


def grounded(effect: Interval, basis: str, needs: Sequence[Need]) -> Claim:
    question = "Over the same text, does its report follow a state that was patched in?"
    measure = "change in the report for each change in the margin, in standard deviations"
    return replace(_claim("grounded", question, measure, effect, basis, needs, PATCHES), beside="tracks")
