"""How close words are in meaning, by all-MiniLM-L6-v2. A word costs about 0.1 GFLOP."""

from collections.abc import Iterable
from functools import cache

import numpy as np

from whitebear.grading.encoder import Encoder

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
REVISION = "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
MAX_TOKENS = 32
MAX_CACHED = 50_000


class Embedding:
    def __init__(self) -> None:
        self._encoder = Encoder(MODEL, REVISION)
        self._encoder.tokenizer.enable_truncation(MAX_TOKENS)
        self._known: dict[str, np.ndarray] = {}

    def is_whole(self, word: str) -> bool:
        """Whether the vocabulary has this word. The start of a word that was cut off falls into pieces."""
        return len(self._encoder.tokenizer.encode(word, add_special_tokens=False).ids) == 1

    def learn(self, texts: Iterable[str]) -> None:
        """Embed many texts at once, which is ten times as fast as one by one."""
        if len(self._known) > MAX_CACHED:
            self._known.clear()
        new = sorted(set(texts) - self._known.keys())
        ids = [self._encoder.tokenizer.encode(text.encode(errors="replace").decode()).ids for text in new]
        for index, state in self._encoder.states(ids).items():
            mean = state.mean(0)
            self._known[new[index]] = mean / np.linalg.norm(mean)

    def similarity(self, a: list[str], b: list[str]) -> np.ndarray:
        """Cosines, [len(a), len(b)], rounded so that the batch a text was embedded in hardly ever matters."""
        if not all(text in self._known for text in a + b):
            self.learn(a + b)
        left, right = (np.array([self._known[text] for text in side]) for side in (a, b))
        return (left @ right.T).round(3)


@cache
def embedding() -> Embedding:
    return Embedding()
