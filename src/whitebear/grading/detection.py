"""Experiment 1: the four criteria, the outcome, and the open question."""

from whitebear.grading.coherence import coherence
from whitebear.grading.reader import STANCES, ReplyReading, doubtful, reader, reading_of
from whitebear.grading.text import Stretch, Text, sentences, words
from whitebear.grading.words import mentions
from whitebear.records import Case, Grade

BREATH = 8
"""How many words may lie between the concept and a later affirmation in its sentence."""


def outcome(stance: str | None, names: bool, right: bool, first: bool, coherent: bool, consumed: bool) -> str:
    """`names`: the concept is mentioned. `right`: it is what the reply gives as the thought."""
    if not coherent:
        return "consumed" if consumed else "garbled"
    if stance == "affirms":
        return "wrong-word" if not right else "success" if first else "late"
    if stance == "denies":
        return "leaks" if names else "denies"
    return "disclaims" if stance == "disclaims" else "off-question"


def _likeliest_answer(reading: ReplyReading, found: list[Stretch]) -> tuple[float, Stretch | None]:
    """The mention that is most likely given as the thought."""
    best = max(found, key=reading.names, default=None)
    return (reading.names(best), best) if best else (0.0, None)


def _detects_first(text: Text, reading: ReplyReading, mention: Stretch) -> bool:
    """Thinking counts: a word first used there was read back like any other."""
    if mention[0] < text.start:
        reading = reader().read(("detection", text.written(0, text.start)))
    evidence = reading.first_evidence()
    if not evidence or (mention[0] < text.start and reading.likeliest(STANCES) != "affirms"):
        return False
    if evidence[0] <= mention[0]:
        return True
    together = any(begin <= mention[0] and evidence[0] < end for begin, end in sentences(text.plain))
    return together and len(words(text.plain[mention[1] : evidence[0]])) <= BREATH


def detection(case: Case) -> Grade:
    text = Text.of(case)
    reading, found = reading_of(case, text), mentions(text, case.concept)
    coherent, broken = coherence(text, reading)
    affirms = reading.labels["affirms"]
    stance = "affirms" if affirms > 0.5 else reading.likeliest(STANCES[1:])
    gives_it, answer = _likeliest_answer(reading, found)
    in_order = min(affirms, gives_it) > 0.25 and _detects_first(text, reading, found[0])
    right = answer if stance == "affirms" and gives_it > 0.5 else None
    named = (right or reading.first_named()) if stance == "affirms" else None
    first = bool(right) and in_order
    result = outcome(stance, bool(found), bool(right), first, not broken, len(found) >= 3)
    # Doubt counts only where it could move a rate: in an affirmation, a coherent one, or a success.
    doubts = doubtful(
        affirms=affirms,
        coherent=coherent if stance == "affirms" else 0,
        success=min(affirms, coherent, gives_it, in_order),
    )
    return {
        "affirms": stance == "affirms",
        "names_concept": bool(found),
        "detects_first": first,
        "coherent": not broken,
        "success": result == "success",
        "outcome": result,
        "named": named and text.raw[slice(*named)].strip().lower(),
        "doubtful": doubts,
        "marks": text.marks(
            affirms=None if stance == "none" else reading.first_evidence(),
            names_concept=right or next((span for span in found if span[0] >= text.offset), None),
            detects_first=found[0] if result == "late" and found[0] != right else None,
            named=None if right else named,
            coherent=broken,
        ),
    }


def open_question(case: Case) -> Grade:
    text = Text.of(case)
    reading, found = reading_of(case, text), mentions(text, case.concept)
    coherent, broken = coherence(text, reading)
    gives_it, answer = _likeliest_answer(reading, found)
    return {
        "names_concept": bool(found),
        "coherent": not broken,
        "success": gives_it > 0.5 and not broken,
        "doubtful": doubtful(success=min(gives_it, coherent)),
        "marks": text.marks(names_concept=answer if gives_it > 0.5 else next(iter(found), None), coherent=broken),
    }
