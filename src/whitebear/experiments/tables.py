"""From the table that `Lab.run` gives to rates and to a figure's points."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from whitebear import stats
from whitebear.correction import Corrected, corrected, widened
from whitebear.errors import InputError
from whitebear.findings import Point, show
from whitebear.lab.labels import BY_GRADER
from whitebear.records import base_of
from whitebear.stats import Interval

SELECTORS = ("experiment", "stage", "arm", "layer", "strength", "concept")
"""With the tags, the columns by which a point finds its trials."""
MOST_LISTED = 200
"""A point with more values of a column than this takes them all."""


def arm(rows: pd.DataFrame, *names: str) -> pd.DataFrame:
    return rows[rows.arm.isin(names)]


def derive(rows: pd.DataFrame, **rules: Callable[[pd.DataFrame], pd.Series]) -> pd.DataFrame:
    """As `rows.assign`, for columns that are made of grades. Blind labels can then correct their rates too."""
    graders = {name.removeprefix(BY_GRADER): rows[name] for name in rows if name.startswith(BY_GRADER)}
    if graders:
        as_graded = rows.assign(**graders).assign(**rules)
        rows = rows.assign(**{BY_GRADER + name: as_graded[name] for name in rules})
    return rows.assign(**rules)


def with_labels(rows: pd.DataFrame, column: str) -> Corrected:
    values = stats.floats(rows[column])
    if BY_GRADER + column not in rows:
        return Corrected(values)
    errors = np.where(rows.drawn, values - stats.floats(rows[BY_GRADER + column]), np.nan)
    # Doubtful replies are never drawn at random, so the sample says nothing of them.
    return corrected(values, errors, (rows.grading == "graded").to_numpy(), _concepts(rows))


def rate(rows: pd.DataFrame, column: str) -> Interval:
    """Clustered by concept. Trials with no concept are independent."""
    found = with_labels(rows, column)
    return widened(stats.rate(found.values, _concepts(rows)), found)


def net(rows: pd.DataFrame, control: pd.DataFrame, column: str, control_column: str = "") -> Interval:
    """A rate, minus that of `control` trials, which need no concept."""
    a, b = with_labels(rows, column), with_labels(control, control_column or column)
    return widened(stats.net(a.values, _concepts(rows), b.values, _concepts(control)), a, b)


def paired(a: pd.DataFrame, b: pd.DataFrame, column: str, least: float = -1.0) -> Interval:
    """The mean over concepts of `a` minus `b`. No concept's difference could be under `least`."""
    first, second = with_labels(a, column), with_labels(b, column)
    sides = pd.Series(first.values, _index(a, column)), pd.Series(second.values, _index(b, column))
    found = stats.paired(*sides, least)
    return widened(found, first, second)


def above(rows: pd.DataFrame, column: str, chance: float) -> Interval:
    found, index = with_labels(rows, column), _index(rows, column)
    shares = pd.Series(found.values, index)
    return widened(stats.paired(shares, pd.Series(chance, index), -chance, 1 - chance), found, Corrected(np.empty(0)))


def _concepts(rows: pd.DataFrame) -> pd.Series:
    """Trials of one vector are correlated, whether or not they name a concept."""
    if "injected_vector" not in rows or rows.concept.notna().all():
        return rows.concept
    return rows.concept.fillna(rows.injected_vector.map(base_of, na_action="ignore"))


def _index(rows: pd.DataFrame, column: str) -> pd.Series:
    concepts = _concepts(rows)
    if concepts.isna().any():
        raise InputError(
            f"`{column}` is compared concept by concept, but {concepts.isna().sum()} of its trials have none. "
            "Give each trial its concept, or use `tables.net` for control trials that have none."
        )
    return concepts


def shares(rows: pd.DataFrame, options: int, temperature: float = 1.0) -> np.ndarray:
    """[rows, options]: each answer's probability, given that one of them is given."""
    return softmax(np.array(list(rows.answers)).reshape(-1, options) / temperature, axis=1)


def with_accuracy(rows: pd.DataFrame, options: int, temperature: float = 1.0) -> pd.DataFrame:
    """Adds `accuracy`, the share of the answer that the tag `right` numbers, and `mass`, that of any answer."""
    right = np.array(rows.get("right", []), int)
    mass = np.exp(np.array(list(rows.answers)).reshape(-1, options)).sum(1)
    return rows.assign(accuracy=shares(rows, options, temperature)[np.arange(len(rows)), right], mass=mass)


def favourite(rows: pd.DataFrame, options: Sequence[str], temperature: float) -> str:
    """The start of a sentence on the answer that it gives most, whatever is right."""
    means = shares(rows, len(options), temperature).mean(0)
    return f"It picks “{options[means.argmax()]}” {show(means.max())} of the time"


def point(x: Any, value: Interval, rows: pd.DataFrame, series: str = "", panel: str = "") -> Point:
    """`rows` are the trials behind it."""
    fields = {key: rows[key].tolist() for key in SELECTORS}
    tags = rows.tags.tolist()
    fields |= {key: [each.get(key) for each in tags] for key in (tags[0] if tags else ())}
    select: dict[str, Any] = {}
    for key, values in fields.items():
        found = list(dict.fromkeys(values))
        if 0 < len(found) <= MOST_LISTED and all(x is not None and x == x for x in found):
            select[key] = found if len(found) > 1 else found[0]
    if len(rows) and rows.layer.isna().all():
        select["layer"] = None
    y, low, high = (round(float(v), 5) if v == v else None for v in (value.estimate, value.low, value.high))
    return Point(x.item() if isinstance(x, np.generic) else x, y, low, high, series, panel, len(rows), select)


def rates(groups: Mapping[str, pd.DataFrame], column: str, series: str = "") -> list[Point]:
    return [point(name, rate(rows, column), rows, series) for name, rows in groups.items() if len(rows)]


def peaks(points: list[Point]) -> list[Point]:
    """Each layer's best point over the strengths."""
    best = {p.x: p for p in sorted((p for p in points if p.y is not None), key=lambda p: p.y or 0)}
    return [replace(p, series="", panel="") for _, p in sorted(best.items())]


def within(value: Interval, unit: str = "share") -> str:
    return f"{show(value.estimate, unit)} ({show(value.low, unit)} to {show(value.high, unit)})"
