"""How much trials share, and so how much work they are. Needs no torch."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

from whitebear.errors import InputError
from whitebear.interventions import Patch
from whitebear.records import Prompt, Trial

if TYPE_CHECKING:
    from whitebear.engine.chat import Chat

REPLY_SHARE = 0.8
"""About how much of its token limit a reply uses."""


def common_length(sequences: Iterable[Sequence[int]]) -> int:
    ordered = sorted(map(tuple, sequences))
    return next((i for i, (a, b) in enumerate(zip(ordered[0], ordered[-1], strict=False)) if a != b), len(ordered[0]))


def patched_bounds(trial: Trial, chat: "Chat") -> list[tuple[int, int | None, int]]:
    """For each patch: its start and end, and how much later its span starts in the paired pass.

    Until the passes first differ, to take a value from one changes nothing. Those positions are left out, and shared.
    """
    prompt, others = chat.prompt_of(trial), dict(zip(trial.paired, chat.paired_prompts(trial), strict=True))
    sources = [others[each.to] if isinstance(each, Patch) and each.to else None for each in trial.patches]
    shifts = [
        _shift(prompt, source, patch.span) if source else 0
        for patch, source in zip(trial.patches, sources, strict=True)
    ]
    in_step = [bool(source) and not shift for source, shift in zip(sources, shifts, strict=True)]
    differences = [prompt.bounds(each.span)[0] for each in trial.injections]
    differences += [
        prompt.bounds(each.span)[0] for each, steps in zip(trial.patches, in_step, strict=True) if not steps
    ]
    for paired, other in others.items():
        differences += [common_length([prompt.ids, other.ids]), *(other.bounds(i.span)[0] for i in paired.injections)]
    found = []
    for patch, shift, steps in zip(trial.patches, shifts, in_step, strict=True):
        start, end = prompt.bounds(patch.span)
        found.append((max(start, min(differences)) if steps else start, end, shift))
    return found


def _shift(prompt: Prompt, other: Prompt, span: str | None) -> int:
    (start, end), (other_start, other_end) = prompt.bounds(span), other.bounds(span)
    ours, theirs = len(prompt.ids[start:end]), len(other.ids[other_start:other_end])
    if ours != theirs or (end is None) != (other_end is None):
        what = f"the span {span!r}" if span else "the prompt"
        raise InputError(
            f"a patch needs passes that line up, but {what} has {ours} tokens in the trial and {theirs} in its pair."
        )
    return other_start - start


def work(trials: Iterable[Trial], chat: "Chat", layers: int) -> float:
    """About how many tokens must go through the whole model, once shared states are counted once."""
    total, prompts, seen = 0.0, set(), set()
    for trial in trials:
        prompt = chat.prompt_of(trial)
        prompts.add(prompt.ids)
        total += REPLY_SHARE * trial.readout.reply_tokens * (1 + len(trial.paired))
        if trial.injections and (key := hash((trial.conversation, trial.injections))) not in seen:
            seen.add(key)
            start = min(prompt.bounds(injection.span)[0] for injection in trial.injections)
            total += (len(prompt.ids) - start) * (1 - (min(i.layer for i in trial.injections) + 1) / layers)
        if trial.patches:
            start = min(start for start, _, _ in patched_bounds(trial, chat))
            lowest = min((each.layer for each in trial.components), default=layers)
            total += (len(prompt.ids) - start) * (1 - lowest / layers)
    return total + sum(len(ids) - common_length([before, ids]) for before, ids in pairwise([(), *sorted(prompts)]))
