"""What an analysis yields: findings, and figures as plain data. The terminal, JSON and report all show these."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    import altair

Verdict = Literal["supported", "confounded", "not found", "unable", "inconclusive"]
Unit = Literal["share", "cosine", "correlation"]
Advice = dict[str, Any]
"""Settings to add to a command, such as {"budget": 9}."""


@dataclass(frozen=True)
class Finding:
    """`estimate`, `low` and `high` (95%) are shares unless `unit` says otherwise; None if nothing was measured.

    `tries` is how often the folder has tested this experiment on other evidence, this time included.
    With `advice`, the same command would settle an `inconclusive` claim.
    """

    experiment: str
    claim: str
    estimate: float | None
    low: float | None
    high: float | None
    verdict: Verdict
    reason: str
    question: str = ""
    measure: str = ""
    unit: Unit = "share"
    concepts: int = 0
    layer: int | None = None
    strength: float | None = None
    tries: int = 1
    advice: Advice = field(default_factory=dict, hash=False)


@dataclass(frozen=True)
class Link:
    """A step on the way from an injection to a report of it. `holds` is None if the run cannot tell."""

    name: str
    says: str
    holds: bool | None
    figure: str


@dataclass(frozen=True)
class Point:
    """One mark. `select` picks the trials behind it: an exported field to a value, or to a list of values.

    `n` counts those trials, unless `counts` names something else. If their replies were graded for other concepts than
    their own, `regraded` has, by id, the concepts for which each passed.
    """

    x: int | float | str
    y: float | None
    low: float | None = None
    high: float | None = None
    series: str = ""
    panel: str = ""
    n: int | None = None
    select: Mapping[str, Any] = field(default_factory=dict)
    counts: str = ""
    regraded: Mapping[str, Sequence[str]] | None = None


@dataclass(frozen=True, repr=False)
class Figure:
    """A figure: its data and its words. Panels are small multiples; categories and series keep the order of `points`.

    | kind    | x         | y     | series               |
    | lines   | number    | value | one line each        |
    | bars    | category  | value | grouped              |
    | stack   | category  | share | stacked to 100%      |
    | scatter | number    | value | the point's name     |
    | map     | column    | value | the row              |
    | trace   | "3 token" | value | one line each; x is a token's position, a space and its text |
    | depth   | share     | value | one line; the panels stand on one x axis, each in its own of `units` |

    `references` are horizontal rules, such as chance or the paper's figure. `controls` names the series
    that are controls. `claims` names the findings whose numbers it shows. `series` fixes their colours, where
    several figures must agree.
    """

    name: str
    kind: Literal["lines", "bars", "stack", "scatter", "map", "trace", "depth"]
    title: str
    caption: str
    x: str
    y: str
    points: Sequence[Point]
    percent: bool = True
    references: Mapping[str, float] = field(default_factory=dict)
    controls: Sequence[str] = ()
    claims: Sequence[str] = ()
    series: Sequence[str] = ()
    units: Mapping[str, str] = field(default_factory=dict)

    # The methods below hand the figure to report/, which is imported only when they are used.

    def save(self, to: str | Path) -> None:
        """To a .svg, .pdf or .png file."""
        from whitebear.report import drawing

        drawing.save(self, to)

    def to_altair(self) -> "altair.TopLevelMixin":
        from whitebear.report import drawing

        return drawing.to_altair(self)

    def _repr_svg_(self) -> str:
        from whitebear.report import drawing

        return drawing.svg(self)

    def __repr__(self) -> str:
        return f"<figure {self.name}: {self.title}>"


def first_of(items: Sequence[str], most: int, between: str = ", ") -> str:
    return between.join(items[:most]) + (f" and {len(items) - most} more" if len(items) > most else "")


def flags(advice: Advice) -> str:
    return " ".join(f"--{name.replace('_', '-')} {value}" for name, value in advice.items())


def show(value: float | None, unit: str = "share") -> str:
    if value is None or value != value:
        return "n/a"
    if unit != "share":
        return f"{value:+.3f}"
    return f"{value:z.1%}" if 0 < abs(value) < 0.0995 else f"{value:z.0%}"
