"""The host cannot run these binaries."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator

from packaging.version import Version

from jaxforge.diagnose import Diagnosis
from jaxforge.diagnose.doctor.case import Case, finding
from jaxforge.diagnose.facts import is_jax

SYSTEMS = {
    "__glibc": (
        "glibc",
        "Use a newer system or a container, or an older jax. glibc cannot be installed.",
    ),
    "__osx": ("macOS", "Upgrade macOS, or remove that package."),
}


def judge(case: Case) -> Iterator[Diagnosis]:
    host, failed = case.host, bool(case.facts.trial.failure)
    if host.rosetta:
        python = case.environment.python_version
        client = case.environment.client
        create = ["create", "-n", "jax-arm64", "-c", "conda-forge"]
        words = [client if client and client != "pixi" else "conda", *create]
        yield finding(
            "rosetta",
            "This is an x86-64 Python on Apple Silicon. Rosetta gives it no AVX and no GPU.",
            [f"{case.environment.python} is {host.machine}, and sysctl.proc_translated is 1"],
            "CONDA_SUBDIR=osx-arm64 "
            + shlex.join([*words, f"python={python.major}.{python.minor}", "jax"]),
            advice="Make a new environment with an arm64 Python:",
        )
    elif host.avx is False and failed and "jaxlib" in case.environment.origins:
        yield finding(
            "no-avx",
            "jaxlib needs AVX, and this processor does not offer it.",
            ["/proc/cpuinfo has no avx flag"],
            advice="In a virtual machine, pass the host's CPU type through. Otherwise build "
            "jaxlib from source with --target_cpu_features=default.",
        )

    for virtual, found in (("__glibc", host.glibc), ("__osx", host.macos)):
        floor, who = max(_floors(case, virtual), default=(None, ""))
        if found and floor and found < floor:
            system, advice = SYSTEMS[virtual]
            yield finding(
                f"{system.lower()}-too-old",
                f"{who} needs {system} {floor}, and this host has {found}.",
                [f"{system} {found}"],
                advice=advice,
            )

    if failed and host.metal_toolchain is False and case.accelerators("metal"):
        yield finding(
            "metal-toolchain-missing",
            "The Metal toolchain is not installed. A plugin that compiles shaders needs it.",
            ["`xcrun --find metallib` fails"],
            "xcodebuild -downloadComponent MetalToolchain",
            advice="With the full Xcode selected:",
            error=False,
        )


def _floors(case: Case, virtual: str) -> Iterator[tuple[Version, str]]:
    """From the wheels' tags, the conda packages and the table of bounds."""
    platform = case.platform[1] if case.platform else None
    for each in case.environment.distributions:
        if not is_jax(each.name):
            continue
        who = f"{each.name} {each.version}"
        if platform and platform.virtual == virtual and not case.repair.by_conda(each.name):
            tags = (tag for line in each.tags for tag in line.split("."))
            if floors := list(filter(None, map(platform.tag_floor, tags))):
                yield min(floors), who
        for name, wanted, _ in case.bounds(each):
            if name == virtual:
                yield from ((Version(c.version), who) for c in wanted if c.operator == ">=")
    for package in case.environment.conda.values():
        for spec in package.depends if is_jax(package.name) else ():
            if floor := re.match(rf"{virtual} *>=(\d+(?:\.\d+)*)", spec):
                yield Version(floor[1]), f"{package.name} {package.version}"
