"""Pages of links, for wheels that the index no longer has."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from jaxforge.model import Listed
from jaxforge.progress import SetDone
from jaxforge.upstream.index import Index


class Combined:
    """Several indexes as one. For each file name, the first that lists it serves it."""

    def __init__(self, indexes: Sequence[Index]) -> None:
        self._indexes = indexes
        self._served_by: dict[str, Index] = {}

    @property
    def from_cache(self) -> bool:
        return any(index.from_cache for index in self._indexes)

    def listing(self, project: str) -> tuple[Listed, ...]:
        found: dict[str, Listed] = {}
        for index in self._indexes:
            for file in index.listing(project):
                found.setdefault(file.filename, file)
                self._served_by.setdefault(file.filename, index)
        return tuple(found.values())

    def peek_metadata(self, file: Listed) -> bytes | None:
        return self._served_by[file.filename].peek_metadata(file)

    def download(self, file: Listed, partial: Path, set_done: SetDone) -> None:
        self._served_by[file.filename].download(file, partial, set_done)
