"""What conda and pip recorded of an environment, and whether the files still agree."""

from __future__ import annotations

import base64
import csv
import json
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from jaxforge.diagnose.facts import CondaPackage, Damage, Distribution, Environment, is_jax
from jaxforge.system import files
from jaxforge.system.redact import redact

CLIENTS = ("conda", "mamba", "micromamba")


class File(NamedTuple):
    name: str
    size: int | None
    sha256: str | None


def complete(environment: Environment, thorough: bool) -> Environment:
    """Hashing jaxlib takes as long as importing it, so without cause only sizes are compared."""
    prefix = Path(environment.prefix)
    site = "lib/python{}.{}/site-packages".format(*environment.python_version.release)
    conda, damage = {}, []
    for path in sorted(prefix.glob("conda-meta/*-*-*.json")):
        name, version, build = path.stem.rsplit("-", 2)
        package = CondaPackage(name, version, build)
        if is_jax(package.name) or package.name in ("python", "numpy"):
            record = _read(path)
            listed = list(_conda_files(record, site))
            folders = (re.search(r"site-packages/([^/]+\.dist-info)/", f.name) for f in listed)
            package = replace(
                package,
                channel=_channel(record),
                depends=tuple(record.get("depends") or ()),
                distributions=tuple(sorted({match[1] for match in folders if match})),
            )
            if is_jax(package.name):
                hashing = thorough or _is_contested(package, environment)
                damage.append(Damage(package.name, True, *_compare(prefix, listed, hashing)))
        conda[package.name] = package

    owned = {name for package in conda.values() for name in package.distributions}
    for each in environment.distributions:
        if is_jax(each.name) and each.installer != "conda" and Path(each.path).name not in owned:
            differences = _compare(Path(each.site), _wheel_files(each), thorough)
            damage.append(Damage(each.name, False, *differences))
    return replace(
        environment,
        conda=conda,
        client=_client(prefix) if conda else None,
        damage=tuple(each for each in damage if each.changed or each.missing),
    )


def _read(path: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError):
        if isinstance(record := json.loads(path.read_bytes()), dict):
            return record
    return {}


def _channel(record: dict[str, Any]) -> str | None:
    """By name where it has a usual one, so that the user's mirror and token still apply."""
    address = str(record.get("url") or "").rsplit("/", 2)[0]
    if address.endswith("/conda-forge"):
        return "conda-forge"
    return "defaults" if address.endswith("/pkgs/main") else redact(address) or None


def _client(prefix: Path) -> str:
    if (prefix / "conda-meta/pixi").exists() or prefix.parent.parent.name == ".pixi":
        return "pixi"
    history = ""
    with suppress(OSError):
        history = (prefix / "conda-meta/history").read_text(errors="replace")
    for program in reversed(re.findall(r"^# cmd: (\S+)", history, re.MULTILINE)):
        if (name := os.path.basename(program)) in CLIENTS:
            usable = os.path.isabs(program) and os.access(program, os.X_OK)
            return str(program if usable and not shutil.which(name) else name)
    return next(filter(shutil.which, CLIENTS), "conda")


def _is_contested(package: CondaPackage, environment: Environment) -> bool:
    """Whether another installer has put down a package that this one holds."""
    names = {folder.partition("-")[0].replace("_", "-") for folder in package.distributions}
    return any(
        each.installer != "conda" or Path(each.path).name not in package.distributions
        for each in environment.distributions
        if each.name in names
    )


def _conda_files(record: dict[str, Any], site: str) -> Iterator[File]:
    for entry in (record.get("paths_data") or {}).get("paths") or ():
        name = re.sub(r"^site-packages(?=/)", site, entry.get("_path", ""))  # noarch
        if entry.get("path_type") == "hardlink" and not entry.get("prefix_placeholder"):
            yield File(name, entry.get("size_in_bytes"), entry.get("sha256"))
        elif "site-packages/" in name:
            yield File(name, None, None)


def _wheel_files(distribution: Distribution) -> Iterator[File]:
    with suppress(OSError, ValueError, csv.Error):
        record = Path(distribution.path, "RECORD").read_text(encoding="utf-8")
        for name, digest, size in filter(None, csv.reader(record.splitlines())):
            kind, _, value = digest.partition("=")
            sha256 = base64.urlsafe_b64decode(f"{value}==").hex() if kind == "sha256" else None
            yield File(name, int(size) if size else None, sha256)


def _compare(
    root: Path, listed: Iterable[File], hashing: bool
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The files that changed, and those that are gone."""
    changed, missing = [], []
    for name, size, sha256 in listed:
        # Images are often stripped of bytecode and headers, and installers rewrite metadata.
        if name.endswith(".pyc") or ".dist-info/" in name or "/include/" in name:
            continue
        shown, path = name.rpartition("site-packages/")[2], os.path.join(root, name)
        try:
            resized = size not in (None, os.stat(path).st_size)
            if resized or (hashing and sha256 and files.sha256(Path(path)) != sha256):
                changed.append(shown)
        except OSError:
            missing.append(shown)
    return tuple(changed), tuple(missing)
