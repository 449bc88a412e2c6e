"""Several runs side by side, with every setting that makes them unlike."""

from collections.abc import Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

from whitebear.analysis import Analysis
from whitebear.digests import digest
from whitebear.errors import InputError
from whitebear.findings import Figure, first_of
from whitebear.report import page
from whitebear.report.figures import by_depth, named, unit_of
from whitebear.report.panels import DEPTH
from whitebear.store.run import Run
from whitebear.vectors.recipes import Vectors

# These change what a number means. The seed, the device and the cells that each model chose do not.
COMPARED = (
    *("preset", "concepts", "pairs", "sentences", "baseline", "layers", "strengths", "samples", "controls"),
    *("temperature", "max_tokens", "budget", "pilot", "arms", "thinking", "dtype", "quantize"),
)
LISTED = 8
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
        at_cell = Figure("measures", "bars", "At the chosen cell", AT_CELL, "", "share", measures, series=series)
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
        "experiments": [sorted(section.experiment for section in run.sections) for run in each],
        "vectors": list(map(_vectors, each)),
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


def _vectors(run: Run) -> str:
    """Two files may have one name, so what was taken from them is compared."""
    if not run.settings.get("vectors"):
        return "extracted"
    recipes = Vectors.load(run.folder / "vectors.safetensors").recipes
    hashes = {name: recipe["sha256"] for name, recipe in recipes.items() if recipe["recipe"] == "imported"}
    return f"imported, with the hash {digest(hashes)[:8]}"


def _shown(row: list[Any], absent: str = "default") -> list[str]:
    """Of a list or a table, only what the runs do not all share."""
    given = [value for value in row if value is not None]

    def shown(value: Any) -> str:
        if isinstance(value, dict):
            keys = [key for key in value if any(other.get(key) != value[key] for other in given)]
            differences = [f"{key}: {_own_words(value[key], [each.get(key) for each in given])}" for key in keys]
            return first_of(differences, LISTED, "; ")
        if isinstance(value, list):
            own = [str(item) for item in value if not all(isinstance(each, list) and item in each for each in given)]
            if len(value) <= LISTED or len(given) == 1:
                return first_of(list(map(str, value)), LISTED)
            return f"{len(value)}, with {first_of(own, LISTED)}" if own else f"{len(value)}, which the others have too"
        return absent if value is None else str(value)

    return [shown(value) for value in row]


def _own_words(text: Any, others: list[Any]) -> str:
    """The words that another run's text lacks, with two on each side."""
    words, other = str(text).split(), next(str(each).split() for each in others if each != text)
    groups = SequenceMatcher(None, words, other, autojunk=False).get_grouped_opcodes(2)
    return " … ".join(f"“{' '.join(words[group[0][1] : group[-1][2]])}”" for group in groups) or "other spacing"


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
