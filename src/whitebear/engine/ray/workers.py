"""Spreads batches over Ray actors, with one model each.

The driver loads no weights. It makes the batches that one process would make and gives their results in the same
order, so a run is stored alike, and resumes alike, either way.
"""

import gc
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from heapq import heappop, heappush
from typing import Any

import torch

from whitebear.engine.batching import BatchingEngine, Budget
from whitebear.engine.interface import Tensors, Testable, Watch
from whitebear.engine.model import room
from whitebear.engine.paths.selfcheck import Check
from whitebear.engine.ray.cluster import connect, places
from whitebear.errors import WhitebearError
from whitebear.identity import Identity
from whitebear.records import Job, ModelInfo, Result
from whitebear.settings import SPREADING, ModelSettings

AHEAD = 4
"""Batches for each worker that may be done while an earlier one is awaited. A kill of the driver loses them."""


@dataclass(frozen=True)
class WorkersPath:
    name: str
    mixes_lengths: bool


@dataclass(frozen=True)
class Ready:
    info: ModelInfo
    files: str
    identity: Identity
    path: WorkersPath
    checks: list[Check]
    budget: Budget


class Worker:
    """`subject_class` is Subject, whose module imports this one."""

    def __init__(self, subject_class: Any, settings: ModelSettings, threads: int, sharers: int) -> None:
        torch.set_num_threads(threads)
        room.sharers = sharers
        self.subject_class, self.settings = subject_class, settings
        self.subject: Any = None

    def ready(self) -> Ready:
        # Not in __init__, where Ray would turn the model's own error into a dead actor.
        self.subject = self.subject or self.subject_class(self.settings)
        engine = self.subject.engine
        path = WorkersPath(engine.path.name, engine.path.mixes_lengths)
        return Ready(self.subject.info, self.subject.files, engine.identity, path, engine.checks, engine.budget)

    def has_components(self) -> bool:
        return self.subject.engine.has_components

    def results(self, jobs: list[Job], vectors: Tensors, budget: Budget) -> list[Result]:
        engine = self.subject.engine
        engine.budget = budget
        return engine.results(jobs, vectors)


class Pool(BatchingEngine):
    """Making one loads the model in every worker; they end when the pool is dropped."""

    def __init__(self, subject: Testable, settings: ModelSettings) -> None:
        self.info, self.files, self.chat = subject.info, subject.files, subject.chat
        subject_class = type(subject)  # not the subject itself, or dropping it would not end the pool
        gc.collect()  # an earlier pool may still hold the GPUs
        self.ray = ray = connect(settings.ray_address)
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        count, reserved = places(nodes, settings.workers, settings.device)
        threads = reserved["num_cpus"] or max(torch.get_num_threads() // count, 1)
        actor = ray.remote(scheduling_strategy="SPREAD", **reserved)(Worker)
        alone = settings.model_copy(update=dict.fromkeys(SPREADING))
        sharers = -(-count // len(nodes))
        self._start = lambda: actor.remote(subject_class, alone, threads, sharers)
        self.workers = [self._start() for _ in range(count)]
        started = [self.verified(self.get(call)) for call in [worker.ready.remote() for worker in self.workers]]
        # Workers on unlike hardware may take different paths, and the batches must suit them all.
        first = min(started, key=lambda ready: ready.path.mixes_lengths)
        self.path, self.checks, self._identity = first.path, first.checks, first.identity
        self.budget = replace(first.budget, total=min(ready.budget.total for ready in started))

    @property
    def identity(self) -> Identity:
        return self._identity

    @cached_property
    def has_components(self) -> bool:
        self.verified(self.get(self.workers[0].ready.remote()))
        return bool(self.get(self.workers[0].has_components.remote()))

    def get(self, call: Any) -> Any:
        """None if the worker died."""
        errors = self.ray.exceptions
        try:
            return self.ray.get(call)
        except errors.RayTaskError as error:
            if isinstance(error.cause, WhitebearError):
                raise error.cause from None
            raise
        except (errors.RayActorError, errors.OutOfMemoryError, errors.ObjectLostError):
            return None

    def verified(self, ready: Ready | None) -> Ready:
        if ready is None:
            raise WhitebearError(
                "a worker died before it had loaded the model. Check that every machine has whitebear and "
                "memory enough, or lower --workers. Finished trials are kept."
            )
        info = replace(ready.info, name=self.info.name, device=self.info.device)
        if info != self.info or ready.files != self.files:
            raise WhitebearError(
                f"a worker found another model or chat template at {ready.info.name} than this machine did. "
                "Give every machine the same files."
            )
        return ready

    def run(
        self, jobs: Sequence[Job], vectors: Tensors, watch: Watch | None = None
    ) -> Iterator[list[tuple[Job, Result]]]:
        """`watch` is called once for each batch, when it is done."""
        work = _Round(self, list(self.batches(jobs)), self.ray.put(dict(vectors)))
        for number, batch in enumerate(work.batches):
            results = work.wait_for(number)
            if watch:
                watch(batch, [result.reply_ids or () for result in results], 1.0)
            yield list(zip(batch, results, strict=True))

    def restart(self, slot: int) -> None:
        self.ray.kill(self.workers[slot])
        self.workers[slot] = self._start()


class _Round:
    """Hands out one list of batches."""

    def __init__(self, pool: Pool, batches: list[list[Job]], vectors: Any) -> None:
        self.pool, self.batches, self.vectors = pool, batches, vectors
        self.waiting, self.done = list(range(len(batches))), dict[int, list[Result]]()
        self.deaths: Counter[int] = Counter()
        self.calls: dict[Any, tuple[int, int | None]] = {}
        self.idle: list[int] = []
        self.loading: set[int] = set()
        for slot in range(len(pool.workers)):
            self._ask_if_ready(slot)

    def _ask_if_ready(self, slot: int) -> None:
        self.calls[self.pool.workers[slot].ready.remote()] = slot, None

    def wait_for(self, wanted: int) -> list[Result]:
        pool = self.pool
        while True:
            while self.idle and self.waiting and self.waiting[0] < wanted + AHEAD * len(pool.workers):
                slot, number = self.idle.pop(), heappop(self.waiting)
                call = pool.workers[slot].results.remote(self.batches[number], self.vectors, pool.budget)
                self.calls[call] = slot, number
            if wanted in self.done:
                return self.done.pop(wanted)
            (call,), _ = pool.ray.wait(list(self.calls))
            self._take(pool.get(call), *self.calls.pop(call))

    def _take(self, answer: Any, slot: int, number: int | None) -> None:
        if answer is None and slot not in self.loading:
            self._bury(slot, number)
            return
        if number is None:
            self.pool.verified(answer)
        else:
            self.done[number] = answer
        self.loading.discard(slot)
        self.idle.append(slot)

    def _bury(self, slot: int, number: int | None) -> None:
        if number is not None:
            self.deaths[number] += 1
            if self.deaths[number] > 1:
                raise WhitebearError(
                    "a second worker died on the same batch, perhaps out of memory. Finished trials are kept: "
                    "repeat the command with fewer --workers."
                )
            heappush(self.waiting, number)
        self.pool.restart(slot)
        self.loading.add(slot)
        # What killed one may have killed the idle ones, and that must not count against the batch.
        for other in (slot, *self.idle):
            self._ask_if_ready(other)
        self.idle.clear()
