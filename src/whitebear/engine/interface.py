"""What the rest of whitebear asks of a model. One process, Ray's workers and every stand-in meet this interface."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Protocol

import numpy as np

from whitebear.identity import Identity
from whitebear.records import Job, ModelInfo, Result

if TYPE_CHECKING:
    from whitebear.engine.chat import Chat

Tensors = Mapping[str, np.ndarray]
"""Vectors by name, each [blocks, width]."""
Watch = Callable[[Sequence[Job], Sequence[Sequence[int]], float], None]
"""Called after each decoding step with a batch's jobs, their replies so far, and the share of it that is done."""


class Engine(ABC):
    """Runs any mix of trials on a model whose weights are loaded."""

    @property
    @abstractmethod
    def path_name(self) -> str:
        """How it computes, for the record."""

    @property
    @abstractmethod
    def identity(self) -> Identity: ...

    @property
    def has_components(self) -> bool:
        """Whether its heads and MLPs can be patched and read. Whole blocks always can."""
        return False

    @abstractmethod
    def run(
        self, jobs: Sequence[Job], vectors: Tensors, watch: Watch | None = None
    ) -> Iterator[list[tuple[Job, Result]]]:
        """Results, a batch at a time."""

    def results(self, jobs: Sequence[Job], vectors: Tensors, watch: Watch | None = None) -> list[Result]:
        """Results in the order of `jobs`."""
        found = {job.id: result for batch in self.run(jobs, vectors, watch) for job, result in batch}
        return [found[job.id] for job in jobs]


class Testable(Protocol):
    """A model under test. Only `engine` loads weights."""

    info: ModelInfo
    chat: "Chat"

    @property
    def files(self) -> str | None:
        """A digest of all that the model is loaded from. None if it was passed in loaded."""

    @property
    def format_1_names(self) -> tuple[str | None, str | None]:
        """The `revision` and `adapter` by which runs and vectors with no Identity name it."""

    @property
    def engine(self) -> Engine: ...
