"""From a trial's injections and patches to the row that carries them out."""

from collections.abc import Sequence

import torch
from torch.nn.functional import normalize

from whitebear.engine.chat import Chat
from whitebear.engine.interface import Tensors
from whitebear.engine.paths.rows import OPEN, Edit, Removal, Row, Swap
from whitebear.engine.sharing import patched_bounds
from whitebear.errors import InputError
from whitebear.interventions import Component, Injection, Projection
from whitebear.records import Prompt, Trial


def row_of(trial: Trial, chat: Chat, vectors: Tensors, device: torch.device) -> Row:
    def injected(prompt: Prompt, injections: Sequence[Injection]) -> tuple[Edit, ...]:
        edits = []
        for each in injections:
            delta = each.strength * torch.tensor(vectors[each.vector][each.layer], device=device)
            edits.append(Edit((each.vector, each.strength), each.layer, *prompt.bounds(each.span), delta))
        return tuple(edits)

    prompt, others = chat.prompt_of(trial), dict(zip(trial.paired, chat.paired_prompts(trial), strict=True))
    sources = {paired: Row(other.ids, injected(other, paired.injections)) for paired, other in others.items()}
    patches: list[Swap | Removal] = []
    for patch, (start, end, shift) in zip(trial.patches, patched_bounds(trial, chat), strict=True):
        at = range(start, OPEN if end is None else end)
        if isinstance(patch, Projection):
            direction = torch.tensor(vectors[patch.vector][patch.layer], device=device)
            if not direction.norm() > 0:
                raise InputError(f"the vector {patch.vector!r} has no direction at layer {patch.layer} to project out.")
            block = (Component("block", patch.layer),)
            patches.append(Removal((patch.vector, patch.layer), block, at, normalize(direction, dim=0)))
        elif at and patch.components:
            source = sources[patch.to] if patch.to else None
            patches.append(Swap((patch.components, source, shift), patch.components, at, source, shift))
    return Row(prompt.ids, injected(prompt, trial.injections), patches=tuple(patches))
