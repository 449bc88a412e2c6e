"""The lab of one experiment in one command."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from hashlib import sha256
from typing import Any, TypeVar

import pandas as pd

from whitebear.claims import MIN_CONCEPTS, ArmNames
from whitebear.digests import digest
from whitebear.errors import InputError
from whitebear.lab import unfinished
from whitebear.lab.arms import Arms
from whitebear.lab.bench import Bench
from whitebear.lab.decisions import Decisions
from whitebear.lab.evidence import Evidence, Part
from whitebear.lab.jobs import job_of, require_within_limit
from whitebear.lab.looks import Look, grown
from whitebear.lab.set_up import SetUp
from whitebear.lab.swept import Swept
from whitebear.lab.table import table_of
from whitebear.lab.ungraded import require_graded
from whitebear.plan import CHOOSING_STAGES, Plan
from whitebear.records import CONTINUED, Cell, Job, Reply, Rubric, Trial
from whitebear.settings.presets import Preset

T = TypeVar("T")
SWEEP_SIZES = (1, 2, 4)
"""A sweep may grow to these multiples, at the cells that could still hold an effect."""


class Lab:
    """`reached` gives the look, from 0, to which each group of arms has gone on."""

    def __init__(
        self,
        bench: Bench,
        plan: Plan,
        name: str,
        arms: Mapping[str, Sequence[str]] | None = None,
        reached: Mapping[ArmNames, int] | None = None,
    ) -> None:
        self.bench, self.plan, self.name = bench, plan, name
        self.settings, self.model, self.preset = plan.settings, plan.model, Preset(plan.settings.preset)
        self.wording: dict[str, Any] = self.settings.prompts[name]
        self.set_up = SetUp(temperature=self.settings.temperature_or(1.0))
        self.may_vary = False
        """Whether a pilot has lowered the temperature, and the wording is ours to vary so that repeats still differ."""
        self.reached = dict(reached or {})
        self.notes: list[str] = []

        cells = self.settings.cells or {}
        self.frozen = Cell(*cells[name]) if name in cells else None
        # The concepts that choose a cell never judge it. A lone concept must do both, and gets no verdict.
        self.concepts: list[str] = self.settings.concepts
        order = self.shuffled(self.concepts, "split")
        cut = 0 if self.frozen else max(1, len(order) // self.preset.one_chooses_in)
        self.choosing, self.confirming = order[:cut], order[cut:] or order
        reserve = self.shuffled(self.settings.reserve or (), "split")
        cut = min((SWEEP_SIZES[-1] - 1) * cut, len(reserve) // self.preset.one_chooses_in)
        self.choosing_reserve, self.reserve = reserve[:cut], reserve[cut:]

        self.earlier = plan.history_of(name)
        self.arms = Arms(arms, self.settings, self.earlier.arms)
        pinned = [name for name in ("layers", "strengths") if getattr(self.settings, name) and not self.frozen]
        if any(all(each.settings.get(name) == "default" for name in pinned) for each in self.earlier.tries):
            pinned = []  # advice must not lead back to where it came from
        self.decisions = Decisions(bench, name, self.earlier)
        self.swept = Swept(another_cell=dict.fromkeys(pinned, "auto"))
        self._parts: Evidence = defaultdict(Part)
        self.used: dict[str, str] = {}
        """The ids of the trials that it gave, the instrument's too. A continued reply has one, by its first."""

    @property
    def evidence(self) -> Evidence:
        """The trials that the claims may rest on: all but those of the stages that made a decision."""
        choosing = CHOOSING_STAGES if self.decisions.made else ()
        return {(stage, arm): part for (stage, arm), part in self._parts.items() if stage not in choosing}

    @property
    def instrument(self) -> "Lab":
        """For the trials that all experiments share, which belong to no arm."""
        lab = Lab(self.bench, self.plan, "instrument")
        lab.used = self.used
        return lab

    def under(self, set_up: SetUp, wording: Mapping[str, Any], may_vary: bool) -> "Lab":
        """The same lab, which asks the model in another way. `wording` has the prompts that change."""
        lab = copy(self)
        lab.set_up, lab.wording, lab.may_vary = set_up, self.wording | dict(wording), may_vary
        return lab

    def look(self, arms: ArmNames, cheap: bool = False, index: int | None = None) -> Look:
        """How large these arms are at the look that they have reached. `cheap` readouts start on more concepts."""
        index = self.reached.get(arms, 0) if index is None else index
        size = self.plan.looks[index][0] * (self.preset.readout_concepts if cheap else 1)
        return grown(self.settings, self.confirming, self.reserve, size, index)

    @property
    def trials(self) -> dict[tuple[str, str], int]:
        """How many it has given, by stage and arm."""
        return {key: len(set(part.ids)) for key, part in self._parts.items()}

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
        limit = self.settings.token_limit(max_tokens) * self.set_up.stretch
        return Reply(limit, self.set_up.temperature, rubric, tuple(options))

    @property
    def most_concepts(self) -> int:
        """How many there are to confirm on, at the last look."""
        return len(self.confirming) + len(self.reserve)

    @property
    def seeks_a_verdict(self) -> bool:
        """Whether results may call for more trials. Not in a rehearsal, or with too few concepts for any verdict."""
        return not self.bench.is_blank and self.most_concepts >= MIN_CONCEPTS

    @property
    def continues(self) -> bool:
        """Whether a reply that is cut off before its answer gets more tokens."""
        return self.preset.adapts and not self.settings.max_tokens

    def tokens_in_words(self, reply: Reply) -> str:
        most = reply.max_tokens * 2**unfinished.DOUBLINGS
        return f"up to {reply.max_tokens} tokens" + (f", continued to {most} if need be" if self.continues else "")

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

        available = self._available(stage, list(jobs.values()), needed)
        rows = self._table(stage, available, tags)
        if self.continues:
            rows = self._continued(stage, available, rows, tags, needed)
        self.used.update((id.rstrip(CONTINUED), id) for id in rows.id)
        for arm, here in rows[["arm", *Part.COLUMNS]].groupby("arm"):
            self._parts[stage, str(arm)].add_replies(here)
        return rows

    def _table(self, stage: str, jobs: Sequence[Job], tags: Iterable[str]) -> pd.DataFrame:
        tables = [table_of(page, tags) for page in self.bench.rows(self.name, stage, jobs)] or [table_of([], tags)]
        rows = pd.concat(tables, ignore_index=True) if len(tables) > 1 else tables[0]
        require_graded(rows, self.name, self.bench.grader)
        return rows

    def _continued(
        self, stage: str, jobs: list[Job], rows: pd.DataFrame, tags: Iterable[str], needed: bool
    ) -> pd.DataFrame:
        """`rows`, with each reply that might still answer replaced by its continuation."""
        for _ in range(unfinished.DOUBLINGS):
            if not rows.unfinished.any():
                break
            places = rows.index[unfinished.worth_continuing(rows, stage)]
            stored = (row for page in self.bench.rows(self.name, stage, [jobs[at] for at in places]) for row in page)
            longer = {}
            for at, row in zip(places, stored, strict=True):
                job = unfinished.continued(jobs[at], row)
                if self.bench.holds([job]) or (self.arms.may_run(job.trial.arm, needed) and self.bench.fits(job.trial)):
                    longer[at] = jobs[at] = job
            if not longer:
                break
            more = self._table(stage, list(longer.values()), tags).set_axis(list(longer))
            rows = pd.concat([rows.drop(more.index), more]).sort_index()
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
