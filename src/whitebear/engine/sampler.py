"""Exact sampling from the whole distribution, with each row's own random stream.

The Gumbel-max rule is applied twice: to blocks of the vocabulary, then inside the chosen block. That takes about
2√V random numbers for a token, and unlike a cumulative sum, a rounding error in the logits hardly ever changes
the token. So a trial's reply does not depend on which other trials share its batch.
"""

from collections.abc import Sequence
from math import isqrt, log

import numpy as np
import torch
from torch import Tensor

from whitebear.errors import WhitebearError


def require_finite(values: Tensor) -> None:
    if not torch.isfinite(values).all():
        raise WhitebearError(
            "the model gave values that are not finite, and those would be read as answers. "
            "Use --dtype bfloat16 or float32, or lower --strengths."
        )


def stream_of(seed: str, vocabulary: int, drawn: int = 0) -> np.random.Generator:
    """A reply's random stream, as it stands once `drawn` tokens have been sampled."""
    stream = np.random.default_rng(list(seed.encode()))
    for _ in range(drawn):
        stream.standard_exponential(sum(_blocks(vocabulary)))
    return stream


def _blocks(vocabulary: int) -> tuple[int, int]:
    """Their number and their size."""
    size = isqrt(vocabulary - 1) + 1
    return -(-vocabulary // size), size


def sample(
    logits: Tensor, temperatures: Sequence[float], streams: Sequence[np.random.Generator]
) -> tuple[list[int], list[float]]:
    """One token for each row, and its log-probability at temperature 1. Temperature 0 takes the likeliest."""
    # On a CPU, a few rows at a time stay in the cache through all the passes.
    step = 16 if logits.device.type == "cpu" else len(logits)
    cuts = [slice(start, start + step) for start in range(0, len(logits), step)]
    parts = [_sample(logits[cut].float(), temperatures[cut], streams[cut]) for cut in cuts]
    return [token for part in parts for token in part[0]], [logprob for part in parts for logprob in part[1]]


def _sample(
    logits: Tensor, temperatures: Sequence[float], streams: Sequence[np.random.Generator]
) -> tuple[list[int], list[float]]:
    rows, vocabulary = logits.shape
    blocks, size = _blocks(vocabulary)
    # Before anything that waits for an accelerator, so that the noise is drawn while it still computes the logits.
    noise = np.stack([stream.standard_exponential(blocks + size) for stream in streams])
    peak = logits.amax(-1, keepdim=True)
    require_finite(peak)
    heat = logits.new_tensor(temperatures)[:, None]
    plain = all(temperature == 1 for temperature in temperatures)

    weights = logits.new_empty(rows, blocks * size)
    weights[:, vocabulary:] = 0
    real = torch.sub(logits, peak, out=weights[:, :vocabulary])
    real.div_(heat.clamp(min=1e-30) * log(2)).exp2_()  # on some CPUs exp takes four times as long
    weights = weights.view(rows, blocks, size)
    mass = weights.sum(-1)

    # weight / Exp(1) is exp(log weight + Gumbel).
    waits = torch.from_numpy(noise).to(logits).clamp_(min=1e-30)
    block = (mass / waits[:, :blocks]).argmax(-1)
    tokens = block * size + (weights[torch.arange(rows, device=logits.device), block] / waits[:, blocks:]).argmax(-1)
    if not all(temperatures):
        tokens = torch.where(heat[:, 0] == 0, logits.argmax(-1), tokens)
    total = peak[:, 0] + mass.sum(-1).log() if plain else logits.logsumexp(-1)
    return tokens.tolist(), (logits.gather(1, tokens[:, None])[:, 0] - total).tolist()
