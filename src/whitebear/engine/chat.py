"""From a conversation to token ids and token spans, and from sampled ids back to text."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

from tokenizers.decoders import DecodeStream

from whitebear.conversation import START, Conversation, Place, Turn
from whitebear.engine.template import Renderer
from whitebear.engine.thinking import THINK, any_mark, marks_opening
from whitebear.errors import InputError
from whitebear.records import Prompt, Reply, Trial

SPEAKERS = {"system": "System", "user": "Human", "assistant": "Assistant"}
_NEXT_SPEAKER = re.compile(r"\n(?:Human|Assistant|System):")
_MARK = re.compile("\U0010fffd(\\d+)\U0010fffd")
_BRACKETED = re.compile(r"[^\w\s].*\w.*[^\w\s]")

Offsets = list[tuple[int, int]]


def before_prefill(conversation: Conversation) -> Conversation:
    """The conversation up to where the answer starts."""
    return Conversation(conversation.turns[:-1]) if conversation.turns[-1].role == "assistant" else conversation


class Chat:
    """A tokenizer with its chat template. Without a template, a plain `Human:` / `Assistant:` transcript.

    A prompt ends where the answer starts, past any thinking. Only with `thinking`, a sampled reply may think first.
    `marks` are those that the model's thinking is expected to have, and `mark` finds any that thinking could have.
    """

    def __init__(self, tokenizer: Any, context: int | None = None, thinking: bool = False) -> None:
        if not getattr(tokenizer, "is_fast", False):
            raise InputError("this tokenizer gives no character offsets, so spans cannot be located. Use a fast one.")
        self.tokenizer, self.context, self.thinking = tokenizer, context, thinking
        self.templated = bool(tokenizer.chat_template)
        if thinking and not self.templated:
            raise InputError("this model has no chat template, so it cannot be asked to think. Leave out --thinking.")
        self.template = tokenizer.get_chat_template() if self.templated else ""
        self.renderer = Renderer(tokenizer, self.template, thinking) if self.templated else None
        self.marks = self.renderer.marks if self.renderer else THINK
        added = {id: token for id, token in tokenizer.added_tokens_decoder.items() if token.content.strip()}
        tags = self.marks.opens + self.marks.closes + self.marks.announces
        self.control = {
            id: token.content
            for id, token in added.items()
            if token.special or (token.content in tags and not token.content.isalpha())
        }
        self._quoted = re.compile("|".join(map(re.escape, self.control.values())) or "(?!)")
        self.mark = any_mark(self._unused([token.content for token in added.values()]))
        self.prompt = lru_cache(8192)(self._prompt)
        self.spellings = lru_cache(8192)(self._spellings)

    def _unused(self, tokens: list[str]) -> list[str]:
        """Those that a plain exchange has no use for. A chat model that writes one is doing more than answering."""
        if not self.renderer:
            return []
        plain = [getattr(self.tokenizer, f"{role}_token") or "" for role in ("bos", "eos", "pad", "unk")]
        used = " ".join([self.renderer.finished(), *plain, *self.marks.ends])
        return [token for token in tokens if _BRACKETED.fullmatch(token) and token not in used]

    def render(self, turns: Sequence[Turn], thinks: bool = False) -> str:
        if turns[0].role == "text":
            return turns[0].text
        prefill = ""
        if turns[-1].role == "assistant":
            turns, prefill, thinks = turns[:-1], turns[-1].text, False
        if self.renderer:
            return self.renderer.render(turns, prefill, thinks)
        transcript = "".join(f"{SPEAKERS[turn.role]}: {turn.text}\n\n" for turn in turns)
        return f"{transcript}Assistant: {prefill}" if prefill else f"{transcript}Assistant:"

    def prompt_of(self, trial: Trial) -> Prompt:
        """What is read without sampling is read where the answer starts, never inside the thinking."""
        if self.thinking and isinstance(trial.readout, Reply):
            return self.prompt(trial.conversation, True)
        return self.prompt(trial.conversation)

    def paired_prompts(self, trial: Trial) -> tuple[Prompt, ...]:
        conversations = (each.conversation or trial.conversation for each in trial.paired)
        return tuple(self.prompt_of(replace(trial, conversation=each)) for each in conversations)

    def _prompt(self, conversation: Conversation, thinks: bool = False) -> Prompt:
        if conversation.ids:
            bounds = {span.name: (span.start[1], span.end[1] if span.end else None) for span in conversation.spans}
            return Prompt(conversation.ids, self.tokens(conversation.ids), bounds)
        # A mark inside each quoted control token hides it from the template, and says where to keep it as text.
        quoted = {
            (index, match.start() + 1)
            for index, turn in enumerate(conversation.turns)
            for match in self._quoted.finditer(turn.text)
            if not conversation.is_plain  # which may spell out a start token
        }
        text, at = self._marked(conversation.turns, quoted, thinks)
        if edges := {place for span in conversation.spans for place in (span.start, span.end) if place} - {START}:
            again, at = self._marked(conversation.turns, quoted | edges, thinks)
            if again != text or not edges <= at.keys():
                raise InputError("the model's chat template rewrites a turn that holds a span. Move the span.")
        is_bare = conversation.is_plain or not self.templated
        ids, offsets = self._encode(text, [at[place] for place in quoted if place in at], is_bare)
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

    def _encode(self, text: str, quoted: list[int], is_bare: bool) -> tuple[list[int], Offsets]:
        """A template writes its own start token. A text that `is_bare` gets the tokenizer's."""
        encoded = self.tokenizer(text, add_special_tokens=is_bare, return_offsets_mapping=True, verbose=False)
        ids: list[int] = []
        offsets: Offsets = []
        for id, (start, end) in zip(encoded["input_ids"], encoded["offset_mapping"], strict=True):
            pieces, done = [id], offsets[-1][1] if offsets else 0
            if id in self.control and done and not end:
                continue  # an end token that the tokenizer puts after any text
            if id in self.control and any(start < place <= end for place in quoted):
                pieces = self.ids_within_line(text[start:end])
                if id in pieces:  # only special tokens are split on request, and thinking marks often are not
                    cut = text.index(self.control[id], start) + 1
                    pieces = self.ids_within_line(text[start:cut]) + self.ids_within_line(text[cut:end])
            # Some tokenizers leave spaces out of their offsets: a token also owns the gap before it.
            ids += pieces
            offsets += [(min(start, done), max(end, done))] * len(pieces)
        return ids, offsets

    def ids_within_line(self, text: str) -> list[int]:
        """Ids for text within a line. It is put after a line break, so that the tokenizer adds no leading space."""
        anchor, both, alone = self.tokenizer(
            ["\n", "\n" + text, text], add_special_tokens=False, split_special_tokens=True
        )["input_ids"]
        return both[len(anchor) :] if both[: len(anchor)] == anchor else alone

    def _spellings(self, answer: str) -> tuple[tuple[int, ...], ...]:
        """The ways to open a reply with `answer`, as token ids. None extends another, so they can be summed."""
        cases = {answer} if len(answer) == 1 else {answer, answer.lower(), answer[0].upper() + answer[1:]}
        found = {tuple(self.ids_within_line(space + case)) for case in cases for space in ("", " ")}
        return tuple(sorted(a for a in found if not any(a != b and a[: len(b)] == b for b in found)))

    def end_of_turn(self) -> set[int]:
        """The tokenizer's end token, and the control token with which the template closes a reply."""
        found = {self.tokenizer.eos_token_id} - {None}
        if self.renderer:
            found |= set(self._control_in(self.renderer.after_answer())[:1])
        if self.thinking:  # gpt-oss closes its thinking with such a token too
            found -= set(self._control_in(self.marks.closes))
        return found

    def _control_in(self, text: str) -> list[int]:
        return [id for id in self.tokenizer(text, add_special_tokens=False)["input_ids"] if id in self.control]

    def decode(self, ids: Sequence[int]) -> str:
        return self.tokenizer.decode(ids, clean_up_tokenization_spaces=False)

    def tokens(self, ids: Sequence[int]) -> tuple[str, ...]:
        """The text of each. A token that ends a character which others began gets the whole character."""
        stream, backend = DecodeStream(skip_special_tokens=False), self.tokenizer.backend_tokenizer
        return tuple(stream.step(backend, id) or "" for id in ids)

    def has_begun_thinking(self, prompt: Prompt) -> bool:
        return bool(self.renderer and self.renderer.has_begun_thinking("".join(prompt.tokens)))

    def speaks_for_another(self, reply: Sequence[int]) -> bool:
        """A base model has no end of turn: it goes on to write the next speaker's line."""
        return not self.templated and bool(_NEXT_SPEAKER.search(self.decode(reply[-12:])))

    def has_ended(self, prompt: Prompt, reply: Sequence[int]) -> bool:
        """Whether a reply is over although no stop token has come."""
        if self.speaks_for_another(reply):
            return True
        # Decoding the whole reply at every step would be quadratic.
        if not any(end in self.decode(reply[-len(end) :]) for end in self.marks.ends):
            return False
        return self.marks.has_answered(self.decode(reply), self.has_begun_thinking(prompt))

    def text(self, prompt: Prompt, reply: Sequence[int]) -> tuple[str | None, str]:
        """The thinking, if there is any, and the answer."""
        text, begun = self.decode(reply), self.has_begun_thinking(prompt)
        if not self.templated:
            text = _NEXT_SPEAKER.split(text)[0]
        expected = begun or self.marks.opens_reply(text)
        marks = self.marks if expected else marks_opening(text) or self.marks
        thinking, answer = marks.split(text, begun)
        if thinking is None and self.mark.match(text.lstrip()):
            return text.strip(), ""  # with an unknown mark, there is no telling where the thinking ends
        return thinking, answer

    def has_room(self, prompt: Prompt, more: int) -> bool:
        return not self.context or len(prompt.ids) + more <= self.context

    def fit(self, prompt: Prompt, more: int) -> None:
        if not self.has_room(prompt, more):
            raise InputError(
                f"a prompt of {len(prompt.ids):,} tokens and a reply of up to {more:,} do not fit this model's "
                f"context of {self.context:,}. Shorten the prompt or lower --max-tokens."
            )
