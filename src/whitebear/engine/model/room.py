"""How much more of the host's memory this process may take."""

from collections.abc import Iterator
from pathlib import Path

import psutil

GROUPS, LIMITS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
sharers = 1
"""How many processes, such as Ray's workers, may each see the same free memory and take their part at once."""


def free_memory() -> int:
    """Bytes. A container or a Slurm job sees the whole machine's memory, but is killed at its own limit."""
    used = psutil.Process().memory_info().rss
    return min([psutil.virtual_memory().available, *(max(limit - used, 0) for limit in _limits())]) // sharers


def _limits() -> Iterator[int]:
    """Those of this process's control group and of the groups above it, in both of Linux's layouts."""
    for line in GROUPS.read_text().splitlines() if GROUPS.exists() else ():
        _, controllers, group = line.split(":", 2)
        name = {"": "memory.max", "memory": "memory.limit_in_bytes"}.get(controllers)
        own = Path(group.lstrip("/"))
        for file in (LIMITS / controllers / folder / name for folder in (own, *own.parents) if name):
            if file.exists() and (limit := file.read_text().strip()).isdigit():
                yield int(limit)
