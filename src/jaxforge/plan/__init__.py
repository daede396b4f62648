"""Facts, a request and the rule tables in; a lock out. Nothing here does I/O."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from itertools import product

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from jaxforge.errors import UsageError
from jaxforge.model import Cell, Facts, Listed, Lock, Package, Request, Target, exact_version
from jaxforge.plan.choose import Chooser, NeedsMetadata, Releases, Unfit, releases_of
from jaxforge.plan.numbering import seal
from jaxforge.plan.outputs import Outputs
from jaxforge.plan.runtime import Runtime
from jaxforge.plan.source import NeedsSource, SourcePlan
from jaxforge.rules import Rules

__all__ = ["NeedsMetadata", "NeedsSource", "UnknownVersion", "plan", "projects", "seal"]


class UnknownVersion(UsageError):
    def __init__(self, typed: str, nearest: Version) -> None:
        super().__init__(f'the index has no jax "{typed}". Did you mean "{nearest}"?')
        self.typed = typed


def projects(request: Request, rules: Rules) -> list[str]:
    """Whose listings the facts must hold."""
    rows = (row for t in request.targets for row in rules.accelerators[t.accelerator].plugins)
    return ["jax", "jaxlib", *sorted({row.project for row in rows})]


def plan(request: Request, facts: Facts, rules: Rules, previous: Lock | None, staging: str) -> Lock:
    """Raises `NeedsMetadata`, for all cells at once, or `NeedsSource`, until it knows enough."""
    releases = releases_of(facts)
    for wanted in request.versions:
        _require_known(wanted, releases)
    request = replace(
        request,
        pythons=tuple(sorted(request.pythons)),
        targets=tuple(sorted(request.targets, key=rules.targets.index)),
    )

    cells: list[Cell] = []
    packages: dict[str, Package] = {}
    unread: list[Listed] = []
    for target, python in product(request.targets, request.pythons):
        runtime = Runtime(target.platform, rules.platforms[target.platform], python)
        accelerator = rules.accelerators[target.accelerator]
        chooser = Chooser(facts, releases, runtime, accelerator, bool(request.source))
        try:
            for cell, outputs in _cells(target, request, chooser, rules):
                cells.append(replace(cell, released=_released(cell, releases, previous)))
                packages |= {package.key: package for package in outputs}
        except NeedsMetadata as need:
            unread += need.files
    if unread:
        raise NeedsMetadata(unread)
    draft = Lock(staging="", request=request, cells=tuple(cells), packages=tuple(packages.values()))
    return seal(draft, previous, staging)


def _cells(
    target: Target, request: Request, chooser: Chooser, rules: Rules
) -> Iterator[tuple[Cell, list[Package]]]:
    python = chooser.runtime.python
    plain = Cell(
        id=target.cell_id(python),
        platform=target.platform,
        accelerator=target.accelerator,
        python=python,
    )
    taken: set[Version] = set()
    for position, wanted in enumerate(request.versions):
        try:
            choice = chooser.newest(wanted)
        except Unfit as reason:
            suffix = f"_jax{_slug(wanted)}" if position else ""
            yield replace(plain, id=plain.id + suffix, gap=str(reason)), []
            continue
        if choice.jax.version in taken:
            continue
        taken.add(choice.jax.version)
        outputs = Outputs(rules, chooser.runtime, target.accelerator, choice, request)
        packages, build = outputs.packages(), None
        if request.source:
            version, sources = choice.jax.version, chooser.facts.sources
            if version not in sources:
                raise NeedsSource(version)
            source = SourcePlan(
                rules.source, request.source, sources[version], chooser.runtime, version
            )
            packages = list(source.packages(packages, chooser.accelerator))
            build = source.compile(chooser.accelerator)
        cell = replace(
            plain,
            id=plain.id + (f"_jax{choice.jax.version}" if position else ""),
            jax=choice.jax.version,
            specs=outputs.install_specs(packages),
            packages=tuple(package.key for package in packages),
            compile=build,
        )
        yield cell, packages


def _released(cell: Cell, releases: Releases, previous: Lock | None) -> date | None:
    """Not every mirror gives dates, so one that the lock has is kept."""
    known = [each.released for each in (previous.cells if previous else ()) if each.jax == cell.jax]
    listed = [file.uploaded for file in releases["jax"].get(cell.jax, [])] if cell.jax else []
    return next(filter(None, [*known, *listed]), None)


def _slug(wanted: SpecifierSet) -> str:
    words = {"<": "lt", ">": "gt", "=": "e", "!": "n", "~": "c", "*": "x", ",": "-"}
    return (
        str(exact_version(wanted) or "") or str(wanted).translate(str.maketrans(words)) or "latest"
    )


def _require_known(wanted: SpecifierSet, releases: Releases) -> None:
    if not releases["jax"]:
        raise UsageError("the index has no wheel of jax. Check [upstream] index.")
    if any(wanted.contains(version, prereleases=True) for version in releases["jax"]):
        return
    typed = str(exact_version(wanted) or wanted)
    numbers = [int(number) for number in re.findall(r"\d+", min(wanted, key=str).version)]

    def distance(version: Version) -> tuple[bool, list[int]]:
        pairs = zip((*version.release, 0, 0, 0)[:4], (*numbers, 0, 0, 0)[:4], strict=True)
        unusable = version.is_prerelease or all(file.yanked for file in releases["jax"][version])
        return unusable, [abs(ours - theirs) for ours, theirs in pairs]

    raise UnknownVersion(typed, min(releases["jax"], key=distance))
