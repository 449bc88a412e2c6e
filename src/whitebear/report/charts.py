"""One panel of a figure as a Vega-Lite spec. Users' text goes in as data, never into an expression."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from whitebear.findings import Figure, Point, show
from whitebear.report.styles import COLOURS, GRID, INK, MUTED, Style

Spec = dict[str, Any]
WIDTH, HEIGHT = 320, 190
MANY = 14
"""With more points than this on a line, its intervals are a band."""
_TEXT = {"labelFontSize": 11, "labelColor": MUTED, "titleFontSize": 11.5, "titleColor": INK}
CONFIG = {
    "font": "Helvetica, Arial, Liberation Sans, sans-serif",
    "view": {"stroke": None},
    "axis": _TEXT | {"titleFontWeight": 400, "gridColor": GRID, "domainColor": "#aab", "tickColor": "#aab"},
    "legend": _TEXT | {"orient": "top", "title": None, "labelLimit": 260, "columns": 3, "labelColor": INK},
    "title": {"fontSize": 12, "anchor": "start", "frame": "group", "color": INK, "limit": 380},
    "text": {"fontSize": 10.5, "color": MUTED},
}


def plain(text: object) -> str:
    """XML has no way to hold control characters."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]", "\ufffd", str(text).replace("\n", "↵"))


def number(value: float | None, percent: bool) -> str:
    return (show(value) if percent or value is None else f"{value:.3g}").replace("-", "−")


def describe(figure: Figure, point: Point) -> str:
    x = f"{figure.x} {point.x}"
    if figure.x == "depth" and not isinstance(point.x, str):
        x = f"depth {point.x:.0%}"
    text = f"{', '.join(filter(None, (point.series, point.panel, x)))}: {number(point.y, figure.percent)}"
    if point.low is not None and point.high is not None:
        text += f" ({number(point.low, figure.percent)} to {number(point.high, figure.percent)})"
    return plain(text + (f", {point.n:,} trial{'s' * (point.n != 1)}" if point.n else ""))


def domain_of(figure: Figure) -> list[float]:
    """The range of values that all panels share. Shares span at least 20 points, so that noise looks small."""
    values = [v for p in figure.points for v in (p.y, p.low, p.high) if v is not None]
    values += [0, *figure.references.values()]
    return [min(values), max(*values, 0.2 if figure.percent else 1e-6)]


def _field(name: str, **more: Any) -> Spec:
    return {"field": name, "type": "quantitative", **more}


def _names(name: str, domain: Sequence[Any], **axis: Any) -> Spec:
    axis = {"title": None, "ticks": False, "domain": False, "labelPadding": 6, "labelColor": INK} | axis
    return {"field": name, "type": "ordinal", "scale": {"domain": list(map(plain, domain))}, "axis": axis}


def _layer(rows: list[Spec], mark: Spec, **encoding: Any) -> Spec:
    """Only the marks that have a description can be picked, or are read aloud."""
    mark = mark if "description" in encoding else mark | {"aria": False}
    return {"data": {"values": rows}, "mark": mark, "encoding": encoding}


ABOUT = {"description": {"field": "about"}, "tooltip": {"field": "about"}}


@dataclass(frozen=True)
class Panel:
    """`points` are this panel's; scales come from the whole `figure`, so that its panels compare."""

    figure: Figure
    points: Sequence[Point]
    styles: dict[str, Style]
    title: str = ""
    height: int = HEIGHT
    width: int = WIDTH

    def spec(self, numbered: bool = False) -> Spec:
        """`numbered` starts each mark's description with its place in `points`."""
        rows = [
            {
                **{"x": plain(p.x) if isinstance(p.x, str) else p.x, "y": p.y, "low": p.low, "high": p.high},
                "series": plain(p.series),
                "about": f"#{index} " * numbered + describe(self.figure, p),
                "label": number(p.y, self.figure.percent),
                "control": p.series in self.figure.controls,
            }
            for index, p in enumerate(self.points)
        ]
        draw = {"bars": self._bars, "stack": self._stack, "map": self._map, "scatter": self._scatter}
        spec = {"width": self.width, "height": self.height} | draw.get(self.figure.kind, self._lines)(rows)
        spec["layer"] = [layer for layer in spec["layer"] if layer["data"]["values"]]
        return spec | ({"title": plain(self.title)} if self.title else {})

    def _value(self, name: str = "y") -> Spec:
        axis = {"title": plain(self.figure.y), "tickCount": 5 if self.height > 120 else 3}
        axis |= {"format": "~%"} if self.figure.percent else {}
        return _field(name, scale={"domain": domain_of(self.figure), "nice": True}, axis=axis)

    def _series(self, look: str, legend: bool = True) -> Spec:
        scale = {
            "domain": [plain(name) for name in self.styles],
            "range": [getattr(style, look) or [1, 0] for style in self.styles.values()],
        }
        shown = legend and any(self.styles) and self.figure.kind != "scatter"
        return {"field": "series", "type": "nominal", "scale": scale} | ({} if shown else {"legend": None})

    def _dots(self, rows: list[Spec], size: int, **place: Any) -> Spec:
        mark = {"type": "point", "filled": True, "opacity": 1, "size": size}
        return _layer(rows, mark, color=self._series("colour"), shape=self._series("shape"), **ABOUT, **place)

    def _references(self, channel: str, **label: Any) -> list[Spec]:
        rows = [{"y": value, "name": plain(name)} for name, value in self.figure.references.items()]
        at = {channel: self._value()}
        edge = {"x": {"value": "width"}} if channel == "y" else {"y": {"value": 0}}
        text = {"type": "text", "fontStyle": "italic", "baseline": "bottom", "dy": -3, **label}
        return [
            _layer(rows, {"type": "rule", "color": INK, "strokeDash": [1, 3]}, **at),
            _layer(rows, text, text={"field": "name"}, **at, **edge),
        ]

    def _lines(self, rows: list[Spec]) -> Spec:
        figure, xs = self.figure, list(dict.fromkeys(p.x for p in self.figure.points))
        banded, width = len(xs) > MANY or figure.kind == "trace", self.width
        if figure.kind == "trace" or any(isinstance(each, str) for each in xs):
            label = {"labelExpr": "slice(datum.label, indexof(datum.label, ' ') + 1)"}
            x = _names(
                "x", xs, title=plain(figure.x), labelAngle=-45, **label if figure.kind == "trace" else {}
            )
            width = max(width, 16 * len(xs))
        else:
            ends = [0, 1] if figure.x == "depth" else [min(xs), max(xs)]
            axis: Spec = {"title": plain(figure.x), "grid": figure.x == "depth"}
            axis |= (
                {"format": "%", "tickCount": 5} if figure.x == "depth" else {} if banded else {"values": xs}
            )
            x = _field("at", scale={"domain": ends, "nice": False, "zero": False, "padding": 14}, axis=axis)
            # Series stand a few pixels apart, or their intervals would hide each other.
            names = [plain(name) for name in self.styles]
            step = 0 if banded else (float(ends[1]) - float(ends[0])) / width * min(5, 22 / len(names))  # type: ignore[arg-type]
            for row in rows:
                row["at"] = row["x"] + step * (names.index(row["series"]) - (len(names) - 1) / 2)
        colour, spans = self._series("colour"), [row for row in rows if row["low"] is not None]
        interval = {"x": x, "y": self._value("low"), "y2": {"field": "high"}, "color": colour}
        line = {"x": x, "y": self._value(), "color": colour, "strokeDash": self._series("dash", False)}
        layers = [
            _layer(
                spans,
                {"type": "area", "opacity": 0.14} if banded else {"type": "rule", "opacity": 0.45},
                **interval,
            ),
            *self._references("y", align="right"),
            _layer(rows, {"type": "line", "strokeWidth": 1.6}, **line),
            self._dots(rows, 16 if len(xs) > MANY else 44, x=x, y=self._value()),
        ]
        return {"layer": layers, "width": width}

    def _scatter(self, rows: list[Spec]) -> Spec:
        xs = [row["x"] for row in rows]
        scale = {"zero": False, "nice": False, "padding": 16}
        x = _field("x", scale=scale, axis={"title": plain(self.figure.x), "grid": False, "tickCount": 6})
        low, high = domain_of(self.figure)
        # Name as many points as there is room for, leaving the controls unnamed.
        named: list[Spec] = []
        for row in sorted((row for row in rows if not row["control"]), key=lambda row: -row["y"]):
            left = 16 + (row["x"] - min(xs)) / (max(xs) - min(xs) or 1) * (self.width - 32)
            name = row["series"].partition(": ")[0][:24]
            box = {"left": left, "top": row["y"] / (high - low) * self.height, "half": 3 * len(name) + 3}
            if all(
                abs(box["top"] - b["top"]) > 13 or abs(left - b["left"]) > box["half"] + b["half"]
                for b in named
            ):
                named.append(row | box | {"name": name})
        interval = {"x": x, "y": self._value("low"), "y2": {"field": "high"}, "color": self._series("colour")}
        return {
            "layer": [
                _layer(
                    [row for row in rows if row["low"] is not None],
                    {"type": "rule", "opacity": 0.5},
                    **interval,
                ),
                *self._references("y", align="right"),
                self._dots(rows, 46, x=x, y=self._value()),
                _layer(
                    named,
                    {"type": "text", "dy": -10, "color": INK},
                    x=x,
                    y=self._value(),
                    text={"field": "name"},
                ),
            ]
        }

    def _bars(self, rows: list[Spec]) -> Spec:
        names = list(dict.fromkeys(row["x"] for row in rows))
        place: Spec = {"y": _names("x", names, labelLimit=150)}
        grouped = len(rows) > len(names)
        if grouped:
            place["y"]["scale"] |= {"paddingInner": 0.25, "paddingOuter": 0.12}
            place["yOffset"] = {
                "field": "series",
                "type": "nominal",
                "scale": {"domain": list(map(plain, self.styles))},
            }
        colour, spans = self._series("colour"), [row for row in rows if row["low"] is not None]
        bar = {"type": "bar", "opacity": 0.22, "height": 13}
        label = {"type": "text", "align": "right", "dx": 44, "color": INK}
        layers = [
            _layer(rows, bar, x=self._value() | {"stack": None}, color=colour, **place),
            *self._references("x"),
            _layer(
                spans,
                {"type": "rule", "strokeWidth": 1.4},
                x=self._value("low"),
                x2={"field": "high"},
                color=colour,
                **place,
            ),
            self._dots(rows, 50, x=self._value(), **place),
            _layer(rows, label, x={"value": "width"}, text={"field": "label"}, **place),
        ]
        step = 16 * len(self.styles) + 12 if grouped else 27
        return {"layer": layers, "width": self.width - 110, "height": step * len(names)}

    def _stack(self, rows: list[Spec]) -> Spec:
        styles = {plain(name): style for name, style in self.styles.items()}
        filled = dict.fromkeys((row["x"] for row in rows), 0.0)
        for row in sorted(rows, key=lambda row: list(styles).index(row["series"])):
            style, start = styles[row["series"]], filled[row["x"]]
            filled[row["x"]] += row["y"]
            label = f"{style.letter} {row['label']}" if row["y"] > 0.16 else style.letter * (row["y"] > 0.035)
            row |= {
                "low": start,
                "high": min(1, start + row["y"]),
                "at": start + row["y"] / 2,
                "label": label,
            }
            row |= {"key": f"{style.letter}  {row['series']}", "ink": style.ink}
        axis = {"title": plain(self.figure.y), "format": "%", "tickCount": 5, "grid": False}
        x, y = _field("low", scale={"domain": [0, 1]}, axis=axis), _names("x", list(filled), labelLimit=150)
        colour = self._series("colour") | {"field": "key", "legend": {"columns": 2}}
        colour["scale"]["domain"] = [f"{style.letter}  {name}" for name, style in styles.items()]
        bar = {"type": "bar", "stroke": "white", "strokeWidth": 1, "height": 28}
        ink = {"field": "ink", "type": "nominal", "scale": None}
        layers = [
            _layer(rows, bar, x=x, x2={"field": "high"}, y=y, color=colour, **ABOUT),
            _layer(rows, {"type": "text"}, x=x | {"field": "at"}, y=y, text={"field": "label"}, fill=ink),
        ]
        return {"layer": layers, "width": self.width - 40, "height": 36 * len(filled)}

    def _map(self, rows: list[Spec]) -> Spec:
        percent = self.figure.percent
        columns = list(dict.fromkeys(p.x for p in self.figure.points))
        top = max(0.2 if percent else 1e-6, *(abs(p.y or 0) for p in self.figure.points))
        roomy = len(columns) <= 7
        for row in rows:
            row |= {"x": plain(row["x"]), "ink": "white" if abs(row["y"]) > 0.6 * top else INK}
            if row["low"] is not None:
                ends = (f"{v * 100:.0f}" if percent else f"{v:.2g}" for v in (row["low"], row["high"]))
                row["range"] = " to ".join(ends).replace("-", "−")
        place = {
            "x": _names("x", columns, title=plain(self.figure.x), labelAngle=0),
            "y": _names("series", list(self.styles)[::-1], labelLimit=150),
        }
        scale = {"domain": [-top, 0, top], "range": [COLOURS[1], "#f1f4f7", "#08457e"], "interpolate": "lab"}
        text = place | {"fill": {"field": "ink", "type": "nominal", "scale": None}}
        cell = {"type": "rect", "stroke": "white", "strokeWidth": 2}
        ranges = [row for row in rows if roomy and "range" in row]
        layers = [
            _layer(rows, cell, color=_field("y", scale=scale, legend=None), **place, **ABOUT),
            _layer(
                rows,
                {"type": "text", "fontSize": 12 if roomy else 10, "dy": -6 * bool(ranges)},
                text={"field": "label"},
                **text,
            ),
            _layer(
                ranges,
                {"type": "text", "fontSize": 9, "dy": 8, "opacity": 0.75},
                text={"field": "range"},
                **text,
            ),
        ]
        width = max(self.width - 40, (44 if roomy else 31) * len(columns))
        return {"layer": layers, "width": width, "height": 42 * len(self.styles)}
