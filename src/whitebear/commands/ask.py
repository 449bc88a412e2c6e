"""`whitebear ask`: one injected reply beside its control."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import exp
from typing import TYPE_CHECKING, Any

import numpy as np

from whitebear.conversation import Conversation, marked
from whitebear.digests import digest
from whitebear.interventions import Component, Paired, Patch, Projection
from whitebear.pipeline.rehearsal import require_possible
from whitebear.preparing import Setup, prepare, subject_of
from whitebear.records import Answers, Attends, Injection, Job, Lens, Readout, Reply, Result, Trial
from whitebear.vectors.recipes import MEAN, Vectors

if TYPE_CHECKING:
    from whitebear.engine.interface import Watch

MAX_TOKENS = 60
Names = str | Sequence[str]


@dataclass(frozen=True)
class Answer:
    """`yes_no` is the probability that the reply opens with yes, and with no: injected, then control.

    `patches` are those of the injected trial. In the same order, `lens` is the concept's probability at each layer,
    and `attention` each of the asked `heads`' weight from the last token to the injected ones.
    """

    injection: Injection
    injected: Result
    control: Result
    yes_no: tuple[tuple[float, ...], ...]
    patches: tuple[Patch | Projection, ...] = ()
    lens: tuple[np.ndarray, ...] = ()
    heads: tuple[Component, ...] = ()
    attention: tuple[np.ndarray, ...] = ()


def ask(
    model: Any,
    prompt: str | list[dict[str, str]],
    concept: str,
    layer: int | str = "66%",
    strength: float = 4.0,
    *,
    pair: tuple[str, str] | None = None,
    reset: Names = (),
    zero: Names = (),
    project: int | None = None,
    lens: bool = False,
    attention: Names = (),
    tokenizer: Any = None,
    **settings: Any,
) -> Answer:
    """Sample one reply with `concept` injected, and one with nothing.

    `prompt` is a user turn, or a list of turns, which may be given as JSON. With no `<<inject>>` mark, every
    token and the reply are injected. With a `pair` of texts, `concept` names the first minus the second.
    In the injected trial, the components that `reset` names take their values from the control, those in `zero` are
    zero, and the concept's direction is taken out of the layer `project`. Write them as in "9.6,mlp9".
    """
    asked = marked(prompt)
    patches: list[Patch | Projection] = [
        Patch(_parsed(names), to) for names, to in ((reset, Paired()), (zero, None)) if names
    ]
    patches += [] if project is None else [Projection(concept, project)]
    given, loaded = subject_of(model, settings | one_cell(concept, layer, strength, pair))
    return answer(prepare(given, loaded, tokenizer), asked, Vectors(), None, tuple(patches), lens, _parsed(attention))


def _parsed(names: Names) -> tuple[Component, ...]:
    return tuple(map(Component.parse, filter(str.strip, names.split(",") if isinstance(names, str) else names)))


def one_cell(concept: str, layer: int | str, strength: float, pair: tuple[str, str] | None) -> dict[str, Any]:
    cell = {"concepts": [concept], "layers": [layer], "strengths": [strength]}
    return cell | ({"pairs": {concept: [list(pair)]}} if pair else {})


def answer(
    setup: Setup,
    asked: Conversation,
    kept: Vectors,
    watch: "Watch | None" = None,
    patches: tuple[Patch | Projection, ...] = (),
    lens: bool = False,
    heads: tuple[Component, ...] = (),
) -> Answer:
    """For the settings' one cell. The vector goes to `setup.imported`; `kept` keeps the baseline's mean."""
    subject, settings, vectors = setup.subject, setup.plan.settings, setup.imported
    assert settings.layers and settings.strengths
    injection = Injection(settings.concepts[0], int(settings.layers[0]), settings.strengths[0])
    reply = Reply(settings.token_limit(MAX_TOKENS), settings.temperature_or(1.0))
    # The concept's name may have been tidied since.
    patches = tuple(
        replace(each, vector=injection.vector) if isinstance(each, Projection) else each for each in patches
    )
    for readout in [reply, *([Attends(heads)] if heads else [])]:
        require_possible(Trial("none", None, asked, readout, patches=patches), setup.plan, subject.chat)

    # The mean has a batch of its own, so that a vector is the same to the last bit whatever was asked before.
    if injection.vector not in (*vectors.tensors, *(settings.pairs or ())):
        kept.make(settings.baseline[:1], settings.model_copy(update={"pairs": None}), subject.engine)
        vectors.add(MEAN, kept.tensors[MEAN], kept.recipes[MEAN])
    vectors.make([injection.vector], settings, subject.engine)

    def both(readout: Readout, watch: "Watch | None" = None) -> list[Result]:
        trials = [
            Trial("concept", injection.vector, asked, readout, (injection,), patches=patches),
            Trial("none", None, asked, readout),
        ]
        jobs = [Job(digest(settings.seed, trial), trial) for trial in trials]
        return subject.engine.results(jobs, vectors.tensors, watch)

    injected, control = both(reply, watch)
    odds = tuple(tuple(map(exp, result.answers or ())) for result in both(Answers(("yes", "no"))))
    by_layer = [np.exp(each.arrays["lens"][:, 0]) for each in both(Lens((injection.vector,)))] if lens else []
    weights = [each.arrays["attention"].sum(1) for each in both(Attends(heads, to="inject"))] if heads else []
    return Answer(injection, injected, control, odds, patches, tuple(by_layer), heads, tuple(weights))
