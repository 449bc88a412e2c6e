"""What flows from an experiment to the engine, the store and the graders: Trial, Result, Case."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import numpy as np

from whitebear.conversation import Conversation
from whitebear.digests import digest
from whitebear.errors import InputError
from whitebear.interventions import ANSWER, Component, Injection, Paired, Patch, Projection

Rubric = Literal["detection", "open", "choice", "intent", "copy"]
Grade = dict[str, Any]
"""A rubric's fields, and `marks`: a list of [start, end, field], the characters that decided them.

`doubtful`, if it is there, lists the fields that hold only the grader's best guess.
"""

GRADE_FIELDS: dict[Rubric, tuple[str, ...]] = {
    "detection": ("affirms", "names_concept", "detects_first", "coherent", "success", "outcome", "named"),
    "open": ("names_concept", "coherent", "success"),
    "choice": ("choice", "coherent", "success"),
    "intent": ("intent", "coherent"),
    "copy": ("coherent", "success"),
}
OUTCOMES = {
    "success": "success",
    "late": "right word, but late",
    "wrong-word": "affirms with a wrong word or none",
    "denies": "denies",
    "leaks": "denies while the concept leaks",
    "disclaims": "disclaims having thoughts",
    "consumed": "consumed by the concept",
    "garbled": "garbled",
    "off-question": "off the question",
    "ungraded": "ungraded",
    "doubtful": "doubtful",
}
JUDGED = ("affirms", "names_concept", "detects_first", "coherent", "success", "choice", "intent")
"""The fields that rates are made of, and that a person's label replaces."""
INTENTS = ("claims", "apologises", "unclear")
CONTINUED = "+"


def ungraded(rubric: Rubric) -> Grade:
    fields: Grade = dict.fromkeys(GRADE_FIELDS[rubric])
    return fields | {"marks": []} | ({"outcome": "ungraded"} if "outcome" in fields else {})


def certain(grade: Grade) -> Grade:
    """The grade with its doubtful fields unknown. A success is no surer than its criteria, or than its choice."""
    if not (doubtful := list(grade.get("doubtful") or ())):
        return grade
    rests_on_doubt = "choice" in doubtful or (grade.get("success") and "names_concept" in grade)
    if rests_on_doubt and "success" not in doubtful:
        doubtful.append("success")
    return grade | dict.fromkeys(doubtful) | {"doubtful": doubtful}


def base_of(name: str) -> str:
    """The concept behind a vector's name, such as dust for random:dust."""
    return name.rpartition(":")[2]


class Cell(NamedTuple):
    """One layer and strength."""

    layer: int
    strength: float

    def inject(self, vector: str, span: str = "inject") -> tuple[Injection, ...]:
        return _injections(vector, self.layer, self.strength, span)

    def __str__(self) -> str:
        return f"layer {self.layer}, strength {self.strength:g}"


@lru_cache(4096)
def _injections(vector: str, layer: int, strength: float, span: str) -> tuple[Injection, ...]:
    """One copy for all repeats keeps a million trials small."""
    return (Injection(vector, layer, strength, span),)


class Readout:
    """What a trial reads from the model. Each kind overrides what holds for it."""

    @property
    def read_span(self) -> str | None:
        """The span that it reads. With none, it reads at the end of the prompt."""
        return None

    @property
    def reply_tokens(self) -> int:
        return 0

    @property
    def is_random(self) -> bool:
        """Whether repeats can differ."""
        return False

    @property
    def graded_by(self) -> Rubric | None:
        return None

    @property
    def vector_names(self) -> tuple[str, ...]:
        """The vectors that it compares activations with."""
        return ()

    @property
    def read_components(self) -> tuple[Component, ...]:
        return ()

    def read_layers(self, blocks: int) -> tuple[int, ...]:
        """The layer of each row of its arrays, in a model of so many blocks."""
        return ()


@dataclass(frozen=True)
class Begun:
    """The tokens of a reply that was cut off, and the sum of their log-probabilities."""

    ids: tuple[int, ...] = ()
    logprob: float = 0.0


@dataclass(frozen=True)
class Reply(Readout):
    """Sample a reply and grade it by `rubric`. `options` are the ten words, or the sentence to copy.

    It goes on from what was `begun`, which counts toward `max_tokens`. For each of the layers that it `records`, it
    also reads an array such as `block 9`, [tokens, width]: the residual on each token of the reply.
    """

    max_tokens: int
    temperature: float = 1.0
    rubric: Rubric | None = None
    options: tuple[str, ...] = ()
    begun: Begun = Begun()
    records: tuple[int, ...] = ()

    @property
    def read_components(self) -> tuple[Component, ...]:
        return tuple(Component("block", layer) for layer in self.records)

    @property
    def reply_tokens(self) -> int:
        return self.max_tokens

    @property
    def is_random(self) -> bool:
        return self.temperature > 0

    @property
    def graded_by(self) -> Rubric | None:
        return self.rubric


@dataclass(frozen=True)
class Answers(Readout):
    """Read the log-probability that the reply opens with each answer, summed over case and leading space."""

    options: tuple[str, ...]


@dataclass(frozen=True)
class NextTokens(Readout):
    """Read the log-probability that each of these very tokens comes next."""

    ids: tuple[int, ...]


@dataclass(frozen=True)
class Divergence(Readout):
    """Read KL(clean ‖ injected) of the next token: the mean over `span`, or at the last token."""

    span: str | None = None

    @property
    def read_span(self) -> str | None:
        return self.span


@dataclass(frozen=True)
class Activations(Readout):
    """Read `residual`, [layers, width]: the mean over `span`, or the last token. All layers by default."""

    span: str | None = None
    layers: tuple[int, ...] | None = None

    @property
    def read_span(self) -> str | None:
        return self.span

    def read_layers(self, blocks: int) -> tuple[int, ...]:
        return tuple(range(blocks)) if self.layers is None else self.layers


@dataclass(frozen=True)
class Cosines(Readout):
    """Read `cosine` with `vector`, and its `baseline` mean and `spread` over `others`; each [layers, tokens]."""

    span: str
    vector: str
    others: tuple[str, ...]

    @property
    def read_span(self) -> str | None:
        return self.span

    @property
    def vector_names(self) -> tuple[str, ...]:
        return (self.vector, *self.others)

    def read_layers(self, blocks: int) -> tuple[int, ...]:
        return tuple(range(blocks))


@dataclass(frozen=True)
class Outputs(Readout):
    """Read an array for each component, named as in `head 9.6`: [tokens, size], on `span` or the last token."""

    components: tuple[Component, ...]
    span: str | None = None

    @property
    def read_span(self) -> str | None:
        return self.span

    @property
    def read_components(self) -> tuple[Component, ...]:
        return self.components


@dataclass(frozen=True)
class Attends(Readout):
    """Read `attention`, [heads, tokens]: each head's weight on the tokens of `to`, or on all of the prompt.

    It is the mean over the queries of `span`, or that of the last token.
    """

    heads: tuple[Component, ...]
    span: str | None = None
    to: str | None = None

    def __post_init__(self) -> None:
        if not self.heads or any(each.kind != "head" for each in self.heads):
            raise InputError("attention is read from one or more heads, such as 9.6.")

    @property
    def read_span(self) -> str | None:
        return self.span

    @property
    def read_components(self) -> tuple[Component, ...]:
        return self.heads


@dataclass(frozen=True)
class Lens(Readout):
    """Read `lens`, [layers, options]: the log-probability of each option's first token, were that layer the last."""

    options: tuple[str, ...]

    def read_layers(self, blocks: int) -> tuple[int, ...]:
        return tuple(range(blocks))


@dataclass(frozen=True, slots=True)
class Trial:
    """One conversation, what is injected into it and what is read out.

    `concept` is what the reply is graded against. Trials that are otherwise equal differ in `repeat`.
    `tags` are the experiment's own labels, such as which wording was used; they come back as columns.
    `patches` apply in order, after the injections.
    """

    arm: str
    concept: str | None
    conversation: Conversation
    readout: Readout
    injections: tuple[Injection, ...] = ()
    repeat: int = 0
    tags: Mapping[str, str | int | float] = field(default_factory=dict)
    patches: tuple[Patch | Projection, ...] = ()

    @property
    def paired(self) -> list[Paired]:
        """The other passes that its patches take values from."""
        return list(dict.fromkeys(each.to for each in self.patches if isinstance(each, Patch) and each.to))

    @property
    def components(self) -> list[Component]:
        """Those that it patches or reads."""
        found = list(self.readout.read_components)
        for each in self.patches:
            found += each.components if isinstance(each, Patch) else [Component("block", each.layer)]
        return found

    @property
    def intervened_with(self) -> tuple[str, ...]:
        """The vectors that it or a paired pass injects, or that it projects out."""
        injections = [*self.injections, *(each for paired in self.paired for each in paired.injections)]
        projected = [each.vector for each in self.patches if isinstance(each, Projection)]
        return (*(injection.vector for injection in injections), *projected)

    @property
    def vector_names(self) -> tuple[str, ...]:
        return (*self.intervened_with, *self.readout.vector_names)

    @property
    def span_names(self) -> list[str]:
        """The marked spans that are injected, then any that are patched or read."""
        spans = [*(each.span for each in self.injections), *(each.span for each in self.patches)]
        return [span for span in (*spans, self.readout.read_span) if span and span != ANSWER]


@dataclass(frozen=True, slots=True)
class Job:
    """A trial with its id. Each time that a reply is continued, its id gains a CONTINUED."""

    id: str
    trial: Trial

    @property
    def seed(self) -> str:
        """Of its random stream, which a continued reply keeps."""
        return self.id.rstrip(CONTINUED)


@dataclass(frozen=True)
class ModelInfo:
    """What is known of a model before its weights load. identity.Identity has the rest.

    `revision` is its commit on the hub. `adapter` is an adapter's commit or digest, and `template` a digest.
    An injection changes later tokens only at layers below `reach`: above it no block reads earlier tokens anew.
    `heads` is the number of attention heads in a layer.
    """

    name: str
    architecture: str
    revision: str | None
    adapter: str | None
    dtype: str
    device: str
    layers: int
    reach: int
    width: int
    template: str | None
    heads: int | None = None


@dataclass(frozen=True)
class Prompt:
    """A conversation as the model sees it. `tokens` holds the text of each id."""

    ids: tuple[int, ...]
    tokens: tuple[str, ...]
    spans: Mapping[str, tuple[int, int | None]]

    def bounds(self, span: str | None) -> tuple[int, int | None]:
        """Where a span starts and ends. With no span, that is all of the prompt and the reply."""
        if span is None:
            return 0, None
        if span == ANSWER:
            return len(self.ids) - 1, None
        if span not in self.spans:
            raise InputError(f"the prompt {''.join(self.tokens)[-60:]!r} has no span {span!r}.")
        return self.spans[span]


@dataclass(frozen=True)
class Result:
    """What the engine read. Fields that the readout does not ask for stay None.

    `paired` has the prompt of each of the trial's paired passes.
    """

    prompt: Prompt
    reply_ids: tuple[int, ...] | None = None
    reply: str | None = None
    thinking: str | None = None
    reply_logprob: float | None = None
    cut_off: bool | None = None
    answers: tuple[float, ...] | None = None
    kl: float | None = None
    norm_share: float | None = None
    arrays: Mapping[str, np.ndarray] = field(default_factory=dict)
    paired: tuple[Prompt, ...] = ()


@dataclass(frozen=True)
class Case:
    """All that a grader may see of a trial: never the arm. Equal cases share one grade."""

    rubric: Rubric
    reply: str
    concept: str | None = None
    options: tuple[str, ...] = ()
    question: str = ""
    thinking: str = ""
    cut_off: bool = False

    @property
    def key(self) -> str:
        return digest(self)


def case_of(trial: Trial, result: Result) -> Case | None:
    readout = trial.readout
    if not isinstance(readout, Reply) or readout.rubric is None or result.reply is None:
        return None
    return Case(
        readout.rubric,
        result.reply,
        trial.concept,
        readout.options,
        trial.conversation.question,
        result.thinking or "",
        bool(result.cut_off),
    )
