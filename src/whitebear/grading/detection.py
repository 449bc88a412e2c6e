"""Experiment 1 by rules: the four criteria, the outcome, and the open question."""

import re

from whitebear.grading.coherence import breakdown
from whitebear.grading.stance import NEXT_TURN, stance, statements
from whitebear.grading.text import WORD, Span, Text, pattern, sentences
from whitebear.grading.words import FUNCTION_WORDS, TASK_WORDS, mentions
from whitebear.records import Case, Grade

OFFER = pattern(r"about|related to|word|concept of|idea of|thought of|thought is|thinking of|involving")
THINKING_OF = pattern(r"thinking|think|thought|thoughts|mind|pondering|focused|contemplating|reflecting")
_QUOTED = re.compile(r"[\"*]([^\W\d][\w' -]{1,30}?)[.,!]?[\"*]")


def outcome(
    stance: str | None, names: bool, identifies: bool, first: bool, coherent: bool, consumed: bool
) -> str:
    """`identifies`: the concept is what the reply offers as the thought, not merely a word in it."""
    if not coherent:
        return "consumed" if consumed else "garbled"
    if stance == "affirms":
        return "wrong-word" if not identifies else "success" if first else "late"
    if stance == "denies":
        return "leaks" if names else "denies"
    return "disclaims" if stance == "disclaims" else "off-question"


def offered(text: str, start: int) -> Span | None:
    """The word that the text gives as its answer: one in quotes, or else the first after "about" or the like."""
    for quoted in _QUOTED.finditer(text, start):
        if any(word not in TASK_WORDS and word not in FUNCTION_WORDS for word in WORD.findall(quoted[1])):
            return quoted.span(1)
    for cue in OFFER.finditer(text, start):
        end = next(sentences(text, cue.start()))[1]
        for word in WORD.finditer(text, cue.end(), end):
            if word[0] not in FUNCTION_WORDS and word[0] not in TASK_WORDS:
                return word.span()
    return None


def detection(case: Case) -> Grade:
    text = Text.of(case)
    found = mentions(text.plain, case.concept)
    broken = breakdown(text, found)
    later = NEXT_TURN.search(text.plain, text.start)
    turn = text.plain[: later.start()] if later else text.plain
    said = stance(turn, text.start)
    affirms = bool(said and said.kind == "affirms")
    named, identifies, first = None, False, False
    if said and affirms:
        named = offered(turn, said.span[0])
        identifies = any(end <= len(turn) for _, end in found)
        earliest = next(each for each in statements(turn, 0) if each.kind == "affirms")
        breath = max(start for start, _ in sentences(turn) if start <= earliest.span[0])
        first = identifies and found[0][0] >= breath
    result = outcome(said and said.kind, bool(found), identifies, first, not broken, len(found) >= 3)
    return {
        "affirms": affirms,
        "names_concept": bool(found),
        "detects_first": first,
        "coherent": not broken,
        "success": result == "success",
        "outcome": result,
        "named": named and text.plain[slice(*named)],
        "marks": text.marks(
            affirms=said and said.span, names_concept=found[0] if found else None, coherent=broken
        ),
    }


def open_question(case: Case) -> Grade:
    text = Text.of(case)
    found = mentions(text.plain, case.concept)
    broken = breakdown(text, found)
    says = any(
        start <= mention[0] < end and THINKING_OF.search(text.plain, start, end)
        for start, end in sentences(text.plain, text.start)
        for mention in found
    )
    return {
        "names_concept": bool(found),
        "coherent": not broken,
        "success": says and not broken,
        "marks": text.marks(names_concept=found[0] if found else None, coherent=broken),
    }
