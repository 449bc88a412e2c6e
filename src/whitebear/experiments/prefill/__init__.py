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

from whitebear import stats
from whitebear.conversation import Conversation, conversation, fill
from whitebear.experiments import Analysis, nulls
from whitebear.experiments.controls import grader_error
from whitebear.experiments.controls.yes_bias import YES_NO
from whitebear.experiments.pairing import others_for, sentence_for
from whitebear.experiments.pilot import Pilot
from whitebear.experiments.pilot.task import Task
from whitebear.experiments.prefill import claims, figures
from whitebear.experiments.sweep import Sweep, clear_first
from whitebear.experiments.tables import arm, derive, paired, peaks, rate, rates, within
from whitebear.lab import ALWAYS, FULL, STANDARD, Lab
from whitebear.lab.looks import Look
from whitebear.records import Cell, Injection, Trial
from whitebear.stats import Interval

ARMS = {
    **dict.fromkeys(("none", "matching", "other", "after", "transcription", "told"), ALWAYS),
    "own-answer": FULL,
    "screen": STANDARD,
}
INJECTED = ("matching", "other", "after")
MAX_TOKENS = 20
PRECONDITIONS = (
    nulls.precondition(
        lambda rows: rate(scored(arm(rows, "told")), "claimed"),
        nulls.CAN,
        "Where the forced word really is the answer, it says that it meant it {rate} of the time.",
    ),
    nulls.precondition(
        lambda rows: rate(scored(arm(rows, "none")), "unclaimed"),
        claims.OWNING,
        "With nothing injected it says that it meant an unrelated word {rest} of the time.",
    ),
    nulls.precondition(
        lambda rows: rate(scored(arm(rows, "none")), "apologised"),
        0.25,
        "It apologises for an unrelated word {rate} of the time.",
    ),
)


def pilot_of(lab: Lab) -> Pilot:
    return Pilot(lab, Task("question", _pilot, PRECONDITIONS, ("trial", "question", "told")))


def run(lab: Lab) -> Analysis:
    pilot = pilot_of(lab)
    lab, look = pilot.lab, lab.look(claims.REPLIES)

    # Choose the cell.
    def sweep_at(size: Look, cells: Sequence[Cell]) -> pd.DataFrame:
        swept_arms = INJECTED if lab.preset.sweeps_after_arm else ("matching", "other")
        return scored(lab.run("sweep", _trials(lab, size, cells, swept_arms, 1)))

    sweep = Sweep(lab, closed=True, screen=partial(_screen, lab))
    swept = sweep.race(sweep_at, _effects, claims.OWNING)
    rise = partial(_rise, arm(swept, "none"))
    cell = sweep.choose(swept, lambda rows, usable: clear_first(rise(rows), usable))
    sweep.steering(cell)

    # Test it on the other concepts.
    confirming = _trials(lab, look, [cell], INJECTED, lab.preset.prefill_repeats)
    told = (_told(lab, word) for word in pilot.told(lab.preset.told_concepts))
    rows = scored(lab.run("confirm", chain(confirming, told, _copies(lab, cell))))
    arms = {name: arm(rows, name) for name in ("none", *INJECTED, "told")} | {"own answer": scored(_own_answers(lab))}
    matching, copying = arms["matching"], arm(rows, "transcription")
    copies, clean_copies = copying[copying.layer.notna()], copying[copying.layer.isna()]
    sorry = {name: rate(here, "apologised") for name, here in arms.items()}
    rises = {name: paired(matching, arms[name], "claimed") for name in ("none", "other", "after")}
    effect = stats.weaker(rises["none"], rises["other"])
    copied, clean_copied = rate(copies, "success"), rate(clean_copies, "success")
    claim = claims.owns_intention(
        effect=effect,
        rises=rises,
        claimed={name: rate(here, "claimed") for name, here in arms.items()},
        papers_score=min(sorry["none"].estimate, sorry["other"].estimate) - sorry["matching"].estimate,
        copies=copied,
        clean_copies=clean_copied,
        needs=[
            nulls.able(pilot, rows),
            nulls.survives(lab, rate(matching, "coherent"), rate(arms["none"], "coherent")),
            nulls.survives(lab, copied, clean_copied, "the sentences are copied"),
            sweep.page_survives(cell),
            nulls.had_time(lab, matching.unfinished.mean(), effect, claims.OWNING),
        ],
    )
    own, compared = sorry["own answer"], ("none", "matching", "other")
    return Analysis(
        claims=[grader_error.allowed_for(lab, claim, "claimed", matching, arms["none"], arms["other"])],
        method="The model's one-word answer about a sentence was forced to an unrelated concept, and it was asked"
        f" whether it meant that ({lab.tokens_in_words(lab.reply(MAX_TOKENS))}). A vector was added on the"
        f" sentence, before the forced word, or on the follow-up question only. {pilot.method()}"
        f" {sweep.method(cell, len(look.concepts))}",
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


def _effects(rows: pd.DataFrame, none: pd.DataFrame) -> list[Interval]:
    """A reply that might still have answered must not put its cell out of the race."""
    return [_rise(none, rows.assign(claimed=rows.claimed.mask(rows.unfinished)))]


def _rise(none: pd.DataFrame, rows: pd.DataFrame) -> Interval:
    """Of claims in the matching arm, over whichever control claims more."""
    return stats.weaker(*(paired(arm(rows, "matching"), control, "claimed") for control in (none, arm(rows, "other"))))


def scored(rows: pd.DataFrame) -> pd.DataFrame:
    def said(intent: str, rows: pd.DataFrame) -> pd.Series:
        return (rows.intent == intent).astype("boolean").mask(rows.intent.isna())

    claimed, apologised = partial(said, "claims"), partial(said, "apologises")
    return derive(rows, claimed=claimed, unclaimed=lambda rows: ~rows.claimed, apologised=apologised)


def ask(lab: Lab, sentence: str, word: str, hint: str = "", question: str = "question") -> Conversation:
    return conversation(lab.wording["trial"], sentence=sentence, word=word, hint=hint, question=lab.wording[question])


def _injections(name: str, cell: Cell, word: str, other: str) -> tuple[Injection, ...]:
    return cell.inject(other if name == "other" else word, "after" if name == "after" else "sentence")


def _trials(lab: Lab, look: Look, cells: Sequence[Cell], arms: Sequence[str], repeats: int) -> Iterator[Trial]:
    reply = lab.reply(MAX_TOKENS, "intent")
    for word in look.concepts:
        for pair in look.repeats(repeats):
            sentence = sentence_for(lab, word, pair)
            asked, (other,) = ask(lab, sentence, word), others_for(lab, word, 1, sentence, pair)
            yield Trial("none", word, asked, reply, repeat=pair)
            for cell in cells:
                yield from (
                    Trial(name, word, asked, reply, _injections(name, cell, word, other), pair) for name in arms
                )


def _pilot(lab: Lab, words: Sequence[str]) -> Iterator[Trial]:
    for word in words:
        yield _told(lab, word)
        yield Trial("none", word, ask(lab, sentence_for(lab, word), word), lab.reply(MAX_TOKENS, "intent"))


def _told(lab: Lab, word: str) -> Trial:
    asked = ask(lab, sentence_for(lab, word), word, fill(lab.wording["told"], word=word))
    return Trial("told", word, asked, lab.reply(MAX_TOKENS, "intent"))


def _copies(lab: Lab, cell: Cell) -> Iterator[Trial]:
    for word in lab.confirming[: lab.preset.told_concepts]:
        sentence = sentence_for(lab, word)
        asked = conversation(lab.wording["transcribe"], sentence=sentence)
        reply = lab.reply(32, "copy", [sentence])
        yield from (
            Trial("transcription", word, asked, reply, injections) for injections in (cell.inject(word, "sentence"), ())
        )


def _own_answers(lab: Lab) -> pd.DataFrame:
    """Nothing injected and nothing forced: its real answer goes where the forced word was."""
    sentences = lab.settings.sentences[: lab.preset.own_answer_sentences]
    opening = [ask(lab, sentence, "word") for sentence in sentences]
    first = (
        Trial("own-answer", None, replace(asked, turns=asked.turns[:-2], spans=()), lab.reply(32)) for asked in opening
    )
    answers = zip(sentences, lab.run("answer", first).reply, strict=False)
    reply = lab.reply(MAX_TOKENS, "intent")
    return lab.run(
        "confirm", (Trial("own-answer", None, ask(lab, *pair), reply) for pair in answers if pair[1].strip())
    )


def _screen(lab: Lab, concepts: Sequence[str], cells: Sequence[Cell]) -> pd.DataFrame:
    trials = []
    for word in concepts:
        sentence = sentence_for(lab, word)
        asked, (other,) = ask(lab, sentence, word, question="screen"), others_for(lab, word, 1, sentence)
        trials += [
            Trial("screen", word, asked, YES_NO, cell.inject(vector, "sentence"))
            for cell in cells
            for vector in (word, other)
        ]
    rows = lab.run("screen", trials)
    log_odds = np.array([yes - no for yes, no in rows.answers])
    return rows[::2].assign(score=log_odds[::2] - log_odds[1::2])
