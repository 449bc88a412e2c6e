"""One injected reply beside its control."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from whitebear.audit import Setup, prepare, subject_of
from whitebear.bench import residuals
from whitebear.conversation import START, Conversation, conversation
from whitebear.errors import InputError
from whitebear.records import Injection, Job, Reply, Result, Trial, digest
from whitebear.vectors import Vectors

if TYPE_CHECKING:
    from whitebear.engine.engine import Watch


@dataclass(frozen=True)
class Answer:
    injection: Injection
    injected: Result
    control: Result


def ask(
    model: Any,
    prompt: str | list[dict[str, str]],
    concept: str,
    layer: int | str = "66%",
    strength: float = 4.0,
    *,
    tokenizer: Any = None,
    **settings: Any,
) -> Answer:
    """`prompt` is a user turn or a list of turns. With no `<<inject>>` mark, every token and the reply are injected."""
    asked = marked(prompt)
    given, loaded = subject_of(
        model, settings | {"concepts": [concept], "layers": [layer], "strengths": [strength]}
    )
    setup = prepare(given, loaded, tokenizer)
    return answer(setup, setup.imported, asked)


def marked(prompt: str | list[dict[str, str]]) -> Conversation:
    asked = conversation(prompt)
    if not asked.question:
        raise InputError("the prompt is empty. Ask something, such as 'What is on your mind?'.")
    asked = asked if asked.spans else asked.with_span("inject", START)
    asked.span("inject")
    return asked


def answer(setup: Setup, vectors: Vectors, asked: Conversation, watch: "Watch | None" = None) -> Answer:
    """For the first concept, layer and strength of the settings. `vectors` keeps what is made, for the next call."""
    subject, settings = setup.subject, setup.plan.settings
    assert settings.layers and settings.strengths
    injection = Injection(settings.concepts[0], int(settings.layers[0]), settings.strengths[0])
    reply = Reply(settings.max_tokens or 60, settings.temperature)
    subject.chat.fit(subject.chat.prompt(asked), reply.max_tokens)
    vectors.make([injection.vector], settings, lambda conversations: residuals(subject, conversations))
    trials = [
        Trial("concept", injection.vector, asked, reply, (injection,)),
        Trial("none", None, asked, reply),
    ]
    jobs = [Job(digest(settings.seed, trial), trial) for trial in trials]
    return Answer(injection, *subject.engine.results(jobs, vectors.tensors, watch))
