"""Sweep layers and strengths on the choosing concepts, and pick the one cell that the others will judge."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from whitebear import stats
from whitebear.claims import Need
from whitebear.experiments import only
from whitebear.experiments.controls import instrument
from whitebear.experiments.grid import PROBE_CONCEPTS, Grid, Screen, by_cell
from whitebear.experiments.nulls import SURVIVES
from whitebear.experiments.tables import point
from whitebear.findings import Advice, Figure, Point, show
from whitebear.lab import Lab
from whitebear.lab.lab import SWEEP_SIZES
from whitebear.lab.looks import Look, grown
from whitebear.records import Cell
from whitebear.stats import Interval

UNSOUND, SOUND, FIRM = 0, 1, 2
"""Whether a null at a cell would mean something: its vectors steer and the task survives, or do so with a margin."""
FIRMLY_SURVIVES = 0.75
LEAST_LEAD = 0.05
"""A smaller effect, however significant, does not draw the choice away from the sound cells."""
DROPS_OUT = 0.1
"""A cell drops out once its interval at this error rate, so 5% on each side, is under the size that counts."""

RowsAt = Callable[[Look, Sequence[Cell]], pd.DataFrame]
"""The sweep's trials at these cells, and those with nothing injected."""
Effects = Callable[[pd.DataFrame, pd.DataFrame], Sequence[Interval]]
"""From one cell's rows and the clean ones. The one that a cell is best chosen for comes first."""
Rank = Callable[[pd.DataFrame, int], tuple[Any, ...]]


class Steering(NamedTuple):
    """By concept, the nats that its vector adds to its word; and whether that is enough for a null."""

    lift: pd.Series
    need: Need


class Sweep:
    """`closed` says that the span ends before the reply. `task` is the column that shows whether the task survives."""

    def __init__(self, lab: Lab, closed: bool = False, screen: Screen | None = None, task: str = "coherent") -> None:
        self.lab, self.closed, self.task = lab, closed, task
        self.grid = Grid(lab, closed, screen)
        self.cells = self.grid.cells
        self.concepts = [] if lab.frozen else lab.concepts if lab.preset.sweeps_all_concepts else lab.choosing
        self.ran = False
        self._lifts: dict[Cell, pd.Series] = {}
        self._spoiled: dict[Cell, float] = {}
        self._open: list[Cell] = []
        self._chose = len(lab.choosing)

    def race(self, rows_at: RowsAt, effects: Effects, worth: float) -> pd.DataFrame:
        """The sweep's rows. A few noisy replies can miss an effect, so cells that could still hold one get more."""
        lab, first = self.lab, Look(self.lab.settings, self.concepts)
        rows = rows_at(first, list(self.cells))
        if lab.frozen or not lab.seeks_a_verdict:
            return rows
        soundness, planned = self._soundness(rows), sum(lab.trials.values())
        if lab.preset.adapts and not any(soundness.values()) and self.grid.add_gentler(self._steering()):
            rows = rows_at(first, list(self.cells))
            soundness = self._soundness(rows)

        sizes = [size for size in SWEEP_SIZES if size <= lab.plan.budget]
        for size in [*sizes[1:], None]:
            choosing = self.choosing(rows)
            clean = choosing[choosing.layer.isna()]
            found = {cell: effects(here, clean) for cell, _, here in self.each(choosing)}
            self._open, goes_on = _still_open(found, soundness, worth)
            if size is None or not goes_on:
                break
            more = rows_at(grown(lab.settings, self.concepts, lab.choosing_reserve, size, 0), self._open)
            if more.layer.isna().all():  # they are not stored, and there is no model
                break
            dropped = [here for cell, _, here in self.each(rows) if cell not in self._open]
            rows = pd.concat([*dropped, more], ignore_index=True)
        lab.swept.extra_trials = sum(lab.trials.values()) - planned
        return rows

    def choosing(self, rows: pd.DataFrame) -> pd.DataFrame:
        return rows[rows.concept.isin([*self.lab.choosing, *self.lab.choosing_reserve]) | rows.concept.isna()]

    def each(self, rows: pd.DataFrame) -> Iterator[tuple[Cell, str, pd.DataFrame]]:
        return by_cell(rows, self.cells)

    def points(self, rows: pd.DataFrame, measure: Callable[[pd.DataFrame], Interval], series: str = "") -> list[Point]:
        """By layer, with a panel for each dose; with no `series`, the doses are the series."""
        return [
            point(cell.layer, measure(here), here, series or dose, series and dose)
            for cell, dose, here in self.each(rows)
        ]

    def level(self, value: Interval, rows: pd.DataFrame, series: str) -> list[Point]:
        """A control that no cell changes, drawn across every panel."""
        return [point(cell.layer, value, rows, series, dose) for cell, dose in self.cells.items() if len(rows)]

    def choose(self, rows: pd.DataFrame, rank: Rank) -> Cell:
        """The cell that `rank` puts highest, given its choosing trials and how usable it is.

        That is 0 for an unsound cell, and highest for a firm one that is still in the race. Ties go to the layer
        nearest two thirds of the depth, then to the lower strength.
        """
        lab = self.lab
        if lab.frozen:
            lab.swept.covers = f"This holds only at {lab.frozen}."
            return lab.frozen
        soundness, rows = self._soundness(rows), self.choosing(rows[rows.concept.notna()])
        self.ran = bool(rows.layer.notna().any())
        self._chose = max(rows.concept.nunique(), self._chose)
        groups = {cell: here for cell, _, here in self.each(rows)}

        def key(cell: Cell) -> tuple[Any, ...]:
            usable = soundness[cell] and soundness[cell] + FIRM * (cell in self._open)
            scores = [round(float(x), 9) if x == x else -1e9 for x in rank(groups.get(cell, rows[:0]), usable)]
            return *scores, -abs(cell.layer - (lab.model.layers - 1) * 2 / 3), -abs(cell.strength)

        ranked = sorted(self.cells, key=key, reverse=True)
        cell = Cell(*lab.decide("cell", rows, list(ranked[0])))
        if others := [each for each in ranked if soundness[each] and each != cell]:
            lab.swept.another_cell = self._only(max(others, key=soundness.__getitem__))
        compared = self.ran and len(self.cells) > 1
        lab.swept.covers = _covers([each for each in self.cells if soundness[each] or each == cell], compared)
        return cell

    def _check(self, cells: Sequence[Cell]) -> None:
        """What the instrument shows of these cells, on a few concepts."""
        if cells := [cell for cell in cells if cell not in self._lifts]:
            lab, words = self.lab, (self.lab.choosing or self.lab.confirming)[:PROBE_CONCEPTS]
            self._lifts |= instrument.steering(lab, words, cells)
            self._spoiled |= instrument.spoiled_copies(lab, words, cells) if self.closed else dict.fromkeys(cells, 0.0)

    def _steering(self) -> list[Cell]:
        return [cell for cell, lift in self._lifts.items() if instrument.steers(lift)]

    def _soundness(self, rows: pd.DataFrame) -> dict[Cell, int]:
        rows = self.choosing(rows)
        done = {cell: here[self.task].fillna(True).mean() for cell, _, here in self.each(rows)}
        clean = rows[rows.layer.isna()][self.task].fillna(True)
        usual = max(clean.mean() if len(clean) else max(done.values(), default=1), 1e-9)
        self._check(list(self.cells))
        found = {}
        for cell, lift in self._lifts.items():
            left = min(done.get(cell, usual) / usual, 1 - self._spoiled[cell])
            firm = instrument.steers_firmly(lift) and left >= FIRMLY_SURVIVES
            found[cell] = FIRM if firm else SOUND if instrument.steers(lift) and left >= SURVIVES else UNSOUND
        return found

    def page_survives(self, cell: Cell) -> Need:
        """For an experiment with a closed span that has no copies of its own to go by."""
        self._check([cell])
        spoiled = self._spoiled[cell]
        cause = f"The injection breaks the task: at {cell}, {show(spoiled)} of the vectors make a sentence unreadable."
        return Need(1 - spoiled >= SURVIVES, cause, self.lab.swept.another_cell)

    def _only(self, cell: Cell) -> Advice:
        return only(self.lab.name) | {"layers": cell.layer, "strengths": cell.strength}

    def no_lead(self, rows: pd.DataFrame, measure: Callable[[pd.DataFrame], Interval], cell: Cell, size: float) -> Need:
        """For a claim whose cell was chosen for another: a null there is none while a second cell shows `size`."""
        effects = {at: measure(here) for at, _, here in self.each(self.choosing(rows))}
        leads = [
            (effect.estimate, at)
            for at, effect in effects.items()
            if at != cell and effect.estimate >= size and effect.p_value() * len(effects) < stats.ALPHA
        ]
        if not leads:
            return Need(True, "")
        estimate, at = max(leads, key=lambda lead: lead[0])
        return Need(False, f"The sweep shows {show(estimate)} at another cell, {at}.", self._only(at))

    def steering(self, cell: Cell) -> Steering:
        """How well each confirming concept's vector steers at `cell`. The report gets a note of it."""
        lab = self.lab
        lift = instrument.steering(lab, lab.confirming, [cell])[cell]
        moved = instrument.divergence(lab, lab.confirming[:PROBE_CONCEPTS], [cell])
        lab.notes.append(
            f"At {cell} the injection is {show(moved.norm_share.mean())} of the residual's norm. On ordinary"
            f" text it gives a next-token KL of {moved.kl.mean():.2f} and adds {lift.mean():.1f} nats to the"
            " concept's own word."
        )
        return Steering(lift, instrument.steering_need(lab, cell, lift))

    def method(self, cell: Cell, concepts: int = 0) -> str:
        """`concepts` is how many it was tested on, if not the confirming ones alone."""
        concepts = concepts or len(self.lab.confirming)
        if self.lab.frozen:
            return f"The cell ({cell}) was fixed beforehand and tested on {concepts} concepts."
        if not self.ran:
            return (
                f"No sweep ran. The cell ({cell}) is the nearest to two thirds of the depth, among those that steer"
                f" if any does, and was tested on {concepts} concepts."
            )
        chosen = f"The cell ({cell}) was chosen on {self._chose} concepts"
        return f"{self.grid.method()} {chosen} and tested with fresh trials on another {concepts}."

    def screen_figure(self, y: str) -> Figure:
        return self.grid.screen_figure(y)


def _still_open(
    found: Mapping[Cell, Sequence[Interval]], soundness: Mapping[Cell, int], worth: float
) -> tuple[list[Cell], bool]:
    """The cells that could hold an effect, and whether more trials of them could change the choice."""

    def open_for(effects: slice) -> list[Cell]:
        return [cell for cell, own in found.items() if _could_count(own[effects], worth, bool(soundness[cell]))]

    plain = {at for own in found.values() for at, each in enumerate(own) if each.p_value() * len(found) < stats.ALPHA}
    if plain and 0 not in plain:
        # A lesser effect, such as yes-bias gives anywhere, would draw the choice from a cell with rare successes.
        cells = open_for(slice(min(plain)))
        return cells, bool(cells)
    cells = open_for(slice(None))
    return cells, not plain and len(cells) > 1


def _could_count(effects: Sequence[Interval], worth: float, sound: bool) -> bool:
    """An unsound cell stays in the race only while it shows an effect."""
    return any(each.at(DROPS_OUT)[1] >= worth and (sound or each.positive) for each in effects if each.measured)


def _covers(cells: Sequence[Cell], compared: bool) -> str:
    strengths = defaultdict(list)
    for cell in sorted(cells):
        strengths[cell.layer].append(f"{cell.strength:g}")
    listed = "; ".join(f"layer {layer} at strength {' or '.join(own)}" for layer, own in strengths.items())
    if not compared:
        return "This holds only for this cell, since no others were compared."
    if len(cells) == 1:
        return "This holds only for this cell: in all others, the injection did too little or broke the task."
    return f"This was the most promising of the cells where the injection works without breaking the task ({listed})."


def clear(effect: Interval) -> float:
    """The estimate, if it stands out from noise."""
    return effect.estimate if effect.positive and effect.estimate >= LEAST_LEAD else 0


def clear_first(effect: Interval, usable: int) -> tuple[Any, ...]:
    """For noisy scores: a clear effect anywhere, else the best cell where a null would mean something."""
    return clear(effect), usable, effect.estimate
