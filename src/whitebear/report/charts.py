"""Each kind of figure as a Vega-Lite spec. findings.Figure says what the kinds mean."""

from itertools import pairwise
from typing import Any

from whitebear.report.panels import ABOUT, DEPTH, Panel, Spec, layer, names, numbers, plain
from whitebear.report.styles import COLOURS, GREYS, INK

MANY = 14
"""With more points than this on a line, its intervals are a band."""
OWN_INK = {"field": "ink", "type": "nominal", "scale": None}
CONTROL_KEY = {"datum": "control", "scale": {"range": [GREYS[1]]}, "legend": {"title": None, "symbolType": "square"}}
"""A scatter's points are named in place, so its legend has this one entry."""


def chart(panel: Panel, numbered: bool = False) -> Spec:
    draw = {"bars": _bars, "stack": _stack, "map": _map, "scatter": _scatter}.get(panel.figure.kind, _lines)
    spec: Spec = {"width": panel.width, "height": panel.height} | draw(panel, panel.rows(numbered))
    spec["layer"] = [each for each in spec["layer"] if each["data"]["values"]]
    return spec | ({"title": plain(panel.title)} if panel.title else {})


def _lines(panel: Panel, rows: list[Spec]) -> Spec:
    figure, width = panel.figure, panel.width
    xs: list[Any] = list(dict.fromkeys(point.x for point in figure.points))
    banded = len({point.x for point in panel.points}) > MANY or figure.kind == "trace"
    axis: Spec = {"title": plain(figure.x), "grid": False}
    if panel.categorical:
        if figure.kind == "trace":
            axis["labelExpr"] = "slice(datum.label, indexof(datum.label, ' ') + 1)"
        x, width = names("x", xs, labelAngle=-45, **axis), max(width, 16 * len(xs))
    else:
        ends = [min(xs), max(xs)] if len(xs) > 1 else [xs[0] - 1, xs[0] + 1]
        if figure.x == DEPTH:
            ends, axis = [0, 1], axis | {"format": "%", "tickCount": 5, "grid": True}
        elif len(xs) <= MANY:
            axis |= {"values": xs, "format": ".6~g"}
        if not panel.x_axis:
            axis |= {"title": None, "labels": False, "ticks": False}
        x = numbers("at", scale={"domain": ends, "nice": False, "zero": False, "padding": 14}, axis=axis)
        # Series stand a few pixels apart, or their intervals would hide each other. None passes another's point.
        order = [plain(name) for name in panel.styles]
        apart = (ends[1] - ends[0]) / width * (min(4.5, 20 / len(order)) if len(xs) > 1 else 14)
        step = 0 if banded else min([apart, *((b - a) / len(order) for a, b in pairwise(sorted(xs)))])
        for row in rows:
            row["at"] = row["x"] + step * (order.index(row["series"]) - (len(order) - 1) / 2)
    interval = {"type": "area", "opacity": 0.13} if banded else {"type": "rule", "opacity": 0.45}
    line = {"color": panel.series("colour"), "strokeDash": panel.series("dash")}
    layers = [
        panel.intervals(rows, "y", interval, x=x),
        layer(rows, {"type": "line", "strokeWidth": 1.5}, x=x, y=panel.value(), **line),
        *panel.references("y"),
        panel.dots(rows, 16 if banded and len(xs) > MANY else 44, x=x, y=panel.value()),
    ]
    return {"layer": layers, "width": width}


def _scatter(panel: Panel, rows: list[Spec]) -> Spec:
    if panel.categorical:
        return _bars(panel, rows)
    xs, (low, high) = [row["x"] for row in rows], panel.domain
    axis = {"title": plain(panel.figure.x), "grid": False, "tickCount": 6}
    x = numbers("x", scale={"zero": False, "nice": False, "padding": 24}, axis=axis)
    # Name as many points as there is room for, from the top. Controls stay unnamed.
    named: list[Spec] = []
    for row in sorted((row for row in rows if not row["control"]), key=lambda row: -row["y"]):
        name = row["series"].partition(": ")[0][:24]
        left = (row["x"] - min(xs)) / (max(xs) - min(xs) or 1) * (panel.width - 48)
        top, half = row["y"] / (high - low) * panel.height, 3 * len(name) + 3
        if all(abs(top - b["top"]) > 13 or abs(left - b["left"]) > half + b["half"] for b in named):
            named.append(row | {"name": name, "left": left, "top": top, "half": half})
    label = {"type": "text", "dy": -10, "color": INK}
    layers = [
        panel.intervals(rows, "y", {"type": "rule", "opacity": 0.5}, x=x),
        *panel.references("y"),
        panel.dots(rows, 46, x=x, y=panel.value()),
        layer(named, label, x=x, y=panel.value(), text={"field": "name"}),
        layer([row for row in rows if row["control"]][:1], {"type": "square", "size": 0}, fill=CONTROL_KEY),
    ]
    return {"layer": layers}


def _bars(panel: Panel, rows: list[Spec]) -> Spec:
    categories = list(dict.fromkeys(row["x"] for row in rows))
    place: Spec = {"y": names("x", categories)}
    grouped = len(rows) > len(categories)
    if grouped:
        place["y"]["scale"] |= {"paddingInner": 0.25, "paddingOuter": 0.12}
        order = {"domain": list(map(plain, panel.styles))}
        place["yOffset"] = {"field": "series", "type": "nominal", "scale": order}
    bar = {"type": "bar", "opacity": 0.22, "height": 13}
    label = {"type": "text", "align": "right", "x": "width", "dx": 42, "color": INK}
    layers = [
        layer(rows, bar, x=panel.value() | {"stack": None}, color=panel.series("colour"), **place),
        *panel.references("x"),
        panel.intervals(rows, "x", {"type": "rule", "strokeWidth": 1.4}, **place),
        panel.dots(rows, 50, x=panel.value(), **place),
        layer(rows, label, text={"field": "label"}, **place),
    ]
    step = 16 * len(panel.styles) + 12 if grouped else 27
    return {"layer": layers, "width": panel.width - 100, "height": step * len(categories)}


def _stack(panel: Panel, rows: list[Spec]) -> Spec:
    styles = {plain(name): style for name, style in panel.styles.items()}
    filled = dict.fromkeys((row["x"] for row in rows), 0.0)
    for row in sorted(rows, key=lambda row: list(styles).index(row["series"])):
        style, start, share = styles[row["series"]], filled[row["x"]], row["y"]
        filled[row["x"]] += share
        row |= {"low": start, "high": min(1, start + share), "at": start + share / 2, "ink": style.ink}
        row["label"] = f"{style.letter} {row['label']}" if share > 0.15 else style.letter * (share > 0.035)
        row["series"] = f"{style.letter}  {row['series']}"
    axis = {"title": plain(panel.figure.y), "format": "%", "tickCount": 5, "grid": False}
    x, y = numbers("low", scale={"domain": [0, 1]}, axis=axis), names("x", list(filled))
    colour: Spec = panel.series("colour") | {"legend": {"title": None, "columns": 2, "offset": 8}}
    colour["scale"]["domain"] = [f"{style.letter}  {name}" for name, style in styles.items()]
    bar = {"type": "bar", "stroke": "white", "strokeWidth": 1, "height": 28}
    layers = [
        layer(rows, bar, x=x, x2={"field": "high"}, y=y, color=colour, **ABOUT),
        layer(rows, {"type": "text"}, x=x | {"field": "at"}, y=y, text={"field": "label"}, fill=OWN_INK),
    ]
    return {"layer": layers, "width": panel.width - 45, "height": 36 * len(filled)}


def _map(panel: Panel, rows: list[Spec]) -> Spec:
    figure = panel.figure
    columns = list(dict.fromkeys(point.x for point in figure.points))
    top = max(0.2 if figure.percent else 1e-6, *(abs(p.y or 0) for p in figure.points))
    roomy = len(columns) < 10
    for row in rows:
        row["ink"] = "white" if abs(row["y"]) > 0.7 * top else INK
        if roomy and row["low"] is not None:
            row["range"] = f"{panel.number(row['low']).rstrip('%')}–{panel.number(row['high']).rstrip('%')}"
    ranges = [row for row in rows if "range" in row]
    place = {
        "x": names("x", columns, title=plain(figure.x), labelAngle=0),
        "y": names("series", list(panel.styles)[::-1]),
    }
    ramp = [COLOURS[1], "#f1f4f7", "#8dbfe3", COLOURS[0]]
    start = 0 if any((point.y or 0) < 0 for point in figure.points) else 1
    scale = {"domain": [-top, 0, top / 2, top][start:], "range": ramp[start:], "interpolate": "rgb"}
    cell = {"type": "rect", "stroke": "white", "strokeWidth": 2}
    value = {"type": "text", "fontSize": 12 if roomy else 10, "dy": -6 * bool(ranges)}
    legend = {"title": plain(figure.y), "format": "%" if figure.percent else ".2g", "gradientLength": 140}
    layers = [
        layer(rows, cell, color=numbers("y", scale=scale, legend=legend), **place, **ABOUT),
        layer(rows, value, text={"field": "label"}, fill=OWN_INK, **place),
        layer(ranges, {"type": "text", "fontSize": 9, "dy": 8}, text={"field": "range"}, fill=OWN_INK, **place),
    ]
    width = max(panel.width - 45, (40 if roomy else 31) * len(columns))
    return {"layer": layers, "width": width, "height": 42 * len(panel.styles)}
