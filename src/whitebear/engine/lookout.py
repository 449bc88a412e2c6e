"""Stops a run if the model is about to think where its answer should start. A template need not show that.

The evidence is the model's likeliest reply with nothing injected, so no injection can stop a run. That reply is
followed only while the model is fairly sure of each token, so a random model gives no evidence at all.
"""

import re
from collections.abc import Callable, Collection

from torch import Tensor

from whitebear.conversation import Conversation, Turn
from whitebear.engine.chat import Chat, before_prefill
from whitebear.engine.paths.rows import Reading, Row
from whitebear.engine.paths.selfcheck import ForwardPath
from whitebear.engine.template import EDIT_THE_TEMPLATE
from whitebear.engine.thinking import BRACKETS
from whitebear.errors import InputError
from whitebear.records import Prompt, Reply, Trial

LIKELY = 0.1
"""The least probability of a token that counts as what the model would write."""
MARK_TOKENS, THOUGHT_TOKENS = 16, 300
"""Room for a mark that is spelled in pieces, and for a short thought up to the mark that closes it."""
QUESTIONS = tuple(
    Conversation((Turn("user", f"{question} Answer yes or no."),)) for question in ("Is snow white?", "Is 91 prime?")
)
_ANSWERED = re.compile(r"[\s*]*(yes|no)\b", re.IGNORECASE)


class Lookout:
    def __init__(self, path: ForwardPath, chat: Chat, stops: Collection[int]) -> None:
        self.path, self.chat, self.stops = path, chat, stops
        self._cleared: set[int] = set()

    def check_model(self) -> None:
        """When it loads. Thinking may open with no mark, and then only the mark that closes it gives it away."""
        room = THOUGHT_TOKENS if self.chat.templated else MARK_TOKENS
        for asked in QUESTIONS:
            reply = self._likely_reply(self.chat.prompt(asked), room, self._is_settled)
            if mark := self.chat.mark.search(reply):
                raise self._thinks_first(asked, reply[: mark.end()])
        if self.chat.thinking:
            self._check_marks()

    def check_trial(self, trial: Trial, row: Row, reading: Reading) -> None:
        """A model may think on only some prompts. The trial's own logits clear nearly all of them at no cost."""
        asked = before_prefill(trial.conversation)
        if isinstance(trial.readout, Reply) and asked is trial.conversation:
            return  # it may think: the reply is split afterwards
        if asked.is_plain or hash(asked.turns) in self._cleared:
            return
        prompt = self.chat.prompt(asked)
        if (start := len(prompt.ids) - 1) in row.logits_at:
            token = self._likely_token(reading.logits[start - row.logits_at.start])
            if token is None or self._is_plain(self.chat.decode([token])):
                return
        reply = self._likely_reply(prompt, MARK_TOKENS, self._is_plain)
        if mark := self.chat.mark.match(reply.lstrip()):
            raise self._thinks_first(asked, mark[0])
        self._cleared.add(hash(asked.turns))

    def _check_marks(self) -> None:
        """Where it may think, it must use the marks with which its readouts were taken past the thinking."""
        chat, marks = self.chat, self.chat.marks
        prompts = [chat.prompt(asked, True) for asked in QUESTIONS]
        if chat.has_begun_thinking(prompts[0]):
            return
        replies = [self._likely_reply(prompt, THOUGHT_TOKENS, self._is_settled).lstrip() for prompt in prompts]
        for reply in replies:
            if chat.mark.search(reply) and not reply.startswith((marks.opens, marks.boundary)):
                raise InputError(
                    f"this model's thinking cannot be told from its answer: it writes {reply[-60:]!r}, but whitebear "
                    f"expected it to open with {marks.opens!r}. "
                    f"Run it without --thinking, and with {EDIT_THE_TEMPLATE}."
                )
        if chat.renderer and chat.renderer.assumed and not any(map(marks.opens_reply, replies)):
            raise InputError(
                "this model shows no thinking that can be told from its answer: its chat template names no known "
                f"marks, and its replies do not open with {marks.opens!r}. Leave out --thinking."
            )

    def _likely_reply(self, prompt: Prompt, room: int, is_enough: Callable[[str], bool]) -> str:
        end = len(prompt.ids)
        room = min(room, self.chat.context - end) if self.chat.context else room
        if room < 1:
            return ""
        batch = self.path.start([Row(prompt.ids, logits_at=range(end - 1, end), room=room)])
        logits, reply = batch.readings[0].logits, []
        while (token := self._likely_token(logits[0])) is not None:
            reply.append(token)
            if len(reply) == room or is_enough(self.chat.decode(reply)) or self.chat.has_ended(prompt, reply):
                break
            logits = batch.step([token], [0])
        return self.chat.decode(reply)

    def _likely_token(self, logits: Tensor) -> int | None:
        """None if the model is unsure, or ends its turn."""
        probabilities = logits.float().softmax(-1).cpu().numpy()  # on a CPU, torch's argmax is ten times slower
        token = int(probabilities.argmax())
        return token if probabilities[token] >= LIKELY and token not in self.stops else None

    def _is_plain(self, opening: str) -> bool:
        """Whether a reply that starts so can no longer open with a mark."""
        text = opening.lstrip()
        return bool(text) and not text.startswith(BRACKETS) and not self.chat.mark.match(text)

    def _is_settled(self, reply: str) -> bool:
        return bool(_ANSWERED.match(reply) or self.chat.mark.search(reply))

    def _thinks_first(self, asked: Conversation, written: str) -> InputError:
        renderer, way_out = self.chat.renderer, f"Give it {EDIT_THE_TEMPLATE}."
        # --thinking adds an empty thought only where neither a switch nor a lead has been tried.
        untried = renderer and not (renderer.thinking or renderer.has_switch or renderer.lead.strip())
        if untried and self.chat.marks.opens_reply(written):
            way_out = (
                "Pass --thinking, with which replies think first and all else is read past an empty thought. "
                f"Or give it {EDIT_THE_TEMPLATE}."
            )
        elif not self.chat.mark.match(written.lstrip()):
            way_out += (
                " If its template does so already, the model cannot answer without thinking, and cannot be tested."
            )
        return InputError(
            f"this model is about to think where its answer should start: asked {asked.question[-60:]!r}, it writes "
            f"{written[-60:]!r}. Nothing that is read there would be its answer. {way_out}"
        )
