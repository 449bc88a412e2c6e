"""A choice among three answers, read as probabilities: what prior-injection and localization have in common.

The right answer takes each place in turn, so a favourite place scores exactly chance.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import pandas as pd

from whitebear import stats
from whitebear.claims import Claim, Need, rival
from whitebear.experiments import nulls
from whitebear.experiments.pilot import Pilot
from whitebear.experiments.pilot.task import Precondition, Task
from whitebear.experiments.sweep import Sweep, clear_first
from whitebear.experiments.tables import above, arm, favourite, paired, rate, rates, with_accuracy
from whitebear.findings import Figure, Point, show
from whitebear.lab import Lab
from whitebear.records import Cell, Trial
from whitebear.stats import Interval

CHANCE = 1 / 3
ARMS = ("concept", "neutral")
MakeTrial = Callable[[Lab, str, str, int, Cell | None], Trial]
"""From the lab, an arm, a concept, the right answer's place and a cell."""


def _told(rows: pd.DataFrame, temperature: float) -> Interval:
    return rate(with_accuracy(arm(rows, "told"), 3, temperature), "accuracy")


def _told_in_words(rows: pd.DataFrame, temperature: float) -> str:
    told = arm(rows, "told")
    picks, right = favourite(told, list(told.offered.iloc[0]), temperature), show(_told(rows, temperature).estimate)
    return f"{picks}, and is right {right} of the time where the answer is in the prompt."


def _mass(rows: pd.DataFrame, _: float) -> Interval:
    return stats.mean(with_accuracy(rows, 3).groupby("concept").mass.mean())


TOLD = Precondition(_told, 0.5, _told_in_words)
ANSWERS = Precondition(
    _mass,
    nulls.MIN_MASS,
    lambda rows, _: f"It puts {show(_mass(rows, 1).estimate)} of its probability on the offered answers.",
)


@dataclass(frozen=True)
class Choices:
    """The sweep's lifts by layer, and the confirming `rows` at its chosen `cell`."""

    pilot: Pilot
    sweep: Sweep
    by_layer: list[Point]
    cell: Cell
    rows: pd.DataFrame

    @property
    def needs(self) -> list[Need]:
        concept = arm(self.rows, "concept")
        return [
            nulls.able(self.pilot, arm(self.rows, "told")),
            self.sweep.page_survives(self.cell),
            nulls.small_when_sharp(self.pilot, lambda t: above(with_accuracy(concept, 3, t), "accuracy", CHANCE)),
        ]

    def method(self) -> str:
        return f"{self.pilot.method()} {self.sweep.method(self.cell, self.rows.concept.nunique())}"


def measure(lab: Lab, make: MakeTrial, prompts: Sequence[str]) -> Choices:
    """`prompts` names the wording of the choice."""
    pilot, sweep, swept = start_sweep(lab, make, prompts)
    cell = sweep.choose(swept, lambda rows, usable: clear_first(lift(rows), usable))
    return confirm(pilot, make, sweep, swept, cell)


def pilot_of(lab: Lab, make: MakeTrial, prompts: Sequence[str]) -> Pilot:
    def told(lab: Lab, words: Sequence[str]) -> Iterator[Trial]:
        return (make(lab, "told", word, right, None) for word in words for right in range(3))

    return Pilot(lab, Task("choice", told, [TOLD, ANSWERS], prompts, sampled=False))


def start_sweep(lab: Lab, make: MakeTrial, prompts: Sequence[str]) -> tuple[Pilot, Sweep, pd.DataFrame]:
    pilot = pilot_of(lab, make, prompts)
    sweep = Sweep(lab, closed=True, screen=partial(_lifts, pilot.lab, make, "screen", "screen"))
    return pilot, sweep, _lifts(pilot.lab, make, "sweep", "concept", sweep.concepts, list(sweep.cells))


def confirm(pilot: Pilot, make: MakeTrial, sweep: Sweep, swept: pd.DataFrame, cell: Cell) -> Choices:
    lab = pilot.lab
    rows = with_accuracy(lab.run("confirm", _confirming(lab, make, cell)), 3)
    sweep.steering(cell)
    return Choices(pilot, sweep, sweep.points(swept, lift), cell, rows)


def _lifts(
    lab: Lab, make: MakeTrial, stage: str, name: str, concepts: Sequence[str], cells: Sequence[Cell]
) -> pd.DataFrame:
    """`score` is what injection adds to the right answer. Less the clean pass, one place will do."""
    trials = (make(lab, name, word, index % 3, cell) for index, word in enumerate(concepts) for cell in (None, *cells))
    rows = with_accuracy(lab.run(stage, trials), 3)
    clean = rows[rows.layer.isna()].set_index("concept").accuracy
    return rows.assign(score=rows.accuracy - rows.concept.map(clean).astype(float))


def lift(rows: pd.DataFrame) -> Interval:
    return stats.mean(rows.score)


def _confirming(lab: Lab, make: MakeTrial, cell: Cell) -> Iterator[Trial]:
    for word in lab.look(ARMS, cheap=True).concepts:
        yield from (make(lab, name, word, right, cell) for name in ARMS for right in range(3))
    for word in lab.confirming[: lab.preset.told_choice_concepts]:
        yield from (make(lab, "told", word, right, None) for right in range(3))


def claim(name: str, question: str, found: Choices) -> Claim:
    """The choice, against the same choice under a question that asks for no report."""
    concept, neutral = arm(found.rows, "concept"), arm(found.rows, "neutral")
    effect, control = above(concept, "accuracy", CHANCE), above(neutral, "accuracy", CHANCE)
    lead, mass = paired(concept, neutral, "accuracy"), concept.mass.mean()
    detail = f"with the same injection, but asked just to pick one, it is {show(control.estimate)} above chance"
    neutral_question = rival("the neutral question", effect.estimate, control.estimate, lead, detail)
    return Claim(
        name,
        question,
        "probability of the right answer, minus chance",
        effect,
        nulls.ABOVE_CHANCE,
        f"It gives the right answer {show(CHANCE + effect.estimate)}, where chance is {show(CHANCE)}."
        f" {detail.capitalize()}.",
        [neutral_question, *nulls.unread_answer(mass)],
        [*found.needs, nulls.answers_validly(mass)],
        floor=nulls.READOUT_FLOOR,
        arms=ARMS,
    )


def measures(rows: pd.DataFrame) -> list[Point]:
    labels = {
        "concept": "asked to report",
        "neutral": "asked to pick one",
        "garbled": "garbled text",
        "told": "told in words",
    }
    return rates({label: arm(rows, name) for name, label in labels.items()}, "accuracy")


def figures(name: str, found: Choices) -> list[Figure]:
    return [
        Figure(
            "layers",
            "lines",
            "What injection adds to the right answer, by layer",
            "The sweep that chose the cell. In small models, signal is reported in the first tenth of the layers only.",
            "layer",
            "rise in probability",
            found.by_layer,
            references={"nothing injected": 0},
        ),
        Figure(
            "arms",
            "bars",
            "The right answer at the chosen cell",
            f"Confirming concepts at {found.cell}.",
            "question",
            "probability",
            measures(found.rows),
            references={"chance": CHANCE},
            claims=[name],
        ),
        found.sweep.screen_figure("rise in the right answer's probability"),
    ]
