"""`whitebear check`: is the set-up sound, which tokens are injected, and what would a run cost?"""

import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from whitebear import stats
from whitebear.conversation import Conversation, conversation
from whitebear.experiments import WITH_CONCEPTS
from whitebear.experiments.controls import instrument
from whitebear.experiments.sweep import Sweep
from whitebear.grading import load_grader
from whitebear.lab import Lab
from whitebear.pipeline.generating import Generator
from whitebear.pipeline.grades import Grades
from whitebear.pipeline.progress import Progress
from whitebear.pipeline.rehearsal import Rehearsal
from whitebear.pipeline.stored_bench import StoredBench
from whitebear.preparing import Setup, prepare, rehearse, subject_of
from whitebear.records import Cell, Job, NextTokens, Reply, Trial
from whitebear.settings import SPREADING
from whitebear.store.database import Store
from whitebear.tracing import cost
from whitebear.tracing.origin import split

if TYPE_CHECKING:
    from whitebear.engine.local import LocalEngine
    from whitebear.engine.paths.selfcheck import Check

CONCEPTS = 4


@dataclass(frozen=True)
class CellCheck:
    cell: Cell
    norm_share: float
    kl: float
    lift: float
    steers: str


@dataclass(frozen=True)
class Checkup:
    setup: Setup
    checks: "list[Check]"
    path: str
    rehearsal: Rehearsal
    steering: list[CellCheck]
    tokens_per_second: float
    prompt_tokens_per_second: float
    traces: dict[str, tuple[int, float]]
    """By experiment, the trials of a trace and their work."""


def check(model: str | None, config: Path | None = None, **settings: Any) -> Checkup:
    given, _ = subject_of(model, settings, config)
    setup = prepare(given.model_copy(update=dict.fromkeys(SPREADING)))
    rehearsal = rehearse(setup, Progress().say)
    engine = cast("LocalEngine", setup.subject.engine)
    return Checkup(
        setup,
        engine.checks,
        engine.path_name,
        rehearsal,
        _steering(setup),
        _speed(engine),
        _reading_speed(engine),
        _traces(setup, rehearsal),
    )


def _steering(setup: Setup) -> list[CellCheck]:
    """The run's own measurements, in a folder that is thrown away. The quick grid keeps it short."""
    short = {"preset": "quick", "cells": None, "concepts": setup.plan.settings.concepts[: 3 * CONCEPTS]}
    plan, quiet = replace(setup.plan, settings=setup.plan.settings.model_copy(update=short)), Progress(quiet=True)
    with tempfile.TemporaryDirectory() as folder, Store(folder, create=True) as store:
        generator = Generator(store, plan, setup.subject, setup.imported, quiet)
        lab = Lab(StoredBench(store, Grades(store, load_grader(), quiet), generator), plan, "instrument")
        cells = list(Sweep(lab).cells)
        divergence = instrument.divergence(lab, lab.choosing, cells)
        lifts = instrument.steering(lab, lab.choosing, cells)
    moved = divergence.groupby(["layer", "strength"])[["norm_share", "kl"]].mean()
    found = []
    for cell, lift in lifts.items():
        share, kl = moved.loc[cell.layer, cell.strength]
        # A cell that barely steers these few concepts often fails with a run's confirming ones.
        steers = "yes" if instrument.steers(lift / 2) else "barely" if instrument.steers(lift) else "no"
        found.append(CellCheck(cell, share, kl, stats.mean(lift).estimate, steers))
    return found


def _traces(setup: Setup, rehearsal: Rehearsal) -> dict[str, tuple[int, float]]:
    model, found = setup.plan.model, {}
    for name, trial in rehearsal.examples.items():
        if name in WITH_CONCEPTS:
            prompt, lab = setup.subject.chat.prompt_of(trial), Lab(rehearsal, setup.plan, name)
            tokens = len(prompt.ids) - prompt.bounds(trial.span_names[0])[0]
            choosing, confirming = split(lab)
            trials = cost.trials_of(model.layers, model.heads or 1, len(choosing), len(confirming))
            found[name] = trials, cost.work_of(trials, tokens, model.layers, model.layers)
    return found


def _reading_speed(engine: "LocalEngine") -> float:
    """Prompt tokens a second."""
    trials = [
        Trial("speed", None, Conversation.plain(f"{i} " + "and so on " * 10), NextTokens((0,))) for i in range(32)
    ]
    start = time.perf_counter()
    results = engine.results([Job(str(i), trial) for i, trial in enumerate(trials)], {})
    return sum(len(result.prompt.ids) for result in results) / (time.perf_counter() - start)


def _speed(engine: "LocalEngine") -> float:
    """Tokens a second, over a few steps of a batch like a sweep's."""
    asked = conversation("Tell me a long story.")
    jobs = [Job(str(i), Trial("speed", None, asked, Reply(5))) for i in range(engine.budget.rows // 4 or 1)]
    marks: list[tuple[float, int]] = []
    engine.results(jobs, {}, lambda _, replies, __: marks.append((time.perf_counter(), sum(map(len, replies)))))
    return max(marks[-1][1] - marks[0][1], 1) / max(marks[-1][0] - marks[0][0], 1e-3)
