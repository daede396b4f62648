"""`status`: where each cell stands, from the lock, the channel and its evidence."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from jaxforge import evidence
from jaxforge.channel import FolderChannel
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
        found = _newest_manifests(channel)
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
            reason = changed and f"{changed} is not the file that was indexed"
            statuses.append(CellStatus(cell, State.PLANNED, reason, packages))
    return statuses


def _newest_manifests(channel: FolderChannel) -> dict[Cell, Manifest]:
    """For each cell id, the newest build whose bytes are all in the channel."""
    whole = [
        manifest
        for manifest in evidence.manifests(channel.root)
        if all(channel.sha256(p) == manifest.hashes.get(p.path) for p in manifest.packages)
    ]
    if not whole:
        raise UsageError(
            f"{channel.root} holds no whole cell. Copy all of build_artifacts/, with evidence/."
        )
    whole.sort(
        key=lambda m: (m.cell.jax, sorted((p.name, p.version, p.number) for p in m.packages))
    )
    newest = {manifest.id: manifest for manifest in whole}.values()
    ordered = sorted(
        newest, key=lambda m: (m.cell.platform, m.cell.accelerator, m.cell.python, m.id)
    )
    return {manifest.cell: manifest for manifest in ordered}


def _judge(feedstock: Feedstock, manifest: Manifest) -> CellStatus:
    results = evidence.merge(evidence.runs(feedstock.artifacts, manifest.key, feedstock.progress))
    outstanding = evidence.outstanding(check for check, _ in results)
    if not results:
        state, reason = State.BUILT, "not verified yet"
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
