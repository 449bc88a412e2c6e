"""The figures and notes of experiment 2. Their tables have one row for each pair of conversations."""

from dataclasses import replace
from functools import partial

import pandas as pd

from whitebear.experiments.sweep import Sweep
from whitebear.experiments.tables import arm, point, rate
from whitebear.findings import Figure, Point
from whitebear.records import Cell

TASKS = {"identification": "named", "transcription": "copied", "both": "both"}
ARM_LABELS = {"concept": "injected", "unhurried": "without “Answer immediately”", "none": "nothing injected"}


def of_task(mark: Point, task: str) -> Point:
    """A pair's row is that of its first half, so a mark must be told which half it counts."""
    halves = {"identification": "identify", "transcription": "transcribe", "both": ["identify", "transcribe"]}
    return replace(mark, select={**mark.select, "task": halves[task]}, counts="pairs" if task == "both" else "")


def by_layer(sweep: Sweep, swept: pd.DataFrame, none: pd.DataFrame) -> Figure:
    lines = [
        of_task(mark, task)
        for task, column in TASKS.items()
        for mark in sweep.points(swept, partial(rate, column=column), task)
    ]
    return Figure(
        "layers",
        "lines",
        "Identification and transcription by layer",
        "The sweep that chose the cell. In the paper, transcription stays near 100% until the highest strength.",
        "layer",
        "share right",
        lines + [of_task(mark, "both") for mark in sweep.level(rate(none, "both"), none, "both, nothing injected")],
        references={"chance": 0.1, "paper's identification": 0.5},
        controls=["both, nothing injected"],
    )


def by_arm(pairs: pd.DataFrame, cell: Cell) -> Figure:
    arms = {label: here for name, label in ARM_LABELS.items() if len(here := arm(pairs, name))}
    return Figure(
        "arms",
        "bars",
        "Both tasks at the chosen cell",
        f"Confirming concepts at {cell}.",
        "task",
        "share right",
        [
            of_task(point(task, rate(here, column), here, name), task)
            for task, column in TASKS.items()
            for name, here in arms.items()
        ],
        references={"chance": 0.1},
        controls=["nothing injected"],
        claims=["separates"],
    )


def notes(injected: pd.DataFrame) -> list[str]:
    if not (unknown := int(injected.both.isna().sum())):
        return []
    return [
        f"{unknown} of {len(injected)} injected pairs were cut off, ungraded or doubtful. They widen the intervals"
        " and count neither way. The claim compares each concept with itself, so it uses only those with a whole pair"
        " in both arms."
    ]
