"""How a figure is laid out in panels, and the Vega-Lite parts that every kind of chart shares.

Users' text goes into a spec as data, never into an expression.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import isfinite
from typing import Any

from whitebear.findings import Figure, Point, show
from whitebear.report.styles import GRID, INK, MUTED, Style, styles_of

Spec = dict[str, Any]
DEPTH = "depth in the model"
"""An x axis of this name runs from 0, the first block, to 1, the last."""
ABOUT = {"description": {"field": "about"}, "tooltip": {"field": "about"}}
_INHERITED = re.compile(
    r"constructor|valueOf|to(Locale)?String|hasOwnProperty|isPrototypeOf|propertyIsEnumerable|__\w+__"
)
_TEXT = {"labelFontSize": 11, "labelColor": MUTED, "titleFontSize": 11.5, "titleColor": INK}
CONFIG: Spec = {
    "font": "Helvetica, Arial, Liberation Sans, sans-serif",
    "view": {"stroke": None},
    "axis": _TEXT | {"titleFontWeight": 400, "gridColor": GRID, "domainColor": "#aab", "tickColor": "#aab"},
    "legend": _TEXT | {"orient": "top", "labelLimit": 260, "labelColor": INK, "offset": 16},
    "title": {"fontSize": 11.5, "anchor": "start", "frame": "group", "color": INK, "limit": 380},
    "text": {"fontSize": 10.5, "color": MUTED},
}


def plain(text: object) -> str:
    """XML cannot hold control characters, and Vega fails on a name that every JavaScript object has."""
    shown = re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]", "\ufffd", str(text).replace("\n", "↵"))
    return shown + "\u200b" if _INHERITED.fullmatch(shown) else shown


def numbers(name: str, **more: Any) -> Spec:
    return {"field": name, "type": "quantitative", **more}


def names(name: str, domain: Sequence[Any], **axis: Any) -> Spec:
    bare = {"title": None, "ticks": False, "domain": False}
    axis = bare | {"labelPadding": 7, "labelColor": INK, "labelLimit": 160} | axis
    return {"field": name, "type": "ordinal", "scale": {"domain": list(map(plain, domain))}, "axis": axis}


def layer(rows: list[Spec], mark: Spec, **encoding: Any) -> Spec:
    """Only the marks that have a description can be picked, or are read aloud."""
    mark = mark if "description" in encoding else mark | {"aria": False}
    return {"data": {"values": rows}, "mark": mark, "encoding": encoding}


@dataclass(frozen=True)
class Panel:
    """`points` are this panel's. Scales come from the whole `figure`, so that its panels compare."""

    figure: Figure
    points: Sequence[Point]
    styles: dict[str, Style]
    title: str = ""
    width: int = 330
    height: int = 190
    x_axis: bool = True

    def number(self, value: float | None) -> str:
        return (show(value) if self.figure.percent or value is None else f"{value:.3g}").replace("-", "−")

    def describe(self, point: Point) -> str:
        x = f"depth {point.x:.0%}" if self.figure.x == DEPTH else f"{self.figure.x} {point.x}"
        panel = "" if self.figure.kind == "depth" else point.panel
        where = (point.series, panel, point.x if isinstance(point.x, str) else x)
        text = f"{', '.join(filter(None, where))}: {self.number(point.y)}"
        if point.low is not None and point.high is not None:
            text += f" ({self.number(point.low)} to {self.number(point.high)})"
        return plain(text + (f", n = {point.n:,} {point.counts}".rstrip() if point.n else ""))

    def rows(self, numbered: bool) -> list[Spec]:
        """`numbered` starts each description with the point's place in `points`."""
        named = self.categorical
        return [
            {
                "x": plain(point.x) if named else point.x,
                "y": point.y,
                "low": point.low,
                "high": point.high,
                "series": plain(point.series),
                "control": point.series in self.figure.controls,
                "label": self.number(point.y),
                "about": (f"#{index} " if numbered else "") + self.describe(point),
            }
            for index, point in enumerate(self.points)
        ]

    @property
    def categorical(self) -> bool:
        by_kind = self.figure.kind in ("bars", "stack", "map")
        return by_kind or any(isinstance(point.x, str) for point in self.figure.points)

    @property
    def domain(self) -> list[float]:
        """Shares reach at least 20%, the paper's success rate, so that noise near zero looks small."""
        values = [v for p in self.figure.points for v in (p.y, p.low, p.high) if v is not None]
        values += [0, *self.figure.references.values()]
        return [min(values), max(*values, 0.2 if self.figure.percent else 1e-6)]

    def value(self, name: str = "y") -> Spec:
        axis = {"title": plain(self.figure.y), "tickCount": 5 if self.height > 120 else 3}
        # The least extent keeps stacked panels in line.
        axis |= {"tickCount": 4, "labelFlush": False} if self.figure.kind == "bars" else {"minExtent": 38}
        if self.figure.percent:
            axis["format"] = "~%"
        return numbers(name, scale={"domain": self.domain, "nice": True}, axis=axis)

    def series(self, look: str) -> Spec:
        """`look` is a field of Style."""
        scale = {
            "domain": [plain(name) for name in self.styles],
            "range": [
                list(style.dash or (1, 0)) if look == "dash" else getattr(style, look) for style in self.styles.values()
            ],
        }
        explained = look != "dash" and any(self.styles) and self.figure.kind != "scatter"
        legend = {"title": None, "symbolOpacity": 1, "symbolStrokeWidth": 0} if explained else None
        return {"field": "series", "type": "nominal", "scale": scale, "legend": legend}

    def dots(self, rows: list[Spec], size: int, **place: Any) -> Spec:
        mark = {"type": "point", "filled": True, "opacity": 1, "size": size}
        return layer(rows, mark, color=self.series("colour"), shape=self.series("shape"), **ABOUT, **place)

    def intervals(self, rows: list[Spec], channel: str, mark: Spec, **place: Any) -> Spec:
        ends = {channel: self.value("low"), f"{channel}2": {"field": "high"}}
        known = [row for row in rows if row["low"] is not None]
        return layer(known, mark, color=self.series("colour"), **ends, **place)

    def references(self, channel: str) -> list[Spec]:
        rows = [{"y": value, "name": plain(name)} for name, value in self.figure.references.items()]
        at = {channel: self.value()}
        # Outside the plot, where it can cover no data.
        place = {"x": "width", "dx": 5, "align": "left"} if channel == "y" else {"y": -3, "baseline": "bottom"}
        return [
            layer(rows, {"type": "rule", "color": INK, "strokeDash": [1, 3]}, **at),
            layer(rows, {"type": "text", "fontStyle": "italic"} | place, text={"field": "name"}, **at),
        ]


def drawable(points: Sequence[Point]) -> list[Point]:
    """Without the points and intervals that are unknown or infinite."""

    def known(*values: Any) -> bool:
        return all(isinstance(value, str) or (value is not None and isfinite(value)) for value in values)

    kept = [point for point in points if known(point.x, point.y)]
    return [p if known(p.low, p.high) else replace(p, low=None, high=None) for p in kept]


def panels_of(figure: Figure) -> list[Panel]:
    figure = replace(figure, points=drawable(figure.points))
    titles, styles = list(dict.fromkeys(point.panel for point in figure.points)), styles_of(figure)
    panels = []
    for title in titles:
        points = [point for point in figure.points if point.panel == title]
        if figure.kind == "depth":
            alike = _in_unit(figure, figure.units[title])
            panels.append(Panel(alike, points, styles, title, width=380, height=84, x_axis=title == titles[-1]))
        else:
            panels.append(Panel(figure, points, styles, title))
    return panels


def _in_unit(figure: Figure, unit: str) -> Figure:
    """Only the panels of one unit share a scale."""
    points = [point for point in figure.points if figure.units[point.panel] == unit]
    return replace(figure, y=unit, percent=unit == "score", points=points)
