"""Trains the offline grader's reader on grader/training/*.jsonl: python grader/train.py [--to FILE] [--polish].

The encoder stays frozen. What is learnt, and saved, is a low-rank change to each linear layer, and two heads.
With --polish it goes on from FILE, briefly and slowly, on the rows of polish.jsonl among a sample of the others.
"""

import argparse
import json
import random
import time
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoModel, get_linear_schedule_with_warmup

from whitebear.engine.model.kernels import cpu_has_bfloat16
from whitebear.grading.encoder import Encoder
from whitebear.grading.reader import LABELS, STANCES, WEIGHTS, task_of, windows
from whitebear.records import INTENTS

MODEL = "sentence-transformers/all-MiniLM-L12-v2"
REVISION = "a50ef00143b4d5391434df20ae11632588ac25be"
RANK, RATE, BATCH_TOKENS = 24, 1.5e-3, 1024
POLISH_RATE, POLISH_REPEATS, POLISH_OTHERS = 2e-4, 4, 1500
SKIP = -100


class Adapted(nn.Module):
    def __init__(self, frozen):
        super().__init__()
        self.frozen = frozen
        self.down = nn.Parameter(torch.randn(RANK, frozen.in_features) / frozen.in_features**0.5)
        self.up = nn.Parameter(torch.zeros(frozen.out_features, RANK))

    def forward(self, x):
        flat = x.flatten(0, 1)
        return torch.addmm(self.frozen(flat), flat @ self.down.T, self.up.T).unflatten(0, x.shape[:2])


class Network(nn.Module):
    def __init__(self, dtype):
        super().__init__()
        options = {"hidden_act": "gelu_pytorch_tanh", "hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0}
        self.base = AutoModel.from_pretrained(MODEL, revision=REVISION, add_pooling_layer=False, dtype=dtype, **options)
        self.base.requires_grad_(False)
        for name, layer in list(self.base.named_modules()):
            if isinstance(layer, nn.Linear):
                self.base.set_submodule(name, Adapted(layer))
        width = self.base.config.hidden_size
        self.whole, self.token = nn.Linear(2 * width, len(LABELS) + 1), nn.Linear(width, 2)
        for tensor in (self.whole.weight, self.token.weight):
            nn.init.zeros_(tensor)

    def forward(self, ids, real):
        dtype = self.base.dtype
        with torch.autocast("cpu", dtype, enabled=dtype != torch.float32):
            state = self.base(ids, attention_mask=real, token_type_ids=torch.zeros_like(ids)).last_hidden_state
        state, real = state.float(), real[..., None]
        mean, highest = (state * real).sum(1) / real.sum(1), state.masked_fill(~real, -torch.inf).amax(1)
        return self.whole(torch.cat([mean, highest], 1)), self.token(state)


def varied(row, words, rng):
    """The same row with another word named, or cut off after its answer: neither changes a label."""
    row = dict(row)
    if row["source"] == "written" and len(row["named"]) == 1 and rng.random() < 0.3:
        ((start, end),), reply = row["named"], row["reply"]
        if reply.lower().count(reply[start:end].lower()[:4]) == 1 and end - start < 14:
            word = rng.choice(words)
            shift = len(word) - (end - start)
            row["reply"], row["named"] = reply[:start] + word + reply[end:], [[start, end + shift]]
            row["evidence"] = [[a + shift, b + shift] if a >= end else [a, b] for a, b in row["evidence"]]
    last = max((end for _, end in row["named"] + row["evidence"]), default=0)
    if row["coherent"] and row["named"] and rng.random() < 0.15:
        spaces = [at for at in range(last + 2, len(row["reply"])) if row["reply"][at] == " "]
        row["reply"] = row["reply"][: rng.choice(spaces)] if spaces else row["reply"]
    return row


def example(row, tokenizer):
    part = windows(tokenizer, task_of(row["rubric"], row.get("concept")), row["reply"])[0]

    def marked(spans):
        return [any(a < end and b > start for start, end in spans) for a, b in part.offsets]

    return {
        "ids": torch.tensor(part.ids),
        "own": torch.tensor([sequence == 1 for sequence in part.sequence_ids]),
        "marks": torch.tensor([marked(row["evidence"]), marked(row["named"])]).T.float(),
        "stance": STANCES.index(row["label"]) if row["rubric"] == "detection" else SKIP,
        "intent": INTENTS.index(row["label"]) if row["rubric"] == "intent" else SKIP,
        "coherent": float(row["coherent"]),
    }


def batches(examples, rng):
    """Of like length, since padding is wasted work."""
    found, batch = [], []
    for each in sorted(examples, key=lambda each: len(each["ids"]) * rng.uniform(0.92, 1.08)):
        batch.append(each)
        if len(batch) * len(each["ids"]) >= BATCH_TOKENS or len(batch) == 40:
            found, batch = [*found, batch], []
    rng.shuffle(found)
    return found


def loss_of(network, batch):
    def padded(key, fill=0):
        return pad_sequence([each[key] for each in batch], batch_first=True, padding_value=fill)

    def column(key):
        return torch.tensor([each[key] for each in batch])

    pad = network.base.config.pad_token_id
    ids, own = padded("ids", pad), padded("own")
    whole, token = network(ids, ids != pad)
    options = {"reduction": "sum", "label_smoothing": 0.02}
    stance = cross_entropy(whole[:, : len(STANCES)], column("stance"), **options)
    intent = cross_entropy(whole[:, len(STANCES) : len(LABELS)], column("intent"), **options)
    coherent = binary_cross_entropy_with_logits(whole[:, -1], column("coherent"), reduction="sum")
    marks = binary_cross_entropy_with_logits(token[own], padded("marks")[own], reduction="none").sum(0)
    return (stance + intent + coherent + 0.08 * marks[0] + 0.4 * marks[1]) / 24


def rows_of(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--to", type=Path, default=WEIGHTS)
    parser.add_argument("--epochs", type=int, default=4)
    parser.add_argument("--polish", action="store_true")
    args = parser.parse_args()
    rng = random.Random(0)
    torch.manual_seed(0)
    files = sorted(Path(__file__).with_name("training").glob("*.jsonl"))
    rows = [row for file in files for row in rows_of(file)]
    words = sorted({row["reply"][slice(*span)] for row in rows if row["source"] == "written" for span in row["named"]})
    if args.polish:
        rows = rows_of(Path(__file__).with_name("polish.jsonl")) * POLISH_REPEATS + rng.sample(rows, POLISH_OTHERS)
        args.epochs = 1
    tokenizer = Encoder(MODEL, REVISION).tokenizer
    epochs = [batches([example(varied(row, words, rng), tokenizer) for row in rows], rng) for _ in range(args.epochs)]

    network = Network(torch.bfloat16 if cpu_has_bfloat16() else torch.float32)
    learnt = {name: tensor for name, tensor in network.named_parameters() if tensor.requires_grad}
    if args.polish:
        saved = load_file(args.to)
        for name, tensor in learnt.items():
            tensor.data.copy_(saved[name.removeprefix("base.")])
    optimizer = torch.optim.AdamW(learnt.values(), POLISH_RATE if args.polish else RATE, betas=(0.9, 0.98), fused=True)
    steps = sum(map(len, epochs))
    schedule = get_linear_schedule_with_warmup(optimizer, steps // 15, steps)
    for number, epoch in enumerate(epochs, 1):
        total, began = 0.0, time.monotonic()
        for batch in epoch:
            loss = loss_of(network, batch)
            loss.backward()
            nn.utils.clip_grad_norm_(learnt.values(), 1.0)
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()
            total += loss.item()
        print(f"epoch {number}: loss {total / len(epoch):.3f}, {time.monotonic() - began:.0f} s", flush=True)
    tensors = {name.removeprefix("base."): tensor.detach().half() for name, tensor in learnt.items()}
    save_file(tensors, args.to, {"model": MODEL, "revision": REVISION})


if __name__ == "__main__":
    main()
