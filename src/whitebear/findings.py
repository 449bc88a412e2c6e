"""What an analysis yields: findings, and figures as plain data. The terminal, JSON and report all show these."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

Verdict = Literal["supported", "confounded", "not found", "inconclusive"]


@dataclass(frozen=True)
class Finding:
    """`estimate`, `low` and `high` (95%) are shares unless `unit` says otherwise; None if nothing was measured."""

    experiment: str
    claim: str
    estimate: float | None
    low: float | None
    high: float | None
    verdict: Verdict
    reason: str
    question: str = ""
    measure: str = ""
    unit: Literal["share", "cosine"] = "share"
    concepts: int = 0
    layer: int | None = None
    strength: float | None = None


@dataclass(frozen=True)
class Point:
    """One mark. `select` picks the trials behind it: an exported field to a value, or to a list of values."""

    x: float | str
    y: float | None
    low: float | None = None
    high: float | None = None
    series: str = ""
    panel: str = ""
    n: int | None = None
    select: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Figure:
    """A figure's data. Panels are small multiples; categories and series keep the order of `points`.

    | kind    | x         | y     | series               |
    | lines   | number    | value | one line each        |
    | bars    | category  | value | grouped              |
    | stack   | category  | share | stacked to 100%      |
    | scatter | number    | value | the point's name     |
    | map     | column    | value | the row              |
    | trace   | "3 token" | value | one line each; x is a token's position, a space and its text |

    `references` are horizontal rules, such as chance or the paper's figure. `controls` names the series
    that are controls. `claims` names the findings that this figure explains.
    """

    name: str
    kind: Literal["lines", "bars", "stack", "scatter", "map", "trace"]
    title: str
    caption: str
    x: str
    y: str
    points: Sequence[Point]
    percent: bool = True
    references: Mapping[str, float] = field(default_factory=dict)
    controls: Sequence[str] = ()
    claims: Sequence[str] = ()


@dataclass(frozen=True)
class Section:
    """One experiment's part of a report.

    `measures` are the named rates at the confirmed cell (x is the name) that a comparison of models shows.
    `depth` is the experiment's score by layer (x), for the figure that puts all on one depth axis.
    """

    experiment: str
    title: str
    method: str
    findings: Sequence[Finding]
    figures: Sequence[Figure] = ()
    measures: Sequence[Point] = ()
    depth: Sequence[Point] = ()
    notes: Sequence[str] = ()


def section_from(data: Mapping[str, Any]) -> Section:
    """The inverse of `dataclasses.asdict`."""

    def points(items: Sequence[Mapping[str, Any]]) -> list[Point]:
        return [Point(**item) for item in items]

    return Section(
        **{
            **data,
            "findings": [Finding(**item) for item in data["findings"]],
            "figures": [Figure(**{**item, "points": points(item["points"])}) for item in data["figures"]],
            "measures": points(data["measures"]),
            "depth": points(data["depth"]),
        }
    )


def show(value: float | None, unit: str = "share") -> str:
    if value is None or value != value:
        return "n/a"
    if unit != "share":
        return f"{value:+.3f}"
    return f"{value:z.1%}" if 0 < abs(value) < 0.0995 else f"{value:z.0%}"
