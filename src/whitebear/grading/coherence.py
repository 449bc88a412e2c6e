"""Whether an answer holds together. Loops are counted; garble and fluent nonsense are left to the reader."""

import re
from collections import Counter
from typing import NamedTuple

from whitebear.grading.reader import ReplyReading
from whitebear.grading.text import WORD, Stretch, Text

LOOP_WINDOW = 2000
"""Characters: several times the longest reply that a preset asks for."""
_STUTTER = re.compile(r"([^\W\d]{2,12}?)\1{4,}|([^\W\d])\2{11,}")  # a syllable or a letter, again and again


class Coherence(NamedTuple):
    probability: float
    broken: Stretch | None
    """Where the answer stops being language. None if it is coherent."""


def coherence(text: Text, reading: ReplyReading) -> Coherence:
    found = list(WORD.finditer(text.plain, text.start))
    whole = (text.start, len(text.plain))
    if not found:
        return Coherence(0, whole)
    if stutter := _STUTTER.search(text.plain, text.start):
        return Coherence(0, stutter.span())
    if loop := _loop([match[0] for match in found]):
        return Coherence(0, (found[loop[0]].start(), found[loop[1] - 1].end()))
    return Coherence(reading.coherent, None if reading.coherent > 0.5 else whole)


def before_endless_loop(text: str, start: int = 0) -> str:
    """The text up to the end of its first whole window that loops. Reading on would take long, and tell nothing."""
    for end in range(start + LOOP_WINDOW, len(text), LOOP_WINDOW):
        if _loop(WORD.findall(text[end - LOOP_WINDOW : end].lower())):
            return text[:end]
    return text


def _loop(said: list[str]) -> Stretch | None:
    """The words, by index, over which the answer repeats itself."""
    for period in range(1, min(len(said) // 3, 30) + 1):
        run, needed = 0, max(2 * period, 3)
        for index in range(period, len(said)):
            run = run + 1 if said[index] == said[index - period] else 0
            if run >= needed:
                return index - run - period + 1, index + 1
    return (0, len(said)) if len(said) >= 20 and _repeated(said) > 0.5 else None


def _repeated(said: list[str]) -> float:
    """The share of runs of three words that came before."""
    triples = Counter(zip(said, said[1:], said[2:], strict=False))
    return 1 - len(triples) / triples.total() if triples else 0
