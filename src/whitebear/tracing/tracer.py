"""From a study to its trace."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from whitebear import stats
from whitebear.claims import MIN_CONCEPTS, Claim
from whitebear.findings import Finding, show
from whitebear.interventions import Component
from whitebear.records import ModelInfo
from whitebear.traces import Scores, Trace, amount
from whitebear.tracing import figures, guesses, mapping, replies, sets
from whitebear.tracing.contrasts import Components, Patcher, everything
from whitebear.tracing.mapping import Map
from whitebear.tracing.study import Ability, Study
from whitebear.verdicts import Circumstances, finding_of, judged

NO_MAP = "There is no effect to trace, so there is no map"


def trace(patcher: Patcher, study: Study, model: ModelInfo, concepts: Sequence[str], every: bool = False) -> Trace:
    """The map is drawn on `concepts`. With `every`, each head is patched by itself, whether or not there is an effect.

    `model.heads` is None for a model that can be traced only by block.
    """
    effects = patcher.effect(study.ability.of(concepts))
    effect = stats.mean(effects)
    low, high = (None if end != end else end for end in (effect.low, effect.high))
    found = Trace(
        study.claim,
        f"{NO_MAP}: the measure moves by {amount(effect.estimate, study.ability.unit)}.",
        measure=study.measure,
        unit=study.ability.unit,
        affected=study.affected,
        other=study.other,
        cause=study.cause,
        notes=study.notes,
        effect=effect.estimate,
        low=low,
        high=high,
        concepts=list(concepts),
        has_map=_has_effect(effects, study),
        components=[Scores(*each) for each in _components(model)],
    )
    if not model.heads:
        return _by_block(patcher, study, model, found) if found.has_map else found
    if not (found.has_map or every):
        return found

    scored = Map(patcher, study.ability, concepts, model.heads, every)
    if not found.has_map:
        scored.describe()
        return replace(found, components=[replace(scored.scores(each), role=None) for each in _components(model)])
    scored.find_backups(study.choosing)
    bias = scored.find_bias(study.controls, study.choosing) if study.controls else ()
    found = _with_map(found, study, model, scored)
    members = sets.smallest(scored, study.choosing, bias)
    if bias:
        named = ", ".join(map(str, bias))
        found = replace(
            found, notes=[*found.notes, f"These move the control questions as much, and so are a yes-bias: {named}."]
        )
    if not members:
        why = "Most of the effect is that bias" if bias else "No component carries enough of it"
        return replace(found, answer=f"{_effect_in_words(found, study)} {why}, so no set was chosen.")
    return _with_set(found, study, scored, members, bias)


def _has_effect(effects: pd.Series, study: Study) -> bool:
    """A few pairs can show no more than their own effect, so they need pass no test."""
    mean = stats.mean(effects)
    could_be_chance = mean.n >= MIN_CONCEPTS and mean.low <= 0 <= mean.high
    return abs(mean.estimate) >= study.ability.least and not could_be_chance


def _holds_again(confirming: pd.Series, choosing: pd.Series, study: Study) -> bool:
    return _has_effect(confirming, study) and confirming.mean() * choosing.mean() > 0


def _components(model: ModelInfo) -> list[Component]:
    found: list[Component] = []
    for layer in range(model.layers if model.heads else 0):
        found += [*(Component("head", layer, head) for head in range(model.heads or 0)), Component("mlp", layer)]
    return found


def _effect_in_words(found: Trace, study: Study) -> str:
    return f"The effect on {study.ability.name} is {amount(found.effect or 0, study.ability.unit)}."


def _blocks(patcher: Patcher, study: Study, concepts: Sequence[str], injected: bool) -> list[Scores]:
    patcher.stage, layers = "blocks", study.ability.layers
    blocks = [Component("block", layer) for layer in range(max(layers.start - 1, 0), layers.stop)]
    fields = mapping.by_position(patcher, study.ability.of(concepts), blocks, injected)
    return [Scores(*each, **fields[each]) for each in blocks]


def _by_block(patcher: Patcher, study: Study, model: ModelInfo, found: Trace) -> Trace:
    blocks = _blocks(patcher, study, found.concepts, injected=True)
    only = f"The blocks of this {model.architecture} model are not just heads and an MLP, so it is traced by block."
    return replace(
        found,
        answer=f"{_effect_in_words(found, study)} {only}",
        layers=blocks,
        figures=[figures.arrival(blocks, found.effect or 1)],
    )


def _with_map(found: Trace, study: Study, model: ModelInfo, scored: Map) -> Trace:
    patcher, layers, effect = scored.patcher, study.ability.layers, float(scored.effect.mean())
    scored.describe()
    scored.read_attention()
    blocks = _blocks(patcher, study, found.concepts, injected=False)
    direct_path = effect - float(patcher.removed(scored.contrasts, [everything(layers)])[0].mean())
    heads = sum(each.kind == "head" for each in scored.singles)
    screened = "" if heads == len(layers) * scored.heads else ", picked by patching groups of them,"
    found = replace(
        found,
        direct_path=direct_path,
        components=[scored.scores(each) for each in _components(model)],
        layers=[*(replace(scored.scores(Component("attention", layer)), role=None) for layer in layers), *blocks],
        tokens=patcher.chat.prompt(scored.contrasts[0].affected.conversation).tokens,
        notes=[*found.notes, f"{show(direct_path / effect)} of the effect arrives directly, through no head or MLP."],
        method=f"The measure was {study.measure}, compared between two passes: {study.affected}, and {study.other}."
        f" In layers {layers[0]} to {layers[-1]}, each MLP and {heads} heads{screened} took their values from the other"
        f" pass, one at a time and in both directions, on {len(found.concepts)} {study.units}.",
    )
    drawn = [figures.by_layer([*found.layers, *found.components], effect), figures.arrival(blocks, effect)]
    return replace(found, figures=[*drawn, figures.leading(found.leading, effect)])


def _with_set(found: Trace, study: Study, scored: Map, members: Components, bias: Components) -> Trace:
    patcher, chosen = scored.patcher, sets.Chosen(members, scored.heads, study.ability.layers)
    found = replace(found, smallest_set=list(map(str, members)))
    if len(study.confirming) < MIN_CONCEPTS:
        unconfirmed = (
            f"A set of {len(members)} was chosen, but to confirm it takes {MIN_CONCEPTS} further {study.units}."
        )
        return replace(found, answer=f"{_effect_in_words(found, study)} {unconfirmed}")

    patcher.stage, confirming = "confirming the set", study.ability.without(bias).of(study.confirming)
    removed = chosen.removed(patcher, confirming, sets.sizes_up_to(len(members)))
    if not _holds_again(removed.effect, scored.effect, study):
        gone = f"It does not hold on the other {study.units}, so the set cannot be confirmed."
        return replace(found, answer=f"{_effect_in_words(found, study)} {gone}")
    of_what = "the effect" + (" that is not bias" if bias else "")
    question = "Does this set carry most of the effect?"
    claims = [removed.as_claim("carries", question, f"share of {of_what} that the set removes", sets.MOST, sets.GOAL)]
    drawn, samples = [figures.by_size(removed, study)], found.samples

    if study.behaviour:
        sampled = replies.sample(patcher, study, study.behaviour, chosen)
        claims.append(sampled.claim)
        drawn.append(figures.of_replies(sampled, study.behaviour))
        samples = sampled.samples
    claims += [guesses.claim_of(guess, study, scored, chosen, removed) for guess in study.guesses]

    patcher.stage, share = "other abilities", float(removed.share.mean())
    overlaps = [sets.overlap(each, chosen.removed(patcher, each.of(study.confirming)), share) for each in study.others]
    return replace(
        found,
        answer=f"{_effect_in_words(found, study)} Resetting {_counted(members)} removes {show(share)} of {of_what} on"
        f" fresh {study.units}, against {show(removed.random_share.mean())} for random sets.",
        findings=_findings(study, claims),
        overlaps=overlaps,
        notes=[*(_levels(patcher, study, each, members) for each in study.should_stay), *found.notes],
        samples=samples,
        figures=[*found.figures, *drawn, figures.of_overlaps(overlaps)],
        method=f"{found.method} The smallest set was chosen on {len(study.choosing)} {study.units} and confirmed on"
        f" {len(study.confirming)} others.",
    )


def _levels(patcher: Patcher, study: Study, ability: Ability, members: Components) -> str:
    makers = (lambda each: each.removing(()), lambda each: each.removing(members), lambda each: each.adding(()))
    scores = patcher.scores(ability.of(study.confirming), *makers).groupby(level=0).mean()
    change = stats.mean(scores[1] - scores[0])

    def said(value: float) -> str:
        return show(value) if ability.unit == "share" else f"{value:z.2f}"

    affected, reset, other = map(said, scores.mean())
    return (
        f"{ability.name} goes from {affected} to {reset} when the set is reset, a change of {said(change.low)} to"
        f" {said(change.high)}. With {study.other} it is {other}."
    )


def _counted(members: Components) -> str:
    counts = {noun: sum(each.kind == noun.lower() for each in members) for noun in ("head", "MLP")}
    return " and ".join(f"{count} {noun}{'s' * (count > 1)}" for noun, count in counts.items() if count)


def _findings(study: Study, claims: Sequence[Claim]) -> list[Finding]:
    holds = f"It holds on {study.units} that did not choose the components."
    how = Circumstances(study.claim, choosing=frozenset(study.choosing), concepts=len(study.confirming), holds=holds)
    judgements = judged([(claim, how) for claim in claims])
    return [finding_of(claim, how, judgement) for claim, judgement in zip(claims, judgements, strict=True)]
