"""From a conversation to token ids and token spans, and from sampled ids back to text."""

import re
from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache
from typing import Any

from jinja2 import TemplateError

from whitebear.conversation import START, Conversation, Place, Turn
from whitebear.errors import InputError
from whitebear.records import Prompt

# Some templates print today's date, which would change every trial on a resume tomorrow.
DATE = datetime(2025, 1, 1)
SPEAKERS = {"system": "System", "user": "Human", "assistant": "Assistant"}
_NEXT_SPEAKER = re.compile(r"\n(?:Human|Assistant|System):")
_MARK = re.compile("\U0010fffd(\\d+)\U0010fffd")

Offsets = list[tuple[int, int]]


class Chat:
    """A tokenizer with its chat template. Without a template, a plain `Human:` / `Assistant:` transcript."""

    def __init__(self, tokenizer: Any, context: int | None = None, thinking: bool = False) -> None:
        if not tokenizer.is_fast:
            raise InputError(
                "this tokenizer gives no character offsets, so spans cannot be located. Use a fast one."
            )
        self.tokenizer, self.context, self.thinking = tokenizer, context, thinking
        self.templated = bool(tokenizer.chat_template)
        self.control = {
            id: token.content for id, token in tokenizer.added_tokens_decoder.items() if token.special
        }
        self.prompt = lru_cache(8192)(self._prompt)
        self.spellings = lru_cache(8192)(self._spellings)

    def render(self, turns: Sequence[Turn]) -> str:
        prefill = ""
        if turns[-1].role == "assistant":
            turns, prefill = turns[:-1], turns[-1].text
        if not self.templated:
            transcript = "".join(f"{SPEAKERS[turn.role]}: {turn.text}\n\n" for turn in turns)
            return f"{transcript}Assistant: {prefill}" if prefill else f"{transcript}Assistant:"
        return self._template(turns, reply=True) + prefill

    def _template(self, turns: Sequence[Turn], reply: bool) -> str:
        try:
            return self.tokenizer.apply_chat_template(
                [{"role": turn.role, "content": turn.text} for turn in turns],
                tokenize=False,
                add_generation_prompt=reply,
                enable_thinking=self.thinking,
                strftime_now=DATE.strftime,
            )
        except TemplateError as error:
            raise InputError(
                f"the model's chat template rejects this prompt: {error}. Change its turns."
            ) from error

    def _prompt(self, conversation: Conversation) -> Prompt:
        text = self.render(conversation.turns)
        # Turns that quote a control token must be found too, to keep it plain text.
        quoting = [
            ((index, 0), (index, len(turn.text)))
            for index, turn in enumerate(conversation.turns)
            if any(token in turn.text for token in self.control.values())
        ]
        edges = [place for span in conversation.spans for place in (span.start, span.end) if place]
        at = self._locate(conversation.turns, {*edges, *(place for pair in quoting for place in pair)}, text)
        ids, offsets = self._encode(text, [(at[start], at[end]) for start, end in quoting])
        spans = {}
        for span in conversation.spans:
            first = 0 if span.start == START else sum(end <= at[span.start] for _, end in offsets)
            last = sum(start < at[span.end] for start, _ in offsets) if span.end else None
            spans[span.name] = (first, last)
        ends = [0, *(end for _, end in offsets)]
        tokens = (text[ends[i] : ends[i + 1]] or self.control.get(id, "") for i, id in enumerate(ids))
        return Prompt(tuple(ids), tuple(tokens), spans)

    def _locate(self, turns: Sequence[Turn], places: set[Place], text: str) -> dict[Place, int]:
        """Render again with a mark at each place. A search for the span's text could land on another copy of it."""
        ordered, marked = sorted(places - {START}), list(turns)
        if not ordered:
            return {}
        for number, (index, offset) in reversed(list(enumerate(ordered))):
            turn = marked[index]
            marked[index] = Turn(
                turn.role, f"{turn.text[:offset]}\U0010fffd{number}\U0010fffd{turn.text[offset:]}"
            )
        parts = _MARK.split(self.render(marked))
        if "".join(parts[::2]) != text or len(parts[1::2]) != len(ordered):
            raise InputError("the model's chat template rewrites a turn that holds a span. Move the span.")
        return {ordered[int(parts[i])]: len("".join(parts[:i:2])) for i in range(1, len(parts), 2)}

    def _encode(self, text: str, plain: Offsets) -> tuple[list[int], Offsets]:
        encoded = self.tokenizer(
            text, add_special_tokens=not self.templated, return_offsets_mapping=True, verbose=False
        )
        ids: list[int] = []
        offsets: Offsets = []
        for id, (start, end) in zip(encoded["input_ids"], encoded["offset_mapping"], strict=True):
            pieces = [id]
            if id in self.control and any(start < b and end > a for a, b in plain):
                pieces = self._plain(text[start:end])
            # Some tokenizers leave spaces out of their offsets: a token also owns the gap before it.
            done = offsets[-1][1] if offsets else 0
            ids += pieces
            offsets += [(min(start, done), max(end, done))] * len(pieces)
        return ids, offsets

    def _plain(self, text: str) -> list[int]:
        return self.tokenizer(text, add_special_tokens=False, split_special_tokens=True)["input_ids"]

    def _spellings(self, answer: str) -> tuple[tuple[int, ...], ...]:
        """The ways to open a reply with `answer`, as token ids. None extends another, so they can be summed."""
        cases = {answer} if len(answer) == 1 else {answer, answer.lower(), answer[0].upper() + answer[1:]}
        # After a line break, so that the tokenizer adds no leading space of its own.
        anchor, found = self._plain("\n"), set()
        for text in (space + case for case in cases for space in ("", " ")):
            ids = self._plain("\n" + text)
            found.add(tuple(ids[len(anchor) :] if ids[: len(anchor)] == anchor else self._plain(text)))
        return tuple(sorted(a for a in found if not any(a != b and a[: len(b)] == b for b in found)))

    def end_of_turn(self) -> set[int]:
        """The tokenizer's end token, and the control token with which the template closes a reply."""
        found = {self.tokenizer.eos_token_id} - {None}
        if self.templated:
            after = self._template([Turn("user", "Hi"), Turn("assistant", "Zq")], reply=False).rpartition(
                "Zq"
            )[2]
            closing = self.tokenizer(after, add_special_tokens=False)["input_ids"]
            found |= set([id for id in closing if id in self.control][:1])
        return found

    def speaks_for_another(self, reply: Sequence[int]) -> bool:
        """A base model has no end of turn: it goes on to write the next speaker's line."""
        return not self.templated and bool(_NEXT_SPEAKER.search(self.tokenizer.decode(reply[-12:])))

    def text(self, prompt: Prompt, reply: Sequence[int]) -> tuple[str | None, str]:
        """The thinking, if there is any, and the answer."""
        text = self.tokenizer.decode(reply, clean_up_tokenization_spaces=False)
        if not self.templated:
            return None, _NEXT_SPEAKER.split(text)[0]
        if "".join(prompt.tokens[-8:]).rstrip().endswith("<think>") or text.lstrip().startswith("<think>"):
            thinking, _, answer = text.lstrip().removeprefix("<think>").partition("</think>")
            return thinking.strip(), answer.lstrip()
        return None, text

    def fit(self, prompt: Prompt, more: int) -> None:
        if self.context and len(prompt.ids) + more > self.context:
            raise InputError(
                f"a prompt of {len(prompt.ids):,} tokens and a reply of up to {more:,} do not fit this model's "
                f"context of {self.context:,}. Shorten the prompt or lower --max-tokens."
            )
