"""The first half of a night: lock, and build and verify what the channel lacks."""

from __future__ import annotations

from collections.abc import Iterator

from jaxforge import lockfile
from jaxforge.errors import JaxforgeError
from jaxforge.evidence import Result
from jaxforge.ledger import MAIN, NIGHTLY
from jaxforge.model import Lock
from jaxforge.system import host
from jaxforge.workflows import building, locking, verifying
from jaxforge.workflows.feedstock import Feedstock
from jaxforge.workflows.nightly import queues, tracks
from jaxforge.workflows.nightly.jobs import Job, Outcome, Request, Step
from jaxforge.workflows.published import Published, peek
from jaxforge.workflows.status import CellStatus, State, status


def plan(feedstock: Feedstock, request: Request) -> Outcome:
    """If the index cannot be read, the night fails, and goes on with the lock that it has."""
    published, before = peek(feedstock), lockfile.load(feedstock.root)
    problems: list[str] = []
    yanked: tuple[str, ...] = ()
    chains: list[tuple[Job, ...]] = []
    for prerelease in tracks.configured(feedstock):
        try:
            stock = tracks.newest_prerelease(feedstock) if prerelease else feedstock
            if locking.lock(stock, published=published.ledger).from_cache:
                problems.append("The index cannot be reached, so a new release may be missed.")
            elif not prerelease:
                yanked = _yanked(stock)
        except JaxforgeError as error:
            problems.append(str(error))
        try:
            stock = tracks.track(feedstock, prerelease)
            tracks.prepare(stock, prerelease)
            chains += _chains(stock, published, prerelease)
        except JaxforgeError as error:
            problems += [] if problems else [str(error)]
    return Outcome(
        request.job,
        Result.FAILED if problems else Result.PASSED,
        "\n".join(problems),
        tuple(chains),
        {"locked": _changes(before, lockfile.load(feedstock.root)), "yanked upstream": yanked},
    )


def _yanked(feedstock: Feedstock) -> tuple[str, ...]:
    from jaxforge.plan import projects

    listings = feedstock.upstream.listings(projects(feedstock.config.request, feedstock.rules))
    return tuple(file.filename for files in listings.values() for file in files if file.yanked)


def _changes(before: Lock | None, after: Lock | None) -> tuple[str, ...]:
    old = {cell.id: cell.jax for cell in before.cells} if before else {}
    return tuple(
        f"{cell.id}: {old.get(cell.id) or 'nothing'} to {cell.jax or 'a gap'}"
        for cell in (after.cells if after else ())
        if cell.jax != old.get(cell.id)
    )


def _chains(stock: Feedstock, published: Published, prerelease: bool) -> Iterator[tuple[Job, ...]]:
    for each in status(stock, published=published):
        cell = each.cell
        # Once a cell is out, the drift check watches over it.
        is_out = (NIGHTLY if prerelease else MAIN) in each.entries
        if cell.gap or is_out or (each.entries and each.state != State.FAILED):
            continue
        steps = {
            Step.BUILD: queues.for_build(cell),
            Step.VERIFY: cell.platform,
            Step.DEVICE: queues.for_device(cell.platform, cell.accelerator, stock.rules),
        }
        yield tuple(Job(s, q, cell.id, str(cell.jax), prerelease) for s, q in steps.items() if q)


def build(feedstock: Feedstock, request: Request) -> Outcome:
    job = request.job
    stock, only = tracks.track(feedstock, job.prerelease), [job.cell]
    facts = {"built": tuple(package.path for package in building.build(stock, only).built)}
    (each,) = status(stock, only)
    # What any machine can check of another platform's cell, in case that platform never answers.
    if each.cell.platform != host.conda_platform() and (not each.results or each.state == "failed"):
        (each,) = verifying.verify(stock, only)
        if failures := _failures(each):
            return Outcome(job, Result.FAILED, failures, facts=facts)
    return Outcome(job, facts=facts)


def verify(feedstock: Feedstock, request: Request) -> Outcome:
    job = request.job
    stock, only = tracks.track(feedstock, job.prerelease), [job.cell]

    def is_done(each: CellStatus) -> bool:
        on_device = each.device == Result.PASSED or job.step != Step.DEVICE
        return each.state in (State.VERIFIED, State.PUBLISHED) and on_device

    (each,) = status(stock, only)
    if not is_done(each):
        (each,) = verifying.verify(stock, only)
    if failures := _failures(each, with_devices=job.step == Step.DEVICE):
        return Outcome(job, Result.FAILED, failures)
    if is_done(each) or each.state == State.FAILED:
        return Outcome(job)
    return Outcome(job, Result.NOT_RUN, (each.reason or "no device").removeprefix("not run: "))


def _failures(each: CellStatus, with_devices: bool = False) -> str:
    """Those that this kind of host can clear. Another's must not keep the cell from reaching it."""
    return "\n".join(
        f"{check.name}: {check.detail}"
        for check, run in each.results
        if check.result == Result.FAILED
        and run.host.platform == host.conda_platform()
        and (with_devices or not run.host.devices)
    )
