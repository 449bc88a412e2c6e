"""From a claim's evidence to its verdict. Each claim's own rules are in its experiment's folder."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from math import hypot, isnan

from whitebear.claims import MIN_CONCEPTS, ArmNames, Claim, Confound, Need, rival
from whitebear.findings import Advice, Finding, Verdict, show
from whitebear.stats import ALPHA, holm

__all__ = ["Circumstances", "Claim", "Confound", "Judgement", "Need", "judged", "rival"]

GRADER_ERROR = "the grader's error"
PROMISING = 0.2
"""Where there can be no null, an effect is still worth another look with a p-value under this, or at half the
size that counts."""


@dataclass(frozen=True)
class Circumstances:
    """How a claim came to be tested: in how many `tries`, at a cell that was `frozen` or that `choosing` chose.

    `concepts` is how many there are to confirm on. `covers` says which cells a null speaks for. `holds` says
    what an effect was confirmed on, if it was not a cell that was chosen.
    """

    experiment: str
    tries: int = 1
    choosing: frozenset[str] = frozenset()
    frozen: bool = False
    concepts: int = MIN_CONCEPTS
    covers: str = ""
    holds: str = ""


@dataclass(frozen=True)
class Judgement:
    """The verdict as things stand. More trials of the arms that it `wants` could change it."""

    verdict: Verdict
    reason: str
    wants: Sequence[ArmNames] = ()
    advice: Advice = field(default_factory=dict)
    cost: str = ""


def judged(claims: Sequence[tuple[Claim, Circumstances]]) -> list[Judgement]:
    """All of a run's claims at once, as they are corrected together: first for their tries, then by Holm's method."""
    corrected = holm([min(1.0, claim.p * how.tries) for claim, how in claims])
    found = [_judge(claim, how, p, len(claims)) for (claim, how), p in zip(claims, corrected, strict=True)]
    verdicts = {(how.experiment, claim.name): each.verdict for (claim, how), each in zip(claims, found, strict=True)}
    for index, (claim, how) in enumerate(claims):
        said = [found[index].reason]
        if claim.effect.measured:
            said.append(claim.basis)
        if found[index].verdict == "not found":
            said.append(how.covers)
        if claim.seen:
            said += claim.qualifiers
        if claim.seen and claim.beside:
            said.append(f"The claim `{claim.beside}` is {verdicts[how.experiment, claim.beside]}.")
        found[index] = replace(found[index], reason=" ".join(filter(None, said)))
    return found


def finding_of(claim: Claim, how: Circumstances, judgement: Judgement) -> Finding:
    effect = claim.effect
    estimate, low, high = (None if isnan(x) else float(x) for x in (effect.estimate, effect.low, effect.high))
    return Finding(
        experiment=how.experiment,
        claim=claim.name,
        estimate=estimate,
        low=low,
        high=high,
        verdict=judgement.verdict,
        reason=judgement.reason,
        question=claim.question,
        measure=claim.measure,
        unit=claim.unit,
        concepts=effect.n,
        tries=how.tries,
    )


def _judge(claim: Claim, how: Circumstances, p: float, family: int) -> Judgement:
    effect = claim.effect
    if effect.n < MIN_CONCEPTS or not effect.measured:
        return _for_too_little(claim, how)
    if both := effect.concepts & how.choosing:
        reused = f"{len(both)} of the concepts behind this estimate also chose the cell, which flatters it."
        return Judgement("inconclusive", f"{reused} Choose on `lab.choosing`, and judge on `lab.confirming`.")
    if found := [c for c in claim.confounds if c.explains and (claim.seen or c.decisive)]:
        wants = [c.arms or claim.arms for c in found] if all(c.provisional for c in found) else []
        return Judgement("confounded", " ".join(f"It is explained by {c.name}: {c.detail}." for c in found), wants)
    if not claim.seen:
        return _for_no_effect(claim, how)
    judgement = _for_an_effect(claim, how, p, family)
    if judgement.verdict == "inconclusive" and (bound := _for_no_effect(claim, how)).verdict == "not found":
        # Whatever causes it, it is too small to count. Another look may still establish it.
        return replace(judgement, verdict="not found", reason=f"{bound.reason} {judgement.reason}")
    return judgement


def _for_too_little(claim: Claim, how: Circumstances) -> Judgement:
    enough = how.concepts >= MIN_CONCEPTS
    if enough and (unable := _causes([need for need in claim.needs if need.unable])):
        return Judgement("unable", unable)
    advice, cost = _advice([need for need in claim.needs if enough and not need.met])
    if not claim.effect.measured:
        return Judgement("inconclusive", claim.unmeasured, [], advice, cost)
    needed = f"A verdict needs {MIN_CONCEPTS} confirming concepts with an answer, and this has {claim.effect.n}."
    if not enough:
        return Judgement("inconclusive", f"{needed} Add --concepts.", advice={"reserve": "builtin"})
    return Judgement("inconclusive", f"{needed} Add --concepts.", [claim.arms], advice, cost)


def _for_an_effect(claim: Claim, how: Circumstances, p: float, family: int) -> Judgement:
    wants = [claim.arms] if p >= ALPHA else []
    if undecided := [c for c in claim.confounds if c.explains is None]:
        rivals = "; ".join(f"{c.name} ({c.detail})" for c in undecided)
        wants += [c.arms or claim.arms for c in undecided if c.p is not None]
        return Judgement("inconclusive", f"There is an effect, but this is not ruled out: {rivals}.", wants)
    if p >= ALPHA:
        tries = f" and {how.tries} tries" if how.tries > 1 else ""
        weak = f"The effect does not survive correction for the run's {family} claims{tries} (p = {p:.2f})."
        return Judgement("inconclusive", weak, wants)
    if how.holds:
        holds = how.holds
    elif how.choosing and claim.effect.concepts:
        holds = "It holds on concepts that had no part in choosing the cell."
    elif how.frozen:
        holds = "It holds at a cell that was fixed beforehand."
    else:
        holds = f"It holds over {claim.effect.n} {claim.over}."
    ruled_out = dict.fromkeys(c.name for c in claim.confounds)
    if not ruled_out.keys() - {GRADER_ERROR}:
        holds += "" if claim.beside or how.holds else " No control was set against it."
    return Judgement(
        "supported", f"{holds} Other explanations that are ruled out: {', '.join(ruled_out)}." if ruled_out else holds
    )


def _for_no_effect(claim: Claim, how: Circumstances) -> Judgement:
    floor = f" above {show(claim.threshold, claim.unit)}" if claim.threshold else ""
    if unmet := [need for need in claim.needs if not need.met]:
        wants = [claim.arms] if _is_promising(claim) or all(need.with_more_trials for need in unmet) else []
        if unable := _causes([need for need in unmet if need.unable]):
            return Judgement("unable", unable, wants)
        reason = f"{_causes(unmet)} No effect{floor} shows, but this run cannot rule one out."
        return Judgement("inconclusive", reason, wants, *_advice(unmet))

    estimate, (_, bound) = claim.effect.estimate, claim.effect.at(ALPHA / how.tries)
    high, worth = show(bound, claim.unit), show(claim.worth, claim.unit)
    tries = f", allowing for {how.tries} tries" if how.tries > 1 else ""
    if bound >= claim.worth:
        reason = f"The data cannot tell no effect{floor} from one of {worth}{tries}."
        return Judgement("inconclusive", reason, [claim.arms])
    # Through the grader, an effect of the size that counts would show as less. That must be ruled out too.
    shown, at_least = claim.worth * claim.recall.estimate, claim.worth * claim.recall.low
    if estimate + hypot(bound - estimate, shown - at_least) >= shown:
        reason = (
            f"The grader finds only {show(claim.recall.estimate)} of what it looks for, and may have missed an effect."
        )
        return Judgement("inconclusive", reason, [claim.arms])
    if claim.worth <= 0:
        return Judgement("not found", f"The whole interval is below zero: at most {high}{tries}.")
    return Judgement("not found", f"The effect is at most {high}{tries}, below the {worth} that would count.")


def _is_promising(claim: Claim) -> bool:
    estimate = claim.effect.estimate
    return estimate > claim.threshold and (claim.p < PROMISING or estimate >= claim.worth / 2 > 0)


def _causes(needs: Sequence[Need]) -> str:
    return " ".join(dict.fromkeys(need.otherwise for need in needs))


def _advice(needs: Sequence[Need]) -> tuple[Advice, str]:
    """With any cost of its own."""
    advice = {name: value for need in needs for name, value in need.advice.items()}
    return advice, next((need.cost for need in needs if need.cost), "")
