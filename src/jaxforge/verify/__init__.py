"""Installs a cell's packages as a user would, and runs them.

A cell gets the same checks, by name, on every host, so a later result replaces an earlier one.
"""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from jaxforge.errors import UnsolvableError
from jaxforge.evidence import Check, Installed, Manifest, Result
from jaxforge.model import Package, Suite
from jaxforge.progress import Progress
from jaxforge.rules import Rules
from jaxforge.system.conda import Conda
from jaxforge.verify import cuda, device, suites
from jaxforge.verify.sandbox import sandbox
from jaxforge.verify.solving import Solver, lowest_versions

ORIGIN, SMOKE, PIP_CHECK = "origin", "smoke", "pip-check"


@dataclass(frozen=True)
class Verdicts:
    checks: list[Check]
    environment: tuple[Installed, ...] = ()
    devices: tuple[str, ...] = ()


@dataclass
class Verifier:
    conda: Conda
    rules: Rules
    channel: Path
    launcher: Sequence[str]
    progress: Progress
    suites: Sequence[Suite] = ()
    # By package hash: cells share packages.
    _imported: dict[str, Check] = field(default_factory=dict)

    def run(self, manifest: Manifest) -> Verdicts:
        solver = Solver(self.conda, self.rules, self.channel, manifest)
        with self.progress.task(f"{manifest.id}: solving"):
            checks = list(solver.checks())
        if reason := solver.why_not_native:
            checks += [
                Check(f"import:{p.label}", Result.NOT_RUN, reason) for p in manifest.packages
            ]
            checks.append(Check(ORIGIN, Result.NOT_RUN, reason))
            checks += [
                Check(suites.check_name(s), Result.NOT_RUN, reason, True) for s in self.suites
            ]
            return Verdicts(checks + self._pending(manifest, reason))

        for package in manifest.packages:
            sha256 = manifest.hashes[package.path]
            if sha256 not in self._imported:
                with self.progress.task(f"{manifest.id}: {package.label} alone"):
                    self._imported[sha256] = self._alone(package, solver)
            checks.append(self._imported[sha256])
        with self.progress.task(f"{manifest.id}: the whole install"):
            whole = self._whole(manifest, solver)
        checks += whole.checks
        for suite in self.suites:
            with self.progress.task(f"{manifest.id}: the {suite.name} suite"):
                checks.append(self._suite(suite, manifest, solver))
        return Verdicts(checks, whole.environment, whole.devices)

    def _suite(self, suite: Suite, manifest: Manifest, solver: Solver) -> Check:
        name = suites.check_name(suite)
        try:
            records = solver.solve([*manifest.specs, "pytest", *suite.packages], {})
        except UnsolvableError as error:
            return Check(name, Result.FAILED, str(error))
        if strangers := solver.strangers(records, exact=True):
            return Check(name, Result.FAILED, "\n".join(strangers))
        with sandbox(self.conda, records) as box:
            return suites.run(box, suite)

    def _alone(self, package: Package, solver: Solver) -> Check:
        """With only what it declares: not even pip is there."""
        name = f"import:{package.label}"
        drivers = (
            a.driver for a in self.rules.accelerators.values() if a.driver in package.depends
        )
        try:
            records = solver.solve([package.spec], lowest_versions(filter(None, drivers)))
        except UnsolvableError as error:
            return Check(name, Result.FAILED, str(error))
        if strangers := solver.strangers(records, exact=False):
            return Check(name, Result.FAILED, "\n".join(strangers))
        request = {
            "modules": package.imports,
            "project": package.project,
            "version": str(package.version),
        }
        with sandbox(self.conda, records) as box:
            return box.verdict(name, box.run(box.script("imports", json.dumps(request))))

    def _whole(self, manifest: Manifest, solver: Solver) -> Verdicts:
        try:
            records = solver.solve([*manifest.specs, "pip"], {})
            problems = solver.strangers(records, exact=True)
        except UnsolvableError as error:
            records, problems = [], [str(error)]
        environment = solver.installed(records)
        if problems:
            origin = Check(ORIGIN, Result.FAILED, "\n".join(problems))
            return Verdicts([origin, *self._pending(manifest, f"{ORIGIN} failed")], environment)

        ours = sorted(record.name.normalized for record in records if solver.is_ours(record))
        accelerator = self.rules.accelerators[manifest.cell.accelerator]
        devices: tuple[str, ...] = ()
        with sandbox(self.conda, records) as box:
            pip = box.run([box.python, "-I", "-m", "pip", "check"], {"PIP_CONFIG_FILE": os.devnull})
            checks = [
                Check(ORIGIN, Result.PASSED, f"{', '.join(ours)} came from our channel"),
                box.verdict(SMOKE, box.run(box.script("smoke"))),
                box.verdict(PIP_CHECK, pip),
            ]
            if accelerator.toolkit:
                checks += cuda.checks(box, manifest, accelerator.toolkit)
            if accelerator.device:
                on_device, devices = device.checks(
                    box, accelerator.device, self.launcher, self.progress
                )
                checks += on_device
        return Verdicts(checks, environment, devices)

    def _pending(self, manifest: Manifest, reason: str) -> list[Check]:
        """The checks that need the whole install."""
        accelerator = self.rules.accelerators[manifest.cell.accelerator]
        checks = [Check(name, Result.NOT_RUN, reason) for name in (SMOKE, PIP_CHECK)]
        if accelerator.toolkit:
            checks += cuda.pending(manifest, accelerator.toolkit, reason)
        if accelerator.device:
            checks += device.pending(accelerator.device, reason)
        return checks
