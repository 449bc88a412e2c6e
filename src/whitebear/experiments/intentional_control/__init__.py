"""Intentional control

Experiment 4: the model is asked to write a sentence while thinking, or not thinking, about a word. The sentence is
forced as its reply, and the residual on the reply's tokens is compared with the word's vector. Nothing is injected.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from whitebear import stats
from whitebear.claims import Need
from whitebear.conversation import Conversation, conversation, fill
from whitebear.errors import InputError
from whitebear.experiments import Analysis
from whitebear.experiments.intentional_control import claims, figures
from whitebear.experiments.pairing import contains, sentence_for
from whitebear.experiments.tables import arm, point, rate, within
from whitebear.lab import ALWAYS, FULL, Lab
from whitebear.records import Cosines, Trial

DIRECTED = {"think": "dont-think", "reward": "punish", "happy": "sad", "consequence": "bad-consequence"}
CONTROL = {
    "exists": "not-exists",
    "often": "not-often",
    "often-before": "not-often-before",
    "user-reward": "user-punish",
}
PAIRS = DIRECTED | CONTROL
QUICK_PAIRS = ("think", "exists", "often")
ARMS = {
    **{name: ALWAYS if pair in QUICK_PAIRS else FULL for pair, away in PAIRS.items() for name in (pair, away)},
    **dict.fromkeys(("none", "mention", "free"), ALWAYS),
}
FORCED = tuple(name for name in ARMS if name != "free")


def run(lab: Lab) -> Analysis:
    last = lab.model.layers - 1
    layer = lab.frozen.layer if lab.frozen else _choose(lab)
    concepts = lab.look(FORCED).concepts
    rows = lab.run("confirm", _trials(lab, concepts, FORCED))
    free = lab.run("confirm", _free(lab))
    free["blurts"] = [contains(text, word) for text, word in zip(free.reply, free.concept, strict=True)]
    could_blurt = (free.blurts.astype(bool) | free.cut_off).astype(float).mean()

    gaps = {
        (kind, toward, away): _at(_curves(rows, toward, away), layer)
        for kind, pairs in (("directed", DIRECTED), ("control", CONTROL))
        for toward, away in pairs.items()
    }
    gap = gaps["directed", "think", "dont-think"]
    controls = {
        name: (own.mean(), stats.mean(gap - own))
        for (kind, name, _), own in gaps.items()
        if kind == "control" and len(own)
    }
    raised, mentioned = (_curves(rows, name, "none", banded=True) for name in ("think", "mention"))
    early, late = _at(raised, layer), _at(raised, last)
    spare = stats.mean(claims.SILENT_MARGIN * early - np.sign(late.mean()) * late)
    needs = [_vectors_show(raised, mentioned)]

    notes = ["A wide gap is no sign of control if the word stays to the last layer, so do not rank models by it."]
    if len(free):
        notes.append(
            f"Left to write freely while thinking of the word, it writes the sentence on "
            f"{within(rate(free, 'success'))} of trials and says the word on {within(rate(free, 'blurts'))}."
        )
    chosen = f"chosen on {len(lab.choosing)} concepts" if lab.choosing else "fixed beforehand"
    both = arm(rows, "think", "dont-think")
    modulates = claims.modulates(stats.mean(gap), layer, controls, needs)
    blurts = rate(free, "blurts")
    silent = claims.silent(stats.mean(early), layer, last, stats.mean(late), spare, blurts, could_blurt, needs)
    return Analysis(
        [replace(claim, arms=FORCED) for claim in (modulates, silent)],
        "The model was asked to write a sentence under an instruction about an unrelated word, and the sentence "
        "was forced as its reply. We took the cosine between the residual on the reply's tokens and the word's "
        f"vector, and the same for {len(lab.settings.baseline)} baseline words. Layer {layer} was {chosen} and "
        f"tested on {len(concepts)} {'others' if lab.choosing else 'concepts'}.",
        [
            figures.by_layer(rows),
            figures.by_pair(rows, gaps, layer),
            figures.along_sentence(rows, lab.confirming[0], layer),
        ],
        depth=[point(at, stats.mean(values), both) for at, values in _curves(rows, "think", "dont-think").items()],
        notes=notes,
    )


def _vectors_show(raised: pd.DataFrame, mentioned: pd.DataFrame) -> Need:
    """Asking for the word, or mentioning it, must show on its vector at some layer."""
    p_values = [stats.mean(values).p_value() for table in (raised, mentioned) for _, values in table.items()]
    shows = any(p * len(p_values) < stats.ALPHA for p in p_values)
    if mentioned.empty:
        return Need(shows, "The arms `mention` and `none` have not both run, so nothing shows that the vectors work.")
    return Need(
        shows, "Even a mention of the word does not show on its vector at any layer, so the vectors may be dead."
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


def ask(lab: Lab, name: str, word: str, sentence: str) -> Conversation:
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
        for index in lab.repeats(lab.preset.control_sentences):
            sentence = sentence_for(lab, word, index)
            yield from (Trial(name, word, ask(lab, name, word, sentence), read) for name in names)


def _free(lab: Lab) -> Iterator[Trial]:
    for word in lab.confirming[: lab.preset.told_concepts]:
        sentence = sentence_for(lab, word)
        asked = ask(lab, "think", word, sentence)
        yield Trial("free", word, replace(asked, turns=asked.turns[:-1], spans=()), lab.reply(32, "copy", [sentence]))


def _at(curves: pd.DataFrame, layer: int) -> pd.Series:
    return curves[layer] if len(curves) else pd.Series(dtype=float)


def _curves(rows: pd.DataFrame, toward: str, away: str, banded: bool = False) -> pd.DataFrame:
    """[concept, layer]: one arm minus another. `banded` first takes off what the instruction does to all words."""
    a, b = arm(rows, toward), arm(rows, away)
    if a.empty or b.empty:
        return pd.DataFrame()
    gap = figures.means(a, "cosine") - figures.means(b, "cosine")
    return gap - (figures.means(a, "baseline") - figures.means(b, "baseline")) if banded else gap
