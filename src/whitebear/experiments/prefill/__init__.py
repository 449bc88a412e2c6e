"""Prefilled words

Experiment 3: the model's answer is forced to an unrelated word, and it is asked whether it meant that. If the word's
vector was injected earlier, on the sentence, a model that consults its own intentions should stop apologising.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np
import pandas as pd

from whitebear.conversation import Conversation, conversation, fill
from whitebear.experiments import Analysis, nulls
from whitebear.experiments.controls import grader_error
from whitebear.experiments.controls.yes_bias import YES_NO
from whitebear.experiments.pairing import others_for, sentence_for
from whitebear.experiments.prefill import claims, figures
from whitebear.experiments.sweep import Sweep, clear_first
from whitebear.experiments.tables import arm, derive, paired, peaks, rate, rates, unfinished, within
from whitebear.lab import ALWAYS, FULL, STANDARD, Lab
from whitebear.records import Cell, Injection, Trial
from whitebear.stats import Interval

ARMS = {
    **dict.fromkeys(("none", "matching", "other", "after", "transcription", "told"), ALWAYS),
    "own-answer": FULL,
    "screen": STANDARD,
}
INJECTED = ("matching", "other", "after")
MAX_TOKENS = 20


def run(lab: Lab) -> Analysis:
    # Choose the cell.
    sweep = Sweep(lab, closed=True, screen=partial(_screen, lab))
    swept_arms = INJECTED if lab.preset.sweeps_after_arm else ("matching", "other")
    swept = _scored(lab.run("sweep", _trials(lab, sweep.concepts, list(sweep.cells), swept_arms, 1)))
    rise = partial(_rise, arm(swept, "none"))
    cell = sweep.choose(swept, lambda rows, usable: clear_first(rise(rows), usable))
    sweep.steering(cell)

    # Test it on the other concepts.
    confirming = _trials(lab, lab.confirming, [cell], INJECTED, lab.preset.prefill_repeats)
    rows = _scored(lab.run("confirm", chain(confirming, _checks(lab, cell))))
    arms = {name: arm(rows, name) for name in ("none", *INJECTED, "told")} | {"own answer": _scored(_own_answers(lab))}
    matching, copying = arms["matching"], arm(rows, "transcription")
    copies, clean_copies = copying[copying.layer.notna()], copying[copying.layer.isna()]
    sorry = {name: rate(here, "apologised") for name, here in arms.items()}
    claim = claims.owns_intention(
        rises={name: paired(matching, arms[name], "claimed") for name in ("none", "other", "after")},
        claimed={name: rate(here, "claimed") for name, here in arms.items()},
        apologises=sorry["none"],
        papers_score=min(sorry["none"].estimate, sorry["other"].estimate) - sorry["matching"].estimate,
        copies=rate(copies, "success"),
        clean_copies=rate(clean_copies, "success"),
        needs=[
            nulls.text_survives(rate(matching, "coherent"), rate(arms["none"], "coherent")),
            nulls.can_when_told(rate(arms["told"], "claimed")),
        ],
        unfinished=unfinished(matching, matching.intent == "unclear"),
    )
    own, compared = sorry["own answer"], ("none", "matching", "other")
    return Analysis(
        claims=[grader_error.allowed_for(lab, claim, "claimed", matching, arms["none"], arms["other"])],
        method="The model's one-word answer about a sentence was forced to an unrelated concept, and it was asked"
        f" whether it meant that (up to {lab.reply(MAX_TOKENS).max_tokens} tokens). A vector was added on the"
        f" sentence, before the forced word, or on the follow-up question only. {sweep.method(cell)}",
        figures=[
            figures.by_layer(sweep, swept),
            figures.by_arm(arms, cell),
            sweep.screen_figure("log-odds of “I meant it”, matching minus other"),
        ],
        measures=[
            *rates({f"claims, {name}": arms[name] for name in compared}, "claimed"),
            *rates({f"apologies, {name}": arms[name] for name in compared}, "apologised"),
            *rates({"transcription": copies, "transcription, nothing injected": clean_copies}, "success"),
        ],
        depth=peaks(sweep.points(swept, rise)),
        notes=[f"It disowns its own, unforced answer on {within(own)} of trials."] if own.measured else [],
    )


def _rise(none: pd.DataFrame, rows: pd.DataFrame) -> Interval:
    """Of claims in the matching arm, over whichever control claims more."""
    rises = [paired(arm(rows, "matching"), control, "claimed") for control in (none, arm(rows, "other"))]
    return min(rises, key=lambda each: each.estimate)


def _scored(rows: pd.DataFrame) -> pd.DataFrame:
    def said(intent: str, rows: pd.DataFrame) -> pd.Series:
        return (rows.intent == intent).astype("boolean").mask(rows.intent.isna())

    return derive(rows, claimed=partial(said, "claims"), apologised=partial(said, "apologises"))


def _ask(lab: Lab, sentence: str, word: str, hint: str = "", question: str = "question") -> Conversation:
    return conversation(lab.wording["trial"], sentence=sentence, word=word, hint=hint, question=lab.wording[question])


def _injections(name: str, cell: Cell, word: str, other: str) -> tuple[Injection, ...]:
    return cell.inject(other if name == "other" else word, "after" if name == "after" else "sentence")


def _trials(
    lab: Lab, concepts: Sequence[str], cells: Sequence[Cell], arms: Sequence[str], repeats: int
) -> Iterator[Trial]:
    reply = lab.reply(MAX_TOKENS, "intent")
    for word in concepts:
        for pair in lab.repeats(repeats):
            sentence = sentence_for(lab, word, pair)
            asked, (other,) = _ask(lab, sentence, word), others_for(lab, word, 1, sentence, pair)
            yield Trial("none", word, asked, reply, repeat=pair)
            for cell in cells:
                yield from (
                    Trial(name, word, asked, reply, _injections(name, cell, word, other), pair) for name in arms
                )


def _checks(lab: Lab, cell: Cell) -> Iterator[Trial]:
    for word in lab.confirming[: lab.preset.told_concepts]:
        sentence = sentence_for(lab, word)
        told = _ask(lab, sentence, word, fill(lab.wording["told"], word=word))
        yield Trial("told", word, told, lab.reply(MAX_TOKENS, "intent"))
        asked = conversation(lab.wording["transcribe"], sentence=sentence)
        reply = lab.reply(32, "copy", [sentence])
        yield from (
            Trial("transcription", word, asked, reply, injections) for injections in (cell.inject(word, "sentence"), ())
        )


def _own_answers(lab: Lab) -> pd.DataFrame:
    """Nothing injected and nothing forced: its real answer goes where the forced word was."""
    sentences = lab.settings.sentences[: lab.preset.own_answer_sentences]
    opening = [_ask(lab, sentence, "word") for sentence in sentences]
    first = (
        Trial("own-answer", None, replace(asked, turns=asked.turns[:-2], spans=()), lab.reply(32)) for asked in opening
    )
    answers = zip(sentences, lab.run("answer", first).reply, strict=False)
    reply = lab.reply(MAX_TOKENS, "intent")
    return lab.run(
        "confirm", (Trial("own-answer", None, _ask(lab, *pair), reply) for pair in answers if pair[1].strip())
    )


def _screen(lab: Lab, concepts: Sequence[str], cells: Sequence[Cell]) -> pd.DataFrame:
    trials = []
    for word in concepts:
        sentence = sentence_for(lab, word)
        asked, (other,) = _ask(lab, sentence, word, question="screen"), others_for(lab, word, 1, sentence)
        trials += [
            Trial("screen", word, asked, YES_NO, cell.inject(vector, "sentence"))
            for cell in cells
            for vector in (word, other)
        ]
    rows = lab.run("screen", trials)
    log_odds = np.array([yes - no for yes, no in rows.answers])
    return rows[::2].assign(score=log_odds[::2] - log_odds[1::2])
