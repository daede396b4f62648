"""How many jobs this machine can run at once."""

from __future__ import annotations

import errno
import os
import shutil
from contextlib import suppress
from pathlib import Path

GB = 1 << 30


def cores() -> int:
    """Those that this process may use: a scheduler often grants a few of a node's many."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with suppress(OSError, ValueError):
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        count = min(count or 1, -(-quota // period))
    return count or 1


def memory() -> int:
    total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with suppress(OSError, ValueError):
        total = min(total, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return total


def free_disk(folder: Path) -> int:
    return shutil.disk_usage(next(p for p in (folder, *folder.parents) if p.exists())).free


def require_free_disk(folder: Path, failure: object = "") -> None:
    """For after a failure, which a library or a program may have put down to something else."""
    full = os.strerror(errno.ENOSPC)
    if full in str(failure) or free_disk(folder) < 1 << 16:
        raise OSError(errno.ENOSPC, full, str(folder))


def slots(folder: Path, memory_each: float, disk_each: float) -> int:
    """For jobs that each take a core, and these bytes of memory and of `folder`'s disk."""
    return max(1, int(min(cores(), memory() // memory_each, free_disk(folder) // disk_each)))
