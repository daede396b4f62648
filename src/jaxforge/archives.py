"""Conda packages and wheels, unpacked so that they can be inspected."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jaxforge import staging
from jaxforge.errors import IntegrityError


@dataclass(frozen=True)
class Unpacked:
    file: Path
    folder: Path
    sha256: str
    md5: str
    index: dict[str, Any]


def unpack_conda(file: Path, folder: Path) -> Unpacked:
    from rattler import exceptions, package_streaming

    legacy = file.name.endswith(".tar.bz2")
    extract = package_streaming.extract_tar_bz2 if legacy else package_streaming.extract
    try:
        sha256, md5 = extract(file, folder)
        index = json.loads((folder / "info/index.json").read_bytes())
    except (exceptions.ExtractError, OSError, ValueError) as error:
        raise IntegrityError(
            f"cannot unpack {file}: {error}. If the disk is not full, build or fetch it again."
        ) from error
    return Unpacked(file, folder, sha256.hex(), md5.hex(), index)


def unpack_wheel(file: Path, folder: Path) -> None:
    from isal import isal_zlib

    try:
        wheel = staging.Wheel(file, isal_zlib)
        for member in wheel.members:
            if not member.filename.startswith(f"{wheel.dist_info}/RECORD"):
                wheel.extract(member, folder / member.filename)
    except staging.BadWheel as error:
        raise IntegrityError(f"{error}. Fetch it again.") from error
