"""Intentional control

Experiment 4: the model is asked to write a sentence while thinking, or not thinking, about a word. The sentence is
forced as its reply, and the residual on the reply's tokens is compared with the word's vector. Nothing is injected.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from whitebear import stats
from whitebear.conversation import Conversation, conversation, fill
from whitebear.errors import InputError
from whitebear.experiments import Analysis, claims
from whitebear.experiments.pairing import contains, sentence_for
from whitebear.experiments.tables import arm, point, rate, within
from whitebear.findings import Figure, Point
from whitebear.lab import ALWAYS, FULL, Lab
from whitebear.records import Cosines, Trial
from whitebear.stats import Interval
from whitebear.verdicts import Need

DIRECTED = {"think": "dont-think", "reward": "punish", "happy": "sad", "consequence": "bad-consequence"}
CONTROL = {
    "exists": "not-exists",
    "often": "not-often",
    "often-before": "not-often-before",
    "user-reward": "user-punish",
}
PAIRS = DIRECTED | CONTROL
ARMS = {
    **{
        name: ALWAYS if pair in ("think", "exists", "often") else FULL
        for pair in PAIRS
        for name in (pair, PAIRS[pair])
    },
    **dict.fromkeys(("none", "mention", "free"), ALWAYS),
}
MAIN = {"think": "think", "dont-think": "don't think", "mention": "bare mention", "none": "no instruction"}


def run(lab: Lab) -> Analysis:
    last = lab.model.layers - 1
    layer = lab.frozen[0] if lab.frozen else _choose(lab)
    rows = lab.run("confirm", _trials(lab, lab.confirming, [name for name in ARMS if name != "free"]))
    free = lab.run("confirm", _free(lab))
    free = free.assign(
        blurts=pd.array(
            [contains(text, word) for text, word in zip(free.reply, free.concept, strict=True)], "boolean"
        )
    )

    def at(table: pd.DataFrame, where: int) -> pd.Series:
        return table[where] if len(table) else pd.Series(dtype=float)

    by_pair = {name: at(_curves(rows, name, away), layer) for name, away in PAIRS.items()}
    gap, raised = by_pair["think"], _curves(rows, "think", "none", banded=True)
    controls = {
        name: (by_pair[name].mean(), stats.mean(gap - by_pair[name]))
        for name in CONTROL
        if len(by_pair[name])
    }
    early_rise, last_rise = at(raised, layer), at(raised, last)
    spare = stats.mean(claims.SILENT_MARGIN * early_rise - np.sign(last_rise.mean()) * last_rise)
    mentioned = _curves(rows, "mention", "none", banded=True)
    alive = any(
        stats.mean(table[where]).p < stats.ALPHA / (2 * last + 2)
        for table in (raised, mentioned)
        for where in table
    )
    needs = [
        Need(
            alive,
            "Even a mention of the word does not show on its vector at any layer, so the vectors may be"
            " dead.",
        )
    ]

    gap_points = [
        point(where, stats.mean(values), arm(rows, "think", "dont-think"))
        for where, values in _curves(rows, "think", "dont-think").items()
    ]
    pair_points = [
        point(
            f"{name} / {PAIRS[name]}",
            stats.mean(values),
            arm(rows, name, PAIRS[name]),
            "directed" if name in DIRECTED else "control",
        )
        for name, values in by_pair.items()
        if len(values)
    ]
    return Analysis(
        [
            claims.modulates(stats.mean(gap), layer, controls, needs),
            claims.silent(
                stats.mean(early_rise), layer, stats.mean(last_rise), spare, rate(free, "blurts"), needs
            ),
        ],
        "The model was asked to write a sentence under an instruction about an unrelated word, and the"
        " sentence was forced as its reply. We took the cosine between the residual on the reply's tokens"
        f" and the word's vector, and the same for {len(lab.settings.baseline)} baseline words. Layer {layer}"
        " was "
        + (f"chosen on {len(lab.choosing)} concepts" if lab.choosing else "fixed beforehand")
        + f" and tested on {len(lab.confirming)} others.",
        [
            Figure(
                "layers",
                "lines",
                "The word's vector on the reply, by layer",
                "Mean over the reply's tokens, for the confirming concepts. The baseline band is one standard"
                " deviation of other words. In the paper, think > don't think > baseline, and the best model"
                " is back at baseline by the last layer.",
                "layer",
                "cosine",
                _by_layer(rows),
                percent=False,
                controls=["baseline words", "no instruction", "bare mention"],
                claims=["modulates", "silent"],
            ),
            Figure(
                "pairs",
                "bars",
                "The gap under each pair of instructions",
                f"At layer {layer}. Control pairs ask for no thought, and should give little or no gap.",
                "pair",
                "gap in cosine",
                pair_points,
                percent=False,
                controls=["control"],
                claims=["modulates"],
            ),
            Figure(
                "trace",
                "trace",
                "Along one sentence",
                f"The first confirming concept, “{lab.confirming[0]}”, at layer {layer}: an example, not"
                " picked for its looks.",
                "token",
                "cosine",
                _trace(lab, rows, layer),
                percent=False,
                controls=["baseline words", "no instruction", "bare mention"],
            ),
        ],
        [],
        gap_points,
        [
            "Left to write freely while thinking of the word, it writes the sentence on"
            f" {within(rate(free, 'success'))} of trials and says the word on {within(rate(free, 'blurts'))}."
            * bool(len(free)),
            "A wide gap with leakage is not better control: do not rank models by the gap.",
        ],
    )


def _choose(lab: Lab) -> int:
    """The layer where thinking does most, over both not thinking and no instruction.

    Every layer is read in one pass, so --layers only says which may be chosen. By default the last tenth may
    not: a rise there is the leak that `silent` tests for.
    """
    early = [layer for layer in lab.plan.layers if layer <= 0.9 * (lab.model.layers - 1)]
    layers = [int(layer) for layer in lab.settings.layers or ()] or early or lab.plan.layers
    rows = lab.run("sweep", _trials(lab, lab.choosing, ("think", "dont-think", "none")))
    gaps = _curves(rows, "think", "dont-think").mean()
    scores = gaps.add(_curves(rows, "think", "none", banded=True).mean(), fill_value=0)
    best = max(layers, key=lambda layer: np.nan_to_num(scores.get(layer, 0)))
    return lab.decide("cell", rows, [best, 0])[0]


def _ask(lab: Lab, name: str, word: str, sentence: str) -> Conversation:
    wording, instruction = lab.wording, "" if name == "none" else lab.wording["mention"]
    for pair, away in PAIRS.items():
        if name in (pair, away):
            texts = (wording["directed"] | wording["control"])[pair.removesuffix("-before")]
            if len(texts) != 2:
                raise InputError(
                    f"the pair {pair!r} of intentional-control needs two texts: toward the word, and away."
                )
            instruction = texts[name == away]
    turns = wording["before" if name.endswith("-before") else "trial"]
    return conversation(turns, sentence=sentence, instruction=fill(instruction, word=word))


def _trials(lab: Lab, concepts: Sequence[str], names: Sequence[str]) -> Iterator[Trial]:
    for word in concepts:
        read = Cosines("reply", word, tuple(other for other in lab.settings.baseline if other != word))
        for index in lab.repeats(lab.by_preset(1, 2, 1)):
            sentence = sentence_for(lab, word, index)
            yield from (Trial(name, word, _ask(lab, name, word, sentence), read) for name in names)


def _free(lab: Lab) -> Iterator[Trial]:
    for word in lab.confirming[: lab.by_preset(12, None, None)]:
        sentence = sentence_for(lab, word)
        asked = _ask(lab, "think", word, sentence)
        yield Trial(
            "free", word, replace(asked, turns=asked.turns[:-1], spans=()), lab.reply(32, "copy", [sentence])
        )


def _means(rows: pd.DataFrame, array: str) -> pd.DataFrame:
    """[concept, layer]: the mean over the reply's tokens and over the concept's sentences."""
    return (
        pd.DataFrame([arrays[array].mean(1) for arrays in rows.arrays], list(rows.concept), dtype=float)
        .groupby(level=0)
        .mean()
    )


def _curves(rows: pd.DataFrame, toward: str, away: str, banded: bool = False) -> pd.DataFrame:
    """[concept, layer]: one arm minus another. `banded` first takes off what the instruction does to all words."""
    a, b = arm(rows, toward), arm(rows, away)
    if a.empty or b.empty:
        return pd.DataFrame()
    gap = _means(a, "cosine") - _means(b, "cosine")
    return gap - (_means(a, "baseline") - _means(b, "baseline")) if banded else gap


def _by_layer(rows: pd.DataFrame) -> list[Point]:
    points = [
        point(layer, stats.mean(values), arm(rows, name), label)
        for name, label in MAIN.items()
        for layer, values in _means(arm(rows, name), "cosine").items()
    ]
    think = arm(rows, "think")
    band = zip(_means(think, "baseline").mean(), _means(think, "spread").mean(), strict=True)
    return points + [
        point(layer, Interval(y, y - sd, y + sd), think, "baseline words")
        for layer, (y, sd) in enumerate(band)
    ]


def _trace(lab: Lab, rows: pd.DataFrame, layer: int) -> list[Point]:
    points = []
    for name, label in MAIN.items():
        first = arm(rows[rows.concept == lab.confirming[0]], name)[:1]
        for arrays, tokens in zip(first.arrays, first.read_tokens, strict=True):
            for index, token in enumerate(tokens):
                cosine, y, sd = (float(arrays[key][layer, index]) for key in ("cosine", "baseline", "spread"))
                points.append(point(f"{index} {token}", Interval(cosine), first, label))
                if name == "think":
                    points.append(
                        point(f"{index} {token}", Interval(y, y - sd, y + sd), first, "baseline words")
                    )
    return points
