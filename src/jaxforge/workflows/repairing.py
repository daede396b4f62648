"""`channel check`, and its `--repair`. A repair deletes no package: it moves it to attic/."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from jaxforge import evidence
from jaxforge import ledger as ledgers
from jaxforge.channel import health, view
from jaxforge.channel.admitting import write_evidence
from jaxforge.channel.health import Fault
from jaxforge.channel.mirror import Mirror
from jaxforge.channel.store import FolderStore, share, tag_for
from jaxforge.channel.transaction import ATTIC, Channel, without_unused
from jaxforge.errors import IntegrityError, UsageError
from jaxforge.ledger import Ledger, folder, now
from jaxforge.model import CPU
from jaxforge.system import files
from jaxforge.workflows.feedstock import Feedstock
from jaxforge.workflows.published import open_channel
from jaxforge.workflows.publishing import named


@dataclass(frozen=True)
class Checked:
    where: str
    packages: int
    faults: list[Fault]  # those that are left
    repaired: list[Fault]
    withdrawn: list[str]  # packages that left the index, because one had no sound copy


def check(feedstock: Feedstock, repair: bool = False) -> Checked:
    channel = open_channel(feedstock)
    store = channel.store
    if not health.is_channel(store.sizes()):
        raise UsageError(f"nothing is published at {store.where}. Run `jaxforge publish`.")
    with feedstock.cache.scratch() as scratch:
        ledger, faults = _examine(channel, scratch)
        if not repair or not faults:
            return Checked(store.where, len(ledger.packages), faults, [], [])
        with store.exclusive(feedstock.progress):
            if faults[0].id == "ledger-damaged":
                _restore_ledger(channel)
            # Again under the lock, so that a publisher's work in progress is not taken for a fault.
            before, found = _examine(channel, scratch)
            _repair(feedstock, channel, before, found, scratch)
            ledger, left = _examine(channel, scratch)
    withdrawn = dict(before.files()).keys() - dict(ledger.files()).keys()
    repaired = [fault for fault in dict.fromkeys([*faults, *found]) if fault not in left]
    return Checked(store.where, len(ledger.packages), left, repaired, sorted(withdrawn))


def _examine(channel: Channel, scratch: Path) -> tuple[Ledger, list[Fault]]:
    try:
        ledger = channel.read()
    except IntegrityError:
        if channel.store.size(ledgers.BACKUP) is None:
            raise
        repair = f"restores it from {ledgers.BACKUP}"
        return Ledger(), [Fault("ledger-damaged", ledgers.FILENAME, "cannot be read", repair)]
    with channel.progress.task("Hashing the packages"):
        return ledger, list(health.examine(channel.store, ledger, scratch))


def _restore_ledger(channel: Channel) -> None:
    store = channel.store
    backup, damaged = store.read(ledgers.BACKUP), store.read(ledgers.FILENAME)
    try:
        ledgers.loads(backup.data if backup else b"", ledgers.BACKUP)
    except IntegrityError:
        raise IntegrityError(
            f"{ledgers.FILENAME} and {ledgers.BACKUP} are both damaged. Restore one from your "
            "backups. Or move both away, and repair again: that keeps what main's indexes list."
        ) from None
    if damaged:
        store.copy(ledgers.FILENAME, ATTIC + ledgers.FILENAME)
    store.swap(ledgers.FILENAME, backup.data if backup else b"", tag_for(damaged))


def _repair(
    feedstock: Feedstock, channel: Channel, ledger: Ledger, faults: Sequence[Fault], scratch: Path
) -> None:
    store = channel.store

    def paths(*ids: str) -> list[str]:
        return [fault.path for fault in faults if fault.id in ids]

    for path in paths("index-rival", "partial"):
        store.delete(path)
    for path in paths("evidence-damaged"):
        store.copy(path, ATTIC + path)
        store.delete(path)
    if paths("evidence-missing", "evidence-damaged"):
        _restore_evidence(feedstock, channel, ledger)
    broken = paths("package-missing", "package-damaged")
    lost = {p for p in broken if not _restore(feedstock, channel, ledger, p, broken, scratch)}

    def edit(before: Ledger) -> Ledger:
        after = before
        for name, label in before.labels.items():
            gone = {path for path in label.paths if folder(name) + path in lost}
            cells = {key: e for key, e in label.cells.items() if not gone.intersection(e.paths)}
            loose = tuple(path for path in label.loose if path not in gone)
            after = after.with_label(name, replace(label, cells=cells, loose=loose))
            if paths("evidence-missing", "evidence-damaged"):
                after = _without_lost_evidence(channel, after, name)
        after, used = without_unused(before, after), dict(before.files())
        strays = (path for path in paths("package-stray") if path not in used)
        after = replace(after, deleting=after.deleting | dict.fromkeys(strays, now()))
        return after if after.name else named(feedstock, after)

    channel.discard(edit, keep_copy=True)
    _warn_of_lone_twins(feedstock, ledger, channel.read())
    if paths("ledger-missing"):
        _restore_evidence(feedstock, channel, channel.read())
    if isinstance(store, FolderStore):
        for each in (store.root / path for path in paths("unreadable")):
            with suppress(FileNotFoundError):
                share(each)


def _without_lost_evidence(channel: Channel, ledger: Ledger, name: str) -> Ledger:
    """Its packages stay, unless what is lost may be all that records a failure or a yank."""
    label, live = ledger.label(name), ledger.live(name)
    cells, loose = {}, list(label.loose)
    for key, entry in label.cells.items():
        home = f"{folder(name)}{evidence.FOLDER}/{key}/"
        wanted = (evidence.MANIFEST, *entry.runs)
        left = tuple(each for each in wanted if channel.store.size(home + each) is not None)
        if left != wanted and entry.evidence.failed:
            continue
        if evidence.MANIFEST in left:
            cells[key] = replace(entry, runs=left[1:])
        elif key in live:
            loose += entry.paths
    return ledger.with_label(name, replace(label, cells=cells, loose=tuple(dict.fromkeys(loose))))


def _warn_of_lone_twins(feedstock: Feedstock, before: Ledger, after: Ledger) -> None:
    for name, label in before.labels.items():
        staying = {(e.cell.lineage, e.cell.jax) for e in after.live(name).values()}
        shown = view.visible(after, name)
        for cell in (e.cell for e in label.cells.values() if not shown.keys() >= set(e.paths)):
            is_cuda = feedstock.rules.accelerators[cell.accelerator].driver
            twin = ((cell.platform, CPU, cell.python), cell.jax)
            if is_cuda and twin in staying and (cell.lineage, cell.jax) not in staying:
                feedstock.progress.warn(
                    f"{cell.id} {cell.jax} has left {name}, so GPU hosts now get its CPU twin. "
                    f"Build and publish it again, or run `jaxforge channel yank --jax {cell.jax}`."
                )


def _restore(
    feedstock: Feedstock,
    channel: Channel,
    ledger: Ledger,
    target: str,
    broken: Sequence[str],
    scratch: Path,
) -> bool:
    store, everywhere = channel.store, dict(ledger.files())
    path, sha256 = everywhere[target], ledger.sha256(everywhere[target]) or ""
    copies = [each for each, name in everywhere.items() if name == path and each not in broken]
    if health.sha256_of(store, ATTIC + target, scratch) == sha256:
        copies.append(ATTIC + target)
    built = feedstock.artifacts / path
    if not copies and not (built.is_file() and files.sha256(built) == sha256):
        return False
    if copies:
        store.copy(copies[0], target)
        return True
    store.delete(target)
    return store.add(target, built, sha256)


def _restore_evidence(feedstock: Feedstock, channel: Channel, ledger: Ledger) -> None:
    for name, label in ledger.labels.items():
        for key in label.cells:
            roots = [feedstock.artifacts]
            for other, each in ledger.labels.items():
                mirror = Mirror(channel.store, other, feedstock.cache)
                with suppress(IntegrityError, KeyError):
                    mirror.evidence(key, each.cells[key])
                roots.append(mirror.root)
            history = evidence.history(roots[0], key, *roots[1:])
            for root in roots:
                with suppress(IntegrityError, FileNotFoundError):
                    write_evidence(channel, name, evidence.manifest(root, key), history)
                    break
