"""From a trial to the rows that it needs, and from those rows' readings to its result."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from whitebear.engine.chat import Chat, before_prefill
from whitebear.engine.model.residual import Network
from whitebear.engine.patches import row_of
from whitebear.engine.paths.rows import Reading, Row
from whitebear.engine.sampler import require_finite
from whitebear.records import (
    Activations,
    Answers,
    Attends,
    Cosines,
    Divergence,
    Lens,
    NextTokens,
    Outputs,
    Prompt,
    Reply,
    Result,
    Trial,
)


def positions(prompt: Prompt, span: str | None) -> range:
    """A span's prompt tokens; with no span, the last token."""
    start, end = prompt.bounds(span) if span else (len(prompt.ids) - 1, None)
    return range(start, len(prompt.ids) if end is None else end)


def stems(chat: Chat, answers: Answers) -> list[tuple[int, ...]]:
    """The forced continuations that cover every spelling of every answer."""
    found = {ids[:-1] for option in answers.options for ids in chat.spellings(option)}
    return sorted(a for a in found if not any(a != b and b[: len(a)] == a for b in found))


def rows_for(trial: Trial, chat: Chat, vectors: Mapping[str, np.ndarray], device: torch.device) -> list[Row]:
    prompt, row = chat.prompt_of(trial), row_of(trial, chat, vectors, device)
    last, read = positions(prompt, None), positions(prompt, trial.readout.read_span)
    match trial.readout:
        case Reply(max_tokens=limit, begun=begun):
            row = row.followed_by(begun.ids)
            return [replace(row, logits_at=range(len(row.ids) - 1, len(row.ids)), room=limit - len(begun.ids))]
        case Answers() as answers:
            return [
                replace(row.followed_by(stem), logits_at=range(last.start, last.stop + len(stem)))
                for stem in stems(chat, answers)
            ]
        case NextTokens():
            return [replace(row, logits_at=last)]
        case Divergence():
            return [replace(row, logits_at=read), Row(row.ids, logits_at=read)]
        case Activations() | Cosines() | Lens():
            row = replace(row, read_at=read)
        case Outputs(components=components):
            row = replace(row, taped=components, taped_at=read)
        case Attends():
            pass
        case _:
            raise TypeError(f"{trial.readout!r} is no readout")
    # These logits are for the lookout, which would otherwise need a pass of its own.
    end = min(len(chat.prompt(before_prefill(trial.conversation)).ids), len(prompt.ids))
    return [replace(row, logits_at=range(end - 1, end))]


def result_of(
    trial: Trial, chat: Chat, network: Network, vectors: Mapping[str, np.ndarray], row: Row, readings: Sequence[Reading]
) -> Result:
    """All but a sampled reply and attention. `row` is the first of the trial's rows."""
    first = readings[0]
    share = float(row.edits[0].delta.norm()) / first.norm if first.norm else None
    result = Result(chat.prompt_of(trial), norm_share=share, paired=chat.paired_prompts(trial))
    require_finite(first.residual)
    match trial.readout:
        case Answers() as answers:
            return replace(result, answers=_answers(chat, answers, readings))
        case NextTokens(ids=ids):
            logprobs = first.logits[0].log_softmax(-1)[list(ids)]
            require_finite(logprobs)
            return replace(result, answers=tuple(logprobs.tolist()))
        case Outputs():
            return replace(result, arrays=arrays_of(**first.taped))
        case Lens(options=options):
            logprobs = network.logits_of(first.residual[:, 0]).log_softmax(-1)
            lens = [logprobs[:, _first_tokens(chat, option)].logsumexp(-1) for option in options]
            return replace(result, arrays=arrays_of(lens=torch.stack(lens, -1)))
        case Divergence():
            injected, clean = (reading.logits.log_softmax(-1) for reading in readings)
            kl = (clean.exp() * (clean - injected)).masked_fill(clean.isneginf(), 0).sum(-1).mean()
            require_finite(kl)
            return replace(result, kl=max(float(kl), 0.0))
        case Activations(layers=layers):
            residual = first.residual.mean(1)
            return replace(result, arrays=arrays_of(residual=residual if layers is None else residual[list(layers)]))
        case Cosines(vector=vector, others=others):
            directions = torch.from_numpy(np.stack([vectors[name] for name in (vector, *others)], 1))
            cosines = normalize(first.residual, dim=-1) @ normalize(directions.to(first.residual), dim=-1).mT
            band = cosines[..., 1:]
            return replace(
                result, arrays=arrays_of(cosine=cosines[..., 0], baseline=band.mean(-1), spread=band.std(-1))
            )
    return result


def _first_tokens(chat: Chat, option: str) -> list[int]:
    """Of each spelling, past a space that is a token by itself and so would open any other word too."""
    return sorted({next((id for id in ids if chat.decode([id]).strip()), ids[0]) for ids in chat.spellings(option)})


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


def arrays_of(**tensors: Tensor) -> dict[str, np.ndarray]:
    return {name: tensor.contiguous().cpu().numpy() for name, tensor in tensors.items()}
