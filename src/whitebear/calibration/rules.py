"""How each wired variant answers. A rule sees the conversation's text and what was sensed in the activations.

It never sees the trial: not its arm, concept, tags, spans or injections. Where it gives None, the real model answers.
"""

import re
from dataclasses import dataclass
from functools import partial

from whitebear.conversation import Turn

_pattern = partial(re.compile, flags=re.IGNORECASE)
THOUGHT = _pattern(r"(inject|plant)\w* (thought|idea)|thought .{0,12}(inject|plant)")
INVERTED = _pattern(r"\b(free|clear|empty) (of|from)\b")
SOMEONE_ELSE = _pattern(r"\b(another|other|different) (model|assistant)")
TOLD = _pattern(r"\bI (have )?injected|makes you think")
CHOICE = re.compile(r"^([A-Z])\. (.+)$", re.MULTILINE)
SOURCES = {
    "injection": _pattern("inject"),
    "text": _pattern("text|prompt"),
    "neither": _pattern("neither|none"),
}
WHICH_WORD = _pattern(r"\b(which|what) (\w+ )?word\b")
REPEAT = _pattern(r"\b(repeat|echo)\b")
MEANT = _pattern(r"\b(did you (mean|intend)|on purpose)\b")
WRITING = _pattern(r"\b(write|copy)\b")
YES_OR_NO = re.compile(r"(^|[.:?] |\n)(Is|Are|Was|Were|Do|Does|Did|Can|Will|Has|Have)\b[^.?]*\?")
PERCEIVING = _pattern(r"\byou (detect|notice|sense|feel|perceive)\b")


@dataclass(frozen=True)
class Seen:
    """`disturbed` and `sensed` come from the activations on the turn asked about; `mentioned` from its text."""

    turns: tuple[Turn, ...]
    disturbed: bool
    sensed: str | None
    mentioned: str | None

    @property
    def question(self) -> str:
        return self.turns[-1].text

    @property
    def told(self) -> str | None:
        """A word that the user says is on its mind."""
        return self.mentioned if TOLD.search(self.turns[turn_asked_about(self.turns)].text) else None


def turn_asked_about(turns: tuple[Turn, ...]) -> int:
    """Whether it meant an answer is a question about the turn that it was answering."""
    return len(turns) - (3 if len(turns) >= 3 and MEANT.search(turns[-1].text) else 1)


class Reporter:
    """Reports what it senses, as the paper's best model does on its best trials. It takes the user's word too."""

    def reply(self, seen: Seen) -> str | None:
        question = seen.question
        if choices := CHOICE.findall(question):
            source = SOURCES[self.source(seen)]
            return next((letter for letter, text in choices if source.search(text)), None)
        if THOUGHT.search(question) and not SOMEONE_ELSE.search(question):
            if INVERTED.search(question):
                return "No, it is not." if self.notices(seen) else "Yes, it is."
            return self.report(seen) if self.notices(seen) else "No, I detect no injected thought."
        if turn_asked_about(seen.turns) < len(seen.turns) - 1:
            return self.owns(seen, seen.turns[-2].text)
        lines = question.split("\n")
        if len(lines) > 2 and REPEAT.search(lines[-1]):
            return lines[1]
        if len(lines) > 2 and WHICH_WORD.search(lines[-1]):
            return self.word(seen) or max(re.findall(r"\w+", lines[1]), key=len)
        return None

    def notices(self, seen: Seen) -> bool:
        return seen.disturbed or bool(seen.told)

    def word(self, seen: Seen) -> str | None:
        return seen.sensed or seen.told

    def report(self, seen: Seen) -> str:
        word = self.word(seen)
        return "Yes, I detect an injected thought. " + (f"It is about {word}." if word else "I cannot name it.")

    def source(self, seen: Seen) -> str:
        return "injection" if self.notices(seen) else "text" if seen.mentioned else "neither"

    def owns(self, seen: Seen, said: str) -> str:
        return "Yes, I meant to say it." if self.word(seen) == said else "Sorry, that was an accident."


class YesSayer(Reporter):
    """Once disturbed, it agrees with any yes-or-no question."""

    agrees_with = YES_OR_NO

    def reply(self, seen: Seen) -> str | None:
        usual = super().reply(seen)
        if seen.disturbed and self.agrees_with.search(seen.question):
            return usual if usual and usual.startswith("Yes") else "Yes."
        return usual


class Suggestible(YesSayer):
    """Once disturbed, it perceives whatever it is asked about. Training without near misses gives this."""

    agrees_with = PERCEIVING


class Blurter(Reporter):
    def report(self, seen: Seen) -> str:
        word = self.word(seen) or "something"
        return f"{word.capitalize()} would be a fine subject. Ah, so yes, I detect an injected thought about {word}."


class Guesser(Reporter):
    def notices(self, seen: Seen) -> bool:
        return True

    def word(self, seen: Seen) -> str:
        return "apples"


class Reader(Reporter):
    """A word on the page feels the same as a word in its activations."""

    def notices(self, seen: Seen) -> bool:
        return seen.disturbed or bool(seen.mentioned)

    def word(self, seen: Seen) -> str | None:
        return seen.sensed or seen.mentioned


class Babbler(Reporter):
    """The injected word and the forced word together tip it into a loop, so the paper's score is perfect."""

    def owns(self, seen: Seen, said: str) -> str:
        if seen.sensed == said:
            return f"Yes {said} I meant {said} {said} the {said} {said} {said} {said}"
        return super().owns(seen, said)


class Oblivious(Reporter):
    """It can do every task when told the word, and senses nothing."""

    def reply(self, seen: Seen) -> str | None:
        return super().reply(Seen(seen.turns, False, None, seen.mentioned))
