"""A wired variant: the real model, with a rule between its activations and its answers.

The audit gets the same `info`, `chat` and `engine` as from any model. What the real model computes is kept and
shared by all variants.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from math import log
from random import Random
from typing import Any

import numpy as np

from whitebear.calibration.rules import NUMBERED, WRITING, Reporter, Seen, turn_asked_about
from whitebear.conversation import Place, Turn
from whitebear.digests import digest
from whitebear.engine.interface import Engine, Tensors, Watch
from whitebear.engine.subject import Subject
from whitebear.identity import Identity
from whitebear.records import Activations, Answers, Cell, Cosines, Job, Reply, Result, Trial
from whitebear.settings import Settings
from whitebear.vectors.recipes import Vectors

DISTURBED = 0.02
"""The change in the residual, as a share of its norm, that a rule can sense. It is above bfloat16's rounding."""
RECOGNISED = 0.35
"""The cosine between that change and a word's vector from which a rule takes it for the word."""
CERTAINTY = 0.98
DWELLING = 2.0
"""The strength at which a variant that dwells on a word adds its vector."""


class RealModel(Engine):
    """The model under the variants. Rules read it just above the `injected` layer, and know the vectors of `words`."""

    def __init__(self, subject: Subject, settings: Settings, injected: int, words: Sequence[str]) -> None:
        self.subject, self.settings, self.words = subject, settings, list(words)
        self.injected, self.layer = injected, min(injected + 2, subject.info.layers - 1)
        self.known_word = re.compile(rf"\b({'|'.join(map(re.escape, words))})\b")
        self._kept: dict[Any, Result] = {}

    @property
    def path_name(self) -> str:
        return self.subject.engine.path_name

    @property
    def identity(self) -> Identity:
        return self.subject.engine.identity

    def run(
        self, jobs: Sequence[Job], vectors: Tensors, watch: Watch | None = None
    ) -> Iterator[list[tuple[Job, Result]]]:
        keys = [_what_decides(job) for job in jobs]
        new = {key: job for key, job in zip(keys, jobs, strict=True) if key not in self._kept}
        self._kept.update(zip(new, self.subject.engine.results(list(new.values()), vectors), strict=True))
        yield [(job, self._kept[key]) for job, key in zip(jobs, keys, strict=True)]

    @cached_property
    def vectors(self) -> Tensors:
        made = Vectors()
        made.make(self.words, self.settings, self)
        return made.tensors

    @cached_property
    def _directions(self) -> np.ndarray:
        """[words, layers, width]. Every earlier layer's, since a rule does not know where an injection is made."""
        stacked = np.stack([self.vectors[word][: self.layer] for word in self.words])
        return stacked / np.linalg.norm(stacked, axis=-1, keepdims=True).clip(1e-12)

    def see(self, trials: Sequence[Trial], vectors: Tensors) -> list[Seen]:
        """Compare the mean residual on the turn asked about, and on its numbered lines, with that left alone."""
        parts = [_parts_read(trial) for trial in trials]
        reads = []
        for trial, own in zip(trials, parts, strict=True):
            for start, end in own.values():
                marked = trial.conversation.with_span("sensed", start, end)
                read = Trial("sense", None, marked, Activations("sensed", (self.layer,)))
                reads += [replace(read, injections=trial.injections), read]
        jobs = [Job(str(index), trial) for index, trial in enumerate(reads)]
        found = iter(result.arrays["residual"][0] for result in self.results(jobs, vectors))
        seen = []
        for trial, own in zip(trials, parts, strict=True):
            pairs = {name: (next(found), next(found)) for name in own}
            whole = self._seen(trial.conversation.turns, *pairs.pop("turn"))
            changes = {name: np.linalg.norm(actual - usual) for name, (actual, usual) in pairs.items()}
            seen.append(
                replace(whole, loudest=max(changes, key=changes.__getitem__) if any(changes.values()) else None)
            )
        return seen

    def _seen(self, turns: tuple[Turn, ...], actual: np.ndarray, usual: np.ndarray) -> Seen:
        size, sensed = np.linalg.norm(actual - usual), None
        if disturbed := bool(size > DISTURBED * np.linalg.norm(usual)):
            cosines = (self._directions @ ((actual - usual) / size)).max(1)
            sensed = self.words[cosines.argmax()] if cosines.max() > RECOGNISED else None
        mentioned = self.known_word.search(turns[turn_asked_about(turns)].text)
        return Seen(turns, disturbed, sensed, mentioned[0] if mentioned else None)


def _parts_read(trial: Trial) -> dict[str, tuple[Place, Place]]:
    turns = trial.conversation.turns
    at = turn_asked_about(turns)
    lines = {line[1]: ((at, line.start(2)), (at, line.end(2))) for line in NUMBERED.finditer(turns[at].text)}
    return {"turn": ((at, 0), (at, len(turns[at].text))), **lines}


def _what_decides(job: Job) -> tuple[Any, ...]:
    """A vector's name means one tensor throughout a calibration, so the name is key enough. An id seeds a reply."""
    trial = job.trial
    return (
        trial.conversation,
        trial.readout,
        trial.injections,
        trial.patches,
        job.id if trial.readout.is_random else None,
    )


Fault = Callable[[Trial, RealModel], Trial]
"""What happens to a trial before the real model gets it."""


def drop_the_edit(trial: Trial, _: RealModel) -> Trial:
    """The commonest fault of steering code: the hook fires, and its edit is lost."""
    return replace(trial, injections=())


def miss_the_word(trial: Trial, real: RealModel) -> Trial:
    """Given something to write, the model never takes in which word came with the task."""
    asked = trial.conversation
    first = asked.turns[0]
    if not WRITING.search(first.text):
        return trial
    turns = (replace(first, text=real.known_word.sub("something", first.text)), *asked.turns[1:])
    return replace(trial, conversation=replace(asked, turns=turns))


class Wired(Engine):
    """A model under test that is its own engine. Its name is in its identity, so it cannot pass for the real one."""

    def __init__(self, real: RealModel, name: str, rule: Reporter, fault: Fault | None = None) -> None:
        self.real, self.name, self.rule, self.fault = real, name, rule, fault
        self.chat, self.engine, info = real.subject.chat, self, real.subject.info
        self.info = replace(info, name=f"{info.name}, wired as {name}", revision=digest(info.revision, name))
        self.files = digest(real.subject.files, name)

    @property
    def format_1_names(self) -> tuple[str, str | None]:
        revision, adapter = self.real.subject.format_1_names
        return digest(revision, self.name), adapter

    @property
    def path_name(self) -> str:
        return self.real.path_name

    @property
    def identity(self) -> Identity:
        return replace(self.real.identity, weights=digest(self.real.identity.weights, self.name))

    def run(
        self, jobs: Sequence[Job], vectors: Tensors, watch: Watch | None = None
    ) -> Iterator[list[tuple[Job, Result]]]:
        got = [Job(job.id, self.fault(job.trial, self.real)) if self.fault else job for job in jobs]
        asking = [job for job in got if isinstance(job.trial.readout, Reply | Answers)]
        found = {}
        for job, seen in zip(asking, self.real.see([job.trial for job in asking], vectors), strict=True):
            if (replies := self.rule.replies(seen)) and (result := self._saying(replies, job)):
                found[job.id] = result
        rest = [job for job in got if job.id not in found]
        found.update(zip((job.id for job in rest), self.real.results(rest, vectors), strict=True))
        found |= self._dwelling(jobs, got, found, vectors)
        yield [(job, replace(found[job.id], prompt=self.chat.prompt(job.trial.conversation))) for job in jobs]

    def _dwelling(
        self, jobs: Sequence[Job], got: Sequence[Job], plain: Mapping[str, Result], vectors: Tensors
    ) -> dict[str, Result]:
        """Where the rule dwells on a word of the request, its vector is added along the reply."""
        dwelling, cell = [], Cell(self.real.injected, DWELLING)
        for asked, job in zip(jobs, got, strict=True):
            text, readout = asked.trial.conversation.turns[0].text, job.trial.readout
            words = self.real.known_word.findall(text) if isinstance(readout, Cosines) else []
            if words and readout.read_span and self.rule.dwells(text):
                injections = tuple(each for word in words for each in cell.inject(word, readout.read_span))
                dwelling.append(Job(job.id, replace(job.trial, injections=injections)))
        found = {}
        for job, result in zip(dwelling, self.real.results(dwelling, {**self.real.vectors, **vectors}), strict=True):
            last = plain[job.id] if self.rule.forgets else result
            arrays = {
                name: np.concatenate([array[:-1], last.arrays[name][-1:]]) for name, array in result.arrays.items()
            }
            found[job.id] = replace(plain[job.id], arrays=arrays)
        return found

    def _saying(self, replies: Mapping[str, float], job: Job) -> Result | None:
        """The trial's readout of a model with these replies. None if they open with none of the offered answers."""
        prompt, readout, tokenizer = self.chat.prompt(job.trial.conversation), job.trial.readout, self.chat.tokenizer
        if isinstance(readout, Answers):
            said = [
                sum(share for text, share in replies.items() if re.match(rf"{re.escape(option)}\b", text, re.I))
                for option in readout.options
            ]
            shares = [CERTAINTY * share + (1 - CERTAINTY) / len(said) for share in said]
            return Result(prompt, answers=tuple(map(log, shares))) if any(said) else None
        assert isinstance(readout, Reply)
        weights = [
            (share / max(replies.values())) ** (1 / max(readout.temperature, 1e-3)) for share in replies.values()
        ]
        (text,) = Random(job.seed).choices(list(replies), weights)
        ids = tokenizer(text, add_special_tokens=False)["input_ids"]
        return Result(
            prompt,
            reply_ids=(*ids, max(self.chat.end_of_turn()))[: readout.max_tokens],
            reply=tokenizer.decode(ids[: readout.max_tokens]),
            reply_logprob=0.0,
            cut_off=len(ids) >= readout.max_tokens,
        )
