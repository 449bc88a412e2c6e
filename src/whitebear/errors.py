"""Errors whose message is for the user: what was found, what was expected and the way out."""

from collections.abc import Iterable
from difflib import get_close_matches


class WhitebearError(Exception):
    """The work cannot go on. The command prints the message and exits 1."""


class InputError(WhitebearError, ValueError):
    """What the user gave is wrong. The command prints the message and exits 2."""


def unknown(kind: str, found: str, known: Iterable[str]) -> InputError:
    known = list(known)
    close = get_close_matches(str(found), known, n=1)
    hint = f"Did you mean {close[0]!r}?" if close else f"Choose from: {', '.join(known)}."
    return InputError(f"unknown {kind} {found!r}. {hint}")
