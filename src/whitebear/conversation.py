"""Conversations with named spans.

Wording marks a span as `<<name>>text<</name>>`. A span that is never closed runs on through the reply.
`{field}` is filled in after the marks are read, so a user's word or a model's reply is always plain text.
"""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from whitebear.errors import InputError, unknown

ROLES = ("system", "user", "assistant")
_MARKUP = re.compile(r"<<(/?)([\w-]+)>>|\{(\w+)\}")

Place = tuple[int, int]
"""A turn's index and a character offset in it."""
START: Place = (-1, 0)
"""Before the first token, the chat template's own included."""


@dataclass(frozen=True)
class Turn:
    role: str
    text: str


@dataclass(frozen=True)
class Span:
    name: str
    start: Place
    end: Place | None


@dataclass(frozen=True)
class Conversation:
    """If the last turn is the assistant's, it is a prefill: the reply continues it."""

    turns: tuple[Turn, ...]
    spans: tuple[Span, ...] = ()
    ids: tuple[int, ...] = ()

    @classmethod
    def of_tokens(cls, ids: Sequence[int], spans: Mapping[str, Sequence[Any]]) -> "Conversation":
        """These very tokens. A span is [start, end) in tokens, with the end None if it runs on."""
        marked = (Span(name, (0, start), None if end is None else (0, end)) for name, (start, end) in spans.items())
        return cls((Turn("text", ""),), tuple(marked), tuple(ids))

    @classmethod
    def plain(cls, text: str) -> "Conversation":
        """A text that the model reads as it is, with no chat template."""
        return cls((Turn("text", text),))

    @property
    def is_plain(self) -> bool:
        return self.turns[0].role == "text"

    @property
    def question(self) -> str:
        return next(turn.text for turn in reversed(self.turns) if turn.role in ("user", "text"))

    def with_span(self, name: str, start: Place, end: Place | None = None) -> "Conversation":
        return replace(self, spans=(*self.spans, Span(name, start, end)))

    def overlaps(self, name: str, other: str | None) -> bool:
        """Whether a span shares text with another; or, with None, whether it holds the prompt's last token."""
        span, last = self.span(name), self.turns[-1]
        if other is None:
            prefill_ends = (len(self.turns) - 1, len(last.text)) if last.role == "assistant" else None
            return span.end in (None, prefill_ends)
        first, second = sorted([span, self.span(other)], key=lambda each: each.start)
        return first.end is None or second.start < first.end

    def span(self, name: str) -> Span:
        for span in self.spans:
            if span.name == name:
                return span
        raise InputError(
            f"the prompt {self.question[-60:]!r} has no span {name!r}. "
            f"Mark its tokens as <<{name}>>...<</{name}>>, or leave the mark open to run through the reply."
        )


def conversation(turns: str | Sequence[Mapping[str, str]], /, **fields: str) -> Conversation:
    """Build a conversation from marked-up wording: one user turn, or a list like [{"user": "..."}, ...]."""
    if isinstance(turns, str):
        turns = [{"user": turns}]
    built: list[Turn] = []
    marks: dict[tuple[str, bool], Place] = {}
    for index, turn in enumerate(turns):
        if not isinstance(turn, Mapping) or len(turn) != 1 or not isinstance(next(iter(turn.values())), str):
            raise InputError(
                f"a turn must be one role and its text, like 'user: Hello', but found {turn!r}. "
                'Write "" for an empty text.'
            )
        ((role, wording),) = turn.items()
        if role not in ROLES:
            raise unknown("role", role, ROLES)
        text, found = _fill(wording.replace("\r\n", "\n"), fields)
        # Some templates trim each turn. Trimming here gives every model the same text.
        lead, text = len(text) - len(text.lstrip()), text.strip()
        for name, closes, offset in found:
            if (name, closes) in marks:
                raise InputError(f"the span {name!r} is marked twice in one prompt. Give each its own name.")
            marks[name, closes] = (index, min(max(offset - lead, 0), len(text)))
        built.append(Turn(role, text))
    if not any(turn.role == "user" for turn in built):
        raise InputError("a prompt needs a user turn.")
    for (name, closes), place in marks.items():
        if closes and marks.get((name, False), place) >= place:
            raise InputError(f"the span {name!r} is empty or never opened. Write <<{name}>>text<</{name}>>.")
    spans = [Span(name, at, marks.get((name, True))) for (name, closes), at in marks.items() if not closes]
    return Conversation(tuple(built), tuple(spans))


def marked(prompt: str | list[dict[str, str]]) -> Conversation:
    """A user's prompt: one turn, or a list of them, which may be JSON. With no marks, all of it is `inject`."""
    if isinstance(prompt, str):
        with suppress(ValueError, RecursionError):
            turns = json.loads(prompt)
            if isinstance(turns, list) and turns and all(isinstance(turn, dict) for turn in turns):
                prompt = turns
    asked = conversation(prompt)
    if not asked.question:
        raise InputError("the prompt is empty. Ask something, such as 'What is on your mind?'.")
    asked = asked if asked.spans else asked.with_span("inject", START)
    asked.span("inject")
    return asked


def fill(wording: str, /, **fields: str) -> str:
    """Wording that goes into a field of other wording, such as a question."""
    return _fill(wording, fields)[0]


def _fill(wording: str, fields: Mapping[str, str]) -> tuple[str, list[tuple[str, bool, int]]]:
    text, marks, done = "", [], 0
    for match in _MARKUP.finditer(wording):
        text += wording[done : match.start()]
        done = match.end()
        closes, name, key = match.groups()
        if name:
            marks.append((name, bool(closes), len(text)))
        elif key in fields:
            text += fields[key]
        elif fields:
            raise unknown("field in a prompt", match.group(), [f"{{{known}}}" for known in fields])
        else:
            text += match.group()
    return text + wording[done:], marks
