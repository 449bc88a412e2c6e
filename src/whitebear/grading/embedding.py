"""all-MiniLM-L6-v2 in plain numpy, so that grading needs no torch: six BERT blocks and a mean over tokens.

The weights are 90 MB, fetched once into the Hugging Face cache. A word costs about 0.1 GFLOP.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache, cached_property, lru_cache

import numpy as np
from safetensors.numpy import load_file
from scipy.special import erf

from whitebear.errors import WhitebearError

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
REVISION = "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
BLOCKS, HEADS = 6, 12
MAX_TOKENS = 32
BATCH_TOKENS = 1024
MAX_CACHED = 50_000


def _fetch(name: str) -> str:
    from huggingface_hub import hf_hub_download

    try:
        # With a commit as the revision, a cached file is used without asking the network.
        return hf_hub_download(MODEL, name, revision=REVISION)
    except Exception as error:  # the hub's errors share no base class with those of its HTTP client
        raise WhitebearError(
            f"the offline grader needs {MODEL} (90 MB), which is not cached and could not be fetched "
            f"({type(error).__name__}). With a network, run `hf download {MODEL} model.safetensors "
            f"tokenizer.json --revision {REVISION}`, then repeat the command."
        ) from error


class Embedding:
    def __init__(self) -> None:
        from tokenizers import Tokenizer

        self._tokenizer = Tokenizer.from_file(_fetch("tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(MAX_TOKENS)
        self._known: dict[str, np.ndarray] = {}
        self.pieces = lru_cache(MAX_CACHED)(self._pieces)

    @cached_property
    def _weights(self) -> dict[str, np.ndarray]:
        return load_file(_fetch("model.safetensors"))

    def _pieces(self, word: str) -> int:
        return len(self._tokenizer.encode(word, add_special_tokens=False).ids)

    def learn(self, texts: Iterable[str]) -> None:
        """Embed many texts at once, which is ten times as fast as one by one."""
        if len(self._known) > MAX_CACHED:
            self._known.clear()
        by_length = defaultdict(list)  # equal lengths need no padding and no mask
        for text in sorted(set(texts) - self._known.keys()):
            ids = self._tokenizer.encode(text.encode(errors="replace").decode()).ids
            by_length[len(ids)].append((text, ids))
        for length, group in by_length.items():
            step = BATCH_TOKENS // length
            for start in range(0, len(group), step):
                names, rows = zip(*group[start : start + step], strict=True)
                self._known.update(zip(names, self._forward(np.array(rows)), strict=True))

    def similarity(self, a: list[str], b: list[str]) -> np.ndarray:
        """Cosines, [len(a), len(b)], rounded so that the batch a text was embedded in hardly ever matters."""
        if not all(text in self._known for text in a + b):
            self.learn(a + b)
        left, right = (np.array([self._known[text] for text in side]) for side in (a, b))
        return (left @ right.T).round(3)

    def _forward(self, ids: np.ndarray) -> np.ndarray:
        weights, (rows, length) = self._weights, ids.shape

        def linear(x: np.ndarray, name: str) -> np.ndarray:
            return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

        def norm(x: np.ndarray, name: str) -> np.ndarray:
            x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-12)
            return x * weights[f"{name}.LayerNorm.weight"] + weights[f"{name}.LayerNorm.bias"]

        x = (
            weights["embeddings.word_embeddings.weight"][ids]
            + weights["embeddings.position_embeddings.weight"][:length]
            + weights["embeddings.token_type_embeddings.weight"][0]
        )
        x = norm(x.reshape(rows * length, -1), "embeddings")
        for block in (f"encoder.layer.{index}" for index in range(BLOCKS)):
            q, k, v = (
                linear(x, f"{block}.attention.self.{part}").reshape(rows, length, HEADS, -1).swapaxes(1, 2)
                for part in ("query", "key", "value")
            )
            scores = q @ k.swapaxes(2, 3) / q.shape[-1] ** 0.5
            attention = np.exp(scores - scores.max(-1, keepdims=True))
            mixed = ((attention / attention.sum(-1, keepdims=True)) @ v).swapaxes(1, 2).reshape(x.shape)
            x = norm(x + linear(mixed, f"{block}.attention.output.dense"), f"{block}.attention.output")
            hidden = linear(x, f"{block}.intermediate.dense")
            hidden *= 0.5 * (1 + erf(hidden / 2**0.5))
            x = norm(x + linear(hidden, f"{block}.output.dense"), f"{block}.output")
        pooled = x.reshape(rows, length, -1).mean(1)
        return pooled / np.linalg.norm(pooled, axis=-1, keepdims=True)


@cache
def embedding() -> Embedding:
    return Embedding()
