"""Which cells build-locally.py means, and what it does with them."""

from __future__ import annotations

import glob
from collections.abc import Sequence

from jaxforge.errors import UsageError
from jaxforge.model import CPU, Cell, Lock
from jaxforge.system import host
from jaxforge.workflows import building
from jaxforge.workflows.feedstock import Feedstock, select
from jaxforge.workflows.status import status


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


def build_and_verify(
    feedstock: Feedstock,
    cells: Sequence[Cell],
    *,
    builder: str = "fast",
    output: str | None = None,
    force: bool = False,
    verify: bool = True,
) -> None:
    """The first cells are verified while the later ones are still being built."""
    unchecked = set(cells) if verify else set()

    def check(ready: Sequence[Cell]) -> None:
        ids = [glob.escape(cell.id) for cell in ready if cell in unchecked]
        unchecked.difference_update(ready)
        found = status(feedstock, ids) if ids else []
        whole = [each.cell for each in found if each.manifest and each.is_here]
        if whole:
            from jaxforge.workflows import verifying

            verifying.verify(feedstock, [glob.escape(cell.id) for cell in whole])

    only = [glob.escape(cell.id) for cell in cells]
    result = building.build(
        feedstock, only, builder=builder, output=output, force=force, when_built=check
    )
    note = f"Built {len(result.built) or 'nothing'}; {len(result.kept)} already there."
    feedstock.progress.note(note)
    check(cells)
