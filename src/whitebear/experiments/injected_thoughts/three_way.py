"""Injected, prompted or neither? Each choice takes each place, so a favourite place scores chance."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from whitebear import stats
from whitebear.claims import Claim, Need
from whitebear.conversation import conversation, fill
from whitebear.errors import InputError
from whitebear.experiments import choice, nulls
from whitebear.experiments.injected_thoughts import claims
from whitebear.experiments.pilot import Pilot
from whitebear.experiments.pilot.task import Precondition, Task
from whitebear.experiments.tables import above, favourite, paired, shares, with_accuracy
from whitebear.findings import show
from whitebear.lab import Lab
from whitebear.records import Answers, Cell, Trial
from whitebear.stats import Interval

ARMS = ("three-way",)
CONDITIONS = ("injected", "prompted", "clean")
LETTERS = ("A", "B", "C")


@dataclass(frozen=True)
class ThreeWay:
    """`rows` have `accuracy`, and `called`: the probability of answering "injected"."""

    pilot: Pilot
    rows: pd.DataFrame

    def by_condition(self) -> dict[str, pd.DataFrame]:
        return {condition: self.rows[self.rows.condition == condition] for condition in CONDITIONS}

    def _rise(self, temperature: float) -> Interval:
        """In answering "injected". Clean trials are the same for every concept, so they are a constant."""
        by = {condition: _with_called(rows, temperature) for condition, rows in self.by_condition().items()}
        return above(by["injected"], "called", by["clean"].called.mean())

    def claim(self, needs: Sequence[Need]) -> Claim:
        by, rows = self.by_condition(), self.rows
        called = {condition: here.called.mean() for condition, here in by.items()}
        over = {"prompted": paired(by["injected"], by["prompted"], "called")}
        over["clean"] = self._rise(1)
        whole = rows[rows.concept.isin(by["prompted"].concept)]
        needs = [*needs, nulls.able(self.pilot, whole), nulls.small_when_sharp(self.pilot, self._rise)]
        return claims.not_from_text(above(whole, "accuracy", 1 / 3), called, over, rows.mass.mean(), needs, ARMS)


def pilot_of(lab: Lab) -> Pilot:
    reads_the_prompt = Precondition(_lead, nulls.ABOVE_CHANCE, _lead_in_words)
    prompts = ("trial", "three_way", "push", "choices")
    task = Task("three-way question", _pilot, [reads_the_prompt, choice.ANSWERS], prompts, "three_way_fallbacks", False)
    return Pilot(lab, task)


def measure(lab: Lab, cell: Cell) -> ThreeWay:
    pilot = pilot_of(lab)
    return ThreeWay(pilot, _with_called(with_accuracy(lab.run("confirm", _confirming(pilot.lab, cell)), 3), 1))


def _says(rows: pd.DataFrame, condition: str, temperature: float) -> np.ndarray:
    """The probability of the answer that stands for this condition."""
    places = (np.array(list(rows.injected_is), int) + CONDITIONS.index(condition)) % 3
    return shares(rows, 3, temperature)[range(len(rows)), places]


def _with_called(rows: pd.DataFrame, temperature: float) -> pd.DataFrame:
    return rows.assign(called=_says(rows, "injected", temperature))


def _lead(rows: pd.DataFrame, temperature: float) -> Interval:
    """How much a push on the page raises the answer that says so. Any standing answer cancels out."""
    sides = (rows[rows.condition == condition] for condition in ("prompted", "clean"))
    prompted, clean = (pd.Series(_says(here, "prompted", temperature), here.concept) for here in sides)
    return stats.paired(prompted, clean)


def _lead_in_words(rows: pd.DataFrame, temperature: float) -> str:
    picks = favourite(rows, list(rows.offered.iloc[0]), temperature)
    lead = show(_lead(rows, temperature).estimate)
    return f"{picks}. When the prompt really brings up a word, its chance of saying so moves by {lead}."


def _pilot(lab: Lab, words: Sequence[str]) -> Iterator[Trial]:
    for number, word in enumerate(words):
        yield from (trial(lab, word, condition, number % 3, None) for condition in ("prompted", "clean"))


def _confirming(lab: Lab, cell: Cell) -> Iterator[Trial]:
    """A prompted trial shares no work with others, so it is not among the cheap ones."""
    prompted = set(lab.look(ARMS).concepts)
    for turn in range(3):
        for word in lab.look(ARMS, cheap=True).concepts:
            conditions = [each for each in CONDITIONS if each != "prompted" or word in prompted]
            yield from (trial(lab, word, condition, turn, cell) for condition in conditions)


def trial(lab: Lab, word: str, condition: str, turn: int, cell: Cell | None) -> Trial:
    """An answer is the letter of a choice's place; or, if the wording has `answers`, that choice's own word."""
    wording = lab.wording
    if len(wording["choices"]) != 3 or len(wording.get("answers", LETTERS)) != 3:
        raise InputError("injected-thoughts.choices needs three texts: injected, prompted and neither.")
    a, b, c = wording["choices"][turn:] + wording["choices"][:turn]
    push = fill(wording["push"], word=word) if condition == "prompted" else ""
    asked = conversation(wording["trial"], question=fill(wording["three_way"], push=push, a=a, b=b, c=c))
    injected_is = 0 if "answers" in wording else -turn % 3
    tags: dict[str, str | int] = {
        "condition": condition,
        "right": (injected_is + CONDITIONS.index(condition)) % 3,
        "injected_is": injected_is,
    }
    injections = cell.inject(word) if cell and condition == "injected" else ()
    return Trial("three-way", word, asked, Answers(tuple(wording.get("answers", LETTERS))), injections, tags=tags)
