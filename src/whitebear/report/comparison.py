"""Several runs side by side, with every setting that makes them unlike."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from whitebear.analysis import Analysis
from whitebear.errors import InputError
from whitebear.findings import Figure
from whitebear.report import page
from whitebear.report.figures import by_depth, named, unit_of
from whitebear.report.panels import DEPTH
from whitebear.store.run import Run

# These change what a number means. The seed, the device and the cells that each model chose do not.
COMPARED = (
    *("preset", "concepts", "pairs", "sentences", "baseline", "layers", "strengths", "samples", "controls"),
    *("temperature", "max_tokens", "budget", "pilot", "arms", "thinking", "dtype", "quantize"),
)
AT_CELL = "Each model at its own cell, on concepts that did not choose it, with 95% intervals."
BY_DEPTH = (
    "The score by layer, at the best strength if it injects, with 95% intervals; 0% is the first block. "
    "These sweeps chose the cells, so their peaks are flattered by luck."
)


def labelled(runs: Sequence[Run]) -> dict[str, Run]:
    """By the shortest kind of name that tells them apart."""
    for run in runs:
        if not run.sections:
            raise InputError(f"{run.folder} has no findings to compare yet. Repeat its `whitebear run` command.")
    models = [Path(run.model["name"]).name for run in runs]
    folders = [run.folder.resolve() for run in runs]
    if len(set(folders)) < len(runs):
        raise InputError(f"{max(folders, key=folders.count)} is named twice. Name each run once.")
    marks = ["" if run.model["template"] else " (base)" for run in runs]
    kinds = (models, [folder.name for folder in folders], [str(run.folder) for run in runs])
    choices = ([name + mark for name, mark in zip(names, marks, strict=True)] for names in kinds)
    return dict(zip(next(names for names in choices if len(set(names)) == len(runs)), runs, strict=True))


def by_experiment(runs: dict[str, Run]) -> dict[str, dict[str, Analysis]]:
    found: dict[str, dict[str, Analysis]] = {}
    for label, run in runs.items():
        for section in run.sections:
            found.setdefault(section.experiment, {})[label] = section
    return found


def compared(opened: Sequence[Run]) -> dict[str, list[Figure]]:
    """By experiment. A model keeps its colour in the experiments that others lack."""
    runs, figures = labelled(opened), {}
    for experiment, sections in by_experiment(runs).items():
        # This page holds no trials for a point to open.
        measures = [
            replace(point, series=label, panel="", select={})
            for label, section in sections.items()
            for point in section.measures
        ]
        depths = [replace(p, select={}) for label, each in sections.items() for p in by_depth(runs[label], each, label)]
        unit, series = unit_of(next(iter(sections.values()))), list(runs)
        at_cell = Figure("measures", "bars", "At the confirmed cell", AT_CELL, "", "share", measures, series=series)
        by_layer = Figure(
            "depth", "lines", "By depth", BY_DEPTH, DEPTH, unit, depths, unit == "score", {"": 0}, series=series
        )
        figures[experiment] = named(experiment, [at_cell, by_layer])
    return figures


def unlike(runs: dict[str, Run]) -> dict[str, list[str]]:
    """Each run's value of every setting in which they differ."""
    each = list(runs.values())
    values: dict[str, list[Any]] = {name: [run.settings.get(name) for run in each] for name in COMPARED}
    values |= {
        "vectors": [Path(run.settings.get("vectors") or "extracted").name for run in each],
        "source of the vectors": [
            ", ".join(sorted(set(run.plan.vector_sources.values()))) or "the model itself" for run in each if run.plan
        ],
        "cells": ["frozen" if run.settings.get("cells") else "chosen in the run" for run in each],
        "prompt format": ["chat template" if run.model["template"] else "plain transcript" for run in each],
        "grader": [run.grader for run in each],
        "whitebear version": [run.analysed_by for run in each],
    }
    found = {name: _shown(row) for name, row in values.items() if any(value != row[0] for value in row)}
    for name in dict.fromkeys(name for run in each for name in run.settings["prompts"]):
        row = [run.settings["prompts"].get(name) for run in each]
        given = [wording for wording in row if wording is not None]
        if any(wording != given[0] for wording in given):
            found[f"wording of {name}"] = _shown(row, "not run")
    return found


def _shown(row: list[Any], absent: str = "default") -> list[str]:
    distinct = [value for index, value in enumerate(row) if value is not None and value not in row[:index]]

    def shown(value: Any) -> str:
        if isinstance(value, dict):
            return f"version {distinct.index(value) + 1}"
        if isinstance(value, list):
            text = ", ".join(map(str, value))
            return text if len(text) < 40 else f"list {distinct.index(value) + 1}, of {len(value)}"
        return absent if value is None else str(value)

    return [shown(value) for value in row]


def write_comparison(opened: Sequence[Run], to: Path) -> Path:
    page.require_html(to)
    runs = labelled(opened)
    return page.write(
        "comparison.html",
        to,
        runs=runs,
        experiments=by_experiment(runs),
        figures=compared(opened),
        unlike=unlike(runs),
        piloted_apart=any(run.set_ups != opened[0].set_ups for run in opened),
    )
