"""Paths as people type them."""

import os
from pathlib import Path

from whitebear.errors import InputError


def path_of(typed: str | Path) -> Path:
    """As in a shell, `~` is the home folder, and `~name` stays as it is if there is no such user."""
    if "\0" in str(typed):
        raise InputError(f"{str(typed)[:100]!r} holds a null character. Remove it.")
    return Path(os.path.expanduser(typed))
