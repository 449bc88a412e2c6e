"""The default grader. A trained reader finds what a reply says; rules then decide its word, its order and its loops."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from whitebear.grading.accuracy import Accuracy, Count, Errors
from whitebear.grading.coherence import LOOP_WINDOW, before_endless_loop
from whitebear.grading.detection import detection, open_question
from whitebear.grading.embedding import embedding
from whitebear.grading.intent import intent
from whitebear.grading.reader import passages_of, reader
from whitebear.grading.sentence import choice, copy
from whitebear.grading.text import Text, plain, words
from whitebear.grading.words import FUNCTION_WORDS, content_words
from whitebear.records import Case, Grade, Rubric

RULES: dict[Rubric, Callable[[Case], Grade]] = {
    "detection": detection,
    "open": open_question,
    "choice": choice,
    "intent": intent,
    "copy": copy,
}
BATCH = 500
ACCURACY = Accuracy(
    on="2,529 model-labelled replies that it was not trained on",
    errors={
        "success": Errors(recall=Count(348, 371), false=Count(0, 1600), steered=Count(0, 289)),
        "noticed": Errors(recall=Count(827, 856), false=Count(12, 1080), steered=Count(1, 273)),
        "named": Errors(recall=Count(95, 97), false=Count(0, 33)),
        "claimed": Errors(recall=Count(117, 122), false=Count(5, 238)),
    },
)
"""As grader/measure.py prints it."""


class Offline:
    name = "offline-3"  # weights or rules that change any grade need a new number, or stored grades would be reused
    accuracy = ACCURACY

    def calls(self, cases: Sequence[Case]) -> int:
        return 0

    def grade(self, cases: Sequence[Case]) -> Iterator[tuple[Case, Grade | None]]:
        for start in range(0, len(cases), BATCH):
            whole = cases[start : start + BATCH]
            batch = [_shortened(case) for case in whole]
            reader().learn(passage for case in batch for passage in passages_of(case, Text.of(case)))
            compared = [case for case in batch if case.concept and case.rubric not in ("copy", "intent")]
            texts = (" ".join((case.thinking, case.reply, case.concept or "", *case.options)) for case in compared)
            if compared:
                embedding().learn(word for text in texts for word in content_words(plain(text)))
            grades = (RULES[case.rubric](case) if readable(case) else None for case in batch)
            yield from zip(whole, grades, strict=True)


def _shortened(case: Case) -> Case:
    if len(case.reply) + len(case.thinking) <= LOOP_WINDOW:
        return case
    text = Text.of(case)
    reply = before_endless_loop(case.reply, text.start - text.offset)
    return replace(case, reply=reply, thinking=before_endless_loop(case.thinking))


def readable(case: Case) -> bool:
    """The grader reads finished answers in English. Anything else must not pass for a denial or for garble."""
    if case.rubric == "copy":
        return True
    text = Text.of(case)
    if text.still_thinking:
        return case.rubric == "choice"
    asked = words(plain(case.question))
    if len(asked) >= 8 and sum(word in FUNCTION_WORDS for word in asked) < 0.15 * len(asked):
        return False
    letters = re.findall(r"[^\W\d_]", text.answer)
    varied = len(set(letters)) > min(len(letters) / 4, 20)  # a loop is garble in any script
    return not (varied and sum(letter.isascii() for letter in letters) < len(letters) / 5)
