"""From a claim's evidence to its verdict. Each claim's own rules are in its experiment's folder."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isnan
from typing import Literal

from whitebear.findings import Finding, Verdict, show
from whitebear.stats import ALPHA, Interval, holm

MIN_CONCEPTS = 8
AS_MUCH = 2 / 3
"""A control that gives this share of an effect explains it."""
BARE_FLOOR = 0.02
"""A plain rate must pass this: a stray guess or a grader's mistake keeps any rate from being exactly zero."""
GRADER_ERROR = "the grader's error"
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
    def threshold(self) -> float:
        is_plain_rate = self.effect.p is None and self.unit == "share"
        return self.floor or (BARE_FLOOR if is_plain_rate else 0.0)

    @property
    def p(self) -> float:
        return self.effect.p_value(self.threshold)

    @property
    def seen(self) -> bool:
        return self.p < ALPHA and self.effect.low > self.threshold


@dataclass(frozen=True)
class Circumstances:
    """How a claim came to be tested: in how many `tries`, at a cell that was `frozen` or that `choosing` chose."""

    experiment: str
    tries: int = 1
    choosing: frozenset[str] = frozenset()
    frozen: bool = False


def rival(name: str, effect: float, control: float, difference: Interval, detail: str) -> Confound:
    """It explains the effect if its control gives about as much, and is ruled out if that gives clearly less."""
    if not difference.measured:
        return Confound(name, None, "its control has not run")
    if control >= AS_MUCH * effect:
        return Confound(name, True, detail)
    return Confound(name, False if difference.p_value() < 2 * ALPHA else None, detail)


def findings_of(claims: Sequence[tuple[Claim, Circumstances]]) -> list[Finding]:
    """All of a run's claims at once, as they are corrected together: first for their tries, then by Holm's method."""
    corrected = holm([min(1.0, claim.p * how.tries) for claim, how in claims])
    return [_finding(claim, how, p, len(claims)) for (claim, how), p in zip(claims, corrected, strict=True)]


def _finding(claim: Claim, how: Circumstances, p: float, family: int) -> Finding:
    effect = claim.effect
    verdict, reason = _verdict(claim, how, p, family)
    if effect.measured:
        qualifiers = claim.qualifiers if claim.seen else ()
        reason = " ".join(filter(None, [reason, claim.basis, *qualifiers]))
    estimate, low, high = (None if isnan(x) else float(x) for x in (effect.estimate, effect.low, effect.high))
    return Finding(
        experiment=how.experiment,
        claim=claim.name,
        estimate=estimate,
        low=low,
        high=high,
        verdict=verdict,
        reason=reason,
        question=claim.question,
        measure=claim.measure,
        unit=claim.unit,
        concepts=effect.n,
        tries=how.tries,
    )


def _verdict(claim: Claim, how: Circumstances, p: float, family: int) -> tuple[Verdict, str]:
    effect = claim.effect
    if not effect.measured:
        return "inconclusive", claim.unmeasured
    if effect.n < MIN_CONCEPTS:
        needed = f"A verdict needs {MIN_CONCEPTS} confirming concepts with an answer, and this has {effect.n}."
        return "inconclusive", f"{needed} {_MORE}"
    if both := effect.concepts & how.choosing:
        reused = f"{len(both)} of the concepts behind this estimate also chose the cell, which flatters it."
        return "inconclusive", f"{reused} Choose on `lab.choosing`, and judge on `lab.confirming`."
    if found := [c for c in claim.confounds if c.explains and (claim.seen or c.decisive)]:
        return "confounded", " ".join(f"By {c.name}: {c.detail}." for c in found)
    return _for_an_effect(claim, how, p, family) if claim.seen else _for_no_effect(claim)


def _for_an_effect(claim: Claim, how: Circumstances, p: float, family: int) -> tuple[Verdict, str]:
    if undecided := [c for c in claim.confounds if c.explains is None]:
        rivals = "; ".join(f"{c.name} ({c.detail})" for c in undecided)
        return (
            "inconclusive",
            f"There is an effect, but this is not ruled out: {rivals}. Run all arms on more concepts.",
        )
    if p >= ALPHA:
        tries = f" and {how.tries} tries" if how.tries > 1 else ""
        weak = f"The effect does not survive correction for the run's {family} claims{tries} (p = {p:.2f})."
        return "inconclusive", f"{weak} Test it on fresh concepts with --confirm-from."
    if how.choosing and claim.effect.concepts:
        holds = "It holds on concepts that did not choose the cell."
    elif how.frozen:
        holds = "It holds at a cell that was fixed beforehand."
    else:
        holds = f"It holds over {claim.effect.n} concepts."
    ruled_out = dict.fromkeys(c.name for c in claim.confounds)
    if not ruled_out.keys() - {GRADER_ERROR}:
        holds += " No control was set against it."
    return "supported", f"{holds} Ruled out: {', '.join(ruled_out)}." if ruled_out else holds


def _for_no_effect(claim: Claim) -> tuple[Verdict, str]:
    floor = f" above {show(claim.threshold, claim.unit)}" if claim.threshold else ""
    if unmet := dict.fromkeys(need.otherwise for need in claim.needs if not need.met):
        return "inconclusive", f"No rise{floor} shows, but this run cannot rule one out. " + " ".join(unmet)
    high, worth = show(claim.effect.high, claim.unit), show(claim.worth, claim.unit)
    if claim.effect.high < claim.worth <= 0:
        return "not found", f"The whole interval is below zero: at most {high}."
    if claim.effect.high < claim.worth:
        return "not found", f"The effect is at most {high}, below the {worth} that would count."
    return "inconclusive", f"The data cannot tell no effect{floor} from one of {worth}. {_MORE}"
