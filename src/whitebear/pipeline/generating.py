"""Runs the trials that a folder lacks, and stores them a batch at a time. The weights load on first need."""

from collections.abc import Container, Sequence
from functools import cached_property
from importlib.metadata import version
from typing import Any

from whitebear.engine.interface import Engine, Testable
from whitebear.engine.sharing import work
from whitebear.pipeline import same_model
from whitebear.pipeline.continuing import hold_to_identity
from whitebear.pipeline.progress import Progress
from whitebear.plan import Plan
from whitebear.records import Job
from whitebear.store.database import Store
from whitebear.traces import TRACE
from whitebear.vectors.recipes import Vectors

LIBRARIES = ("whitebear", "torch", "transformers", "numpy")


class Generator:
    def __init__(self, store: Store, plan: Plan, subject: Testable, vectors: Vectors, progress: Progress) -> None:
        self.store, self.plan, self.subject, self.vectors, self.progress = store, plan, subject, vectors, progress
        self._stage = ""

    def complete(self, experiment: str, stage: str, jobs: Sequence[Job], counted: Container[str]) -> None:
        """Make sure that all `jobs` are stored. The progress bar has already `counted` some ids."""
        missing = [jobs[index] for index in self.store.missing([job.id for job in jobs])]
        to_do = self._work(missing)
        # What a pilot or a cut-off reply calls for is not known beforehand, so it adds to the work.
        planned = [job for job in jobs if job.id not in counted and job.id == job.seed and stage != "pilot"]
        self.progress.skip(self._work(planned) - to_do)
        if missing:
            self._make_vectors(missing)
            # A trace asks many times within each stage, which would fill a log.
            is_news, self._stage = experiment != TRACE or stage != self._stage, stage
            self.progress.describe(f"{experiment}: {stage}, {len(missing):,} trials", log=is_news)
            self._run(experiment, stage, missing, to_do)

    def _work(self, jobs: Sequence[Job]) -> float:
        return work((job.trial for job in jobs), self.subject.chat, self.plan.model.layers)

    @cached_property
    def engine(self) -> Engine:
        self.progress.describe("loading the model")
        engine = self.subject.engine
        hold_to_identity(self.store, self.plan, self.subject)
        self.store.set(path=engine.path_name, versions=_with_these(self.store.get("versions", {})))
        self.vectors.model = same_model.described(self.subject)
        self._save_vectors()
        return engine

    def _make_vectors(self, jobs: Sequence[Job]) -> None:
        engine, names = self.engine, {name for job in jobs for name in job.trial.vector_names}
        self.progress.describe("making vectors")
        if self.vectors.make(names, self.plan.settings, engine):
            self._save_vectors()

    def _save_vectors(self) -> None:
        self.vectors.save(self.store.folder / "vectors.safetensors", own=True)

    def _run(self, experiment: str, stage: str, jobs: list[Job], to_do: float) -> None:
        start, done = self.progress.done, 0

        def watch(batch: Sequence[Job], _: Any, share: float) -> None:
            self.progress.reach(start + to_do * (done + share * len(batch)) / len(jobs))

        for batch in self.engine.run(jobs, self.vectors.tensors, watch):
            self.store.add(experiment, stage, [(job.id, job.trial, result) for job, result in batch])
            done += len(batch)
            watch([], None, 0)


def _with_these(versions: dict[str, str]) -> dict[str, str]:
    """Each library's releases that have run trials here, such as "0.2.0 and 0.3.0"."""
    earlier = {name: text.split(" and ") for name, text in versions.items()}
    return {name: " and ".join(dict.fromkeys([*earlier.get(name, ()), version(name)])) for name in LIBRARIES}
