"""One offline HTML file for a run, or for several side by side. It is drawn from the store and needs no model."""

from collections.abc import Sequence
from pathlib import Path

from whitebear.errors import InputError
from whitebear.files import path_of
from whitebear.report.comparison import compared, write_comparison
from whitebear.report.figures import figures_of
from whitebear.report.single import write_single
from whitebear.store.run import Run


def write_report(
    runs: str | Path | Sequence[str | Path], to: str | Path | None = None, figures: str | Path | None = None
) -> Path:
    """Several runs give a comparison. With `figures`, that folder also gets each figure as SVG and PDF."""
    if not runs:
        raise InputError("no run is named. Try: whitebear report runs/NAME")
    opened = [Run(folder) for folder in ([runs] if isinstance(runs, str | Path) else runs)]
    if len(opened) == 1:
        written, drawn = write_single(opened[0], to), figures_of(opened[0])
    else:
        written = write_comparison(opened, path_of(to or "comparison.html"))
        drawn = [figure for each in compared(opened).values() for figure in each]
    if figures:
        if not drawn:
            raise InputError(
                f"{written} is written, but there are no figures yet. Finish the run with `whitebear run`."
            )
        folder = path_of(figures)
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot make {folder}: {error.strerror}. Choose another --figures.") from error
        for figure in drawn:
            for suffix in ("svg", "pdf"):
                figure.save(folder / f"{figure.name}.{suffix}")
    return written
