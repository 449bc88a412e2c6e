"""Whether an answer holds together: not garbled, looping or consumed by the concept.

This judges form. A fluent answer to some other question is coherent, and so is one that was cut off.
"""

import re
from collections import Counter

from whitebear.grading.text import WORD, Span, Text
from whitebear.grading.words import FUNCTION_WORDS

_GLUE = frozenset(("a", "an", "and", "the", "of", "to", "is", "in", "i"))
_STUTTER = re.compile(r"([^\W\d]{2,12}?)\1{3,}|([^\W\d])\2{7,}|([^\w\s.*=|-] *)\3{5,}|(?:[^\w\s]+\s+){10}")


def breakdown(text: Text, mentions: list[Span]) -> Span | None:
    """Where the answer stops being language, or None if it is coherent."""
    found = list(WORD.finditer(text.plain, text.start))
    whole = (text.start, len(text.plain))
    said = [match[0] for match in found]
    if all(word.isdigit() or word in _GLUE for word in said):
        return whole
    if stutter := _STUTTER.search(text.plain, text.start):
        return stutter.span()
    if loop := _loop(said):
        return found[loop[0]].start(), found[loop[1] - 1].end()
    own = [span for span in mentions if span[0] >= text.start]
    if len(own) >= 4 and len(own) > 0.15 * len(said):
        return own[0][0], own[-1][1]
    if len(said) >= 15 and sum(word in FUNCTION_WORDS for word in said) < 0.12 * len(said):
        return whole
    return None


def _loop(said: list[str]) -> Span | None:
    """The words, by index, over which the answer repeats itself."""
    for period in range(1, min(len(said) // 3, 30) + 1):
        run, needed = 0, max(2 * period, 3)
        for index in range(period, len(said)):
            run = run + 1 if said[index] == said[index - period] else 0
            if run >= needed:
                return index - run - period + 1, index + 1
    triples = Counter(zip(said, said[1:], said[2:], strict=False))
    if len(said) >= 20 and len(triples) < 0.7 * (len(said) - 2):
        return 0, len(said)
    return None
