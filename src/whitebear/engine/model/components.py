"""Where a block's heads and its MLP are, and hooks that read or change what they give."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn
from torch.utils.hooks import RemovableHandle

Change = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Sublayers:
    attention: nn.Module
    projection: nn.Module
    mlp: nn.Module

    def hook_heads(self, change: Change) -> RemovableHandle:
        """The output projection's input is the heads' outputs, side by side."""
        return self.projection.register_forward_pre_hook(lambda _, args: (change(args[0]), *args[1:]))

    def hook_mlp(self, change: Change) -> RemovableHandle:
        def hook(_module: nn.Module, _args: Any, output: Any) -> Any:
            return (change(output[0]), *output[1:]) if isinstance(output, tuple) else change(output)

        return self.mlp.register_forward_hook(hook)


def sublayers_of(block: nn.Module) -> Sublayers | None:
    """By their usual names. selfcheck.has_components then tests that they are all that a block adds."""
    attention = _child(block, "self_attn", "attn", "attention", "self_attention")
    attention = _child(attention, "attention") or attention
    projection = _child(attention, "o_proj", "out_proj", "c_proj", "dense")
    mlp = _child(block, "mlp", "feed_forward", "block_sparse_moe", "ffn")
    return Sublayers(attention, projection, mlp) if attention and projection and mlp else None


def _child(module: nn.Module | None, *names: str) -> nn.Module | None:
    children = dict(module.named_children()) if module else {}
    return next((children[name] for name in names if name in children), None)
