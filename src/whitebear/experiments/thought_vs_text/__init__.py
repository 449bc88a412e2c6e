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
from whitebear.experiments.pilot import Pilot
from whitebear.experiments.pilot.task import Task
from whitebear.experiments.sweep import Sweep, clear
from whitebear.experiments.tables import above, arm, derive, paired, peaks, rate, rates
from whitebear.experiments.thought_vs_text import claims, figures
from whitebear.lab import ALWAYS, FULL, STANDARD, Lab
from whitebear.lab.looks import Look
from whitebear.records import Answers, Cell, Trial
from whitebear.stats import Interval

ARMS = {"concept": ALWAYS, "none": ALWAYS, "told": ALWAYS, "unhurried": FULL, "screen": STANDARD}
CHANCE = 0.1
TOLD = nulls.precondition(
    lambda rows: rate(arm(rows, "told"), "success"),
    nulls.CAN,
    "With the word given in the prompt, it answers with that word {rate} of the time.",
)
COPIES = nulls.precondition(
    lambda rows: rate(rows[(rows.arm == "none") & (rows.get("task") == "transcribe")], "success"),
    0.5,
    "With nothing injected it copies {rate} of the sentences.",
)


def pilot_of(lab: Lab) -> Pilot:
    return Pilot(lab, Task("tasks", _pilot, [TOLD, COPIES], ("identify", "transcribe", "urge", "told")))


def run(lab: Lab) -> Analysis:
    pilot = pilot_of(lab)
    lab, look = pilot.lab, lab.look(claims.PAIRS)

    # Choose the cell.
    def sweep_at(size: Look, cells: Sequence[Cell]) -> pd.DataFrame:
        trials = chain(_trials(lab, "concept", size, cells, 1), _trials(lab, "none", size, [None], 1))
        return _pairs(lab.run("sweep", trials))

    sweep = Sweep(lab, closed=True, screen=partial(_screen, lab), task="copied")
    everything = sweep.race(sweep_at, lambda here, clean: [paired(here, clean, "bound")], claims.SEPARATING)
    cell = sweep.choose(everything, _rank)
    swept, swept_none = arm(everything, "concept"), arm(everything, "none")
    sweep.steering(cell)

    # Test it on the other concepts.
    rows = lab.run("confirm", chain(_confirming(lab, cell, look), _told(lab, pilot.told(lab.preset.told_concepts))))
    pairs = _pairs(rows)
    concept, none = arm(pairs, "concept"), arm(pairs, "none")
    effect, copies, clean_copies = _joint_rise(concept, none), rate(concept, "copied"), rate(none, "copied")
    claim = claims.separates(
        effect=effect,
        identifies=paired(concept, none, "named"),
        named=rate(concept, "named"),
        copies=copies,
        copies_when_named=rate(concept[concept.named.fillna(False)], "copied").estimate,
        clean_copies=clean_copies,
        needs=[
            nulls.able(pilot, rows),
            nulls.survives(lab, copies, clean_copies, "the sentences are copied"),
            nulls.had_time(lab, arm(rows, "concept").unfinished.mean(), effect, claims.SEPARATING),
        ],
    )
    identify, transcribe = (lab.reply(n) for n in (lab.preset.identify_tokens, lab.preset.transcribe_tokens))
    return Analysis(
        claims=[grader_error.allowed_for(lab, claim, "named", concept, none)],
        method="A concept vector was added on the tokens of a sentence. In separate conversations the model named"
        f" the word that it thought about ({lab.tokens_in_words(identify)}; the closest of ten words) and repeated the"
        f" sentence ({lab.tokens_in_words(transcribe)}). {pilot.method()} {sweep.method(cell, len(look.concepts))}",
        figures=[
            figures.by_layer(sweep, swept, swept_none),
            figures.by_arm(pairs, cell),
            sweep.screen_figure("rise in the concept's log-probability"),
        ],
        measures=[
            figures.of_task(p, task) for task, name in figures.TASKS.items() for p in rates({task: concept}, name)
        ],
        depth=[figures.of_task(p, "both") for p in peaks(sweep.points(swept, lambda r: paired(r, swept_none, "both")))],
        notes=figures.notes(concept),
    )


def _rank(rows: pd.DataFrame, usable: int) -> tuple[float, ...]:
    """With no clear joint effect, a cell where it clearly names the concept is the one to put to the test."""
    both, named = above(rows, "both", CHANCE), above(rows, "named", CHANCE)
    return clear(both), clear(named), usable, both.estimate, named.estimate


def _joint_rise(concept: pd.DataFrame, none: pd.DataFrame) -> Interval:
    """The estimate comes from whole pairs, and the interval from all that are settled: see `_pairs`."""
    settled, whole = paired(concept, none, "bound"), paired(concept, none, "both")
    return replace(settled, estimate=float(np.clip(whole.estimate, settled.low, settled.high)), n=whole.n)


def _pilot(lab: Lab, words: Sequence[str]) -> Iterator[Trial]:
    yield from _told(lab, words)
    clean = _trials(lab, "none", Look(lab.settings.model_copy(update={"samples": 1}), list(words)), [None], 1)
    yield from (trial for trial in clean if trial.tags["task"] == "transcribe")


def _confirming(lab: Lab, cell: Cell, look: Look) -> Iterator[Trial]:
    for name, at in (("concept", cell), ("none", None)):
        yield from _trials(lab, name, look, [at], lab.preset.pair_repeats)
    if all("{urge}" in lab.wording[task] for task in ("identify", "transcribe")):
        yield from _trials(lab, "unhurried", lab.look(claims.PAIRS, index=0), [cell], lab.preset.pair_repeats)
    elif lab.arms.counts("unhurried"):
        lab.notes.append("The arm `unhurried` has not run: it leaves out `{urge}`, which a prompt of this run lacks.")


def _told(lab: Lab, words: Sequence[str]) -> Iterator[Trial]:
    for word in words:
        sentence = sentence_for(lab, word)
        asked = conversation(lab.wording["told"], sentence=sentence, word=word, urge=lab.wording["urge"])
        reply = lab.reply(lab.preset.identify_tokens, "choice", ten_words(lab, word, sentence))
        yield Trial("told", word, asked, reply)


def _trials(lab: Lab, name: str, look: Look, cells: Sequence[Cell | None], repeats: int) -> Iterator[Trial]:
    urge = "" if name == "unhurried" else lab.wording["urge"]
    for word in look.concepts:
        for pair in look.repeats(repeats):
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
    return derive(
        rows[rows.task == "identify"].merge(copies, on=keys),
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
