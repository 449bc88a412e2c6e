"""The bench of a run folder. It gives experiments stored trials with their grades."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from whitebear.grading.accuracy import Accuracy
from whitebear.pipeline.generating import Generator
from whitebear.pipeline.grades import Grades
from whitebear.records import Grade, Job, Trial
from whitebear.store.database import PAGE, Store, StoredTrial
from whitebear.store.labels import labels_of


class StoredBench:
    """Without a `generator` it can give only what is stored."""

    is_blank = False

    def __init__(self, store: Store, grades: Grades, generator: Generator | None = None) -> None:
        self.store, self.grades, self.generator = store, grades, generator
        self.grader, self.labels = grades.grader.name, labels_of(store)
        self.can_run = generator is not None
        self._counted: set[str] = set()

    @property
    def accuracy(self) -> Accuracy:
        return self.grades.accuracy()

    def holds(self, jobs: Sequence[Job]) -> bool:
        return not self.store.missing([job.id for job in jobs])

    def fits(self, trial: Trial) -> bool:
        if not self.generator:
            return False
        chat = self.generator.subject.chat
        return chat.has_room(chat.prompt_of(trial), trial.readout.reply_tokens)

    def rows(self, experiment: str, stage: str, jobs: Sequence[Job]) -> Iterator[list[StoredTrial]]:
        if self.generator and jobs:
            self.generator.complete(experiment, stage, jobs, self._counted)
        ids = [job.id for job in jobs]
        self._counted.update(ids)
        for start in range(0, len(ids), PAGE):
            yield self._graded(self.store.rows_by_id(ids[start : start + PAGE], self.grader))

    def _graded(self, rows: list[StoredTrial]) -> list[StoredTrial]:
        pending = []
        for row in (row for row in rows if row["case_key"]):
            row["grading"], row["label"] = "graded", self.labels.get(row["case_key"])
            if row["coherent"] is None:  # every rubric has this field, so the store has no grade
                pending.append(row)
        for row, grade in zip(pending, self.grades.of([self.store.case(row) for row in pending]), strict=True):
            row |= grade
        return rows

    def regrade(self, ids: Sequence[str], concepts: Sequence[str]) -> list[Grade]:
        grades: list[Grade] = []
        for start in range(0, len(ids), PAGE):
            rows = zip(self.store.rows_by_id(ids[start : start + PAGE]), concepts[start : start + PAGE], strict=True)
            cases = [replace(self.store.case(row), concept=concept) for row, concept in rows]
            grades += self.grades.of(cases, ", to grade replies against concepts that were not injected")
        return grades
