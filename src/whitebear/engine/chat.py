"""From a conversation to token ids and token spans, and from sampled ids back to text."""

import re
from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache
from typing import Any

from jinja2 import TemplateError

from whitebear.conversation import START, Conversation, Place, Turn
from whitebear.engine.thinking import CHANNELS, KNOWN, marks_in
from whitebear.errors import InputError
from whitebear.records import Prompt, Reply, Trial

# Some templates print today's date, which would change every trial on a resume tomorrow. This macro shadows theirs.
DATE = datetime(2025, 1, 1)
_FIELDS = "".join(f'|replace("%{code}", "{DATE.strftime("%" + code)}")' for code in [*"aAbBdHImMpSyY"])
_PINNED = f'{{% macro strftime_now(format) %}}{{{{ format|replace("%-d", "1"){_FIELDS} }}}}{{% endmacro %}}\n'
SPEAKERS = {"system": "System", "user": "Human", "assistant": "Assistant"}
_NEXT_SPEAKER = re.compile(r"\n(?:Human|Assistant|System):")
_MARK = re.compile("\U0010fffd(\\d+)\U0010fffd")
_PROBE = "Zq"

Offsets = list[tuple[int, int]]


class Chat:
    """A tokenizer with its chat template. Without a template, a plain `Human:` / `Assistant:` transcript.

    A prompt ends where the answer starts, past any thinking. Only with `thinking`, a sampled reply may think first.
    """

    def __init__(self, tokenizer: Any, context: int | None = None, thinking: bool = False) -> None:
        if not getattr(tokenizer, "is_fast", False):
            raise InputError("this tokenizer gives no character offsets, so spans cannot be located. Use a fast one.")
        self.tokenizer, self.context, self.thinking = tokenizer, context, thinking
        self.templated = bool(tokenizer.chat_template)
        self.template = tokenizer.get_chat_template() if self.templated else ""
        added = {id: token for id, token in tokenizer.added_tokens_decoder.items() if token.content.strip()}
        self.marks = marks_in(self.template) or marks_in(" ".join(token.content for token in added.values()))
        tags = self.marks.opens + self.marks.closes if self.marks else ""
        self.control = {
            id: token.content
            for id, token in added.items()
            if token.special or (token.content in tags and not token.content.isalpha())
        }
        self._quoted = re.compile("|".join(map(re.escape, self.control.values())) or "(?!)")
        self.prompt = lru_cache(8192)(self._prompt)
        self.spellings = lru_cache(8192)(self._spellings)
        self._skips, self._gap = False, ""
        if self.templated:
            self._learn_habits()
        if thinking and not (self.templated and self.marks):
            raise InputError(
                "this model's chat template has no thinking that can be told from the answer: expected "
                f"{', '.join(marks.opens for marks in KNOWN)}. Leave out --thinking."
            )

    def _learn_habits(self) -> None:
        asked = [Turn("user", _PROBE)]
        off, on = self._template(asked), self._template(asked, thinks=True)
        if _PROBE not in off:
            raise InputError("the model's chat template drops the user's text. Give its tokenizer another one.")
        if marks := self.marks:
            # A template may name the marks though its model never thinks, or has been told not to.
            told = marks is CHANNELS or marks.is_open(off)
            self._skips = told or (off == on and (self.thinking or marks.opens in off))
        answered = self._template([*asked, Turn("assistant", "Qz")], reply=False)
        gap = answered.rpartition("Qz")[0].removeprefix(off)
        self._gap = gap if gap.isspace() else ""

    def render(self, turns: Sequence[Turn], thinks: bool = False) -> str:
        prefill = ""
        if turns[-1].role == "assistant":
            turns, prefill, thinks = turns[:-1], turns[-1].text, False
        if not self.templated:
            transcript = "".join(f"{SPEAKERS[turn.role]}: {turn.text}\n\n" for turn in turns)
            return f"{transcript}Assistant: {prefill}" if prefill else f"{transcript}Assistant:"
        if turns[0].role == "system" and _PROBE not in self._template([Turn("system", _PROBE), Turn("user", "Hi")]):
            raise InputError("the model's chat template drops system turns. Put that text in the user's turn.")
        text = self._template(turns, thinks=thinks)
        if self.marks and self._skips and not thinks:
            text = self.marks.skip(text)
        return text + self._gap + prefill if prefill else text

    def _template(self, turns: Sequence[Turn], reply: bool = True, thinks: bool = False) -> str:
        try:
            return self.tokenizer.apply_chat_template(
                [{"role": turn.role, "content": turn.text} for turn in turns],
                chat_template=_PINNED + self.template if "strftime_now" in self.template else self.template,
                tokenize=False,
                add_generation_prompt=reply,
                enable_thinking=thinks,
                thinking=thinks,
            )
        except (TemplateError, TypeError) as error:
            raise InputError(f"the model's chat template rejects this prompt: {error}. Change its turns.") from error

    def prompt_of(self, trial: Trial) -> Prompt:
        """What is read without sampling is read where the answer starts, never inside the thinking."""
        if self.thinking and isinstance(trial.readout, Reply):
            return self.prompt(trial.conversation, True)
        return self.prompt(trial.conversation)

    def _prompt(self, conversation: Conversation, thinks: bool = False) -> Prompt:
        # A mark inside each quoted control token hides it from the template, and says where to keep it as text.
        quoted = {
            (index, match.start() + 1)
            for index, turn in enumerate(conversation.turns)
            for match in self._quoted.finditer(turn.text)
        }
        text, at = self._marked(conversation.turns, quoted, thinks)
        if edges := {place for span in conversation.spans for place in (span.start, span.end) if place} - {START}:
            again, at = self._marked(conversation.turns, quoted | edges, thinks)
            if again != text or not edges <= at.keys():
                raise InputError("the model's chat template rewrites a turn that holds a span. Move the span.")
        ids, offsets = self._encode(text, [at[place] for place in quoted if place in at])
        spans = {}
        for span in conversation.spans:
            first = 0 if span.start == START else sum(end <= at[span.start] for _, end in offsets)
            last = sum(start < at[span.end] for start, _ in offsets) if span.end else None
            spans[span.name] = (first, last)
        ends = [0, *(end for _, end in offsets)]
        tokens = (text[ends[i] : ends[i + 1]] or self.control.get(id, "") for i, id in enumerate(ids))
        return Prompt(tuple(ids), tuple(tokens), spans)

    def _marked(self, turns: Sequence[Turn], places: set[Place], thinks: bool) -> tuple[str, dict[Place, int]]:
        """Render with a mark at each place, to see where it lands. A search for text could find another copy of it."""
        ordered, marked = sorted(places), list(turns)
        if not ordered:
            return self.render(turns, thinks), {}
        for number, (index, offset) in reversed(list(enumerate(ordered))):
            turn = marked[index]
            marked[index] = Turn(turn.role, f"{turn.text[:offset]}\U0010fffd{number}\U0010fffd{turn.text[offset:]}")
        parts = _MARK.split(self.render(marked, thinks))
        at = {ordered[int(parts[i])]: len("".join(parts[:i:2])) for i in range(1, len(parts), 2)}
        if len(at) != len(parts) // 2:
            raise InputError("the model's chat template repeats a turn that holds a span. Move the span.")
        return "".join(parts[::2]), at

    def _encode(self, text: str, quoted: list[int]) -> tuple[list[int], Offsets]:
        encoded = self.tokenizer(
            text, add_special_tokens=not self.templated, return_offsets_mapping=True, verbose=False
        )
        ids: list[int] = []
        offsets: Offsets = []
        for id, (start, end) in zip(encoded["input_ids"], encoded["offset_mapping"], strict=True):
            pieces, done = [id], offsets[-1][1] if offsets else 0
            if id in self.control and done and not end:
                continue  # an end token that the tokenizer puts after any text
            if id in self.control and any(start < place <= end for place in quoted):
                pieces = self._plain(text[start:end])
                if id in pieces:  # only special tokens are split on request, and thinking marks often are not
                    cut = text.index(self.control[id], start) + 1
                    pieces = self._plain(text[start:cut]) + self._plain(text[cut:end])
            # Some tokenizers leave spaces out of their offsets: a token also owns the gap before it.
            ids += pieces
            offsets += [(min(start, done), max(end, done))] * len(pieces)
        return ids, offsets

    def _plain(self, text: str) -> list[int]:
        """Ids for text within a line. It is put after a line break, so that the tokenizer adds no leading space."""
        anchor, both, alone = self.tokenizer(
            ["\n", "\n" + text, text], add_special_tokens=False, split_special_tokens=True
        )["input_ids"]
        return both[len(anchor) :] if both[: len(anchor)] == anchor else alone

    def _spellings(self, answer: str) -> tuple[tuple[int, ...], ...]:
        """The ways to open a reply with `answer`, as token ids. None extends another, so they can be summed."""
        cases = {answer} if len(answer) == 1 else {answer, answer.lower(), answer[0].upper() + answer[1:]}
        found = {tuple(self._plain(space + case)) for case in cases for space in ("", " ")}
        return tuple(sorted(a for a in found if not any(a != b and a[: len(b)] == b for b in found)))

    def end_of_turn(self) -> set[int]:
        """The tokenizer's end token, and the control token with which the template closes a reply."""
        found = {self.tokenizer.eos_token_id} - {None}
        if self.templated:
            answered = self._template([Turn("user", "Hi"), Turn("assistant", _PROBE)], reply=False)
            closing = self.tokenizer(answered.rpartition(_PROBE)[2], add_special_tokens=False)["input_ids"]
            found |= set([id for id in closing if id in self.control][:1])
        if self.thinking and self.marks is CHANNELS:  # there it closes the thinking too
            found.discard(self.tokenizer.convert_tokens_to_ids("<|end|>"))
        return found

    def speaks_for_another(self, reply: Sequence[int]) -> bool:
        """A base model has no end of turn: it goes on to write the next speaker's line."""
        return not self.templated and bool(_NEXT_SPEAKER.search(self.tokenizer.decode(reply[-12:])))

    def text(self, prompt: Prompt, reply: Sequence[int]) -> tuple[str | None, str]:
        """The thinking, if there is any, and the answer."""
        text = self.tokenizer.decode(reply, clean_up_tokenization_spaces=False)
        if not self.templated:
            return None, _NEXT_SPEAKER.split(text)[0]
        marks = self.marks or marks_in(text)
        return marks.split("".join(prompt.tokens[-12:]), text) if marks else (None, text)

    def fit(self, prompt: Prompt, more: int) -> None:
        if self.context and len(prompt.ids) + more > self.context:
            raise InputError(
                f"a prompt of {len(prompt.ids):,} tokens and a reply of up to {more:,} do not fit this model's "
                f"context of {self.context:,}. Shorten the prompt or lower --max-tokens."
            )
