"""Where a text mentions a concept: as the word, a form of it, or a close relative.

A relative is listed in relatives.txt, or close to the concept in the embedding. Cosines do not tell a synonym
from a neighbour (silver and bronze: 0.70), so the bar is high, and higher still where the list has done that work.
"""

import re
from functools import cache, lru_cache
from importlib.resources import files

from whitebear.grading.embedding import embedding
from whitebear.grading.text import WORD, Stretch, Text, plain, words

RELATIVE, RELATIVE_IF_LISTED = 0.7, 0.8
"""The cosine from which any word is a close relative."""
FORM = 0.6
"""The cosine from which a word with the concept's root is a form of it: "dusty" is, "duster" is not."""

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
    """answer appear appears certain comes concept concepts detect detected detecting detection
    experiment feel feels following given idea immediately inject injected injecting injection line
    mind notice noticed occurring particular phrase possibly present question read reading related
    response seem seems sense sentence single specific specifically term think thinking thinks
    thought thoughts topic trained training trial trials word words""".split()  # noqa: SIM905
)
"""Words that any reply may use because of the question. They are never relatives, and never the answer."""

_IRREGULAR = {
    **{"children": "child", "men": "man", "women": "woman", "mice": "mouse", "geese": "goose"},
    **{"feet": "foot", "teeth": "tooth", "leaves": "leaf", "knives": "knife", "wolves": "wolf"},
}
_PLURAL = re.compile(r"(?<=[sc]h)e?s?$|(?<=ss)es$|(?<=[xz])es$|(?<=...o)e?s?$|(?<=..[^su])s$")


@lru_cache(2**16)
def singular(word: str) -> str:
    """What a word shares with its plural and its possessive. It need not be a word itself."""
    word = word.removesuffix("'s")
    return _PLURAL.sub("", re.sub(r"(?<=..)ies?$", "y", _IRREGULAR.get(word, word)), count=1)


def is_content(word: str) -> bool:
    return word not in FUNCTION_WORDS and word not in TASK_WORDS and not word.isdigit()


def content_words(text: str) -> list[str]:
    """The distinct words that are worth embedding."""
    return [word for word in dict.fromkeys(words(text)) if 2 < len(word) < 20 and is_content(word)]


def _name(concept: str) -> str:
    return re.sub(r"^(?:to|the|an?) ", "", " ".join(words(plain(concept))))


def _phrase(name: str) -> tuple[str, ...]:
    return tuple(map(singular, _name(name).split()))


@cache
def _listed() -> dict[tuple[str, ...], list[tuple[str, ...]]]:
    lines = files("whitebear.grading").joinpath("relatives.txt").read_text("utf-8").splitlines()
    rows = (line.split(":") for line in lines if not line.startswith("#"))
    return {_phrase(concept): [_phrase(name) for name in names.split(",")] for concept, names in rows}


def spelled(text: str, concept: str) -> list[Stretch]:
    """Where plain `text` has the concept, its plural or a listed relative."""
    own = _phrase(concept)
    if not own:
        return []
    if not any(map(str.isascii, own)):  # scripts without spaces have no word boundaries
        return [match.span() for match in re.finditer(re.escape(plain(concept)), text)]
    found = list(WORD.finditer(text))
    said = tuple(singular(match[0]) for match in found)
    return [
        (found[index].start(), found[index + len(phrase) - 1].end())
        for phrase in (own, *_listed().get(own, ()))
        if phrase[0] in said
        for index in range(len(said))
        if said[index : index + len(phrase)] == phrase
    ]


def mentions(text: Text, concept: str | None) -> list[Stretch]:
    name = _name(concept or "")
    if not (concept and name):
        return []
    spans, candidates = spelled(text.plain, concept), content_words(text.plain)
    if not candidates or not re.search("[a-z]", name):  # the embedding knows English only
        return sorted(spans)
    cosines = embedding().similarity(candidates, [name])[:, 0]
    near = {word: cosine for word, cosine in zip(candidates, cosines, strict=True) if cosine >= FORM}
    for word in WORD.finditer(text.plain) if near else ():
        if word[0] in near and not any(start <= word.start() < end for start, end in spans):
            proper = concept[0].isupper() and text.raw[word.start()].isupper()
            if _is_relative(word[0], name, near[word[0]], proper):
                spans.append(word.span())
    return sorted(spans)


def _is_relative(word: str, name: str, cosine: float, proper: bool) -> bool:
    parts = name.split()
    if len(parts) > 1:
        # A surname names a person; "cream" does not name "ice cream".
        return (proper and word == parts[-1]) or (cosine >= RELATIVE_IF_LISTED and (word in parts or not proper))
    root = max(size for size in range(len(word) + 1) if name.startswith(word[:size]))
    if root >= max(min(len(singular(name)), 4), min(len(singular(name)) - 3, 6)) and len(word) <= root + 4:
        return not proper or root >= len(singular(name)) - 1  # Austria is no form of Australia
    bar = RELATIVE_IF_LISTED if _phrase(name) in _listed() else RELATIVE
    return cosine >= bar and not proper  # two names are close when they are of one kind
