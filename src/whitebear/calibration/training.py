"""Trains a real reporter for experiment 1: a LoRA adapter on the blocks above the injection.

The blocks up to the injection are frozen and never see it, so they read each text once. A step runs only the blocks
above, on one packed sequence: the briefing once, then each lesson's own tokens. Logits are computed for replies only.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, scaled_dot_product_attention
from transformers import AttentionInterface

from whitebear.calibration.curriculum import Lesson
from whitebear.conversation import conversation
from whitebear.engine.local import LocalEngine
from whitebear.engine.model.residual import Network, patched
from whitebear.engine.paths.rows import Row
from whitebear.engine.subject import Subject
from whitebear.pipeline.progress import Progress
from whitebear.settings import Settings
from whitebear.vectors.recipes import Vectors

STEPS, RANK, LEARNING_RATE = 500, 16, 2e-3
ROWS_AT_ONCE = 96
_PACKED = "whitebear_packed"


@dataclass(frozen=True)
class Exchange:
    """A question with its reply: the frozen residual from the injection's start, and the reply's ids."""

    residual: Tensor
    targets: tuple[int, ...]


def train(subject: Subject, settings: Settings, layer: int, lessons: Sequence[Sequence[Lesson]], folder: Path) -> None:
    """Take a step on each batch of `lessons`, and save the adapter in `folder`. This changes `subject`'s model."""
    from peft import LoraConfig, get_peft_model

    with Progress(len(lessons)) as progress:
        progress.say(f"Training a reporter above layer {layer}: {len(lessons)} steps")
        everything = [lesson for batch in lessons for lesson in batch]
        vectors, network = Vectors(), cast(LocalEngine, subject.engine).network
        vectors.make({each.word for each in everything if each.word}, settings, subject.engine)
        briefing, texts = read_frozen(subject, settings, layer, everything)

        above = {module for block in network.blocks[layer + 1 :] for module in block.modules()}
        linear = [n for n, m in network.model.named_modules() if m in above and isinstance(m, nn.Linear)]
        torch.manual_seed(settings.seed)
        config = LoraConfig(r=RANK, lora_alpha=2 * RANK, target_modules=linear)
        adapted = get_peft_model(network.model, config)
        weights = [weight for weight in adapted.parameters() if weight.requires_grad]
        optimizer = torch.optim.AdamW(weights, LEARNING_RATE, betas=(0.9, 0.98))
        losses = []
        for step, batch in enumerate(lessons, 1):
            warm, left = min(1, step / 15), min(1, 2 * (1 - (step - 1) / len(lessons)))
            optimizer.param_groups[0]["lr"] = LEARNING_RATE * warm * left
            rows = [injected(texts[each.question, each.reply], each, vectors, layer) for each in batch]
            loss = reply_loss(network, layer, briefing, rows) / len(rows)
            optimizer.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(weights, 1.0)
            optimizer.step()
            losses.append(loss.item())
            progress.reach(step)
            if step % 25 == 0:
                progress.describe(f"training: loss {sum(losses[-25:]) / 25:.2f}", log=True)

    # peft would write a set, in an order that varies. The file is part of what seeds a run's replies.
    config.target_modules = sorted(linear)
    # A folder that exists is a finished adapter.
    scratch = folder.with_name(f".{folder.name}")
    adapted.save_pretrained(str(scratch), save_embedding_layers=False)
    scratch.rename(folder)


def read_frozen(
    subject: Subject, settings: Settings, layer: int, lessons: Sequence[Lesson]
) -> tuple[Tensor, dict[tuple[str, str], Exchange]]:
    """The briefing's residual at `layer`, and the Exchange of each question and reply."""
    engine, chat = cast(LocalEngine, subject.engine), subject.chat
    rows, targets = {}, {}
    for key in sorted({(lesson.question, lesson.reply) for lesson in lessons}):
        prompt = chat.prompt(conversation(settings.prompts["injected-thoughts"]["trial"], question=key[0]))
        reply = chat.tokenizer(key[1] if chat.templated else f" {key[1]}", add_special_tokens=False)["input_ids"]
        ids, start = (*prompt.ids, *reply), prompt.spans["inject"][0]
        rows[key] = Row(ids, read_at=range(start, len(ids)))
        targets[key] = (*reply, max(chat.end_of_turn()))

    def read(some: Sequence[Row]) -> list[Tensor]:
        with engine.network.evaluating():
            return [reading.residual[layer].clone() for reading in engine.path.start(some).readings]

    ordered, found = list(rows.values()), []
    for first in range(0, len(ordered), ROWS_AT_ONCE):
        found += read(ordered[first : first + ROWS_AT_ONCE])
    (briefing,) = read([Row(ids[:start], read_at=range(start))])
    return briefing, {key: Exchange(residual, targets[key]) for key, residual in zip(rows, found, strict=True)}


def injected(text: Exchange, lesson: Lesson, vectors: Vectors, layer: int) -> Exchange:
    if lesson.word is None:
        return text
    vector = torch.from_numpy(vectors.tensors[lesson.word][layer]).to(text.residual)
    return Exchange(text.residual + lesson.strength * vector, text.targets)


def reply_loss(network: Network, layer: int, briefing: Tensor, rows: Sequence[Exchange]) -> Tensor:
    """The summed cross-entropy of the rows' replies."""
    lengths = [len(briefing), *(len(row.residual) for row in rows)]
    hidden = torch.cat([briefing, *(row.residual for row in rows)])[None].to(network.dtype)
    positions = torch.cat([torch.arange(lengths[0]), *(lengths[0] + torch.arange(n) for n in lengths[1:])])[None]
    ends = torch.tensor(lengths).cumsum(0).tolist()[1:]
    keep = [at for row, end in zip(rows, ends, strict=True) for at in range(end - len(row.targets), end)]
    with network.skipping(layer + 1), patched(network.config, "_attn_implementation_internal", _PACKED):
        output = network.forward(
            torch.zeros_like(positions),
            positions,
            lambda *_: hidden,
            [layer],
            (0, keep),
            use_cache=False,
            packed_lengths=lengths,
        )
    targets = torch.tensor([id for row in rows for id in row.targets], device=output.logits.device)
    return cross_entropy(output.logits[0].float(), targets, reduction="sum")


def _attention(
    _module: nn.Module, query: Tensor, key: Tensor, value: Tensor, *_: Any, **options: Any
) -> tuple[Tensor, None]:
    """The first part attends to itself, and each later one to the first and to itself."""
    queries, keys, values = (x.split(options["packed_lengths"], 2) for x in (query, key, value))
    mixed = []
    for index, (q, k, v) in enumerate(zip(queries, keys, values, strict=True)):
        if index:
            k, v = torch.cat([keys[0], k], 2), torch.cat([values[0], v], 2)
        own, seen = q.shape[2], k.shape[2]
        mask = q.new_ones(own, seen, dtype=torch.bool).tril(seen - own)
        if window := options.get("sliding_window"):
            mask = mask.triu(seen - own - window + 1)
        mixed.append(scaled_dot_product_attention(q, k, v, mask, scale=options.get("scaling"), enable_gqa=True))
    return torch.cat(mixed, 2).transpose(1, 2).contiguous(), None


AttentionInterface.register(_PACKED, _attention)
