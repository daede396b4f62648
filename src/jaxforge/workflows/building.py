"""`fetch` and `build`: from the lock to packages in build_artifacts/."""

from __future__ import annotations

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from jaxforge import build as builders
from jaxforge import evidence
from jaxforge.channel import FolderChannel
from jaxforge.errors import BuildError, UsageError, suggest
from jaxforge.model import Cell, Lock, Package, Wheel
from jaxforge.render import RECIPE, variant_path
from jaxforge.system import files
from jaxforge.workflows.feedstock import Feedstock, select
from jaxforge.workflows.locking import require_rendered
from jaxforge.workflows.status import manifest_of


@dataclass(frozen=True)
class Fetched:
    downloaded: list[Wheel]
    cached: list[Wheel]


@dataclass(frozen=True)
class Built:
    built: list[Package]
    kept: list[Package]  # already built from the same inputs


def fetch(feedstock: Feedstock, only: Sequence[str] = (), dry_run: bool = False) -> Fetched:
    lock = feedstock.current_lock()
    return _fetch(feedstock, _packages(lock, select(lock.cells, only)), dry_run)


def _fetch(feedstock: Feedstock, packages: Iterable[Package], dry_run: bool = False) -> Fetched:
    from jaxforge.upstream.wheels import is_cached

    wheels = list(dict.fromkeys(wheel for package in packages for wheel in package.sources))
    wheelhouse, cache = feedstock.root / "wheelhouse", feedstock.cache

    def in_wheelhouse(wheel: Wheel) -> bool:
        path = wheelhouse / wheel.filename
        return path.is_file() and files.sha256(path) == wheel.sha256

    absent = [wheel for wheel in wheels if not in_wheelhouse(wheel)]
    missing = [wheel for wheel in absent if not is_cached(wheel, cache)]
    if absent and not dry_run:
        if missing:
            feedstock.upstream.fetch(missing)
        with files.locked(wheelhouse / ".lock", feedstock.progress):
            files.sweep_partials(wheelhouse)
            for wheel in absent:
                files.link_or_copy(cache.wheel(wheel.sha256), wheelhouse / wheel.filename)
    return Fetched(missing, [wheel for wheel in wheels if wheel not in missing])


def _packages(lock: Lock, cells: Iterable[Cell], output: str | None = None) -> dict[Package, Cell]:
    """Dependencies first, each with a cell whose variant file builds it."""
    packages: dict[Package, Cell] = {}
    for cell in cells:
        for package in lock.packages_of(cell):
            packages.setdefault(package, cell)
    if output is None:
        return packages
    wanted = {package.key for package in packages if output in (package.name, package.label)}
    if not wanted:
        raise UsageError(f'no output "{output}". {suggest(output, (p.name for p in packages))}')
    for package in reversed(packages):
        wanted |= set(package.pins) if package.key in wanted else set()
    return {package: cell for package, cell in packages.items() if package.key in wanted}


def build(
    feedstock: Feedstock,
    only: Sequence[str] = (),
    *,
    builder: str = "fast",
    output: str | None = None,
    force: bool = False,
    dry_run: bool = False,
) -> Built:
    """`output` builds one output, and the siblings that it pins."""
    builders.require_known(builder)
    lock = feedstock.current_lock()
    cells = select(lock.cells, only)
    if all(cell.gap for cell in cells):
        raise UsageError(f"nothing to build: {cells[0].id} is a gap, because {cells[0].gap}.")
    require_rendered(feedstock)
    packages = _packages(lock, cells, output)
    channel = FolderChannel(feedstock.artifacts)

    def split() -> Built:
        todo = [package for package in packages if force or not channel.sha256(package)]
        return Built(todo, [package for package in packages if package not in todo])

    if dry_run:
        return split()
    with channel.writing(feedstock.progress):
        result = split()
        if result.built:
            _fetch(feedstock, result.built)
            _build_each(feedstock, lock, {p: packages[p] for p in result.built}, builder, channel)
        for package in packages:
            for name in channel.evict_rivals(package):
                feedstock.progress.note(f"Removed {name}, which is from another lock")
        for cell in cells:
            if manifest := manifest_of(lock, cell, channel):
                evidence.save_manifest(channel.root, manifest)
    return result


def _build_each(
    feedstock: Feedstock, lock: Lock, todo: dict[Package, Cell], name: str, channel: FolderChannel
) -> None:
    from jaxforge.archives import unpack_conda
    from jaxforge.audit import audit_conda
    from jaxforge.build.evaluate import evaluate
    from jaxforge.verify.contents import differences_from_lock

    root, progress = feedstock.root.resolve(), feedstock.progress
    builder = builders.builder(name, feedstock.conda)
    outputs = {
        cell: evaluate(root / RECIPE, root / variant_path(cell)) for cell in set(todo.values())
    }
    for package, cell in todo.items():
        started = time.monotonic()
        with progress.task(f"Building {package.path}"), feedstock.cache.scratch() as work:
            file = builder.build(outputs[cell][package.dist], work)
            unpacked = unpack_conda(file, work / "unpacked")
            problems = [
                *differences_from_lock(package, lock.by_key, unpacked),
                *(f"{f.cause}. {f.fix}" for f in audit_conda(unpacked, feedstock.rules).errors),
            ]
            if problems:
                raise BuildError(f"{package.path} is refused: " + "\n".join(problems))
            channel.admit(package, unpacked)
            size = file.stat().st_size / 1e6
        progress.note(f"Built {package.path} ({size:.1f} MB, {time.monotonic() - started:.1f} s)")
    for row in filter(None, map(feedstock.rules.packages.get, sorted({p.name for p in todo}))):
        if row.notice:
            progress.warn(row.notice)
