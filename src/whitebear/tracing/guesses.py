"""The paper's guesses at mechanisms, as claims. docs/trace.md says the same in prose."""

from dataclasses import replace

import pandas as pd

from whitebear import stats
from whitebear.claims import Claim, Need
from whitebear.experiments.tables import within
from whitebear.findings import show
from whitebear.interventions import Component
from whitebear.stats import Interval
from whitebear.tracing import sets
from whitebear.tracing.contrasts import Components
from whitebear.tracing.mapping import Map, attention
from whitebear.tracing.sets import Chosen, Removed, above_floor, is_there
from whitebear.tracing.study import Ability, Guess, Study

FLOOR, WORTH = 0.1, 0.5
"""Shares of an effect: the least that counts, and the size that a null must rule out."""
ATTENDING = 8
"""The most heads that are tested for their attention."""
LEAST_RISE = 0.02
"""The least difference in attention that counts."""


def claim_of(guess: Guess, study: Study, found: Map, chosen: Chosen, removed: Removed) -> Claim:
    """`removed` is what the `chosen` set does to the traced effect."""
    found.patcher.stage = guess.claim
    if guess.kind == "attention":
        return _attention(guess, study, found)
    assert guess.other
    if guess.kind == "same heads":
        return _same_heads(guess, guess.other, study, found)
    theirs = chosen.removed(found.patcher, guess.other.of(study.confirming))
    if guess.kind == "same":
        return _same(guess, guess.other, removed, theirs)
    measure = "share removed, less that of the other ability"
    if not is_there(theirs.effect, guess.other):
        lacks = f"There is no effect on {guess.other.name} to tell it from."
        return Claim(
            guess.claim,
            guess.question,
            measure,
            Interval(),
            WORTH,
            needs=[Need(False, lacks, unable=True)],
            unmeasured=lacks,
        )
    lead, basis = _lead(study.ability, removed, guess.other, theirs)
    if guess.kind == "mutually apart":
        back, said = _other_way_round(study, guess.other, found)
        lead, basis = stats.weaker(lead, back), f"{basis} {said}"
    return Claim(guess.claim, guess.question, measure, above_floor(lead), WORTH, basis, floor=FLOOR, unmeasured=basis)


def _lead(own: Ability, removed: Removed, other: Ability, theirs: Removed) -> tuple[Interval, str]:
    ours, spared = (within(stats.mean(each.share)) for each in (removed, theirs))
    said = f"The set for {own.name} removes {ours} of it, and {spared} of {other.name}."
    return stats.mean(removed.share - theirs.share), said


def _other_way_round(study: Study, other: Ability, found: Map) -> tuple[Interval, str]:
    patcher = found.patcher
    concepts = [concept for concept in study.choosing if other.make(concept)]
    members = sets.smallest(Map(patcher, other, concepts, found.heads, every=False), concepts) if concepts else ()
    if not members:
        return Interval(), f"No set was found for {other.name}."
    chosen = Chosen(members, found.heads, other.layers)
    theirs, ours = (chosen.removed(patcher, each.of(study.confirming)) for each in (other, study.ability))
    lead, said = _lead(other, theirs, study.ability, ours)
    return lead, f"{said} That set is {', '.join(map(str, members))}."


def _same(guess: Guess, other: Ability, removed: Removed, theirs: Removed) -> Claim:
    """In shares of the larger effect. So an ability with no effect gives a null, and so does a sliver of a vast one."""
    measure = f"fall in the effect of {other.name}, as a share of the larger effect"
    if theirs.effect.empty:
        lacks = f"No text with {other.name} has as many tokens as the original."
        return Claim(guess.claim, guess.question, measure, Interval(), WORTH, unmeasured=lacks)
    larger = max(theirs.effect, removed.effect[theirs.effect.index], key=pd.Series.mean)
    claim = replace(theirs, effect=larger).as_claim(guess.claim, guess.question, measure, FLOOR, WORTH)
    size = show(theirs.effect.mean() / removed.effect.mean())
    return replace(claim, basis=f"The effect of {other.name} is {size} of the traced one. {claim.basis}")


def _same_heads(guess: Guess, other: Ability, study: Study, found: Map) -> Claim:
    if not (heads := sets.smallest(found, study.choosing, heads_only=True)):
        return Claim(guess.claim, guess.question, "", Interval(), WORTH, unmeasured="No head carries the effect.")
    chosen, found.patcher.stage = Chosen(heads, found.heads, study.ability.layers), guess.claim
    ours, theirs = (chosen.removed(found.patcher, each.of(study.confirming)) for each in (study.ability, other))
    claim = _same(guess, other, ours, theirs)
    own = f"The heads are {_listed(heads)}. They remove {within(stats.mean(ours.share))} of the traced effect."
    return replace(claim, basis=f"{own} {claim.basis}")


def _listed(heads: Components) -> str:
    return ", ".join(f"{each.layer}.{each.head}" for each in heads)


def _attention(guess: Guess, study: Study, found: Map) -> Claim:
    """Heads that attend to the cause more in the affected pass, and of those the ones that matter most."""
    patcher, ability = found.patcher, study.ability
    heads = tuple(Component("head", layer, head) for layer in ability.layers for head in range(found.heads))
    affected, other = attention(patcher, ability.of(study.choosing), heads, guess.queries)
    rises = {head: stats.mean(values) for head, (_, values) in zip(heads, (affected - other).items(), strict=True)}

    def attends(head: Component) -> bool:
        return rises[head].positive and rises[head].estimate >= LEAST_RISE

    def rank(head: Component) -> tuple[bool, float, float]:
        weight = found.weight(head, list(study.choosing)) if head in found.removed else 0.0
        return attends(head), weight, rises[head].estimate

    members = tuple(sorted(heads, key=rank, reverse=True)[: min(ATTENDING, max(len(heads) // 4, 1))])
    members = tuple(head for head in members if attends(head)) or members
    confirming = ability.of(study.confirming)
    affected, other = (table.mean(axis=1) for table in attention(patcher, confirming, members, guess.queries))
    gain = stats.mean((affected - other) / max(affected.mean(), LEAST_RISE / FLOOR))

    at_queries = [replace(each, span=guess.queries) for each in confirming]
    removed = Chosen(members, found.heads, ability.layers).removed(patcher, at_queries)
    claim = removed.as_claim(guess.claim, guess.question, "share of the effect that these heads carry", FLOOR, WORTH)
    basis = (
        f"The heads are {_listed(members)}. They put {show(affected.mean())} of their"
        f" attention on {study.cause}, against {show(other.mean())} in the other pass. Resetting them removes"
        f" {within(claim.effect)} of the effect. {claim.basis}"
    )
    both = "lesser of two shares: of the effect that these heads carry, and of their attention there that is new"
    return replace(claim, effect=above_floor(stats.weaker(claim.effect, gain)), measure=both, basis=basis)
