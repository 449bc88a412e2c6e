"""Figures ready to draw. One spec gives the page's picture, the SVG and PDF files, and the altair chart."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import vl_convert
from markupsafe import Markup

from whitebear.errors import InputError
from whitebear.files import replacing
from whitebear.findings import Figure, Point, Section
from whitebear.report.charts import CONFIG, Panel, Spec
from whitebear.report.styles import Style, styles_of

if TYPE_CHECKING:
    import altair

    from whitebear.runs import Run


@dataclass(frozen=True, repr=False)
class Plate:
    """A figure's panels with its words. `stacked` panels stand one above the other, on one horizontal axis."""

    name: str
    title: str
    caption: str
    panels: Sequence[Panel]
    experiment: str = ""
    claims: Sequence[str] = ()
    stacked: bool = False

    def spec(self) -> Spec:
        """The Vega-Lite spec."""
        panels = [panel.spec() for panel in self.panels]
        columns = 1 if self.stacked else 3 if len(panels) in (3, 5, 6) else 2
        whole = panels[0] if len(panels) == 1 else {"concat": panels, "columns": columns}
        return whole | {"config": CONFIG, "background": "white"}

    def to_altair(self) -> "altair.TopLevelMixin":
        import altair

        return altair.Chart.from_dict(self.spec())

    def save(self, to: str | Path) -> None:
        """To a .svg, .pdf or .png file."""
        path, spec = Path(to).expanduser(), self.spec()
        match path.suffix.lower():
            case ".svg":
                data = vl_convert.vegalite_to_svg(spec).encode()
            case ".pdf":
                data = vl_convert.vegalite_to_pdf(spec)
            case ".png":
                data = vl_convert.vegalite_to_png(spec, scale=2)
            case _:
                raise InputError(f"cannot save a figure to {path}: expected .svg, .pdf or .png.")
        with replacing(path) as scratch:
            scratch.write_bytes(data)

    def __repr__(self) -> str:
        return f"<figure {self.name}: {self.title}>"

    def _repr_svg_(self) -> str:
        return vl_convert.vegalite_to_svg(self.spec())

    @property
    def legend(self) -> dict[str, Style]:
        """The page draws the legend itself, so that it wraps on a phone."""
        first = self.panels[0]
        if first.figure.kind == "scatter":
            return {"control": first.styles[name] for name in first.figure.controls if name in first.styles}
        return {name: style for name, style in first.styles.items() if name and first.figure.kind != "map"}

    def drawn(self) -> Iterator[tuple[Markup, list[Any]]]:
        """Each panel as SVG for the page, and what selects the trials behind each of its marks."""
        for panel in self.panels:
            config = CONFIG | {"legend": {"disable": True}}
            svg = _svg(json.dumps(panel.spec(numbered=True) | {"config": config}))
            yield Markup(svg), [point.select for point in panel.points]


@lru_cache(256)
def _svg(spec: str) -> str:
    return re.sub(
        r'<path aria-label="#(\d+) ([^"]*)" role="graphics-symbol"',
        r'<path data-point="\1" aria-label="\2" role="button"',
        vl_convert.vegalite_to_svg(spec),
    )


def plate(figure: Figure, experiment: str = "", **size: int) -> Plate:
    figure = replace(figure, points=[point for point in figure.points if point.y is not None])
    styles = styles_of(figure)
    panels = [
        Panel(figure, [point for point in figure.points if point.panel == title], styles, title, **size)
        for title in dict.fromkeys(point.panel for point in figure.points)
    ]
    name = re.sub(r"[^\w-]+", "-", f"{experiment}-{figure.name}").strip("-")
    return Plate(name, figure.title, figure.caption, panels, experiment, figure.claims)


def by_depth(run: "Run", section: Section, series: str = "") -> list[Point]:
    """The section's score with layers as shares of the depth: 0 is the first block and 1 the last."""
    last = max(run.model["layers"] - 1, 1)
    return [replace(p, x=float(p.x) / last, series=series) for p in section.depth if p.y is not None]


def depth_figure(section: Section, points: list[Point]) -> Figure:
    shares = all(finding.unit == "share" for finding in section.findings[:1])
    points = [replace(point, panel=section.title) for point in points]
    y = "score" if shares else section.findings[0].unit
    return Figure("depth", "lines", "", "", "depth", y, points, shares, {"": 0})


def plates_of(run: "Run") -> list[Plate]:
    depth = [
        panel
        for section in run.sections
        for panel in plate(depth_figure(section, by_depth(run, section)), height=76, width=380).panels
    ]
    caption = (
        "Each experiment's score at its best strength for each layer, with 95% intervals; 0% is the first block "
        "and 100% the last. In the paper the experiments peak at different depths. Each panel has its own scale, "
        "and these sweeps chose the cells, so a peak whose interval reaches the dotted zero line may be luck."
    )
    plates = [Plate("depth", "All experiments on one depth axis", caption, depth, stacked=True)]
    plates += [plate(figure, section.experiment) for section in run.sections for figure in section.figures]
    return [each for each in plates if each.panels]
