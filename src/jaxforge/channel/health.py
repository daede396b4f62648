"""What is wrong with a stored channel."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from jaxforge import evidence
from jaxforge import ledger as ledgers
from jaxforge.channel import derived, view
from jaxforge.channel.store import ChannelStore, FolderStore, is_shared
from jaxforge.channel.transaction import provenance_path
from jaxforge.ledger import LABEL, PACKAGE, Ledger, folder
from jaxforge.system import files

PACKAGE_FILE = rf"(?:label/{LABEL}/)?{PACKAGE}"


@dataclass(frozen=True)
class Fault:
    id: str
    path: str
    cause: str
    repair: str  # what --repair does about it


def sha256_of(store: ChannelStore, path: str, scratch: Path) -> str | None:
    if isinstance(store, FolderStore):
        return files.sha256(store.root / path) if (store.root / path).is_file() else None
    return files.sha256(scratch / "file") if store.download(path, scratch / "file") else None


def examine(store: ChannelStore, ledger: Ledger, scratch: Path) -> Iterator[Fault]:
    """Hashes every package."""
    sizes, named = store.sizes(), dict(ledger.files())
    restores = "restores it from another label or build_artifacts/, or else withdraws it"
    for path, name in named.items():
        if path not in sizes:
            yield Fault("package-missing", path, "is missing", restores)
        elif sha256_of(store, path, scratch) != ledger.sha256(name):
            yield Fault("package-damaged", path, "is not the file that was published", restores)
    for path in sorted(sizes.keys() - named.keys()):
        if re.fullmatch(PACKAGE_FILE, path):
            yield Fault("package-stray", path, "was never published", "moves it to attic/")
        elif derived.is_rival(path):
            yield Fault("index-rival", path, "would hide our index from clients", "deletes it")
        elif path.endswith(files.PARTIAL):
            yield Fault("partial", path, "was left by a writer that stopped", "deletes it")
    for path in ledger.deleting:
        yield Fault("prune-unfinished", path, "is marked for deletion", "finishes that")
    if ledger.serial:
        yield from _indexes(store, ledger)
        yield from _companions(ledger, sizes)
    else:
        cause = "is missing, so nothing records yanks or patches"
        if "noarch/repodata.json" not in sizes:
            yield Fault("index-missing", "noarch/repodata.json", "is missing", "writes it")
        yield Fault("ledger-missing", ledgers.FILENAME, cause, "makes it from the indexes")
    for name in ledger.labels:
        shown = view.visible(ledger, name)
        for path, spec in view.unmet(shown, shown.keys()):
            yield Fault("dependency-unmet", folder(name) + path, f"needs {spec}", "")
    if isinstance(store, FolderStore):
        for each in (store.root, *store.root.rglob("[!.]*")):
            if each.exists() and not is_shared(each):
                path = each.relative_to(store.root).as_posix()
                yield Fault("unreadable", path, "is closed to other users", "opens it")


def _indexes(store: ChannelStore, ledger: Ledger) -> Iterator[Fault]:
    for path, data in derived.derive(ledger).items():
        stored = store.read(path)
        if not stored:
            yield Fault("index-missing", path, "is missing", "writes it")
        elif stored.data != data:
            yield Fault("index-stale", path, f"does not follow {ledgers.FILENAME}", "writes it")


def _companions(ledger: Ledger, sizes: dict[str, int]) -> Iterator[Fault]:
    for name, label in ledger.labels.items():
        paths = {
            path
            for key, entry in label.cells.items()
            for path in (
                *(f"{evidence.FOLDER}/{key}/{each}" for each in (evidence.MANIFEST, *entry.runs)),
                *map(provenance_path, entry.paths),
            )
        }
        for path in sorted({folder(name) + path for path in paths} - sizes.keys()):
            repair = "restores it from another label or build_artifacts/"
            yield Fault("evidence-missing", path, "is missing", repair)
