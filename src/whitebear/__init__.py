"""Test whether a language model's reports about its own state track that state.

    import whitebear
    audit = whitebear.run("HuggingFaceTB/SmolLM2-360M-Instruct", preset="quick")
    audit.findings

Names are imported on first use, so that the command's help does not wait for torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from whitebear.commands.ask import ask
    from whitebear.commands.grade import grade
    from whitebear.commands.measure import measure
    from whitebear.commands.run import run
    from whitebear.commands.trace import trace, trace_texts
    from whitebear.commands.verify import verify, verify_run
    from whitebear.errors import InputError, WhitebearError
    from whitebear.store.run import Run

__all__ = [
    "InputError",
    "Run",
    "WhitebearError",
    "ask",
    "grade",
    "measure",
    "run",
    "trace",
    "trace_texts",
    "verify",
    "verify_run",
]
_HOMES = {
    "InputError": "errors",
    "WhitebearError": "errors",
    "Run": "store.run",
    "ask": "commands.ask",
    "grade": "commands.grade",
    "measure": "commands.measure",
    "run": "commands.run",
    "trace": "commands.trace",
    "trace_texts": "commands.trace",
    "verify": "commands.verify",
    "verify_run": "commands.verify",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'whitebear' has no attribute {name!r}")
    return getattr(import_module(f"whitebear.{_HOMES[name]}"), name)
