"""What a trial can read from the model."""

from dataclasses import dataclass

from whitebear.errors import InputError
from whitebear.interventions import Component
from whitebear.records.grades import Rubric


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
