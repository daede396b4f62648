"""Writes that land whole or not at all, locks, and scratch folders."""

from __future__ import annotations

import fcntl
import hashlib
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from jaxforge.progress import SILENT, Progress

PARTIAL = ".partial"


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def partial_in(folder: Path) -> Path:
    return folder / f".{secrets.token_hex(6)}{PARTIAL}"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a name to write to, which becomes `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = partial_in(path.parent)
    try:
        yield partial
        with partial.open("rb") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write(path: Path, content: str | bytes) -> bool:
    """Atomically, and only if the content differs. Returns whether it did."""
    data = content.encode() if isinstance(content, str) else content
    if path.is_file() and path.read_bytes() == data:
        return False
    with replacing(path) as partial:
        partial.write_bytes(data)
    return True


@contextmanager
def replacing_folder(path: Path) -> Iterator[Path]:
    """The same for a folder, where there is none or an empty one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = partial_in(path.parent)
    try:
        yield partial
        partial.replace(path)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def link_or_copy(source: Path, path: Path) -> None:
    with replacing(path) as partial:
        try:
            partial.hardlink_to(source)
        except OSError:
            shutil.copyfile(source, partial)


def sweep_partials(folder: Path) -> None:
    """Remove what a killed writer left. The caller holds the lock that writers take."""
    for partial in folder.glob(f".*{PARTIAL}"):
        partial.unlink(missing_ok=True)


@contextmanager
def locked(path: Path, progress: Progress = SILENT) -> Iterator[None]:
    """Exclusive between processes. The kernel frees it when its holder dies."""
    from filelock import FileLock, Timeout

    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        progress.note(f"Waiting for another jaxforge, which is using {path.parent}")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


@contextmanager
def scratch(parent: Path, keep: bool = False) -> Iterator[Path]:
    """A new folder under `parent`. Those of dead processes are removed first.

    With `keep` it outlives the block, until the next process makes one here.
    """
    with locked(parent / ".lock"):
        for old in parent.glob("*/.owner"):
            with old.open("ab") as file:
                try:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except OSError:
                    continue
                shutil.rmtree(old.with_name("w"), ignore_errors=True)
                shutil.rmtree(old.parent, ignore_errors=True)
        folder = parent / secrets.token_hex(4)
        folder.mkdir()
        owner = os.open(folder / ".owner", os.O_CREAT | os.O_WRONLY, 0o666)
        fcntl.flock(owner, fcntl.LOCK_EX)
    try:
        (folder / "w").mkdir()
        yield folder / "w"
    finally:
        if not keep:
            # The owner file stays, so that the next sweep finishes an interrupted removal.
            shutil.rmtree(folder / "w", ignore_errors=True)
            os.close(owner)
