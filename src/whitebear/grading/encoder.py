"""A pretrained BERT in plain numpy, so that grading needs no torch. Its files come from the hub once."""

import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import chain
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file
from threadpoolctl import ThreadpoolController
from tokenizers import Tokenizer

from whitebear.errors import WhitebearError

FILES = ("config.json", "tokenizer.json", "model.safetensors")
BATCH_TOKENS = 512


class Encoder:
    def __init__(self, model: str, revision: str) -> None:
        self.model, self.revision = model, revision
        self.config = json.loads(Path(self._fetch("config.json")).read_text("utf-8"))
        self.weights = load_file(self._fetch("model.safetensors"))
        self.tokenizer = Tokenizer.from_file(self._fetch("tokenizer.json"))
        self.tokenizer.no_padding()
        self.tokenizer.no_truncation()
        self.tokenizer.encode_special_tokens = True  # a reply that spells [SEP] is still text

    def _fetch(self, name: str) -> str:
        from huggingface_hub import hf_hub_download

        try:
            # With a commit as the revision, a cached file is used without asking the network.
            return hf_hub_download(self.model, name, revision=self.revision)
        except Exception as error:  # the hub's errors share no base class with those of its HTTP client
            raise WhitebearError(
                f"the offline grader needs {self.model}, which is not cached and could not be fetched "
                f"({type(error).__name__}). With a network, run `hf download {self.model} {' '.join(FILES)} "
                f"--revision {self.revision}`, then repeat the command."
            ) from error

    def states(self, texts: Sequence[Sequence[int]]) -> dict[int, np.ndarray]:
        """By its index, each text's last hidden state, [tokens, width]."""
        batches = _batches(texts)
        if not batches:
            return {}
        blas = _blas()
        threads = max((library["num_threads"] for library in blas.info()), default=1)
        # numpy spreads only matrix products over the cores. A batch to a core keeps all of them busy.
        with blas.limit(limits=1), ThreadPoolExecutor(threads) as pool:
            found = pool.map(lambda batch: self._forward([texts[index] for index in batch]), batches)
            return dict(zip(chain(*batches), chain(*found), strict=True))

    def _forward(self, texts: list[Sequence[int]]) -> list[np.ndarray]:
        weights, rows, length = self.weights, len(texts), max(map(len, texts))
        real = np.arange(length) < np.array([len(text) for text in texts])[:, None]
        ids = np.zeros((rows, length), int)
        ids[real] = list(chain(*texts))
        x = (
            weights["embeddings.word_embeddings.weight"][ids]
            + weights["embeddings.position_embeddings.weight"][:length]
            + weights["embeddings.token_type_embeddings.weight"][0]
        )
        x = self._norm(x.reshape(rows * length, -1), "embeddings")
        for block in (f"encoder.layer.{index}" for index in range(self.config["num_hidden_layers"])):
            mixed = self._attention(x, real, f"{block}.attention.self")
            x = self._norm(x + self._linear(mixed, f"{block}.attention.output.dense"), f"{block}.attention.output")
            hidden = _gelu(self._linear(x, f"{block}.intermediate.dense"))
            x = self._norm(x + self._linear(hidden, f"{block}.output.dense"), f"{block}.output")
        return [state[own] for state, own in zip(x.reshape(rows, length, -1), real, strict=True)]

    def _attention(self, x: np.ndarray, real: np.ndarray, name: str) -> np.ndarray:
        by_head = (*real.shape, self.config["num_attention_heads"], -1)
        q, k, v = (
            self._linear(x, f"{name}.{part}").reshape(by_head).swapaxes(1, 2) for part in ("query", "key", "value")
        )
        scores = (q / q.shape[-1] ** 0.5) @ k.swapaxes(2, 3)
        scores += np.where(real, 0, -np.inf).astype(np.float32)[:, None, None, :]
        scores -= scores.max(-1, keepdims=True)
        attention = np.exp(scores, out=scores)
        return (attention @ v / attention.sum(-1, keepdims=True)).swapaxes(1, 2).reshape(x.shape)

    def _linear(self, x: np.ndarray, name: str) -> np.ndarray:
        product = x @ self.weights[f"{name}.weight"].T
        product += self.weights[f"{name}.bias"]
        return product

    def _norm(self, x: np.ndarray, name: str) -> np.ndarray:
        x = x - x.mean(-1, keepdims=True)
        x /= np.sqrt((x * x).mean(-1, keepdims=True) + self.config["layer_norm_eps"])
        return x * self.weights[f"{name}.LayerNorm.weight"] + self.weights[f"{name}.LayerNorm.bias"]


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def _batches(texts: Sequence[Sequence[int]]) -> list[list[int]]:
    """Indices of texts of like length, so that little is padding."""
    batches, waiting = [], sorted(range(len(texts)), key=lambda index: -len(texts[index]))
    while waiting:
        size = max(BATCH_TOKENS // len(texts[waiting[0]]), 1)
        batches.append(waiting[:size])
        waiting = waiting[size:]
    return batches


def _gelu(x: np.ndarray) -> np.ndarray:
    """The tanh form, in place: erf would take as long as the matrix products."""
    gate = x * x
    gate *= 0.044715 * (2 / np.pi) ** 0.5
    gate += (2 / np.pi) ** 0.5
    gate *= x
    np.tanh(gate, out=gate)
    gate += 1
    x *= gate
    x *= 0.5
    return x
