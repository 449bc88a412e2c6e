"""Runs trials on a model in this process."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import torch

from whitebear.engine.batching import BatchingEngine, budget_for
from whitebear.engine.chat import Chat
from whitebear.engine.interface import Tensors, Watch
from whitebear.engine.lookout import Lookout
from whitebear.engine.model.fingerprint import identity_of
from whitebear.engine.model.hardware import release_memory
from whitebear.engine.model.kernels import fast_products
from whitebear.engine.model.residual import Network
from whitebear.engine.paths.rows import Batch
from whitebear.engine.paths.selfcheck import ForwardPath, choose_path
from whitebear.engine.readouts import result_of, rows_for
from whitebear.engine.sampler import sample, stream_of
from whitebear.errors import WhitebearError
from whitebear.identity import Identity
from whitebear.records import Job, Reply, Result

_ORDINARY = "The ferry left the harbour a little after dawn, and by noon the coast had faded from sight."


class LocalEngine(BatchingEngine):
    """Making one runs the self-check, which picks the path, and checks that the model answers without thinking."""

    path: ForwardPath

    def __init__(self, model: Any, chat: Chat) -> None:
        self.network, self.chat = Network(model), chat
        configured = getattr(getattr(model, "generation_config", None), "eos_token_id", None)
        self.stops = chat.end_of_turn() | set(np.ravel([] if configured is None else configured).tolist())
        with self.network.evaluating():
            self.path, self.checks = choose_path(self.network, tuple(chat.tokenizer(_ORDINARY)["input_ids"]))
            self.lookout = Lookout(self.path, chat, self.stops)
            self.lookout.check_model()
            self.budget = budget_for(self.network, self.path)

    @cached_property
    def identity(self) -> Identity:
        return identity_of(self.network, self.chat, self.stops)

    def run(
        self, jobs: Sequence[Job], vectors: Tensors, watch: Watch | None = None
    ) -> Iterator[list[tuple[Job, Result]]]:
        """Out of memory, the batches of these jobs shrink and it goes on. Other jobs may need far less."""
        waiting, most = deque(self.batches(jobs)), len(jobs)
        while waiting:
            batch = waiting.popleft()
            if len(batch) > most:
                waiting.extendleft([batch[most:], batch[:most]])
                continue
            results = self._attempt(batch, vectors, watch)
            release_memory()
            if results is not None:
                yield list(zip(batch, results, strict=True))
            elif len(batch) == 1:
                raise WhitebearError("out of memory on a single trial. Use a smaller --dtype or --max-tokens.")
            else:
                most = len(batch) // 2
                waiting.appendleft(batch)

    def _attempt(self, jobs: Sequence[Job], vectors: Tensors, watch: Watch | None) -> list[Result] | None:
        """None if the batch does not fit in memory."""
        try:
            with self.network.evaluating(), fast_products(self.network):
                return self._compute(jobs, vectors, watch)
        except (RuntimeError, MemoryError) as error:
            # Only CUDA has a class for this; the CPU and MPS allocators say it in words.
            if isinstance(error, torch.OutOfMemoryError | MemoryError) or any(
                words in str(error) for words in ("out of memory", "can't allocate memory")
            ):
                return None
            raise

    def _compute(self, jobs: Sequence[Job], vectors: Tensors, watch: Watch | None) -> list[Result]:
        groups = [rows_for(job.trial, self.chat, vectors, self.network.device) for job in jobs]
        replying = isinstance(jobs[0].trial.readout, Reply)
        rows = [row for group in groups for row in group]
        # Equal rows read the same, such as the clean pass of many divergences. Equal replies still differ.
        rows = rows if replying else list(dict.fromkeys(rows))
        batch = self.path.start(rows)
        readings = dict(zip(rows, batch.readings, strict=True))
        results = [
            result_of(job.trial, self.chat, vectors, group[0], [readings[row] for row in group])
            for job, group in zip(jobs, groups, strict=True)
        ]
        if replying:
            results = self._decode(batch, jobs, results, watch)
        for job, group in zip(jobs, groups, strict=True):
            self.lookout.check_trial(job.trial, group[0], readings[group[0]])
        return results

    def _decode(self, batch: Batch, jobs: Sequence[Job], results: list[Result], watch: Watch | None) -> list[Result]:
        asked = [job.trial.readout for job in jobs if isinstance(job.trial.readout, Reply)]
        replies = [list(reply.begun.ids) for reply in asked]
        totals, ended = [reply.begun.logprob for reply in asked], set()
        alive, logits = list(range(len(jobs))), torch.cat([reading.logits for reading in batch.readings])
        streams = [stream_of(job.seed, logits.shape[1], len(ids)) for job, ids in zip(jobs, replies, strict=True)]
        while alive:
            tokens, logprobs = sample(logits, [asked[i].temperature for i in alive], [streams[i] for i in alive])
            for index, token, logprob in zip(alive, tokens, logprobs, strict=True):
                replies[index].append(token)
                totals[index] += logprob
                if token in self.stops or self.chat.has_ended(results[index].prompt, replies[index]):
                    ended.add(index)
            alive = _compact(alive, [i not in ended and len(replies[i]) < asked[i].max_tokens for i in alive])
            if watch:
                left = sum(asked[i].max_tokens - len(replies[i]) for i in alive)
                watch(jobs, replies, 1 - left / sum(reply.max_tokens for reply in asked))
            if alive:
                logits = batch.step([replies[i][-1] for i in alive], alive)

        for index, ids in enumerate(replies):
            thinking, text = self.chat.text(results[index].prompt, ids[:-1] if ids[-1] in self.stops else ids)
            results[index] = replace(
                results[index],
                reply_ids=tuple(ids),
                reply=text,
                thinking=thinking,
                reply_logprob=totals[index],
                cut_off=index not in ended,
            )
        return results


def _compact(rows: list[int], going: list[bool]) -> list[int]:
    """Fill the places of finished rows from the end, so that only those few rows' keys and values move."""
    count = sum(going)
    movers = (row for row, goes in zip(rows[count:], going[count:], strict=True) if goes)
    return [row if goes else next(movers) for row, goes in zip(rows[:count], going, strict=False)]
