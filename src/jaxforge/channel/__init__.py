"""The published channel: where it is stored, what may enter, and what clients see of it."""

from __future__ import annotations

from pathlib import Path

from jaxforge.channel.store import ChannelStore, FolderStore
from jaxforge.errors import needs_extra


def open_store(location: str) -> ChannelStore:
    """`location` is an absolute folder, an s3:// address, or a channel on our own server."""
    if location.startswith("s3://"):
        with needs_extra("s3"):
            from jaxforge.channel.s3 import S3Store
        return S3Store(location)
    if location.startswith(("http://", "https://")):
        from jaxforge.channel.remote import ServerStore, token

        return ServerStore(location, token())
    return FolderStore(Path(location))
