"""From a trial to the rows that it needs, and from those rows' readings to its result."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from whitebear.engine.chat import Chat, before_prefill
from whitebear.engine.paths.rows import Edit, Reading, Row
from whitebear.engine.sampler import require_finite
from whitebear.records import Activations, Answers, Cosines, Divergence, Prompt, Reply, Result, Trial


def positions(prompt: Prompt, span: str | None) -> range:
    """A span's prompt tokens; with no span, the last token."""
    start, end = prompt.spans[span] if span else (len(prompt.ids) - 1, None)
    return range(start, len(prompt.ids) if end is None else end)


def stems(chat: Chat, answers: Answers) -> list[tuple[int, ...]]:
    """The forced continuations that cover every spelling of every answer."""
    found = {ids[:-1] for option in answers.options for ids in chat.spellings(option)}
    return sorted(a for a in found if not any(a != b and b[: len(a)] == a for b in found))


def rows_for(trial: Trial, chat: Chat, vectors: Mapping[str, np.ndarray], device: torch.device) -> list[Row]:
    prompt, edits = chat.prompt_of(trial), []
    for injection in trial.injections:
        delta = injection.strength * torch.tensor(vectors[injection.vector][injection.layer], device=device)
        name = (injection.vector, injection.strength)
        edits.append(Edit(name, injection.layer, *prompt.spans[injection.span], delta))
    row, last = Row(prompt.ids, tuple(edits)), positions(prompt, None)
    match trial.readout:
        case Reply(max_tokens=limit, begun=begun):
            ids = row.ids + begun.ids
            return [replace(row, ids=ids, logits_at=range(len(ids) - 1, len(ids)), room=limit - len(begun.ids))]
        case Answers() as answers:
            return [
                replace(row, ids=row.ids + stem, logits_at=range(last.start, last.stop + len(stem)))
                for stem in stems(chat, answers)
            ]
        case Divergence(span=span):
            row = replace(row, logits_at=positions(prompt, span))
            return [row, replace(row, edits=())]
        case Activations(span=span) | Cosines(span=span):
            # These logits are for the lookout, which would otherwise need a pass of its own.
            end = min(len(chat.prompt(before_prefill(trial.conversation)).ids), len(prompt.ids))
            return [replace(row, read_at=positions(prompt, span), logits_at=range(end - 1, end))]
    raise TypeError(f"{trial.readout!r} is no readout")


def result_of(
    trial: Trial, chat: Chat, vectors: Mapping[str, np.ndarray], row: Row, readings: Sequence[Reading]
) -> Result:
    """All but a sampled reply. `row` is the first of the trial's rows."""
    first = readings[0]
    share = float(row.edits[0].delta.norm()) / first.norm if first.norm else None
    result = Result(chat.prompt_of(trial), norm_share=share)
    require_finite(first.residual)
    match trial.readout:
        case Answers() as answers:
            return replace(result, answers=_answers(chat, answers, readings))
        case Divergence():
            injected, clean = (reading.logits.log_softmax(-1) for reading in readings)
            kl = (clean.exp() * (clean - injected)).masked_fill(clean.isneginf(), 0).sum(-1).mean()
            require_finite(kl)
            return replace(result, kl=max(float(kl), 0.0))
        case Activations(layers=layers):
            residual = first.residual.mean(1)
            return replace(result, arrays=_arrays(residual=residual if layers is None else residual[list(layers)]))
        case Cosines(vector=vector, others=others):
            directions = torch.from_numpy(np.stack([vectors[name] for name in (vector, *others)], 1))
            cosines = normalize(first.residual, dim=-1) @ normalize(directions.to(first.residual), dim=-1).mT
            band = cosines[..., 1:]
            return replace(result, arrays=_arrays(cosine=cosines[..., 0], baseline=band.mean(-1), spread=band.std(-1)))
    return result


def _answers(chat: Chat, answers: Answers, readings: Sequence[Reading]) -> tuple[float, ...]:
    after: dict[tuple[int, ...], Tensor] = {}
    for stem, reading in zip(stems(chat, answers), readings, strict=True):
        after |= {stem[:i]: logprobs for i, logprobs in enumerate(reading.logits.log_softmax(-1))}
    totals = torch.stack(
        [
            torch.stack(
                [torch.stack([after[ids[:i]][id] for i, id in enumerate(ids)]).sum() for ids in chat.spellings(option)]
            ).logsumexp(0)
            for option in answers.options
        ]
    )
    require_finite(totals)
    return tuple(totals.tolist())


def _arrays(**tensors: Tensor) -> dict[str, np.ndarray]:
    return {name: tensor.contiguous().cpu().numpy() for name, tensor in tensors.items()}
