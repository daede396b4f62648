"""The `Index` protocol, and its simplest form: a folder of wheels."""

from __future__ import annotations

import shutil
import zipfile
import zlib
from pathlib import Path
from typing import IO, Protocol

from packaging.utils import parse_wheel_filename

from jaxforge.errors import IntegrityError, UsageError
from jaxforge.model import Listed, is_wheel_name
from jaxforge.progress import SetDone


class Index(Protocol):
    @property
    def from_cache(self) -> bool:
        """Whether a listing came from the cache, because the index could not be reached."""

    def listing(self, project: str) -> tuple[Listed, ...]:
        """Empty for a project that the index does not have."""

    def peek_metadata(self, file: Listed) -> bytes | None:
        """The wheel's METADATA, or None if that takes downloading the wheel."""

    def download(self, file: Listed, partial: Path, set_done: SetDone) -> None:
        """Complete `partial`, which may hold the start of the file."""

    def cancel(self) -> None:
        """Make the downloads in other threads stop soon."""


def read_metadata(wheel: Path | IO[bytes], filename: str) -> bytes:
    try:
        with zipfile.ZipFile(wheel) as archive:
            for name in archive.namelist():
                if name.count("/") == 1 and name.endswith(".dist-info/METADATA"):
                    return archive.read(name)
            reason = "it has no METADATA"
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        reason = f"it is truncated or not a zip file ({error})"
    raise IntegrityError(
        f"{filename} is not a sound wheel: {reason}. "
        "Replace it on the index, or pin another version."
    )


class FolderIndex:
    """Wheels in a folder, or in one folder per project below it."""

    from_cache = False

    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise UsageError(f"the index {folder} is not a folder. Correct it under [upstream].")
        self._folder = folder

    def listing(self, project: str) -> tuple[Listed, ...]:
        return tuple(
            Listed(path.name, str(path), size=path.stat().st_size)
            for path in sorted([*self._folder.glob("*.whl"), *self._folder.glob("*/*.whl")])
            if is_wheel_name(path.name) and parse_wheel_filename(path.name)[0] == project
        )

    def peek_metadata(self, file: Listed) -> bytes | None:
        return None

    def download(self, file: Listed, partial: Path, set_done: SetDone) -> None:
        shutil.copyfile(file.location, partial)

    def cancel(self) -> None:
        pass
