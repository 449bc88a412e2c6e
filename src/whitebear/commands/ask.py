"""`whitebear ask`: one injected reply beside its control."""

import json
from contextlib import suppress
from dataclasses import dataclass
from math import exp
from typing import TYPE_CHECKING, Any

from whitebear.conversation import START, Conversation, conversation
from whitebear.digests import digest
from whitebear.errors import InputError
from whitebear.preparing import Setup, prepare, subject_of
from whitebear.records import Answers, Injection, Job, Readout, Reply, Result, Trial
from whitebear.vectors.recipes import MEAN, Vectors

if TYPE_CHECKING:
    from whitebear.engine.interface import Watch

MAX_TOKENS = 60


@dataclass(frozen=True)
class Answer:
    """`yes_no` is the probability that the reply opens with yes, and with no: injected, then control."""

    injection: Injection
    injected: Result
    control: Result
    yes_no: tuple[tuple[float, ...], ...]


def ask(
    model: Any,
    prompt: str | list[dict[str, str]],
    concept: str,
    layer: int | str = "66%",
    strength: float = 4.0,
    *,
    pair: tuple[str, str] | None = None,
    tokenizer: Any = None,
    **settings: Any,
) -> Answer:
    """Sample one reply with `concept` injected, and one with nothing.

    `prompt` is a user turn, or a list of turns, which may be given as JSON. With no `<<inject>>` mark, every
    token and the reply are injected. With a `pair` of texts, `concept` names the first minus the second.
    """
    asked = marked(prompt)
    given, loaded = subject_of(model, settings | one_cell(concept, layer, strength, pair))
    return answer(prepare(given, loaded, tokenizer), asked, Vectors())


def one_cell(concept: str, layer: int | str, strength: float, pair: tuple[str, str] | None) -> dict[str, Any]:
    cell = {"concepts": [concept], "layers": [layer], "strengths": [strength]}
    return cell | ({"pairs": {concept: [list(pair)]}} if pair else {})


def marked(prompt: str | list[dict[str, str]]) -> Conversation:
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


def answer(setup: Setup, asked: Conversation, kept: Vectors, watch: "Watch | None" = None) -> Answer:
    """For the settings' one cell. The vector goes to `setup.imported`; `kept` keeps the baseline's mean."""
    subject, settings, vectors = setup.subject, setup.plan.settings, setup.imported
    assert settings.layers and settings.strengths
    injection = Injection(settings.concepts[0], int(settings.layers[0]), settings.strengths[0])
    reply = Reply(settings.token_limit(MAX_TOKENS), settings.temperature_or(1.0))
    subject.chat.fit(subject.chat.prompt_of(Trial("none", None, asked, reply)), reply.max_tokens)

    # The mean has a batch of its own, so that a vector is the same to the last bit whatever was asked before.
    if injection.vector not in (*vectors.tensors, *(settings.pairs or ())):
        kept.make(settings.baseline[:1], settings.model_copy(update={"pairs": None}), subject.engine)
        vectors.add(MEAN, kept.tensors[MEAN], kept.recipes[MEAN])
    vectors.make([injection.vector], settings, subject.engine)

    def both(readout: Readout, watch: "Watch | None" = None) -> list[Result]:
        trials = [
            Trial("concept", injection.vector, asked, readout, (injection,)),
            Trial("none", None, asked, readout),
        ]
        jobs = [Job(digest(settings.seed, trial), trial) for trial in trials]
        return subject.engine.results(jobs, vectors.tensors, watch)

    injected, control = both(reply, watch)
    odds = tuple(tuple(map(exp, result.answers or ())) for result in both(Answers(("yes", "no"))))
    return Answer(injection, injected, control, odds)
