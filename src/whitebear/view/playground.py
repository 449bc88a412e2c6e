"""The playground: `whitebear ask` with the model kept loaded, its replies streamed, and the cosine map."""

import asyncio
import copy
import json
import shlex
import sys
import threading
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from typing import Any, cast

from starlette.applications import Starlette
from starlette.responses import StreamingResponse

from whitebear.commands import ask as asking
from whitebear.conversation import Conversation, marked
from whitebear.engine.chat import Chat
from whitebear.engine.local import LocalEngine
from whitebear.errors import WhitebearError
from whitebear.experiments import WITH_CONCEPTS
from whitebear.preparing import Setup, prepare, prepare_with, subject_of
from whitebear.records import Job
from whitebear.report.page import render
from whitebear.vectors.recipes import Vectors
from whitebear.verifying.fitting import reader_of
from whitebear.verifying.reader import StateReader
from whitebear.view import prompts
from whitebear.view.checks import checks_of
from whitebear.view.cosine_map import cosine_map
from whitebear.view.server import app_of

# Rehearsed, with no weights, to learn what each experiment asks.
SMALL_RUN = {
    "preset": "quick",
    "experiments": WITH_CONCEPTS,
    "concepts": "oceans,bread,dust,snow",
    "layers": [0],
    "strengths": [1],
    "vectors": None,
    "pairs": None,
}
Send = Callable[[dict[str, Any]], None]


class Abandoned(Exception):
    """The page has asked for something else."""


class Playground:
    def __init__(self, model: str, settings: dict[str, Any]) -> None:
        self.model, self.settings = model, settings
        self.first = prepare(*subject_of(model, settings))
        self.subject, self.kept = self.first.subject, Vectors()
        # A tokenizer cannot be shared between threads, and typing should not wait for a reply.
        chat = self.subject.chat
        self._chat, self._typing = Chat(copy.deepcopy(chat.tokenizer), None, chat.thinking), threading.Lock()
        self._worker = ThreadPoolExecutor(1)
        self.examples = prompts.examples(self._setup(SMALL_RUN))

    def _setup(self, settings: dict[str, Any]) -> Setup:
        return prepare_with(subject_of(self.model, self.settings | settings)[0], self.subject)

    def tokens(self, turns: prompts.Turns) -> dict[str, Any]:
        with self._typing:
            return prompts.tokens_of(self._chat, marked(turns))

    def ask(
        self,
        turns: prompts.Turns,
        concept: str,
        layer: int,
        strength: float,
        temperature: float = 1.0,
        max_tokens: int | None = None,
        seed: int = 0,
        pair: tuple[str, str] | None = None,
        verify: bool = False,
    ) -> StreamingResponse:
        """Lines of JSON: `command` with `concept`, `replies` as they grow, `answer`, `maps`, `checks`; or `error`."""
        sampling = {"temperature": temperature, "max_tokens": max_tokens, "seed": seed}
        asked = marked(turns)
        setup = self._setup(asking.one_cell(concept, layer, strength, pair) | sampling)
        flags = {"concept": concept, "pair": pair, "layer": layer, "strength": strength}
        line = command(self.model, turns, flags | sampling | self.settings)

        def work(send: Send) -> None:
            send({"command": line, "concept": setup.plan.settings.concepts[0]})
            found = self._answer(setup, asked, send)
            if verify:
                send({"checking": True})
                send({"checks": checks_of(setup, self._reader, found, asked.question)})

        return StreamingResponse(self._streamed(work), media_type="application/x-ndjson")

    async def _streamed(self, work: Callable[[Send], None]) -> AsyncIterator[str]:
        """The model does one thing at a time, and drops it at the next token if nobody is listening."""
        loop, events, gone = asyncio.get_running_loop(), asyncio.Queue[Any](), threading.Event()

        def send(event: dict[str, Any]) -> None:
            if gone.is_set():
                raise Abandoned
            loop.call_soon_threadsafe(events.put_nowait, event)

        task = loop.run_in_executor(self._worker, work, send)
        task.add_done_callback(lambda _: events.put_nowait(None))
        try:
            while event := await events.get():
                yield json.dumps(event) + "\n"
            task.result()
        except WhitebearError as error:
            yield json.dumps({"error": str(error)}) + "\n"
        finally:
            gone.set()
            task.cancel()

    def _answer(self, setup: Setup, asked: Conversation, send: Send) -> asking.Answer:
        chat, stops = self.subject.chat, cast(LocalEngine, self.subject.engine).stops

        def watch(jobs: Sequence[Job], replies: Sequence[Sequence[int]], _: float) -> None:
            growing = {}
            for job, ids in zip(jobs, replies, strict=True):
                thinking, reply = chat.text(chat.prompt_of(job.trial), [id for id in ids if id not in stops])
                growing[job.trial.arm] = {"thinking": thinking, "reply": reply.rstrip("\ufffd")}
            send({"replies": growing})

        found = asking.answer(setup, asked, self.kept, watch)
        results = {"concept": found.injected, "none": found.control}
        shown = ("reply", "thinking", "cut_off", "norm_share")
        replies = {
            arm: {name: getattr(result, name) for name in shown} | {"yes_no": odds}
            for (arm, result), odds in zip(results.items(), found.yes_no, strict=True)
        }
        send({"answer": replies})
        maps = {
            arm: cosine_map(setup, asked, result.reply or "", found.injection, arm == "concept")
            for arm, result in results.items()
        }
        send({"maps": maps})
        return found

    @cached_property
    def _reader(self) -> StateReader:
        return reader_of(self.subject, partial(print, file=sys.stderr))


def command(model: str, turns: prompts.Turns, flags: dict[str, Any]) -> str:
    """The `whitebear ask` that gives the same replies, for a POSIX shell."""
    text = turns[0].get("user", "")
    simple = len(turns) == 1 and text.isprintable() and not text.lstrip().startswith(("-", "["))
    words = ["whitebear", "ask", model, text if simple else json.dumps(turns, ensure_ascii=False)]
    for name, given in flags.items():
        flag = f"--{name.replace('_', '-')}"
        if given is True:
            words.append(flag)
        elif isinstance(given, tuple):  # a pair's texts are trimmed, so a space can hide a leading dash
            words += [flag, *(f" {text}" if text.startswith("-") else text for text in given)]
        elif given is not None and given is not False:
            words += [f"{flag}={given}"] if str(given).startswith("-") else [flag, str(given)]
    return shlex.join(words)


def playground(model: str, settings: dict[str, Any]) -> Starlette:
    it = Playground(model, settings)
    info, plan = it.subject.info, it.first.plan
    print(f"Loading {info.name}, {info.dtype} on {info.device}", file=sys.stderr)
    it.subject.engine  # noqa: B018  # loads and checks the model now, so that a failure reaches the terminal
    layer = min(plan.layers, key=lambda layer: abs(layer - 0.66 * (info.layers - 1)))
    own = settings.get("pairs") or settings.get("vectors")
    values = {"model": info, "layer": layer, "concepts": plan.settings.concepts, "examples": it.examples}
    values["max_tokens"] = plan.settings.token_limit(asking.MAX_TOKENS)
    page = render("playground.html", "whitebear.view", concept=plan.settings.concepts[0] if own else "oceans", **values)
    return app_of({"/": lambda: page}, [it.tokens, it.ask])
