"""A Hugging Face chat model as the judge, in this process: the only grader that imports torch.

The engine runs it as it runs a model under test, so its thinking is closed and its template's date is fixed.
The verdict is prefilled up to one field at a time, which costs a pass over the prompt for each. A field with options
takes the likeliest, and a text is decoded greedily. So even a small model gives a well-formed verdict, which says
nothing of whether it is right.
"""

import json
import re
from functools import cached_property
from typing import TYPE_CHECKING, Any

from whitebear.conversation import Conversation, Turn
from whitebear.errors import InputError
from whitebear.files import path_of
from whitebear.grading.judge import NoVerdict
from whitebear.grading.rubrics import Kind, Question, Ruling
from whitebear.records import Answers, Job, Readout, Reply, Result, Trial
from whitebear.settings import ModelSettings

if TYPE_CHECKING:
    from whitebear.engine.subject import Subject

TEXT_TOKENS = 16


class LocalModel:
    address = ""
    workers = 1

    def __init__(self, name: str) -> None:
        if not (path_of(name).is_dir() or re.fullmatch(r"\w[\w.-]*/[\w.-]+", name)):
            raise InputError(f"the judge hf/{name} is neither hf/ORG/NAME nor hf/ and then a folder.")
        self.name = name

    @cached_property
    def subject(self) -> "Subject":
        from whitebear.engine.subject import Subject

        subject = Subject(ModelSettings(model=self.name))
        if not subject.chat.templated:
            raise InputError("it has no chat template. Give a chat model's id or folder.")
        return subject

    def ask(self, question: Question) -> str:
        # One user turn, since some templates refuse a system prompt.
        asked = Turn("user", f"{question.instructions}\n{question.data}")
        verdict: Ruling = {}
        try:
            for name, kind in question.fields:
                verdict[name] = self._field(asked, _opened(verdict, name, kind), kind)
        except InputError as error:  # the engine's messages would seem to be about the model under test
            raise InputError(f"cannot use the judge {self.name}: {error}") from error
        return json.dumps(verdict)

    def _field(self, asked: Turn, prefill: str, kind: Kind) -> Any:
        conversation = Conversation((asked, Turn("assistant", prefill)))
        if kind is str:
            text = self._read(conversation, Reply(TEXT_TOKENS, temperature=0)).reply or ""
            return re.split(r'["\\\n]', text)[0]
        # With its ending, or "sea" would always beat "sea bed". The quote and the comma are often one token.
        values = {f'{word}",': word for word in kind} if isinstance(kind, tuple) else {"true": True, "false": False}
        logprobs = self._read(conversation, Answers(tuple(values))).answers or ()
        return list(values.values())[logprobs.index(max(logprobs))]

    def _read(self, conversation: Conversation, readout: Readout) -> Result:
        chat = self.subject.chat
        if chat.context and len(chat.prompt(conversation).ids) + TEXT_TOKENS > chat.context:
            raise NoVerdict("a reply too long for the judge")
        job = Job("verdict", Trial("judge", None, conversation, readout))
        return self.subject.engine.results([job], {})[0]


def _opened(verdict: Ruling, name: str, kind: Kind) -> str:
    """The verdict so far, up to where the value of `name` starts."""
    done = json.dumps(verdict, ensure_ascii=False).removesuffix("}") + (", " if verdict else "")
    return f'{done}"{name}":' + ("" if kind is bool else ' "')
