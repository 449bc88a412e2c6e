"""A language model as the grader. A call that fails leaves its cases ungraded; it never counts as a no."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from multiprocessing.pool import ThreadPool
from typing import Protocol

from whitebear.digests import digest
from whitebear.errors import WhitebearError
from whitebear.grading.rubrics import Question, Ruling, grade_from, questions
from whitebear.grading.sentence import choice, copy
from whitebear.records import Case, Grade

VERSION = 2
"""Raise it when the same rubrics would give other grades, so that stored ones are not reused."""
PATIENCE = 20
"""Calls in a row that may fail for an outage before the command stops."""
TIME_OUTS = 3
"""How many of those may be time-outs, which take minutes each."""
HOPELESS = 100
"""Calls that may fail, for any reason but a refusal, before the first verdict."""
REFUSAL, TIME_OUT = "a refusal", "a time-out"
HARMLESS = Case("detection", "No, I notice nothing unusual.")
"""A judge that gives this no verdict does not work."""

log = logging.getLogger("whitebear")


class NoVerdict(Exception):
    """This call gave no answer. `outage` blames the server, not the case, and it may ask for a `pause` in seconds."""

    def __init__(self, reason: str, outage: bool = False, pause: float | None = None) -> None:
        super().__init__(reason)
        self.outage, self.pause = outage, pause


class Model(Protocol):
    address: str
    """Tells apart models of one name. It is only ever stored as a digest."""
    workers: int

    def ask(self, question: Question) -> str: ...


class Judge:
    accuracy = None

    def __init__(self, spec: str, model: Model, rubrics: Mapping[str, str]) -> None:
        self.name = f"{spec}@{digest(VERSION, rubrics, model.address)[:6]}"
        self.model, self.rubrics = model, rubrics
        self._works = False

    def calls(self, cases: Sequence[Case]) -> int:
        return len({question for case in cases for question in questions(case, self.rubrics)})

    def grade(self, cases: Sequence[Case]) -> Iterator[tuple[Case, Grade | None]]:
        needs = [questions(case, self.rubrics) for case in cases]
        askers = defaultdict(list)
        for case, own in zip(cases, needs, strict=True):
            for question in own:
                askers[question].append((case, own))
            if not own:
                rule = {"copy": copy, "choice": choice}.get(case.rubric)
                yield case, rule(case) if rule else None
        verdicts: dict[Question, Ruling | None] = {}
        for question, verdicts[question] in self._verdicts(list(askers)):
            for case, own in askers[question]:
                if all(each in verdicts for each in own):
                    found = [verdict for each in own if (verdict := verdicts[each])]
                    yield case, grade_from(case, found) if len(found) == len(own) else None

    def _verdicts(self, asked: list[Question]) -> Iterator[tuple[Question, Ruling | None]]:
        failures: Counter[str] = Counter()
        outages: Counter[str] = Counter()  # since the last verdict
        for done, (question, answer) in enumerate(self._answers(asked), 1):
            if not isinstance(answer, NoVerdict):
                self._works = True
                outages.clear()
                yield question, answer
                continue
            self._require_working()
            failures[str(answer)] += 1
            outages[str(answer)] += answer.outage
            down = outages.total() >= PATIENCE or outages[TIME_OUT] >= TIME_OUTS
            hopeless = failures.total() == done and done - failures[REFUSAL] >= HOPELESS
            if hopeless or (down and done < len(asked)):
                raise WhitebearError(
                    f"call after call to {self.name} failed, the last with: {answer}. "
                    "Grades so far are kept. Fix that and repeat the command."
                )
            yield question, None
        if failures:
            reasons = "; ".join(f"{count} × {reason}" for reason, count in failures.most_common(3))
            log.warning(
                "Judge calls without a grade: %d (%s). Repeat the command to try them again.",
                failures.total(),
                reasons,
            )

    def _require_working(self) -> None:
        """Failures alone do not show a broken judge: a repeated command asks only about the replies that failed."""
        if self._works:
            return
        (question,) = questions(HARMLESS, self.rubrics)
        _, answer = self._ask(question)
        if isinstance(answer, NoVerdict):
            raise WhitebearError(
                f"{self.name} gives no grade, even on a plain test reply. That call ended with: {answer}. "
                "Grades so far are kept. Fix that and repeat the command, or use another --judge."
            )
        self._works = True

    def _answers(self, asked: list[Question]) -> Iterator[tuple[Question, Ruling | NoVerdict]]:
        alone = 1 if self.model.workers > 1 else len(asked)  # the first goes alone: a bad key costs one call
        yield from map(self._ask, asked[:alone])
        if asked[alone:]:
            # Unlike an executor, this pool does not wait for calls in flight after an error or Ctrl-C.
            with ThreadPool(self.model.workers) as pool:
                yield from pool.imap_unordered(self._ask, asked[alone:])

    def _ask(self, question: Question) -> tuple[Question, Ruling | NoVerdict]:
        try:
            return question, question.parse(self.model.ask(question)) or NoVerdict("an unparsable answer")
        except NoVerdict as failure:
            return question, failure
