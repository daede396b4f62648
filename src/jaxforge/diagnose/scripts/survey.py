"""Describe this Python, its packages and the host, without importing any of the packages."""

from __future__ import annotations

import ctypes
import json
import os
import platform
import re
import subprocess
import sys
from importlib import metadata, util
from pathlib import Path
from typing import Any


def text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8", errors="replace")
    except OSError:
        return ""


def spelled(path: str) -> str:
    """What is in the environment goes by way of sys.prefix, which may be a link or hold one."""
    given, real, root = os.path.abspath(path), os.path.realpath(path), os.path.realpath(sys.prefix)
    if Path(given).is_relative_to(sys.prefix) or not Path(real).is_relative_to(root):
        return given
    return str(Path(sys.prefix, Path(real).relative_to(root)))


def search_path() -> list[str]:
    """Each folder once: lib64 is often a link to lib."""
    folders: dict[str, str] = {}
    for folder in map(spelled, sys.path[1:]):
        folders.setdefault(os.path.realpath(folder), folder)
    return list(folders.values())


def distributions() -> list[dict[str, Any]]:
    """In the order of the search path. Only JAX's are read in full: there may be thousands."""
    found = []
    for folder in search_path():
        for path in sorted(Path(folder).glob("*.*-info")):
            # An uninstall can leave the folder behind. An .egg-info may be a plain file.
            marks = (path / "METADATA", path / "PKG-INFO", path)
            if not any(map(os.path.isfile, marks)):
                continue
            name, _, version = path.stem.partition("-")
            name = re.sub(r"[-_.]+", "-", name).lower()
            version, requires = version.partition("-")[0], []
            if name.startswith("jax") or not version:
                distribution = metadata.PathDistribution(path)
                if not text(path / "METADATA") + text(path / "PKG-INFO"):
                    continue
                version, requires = distribution.version, distribution.requires or []
            found.append(
                {
                    "name": name,
                    "version": version or "",
                    "path": str(path),
                    "installer": text(path / "INSTALLER").strip(),
                    "requires": requires,
                    "tags": re.findall(r"^Tag: \S+-(\S+)", text(path / "WHEEL"), re.MULTILINE),
                }
            )
    return found


def origin(module: str) -> str | None:
    spec = util.find_spec(module)
    return spelled(spec.origin) if spec and spec.origin else None


def output(*command: str) -> str | None:
    # With this variable unset, a Python built for an old macOS is told that it runs on 10.16.
    variables = {**os.environ, "SYSTEM_VERSION_COMPAT": "0"}
    try:
        return subprocess.check_output(command, env=variables, text=True, timeout=10).strip()
    except (OSError, subprocess.SubprocessError):
        return None


def mac() -> dict[str, Any]:
    translated, size = ctypes.c_int(), ctypes.c_size_t(4)
    ctypes.CDLL(None).sysctlbyname(
        b"sysctl.proc_translated", ctypes.byref(translated), ctypes.byref(size), None, None
    )
    # With no developer tools, xcrun would open a dialog that offers to install them.
    tools = output("/usr/bin/xcode-select", "-p")
    return {
        "macos": output("/usr/bin/sw_vers", "-productVersion"),
        "rosetta": bool(translated.value),
        "metal_toolchain": bool(tools and output("/usr/bin/xcrun", "--find", "metallib")),
    }


def linux() -> dict[str, Any]:
    try:
        glibc = re.search(r"\d+\.\d+", os.confstr("CS_GNU_LIBC_VERSION") or "")
    except (OSError, ValueError):  # musl
        glibc = None
    flags = re.search(r"^flags\s*:(.*)", text(Path("/proc/cpuinfo")), re.MULTILINE)
    return {"glibc": glibc and glibc[0], "avx": flags and "avx" in flags[1].split()}


def main() -> None:
    system = platform.system()
    host = {"system": system, "machine": platform.machine()}
    environment = {
        "prefix": sys.prefix,
        "python": sys.executable,
        "python_version": ".".join(map(str, sys.version_info[:3])),
        "distributions": distributions(),
        "origins": {name: path for name in ("jax", "jaxlib") if (path := origin(name))},
    }
    host.update(mac() if system == "Darwin" else linux())
    print("\njaxforge:", json.dumps({"environment": environment, "host": host}))


if __name__ == "__main__":
    main()
