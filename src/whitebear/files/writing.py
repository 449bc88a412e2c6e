"""Writing a file so that a crash leaves the old one whole, and no scratch file for good."""

import os
import re
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from zlib import crc32

import psutil

from whitebear.errors import InputError, WhitebearError
from whitebear.files.paths import path_of

RUN_FILES = (
    *("run.db", "run.db-journal", "config.yaml", "findings.json", "report.html"),
    *("vectors.safetensors", "given.safetensors", "trace.json"),
)
HOST = f"{crc32(socket.gethostname().encode()):08x}"
SCRATCH = re.compile(r"\.whitebear-(?P<host>[0-9a-f]{8})-(?P<pid>\d{1,9})\..+")
IDLE_SECONDS = 3600


def cache_folder() -> Path:
    usual = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "whitebear"
    return path_of(os.environ.get("WHITEBEAR_CACHE") or usual)


def require_outside_runs(path: Path) -> None:
    """Refuse to write over what a run folder keeps, its superseded results included."""
    real = path.resolve()
    folder = real.parents[2] if real.parent.parent.name == "superseded" else real.parent
    if real.name.lower() in RUN_FILES and os.path.exists(folder / "run.db"):
        raise InputError(f"{path} is a file of the run in {folder}, and would be lost. Give another name.")


@contextmanager
def replacing(path: Path, own: bool = False) -> Iterator[Path]:
    """Give a scratch path that takes the place of `path` once the block has finished.

    Only a run that writes its `own` files may replace those.
    """
    if not own:
        require_outside_runs(path)
    _remove_leftovers(path.parent)
    scratch = path.with_name(f".whitebear-{HOST}-{os.getpid()}.{path.name}")
    try:
        scratch.touch()
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}. Choose another place.") from error
    try:
        yield scratch
        with open(scratch, "r+b") as file:
            os.fsync(file.fileno())
        scratch.replace(path)
    except OSError as error:
        raise WhitebearError(f"cannot write {path}: {error.strerror}. Fix that and repeat the command.") from error
    finally:
        scratch.unlink(missing_ok=True)


def _remove_leftovers(folder: Path) -> None:
    """A killed command cannot remove its scratch file, so the next to write in the same folder does."""
    for path in folder.glob(".*"):
        with suppress(OSError):  # it is another user's, or another command came first
            if _is_leftover(path):
                path.unlink()


def _is_leftover(path: Path) -> bool:
    if not (scratch := SCRATCH.fullmatch(path.name)):
        return False
    if scratch["host"] == HOST:
        return not psutil.pid_exists(int(scratch["pid"]))
    # On a shared disk the writer may be on another machine, where only the file's age can show that it has gone.
    return time.time() - path.stat().st_mtime > IDLE_SECONDS
