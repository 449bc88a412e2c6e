"""The cells that a sweep covers: its layers, and the doses at each."""

from collections.abc import Callable, Iterator, Sequence

import pandas as pd

from whitebear import stats
from whitebear.errors import InputError
from whitebear.experiments.controls import doses
from whitebear.experiments.controls.instrument import SPOILED_COPY
from whitebear.experiments.tables import point
from whitebear.findings import Figure, Point
from whitebear.lab import Lab
from whitebear.records import Cell

# Doses, as KL in nats along ordinary text, which starts to break near 1.
DOSES = {"gentle": 0.05, "medium": 0.25, "strong": 1.0}
# A span that ends before the reply leaves the text whole until the page can no longer be read. Its doses are shares
# of the strength at which that happens.
CLOSED_DOSES = {"gentle": 0.2, "medium": 0.4, "strong": 0.8}
PROBE_CONCEPTS = 6
SCREEN_CONCEPTS = 10
SCREEN_KEEPS = 2

Screen = Callable[[Sequence[str], Sequence[Cell]], pd.DataFrame]
"""Cheap readouts for these concepts and cells, with a `score` that is higher where an effect is likelier."""


class Grid:
    """`cells` maps each cell to its dose's name. `closed` says that the span ends before the reply."""

    def __init__(self, lab: Lab, closed: bool, screen: Screen | None) -> None:
        self.lab, self.closed = lab, closed
        self.screened: list[Point] = []
        self.cells: dict[Cell, str] = {}
        if lab.frozen:
            return
        grid, shortfalls = self._grid(self._layers(screen))
        stored = lab.decisions.tune("grid", [[layer, strengths] for layer, strengths in grid.items()])
        self.cells = self._named(dict(stored))
        self._shortfalls = lab.decisions.tune("shortfalls", shortfalls)

    def _layers(self, screen: Screen | None) -> list[int]:
        lab, model = self.lab, self.lab.model
        possible = [layer for layer in lab.plan.layers if not self.closed or layer < model.reach]
        asked = [int(layer) for layer in lab.settings.layers or ()]
        impossible = [layer for layer in asked if layer not in possible]
        if not possible or (asked and asked == impossible):
            raise InputError(
                f"{lab.name} injects before the reply, which from layer {model.reach} on cannot reach it in"
                " this model. Add an earlier layer to --layers, or leave it out of --experiments."
            )
        if impossible:
            lab.notes.append(f"Layers {impossible} were left out: from there an injection cannot reach later tokens.")
        if asked:
            return [layer for layer in asked if layer in possible]
        last = model.layers - 1
        layers = [min(possible, key=lambda layer: abs(layer - depth * last)) for depth in lab.preset.depths]
        if screen and lab.preset.screens_layers:
            layers += self._screen(screen, possible)
        return sorted(set(layers))

    @property
    def _raw_strengths(self) -> list[float]:
        """Those that the user or the preset gives. With none, doses are measured."""
        preset = self.lab.preset
        return sorted(
            self.lab.settings.strengths or (preset.raw_closed_strengths if self.closed else preset.raw_strengths)
        )

    @property
    def _doses(self) -> dict[str, float]:
        sizes = CLOSED_DOSES if self.closed else DOSES
        strongest = list(sizes)[-self.lab.preset.doses :]
        return {name: sizes[name] for name in strongest}

    def _grid(self, layers: list[int]) -> tuple[dict[int, list[float]], list[str]]:
        """Each layer's strengths, and sentences on the doses that were not reached."""
        if self._raw_strengths:
            return dict.fromkeys(layers, self._raw_strengths), []
        sizes, words = list(self._doses.values()), self.lab.choosing[:PROBE_CONCEPTS]
        targets, text = ([SPOILED_COPY], "copying") if self.closed else (sizes, "ordinary")
        curves, grid = doses.curves(self.lab, words, layers, targets, text), {}
        for layer, curve in curves.items():
            strengths = [curve.strength_for(target) for target in targets]
            grid[layer] = [doses.rounded(strengths[0] * share) for share in sizes] if self.closed else strengths
        return grid, doses.shortfalls(curves, targets)

    def _named(self, grid: dict[int, list[float]]) -> dict[Cell, str]:
        """Where two doses come to one strength, it goes by the stronger one's name."""
        cells = {}
        for layer, strengths in grid.items():
            names = [f"strength {each:g}" for each in strengths] if self._raw_strengths else list(self._doses)
            for index, name in enumerate(names):
                cells[Cell(layer, strengths[min(index, len(strengths) - 1)])] = name
        return cells

    def _screen(self, screen: Screen, layers: list[int]) -> list[int]:
        """Every layer gets a cheap look, and the most promising join the evenly spaced ones."""
        cells = self._named(self._grid(layers)[0])
        self.screened = [
            point(cell.layer, stats.mean(rows.score), rows, dose)
            for cell, dose, rows in by_cell(screen(self.lab.choosing[:SCREEN_CONCEPTS], list(cells)), cells)
        ]
        ranked = sorted(self.screened, key=lambda p: -(p.y or 0))
        return list(dict.fromkeys(int(p.x) for p in ranked))[:SCREEN_KEEPS]

    def add_gentler(self, steering: Sequence[Cell]) -> bool:
        """Half of the weakest dose, at each layer where that dose is `steering`. False if nothing was added."""
        weakest = {cell.layer: cell for cell in sorted(self.cells, reverse=True)}
        halved = [[cell.layer, doses.rounded(cell.strength / 2)] for cell in weakest.values() if cell in steering]
        added = self.lab.decisions.tune("gentler", [] if self._raw_strengths else halved)
        self.cells.update({Cell(*cell): "gentler" for cell in added})
        return bool(added)

    def method(self) -> str:
        layers = ", ".join(str(layer) for layer in sorted({each.layer for each in self.cells}))
        said = [f"We swept layers {layers} at {self._doses_in_words()}.", *self._shortfalls]
        if "gentler" in self.cells.values():
            said.append("The task survived none of those that steer, so half of the weakest was added (gentler).")
        return " ".join(said)

    def _doses_in_words(self) -> str:
        if self._raw_strengths:
            return ", ".join(dict.fromkeys(self.cells.values()))
        sizes = ", ".join(f"{size:g} ({name})" for name, size in self._doses.items())
        if self.closed:
            limit = f"the strength at which, by interpolation, copying a sentence has a KL of {SPOILED_COPY} nats"
            return f"these shares of {limit}: {sizes}"
        aim = "to give these next-token KLs along an ordinary reply, in nats"
        return f"strengths interpolated from measurements {aim}: {sizes}"

    def screen_figure(self, y: str) -> Figure:
        caption = (
            f"A cheap readout at every layer, on the choosing concepts. The best {SCREEN_KEEPS} layers joined"
            " the sweep."
        )
        return Figure("screen", "lines", "Screen of all layers", caption, "layer", y, self.screened, percent=False)


def by_cell(rows: pd.DataFrame, cells: dict[Cell, str]) -> Iterator[tuple[Cell, str, pd.DataFrame]]:
    for (layer, strength), here in rows.groupby(["layer", "strength"]):
        cell = Cell(int(layer), float(strength))
        yield cell, cells[cell], here
