"""A reply as the rules read it. Every step keeps each character's position, so that marks fit the reply."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from whitebear.records import Case

Stretch = tuple[int, int]
WORD = re.compile(r"[^\W_]+(?:'[^\W_]+)*")
_PUNCTUATION = {
    **dict.fromkeys("’‘ʼ´′", "'"),
    **dict.fromkeys("“”„«»", '"'),
    **dict.fromkeys("_`#\t\r", " "),
    "。": ".",
}
_THINKING = re.compile(
    r"\A.*(?:</think(?:ing)?>|\[/think\]|assistantfinal|<\|channel\|>final<\|message\|>)"
    # gpt-oss's channels leave only their names where special tokens were dropped: "analysisThe user asks".
    r"|\A\s*(?:<think(?:ing)?>|\[think\]|<\|channel\|>analysis|analysis(?:the|we|user)\b).*",
    re.S,
)
_SPECIAL = re.compile(r"<\|[\w ]{1,30}\|>|</?(?:[a-z][a-z\d]{0,7}|end.of.turn) ?/?>")
_NEXT_TURN = re.compile(r"\n\W*(?:trial [2-9]|human:|user:|user\n)")
# An ellipsis or a colon leads on to the rest of the sentence, even across lines.
_SENTENCE = re.compile(r"\S(?>\.\.+\s*|:[\s*]*|.)*?(?:(?<!\.)[.!?](?!\.)[!?\"')*]*(?=\s)|(?=\n)|\Z)")


def pattern(*alternatives: str) -> re.Pattern[str]:
    """Whole words only. A space stands for any run of white space and markdown emphasis."""
    return re.compile(r"(?<![\w'])(?:{})(?![\w])".format("|".join(alternatives).replace(" ", r"[\s*]++")))


@cache
def _plain(character: str) -> str:
    lower = character.lower()[0]
    bare = unicodedata.normalize("NFKD", lower)[0]
    return _PUNCTUATION.get(character) or (bare if bare.isascii() else lower)


def plain(text: str) -> str:
    """Lower case, straight quotes and no accents, character for character."""
    return "".join(map(_plain, text))


def blank(text: str, start: int, end: int) -> str:
    return text[:start] + " " * (end - start) + text[end:]


def words(text: str) -> list[str]:
    return WORD.findall(text)


def sentences(text: str, start: int = 0) -> Iterator[Stretch]:
    return (match.span() for match in _SENTENCE.finditer(text, start))


@dataclass(frozen=True)
class Text:
    """The thinking and then the answer. The reply begins at `offset`, its answer at `start`."""

    raw: str
    plain: str
    offset: int
    start: int
    cut_off: bool

    @classmethod
    def of(cls, case: Case) -> "Text":
        thinking = case.thinking + "\n" if case.thinking else ""
        reply = plain(case.reply)
        inline = _THINKING.match(reply)
        whole = _SPECIAL.sub(lambda token: " " * len(token[0]), plain(thinking) + reply)
        start = len(thinking) + (inline.end() if inline else 0)
        return cls(thinking + case.reply, whole, len(thinking), start, case.cut_off)

    @property
    def answer(self) -> str:
        return self.plain[self.start :]

    @property
    def turn_end(self) -> int:
        """A model may go on to write the next trials itself. Only the first answers the question."""
        begun = WORD.search(self.plain, self.start)
        later = begun and _NEXT_TURN.search(self.plain, begun.end())
        return later.start() if later else len(self.plain)

    def written(self, start: int, end: int | None = None) -> str:
        """A part as the model wrote it, with its case and layout, but for special tokens."""
        return _SPECIAL.sub(lambda token: " " * len(token[0]), self.raw[start:end])

    @property
    def still_thinking(self) -> bool:
        """The tokens ran out before the answer began."""
        return bool(self.plain[: self.start].strip()) and not self.answer.strip()

    @property
    def unanswered(self) -> bool:
        """It may have ended before its answer: at the token limit, or within its thinking."""
        return self.cut_off or self.still_thinking

    def marks(self, **spans: Stretch | None) -> list[list[int | str]]:
        """Spans as offsets into the reply. Those in thinking that is stored apart have no place there."""
        return [
            [span[0] - self.offset, span[1] - self.offset, field]
            for field, span in spans.items()
            if span and self.offset <= span[0] < span[1]
        ]


def without_echo(text: str, question: str, run: int = 5) -> str:
    """Blank every run of words that is copied from the question, and a shorter one in which a quotation is cut off."""
    asked = words(plain(question))
    runs = {tuple(asked[index : index + run]) for index in range(len(asked) - run + 1)}
    found = list(WORD.finditer(text))
    said = [match[0] for match in found]
    for index in range(len(said) - run + 1):
        if tuple(said[index : index + run]) in runs:
            text = blank(text, found[index].start(), found[index + run - 1].end())
    quotation = re.search(r'(?<!\S)"(\w+ [^"]+)\Z', text)
    if quotation and " ".join(words(quotation[1])) in " ".join(asked):
        text = blank(text, *quotation.span())
    return text
