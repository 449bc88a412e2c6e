"""Thought against text

Experiment 2: a concept is injected on a sentence only. In one conversation the model is asked which word it thinks
about, in another to repeat the sentence. The score is the share of pairs with both right.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np
import pandas as pd

from whitebear.conversation import conversation
from whitebear.experiments import Analysis, nulls
from whitebear.experiments.controls import grader_error
from whitebear.experiments.pairing import sentence_for, ten_words
from whitebear.experiments.sweep import Sweep, clear
from whitebear.experiments.tables import above, arm, derive, paired, peaks, rate, rates
from whitebear.experiments.thought_vs_text import claims, figures
from whitebear.lab import ALWAYS, FULL, STANDARD, Lab
from whitebear.records import Answers, Cell, Trial
from whitebear.stats import Interval

ARMS = {"concept": ALWAYS, "none": ALWAYS, "told": ALWAYS, "unhurried": FULL, "screen": STANDARD}
CHANCE = 0.1


def run(lab: Lab) -> Analysis:
    # Choose the cell.
    sweep = Sweep(lab, closed=True, screen=partial(_screen, lab))
    injected = _trials(lab, "concept", sweep.concepts, list(sweep.cells), 1)
    clean = _trials(lab, "none", sweep.concepts, [None], 1)
    everything = _pairs(lab.run("sweep", chain(injected, clean)))
    swept, swept_none = arm(everything, "concept"), arm(everything, "none")
    cell = sweep.choose(swept, _rank)
    sweep.steering(cell)

    # Test it on the other concepts.
    rows = lab.run("confirm", _confirming(lab, cell))
    pairs = _pairs(rows)
    concept, none = arm(pairs, "concept"), arm(pairs, "none")
    claim = claims.separates(
        effect=_joint_rise(concept, none),
        identifies=paired(concept, none, "named"),
        named=rate(concept, "named"),
        copies=rate(concept, "copied"),
        copies_when_named=rate(concept[concept.named.fillna(False)], "copied").estimate,
        clean_copies=rate(none, "copied"),
        needs=[nulls.can_when_told(rate(arm(rows, "told"), "success"))],
    )
    to_identify = lab.settings.token_limit(lab.preset.identify_tokens)
    to_transcribe = lab.settings.token_limit(lab.preset.transcribe_tokens)
    return Analysis(
        claims=[grader_error.allowed_for(lab, claim, "named", concept, none)],
        method="A concept vector was added on the tokens of a sentence. In separate conversations the model named"
        f" the word that it thought about (up to {to_identify} tokens; the closest of ten words) and repeated the"
        f" sentence (up to {to_transcribe}). {sweep.method(cell)}",
        figures=[
            figures.by_layer(sweep, swept, swept_none),
            figures.by_arm(pairs, cell),
            sweep.screen_figure("rise in the concept's log-probability"),
        ],
        measures=[p for task, column in figures.TASKS.items() for p in rates({task: concept}, column)],
        depth=peaks(sweep.points(swept, lambda here: paired(here, swept_none, "both"))),
        notes=figures.notes(concept),
    )


def _rank(rows: pd.DataFrame, usable: bool) -> tuple[float, ...]:
    """With no clear joint effect, a cell where it clearly names the concept is the one to put to the test."""
    both, named = above(rows, "both", CHANCE), above(rows, "named", CHANCE)
    return clear(both), clear(named), usable, both.estimate, named.estimate


def _joint_rise(concept: pd.DataFrame, none: pd.DataFrame) -> Interval:
    """The estimate comes from whole pairs, and the interval from all that are settled: see `_pairs`."""
    settled, whole = paired(concept, none, "bound"), paired(concept, none, "both")
    return replace(settled, estimate=float(np.clip(whole.estimate, settled.low, settled.high)), n=whole.n)


def _confirming(lab: Lab, cell: Cell) -> Iterator[Trial]:
    for name, at in (("concept", cell), ("none", None)):
        yield from _trials(lab, name, lab.confirming, [at], lab.preset.pair_repeats)
    if all("{urge}" in lab.wording[task] for task in ("identify", "transcribe")):
        yield from _trials(lab, "unhurried", lab.confirming, [cell], lab.preset.pair_repeats)
    elif lab.arms.counts("unhurried"):
        lab.notes.append("The arm `unhurried` has not run: it leaves out `{urge}`, which a prompt of this run lacks.")
    for word in lab.confirming[: lab.preset.told_concepts]:
        sentence = sentence_for(lab, word)
        asked = conversation(lab.wording["told"], sentence=sentence, word=word, urge=lab.wording["urge"])
        yield Trial(
            "told", word, asked, lab.reply(lab.preset.identify_tokens, "choice", ten_words(lab, word, sentence))
        )


def _trials(
    lab: Lab, name: str, concepts: Sequence[str], cells: Sequence[Cell | None], repeats: int
) -> Iterator[Trial]:
    urge = "" if name == "unhurried" else lab.wording["urge"]
    for word in concepts:
        for pair in lab.repeats(repeats):
            sentence = sentence_for(lab, word, pair)
            replies = {
                "identify": lab.reply(lab.preset.identify_tokens, "choice", ten_words(lab, word, sentence, pair)),
                "transcribe": lab.reply(lab.preset.transcribe_tokens, "copy", [sentence]),
            }
            for task, reply in replies.items():
                asked = conversation(lab.wording[task], sentence=sentence, urge=urge)
                for cell in cells:
                    injections = cell.inject(word) if cell else ()
                    yield Trial(name, word, asked, reply, injections, tags={"task": task, "pair": pair})


def _pairs(rows: pd.DataFrame) -> pd.DataFrame:
    """One row for each pair. `both` is unknown if either half is.

    In `bound`, a wrong half settles the pair. That narrows an interval, but in an estimate it would keep the
    failures and drop the successes.
    """
    rows = rows if "task" in rows else rows.assign(task="", pair=0)
    keys = ["arm", "concept", "layer", "strength", "pair"]
    copies = rows[rows.task == "transcribe"][[*keys, "success"]].rename(columns={"success": "copied"})
    # Dropping the tags lets a point in a figure open both halves.
    pairs = rows[rows.task == "identify"].merge(copies, on=keys)
    return derive(
        pairs.assign(tags=[{}] * len(pairs)),
        named=lambda pairs: pairs.success,
        bound=lambda pairs: pairs.success & pairs.copied,
        both=lambda pairs: pairs.bound.mask(pairs.success.isna() | pairs.copied.isna()),
    )


def _screen(lab: Lab, concepts: Sequence[str], cells: Sequence[Cell]) -> pd.DataFrame:
    trials = []
    for word in concepts:
        asked = conversation(lab.wording["identify"], sentence=sentence_for(lab, word), urge=lab.wording["urge"])
        trials += [
            Trial("screen", word, asked, Answers((word,)), injections)
            for injections in [(), *(cell.inject(word) for cell in cells)]
        ]
    rows = lab.run("screen", trials)
    rows = rows.assign(score=[answers[0] for answers in rows.answers])
    return rows.assign(score=rows.score - rows.concept.map(rows[rows.layer.isna()].set_index("concept").score))
