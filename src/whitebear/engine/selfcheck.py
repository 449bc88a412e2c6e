"""Find the fastest path that gives what the stock model gives, one uncached row at a time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from whitebear.engine.fast import FastPath
from whitebear.engine.general import GeneralPath
from whitebear.engine.kernels import fast_products
from whitebear.engine.residual import Network
from whitebear.engine.rows import Edit, Row, add
from whitebear.engine.sampler import require_finite
from whitebear.errors import WhitebearError

Path = FastPath | GeneralPath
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


def choose_path(network: Network, ids: tuple[int, ...]) -> tuple[Path, list[Check]]:
    tolerance = 1e-3 if network.dtype == torch.float32 else 0.1
    depth, end = len(network.blocks), LENGTH - STEPS
    layer, ids = (depth - 1) // 2, ids[:LENGTH]
    clean = Row(ids[:end], logits_at=range(end - 1, end), room=STEPS)
    logits, seen = _plain(network, clean, ids[end:], layer)
    require_finite(logits)
    direction = torch.randn(network.width, generator=torch.Generator().manual_seed(0)).to(network.device)
    delta = direction / direction.norm() * seen[-1].norm()
    rows = [
        replace(clean, edits=(Edit(("a", 1), layer, 5, None, delta),)),
        clean,
        replace(clean, edits=(Edit(("a", 0), layer, 5, None, 0 * delta),)),
        replace(clean, ids=ids[:6] + ids[6:end][::-1], edits=(Edit(("a", -1), 0, 4, 8, -delta),)),
    ]
    steered, moved = _plain(network, rows[0], ids[end:], layer)
    expected = [steered, logits, logits, _plain(network, rows[3], ids[end:], layer)[0]]
    lands = Check(
        "stock", "the injection lands", _error((moved - seen)[5:], delta.expand(LENGTH - 5, -1)), tolerance
    )
    checks = [lands]

    paths: list[Path] = [
        FastPath(network),
        GeneralPath(network, cached=True),
        GeneralPath(network, cached=False),
    ]
    for path in paths if lands.passed else ():
        try:
            with fast_products(network.model):
                together, alone = _through(path, rows, ids[end:]), _through(path, rows[:1], ids[end:])
        except (
            Exception
        ) as error:  # whatever an unknown architecture does here, the next path may still serve it
            checks.append(Check(path.name, "it runs", torch.inf, tolerance, str(error).split("\n")[0][:120]))
            continue
        errors = {
            "cached equals uncached": max(
                _error(a, b[: len(a)]) for a, b in zip(together, expected, strict=True)
            ),
            "batched equals alone": _error(together[0], alone[0]),
            "strength 0 changes nothing": _error(together[2], together[1][: len(together[2])]),
        }
        checks += [Check(path.name, name, error, tolerance) for name, error in errors.items()]
        if all(check.passed for check in checks[-len(errors) :]):
            return path, checks
    failed = next(check for check in reversed(checks) if not check.passed)
    raise WhitebearError(
        f"the self-check failed on this {network.config.model_type} model: expected that {failed.name}, but "
        f"{failed.problem or f'the error is {failed.error:.2g}'}. No trial was run. "
        "Try --dtype float32, and a model that is not compiled or hooked."
    )


def _plain(network: Network, row: Row, reply: tuple[int, ...], layer: int) -> tuple[Tensor, Tensor]:
    """The logits from the prompt's last token on, and what the block after `layer` is given."""
    seen = []

    def visit(at: int, hidden: Tensor) -> Tensor:
        hidden = hidden.clone()
        for edit in row.edits:
            if edit.layer == at:
                hidden[0, edit.start : edit.end] = add(hidden[0, edit.start : edit.end], edit.delta)
        return hidden

    def watch(_: Any, args: Any, kwargs: Any) -> None:
        seen.append((args[0] if args else kwargs["hidden_states"])[0].to(network.device, torch.float32))

    ids = torch.tensor([row.ids + reply])
    with network.blocks[layer + 1].register_forward_pre_hook(watch, with_kwargs=True):
        result = network.forward(ids, torch.arange(ids.shape[1])[None], visit, {0, layer}, use_cache=False)
    return result.logits[0, len(row.ids) - 1 :].float(), seen[0]


def _through(path: Path, rows: Sequence[Row], reply: tuple[int, ...]) -> list[Tensor]:
    """The same logits by `path`. The third row stops early, as a finished reply does."""
    batch = path.start(rows)
    found = [[reading.logits[0]] for reading in batch.readings]
    for step, token in enumerate(reply):
        alive = [index for index in range(len(rows)) if index != 2 or not step]
        for index, logits in zip(alive, batch.step([token] * len(alive), alive), strict=True):
            found[index].append(logits)
    return [torch.stack(logits) for logits in found]


def _error(found: Tensor, expected: Tensor) -> float:
    found, expected = (x - x.mean(-1, keepdim=True) for x in (found.cpu(), expected.cpu()))
    return float(((found - expected).norm() / expected.norm()).nan_to_num(torch.inf))
