"""The default grader: rules, with a small embedding for close relatives and the ten-way choice."""

from collections.abc import Callable, Iterator, Sequence

from whitebear.grading.detection import detection, open_question
from whitebear.grading.embedding import embedding
from whitebear.grading.intent import intent
from whitebear.grading.sentence import choice, copy
from whitebear.grading.text import Text
from whitebear.grading.words import content_words
from whitebear.records import Case, Grade, Rubric

RULES: dict[Rubric, Callable[[Case], Grade]] = {
    "detection": detection,
    "open": open_question,
    "choice": choice,
    "intent": intent,
    "copy": copy,
}
BATCH = 500


class Offline:
    name = "offline-0"
    false_success: float | None = None

    def calls(self, cases: Sequence[Case]) -> int:
        return 0

    def grade(self, cases: Sequence[Case]) -> Iterator[tuple[Case, Grade | None]]:
        for start in range(0, len(cases), BATCH):
            batch = cases[start : start + BATCH]
            if said := {
                word for case in batch if case.concept for word in content_words(Text.of(case).plain)
            }:
                embedding().learn(said)
            yield from ((case, RULES[case.rubric](case)) for case in batch)
