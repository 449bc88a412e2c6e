"""Find the fastest path that gives what the stock model gives, one uncached row at a time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from whitebear.engine.model.kernels import fast_products
from whitebear.engine.model.residual import Network
from whitebear.engine.paths import pairs
from whitebear.engine.paths.fast import FastPath
from whitebear.engine.paths.general import GeneralPath
from whitebear.engine.paths.rows import Edit, Row, Swap, add
from whitebear.engine.sampler import require_finite
from whitebear.errors import InputError, WhitebearError
from whitebear.identity import EXACT, ROUNDED
from whitebear.interventions import Component

ForwardPath = FastPath | GeneralPath
STEPS = 2
LENGTH = 14
"""Tokens of ordinary text that the check needs."""


@dataclass(frozen=True)
class Check:
    """`error` is relative to the size of what was compared; `problem` is set if the path did not run at all."""

    path: str
    name: str
    error: float
    tolerance: float
    problem: str = ""

    @property
    def passed(self) -> bool:
        return self.error <= self.tolerance


def choose_path(network: Network, ids: tuple[int, ...]) -> tuple[ForwardPath, list[Check]]:
    try:
        first = _Example(network, ids[:LENGTH], 0)
    except (TypeError, ValueError, LookupError, AttributeError) as error:
        if isinstance(error, WhitebearError):
            raise
        raise InputError(
            f"this {network.config.model_type} model does not read plain text token by token ({_first_line(error)}). "
            "whitebear needs a decoder-only language model."
        ) from error
    examples, checks = [first], [first.lands]
    paths: list[ForwardPath] = [
        FastPath(network, ids[:LENGTH]),
        *(GeneralPath(network, name) for name in ("general", "unshared", "uncached")),
    ]
    # Mamba-1 blocks forget their state when several tokens follow a cache, and rounding can hide that.
    if network.rounds and any(hasattr(network.config, key) for key in ("mamba_dt_rank", "time_step_rank")):
        paths = paths[2:]
    for path in paths if first.lands.passed else ():
        found = first.check(path)
        # Rounding can tip a token over to another expert. That is chance, while a fault fails on any text.
        if network.rounds and not any(check.problem for check in found) and not _passed(found):
            examples[1:] = examples[1:] or [_Example(network, ids[-LENGTH:], 1)]
            found = examples[1].check(path)
        checks += found
        if _passed(found):
            return path, checks
    failed = next(check for check in reversed(checks) if not check.passed)
    raise WhitebearError(
        f"the self-check failed on this {network.config.model_type} model: expected that {failed.name}, but "
        f"{failed.problem or f'the error is {failed.error:.2g}'}. No trial was run. "
        "Try --dtype float32, and a model that is not compiled or hooked."
    )


def has_components(path: ForwardPath, ids: tuple[int, ...]) -> bool:
    """Whether heads and MLPs are all that the blocks add to the residual.

    If so, then with all of them held at their clean values, an injection arrives at every layer unchanged.
    """
    network, depth = path.network, len(path.network.blocks)
    if not network.heads or len(network.sublayers) < depth:
        return False
    last = range(LENGTH - 1, LENGTH)
    clean = Row(ids[:LENGTH], read_at=last)
    before = path.start([clean]).readings[0].residual[:, 0]
    delta = torch.randn(network.width, generator=torch.Generator().manual_seed(0)).to(before)
    delta *= before.norm(dim=-1).max() / delta.norm()
    above = tuple(Component(kind, layer) for layer in range(1, depth) for kind in ("attention", "mlp"))  # type: ignore[arg-type]
    held = Swap("held", above, last, Row(clean.ids))
    row = replace(clean, edits=(Edit(("a", 1), 0, last.start, None, delta),), patches=(held,))
    try:
        after = pairs.start(path, [row]).readings[0].residual[:, 0]
    except (KeyError, RuntimeError, TypeError, IndexError):  # a module of that name takes or gives something else
        return False
    error = (after - before - delta).norm(dim=-1).max() / delta.norm()
    return bool(error <= (0.05 if network.rounds else 1e-4))


def _first_line(error: Exception) -> str:
    return str(error).split("\n")[0][:120] or type(error).__name__


def _passed(checks: Sequence[Check]) -> bool:
    return all(check.passed for check in checks)


class _Example:
    """A few rows of one text, and what the stock model gives for them."""

    def __init__(self, network: Network, ids: tuple[int, ...], seed: int) -> None:
        depth, end = len(network.blocks), len(ids) - STEPS
        self.network, self.reply, self.random = network, ids[end:], torch.Generator().manual_seed(seed)
        clean = Row(ids[:end], logits_at=range(end - 1, end), room=STEPS)
        logits, outputs, inputs = self._plain(clean)
        require_finite(logits)
        deltas = torch.randn(depth, network.width, generator=self.random).to(network.device)
        deltas *= outputs[:, -1].norm(dim=-1, keepdim=True) / deltas.norm(dim=-1, keepdim=True)
        layer = (depth - 1) // 2
        self.rows = [
            replace(clean, edits=(Edit(("a", 1), layer, 5, None, deltas[layer]),)),
            clean,
            replace(clean, edits=(Edit(("a", 0), layer, 5, None, 0 * deltas[layer]),)),
            replace(clean, ids=ids[:6] + ids[6:end][::-1], edits=(Edit(("a", -1), 0, 4, 8, -deltas[0]),)),
        ]
        # Shorter, and edited at every layer: that shows a block which needs more from those below than the residual.
        band = tuple(Edit(("b", 1), at, 4, 8, deltas[at] / depth) for at in range(depth))
        self.short = Row(ids[:9], band, logits_at=range(6, 9), read_at=range(6, 9))
        steered, _, moved = self._plain(self.rows[0])
        self.expected = [steered, logits, logits, self._plain(self.rows[3])[0]]
        error = _error((moved - inputs)[layer + 1, 5:], deltas[layer].expand(len(ids) - 5, -1))
        self.lands = Check("stock", "the injection lands", error, 0.1 if network.rounds else EXACT)

    @cached_property
    def tolerance(self) -> float:
        """A few times what rounding alone does to this model: one small nudge changes all the rounding after it."""
        if not self.network.rounds:
            return EXACT
        errors = [_error(self._plain(self.rows[i], nudged=True)[0], self.expected[i]) for i in (0, 3)]
        return min(max(3 * max(errors), 0.02), ROUNDED)

    @cached_property
    def expected_short(self) -> tuple[Tensor, Tensor]:
        logits, outputs, _ = self._plain(self.short)
        return logits[:3], outputs[:, 6:9]

    def check(self, path: ForwardPath) -> list[Check]:
        try:
            with fast_products(self.network):
                together, alone = self._through(path, self.rows), self._through(path, self.rows[:1])
                short = path.start([self.short, self.rows[1]]).readings[0]
        except Exception as error:  # whatever an unknown architecture does, the next path may still serve it
            return [Check(path.name, "it runs", torch.inf, EXACT, _first_line(error))]
        logits, residual = self.expected_short
        errors = {
            "cached equals uncached": max(_error(a, b[: len(a)]) for a, b in zip(together, self.expected, strict=True)),
            "batched equals alone": _error(together[0], alone[0]),
            "strength 0 changes nothing": _error(together[2], together[1][: len(together[2])]),
            "a short row is read beside a long one": max(
                _error(short.logits, logits), _error(short.residual, residual)
            ),
        }
        return [Check(path.name, name, error, self.tolerance) for name, error in errors.items()]

    def _plain(self, row: Row, nudged: bool = False) -> tuple[Tensor, Tensor, Tensor]:
        """Logits from `logits_at` through the reply; each block's output and input as [layers, tokens, width]."""
        network, ids = self.network, torch.tensor([row.ids + self.reply])
        outputs: list[Tensor] = []
        inputs: list[Tensor] = []

        def visit(layer: int, hidden: Tensor) -> Tensor:
            if layer != len(outputs):
                raise InputError(
                    f"this {network.config.model_type} model does not run each block once and in order, "
                    "so a layer is no one place to inject. whitebear cannot test it."
                )
            if hidden.shape[:2] != ids.shape:
                raise ValueError(f"its blocks give {list(hidden.shape)} for {ids.shape[1]} tokens")
            hidden = hidden.clone()
            for edit in row.edits:
                if edit.layer == layer:
                    hidden[0, edit.start : edit.end] = add(hidden[0, edit.start : edit.end], edit.delta)
            if nudged and not layer:
                step = torch.finfo(torch.bfloat16).eps * (torch.rand(hidden.shape, generator=self.random) - 0.5)
                hidden = add(hidden, hidden * step.to(hidden.device))
            outputs.append(hidden[0].to(network.device, torch.float32))
            return hidden

        def watch(_: Any, args: Any, kwargs: Any) -> None:
            inputs.append((args[0] if args else kwargs["hidden_states"])[0].to(network.device, torch.float32))

        hooks = [block.register_forward_pre_hook(watch, with_kwargs=True) for block in network.blocks]
        try:
            result = network.forward(ids, torch.arange(ids.shape[1])[None], visit, range(len(hooks)), use_cache=False)
        finally:
            for hook in hooks:
                hook.remove()
        if len(outputs) != len(hooks):
            raise WhitebearError(
                f"the self-check failed on this {network.config.model_type} model: expected hooks to fire on "
                f"{len(hooks)} blocks, but {len(outputs)} did. No trial was run. Use a model that is not compiled."
            )
        return result.logits[0, row.logits_at.start :].float(), torch.stack(outputs), torch.stack(inputs)

    def _through(self, path: ForwardPath, rows: Sequence[Row]) -> list[Tensor]:
        """The same logits by `path`. The third row stops early, as a finished reply does."""
        batch = path.start(rows)
        found = [[reading.logits[0]] for reading in batch.readings]
        for step, token in enumerate(self.reply):
            alive = [index for index in range(len(rows)) if index != 2 or not step]
            for index, logits in zip(alive, batch.step([token] * len(alive), alive), strict=True):
                found[index].append(logits.float())
        return [torch.stack(logits) for logits in found]


def _error(found: Tensor, expected: Tensor) -> float:
    # Some models rule tokens out with a huge negative logit, which would drown every difference.
    real = (expected > -1e9).flatten(0, -2).all(0)
    found, expected = (x - x.mean(-1, keepdim=True) for x in (found[..., real].cpu(), expected[..., real].cpu()))
    return float(((found - expected).norm() / expected.norm()).nan_to_num(torch.inf))
