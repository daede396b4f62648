"""Solves against our channel: where each package came from, and what a user's request selects."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from packaging.version import Version

from jaxforge import repodata
from jaxforge.errors import UnsolvableError
from jaxforge.evidence import Check, Installed, Manifest, Result
from jaxforge.model import Package, spec_name
from jaxforge.rules import Rules
from jaxforge.system import host
from jaxforge.system.conda import Conda, Record, host_virtual_packages
from jaxforge.system.redact import redact


@dataclass(frozen=True)
class Ask:
    """What a user types, and the driver that the user's machine has."""

    spec: str
    driver: Mapping[str, str]

    @property
    def name(self) -> str:
        suffix = "".join(f" with {name}={version}" for name, version in self.driver.items())
        return f"solve:{self.spec}{suffix}"


def lowest_versions(specs: Iterable[str]) -> dict[str, str]:
    """The virtual packages among `specs`, each at the version that just satisfies it."""
    matches = (re.match(r"(__\w+) >=([\d.]+)", spec) for spec in specs)
    return {match[1]: match[2] for match in matches if match}


def _last_part(url: str) -> str:
    return unquote(redact(url).split("/")[-3])


@dataclass(frozen=True)
class Solver:
    conda: Conda
    rules: Rules
    channel: Path
    manifest: Manifest

    def solve(self, specs: Sequence[str], driver: Mapping[str, str]) -> list[Record]:
        platform = self.manifest.cell.platform
        virtual = host_virtual_packages() if self.is_native else {}
        virtual = virtual or self.rules.platforms[platform].typical_host
        return self.conda.solve(specs, platform, {**virtual, **driver}, self.channel)

    @property
    def is_native(self) -> bool:
        """Whether this host is of the cell's platform, and new enough for it."""
        return self.why_not_native is None

    @property
    def why_not_native(self) -> str | None:
        if self.manifest.cell.platform != host.conda_platform():
            return f"needs {self.manifest.cell.platform}; this host is {host.conda_platform()}"
        for name, have in host_virtual_packages().items():
            for package in self.manifest.packages:
                floor = lowest_versions(package.depends).get(name)
                if floor and Version(have) < Version(floor):
                    return f"needs {name} {floor}; this host has {have}"
        return None

    def is_ours(self, record: Record) -> bool:
        return unquote(record.url).startswith(unquote(self.channel.as_uri()) + "/")

    def installed(self, records: Iterable[Record]) -> tuple[Installed, ...]:
        return tuple(
            Installed(
                record.name.normalized,
                str(record.version),
                str(record.build),
                self._channel_name(record),
                record.sha256.hex() if record.sha256 else "",
            )
            for record in sorted(records, key=lambda record: record.name.normalized)
        )

    def _channel_name(self, record: Record) -> str:
        """Only the last part of the address, which may hold a token or a local path."""
        return "(this channel)" if self.is_ours(record) else _last_part(record.url)

    def strangers(self, records: Iterable[Record], exact: bool) -> list[str]:
        """Packages with one of our names from elsewhere. With `exact`, from another cell too."""
        problems = []
        for record in (r for r in records if r.name.normalized in self.rules.packages):
            wanted = self.manifest.hashes.get(f"{record.subdir}/{record.file_name}")
            if not self.is_ours(record):
                origin = self._channel_name(record)
                problems.append(f"{record.file_name} came from {origin}, not from our channel")
            elif exact and (not record.sha256 or record.sha256.hex() != wanted):
                problems.append(f"{record.file_name} is not one of this cell's packages")
        return problems

    def checks(self) -> Iterator[Check]:
        for ask, jaxlib in self._asks():
            yield self._check(ask, jaxlib)

    def _asks(self) -> Iterator[tuple[Ask, Package]]:
        """Each request, with the build of jaxlib that it must select."""
        cell = self.manifest.cell
        accelerator = self.rules.accelerators[cell.accelerator]
        builds = sorted((p for p in self.manifest.packages if p.flavor), key=lambda p: p.rank)
        yield Ask(accelerator.ask_for, {}), builds[0]
        if accelerator.driver:
            driver = lowest_versions([accelerator.driver])
            for name in (accelerator.ask_for, "jax", "jaxlib"):
                yield Ask(name, driver), builds[-1]
        elif not accelerator.plugins:
            yield Ask("jaxlib", {}), builds[0]
            rivals = (a for a in self.rules.accelerators.values() if cell.platform in a.platforms)
            if driver := lowest_versions(rival.driver for rival in rivals if rival.driver):
                yield Ask("jaxlib=*=*cpu*", driver), builds[0]

    def _check(self, ask: Ask, jaxlib: Package) -> Check:
        specs = [f"python={self.manifest.cell.python}", ask.spec, *self._version_pins()]
        try:
            records = self.solve(specs, ask.driver)
        except UnsolvableError as error:
            if absent := self._absent_from_mirror(str(error)):
                reason = (
                    f"the channels have no {', '.join(absent)} for {self.manifest.cell.platform}"
                )
                return Check(ask.name, Result.NOT_RUN, reason, optional=True)
            return Check(ask.name, Result.FAILED, str(error))
        problems = self.strangers(records, exact=True)
        if not problems and all(record.file_name != f"{jaxlib.dist}.conda" for record in records):
            problems.append(f"it did not select {jaxlib.dist}")
        if problems:
            chosen = (r.file_name for r in records if r.name.normalized == "jaxlib")
            selects = f"`{' '.join(specs)}` selects {next(chosen, 'no jaxlib')}"
            return Check(ask.name, Result.FAILED, "\n".join([selects, *problems]))
        return Check(ask.name, Result.PASSED, f"`{' '.join(specs)}` selects {jaxlib.dist}")

    def _version_pins(self) -> list[str]:
        """A user who wants an older release than the channel's newest has to name it."""
        cell = self.manifest.cell
        accelerator = self.rules.accelerators[cell.accelerator]
        own = {p.name: p.version for p in self.manifest.packages if p.name in ("jax", "jaxlib")}
        newer = [
            (Version(record["version"]), record["name"], record["build"])
            for record in repodata.read(self.channel / cell.platform).values()
            if record["name"] in own
            and f"{cell.python.tag}_" in record["build"]
            and Version(record["version"]) > own[record["name"]]
        ]
        if accelerator.rank is None:
            # The plugin itself has to hold back a jax that it cannot run.
            ranges = [pair.jax for pair in accelerator.pairs]
            newer = [n for n in newer if any(r.contains(n[0], prereleases=True) for r in ranges)]
        elif accelerator.driver and (jaxlibs := [n for n in newer if n[1] == "jaxlib"]):
            # Version outranks rank, so a newest jaxlib for the CPU alone takes GPU hosts too.
            twins = (build for version, _, build in jaxlibs if version == max(jaxlibs)[0])
            newer = (
                newer if any(build.startswith(f"{cell.accelerator}_") for build in twins) else []
            )
        return [f"{name}=={version}" for name, version in own.items()] if newer else []

    def _absent_from_mirror(self, message: str) -> list[str]:
        """Mirrors often carry little for other platforms. On our own, that is a failure."""
        if self.manifest.cell.platform == host.conda_platform():
            return []
        names = {spec_name(spec) for package in self.manifest.packages for spec in package.depends}
        names |= set(re.findall(r"([a-z_][\w.-]*) [^\n]*?, for which no candidates", message))
        return sorted(
            name
            for name in names - self.rules.packages.keys()
            if not name.startswith("__")
            and not self.conda.offers(name, self.manifest.cell.platform)
        )
