"""Which figures a run has: those of its experiments, and one that puts them all on a depth axis."""

import re
from collections.abc import Iterable
from dataclasses import replace

from whitebear.analysis import Analysis
from whitebear.findings import Figure, Point
from whitebear.report.panels import DEPTH, drawable
from whitebear.store.run import Run
from whitebear.traces import Trace


def figures_of(run: Run) -> list[Figure]:
    figures = [figure for section in run.sections for figure in named(section.experiment, section.figures)]
    figures += [figure for trace in run.traces.values() for figure in of_trace(trace)]
    return figures + ([depth] if (depth := all_by_depth(run)) else [])


def of_trace(trace: Trace) -> list[Figure]:
    return named(f"trace-{trace.claim}", trace.figures)


def named(experiment: str, figures: Iterable[Figure]) -> list[Figure]:
    """Those that have a point to draw, each under a name that is unique in a run and fit for a file."""
    return [
        replace(figure, name=re.sub(r"[^\w-]+", "-", f"{experiment}-{figure.name}").strip("-"))
        for figure in figures
        if drawable(figure.points)
    ]


def by_depth(run: Run, section: Analysis, series: str = "", panel: str = "") -> list[Point]:
    """The section's score with layers as shares of the depth: 0 is the first block and 1 the last."""
    last = max(run.model["layers"] - 1, 1)
    return [replace(p, x=float(p.x) / last, series=series, panel=panel) for p in drawable(section.depth)]


def unit_of(section: Analysis) -> str:
    """A section's score is in the unit of its first finding. A share goes by the name `score`."""
    unit = section.findings[0].unit if section.findings else "share"
    return "score" if unit == "share" else unit


def all_by_depth(run: Run) -> Figure | None:
    """Scaling each score to its own peak would make noise look like a peak, so each keeps its unit."""
    points = [point for section in run.sections for point in by_depth(run, section, panel=section.title)]
    caption = (
        "Each experiment's score by layer, at the best strength where it injects, with 95% intervals. "
        "0% is the first block and 100% the last. In the paper the experiments peak at different depths. "
        "These sweeps chose the cells, so a peak whose interval reaches the dotted zero line may be luck."
    )
    units = {section.title: unit_of(section) for section in run.sections}
    title = "All experiments on one depth axis"
    return (
        Figure("depth", "depth", title, caption, DEPTH, "", points, references={"": 0}, units=units) if points else None
    )
