"""An experiment's choices, such as its cell.

A choice is made afresh from the trials and grades at hand, so it is the one that a new folder would make. Only
`whitebear grade` keeps the stored one, since it has no model to follow up another.
"""

import json
from collections.abc import Iterable
from typing import Any

import pandas as pd

from whitebear.claims import Need
from whitebear.lab import ungraded
from whitebear.lab.bench import Bench
from whitebear.plan import Decision, History


class Decisions:
    def __init__(self, bench: Bench, experiment: str, earlier: History) -> None:
        self._bench, self._experiment, self._earlier = bench, experiment, earlier
        self.made: dict[str, Decision] = {}
        self.tuned: dict[str, Any] = {}
        self.remarks: list[str] = []
        """What the report says of a choice that more grades, or a model, might change."""
        self.needs: list[Need] = []

    def make(self, name: str, rows: pd.DataFrame, value: Any, concepts: Iterable[str]) -> Any:
        bench = self._bench
        value = json.loads(json.dumps(value, default=lambda number: number.item()))  # as it will be stored
        cells = ungraded.by_cell(rows)
        if not bench.can_run and name in self._earlier.decisions:
            self.made[name] = self._earlier.decisions[name]
        else:
            for here in cells:
                ungraded.require_graded(here, self._experiment, bench.grader)
            self.made[name] = Decision(value, bench.grader, sorted(set(concepts)))
        self._state_ungraded(name, cells)
        if len(cells) > 1 and any(map(ungraded.doubt_could_hide_an_effect, cells)):
            unsure = f"The grader is unsure of many replies that chose the {name}, so another may be better"
            self.needs.append(Need(False, f"{unsure}: label them with `whitebear view`."))
        if self.made[name].value != value:
            self._state_kept(name, value)
        return self.made[name].value

    def tune(self, name: str, value: Any) -> Any:
        """For a set-up, such as the strengths to sweep. It is no try, and changes no verdict."""
        self.tuned[name] = value if self._bench.can_run else self._earlier.tuned.get(name, value)
        return self.tuned[name]

    def _state_ungraded(self, name: str, cells: list[pd.DataFrame]) -> None:
        if not (count := sum(map(ungraded.count, cells))):
            return
        lacks = f"{self._bench.grader} gave no grade to {count:,} of the replies that chose the {name}"
        self.remarks.append(f"{lacks}.")
        remedy = "repeat the command, use another --judge, or raise --max-tokens if they end in thinking"
        could_hide = len(cells) > 1 and any(map(ungraded.could_hide_an_effect, cells))
        self.needs.append(Need(not could_hide, f"{lacks}, so another may be better: {remedy}."))

    def _state_kept(self, name: str, value: Any) -> None:
        kept = self.made[name]
        self.remarks.append(
            f"The {name} {kept.value}, chosen earlier with {kept.grader}, is kept; this analysis would choose {value}."
        )
        remedy = "to test that, repeat `whitebear run` with the folder's config.yaml"
        self.needs.append(Need(False, f"This analysis would choose the {name} {value}: {remedy}."))
