"""Runs trials on a model in this process."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import torch

from whitebear.engine.attending import attention_of
from whitebear.engine.batching import BatchingEngine, budget_for
from whitebear.engine.chat import Chat
from whitebear.engine.interface import Tensors, Watch
from whitebear.engine.lookout import Lookout
from whitebear.engine.model.fingerprint import identity_of
from whitebear.engine.model.hardware import release_memory
from whitebear.engine.model.kernels import fast_products
from whitebear.engine.model.residual import Network
from whitebear.engine.paths import pairs
from whitebear.engine.paths.rows import Reading, Row
from whitebear.engine.paths.selfcheck import ForwardPath, choose_path, has_components
from whitebear.engine.readouts import arrays_of, result_of, rows_for
from whitebear.engine.sampler import sample, stream_of
from whitebear.errors import InputError, WhitebearError
from whitebear.identity import Identity
from whitebear.records import Attends, Job, Reply, Result

_ORDINARY = "The ferry left the harbour a little after dawn, and by noon the coast had faded from sight."


class LocalEngine(BatchingEngine):
    """Making one runs the self-check, which picks the path, and checks that the model answers without thinking."""

    path: ForwardPath

    def __init__(self, model: Any, chat: Chat) -> None:
        self.network, self.chat = Network(model), chat
        self._sample = tuple(chat.tokenizer(_ORDINARY)["input_ids"])
        configured = getattr(getattr(model, "generation_config", None), "eos_token_id", None)
        self.stops = chat.end_of_turn() | set(np.ravel([] if configured is None else configured).tolist())
        with self.network.evaluating():
            self.path, self.checks = choose_path(self.network, self._sample)
            self.lookout = Lookout(self.path, chat, self.stops)
            self.lookout.check_model()
            self.budget = budget_for(self.network, self.path)

    @cached_property
    def identity(self) -> Identity:
        return identity_of(self.network, self.chat, self.stops)

    @cached_property
    def has_components(self) -> bool:
        with self.network.evaluating():
            return has_components(self.path, self._sample)

    def _require_components(self, jobs: Sequence[Job]) -> None:
        for component in {component for job in jobs for component in job.trial.components}:
            if component.kind != "block" and not self.has_components:
                raise InputError(
                    f"the blocks of this {self.network.config.model_type} model are not just heads and an MLP that add "
                    f"to the residual, so {component} cannot be found. Use whole blocks, as in block{component.layer}."
                )
            component.require_within(len(self.network.blocks), self.network.heads)

    def run(
        self, jobs: Sequence[Job], vectors: Tensors, watch: Watch | None = None
    ) -> Iterator[list[tuple[Job, Result]]]:
        """Out of memory, the batches of these jobs shrink and it goes on. Other jobs may need far less."""
        self._require_components(jobs)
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
        readout, rows = jobs[0].trial.readout, [row for group in groups for row in group]
        if isinstance(readout, Attends):
            return self._attention(jobs, rows)
        # Equal rows read the same, such as the clean pass of many divergences. Equal replies still differ.
        rows = rows if isinstance(readout, Reply) else list(dict.fromkeys(rows))
        batch, readings = self._start(rows)
        results = [
            result_of(job.trial, self.chat, self.network, vectors, group[0], [readings[row] for row in group])
            for job, group in zip(jobs, groups, strict=True)
        ]
        if isinstance(readout, Reply):
            results = self._decode(batch, jobs, results, watch)
            del batch  # its keys and values, before the replies are read again
            results = self._recorded(jobs, rows, results)
        for job, group in zip(jobs, groups, strict=True):
            self.lookout.check_trial(job.trial, group[0], readings[group[0]])
        return results

    def _start(self, rows: Sequence[Row]) -> tuple[pairs.Batch, dict[Row, Reading]]:
        batch = pairs.start(self.path, rows)
        for index, (row, reading) in enumerate(zip(rows, batch.readings, strict=True)):
            reading.taped = {str(component): batch.taps.value(index, component) for component in row.taped}
        return batch, dict(zip(rows, batch.readings, strict=True))

    def _attention(self, jobs: Sequence[Job], rows: Sequence[Row]) -> list[Result]:
        trials = [job.trial for job in jobs]
        asked = [(each.readout, self.chat.prompt_of(each)) for each in trials if isinstance(each.readout, Attends)]
        return [
            Result(
                self.chat.prompt_of(trial), arrays=arrays_of(attention=found), paired=self.chat.paired_prompts(trial)
            )
            for trial, found in zip(trials, attention_of(self.network, rows, asked), strict=True)
        ]

    def _recorded(self, jobs: Sequence[Job], rows: Sequence[Row], results: list[Result]) -> list[Result]:
        """With the residual along each reply that asks for it. To read a reply again gives the states that wrote it."""
        again = {}
        for index, (job, row, result) in enumerate(zip(jobs, rows, results, strict=True)):
            if taped := job.trial.readout.read_components:
                whole = row.followed_by((result.prompt.ids + (result.reply_ids or ()))[len(row.ids) :])
                reply = range(len(result.prompt.ids), len(whole.ids))
                again[index] = replace(whole, logits_at=range(0), room=0, taped=taped, taped_at=reply)
        readings = self._start(list(dict.fromkeys(again.values())))[1] if again else {}
        for index, row in again.items():
            results[index] = replace(results[index], arrays=arrays_of(**readings[row].taped))
        return results

    def _decode(
        self, batch: pairs.Batch, jobs: Sequence[Job], results: list[Result], watch: Watch | None
    ) -> list[Result]:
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
