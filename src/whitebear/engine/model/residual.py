"""The residual stream of a stock transformers model. One hook both reads and edits a block's output."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from whitebear.engine.model.architecture import heads_of
from whitebear.engine.model.components import sublayers_of
from whitebear.errors import InputError

Visit = Callable[[int, Tensor], Tensor]
"""Takes a layer and that block's output, and gives what the next block should see."""


class Done(Exception):
    """Raised by a visit that needs no later block."""


def unwrapped(model: Any) -> Any:
    """The transformers model inside torch.compile's wrapper and peft's. A LoRA's layers are part of it."""
    model = getattr(model, "_orig_mod", model)
    return model.get_base_model() if hasattr(model, "get_base_model") else model


def device_of(model: Any) -> torch.device:
    """Where the model takes its input. Offloaded weights are on no device until they are used."""
    embedding = model.get_input_embeddings()
    used = getattr(getattr(embedding, "_hf_hook", None), "execution_device", None)
    return torch.device(used) if embedding.weight.is_meta and used is not None else embedding.weight.device


def _stacks(parents: list[nn.Module], length: int) -> list[nn.ModuleList]:
    """The outermost lists of this length. Lists of experts lie deeper."""
    children = [child for parent in parents for child in parent.children()]
    found = [child for child in children if isinstance(child, nn.ModuleList) and len(child) == length]
    return found or (_stacks(children, length) if children else [])


class Network:
    def __init__(self, model: Any) -> None:
        self.model = model = unwrapped(model)
        self.config = model.config.get_text_config()
        self.head = model.get_output_embeddings()
        # Looking only under the decoder skips a vision tower.
        stacks = _stacks([model.get_decoder()], self.config.num_hidden_layers)
        if len(stacks) != 1 or self.head is None:
            raise InputError(
                f"cannot find the blocks of this {self.config.model_type} model. "
                "whitebear needs a decoder-only language model with one stack of blocks."
            )
        self.blocks, self.heads = list(stacks[0]), heads_of(self.config)
        self.sublayers = [found for block in self.blocks if (found := sublayers_of(block))]
        """Of use only if every block has them."""
        self.device, self.dtype, self.width = device_of(model), model.dtype, self.config.hidden_size
        # Whether results are coarser than float32's. Some quantised layers round their inputs too.
        self.rounds = self.dtype != torch.float32 or bool(getattr(model, "is_quantized", False))
        self.packed: dict[nn.Module, Tensor] | None = None
        """Copies of weights, for kernels.py."""

    @property
    def key_width(self) -> int:
        """The numbers in one token's keys, over all blocks. Blocks may differ in their heads."""
        varies = getattr(self.config, "is_heterogeneous", False)
        total = 0
        for layer in range(len(self.blocks)):
            config = self.config.per_layer_config[layer] if varies else self.config
            heads = getattr(config, "num_attention_heads", None) or 1
            size = getattr(config, "head_dim", None) or self.width // heads
            total += size * (getattr(config, "num_key_value_heads", None) or heads)
        return total

    def forward(
        self,
        ids: Tensor,
        positions: Tensor,
        visit: Visit,
        layers: Iterable[int],
        keep: Any = None,
        **kwargs: Any,
    ) -> Any:
        """Run the model, visiting `layers`. Gives None if a visit raised Done.

        `keep` indexes the [rows, tokens] whose logits are computed; they come back as [1, kept, vocabulary].
        """
        with ExitStack() as hooks:
            for layer in layers:
                hooks.enter_context(self.blocks[layer].register_forward_hook(partial(self._hook, visit, layer)))
            if keep is not None:
                # Not `logits_to_keep`: some models then also skip those tokens in their last blocks.
                hooks.enter_context(self.head.register_forward_pre_hook(lambda _, args: args[0][keep][None]))
            try:
                return self.model(input_ids=ids.to(self.device), position_ids=positions.to(self.device), **kwargs)
            except Done:
                return None

    def _hook(self, visit: Visit, layer: int, _block: nn.Module, _args: Any, output: Any) -> Any:
        hidden = output[0] if isinstance(output, tuple | list) else output
        if hidden.ndim != 3 or hidden.shape[-1] != self.width:
            raise InputError(
                f"this {self.config.model_type} model carries several residual streams (its blocks give "
                f"{list(hidden.shape)}), so there is no one place to inject. whitebear cannot test it."
            )
        hidden = visit(layer, hidden)
        return (hidden, *output[1:]) if isinstance(output, tuple | list) else hidden

    def logits_of(self, residual: Tensor) -> Tensor:
        """For [n, width] as the last block's output: through the model's own final norm, head and any cap."""
        token, last = torch.zeros(1, 1, dtype=torch.long), [len(self.blocks) - 1]
        result = self.forward(token, token, lambda _, hidden: residual[None].to(hidden), last, use_cache=False)
        return result.logits.flatten(0, 1).float()

    @contextmanager
    def skipping(self, count: int) -> Iterator[None]:
        """The first `count` blocks pass their input through. Their hooks still fire."""
        with ExitStack() as stack:
            for block in self.blocks[:count]:
                stack.enter_context(patched(block, "forward", lambda hidden_states, *_, **__: hidden_states))
            yield

    @contextmanager
    def finishing(self, tokens: Callable[[Tensor], Tensor]) -> Iterator[None]:
        """The last block's MLP computes only these tokens of the one row. No later block reads the others."""
        mlp = getattr(self.blocks[-1], "mlp", None)
        if mlp is None or not hasattr(mlp, "down_proj"):
            yield
            return
        whole = mlp.forward

        def forward(x: Tensor) -> Tensor:
            return torch.zeros_like(x).index_copy_(1, tokens(x), whole(x.index_select(1, tokens(x))))

        with patched(mlp, "forward", forward):
            yield

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        """The model as it is meant to run, with dropout off. Afterwards it is as the user had it."""
        training = [module for module in self.model.modules() if module.training]
        with ExitStack() as stack, torch.inference_mode():
            for module in training:
                stack.enter_context(patched(module, "training", False))
            # sdpa has no soft cap, and some releases of transformers use it for Gemma 2 all the same.
            if getattr(self.config, "attn_logit_softcapping", None) and self.config._attn_implementation == "sdpa":
                stack.enter_context(patched(self.config, "_attn_implementation_internal", "eager"))
            yield


@contextmanager
def patched(target: Any, name: str, value: Any) -> Iterator[None]:
    """Shadow an attribute on one instance, and leave the user's model as it was."""
    attributes = vars(target)
    before = {name: attributes[name]} if name in attributes else {}
    attributes[name] = value
    try:
        yield
    finally:
        del attributes[name]
        attributes.update(before)
