"""Which cells build-locally.py means."""

from __future__ import annotations

from collections.abc import Sequence

from jaxforge.errors import UsageError
from jaxforge.model import CPU, Cell, Lock
from jaxforge.system import host
from jaxforge.workflows.feedstock import select


def likeliest(cells: Sequence[Cell]) -> Cell:
    """This machine's platform, then the CPU, then the newest Python, then the first listed."""
    here = host.conda_platform()
    return max(cells, key=lambda c: (not c.gap, c.platform == here, c.accelerator == CPU, c.python))


def choose(lock: Lock, globs: Sequence[str], everything: bool) -> list[Cell]:
    if globs or everything:
        # A variant file's name is its cell's id, so a completed path works too.
        return select(lock.cells, [g.rpartition("/")[2].removesuffix(".yaml") for g in globs])
    here = [cell for cell in lock.cells if cell.platform == host.conda_platform()]
    if not here:
        raise UsageError(
            f"no cell is for this machine, which is {host.conda_platform()}. "
            "Name one (--list shows them), or pass --all."
        )
    return [likeliest(here)]
