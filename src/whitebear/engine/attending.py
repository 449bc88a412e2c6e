"""Reads attention weights. Only the model's own eager attention gives them, so these rows have a pass of their own."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from whitebear.engine.model.residual import Network, patched
from whitebear.engine.paths import pairs
from whitebear.engine.paths.general import GeneralPath
from whitebear.engine.paths.rows import Row
from whitebear.engine.readouts import positions
from whitebear.errors import InputError
from whitebear.records import Attends, Prompt


def attention_of(network: Network, rows: Sequence[Row], asked: Sequence[tuple[Attends, Prompt]]) -> list[Tensor]:
    """For each row, [heads, tokens]."""
    queries = [positions(prompt, readout.span) for readout, prompt in asked]
    weights: dict[int, Tensor] = {}

    def keep(layer: int, _module: nn.Module, _args: Any, output: Any) -> None:
        found = next((each for each in output[1:] if isinstance(each, Tensor) and each.ndim == 4), None)
        if found is None:
            raise InputError(f"this {network.config.model_type} model does not give its attention weights.")
        if found.shape[0] == len(rows) and found.shape[2] == max(len(row.ids) for row in rows):
            # Any paired rows come first, so the rows' own weights are the ones that stay.
            means = [found[line, :, at.start : at.stop].float().mean(1) for line, at in enumerate(queries)]
            weights[layer] = torch.stack(means).cpu()

    with ExitStack() as stack:
        stack.enter_context(patched(network.config, "_attn_implementation_internal", "eager"))
        for layer in {head.layer for readout, _ in asked for head in readout.heads}:
            stack.enter_context(network.sublayers[layer].attention.register_forward_hook(partial(keep, layer)))
        pairs.start(GeneralPath(network, "uncached"), rows)

    found = []
    for line, (readout, prompt) in enumerate(asked):
        keys = positions(prompt, readout.to) if readout.to else range(len(prompt.ids))
        found.append(
            torch.stack([weights[each.layer][line, each.head, keys.start : keys.stop] for each in readout.heads])
        )
    return found
