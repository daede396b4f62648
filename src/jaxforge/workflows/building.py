"""`build`: from the lock to packages in build_artifacts/."""

from __future__ import annotations

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from jaxforge import build as builders
from jaxforge import evidence, records
from jaxforge.artifacts import FolderChannel
from jaxforge.errors import BuildError, MissingToolError, UsageError, suggest
from jaxforge.model import CPU, Cell, Lock, Package
from jaxforge.render import META_YAML, RECIPE, variant_path
from jaxforge.system import host
from jaxforge.workflows.feedstock import Feedstock, select
from jaxforge.workflows.fetching import fetch_cells
from jaxforge.workflows.locking import require_rendered
from jaxforge.workflows.status import manifest_of


@dataclass(frozen=True)
class Built:
    built: list[Package]
    kept: list[Package]  # already built from the same inputs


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
    if lock.request.source:
        cells = _compilable(feedstock, cells, builder)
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
            todo = {package: packages[package] for package in result.built}
            _preflight(feedstock, todo.values())
            for key in {
                job_of(feedstock, lock, c, p).compile_key for p, c in todo.items() if force
            }:
                feedstock.cache.forget_compiled(key)
            fetch_cells(feedstock, lock, todo.values())
            _build_each(feedstock, lock, todo, builder, channel)
        for package in packages:
            for name in channel.evict_rivals(package):
                feedstock.progress.note(f"Removed {name}, which is from another lock")
        manifests = (manifest_of(lock, cell, channel) for cell in lock.cells)
        evidence.save_current(channel.root, [manifest for manifest in manifests if manifest])
    return result


def _compilable(feedstock: Feedstock, cells: list[Cell], builder: str) -> list[Cell]:
    if builder not in builders.FOR_SOURCE:
        raise UsageError(
            f"{builder} would compile once for every output. On the source route, use "
            f"{' or '.join(builders.FOR_SOURCE)}."
        )
    foreign = [cell for cell in cells if not cell.gap and cell.platform != host.conda_platform()]
    if foreign:
        message = ", ".join(cell.id for cell in foreign) + " cannot be cross-compiled"
        if all(cell.gap or cell in foreign for cell in cells):
            raise MissingToolError(f'{message}. Build on that platform, or use route = "wheel".')
        feedstock.progress.warn(f"Left out: {message}.")
    # A CUDA compile gives jaxlib too, so with it first the CPU cell needs none.
    return sorted((c for c in cells if c not in foreign), key=lambda c: c.accelerator == CPU)


def _preflight(feedstock: Feedstock, cells: Iterable[Cell]) -> None:
    for needs in {
        (b.bazel, b.compiler, b.cuda_path): b for c in cells if (b := c.compile)
    }.values():
        from jaxforge.build import preflight

        with feedstock.progress.task("Preflight"):
            preflight.require(needs, feedstock.config.source_site, feedstock.conda)


def job_of(feedstock: Feedstock, lock: Lock, cell: Cell, package: Package) -> builders.Job:
    root = feedstock.root.resolve()
    return builders.Job(
        package=package,
        recipe=root / RECIPE,
        meta_yaml=root / META_YAML,
        variant_file=root / variant_path(cell),
        a_jaxlib=next(each.label for each in lock.packages_of(cell) if each.flavor),
        compile_key=records.digest([cell.id, cell.compile])[:16] if cell.compile else None,
    )


def _build_each(
    feedstock: Feedstock, lock: Lock, todo: dict[Package, Cell], name: str, channel: FolderChannel
) -> None:
    from jaxforge.archives import unpack_conda
    from jaxforge.audit import audit_conda
    from jaxforge.verify.contents import differences_from_lock

    progress = feedstock.progress
    builder = builders.builder(name, feedstock.conda)
    for package, cell in todo.items():
        started = time.monotonic()
        with progress.task(f"Building {package.path}"), feedstock.cache.scratch() as work:
            file = builder.build(job_of(feedstock, lock, cell, package), work)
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
