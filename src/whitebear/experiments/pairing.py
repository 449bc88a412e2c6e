"""Which sentence and which other words go with a concept. Adding samples never changes the earlier ones."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate

from whitebear.errors import InputError
from whitebear.lab import Lab
from whitebear.settings.inputs import builtin

LONG_LIST, POOL = 2000, 200
"""Of a longer list, only the first few serve as other words. Shuffling it all for each concept would take hours."""


def contains(text: str, concept: str) -> bool:
    """Loosely, so that "trees" is found in "a tree" and "memories" in "memory"."""
    return bool(_stem(concept).search(text.casefold()))


def mentions(pieces: Sequence[str], concept: str) -> list[int]:
    """Which of these pieces of a text, such as its tokens, have a part in a mention of the concept."""
    folded = [piece.casefold() for piece in pieces]
    ends = list(accumulate(map(len, folded)))
    found = re.finditer(rf"{_stem(concept).pattern}[a-z]*", "".join(folded))
    return [at for each in found for at in range(bisect_right(ends, each.start()), bisect_left(ends, each.end()) + 1)]


@lru_cache(4096)
def _stem(concept: str) -> re.Pattern[str]:
    word = concept.casefold()
    stem = re.sub("(ies|es|s|y|e)$", "", word) if len(word) > 4 else word.removesuffix("s") or word
    return re.compile((r"\b" if word.isascii() else "") + re.escape(stem))


def sentence_for(lab: Lab, concept: str, index: int = 0) -> str:
    unrelated = [sentence for sentence in lab.settings.sentences if not contains(sentence, concept)]
    if not unrelated:
        raise InputError(f"every sentence contains the concept {concept!r}. Add one that does not to --sentences.")
    return lab.shuffled(unrelated, concept)[index % len(unrelated)]


def others_for(lab: Lab, concept: str, count: int, text: str = "", index: int = 0) -> list[str]:
    """Other concepts of this run, topped up from the paper's; none is in `text`."""
    own = lab.concepts[:POOL] if len(lab.concepts) > LONG_LIST else lab.concepts
    pools = (
        lab.shuffled(own, concept, index),
        lab.shuffled(builtin("words")["paper"], concept, index),
    )
    found: list[str] = []
    for word in (word for pool in pools for word in pool):
        if len(found) == count:
            break
        if word not in found and not contains(f"{text} {concept}", word):
            found.append(word)
    return found


def ten_words(lab: Lab, concept: str, text: str = "", index: int = 0) -> list[str]:
    return lab.shuffled([concept, *others_for(lab, concept, 9, text, index)], "options", concept, index)
