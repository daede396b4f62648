"""`status`: where each cell stands, from the lock, the channel and its evidence."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from jaxforge import evidence
from jaxforge.artifacts import FolderChannel
from jaxforge.errors import UsageError
from jaxforge.evidence import Check, Manifest, Result, Run
from jaxforge.model import Cell, Lock, Package
from jaxforge.system.redact import redact
from jaxforge.workflows.feedstock import Feedstock, select


class State(StrEnum):
    GAP = "gap"
    PLANNED = "planned"
    BUILT = "built"
    VERIFIED = "verified"
    FAILED = "failed"


@dataclass(frozen=True)
class CellStatus:
    cell: Cell
    state: State
    reason: str | None
    packages: tuple[Package, ...]
    manifest: Manifest | None = None
    results: tuple[tuple[Check, Run], ...] = ()

    @property
    def device(self) -> Result | None:
        """None for a cell that has no check on a device."""
        return next((check.result for check, _ in self.results if check.name == "device"), None)


def manifest_of(lock: Lock, cell: Cell, channel: FolderChannel) -> Manifest | None:
    """None unless all of the cell's packages are in the channel."""
    packages = lock.packages_of(cell)
    hashes = {package.path: sha256 for package in packages if (sha256 := channel.sha256(package))}
    if cell.gap or len(hashes) < len(packages):
        return None
    return Manifest(cell.id, cell.specs, hashes, cell, packages)


def status(feedstock: Feedstock, only: Sequence[str] = ()) -> list[CellStatus]:
    channel = FolderChannel(feedstock.artifacts)
    if feedstock.channel_copy:
        found = _whole_cells(channel)
        return [_judge(feedstock, found[cell]) for cell in select(list(found), only)]

    lock = feedstock.current_lock()
    statuses = []
    for cell in select(lock.cells, only):
        packages = lock.packages_of(cell)
        if cell.gap:
            statuses.append(CellStatus(cell, State.GAP, cell.gap, ()))
        elif manifest := manifest_of(lock, cell, channel):
            statuses.append(_judge(feedstock, manifest))
        else:
            paths = (p.path for p in packages if not channel.sha256(p))
            changed = next((path for path in paths if (channel.root / path).exists()), None)
            reason = changed and f"{changed} is not in the index, or has changed"
            statuses.append(CellStatus(cell, State.PLANNED, reason, packages))
    return statuses


def _whole_cells(channel: FolderChannel) -> dict[Cell, Manifest]:
    whole = {
        manifest.cell: manifest
        for manifest in evidence.current(channel.root)
        if all(channel.sha256(p) == manifest.hashes.get(p.path) for p in manifest.packages)
    }
    if not whole:
        raise UsageError(f"{channel.root} holds no whole cell. Copy all of build_artifacts/.")
    return whole


def _judge(feedstock: Feedstock, manifest: Manifest) -> CellStatus:
    history = evidence.history(feedstock.artifacts, manifest.key)
    results = evidence.merge(history.runs)
    outstanding = evidence.outstanding(manifest, (check for check, _ in results))
    if not results:
        state, reason = State.BUILT, "not verified yet"
    elif not outstanding and history.unreadable:
        state, reason = State.BUILT, f"{history.unreadable[0]} is damaged. {evidence.FIX}"
    elif not outstanding:
        state, reason = State.VERIFIED, None
    elif outstanding[0].result == Result.FAILED:
        failed = (check.name for check in outstanding if check.result == Result.FAILED)
        state, reason = State.FAILED, f"failed: {', '.join(failed)}"
    else:
        state, reason = State.BUILT, f"not run: {outstanding[0].detail}"
    return CellStatus(manifest.cell, state, reason, manifest.packages, manifest, tuple(results))


def install_command(feedstock: Feedstock, cell: Cell) -> str:
    """Ours must be the first channel, or a solver prefers conda-forge's jax."""
    channels = [feedstock.artifacts.as_uri(), *map(redact, feedstock.config.conda_channels)]
    options = [word for channel in channels for word in ("-c", channel)]
    return shlex.join(["conda", "install", "--override-channels", *options, *cell.specs])
