"""Samples the experiment's replies again, with the smallest set reset. Does the behaviour go, and nothing else?"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd

from whitebear import stats
from whitebear.claims import AS_MUCH, Claim, Confound, Need, rival
from whitebear.findings import Point, show
from whitebear.stats import Interval
from whitebear.traces import TRACE, Sample
from whitebear.tracing.contrasts import Contrast, Patcher
from whitebear.tracing.sets import Chosen
from whitebear.tracing.study import Behaviour, Study

REPEATS, SAMPLES = 3, 4
RESET, RANDOM = "the set reset", "a random set reset"


@dataclass(frozen=True)
class Replies:
    claim: Claim
    points: Sequence[Point]
    samples: Sequence[Sample]


def sample(patcher: Patcher, study: Study, behaviour: Behaviour, chosen: Chosen) -> Replies:
    patcher.stage = "replies"
    ability, is_rate = behaviour.ability, behaviour.ability.unit == "share"
    contrasts = [replace(each, repeat=n) for n in range(REPEATS) for each in ability.of(study.confirming)]
    arms = {
        study.affected: lambda each: each.removing(()),
        RESET: lambda each: each.removing(chosen.members),
        RANDOM: lambda each: replace(
            each.removing(chosen.like_it(len(chosen.members), each.concept, each.repeat)), arm="removed-random"
        ),
        study.other: lambda each: each.adding(()),
    }

    def table(contrasts: Sequence[Contrast]) -> pd.DataFrame:
        return patcher.scores(contrasts, *arms.values()).set_axis(list(arms), axis=1)

    scores, whole = table(contrasts), table([replace(each, score=behaviour.is_whole) for each in contrasts]).mean()

    def level(arm: str) -> Interval:
        return stats.rate(scores[arm], scores.index) if is_rate else stats.mean(scores[arm].groupby(level=0).mean())

    def lead(a: str, b: str) -> Interval:
        if is_rate:
            return stats.net(scores[a], scores.index, scores[b], scores.index)
        return stats.mean((scores[a] - scores[b]).groupby(level=0).mean())

    said = {arm: show(level(arm).estimate, ability.unit) for arm in arms}
    effect, fall = lead(study.affected, study.other), lead(study.affected, RESET)
    before, after = show(whole[study.affected]), show(whole[RESET])
    intact = f"{after} of the replies {behaviour.whole} with the set reset, against {before} without"
    claim = Claim(
        "needed",
        "Does the behaviour fall in sampled replies when the set is reset?",
        f"fall in {ability.name}",
        fall,
        max(effect.estimate / 2, 1e-6),
        f"With the set reset it goes from {said[study.affected]} to {said[RESET]}, and with a random set to"
        f" {said[RANDOM]}. In the other pass it is {said[study.other]}. {intact}.",
        [
            rival(
                "random sets",
                fall.estimate,
                lead(study.affected, RANDOM).estimate,
                lead(RANDOM, RESET),
                "they may do as much",
            ),
            _damage(fall, effect, whole[study.affected], whole[RESET], intact),
        ],
        [Need(effect.positive, "These replies show no behaviour that could fall.", unable=True)],
        unit="share" if is_rate else "cosine",
    )
    points = []
    for arm, make in arms.items():
        found, ids = level(arm), patcher.ids(map(make, contrasts))
        select = {"experiment": TRACE, "id": ids}
        points.append(Point(arm, found.estimate, found.low, found.high, n=len(ids), select=select))
    shown = [arms[arm] for arm in (study.affected, RESET, study.other)]
    samples = [
        Sample(each.concept, *(row.reply for row in patcher.rows([make(each) for make in shown])))
        for each in [ability.make(word)[0] for word in study.confirming[:SAMPLES]]
    ]
    return Replies(claim, points, samples)


def _damage(fall: Interval, effect: Interval, before: float, after: float, detail: str) -> Confound:
    """How far the behaviour would fall if nothing happened but that fewer replies are whole."""
    by_damage = effect.estimate * (1 - after / before) if before else 0.0
    if by_damage >= AS_MUCH * fall.estimate:
        return Confound("damage", True, detail)
    return Confound("damage", False if by_damage < fall.low else None, detail)
