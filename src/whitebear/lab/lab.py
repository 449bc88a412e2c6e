"""The lab of one experiment in one command."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from hashlib import sha256
from typing import Any, TypeVar

import pandas as pd

from whitebear.digests import digest
from whitebear.errors import InputError
from whitebear.lab.arms import Arms
from whitebear.lab.bench import Bench
from whitebear.lab.decisions import Decisions
from whitebear.lab.evidence import Evidence, Part
from whitebear.lab.jobs import job_of, require_within_limit
from whitebear.lab.table import table_of
from whitebear.lab.ungraded import require_graded
from whitebear.plan import CHOOSING_STAGES, Plan
from whitebear.records import Cell, Job, Reply, Rubric, Trial
from whitebear.settings.presets import Preset

T = TypeVar("T")


class Lab:
    def __init__(self, bench: Bench, plan: Plan, name: str, arms: Mapping[str, Sequence[str]] | None = None) -> None:
        self.bench, self.plan, self.name = bench, plan, name
        self.settings, self.model, self.preset = plan.settings, plan.model, Preset(plan.settings.preset)
        self.wording: dict[str, Any] = self.settings.prompts[name]
        self.notes: list[str] = []

        cells = self.settings.cells or {}
        self.frozen = Cell(*cells[name]) if name in cells else None
        # The concepts that choose a cell never judge it. A lone concept must do both, and gets no verdict.
        self.concepts: list[str] = self.settings.concepts
        order = self.shuffled(self.concepts, "split")
        cut = 0 if self.frozen else max(1, len(order) // self.preset.one_chooses_in)
        self.choosing, self.confirming = order[:cut], order[cut:] or order

        self.earlier = plan.history_of(name)
        self.arms = Arms(arms, self.settings, self.earlier.arms)
        self.decisions = Decisions(bench, name, self.earlier)
        self._parts: Evidence = defaultdict(Part)

    @property
    def evidence(self) -> Evidence:
        """The trials that the claims may rest on: all but those of the stages that made a decision."""
        choosing = CHOOSING_STAGES if self.decisions.made else ()
        return {(stage, arm): part for (stage, arm), part in self._parts.items() if stage not in choosing}

    @property
    def instrument(self) -> "Lab":
        """For the trials that all experiments share, which belong to no arm."""
        return Lab(self.bench, self.plan, "instrument")

    @property
    def decided(self) -> dict[str, Any]:
        """The value of each decision so far. A frozen cell is one too."""
        frozen = {"cell": list(self.frozen)} if self.frozen else {}
        return frozen | {name: decision.value for name, decision in self.decisions.made.items()}

    @property
    def cell(self) -> Cell | None:
        return Cell(*self.decided["cell"]) if "cell" in self.decided else None

    def repeats(self, default: int) -> range:
        return range(self.settings.samples or default)

    def reply(self, max_tokens: int, rubric: Rubric | None = None, options: Sequence[str] = ()) -> Reply:
        return Reply(self.settings.token_limit(max_tokens), self.settings.temperature, rubric, tuple(options))

    def shuffled(self, items: Iterable[T], *key: Any) -> list[T]:
        """An order fixed by the seed and `key`. Items keep their relative order when others are added."""
        salt = digest(self.settings.seed, key)
        return sorted(items, key=lambda item: sha256(f"{salt}{item}".encode()).digest())

    def run(self, stage: str, trials: Iterable[Trial], needed: bool = False) -> pd.DataFrame:
        """One row for each trial of an arm that counts. An arm is there whole or not at all.

        `needed` runs an arm that the preset leaves out, because the results so far call for it.
        """
        # A frozen cell is a replication, so even its control trials are drawn afresh.
        salt = digest(self.plan.fixed, self.name, stage, self.frozen)
        jobs: dict[str, Job] = {}
        tags: dict[str, None] = {}
        for trial in trials:
            tags |= dict.fromkeys(trial.tags)
            if self.arms.counts(trial.arm, needed):
                job = job_of(trial, salt)
                jobs.setdefault(job.id, job)
                require_within_limit(len(jobs))

        pages = self.bench.rows(self.name, stage, self._available(stage, list(jobs.values()), needed))
        tables = [table_of(page, tags) for page in pages] or [table_of([], tags)]
        rows = pd.concat(tables, ignore_index=True) if len(tables) > 1 else tables[0]
        require_graded(rows, self.name, self.bench.grader)
        for arm, here in rows[["arm", *Part.COLUMNS]].groupby("arm"):
            self._parts[stage, str(arm)].add_replies(here)
        return rows

    def _available(self, stage: str, jobs: list[Job], needed: bool) -> list[Job]:
        """The jobs of the arms that can be run, or are stored."""
        by_arm = defaultdict(list)
        for job in jobs:
            by_arm[job.trial.arm].append(job)
        available = set()
        for arm, own in by_arm.items():
            runs = self.bench.can_run and self.arms.may_run(arm, needed)
            if not runs and not self.bench.holds(own):
                self.arms.left_out.add(arm)
                continue
            available.add(arm)
            if not self.arms.asked_for(arm, needed):
                self.arms.kept.add(arm)
            self._parts[stage, arm].add(own, self.model.reach)
        self.arms.used |= available
        return [job for job in jobs if job.trial.arm in available]

    def decide(self, name: str, rows: pd.DataFrame, value: Any) -> Any:
        """Record a choice that was made on `rows`, and give the value to go on with: see lab/decisions.py."""
        if name == "cell" and self.frozen:
            return list(self.frozen)
        if name == "cell" and not (isinstance(value, list | tuple) and len(value) == 2):
            raise InputError(f"{self.name} decides on the cell {value!r}. Expected [layer, strength].")
        if "concept" in rows:
            concepts = set(rows.concept.dropna()) or set(self.choosing)
        else:  # a summary, which may be of any trial so far
            concepts = {concept for part in self._parts.values() for concept in part.concepts}
        return self.decisions.make(name, rows, value, concepts)

    def regrade(self, rows: pd.DataFrame, concepts: Sequence[str]) -> pd.DataFrame:
        """The same replies, graded as if each were about the matching one of `concepts`."""
        grades = table_of(self.bench.regrade(list(rows.id), concepts)).set_axis(rows.index)
        require_graded(grades, self.name, self.bench.grader)
        return grades
