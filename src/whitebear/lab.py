"""What an experiment works with. It asks for trials and gets a table back, whether they are run now or were stored."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from hashlib import sha256
from typing import Any, Protocol, TypeVar

import numpy as np
import pandas as pd

from whitebear.errors import InputError
from whitebear.records import Grade, Job, ModelInfo, Reply, Rubric, Trial, digest
from whitebear.settings import Settings

MAX_TRIALS = 2_000_000
ALWAYS = ("quick", "standard", "paper")
FULL = ("standard", "paper")
STANDARD = ("standard",)
_FLAGS = ("cut_off", "affirms", "names_concept", "detects_first", "coherent", "success")
_NUMBERS = ("layer", "strength", "repeat", "kl", "norm_share")
_WORDS = ("experiment", "stage", "arm", "concept", "outcome", "named", "choice", "intent")
_OTHERS = ("id", "reply", "answers", "read_tokens")
_NOTHING: Mapping[str, Any] = {}
T = TypeVar("T")


@dataclass(frozen=True)
class Plan:
    """What fixes a run's trials. `layers` may be injected; `identity` holds what cannot change within a folder."""

    settings: Settings
    model: ModelInfo
    layers: list[int]

    @property
    def identity(self) -> dict[str, Any]:
        model, settings = self.model, self.settings
        return {
            "model": model.revision,
            "adapter": model.adapter,
            "dtype": model.dtype,
            "quantize": settings.quantize,
            "chat template": model.template,
            "thinking": settings.thinking,
            "seed": settings.seed,
            "baseline": digest(settings.baseline),
            "vector prompt": settings.prompts["instrument"]["vector"],
        }


class Bench(Protocol):
    """Where trials come from: the model and the store, or a rehearsal with blank results."""

    false_success: float | None

    def rows(self, experiment: str, stage: str, jobs: Sequence[Job], optional: bool) -> Iterable[list[dict[str, Any]]]:
        """The graded trials in pages, in order. If `optional` and there is no model to run them, none."""

    def has(self, id: str) -> bool:
        """Whether this trial can be used without running it."""

    def holds(self, experiment: str, arm: str) -> bool:
        """Whether the last findings rest on this arm."""

    def decide(self, experiment: str, name: str, basis: str, value: Any) -> tuple[Any, str, int]:
        """The value first stored for this basis, its grader, and how many different values there have been."""

    def regrade(self, ids: Sequence[str], concepts: Sequence[str]) -> list[Grade]: ...


class Lab:
    def __init__(self, bench: Bench, plan: Plan, name: str, arms: Mapping[str, Sequence[str]] | None = None) -> None:
        self.bench, self.plan, self.name, self.arms = bench, plan, name, arms
        self.settings, self.model = plan.settings, plan.model
        self.wording: dict[str, Any] = self.settings.prompts[name]
        self.concepts: list[str] = self.settings.concepts
        self.frozen = (self.settings.cells or {}).get(name)
        self.notes: list[str] = []
        self.decisions: dict[str, Any] = {}
        self.looks = 1
        # The concepts that choose a cell never judge it. A lone concept must do both, and gets no verdict.
        order = self.shuffled(self.concepts, "split")
        cut = 0 if self.frozen else max(1, len(order) // self.by_preset(3, 2, 2))
        self.choosing, self.confirming = order[:cut], order[cut:] or order
        if self.frozen:  # a cell that is given is one more try, like a cell that is chosen
            self.looks = bench.decide(name, "cell", digest(self.frozen), list(self.frozen))[2]

    @property
    def instrument(self) -> "Lab":
        """For the trials that all experiments share, which belong to no arm."""
        return Lab(self.bench, self.plan, "instrument")

    def by_preset(self, quick: T, standard: T, paper: T) -> T:
        return {"quick": quick, "standard": standard, "paper": paper}[self.settings.preset]

    def repeats(self, default: int) -> range:
        return range(self.settings.samples or default)

    def reply(self, max_tokens: int, rubric: Rubric | None = None, options: Sequence[str] = ()) -> Reply:
        return Reply(self.settings.token_limit(max_tokens), self.settings.temperature, rubric, tuple(options))

    def shuffled(self, items: Iterable[T], *key: Any) -> list[T]:
        """An order fixed by the seed and `key`. Items keep their relative order when others are added."""
        salt = digest(self.settings.seed, key)
        return sorted(items, key=lambda item: sha256(f"{salt}{item}".encode()).digest())

    def wants(self, arm: str, needed: bool = False) -> bool:
        if self.arms is None:
            return True
        if arm not in self.arms:
            raise InputError(f"{self.name} plans the arm {arm!r}, which is not in its ARMS.")
        if self.settings.arms:
            return arm in self.settings.arms
        # A control that was once added stays, or repeating the plain command would undo what it showed.
        return needed or self.settings.preset in self.arms[arm] or self.holds(arm)

    def holds(self, arm: str) -> bool:
        return self.bench.holds(self.name, arm)

    def run(self, stage: str, trials: Iterable[Trial], needed: bool = False) -> pd.DataFrame:
        """One row for each trial of a wanted arm: its result, its grade and its tags. An unknown is NA.

        `needed` runs an arm that the preset leaves out, because the results so far call for it. An arm that is not
        wanted still counts if all of it is stored, so --arms can add to a run without moving its cell.
        """
        # A frozen cell is a replication, so even its control trials are drawn afresh.
        salt = digest(self.plan.identity, self.name, stage, self.frozen)
        jobs: dict[str, Job] = {}
        tags: dict[str, None] = {}
        stored: dict[str, bool] = {}
        for trial in trials:
            tags |= dict.fromkeys(trial.tags)
            wanted = self.wants(trial.arm, needed)
            if wanted or stored.get(trial.arm, True):
                id = _id(salt, trial)
                if not wanted:
                    stored[trial.arm] = self.bench.has(id)
                jobs.setdefault(id, Job(id, trial))
            require_within_limit(len(jobs) - len(stored))
        for arm in (arm for arm, whole in stored.items() if not whole and self.holds(arm)):
            self.notes.append(
                f"The stored arm `{arm}` does not cover these settings, so its {stage} trials are left out."
            )
        pages = self.bench.rows(self.name, stage, [j for j in jobs.values() if stored.get(j.trial.arm, True)], needed)
        tables = [_table(page, tags) for page in pages] or [_table([], tags)]
        return pd.concat(tables, ignore_index=True) if len(tables) > 1 else tables[0]

    def decide(self, name: str, rows: pd.DataFrame, value: Any) -> Any:
        """`value` as it was first chosen on these trials. A resume or another grader cannot move it."""
        stored, grader, looks = self.bench.decide(self.name, name, digest(sorted(rows.id)), value)
        if stored != value:
            self.notes.append(
                f"The {name} {stored}, chosen earlier with {grader}, is kept; this analysis would choose {value}."
            )
        self.decisions[name], self.looks = stored, max(self.looks, looks)
        return stored

    def regrade(self, rows: pd.DataFrame, concepts: Sequence[str]) -> pd.DataFrame:
        """The same replies, graded as if each were about the matching one of `concepts`."""
        return _table(self.bench.regrade(list(rows.id), concepts), {}).set_axis(rows.index)


def require_within_limit(trials: int) -> None:
    if trials > MAX_TRIALS:
        raise InputError(f"this run would have over {MAX_TRIALS:,} trials, the limit. Lower --samples.")


_name_of = lru_cache(4096)(digest)


def _id(salt: str, trial: Trial) -> str:
    # Greedy repeats would be copies of one observation, so they collapse into one trial.
    repeat = trial.repeat if getattr(trial.readout, "temperature", 0) else 0
    shared = _name_of(trial.conversation), _name_of(trial.readout)
    return digest(salt, trial.arm, trial.concept, shared, trial.injections, repeat, dict(trial.tags))


def _table(rows: list[dict[str, Any]], tags: Mapping[str, None]) -> pd.DataFrame:
    def objects(values: Iterable[Any]) -> pd.Series:
        return pd.Series(np.fromiter(values, object, len(rows)), dtype=object)

    columns: dict[str, Any] = {}
    columns |= {name: pd.array([row.get(name) for row in rows], "boolean") for name in _FLAGS}
    columns |= {name: np.array([row.get(name) for row in rows], float) for name in _NUMBERS}
    # One copy of each word, and of the empty mapping, keeps a million rows small.
    columns |= {name: objects(row.get(name) and sys.intern(row[name]) for row in rows) for name in _WORDS}
    columns |= {name: objects(row.get(name) for row in rows) for name in _OTHERS}
    columns |= {name: objects(row.get(name) or _NOTHING for row in rows) for name in ("arrays", "tags")}
    return pd.DataFrame(columns | {tag: objects(row["tags"].get(tag) for row in rows) for tag in tags})
