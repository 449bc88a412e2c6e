"""What the engine gives back."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from whitebear.errors import InputError
from whitebear.interventions import ANSWER
from whitebear.records.grades import Case
from whitebear.records.readouts import Reply
from whitebear.records.trials import Trial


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
