"""Reads how much of a concept is in a state. It sees activations and the concept's vector, and nothing else.

presence = max over layers and tokens of cos(W (residual − mean), W vector)

The residual is averaged over a few tokens first. W damps, at each layer, the directions in which ordinary text varies
and those that concepts' vectors have in common. What is left of a vector is particular to its concept, so the reader
needs no training on the concepts that it is asked about.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

RANK = 256
"""How many directions W damps."""
WINDOW = 4
OUTSIZED = 5
"""Some tokens, such as the first, have many times the usual norm whatever the text is. They are not fitted on."""


@dataclass(frozen=True)
class Presence:
    """For each of some concepts: its highest cosine, and where that is. `strangeness` is of the whole state."""

    cosines: np.ndarray
    layers: np.ndarray
    positions: np.ndarray
    strangeness: float


@dataclass
class StateReader:
    """W x = x/scale − directionsᵀ (damping × directions x/scale). `usual` is the median norm of that on plain text.

    Arrays have the layer first. `held_out` has the scores on which thresholds are set: see fitting.py.
    """

    mean: np.ndarray
    scale: np.ndarray
    directions: np.ndarray
    damping: np.ndarray
    usual: np.ndarray
    held_out: dict[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def fit(cls, residuals: np.ndarray, vectors: np.ndarray) -> "StateReader":
        """From [layers, tokens, width] on ordinary text, and [layers, concepts, width]."""
        norms = np.linalg.norm(residuals, axis=-1)
        residuals = residuals[:, (norms < OUTSIZED * np.median(norms, axis=1, keepdims=True)).all(0)]
        mean, spread = residuals.mean(1), residuals.std(1)
        scale = np.maximum(spread, 0.1 * spread.mean(1, keepdims=True)).clip(1e-12)
        found = [_damped((x - m) / s, v / s) for x, v, m, s in zip(residuals, vectors, mean, scale, strict=True)]
        directions, damping = (np.stack(each) for each in zip(*found, strict=True))
        reader = cls(mean, scale, directions, damping, usual=np.ones(len(mean)))
        reader.usual = np.median(np.linalg.norm(reader.whitened(residuals[:, ::8] - mean[:, None]), axis=-1), axis=1)
        return reader

    def whitened(self, x: np.ndarray) -> np.ndarray:
        """[layers, n, width]."""
        x = x / self.scale[:, None]
        return x - ((x @ self.directions.mT) * self.damping[:, None]) @ self.directions

    def probes(self, vectors: Sequence[np.ndarray]) -> np.ndarray:
        """What `read` takes for concepts' vectors. A layer that a vector lacks gives a cosine of 0."""
        return _unit(self.whitened(np.nan_to_num(np.stack(vectors, 1))))

    def read(self, state: np.ndarray, probes: np.ndarray, skipped: Sequence[int] = ()) -> Presence:
        """`state` is [layers, tokens, width]. The tokens `skipped` are not read, and nor is the first."""
        positions = np.setdiff1d(np.arange(1, state.shape[1]), skipped)
        white = self.whitened(state[:, positions] - self.mean[:, None])
        sizes = np.quantile(np.linalg.norm(white, axis=-1), 0.9, axis=1) / self.usual.clip(1e-12)
        totals = _unit(white).cumsum(1)
        totals[:, WINDOW:] -= totals[:, :-WINDOW].copy()
        cosines = (_unit(totals) @ probes.mT).reshape(-1, probes.shape[1])
        layers, tokens = np.divmod(cosines.argmax(0), len(positions))
        return Presence(cosines.max(0), layers, positions[tokens], float(sizes.max()))


def _unit(x: np.ndarray) -> np.ndarray:
    return x / np.linalg.norm(x, axis=-1, keepdims=True).clip(1e-12)


def _damped(text: np.ndarray, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The directions of most variance, with text and vectors weighed alike, and how much of each to take away."""
    data = np.concatenate([each / max(np.linalg.norm(each), 1e-12) for each in (text, _unit(vectors))])
    rank = min(RANK, min(data.shape) // 2)
    # A randomised SVD, since a whole one would take minutes for each layer of a wide model.
    basis = data @ np.random.default_rng(0).standard_normal((data.shape[1], rank + rank // 4), np.float32)
    basis = np.linalg.qr(data @ (data.T @ np.linalg.qr(basis)[0]))[0]
    _, sizes, directions = np.linalg.svd(basis.T @ data, full_matrices=False)
    return directions[:rank], 1 - sizes[rank - 1] / sizes[:rank].clip(1e-12)
