"""Which trials run together. The same trials and budget always give the same batches, so a resumed run
computes exactly what one left alone does."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import torch

from whitebear.engine.chat import Chat
from whitebear.engine.interface import Engine
from whitebear.engine.model.residual import Network
from whitebear.engine.model.room import free_memory
from whitebear.engine.paths.selfcheck import Check, ForwardPath
from whitebear.engine.readouts import positions, stems
from whitebear.engine.sharing import common_length, patched_bounds
from whitebear.errors import InputError
from whitebear.records import Answers, Attends, Divergence, Job, NextTokens, Prompt, Reply, Trial

# A CPU's products are at full rate well before this; more rows would only put more work at risk in a kill.
MAX_ROWS = {"cpu": 256}
DEFAULT_MAX_ROWS = 2048
GIB = 2**30


@dataclass(frozen=True)
class Budget:
    """Bytes: for a batch, a token's keys and values, a position's logits, its residuals, and a row's other state.

    `weights` is for one block's attention between two tokens.
    """

    total: int
    token: int
    logits: int
    residual: int
    state: int
    rows: int
    weights: int


def _steady(free: int) -> int:
    """A power of two, so that small changes in free memory change nothing."""
    return 1 << (max(free, 2).bit_length() - 1)


def budget_for(network: Network, path: ForwardPath) -> Budget:
    config, device, depth = network.config, network.device, len(network.blocks)
    if device.type == "cpu":
        weights = sum(parameter.nbytes for parameter in network.model.parameters())
        # With a few times the weights, a step's products outweigh reading those. More would only crowd a laptop.
        total = min(_steady(free_memory() // 2), max(5 * weights // 2, GIB))
    elif device.type == "mps":
        total = _steady((torch.mps.recommended_max_memory() - torch.mps.current_allocated_memory()) // 2)
    else:
        total = _steady(torch.accelerator.get_memory_info(device)[0] * 3 // 4)
    return Budget(
        total,
        path.token_bytes(),
        3 * 4 * config.vocab_size,
        4 * depth * network.width,
        path.state_bytes(),
        MAX_ROWS.get(device.type, DEFAULT_MAX_ROWS),
        3 * 4 * (network.heads or 0),
    )


@dataclass(frozen=True)
class _Size:
    """What one trial takes. Only trials of one `kind` share a batch; the first `clean` tokens can be shared."""

    kind: tuple[int, ...]
    ids: tuple[int, ...]
    clean: int
    length: int
    rows: int
    extra: int


def _size_of(trial: Trial, chat: Chat, budget: Budget, mixes_lengths: bool) -> _Size:
    prompt, readout = chat.prompt_of(trial), trial.readout
    read = positions(prompt, readout.read_span)
    patched = [start for start, _, _ in patched_bounds(trial, chat)]
    clean = min([read.start, *patched, *(prompt.bounds(injection.span)[0] for injection in trial.injections)])
    others = chat.paired_prompts(trial)
    kind: tuple[int, ...] = (0,)
    rows, more = 1, readout.reply_tokens
    match readout:
        case Reply(begun=begun):
            kind = (
                (1,) if mixes_lengths else (1, len(prompt.ids) + len(begun.ids), *_one_length(others, len(begun.ids)))
            )
            extra = budget.logits + bool(readout.records) * more * budget.residual
        case Answers():
            lengths = [len(stem) for stem in stems(chat, readout)]
            more, rows = max(lengths), len(lengths)
            extra = (sum(lengths) + rows) * budget.logits
        case Divergence() | NextTokens():
            extra = len(read) * budget.logits
        case Attends():
            kind, clean, extra = (2,), 0, len(prompt.ids) ** 2 * budget.weights
        case _:
            extra = len(read) * budget.residual * (2 if readout.read_components else 1)
    for each in (prompt, *others):
        chat.fit(each, more)
    # A paired pass has keys and values of its own, and a tape of heads and MLPs that is at most twice the residual.
    extra += len(others) * rows * (len(prompt.ids) + more - min(patched, default=0)) * 2 * budget.residual
    return _Size(kind, prompt.ids, clean, len(prompt.ids) + more, rows * (1 + len(others)), extra)


def _one_length(others: Sequence[Prompt], begun: int) -> list[int]:
    lengths = sorted({len(other.ids) + begun for other in others})
    if len(lengths) > 1:
        raise InputError("on this model, the passes that are paired with a sampled reply must be of one length.")
    return lengths


def batches(trials: Sequence[Trial], chat: Chat, budget: Budget, mixes_lengths: bool) -> Iterator[list[int]]:
    """Indices into `trials`. Like prompts and layers end up side by side, where they can share work."""
    sizes = [_size_of(trial, chat, budget, mixes_lengths) for trial in trials]

    def order(index: int) -> tuple[object, ...]:
        return (
            sizes[index].kind,
            sizes[index].ids,
            [(i.layer, i.vector, i.strength) for i in trials[index].injections],
            [(i.layer, i.vector, i.strength) for each in trials[index].paired for i in each.injections],
            [each.span or "" for each in trials[index].patches],
        )

    batch: list[int] = []
    shared = length = rows = extra = 0
    for index in sorted(range(len(trials)), key=order):
        size = sizes[index]
        if batch:
            head = sizes[batch[0]]
            shared = min(shared, size.clean, common_length([head.ids, size.ids]))
            length, rows, extra = max(length, size.length), rows + size.rows, extra + size.extra
            # Only the path that mixes lengths stores the prefix once.
            own = length - shared if mixes_lengths else length
            held = rows * (own * budget.token + budget.state) + extra
            if size.kind != head.kind or held > budget.total or len(batch) == budget.rows:
                yield batch
                batch = []
        if not batch:
            shared, length, rows, extra = size.clean, size.length, size.rows, size.extra
        batch.append(index)
    if batch:
        yield batch


class PathTaken(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def mixes_lengths(self) -> bool: ...


class BatchingEngine(Engine):
    """What one process and a pool of workers have in common, so that both make the same batches."""

    chat: Chat
    budget: Budget
    path: PathTaken
    checks: list[Check]

    @property
    def path_name(self) -> str:
        return self.path.name

    def batches(self, jobs: Sequence[Job]) -> Iterator[list[Job]]:
        for indices in batches([job.trial for job in jobs], self.chat, self.budget, self.path.mixes_lengths):
            yield [jobs[index] for index in indices]
