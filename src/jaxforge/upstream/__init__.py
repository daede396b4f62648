"""Upstream's wheels: what exists, what each needs, and the bytes."""

from __future__ import annotations

from pathlib import Path

from jaxforge.progress import Progress
from jaxforge.system.cache import Cache
from jaxforge.upstream.index import FolderIndex, Index


def open_index(location: str | None, cache: Cache, progress: Progress) -> Index:
    """`location` is a URL, a folder, or None for the index that pip would use."""
    from jaxforge.upstream import pip_settings
    from jaxforge.upstream.simple import SimpleIndex

    pip = pip_settings.read()
    location = location or pip.index
    if location.startswith(("http://", "https://")):
        return SimpleIndex(location, pip.certificates, cache, progress)
    return FolderIndex(Path(location))
