"""A folder with a jaxforge.toml, and what every workflow needs to work on it."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from jaxforge import config, lockfile, rules
from jaxforge.config import Config
from jaxforge.errors import StaleError, UsageError, suggest
from jaxforge.model import Cell, Lock
from jaxforge.progress import SILENT, Progress
from jaxforge.rules import Rules
from jaxforge.system.cache import Cache

if TYPE_CHECKING:
    from jaxforge.system.conda import Conda
    from jaxforge.upstream.wheels import Upstream


def staging_script() -> bytes:
    return (Path(__file__).parents[1] / "staging.py").read_bytes()


def staging_hash() -> str:
    return hashlib.sha256(staging_script()).hexdigest()


@dataclass(frozen=True)
class Feedstock:
    root: Path
    progress: Progress = SILENT
    cache: Cache = field(default_factory=Cache.default)
    # A built channel to work on in place of the lock and build_artifacts/.
    channel_copy: Path | None = None

    @cached_property
    def rules(self) -> Rules:
        return rules.load()

    @cached_property
    def config(self) -> Config:
        if self.channel_copy and not (self.root / config.FILENAME).exists():
            return config.parse(b"", self.root, self.rules)
        return config.load(self.root, self.rules)

    @cached_property
    def conda(self) -> Conda:
        from jaxforge.system.conda import Conda

        return Conda(self.cache, self.config.conda_channels, self.progress)

    @cached_property
    def upstream(self) -> Upstream:
        from jaxforge.upstream import open_index
        from jaxforge.upstream.wheels import Upstream

        index = open_index(self.config.index, self.cache, self.progress)
        return Upstream(index, self.cache, self.progress)

    @property
    def artifacts(self) -> Path:
        return (self.channel_copy or self.root / "build_artifacts").resolve()

    def current_lock(self) -> Lock:
        """Raises `StaleError` unless the lock answers this config and this jaxforge."""
        request, lock = self.config.request, lockfile.load(self.root)
        if lock is None:
            reason = "is missing"
        elif not lock.request.same_as(request):
            reason = f"was made for another {config.FILENAME}"
        elif lock.staging != staging_hash():
            reason = "was made by a jaxforge that lays out packages differently"
        else:
            return lock
        raise StaleError(
            f"{lockfile.FILENAME} {reason}. Run `jaxforge lock`, then `jaxforge render`."
        )


def select(cells: Sequence[Cell], globs: Sequence[str]) -> list[Cell]:
    """All cells if there is no glob. A glob that matches nothing is a mistake."""

    def matches(cell: Cell, glob: str) -> bool:
        return fnmatchcase(cell.id.replace("-", "_"), glob.lower().replace("-", "_"))

    for glob in globs:
        if not any(matches(cell, glob) for cell in cells):
            raise UsageError(f'no cell matches "{glob}". {suggest(glob, (c.id for c in cells))}')
    return [cell for cell in cells if not globs or any(matches(cell, glob) for glob in globs)]
