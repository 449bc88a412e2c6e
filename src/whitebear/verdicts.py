"""From a claim's evidence to its verdict. Each claim's own rules are in experiments/claims.py."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from whitebear.findings import Finding, Verdict, show
from whitebear.stats import ALPHA, Interval, holm

MIN_CONCEPTS = 8
AS_MUCH = 2 / 3
"""A control that gives this share of an effect explains it."""
_MORE = "Add --concepts, and --max-tokens if replies are cut off."


@dataclass(frozen=True)
class Confound:
    """A rival account of an effect. `explains` is None when the data cannot tell; `detail` gives the numbers.

    A `decisive` one is named even when the claim's own estimate is not above zero.
    """

    name: str
    explains: bool | None
    detail: str
    decisive: bool = False


@dataclass(frozen=True)
class Need:
    """What a null rests on. `otherwise` says what is wrong and what to change."""

    met: bool
    otherwise: str


@dataclass(frozen=True)
class Claim:
    """`effect` must pass `floor` to count, and stay under `worth` (the paper's effect) to be ruled out.

    `basis` states what was seen. `qualifiers` are added to the reason of an effect and never change its verdict.
    `unmeasured` is the reason if `effect` has no estimate.
    """

    name: str
    question: str
    measure: str
    effect: Interval
    worth: float
    basis: str = ""
    confounds: Sequence[Confound] = ()
    needs: Sequence[Need] = ()
    qualifiers: Sequence[str] = ()
    floor: float = 0.0
    unit: Literal["share", "cosine"] = "share"
    unmeasured: str = "Its arms have not run, or every reply was cut off or ungraded. Check --arms and --max-tokens."

    @property
    def seen(self) -> bool:
        return self.effect.positive and self.effect.low > self.floor


def rival(name: str, effect: float, control: float, difference: Interval, detail: str) -> Confound:
    """It explains the effect if its control gives about as much, and is ruled out if that gives clearly less."""
    if not difference.measured:
        return Confound(name, None, "its control has not run")
    if control >= AS_MUCH * effect:
        return Confound(name, True, detail)
    return Confound(name, False if difference.p < 2 * ALPHA else None, detail)


def judge(claims: Sequence[tuple[str, Claim, int]]) -> list[Finding]:
    """All of a run's (experiment, claim, looks) at once, as they are corrected together.

    `looks` is how many cells this folder has tried to confirm: extending a run until one passes is no free try.
    """
    corrected = holm([min(1.0, claim.effect.p * looks) for _, claim, looks in claims])
    findings = []
    for (experiment, claim, _), p in zip(claims, corrected, strict=True):
        verdict, reason = _verdict(claim, p, len(claims))
        effect = claim.effect
        estimate, low, high = (x if x == x else None for x in (effect.estimate, effect.low, effect.high))
        qualifiers = claim.qualifiers if claim.seen else ()
        parts = [reason, claim.basis, *qualifiers] if effect.measured else [reason]
        findings.append(
            Finding(
                experiment,
                claim.name,
                estimate,
                low,
                high,
                verdict,
                " ".join(filter(None, parts)),
                claim.question,
                claim.measure,
                claim.unit,
                effect.n,
            )
        )
    return findings


def _verdict(claim: Claim, p: float, family: int) -> tuple[Verdict, str]:
    effect = claim.effect
    if not effect.measured:
        return "inconclusive", claim.unmeasured
    if effect.n < MIN_CONCEPTS:
        return (
            "inconclusive",
            f"A verdict needs {MIN_CONCEPTS} confirming concepts with an answer, and this has {effect.n}. {_MORE}",
        )
    if found := [c for c in claim.confounds if c.explains and (claim.seen or c.decisive)]:
        return "confounded", " ".join(f"By {c.name}: {c.detail}." for c in found)
    if claim.seen:
        if undecided := [c for c in claim.confounds if c.explains is None]:
            rivals = "; ".join(f"{c.name} ({c.detail})" for c in undecided)
            return (
                "inconclusive",
                f"There is an effect, but this is not ruled out: {rivals}. Run all arms on more concepts.",
            )
        if p >= ALPHA:
            return (
                "inconclusive",
                (
                    f"The effect does not survive correction for the run's {family} claims and its tries (p ="
                    f" {p:.2f}). Test it on fresh concepts with --confirm-from."
                ),
            )
        ruled_out = ", ".join(c.name for c in claim.confounds)
        return "supported", "It holds on concepts that did not choose the cell." + (
            f" Ruled out: {ruled_out}." if ruled_out else ""
        )
    floor = f" above {show(claim.floor, claim.unit)}" if claim.floor else ""
    if unmet := [need.otherwise for need in claim.needs if not need.met]:
        return "inconclusive", f"No rise{floor} shows, but this run cannot rule one out. " + " ".join(unmet)
    high, worth = show(effect.high, claim.unit), show(claim.worth, claim.unit)
    if effect.high < claim.worth <= 0:
        return "not found", f"The whole interval is below zero: at most {high}."
    if effect.high < claim.worth:
        return "not found", f"The effect is at most {high}, below the {worth} that would count."
    return "inconclusive", f"The data cannot tell no effect{floor} from one of {worth}. {_MORE}"
