"""Draws a figure. One spec gives the page's picture, the SVG and PDF files, and the altair chart."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from markupsafe import Markup

from whitebear.errors import InputError
from whitebear.files import path_of, replacing
from whitebear.findings import Figure
from whitebear.report import vega
from whitebear.report.charts import chart
from whitebear.report.panels import CONFIG, Spec, panels_of
from whitebear.report.styles import Style

if TYPE_CHECKING:
    import altair


def spec_of(figure: Figure) -> Spec:
    """The Vega-Lite spec."""
    panels = [chart(panel) for panel in panels_of(figure)]
    columns = 3 if len(panels) in (3, 5, 6) else 2
    whole = panels[0] if len(panels) == 1 else {"concat": panels, "columns": 1 if figure.kind == "depth" else columns}
    legend = CONFIG["legend"] | {"columns": 3 if len(panels) == 1 else 6}
    return whole | {"config": CONFIG | {"legend": legend}, "background": "white"}


def to_altair(figure: Figure) -> "altair.TopLevelMixin":
    import altair

    return altair.Chart.from_dict(spec_of(figure))


def svg(figure: Figure) -> str:
    return vega.convert(spec_of(figure), "svg").decode()


def save(figure: Figure, to: str | Path) -> None:
    path = path_of(to)
    formats: dict[str, vega.Format] = {".svg": "svg", ".pdf": "pdf", ".png": "png"}
    if path.suffix.lower() not in formats:
        raise InputError(f"cannot save a figure to {path}: expected .svg, .pdf or .png.")
    data = vega.convert(spec_of(figure), formats[path.suffix.lower()])
    with replacing(path) as scratch:
        scratch.write_bytes(data)


def legend(figure: Figure) -> dict[str, Style]:
    """The page draws the legend itself, so that it wraps on a phone."""
    styles = panels_of(figure)[0].styles
    if figure.kind == "scatter":
        controls = [style for name, style in styles.items() if name in figure.controls]
        return {"control": controls[0]} if controls else {}
    return {name: style for name, style in styles.items() if name and figure.kind != "map"}


def for_page(figure: Figure) -> Iterator[tuple[Markup, list[Any]]]:
    """Each panel as SVG, and what each of its marks opens."""
    for panel in panels_of(figure):
        spec: Spec = chart(panel, numbered=True) | {"config": CONFIG}
        for layer in spec["layer"]:
            explained = {name: channel for name, channel in layer["encoding"].items() if "legend" in channel}
            layer["encoding"] |= {name: channel | {"legend": None} for name, channel in explained.items()}
        opened = [{"select": point.select, "regraded": point.regraded} for point in panel.points]
        yield Markup(_numbered_svg(json.dumps(spec))), opened


def as_text(figure: Figure) -> list[str]:
    """A line for each point, for where nothing can be drawn."""
    return [panel.describe(point) for panel in panels_of(figure) for point in panel.points]


@lru_cache(256)
def _numbered_svg(spec: str) -> str:
    """Marks get their point's number, and the picture its natural width, by which the page scales it."""
    drawn = vega.convert(json.loads(spec), "svg").decode()
    svg = re.sub(r'<path aria-label="#(\d+) ', r'<path data-point="\1" aria-label="', drawn)
    return re.sub(r' width="([\d.]+)"', r' style="--width: \1px"\g<0>', svg, count=1)
