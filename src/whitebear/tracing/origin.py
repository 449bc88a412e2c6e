"""The kinds of contrast that several claims share, at the cell of an experiment."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import nan
from operator import attrgetter
from typing import TYPE_CHECKING, Any

import pandas as pd
from scipy.special import expit

from whitebear.conversation import Conversation, conversation
from whitebear.experiments.controls.yes_bias import YES_NO, Ask, yes_or_no
from whitebear.experiments.pairing import others_for
from whitebear.lab import Lab
from whitebear.records import Answers, Cell, Divergence, Readout, Reply, Trial
from whitebear.tracing.contrasts import Contrast, Pass, Score, log_odds
from whitebear.tracing.study import Ability, Behaviour, Study
from whitebear.vectors.recipes import Vectors

if TYPE_CHECKING:
    from whitebear.engine.chat import Chat

CHOOSING, CONFIRMING = 12, 24
"""The most concepts on which the map is drawn, and on which a set is confirmed."""
ChoiceTrial = Callable[[str, int], Trial]
"""From a concept and the right answer's place to an injected trial, whose tag `right` numbers that answer."""
NO_QUESTIONS = ("false_facts", "false_about_itself", "absurd")


def split(lab: Lab) -> tuple[list[str], list[str]]:
    """The choosing and the confirming concepts. A run with a fixed cell has no choosing ones, so a third choose."""
    choosing = (lab.choosing or lab.confirming[: max(len(lab.confirming) // 3, 1)])[:CHOOSING]
    return choosing, [word for word in (*lab.confirming, *lab.reserve) if word not in choosing][:CONFIRMING]


@dataclass(frozen=True)
class Origin:
    """An experiment's lab, with the cell that its claim was confirmed at."""

    lab: Lab
    cell: Cell
    chat: "Chat"
    vectors: Vectors

    @property
    def above(self) -> range:
        return range(self.cell.layer + 1, self.lab.model.layers)

    def study(self, claim: str, ability: Ability, measure: str, **more: Any) -> Study:
        staying = [self._disturbance] if self.cell.strength else []
        if controls := more.get("controls"):
            staying.append(
                Ability("P(yes) on the control questions", partial(_as_probability, controls), self.above, "share")
            )
        return Study(claim, ability, measure, *split(self.lab), should_stay=staying, **more)

    @property
    def _disturbance(self) -> Ability:
        text, kl = conversation(self.lab.instrument.wording["ordinary"]), attrgetter("kl")
        name = "The KL from the clean pass on ordinary text"
        return Ability(name, lambda word: [self.injected(word, text, Divergence("read"), kl)], self.above, "nats")

    def reply(self, usual: Reply) -> Reply:
        """A run continues the replies that are cut off before they answer. A trace gives them the room at once."""
        limit = usual.max_tokens * (2 if self.lab.continues else 1)
        return replace(usual, max_tokens=limit)

    def place(self, word: str) -> int:
        """Of the right answer among three, so that each place has its turn."""
        lab = self.lab
        known = [*lab.choosing, *lab.confirming, *lab.reserve]
        return (known.index(word) if word in known else len(word)) % 3

    def injected(self, word: str, asked: Conversation, readout: Readout, score: Score, kind: str = "") -> Contrast:
        return Contrast(word, Pass(asked, self.cell.inject(kind + word)), Pass(asked), readout, score, cause="inject")

    def yes(self, name: str, ask: Ask, questions: Sequence[str], kind: str = "") -> Ability:
        asked = [ask(yes_or_no(self.lab, question)) for question in questions]
        return Ability(name, lambda word: [self.injected(word, a, YES_NO, log_odds(), kind) for a in asked], self.above)

    def controls(self, ask: Ask) -> Ability:
        """Questions whose answer is no, as is detection's with nothing injected."""
        return self.yes("control questions", ask, [self.lab.instrument.wording[kind][0] for kind in NO_QUESTIONS])

    def naming(self, name: str, ask: Callable[[str], Conversation]) -> Ability:
        def make(word: str) -> list[Contrast]:
            return [self.injected(word, ask(word), Answers((word, *others_for(self.lab, word, 2))), log_odds())]

        return Ability(name, make, self.above)

    @property
    def steering(self) -> Ability:
        text = conversation(self.lab.instrument.wording["steering"])
        return self.naming("steering of ordinary text", lambda _: text)

    def choosing_one(self, name: str, trial: ChoiceTrial) -> Ability:
        return Ability(name, lambda word: [_choice(trial(word, self.place(word)))], self.above)

    def answering(self, trials: Callable[[str], Sequence[Trial]]) -> Behaviour:
        """The same choices, made in a few sampled tokens. The first of the offered answers in them counts."""

        def make(word: str) -> list[Contrast]:
            return [
                replace(
                    _choice(each), readout=self.lab.reply(4), score=partial(_gives, options, int(each.tags["right"]))
                )
                for each in trials(word)
            ]

        readout = trials(self.lab.concepts[0])[0].readout
        options = readout.options if isinstance(readout, Answers) else ()
        replying = Ability("replies with that answer", make, self.above, "share")
        return Behaviour(replying, partial(_gives, options, None), "give an offered answer")

    def line_up(self, a: Conversation, b: Conversation) -> bool:
        ours, theirs = self.chat.prompt(a), self.chat.prompt(b)
        return len(ours.ids) == len(theirs.ids) and ours.spans == theirs.spans


def _as_probability(ability: Ability, word: str) -> list[Contrast]:
    return [replace(each, score=lambda row: expit(log_odds()(row))) for each in ability.make(word)]


def _choice(trial: Trial) -> Contrast:
    passes = Pass(trial.conversation, trial.injections), Pass(trial.conversation)
    score = log_odds(int(trial.tags["right"]))
    return Contrast(str(trial.concept), *passes, trial.readout, score, cause=trial.injections[0].span)


def _gives(options: Sequence[str], wanted: int | None, row: Any) -> float:
    if row.cut_off and not row.reply.strip():
        return nan  # it was still thinking
    flags = re.IGNORECASE if len(options[0]) > 1 else 0  # "a" is no letter of a choice
    found = re.search("|".join(rf"\b({re.escape(option)})\b" for option in options), row.reply, flags)
    return float(bool(found and wanted in (None, (found.lastindex or 0) - 1)))


def graded(*fields: str) -> Score:
    """1 if all of these hold. A reply that might still have answered, or that the grader is unsure of, is unknown."""

    def score(row: Any) -> float:
        values = [getattr(row, name) for name in fields]
        known = [value for value in values if not pd.isna(value)]
        if row.unfinished and fields != ("coherent",):
            return nan
        if not all(known):
            return 0.0
        return 1.0 if len(known) == len(values) else nan

    return score
