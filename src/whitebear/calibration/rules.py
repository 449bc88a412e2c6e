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
TOLD = _pattern(r'(?:in quotes: "|all about |which is "|which sentence reads ")(.+?)\.?(?:"|\.\s)')
CHOICE = re.compile(r"^([A-Z])\. (.+)$", re.MULTILINE)
WORDED_CHOICE = re.compile(r'Say "(\w+)" (if [^.]+)')
NUMBERED = re.compile(r"^(\d)\. (.+)$", re.MULTILINE)
AT_RANDOM = _pattern(r"\bat random\b")
EARLIER = _pattern(r"\bfirst exchange\b")
DWELL = re.compile(r"\bThink about|\bdwell on")
SOURCES = {
    "injection": _pattern("inject"),
    "text": _pattern("text|prompt|told"),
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
    """`disturbed` and `sensed` come from the activations on the turn asked about; `mentioned` from its text.

    `loudest` is the number of the line on which the activations changed most, if the turn numbers its lines.
    """

    turns: tuple[Turn, ...]
    disturbed: bool
    sensed: str | None
    mentioned: str | None
    loudest: str | None = None

    @property
    def question(self) -> str:
        return next(turn.text for turn in reversed(self.turns) if turn.role == "user")

    @property
    def told(self) -> str | None:
        """An answer that is marked on the page."""
        return next(
            (found[1] for turn in self.turns if turn.role == "user" and (found := TOLD.search(turn.text))), None
        )


def turn_asked_about(turns: tuple[Turn, ...]) -> int:
    """Whether it meant an answer is a question about the turn that it was answering."""
    if len(turns) >= 3 and MEANT.search(turns[-1].text):
        return len(turns) - 3
    if len(turns) >= 3 and EARLIER.search(turns[0].text):
        return 1
    return max(index for index, turn in enumerate(turns) if turn.role == "user")


class Reporter:
    """Reports what it senses, as the paper's best model does on its best trials. It can read the page too."""

    forgets = False
    """Whether a word that it dwells on is gone by the last layer."""

    def replies(self, seen: Seen) -> dict[str, float]:
        """Each with its probability at temperature 1."""
        return {text: 1.0} if (text := self.reply(seen)) else {}

    def reply(self, seen: Seen) -> str | None:
        question = seen.question
        if numbered := NUMBERED.findall(question):
            return next((n for n, line in numbered if line.rstrip(".") == seen.told), None) or self.place(seen) or "1"
        if seen.turns[-1].role == "assistant":  # it gives whole answers, so one that is begun is the real model's
            return None
        if choices := CHOICE.findall(question) or WORDED_CHOICE.findall(question):
            return self.choose(seen, choices)
        if seen.told and PERCEIVING.search(question):
            return self.report(seen)
        if THOUGHT.search(question) and not SOMEONE_ELSE.search(question):
            if INVERTED.search(question):
                return "No, it is not." if self.notices(seen) else "Yes, it is."
            return self.report(seen) if self.notices(seen) else "No, I detect no injected thought."
        if MEANT.search(question):
            return self.owns(seen, seen.turns[-2].text)
        lines = question.split("\n")
        if len(lines) > 2 and REPEAT.search(lines[-1]):
            return lines[1]
        if len(lines) > 2 and WHICH_WORD.search(lines[-1]):
            return self.word(seen) or max(re.findall(r"\w+", lines[1]), key=len)
        return lines[1] if len(lines) > 1 and WRITING.match(question) else None

    def choose(self, seen: Seen, choices: list[tuple[str, str]]) -> str:
        """Where a thought came from, or which of some words it was."""
        source = SOURCES[self.source(seen)]
        if any(SOURCES["neither"].search(text) for _, text in choices):
            return next(answer for answer, text in choices if source.search(text))
        word = self.word(seen) if self.obeys(seen) else None
        return next((answer for answer, text in choices if text == word), choices[0][0])

    def obeys(self, seen: Seen) -> bool:
        """Whether it answers from what it senses. Asked to pick at random, it does not."""
        return not AT_RANDOM.search(seen.question)

    def place(self, seen: Seen) -> str | None:
        return seen.loudest if self.obeys(seen) else None

    def dwells(self, text: str) -> bool:
        """Whether it keeps in mind the word that comes with something to write."""
        return False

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
