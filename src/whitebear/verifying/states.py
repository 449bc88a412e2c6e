"""A transcript's activations, made again with whatever was injected at the time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import exp

import numpy as np

from whitebear.conversation import Conversation
from whitebear.engine.interface import Tensors, Testable
from whitebear.interventions import Component, Injection
from whitebear.records import Answers, Job, Outputs, Readout, Trial

Bounds = tuple[int, int | None]


@dataclass(frozen=True)
class Transcript:
    """Its `ids` are those of a prompt, and from `reply` on those of the reply. Each injection has its tokens."""

    ids: tuple[int, ...]
    reply: int
    injected: tuple[tuple[Injection, Bounds], ...] = ()

    def before(self, position: int) -> "Transcript":
        kept = tuple(
            (each, (start, end and min(end, position))) for each, (start, end) in self.injected if start < position
        )
        return Transcript(self.ids[:position], min(self.reply, position), kept)


def states_of(
    subject: Testable, transcripts: Sequence[Transcript], vectors: Tensors
) -> Iterator[tuple[int, np.ndarray]]:
    """Each transcript's number and its residual, [layers, tokens, width]. They come a batch at a time, in any order."""
    blocks = tuple(Component("block", layer) for layer in range(subject.info.layers))
    jobs = [_job(number, each, Outputs(blocks, "all")) for number, each in enumerate(transcripts)]
    for batch in subject.engine.run(jobs, vectors):
        for job, result in batch:
            yield int(job.id), np.stack([result.arrays[str(block)] for block in blocks])


def chances_of(
    subject: Testable, words: Sequence[str], transcripts: Sequence[Transcript], vectors: Tensors
) -> list[float]:
    """The probability that each word comes next in its transcript."""
    jobs = [_job(n, each, Answers((word,))) for n, (word, each) in enumerate(zip(words, transcripts, strict=True))]
    return [exp(result.answers[0]) for result in subject.engine.results(jobs, vectors) if result.answers]


def _job(number: int, transcript: Transcript, readout: Readout) -> Job:
    spans = {str(index): bounds for index, (_, bounds) in enumerate(transcript.injected)}
    injections = tuple(replace(each, span=str(index)) for index, (each, _) in enumerate(transcript.injected))
    asked = Conversation.of_tokens(transcript.ids, spans | {"all": (0, None)})
    return Job(str(number), Trial("state", None, asked, readout, injections))
