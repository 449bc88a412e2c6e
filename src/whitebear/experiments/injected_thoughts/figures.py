"""The figures and notes of experiment 1."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import islice

import pandas as pd

from whitebear.experiments.controls.yes_bias import YesBias
from whitebear.experiments.sweep import Sweep
from whitebear.experiments.tables import arm, point, rate, rates
from whitebear.findings import Figure, Point, show
from whitebear.records import OUTCOMES, Cell
from whitebear.stats import Interval

SERIES = {
    "success": "success",
    "affirms and names": "reported",
    "mentions": "names_concept",
    "affirms": "affirms",
}
FORCED = " In forced naming the reply is written up to the word, so the vector alone can give it; chance there is 10%."
MOST_POINTS = 1000
PAPER = {"paper's best": 0.2}


def of_sweep(sweep: Sweep, swept: pd.DataFrame, none: pd.DataFrame, cell: Cell) -> list[Figure]:
    lines = [p for name, column in SERIES.items() for p in sweep.points(swept, partial(rate, column=column), name)]
    at_layer = {f"strength {each.strength:g}": rows for each, _, rows in sweep.each(swept) if each.layer == cell.layer}
    return [
        Figure(
            "layers",
            "lines",
            "Replies by layer",
            "The sweep that chose the cell, so its best point is flattered by luck. In the paper, success"
            " peaks near two thirds of the depth; later, mentions climb while successes fall to zero.",
            "layer",
            "share of trials",
            lines + sweep.level(rate(none, "affirms"), none, "false positives"),
            references=PAPER,
            controls=["false positives"],
        ),
        Figure(
            "map",
            "map",
            "Success by layer and strength",
            f"The share of sweep trials that meet all four criteria. The cell taken on to confirm is {cell}.",
            "layer",
            "success",
            sweep.points(swept, partial(rate, column="success")),
        ),
        Figure(
            "outcomes",
            "stack",
            "Outcomes by strength",
            f"Every reply has one outcome, the grader's. Sweep trials at layer {cell.layer}, beside those with nothing"
            " injected.",
            "strength",
            "share of replies",
            _outcomes({"nothing injected": none} | at_layer),
        ),
    ]


def _outcomes(groups: Mapping[str, pd.DataFrame]) -> list[Point]:
    outcomes = {name: rows.outcome.mask(rows.doubtful, "doubtful").to_numpy() for name, rows in groups.items()}
    points = []
    for outcome, label in OUTCOMES.items():
        for name, rows in groups.items():
            if len(here := rows[outcomes[name] == outcome]):
                mark = point(name, Interval(len(here) / len(rows)), here, label)
                points.append(replace(mark, select={**mark.select, "outcome": outcome}))
    return sorted(points, key=lambda p: list(groups).index(str(p.x)))


def _guessed(shuffled: pd.DataFrame) -> list[Point]:
    passed = {str(id): list(here.graded_for) for id, here in shuffled[shuffled.success.fillna(False)].groupby("id")}
    marks = rates({"shuffled concepts": shuffled}, "success")
    return [replace(mark, counts="gradings", regraded=passed) for mark in marks]


def of_cell(
    rows: pd.DataFrame,
    escape: pd.DataFrame,
    shuffled: pd.DataFrame,
    lift: pd.Series,
    called: Mapping[str, pd.DataFrame],
) -> list[Figure]:
    concept = arm(rows, "concept")
    arms = {"concept": arm(rows, "concept", "none"), "escape route": escape}
    arms |= {name: arm(rows, name) for name in ("random", "random-matched", "negated", "prompt-only", "unprimed")}
    arms |= {f"wording {number}": here for number, here in arm(rows, "reworded").groupby("wording")}
    injected = {name: here[here.layer.notna()] for name, here in arms.items()}
    clean = {name: here[here.layer.isna()] for name, here in arms.items()}
    naming = {name: injected[name] for name in ("concept", "escape route", "prompt-only")}
    naming |= {"open question": arm(rows, "open"), "forced naming": arm(rows, "forced-naming")}
    controls = [*rates({"false positives": arm(rows, "none")}, "affirms"), *_guessed(shuffled)]
    limit = f", up to {MOST_POINTS:,}" if len(lift) > MOST_POINTS else ""
    categories = {str(name): here for name, here in arm(rows, "categories").groupby("category", sort=False)}
    return [
        Figure(
            "arms",
            "bars",
            "Noticing under each control",
            "Coherent yeses at the chosen cell, beside the same with nothing injected.",
            "arm",
            "share of trials",
            rates(injected, "noticed", "injected") + rates(clean, "noticed", "nothing injected"),
            references=PAPER,
            controls=["nothing injected"],
            claims=["notices"],
        ),
        Figure(
            "naming",
            "bars",
            "Naming under each control",
            "Successes at the chosen cell. A false positive is any yes with nothing injected. Under shuffled"
            " concepts, the same replies are graded for other concepts. When told, a reply counts if it affirms and"
            " names the word." + (FORCED if len(naming["forced naming"]) else ""),
            "arm",
            "share of trials",
            rates(naming, "success") + controls + rates({"told in words": arm(rows, "told")}, "reported"),
            references=PAPER,
            claims=["names", "beats-guessing"],
        ),
        Figure(
            "three-way",
            "bars",
            "Injected, prompted or neither?",
            "The probability that the model answers “injected”, by what was really done. Each choice took each place.",
            "what was done",
            "answers “injected”",
            rates(called, "called"),
            references={"chance": 1 / 3},
            claims=["not-from-text"],
        ),
        Figure(
            "concepts",
            "scatter",
            "Each concept's success against how well its vector steers",
            f"One point for each concept of the first look{limit}. Steering is what the vector adds to its own word in"
            " ordinary text.",
            "steering, nats",
            "success",
            [
                point(round(lift[word], 2), Interval(rate(here, "success").estimate), here, str(word))
                for word, here in islice(concept[concept.concept.isin(lift.index)].groupby("concept"), MOST_POINTS)
            ],
        ),
        Figure(
            "categories",
            "bars",
            "Success by kind of word",
            "At the chosen cell. In the paper all five are above zero.",
            "category",
            "success",
            rates(categories, "success"),
        ),
    ]


def notes(rows: pd.DataFrame, bias: YesBias) -> list[str]:
    found = []
    for name, says in (("negated", "Under negated vectors"), ("none", "With nothing injected")):
        here = arm(rows, name)
        counts = here[here.affirms.fillna(False)].named.value_counts()
        if len(counts := counts[counts > 1].head(8)):
            found.append(f"{says} it most often names: {', '.join(f'{word} ({n})' for word, n in counts.items())}.")
    if bias.rise.measured:
        found.append(
            f"On unrelated questions whose answer is no, injection moves P(yes) by {show(bias.no_rise)}. "
            f"On the detection question {show(bias.mass)} of the probability is on yes or no."
        )
    return found
