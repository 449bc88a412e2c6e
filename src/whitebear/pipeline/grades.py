"""One grader's grades of a run's replies: the stored ones, else new ones, which are then stored."""

from collections.abc import Sequence

from whitebear.grading import Grader
from whitebear.grading.accuracy import Accuracy
from whitebear.grading.measuring import measure
from whitebear.pipeline.progress import Progress
from whitebear.records import Case, Grade, ungraded
from whitebear.store.database import Store

SAVE_EVERY = 200
"""Grades that may be lost in a kill."""


class Grades:
    """What the grader gives no grade is not stored, so the next command tries it again."""

    def __init__(self, store: Store, grader: Grader, progress: Progress) -> None:
        self.store, self.grader, self.progress = store, grader, progress
        self._tried: set[str] = set()
        self.accuracy_used: Accuracy | None = None

    def accuracy(self) -> Accuracy:
        """Found when a claim first needs it. The folder's record comes before the user's: it travels with the run."""
        if not self.accuracy_used:
            known = self.grader.accuracy or self.store.accuracies().get(self.grader.name)
            self.accuracy_used = known or measure(self.grader, self.progress.say)
        return self.accuracy_used

    def of(self, cases: Sequence[Case], purpose: str = "") -> list[Grade]:
        """Each also has `grading`: `graded`, `failed` if a call to a judge did, or else `unreadable`."""
        keyed = [(case.key, case) for case in cases]
        grades = self.store.grades(self.grader.name, [key for key, _ in keyed])
        pending = {key: case for key, case in keyed if key not in grades and key not in self._tried}
        if pending:
            grades |= self._ask(list(pending.values()), purpose)
        return [grades[key] | {"grading": "graded"} if key in grades else self._ungraded(case) for key, case in keyed]

    def _ungraded(self, case: Case) -> Grade:
        return ungraded(case.rubric) | {"grading": "failed" if self.grader.calls([case]) else "unreadable"}

    def _ask(self, cases: list[Case], purpose: str) -> dict[str, Grade]:
        if calls := self.grader.calls(cases):
            self.progress.say(f"Asking {self.grader.name}: {calls:,} calls{purpose}.")
        found: dict[str, Grade] = {}
        unsaved: dict[str, Grade] = {}
        try:
            for case, grade in self.grader.grade(cases):
                if grade is None:
                    self._tried.add(case.key)
                else:
                    found[case.key] = unsaved[case.key] = grade
                if len(unsaved) == SAVE_EVERY:
                    self.store.add_grades(self.grader.name, unsaved)
                    unsaved = {}
        finally:
            if unsaved:
                self.store.add_grades(self.grader.name, unsaved)
        return found
