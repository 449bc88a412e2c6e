"""Where a lab's trials come from: a run folder, with or without its model, or a rehearsal with blank results."""

from collections.abc import Iterable, Sequence
from typing import Any, Protocol

from whitebear.grading.accuracy import Accuracy
from whitebear.records import Grade, Job, Trial


class Bench(Protocol):
    grader: str
    can_run: bool
    """False in `whitebear grade`, which has no model."""
    is_blank: bool
    """True in a rehearsal, whose results are no reason to run more."""

    @property
    def accuracy(self) -> Accuracy:
        """The grader's measured error."""

    def holds(self, jobs: Sequence[Job]) -> bool:
        """Whether all of these are stored."""

    def fits(self, trial: Trial) -> bool:
        """Whether there is a model, with room in its context for this trial."""

    def rows(self, experiment: str, stage: str, jobs: Sequence[Job]) -> Iterable[list[dict[str, Any]]]:
        """These trials with their results and grades, in pages, in order. Any that are not stored are run first.

        One that a person has labelled also has `label`.
        """

    def regrade(self, ids: Sequence[str], concepts: Sequence[str]) -> list[Grade]:
        """The replies of these trials, graded as if each were about the matching concept."""
