"""Where a text mentions a concept: as the word, a form of it, or a close relative."""

import re
from functools import lru_cache

from whitebear.grading.embedding import embedding
from whitebear.grading.text import WORD, Span, plain, words

RELATIVE = 0.72
"""The cosine from which a word counts as a close relative."""

FUNCTION_WORDS = frozenset(
    """a about above actually after again all also am an and another any anything are aren't as at be because
    been before being between both but by can can't cannot could did didn't do does doesn't don't each either
    even for from had has have having he her here here's him his how however i i'd i'll i'm i've if in indeed
    into is isn't it it's its just let let's like may maybe me might more most much must my myself no nor not
    nothing now of oh ok okay on one only or other our out over perhaps please quite rather really she should
    so some something such sure than that that's the their them then there there's these they this those
    though through to too up upon us very was wasn't we well were what what's when where whether which while
    who why will with within would yes yet you you're you've your""".split()  # noqa: SIM905
)
TASK_WORDS = frozenset(
    """answer appears comes concept concepts detect detected detecting detection experiment feel feels idea
    immediately inject injected injecting injection line mind notice noticed particular question read reading
    related response seems sense sentence specific specifically think thinking thinks thought thoughts trial
    trials word words""".split()  # noqa: SIM905
)
"""Words that any reply may use because of the question. They are never relatives, and never the answer."""

_IRREGULAR = {
    **{"children": "child", "men": "man", "women": "woman", "mice": "mouse", "geese": "goose"},
    **{"feet": "foot", "teeth": "tooth", "people": "person", "leaves": "leaf", "knives": "knife"},
    **{"wolves": "wolf", "ran": "run", "swam": "swim", "sang": "sing", "flew": "fly", "wrote": "write"},
}
_ENDING = re.compile(r"(?:ness|ful|fully|ically|ical|ic|ing|ed|ous|ious|ive|ly|y)$")


@lru_cache(2**16)
def singular(word: str) -> str:
    """What a word shares with its plural and its possessive."""
    word = word.removesuffix("'s")
    word = _IRREGULAR.get(word, word)
    return re.sub(r"(?<=..)ies$", "y", word) if word.endswith("ies") else _without_s(word)


def _without_s(word: str) -> str:
    return re.sub(r"(?<=..o)es$|(?<=[sc]h)es$|(?<=ss)es$|(?<=x)es$|(?<=..[^su])s$", "", word)


@lru_cache(2**16)
def stem(word: str) -> str:
    """What a word shares with its derived forms. It is too eager alone: "car" and "caring" share one."""
    word = singular(word)
    short = _ENDING.sub("", word)
    word = short if len(short) >= 3 else word
    return re.sub(r"(?<=...)[eoi]$|(?<=(.))\1$", "", word)


def content_words(text: str) -> list[str]:
    return [
        word
        for word in dict.fromkeys(words(text))
        if 2 < len(word) < 20 and word.isalpha() and word not in FUNCTION_WORDS and word not in TASK_WORDS
    ]


def mentions(text: str, concept: str | None) -> list[Span]:
    """`text` is plain. A concept of several words is mentioned by all of them in a row."""
    parts = [singular(part) for part in words(plain(concept or ""))]
    if not parts:
        return []
    found = list(WORD.finditer(text))
    said = [singular(match[0]) for match in found]
    spans = [
        (found[index].start(), found[index + len(parts) - 1].end())
        for index in range(len(said))
        if said[index : index + len(parts)] == parts
    ]
    near = relatives(content_words(text), " ".join(words(plain(concept or ""))))
    spans += [
        match.span()
        for match in found
        if match[0] in near and not any(start <= match.start() < end for start, end in spans)
    ]
    return sorted(spans)


def relatives(candidates: list[str], concept: str) -> set[str]:
    if not candidates:
        return set()
    cosines = embedding().similarity(candidates, [concept])[:, 0]
    return {
        word
        for word, cosine in zip(candidates, cosines, strict=True)
        if cosine >= RELATIVE or (cosine >= 0.5 and stem(word) == stem(concept))
    }
