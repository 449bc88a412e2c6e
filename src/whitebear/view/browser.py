"""A run's trials, a page at a time. It holds nothing open, so the run may be of any size and still going."""

import threading
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field
from starlette.applications import Starlette

from whitebear.errors import InputError
from whitebear.records import INTENTS, OUTCOMES
from whitebear.report.page import render
from whitebear.report.trials import OUTCOME, WINDOW, Entry, cards, last_seq, scan
from whitebear.store.database import Store
from whitebear.store.run import Run
from whitebear.view.labelling import QUESTIONS, Labelling
from whitebear.view.server import app_of

SHOWN = 40
CELL = ("experiment", "stage", "arm", "layer", "strength", "rubric", "readout")
RUBRIC_OUTCOMES = {"detection": [*OUTCOMES], "open": ["success", "wrong"], "intent": [*INTENTS]}
Filter = Literal["experiment", "stage", "arm", "concept", "layer", "strength", "outcome", "readout", "text"]
Select = dict[Filter, str | float]
_FIELDS = {name: f"json_extract(t.data, '$.{name}')" for name in ("rubric", "readout")} | {"outcome": OUTCOME}
_CONTAINS = "instr(casefold(json_extract(t.data, '$.reply')), casefold(?))"
Seq = Annotated[int, Field(ge=0, lt=2**62)]


def _where(select: Select) -> tuple[str, list[str | float]]:
    tests = [_CONTAINS if name == "text" else f"{_FIELDS.get(name, name)} = ?" for name in select]
    return " AND ".join(tests) or "1", [str(value) if name == "text" else value for name, value in select.items()]


class TrialIndex:
    def __init__(self, folder: Path) -> None:
        self.folder, self._lock = folder, threading.Lock()
        self._read, self._cells, self._concepts = 0, set[tuple[Any, ...]](), set[tuple[str, str]]()

    def status(self) -> dict[str, Any]:
        with Store(self.folder) as store:
            return {"count": last_seq(store), "finished": store.get("finished", False)}

    def choices(self, select: Select) -> dict[str, list[Any]]:
        """What each filter can take, within the selected experiment. Only new trials are read."""
        columns = ", ".join(_FIELDS.get(name, name) for name in (*CELL, "concept"))
        with self._lock, Store(self.folder) as store:
            until = last_seq(store)
            for start in range(self._read, until, WINDOW):
                sql = f"SELECT DISTINCT {columns} FROM trials t WHERE seq > ? AND seq <= ?"
                for *cell, concept in store.query(sql, [start, start + WINDOW]):
                    self._cells.add(tuple(cell))
                    self._concepts.add((cell[0], concept))
            self._read, wanted = until, select.get("experiment")
            cells = [cell for cell in self._cells if wanted in (None, cell[0])]
            found = {name: {cell[index] for cell in cells} - {None} for index, name in enumerate(CELL)}
            found["concept"] = {word for name, word in self._concepts if wanted in (None, name)} - {None}
        for rubric in found["rubric"]:
            outcomes = RUBRIC_OUTCOMES.get(rubric, ["right", "wrong", "unanswered"])
            found.setdefault("outcome", set()).update(outcomes, ["ungraded", "doubtful"])
        return {"outcome": []} | {name: sorted(values) for name, values in found.items()}

    def total(self, select: Select, after: Seq = 0) -> int:
        """It reads every trial, so a page does not wait for it."""
        with Store(self.folder) as store:
            return sum(1 for _ in scan(store, after, last_seq(store), *_where(select)))

    def page(self, select: Select, cursor: Seq = 0, newest: bool = False) -> dict[str, Any]:
        """`cursor` is the last trial shown, or 0."""
        with Store(self.folder) as store:
            last = last_seq(store)

            def backward() -> Iterator[Entry]:
                for until in range(min(cursor - 1, last) if cursor else last, 0, -WINDOW):
                    yield from reversed([*scan(store, until - WINDOW, until, *_where(select))])

            entries = backward() if newest else scan(store, cursor, last, *_where(select))
            found = list(islice(entries, SHOWN + 1))
            others = [name for name in store.graders() if name != store.get("grader")]
            return {
                "trials": cards(store, found[:SHOWN], others),
                "cursor": found[SHOWN - 1].seq if len(found) > SHOWN else None,
            }

    def prompt(self, key: str) -> list[str]:
        with Store(self.folder) as store:
            if not store.query("SELECT 1 FROM prompts WHERE key = ?", [key]):
                raise InputError("this run has no such prompt. Load the page again.")
            return store.prompt(key)["tokens"]


def browser(folder: Path, labeller: str) -> Starlette:
    Run(folder)  # so that a folder which cannot be read is named before the server starts
    trials, labelling = TrialIndex(folder), Labelling(folder, labeller)

    def page(template: str) -> str:
        values = {"run": Run(folder), "grader": labelling.grader, "outcomes": OUTCOMES}
        return render(template, "whitebear.view", rubrics=QUESTIONS, **values)

    return app_of(
        {"/": lambda: page("browser.html"), "/label": lambda: page("label.html")},
        [
            *(trials.status, trials.choices, trials.total, trials.page, trials.prompt),
            *(labelling.draw, labelling.labelled, labelling.label),
        ],
    )
