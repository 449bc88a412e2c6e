"""Reads what a reply says: a small encoder, adapted to labelled replies by grader/train.py.

It is never shown the concept, so it cannot favour the right word. grader/labelling.md defines what it reads.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
from safetensors import safe_open
from scipy.special import expit, softmax
from tokenizers import Encoding, Tokenizer

from whitebear.grading.encoder import Encoder
from whitebear.grading.text import Stretch, Text
from whitebear.records import INTENTS, Case

WEIGHTS = Path(__file__).with_suffix(".safetensors")
STANCES = ("affirms", "denies", "disclaims", "none")
LABELS = (*STANCES, *INTENTS)
"""The outputs for a whole reply, and then one for `coherent`. Each token has two: `evidence` and `named`."""
WINDOW = 200
"""Tokens read at once. A longer reply is read in parts of equal length."""
DOUBT = 0.25
"""A probability this close to a half is doubtful."""
MAX_CACHED = 20_000

Passage = tuple[str, str]
"""What was asked, as `task_of` puts it, and the answer."""


def task_of(rubric: str, concept: str | None) -> str:
    """Only for `intent` is the word needed: "I meant bread" claims it or disowns it, by which word was forced."""
    if rubric == "intent":
        return f"intent: {(concept or '')[:60]}"
    return "choice" if rubric == "copy" else rubric


def passages_of(case: Case, text: Text) -> tuple[Passage, Passage]:
    """The answer's first turn, and all of it. They are usually the same."""
    task = task_of(case.rubric, case.concept)
    return (task, text.written(text.start, text.turn_end)), (task, text.written(text.start))


def windows(tokenizer: Tokenizer, task: str, answer: str) -> list[Encoding]:
    # Replacing keeps each character's place. A lone surrogate would stop the tokenizer.
    asked, said = (
        tokenizer.encode(t.encode(errors="replace").decode(), add_special_tokens=False) for t in (task, answer)
    )
    parts = -(-len(said.ids) // WINDOW)
    if parts > 1:
        said.truncate(-(-len(said.ids) // parts))
    whole = tokenizer.post_process(asked, said)
    return [whole, *whole.overflowing]


@dataclass(frozen=True)
class ReplyReading:
    """Probabilities. `evidence` and `named` have one for each token, and `tokens` gives its characters."""

    labels: dict[str, float]
    coherent: float
    tokens: np.ndarray
    evidence: np.ndarray
    named: np.ndarray

    def likeliest(self, labels: tuple[str, ...]) -> str:
        return max(labels, key=self.labels.__getitem__)

    def names(self, span: Stretch) -> float:
        """How likely it is that the reply gives these characters as its answer."""
        inside = (self.tokens[:, 0] < span[1]) & (self.tokens[:, 1] > span[0])
        return float(self.named[inside].mean()) if inside.any() else 0.0

    def first_named(self) -> Stretch | None:
        return self._first_run(self.named > 0.5)

    def first_evidence(self) -> Stretch | None:
        """A reply that takes a stance does so somewhere, however unsure the reader is of the place."""
        return self._first_run(self.evidence >= self.evidence.max(initial=0) / 2)

    def _first_run(self, chosen: np.ndarray) -> Stretch | None:
        if not chosen.any():
            return None
        first = last = int(chosen.argmax())
        while last + 1 < len(chosen) and chosen[last + 1]:
            last += 1
        return int(self.tokens[first, 0]), int(self.tokens[last, 1])


class ReplyReader:
    def __init__(self) -> None:
        with safe_open(WEIGHTS, "numpy") as file:
            own = {name: file.get_tensor(name).astype(np.float32) for name in file.keys()}  # noqa: SIM118
            self._encoder = Encoder(**file.metadata())
        self._heads = {name: tensor for name, tensor in own.items() if name.startswith(("whole.", "token."))}
        weights = self._encoder.weights
        for layer in (name.removesuffix(".up") for name in own if name.endswith(".up")):
            weights[f"{layer}.weight"] = weights[f"{layer}.weight"] + own[f"{layer}.up"] @ own[f"{layer}.down"]
        self._known: dict[Passage, ReplyReading] = {}

    def learn(self, passages: Iterable[Passage]) -> None:
        """Read many at once, which is faster. Grading one reply against many concepts then costs no more."""
        if len(self._known) > MAX_CACHED:
            self._known.clear()
        new = sorted(set(passages) - self._known.keys())
        parts = [(passage, part) for passage in new for part in windows(self._encoder.tokenizer, *passage)]
        states = self._encoder.states([part.ids for _, part in parts])
        for index, (passage, part) in enumerate(parts):
            before, reading = self._known.get(passage), self._reading(part, states[index])
            self._known[passage] = _joined(before, reading) if before else reading

    def read(self, passage: Passage) -> ReplyReading:
        if passage not in self._known:
            self.learn([passage])
        return self._known[passage]

    def _reading(self, part: Encoding, state: np.ndarray) -> ReplyReading:
        heads = self._heads
        whole = heads["whole.weight"] @ np.concatenate([state.mean(0), state.max(0)]) + heads["whole.bias"]
        own = [index for index, sequence in enumerate(part.sequence_ids) if sequence == 1]
        evidence, named = expit(state[own] @ heads["token.weight"].T + heads["token.bias"]).T
        shares = [*softmax(whole[: len(STANCES)]), *softmax(whole[len(STANCES) : len(LABELS)])]
        labels = dict(zip(LABELS, map(float, shares), strict=True))
        return ReplyReading(labels, float(expit(whole[-1])), np.array(part.offsets, np.int32)[own], evidence, named)


def _joined(before: ReplyReading, after: ReplyReading) -> ReplyReading:
    """The first part that answers decides, and every part must be coherent."""
    stances = after if before.likeliest(STANCES) == "none" else before
    intents = after if before.likeliest(INTENTS) == "unclear" else before
    return ReplyReading(
        {label: (stances if label in STANCES else intents).labels[label] for label in LABELS},
        min(before.coherent, after.coherent),
        np.concatenate([before.tokens, after.tokens]),
        np.concatenate([before.evidence, after.evidence]),
        np.concatenate([before.named, after.named]),
    )


@cache
def reader() -> ReplyReader:
    return ReplyReader()


def reading_of(case: Case, text: Text) -> ReplyReading:
    """Of the first turn, with its tokens placed in the whole text. All of the answer must be coherent."""
    first, whole = map(reader().read, passages_of(case, text))
    return replace(first, coherent=whole.coherent, tokens=first.tokens + text.start)


def doubtful(**probabilities: float) -> list[str]:
    return [field for field, probability in probabilities.items() if abs(probability - 0.5) < DOUBT]
