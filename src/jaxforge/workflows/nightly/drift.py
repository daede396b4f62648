"""Published cells whose dependencies have moved are verified again, and mended if they broke."""

from __future__ import annotations

import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from jaxforge import evidence
from jaxforge.channel import derived, gate, view
from jaxforge.channel.admitting import admit
from jaxforge.errors import UnsolvableError
from jaxforge.evidence import Installed, Result
from jaxforge.ledger import MAIN, Ledger
from jaxforge.system import capacity, files
from jaxforge.verify import Verifier
from jaxforge.verify.solving import Solver
from jaxforge.workflows import bounding, patching
from jaxforge.workflows.feedstock import Feedstock
from jaxforge.workflows.nightly import tracks
from jaxforge.workflows.nightly.jobs import Drift, Job, Outcome, Request, Step
from jaxforge.workflows.published import Published, open_channel, snapshot
from jaxforge.workflows.trying import solver_for


def folder(feedstock: Feedstock) -> Path:
    """Tonight's runs wait here, apart from those on build_artifacts/, which has no patches."""
    return tracks.folder(feedstock) / "drift"


def jobs(feedstock: Feedstock, ledger: Ledger) -> Iterator[Job]:
    if feedstock.config.publishing.nightly.drift != "off":
        for key, entry in view.newest(ledger.live(MAIN)).items():
            yield Job(Step.DRIFT, entry.cell.platform, entry.cell.id, str(entry.version), key=key)


def check(feedstock: Feedstock, request: Request) -> Outcome:
    job, published = request.job, snapshot(feedstock)
    shutil.rmtree(folder(feedstock) / evidence.FOLDER / job.key, ignore_errors=True)
    entry = published.ledger.label(MAIN).cells[job.key]
    solver = solver_for(feedstock, published, MAIN, job.key)
    if reason := solver.why_not_native:
        return Outcome(job, Result.NOT_RUN, reason)
    runs = published.history(job.key).runs
    computed = [run for run in runs if run.environment]
    try:
        today = solver.installed(solver.solve([*solver.manifest.specs, "pip"], {}))
    except UnsolvableError:
        today = ()
    # Against each host's last run, since hosts with different glibcs get different builds.
    last = {run.host.system: run.environment for run in computed}
    changed = min((_changes(old, today) for old in last.values()), key=len, default=("new",))
    if not changed and not entry.evidence.failed:
        return Outcome(job)

    failures = _verify(feedstock, published, solver)
    drift = Drift(changed[:20], broke=bool(failures))
    if not failures:
        return Outcome(job, drift=drift)
    good = [run for run in computed if all(c.result != Result.FAILED for c in run.checks)]
    bounds = () if changed else entry.proposed
    if not bounds:
        with feedstock.progress.task(f"{job.cell}: looking for bounds"):
            bounds = _mend(feedstock, published, solver, good[-1].environment if good else ())
    drift = replace(drift, bounds=bounds)
    if bounds and feedstock.config.publishing.nightly.drift == "apply":
        drift = replace(drift, mended=_verifies_with(feedstock, published, job.key, bounds))
    return Outcome(job, Result.PASSED if drift.mended else Result.FAILED, failures, drift=drift)


def _changes(before: Sequence[Installed], after: Sequence[Installed]) -> tuple[str, ...]:
    old, new = ({p.name: (p.version, p.build) for p in side} for side in (before, after))
    return tuple(
        f"{name} {old.get(name, ['nothing'])[0]} to {new.get(name, ['nothing'])[0]}"
        for name in sorted(old.keys() | new.keys())
        if old.get(name) != new.get(name)
    )


def _verify(
    feedstock: Feedstock, published: Published, solver: Solver, keep_bad: bool = True
) -> str:
    """Saves the run, and returns its failures."""
    manifest, config = solver.manifest, feedstock.config
    verifier = Verifier(
        solver.conda, solver.rules, solver.channel, config.launcher, feedstock.progress
    )
    verdicts = verifier.run(manifest)
    failures = [f"{c.name}: {c.detail}" for c in verdicts.checks if c.result == Result.FAILED]
    for failure in failures:
        capacity.require_free_disk(feedstock.cache.root, failure)  # not the cell's fault
    if keep_bad or not failures:
        earlier = published.history(manifest.key, folder(feedstock)).runs
        evidence.save_run(folder(feedstock), verdicts.as_run(manifest.key, earlier))
    return "\n".join(failures)


def _mend(
    feedstock: Feedstock, published: Published, solver: Solver, last_good: Sequence[Installed]
) -> tuple[str, ...]:
    published.mirror(MAIN).packages(published.ledger, solver.manifest.hashes)
    mended = bounding.mend(feedstock, solver.channel, solver.manifest, last_good)
    return () if mended.unmended else mended.bounds


def _patched(ledger: Ledger, key: str, bounds: Sequence[str]) -> Ledger:
    """With the cell's older builds, or a solver would take one of those to get round the bounds."""
    cell = ledger.label(MAIN).cells[key].cell
    every = (entry for label in ledger.labels.values() for entry in label.cells.values())
    entries = [e for e in every if (e.cell.lineage, e.cell.jax) == (cell.lineage, cell.jax)]
    paths = {path for entry in entries for path in entry.paths}
    reason = f"jax {cell.jax} broke with a newer dependency"
    return replace(
        ledger, patches=ledger.patches + patching.for_packages(ledger, paths, bounds, reason)
    )


def _verifies_with(
    feedstock: Feedstock, published: Published, key: str, bounds: Sequence[str]
) -> bool:
    with feedstock.cache.scratch() as work:
        for path, data in derived.indexes(_patched(published.ledger, key, bounds), MAIN).items():
            files.write(work / path, data)
        solver = solver_for(feedstock, published, MAIN, key, indexes=work)
        return not _verify(feedstock, published, solver, keep_bad=False)


def record(feedstock: Feedstock, outcomes: Sequence[Outcome]) -> None:
    """A patch and the evidence that rests on it enter the channel in one change."""
    found = {each.job.key: each.drift for each in outcomes if each.drift}
    channel = open_channel(feedstock)

    def edit(ledger: Ledger) -> Ledger:
        for key in sorted(found.keys() & ledger.label(MAIN).cells.keys()):
            drift, published = found[key], Published(channel, ledger, feedstock.cache)
            entry = ledger.label(MAIN).cells[key]
            manifest = published.mirror(MAIN).manifest(key, entry)
            offer = gate.Offer(entry.cell, manifest, published.history(key, folder(feedstock)))
            for label, _ in list(published.entries(key)):
                ledger = admit(channel, ledger, label, gate.decide([offer], ledger, label, rules))
            if drift.mended:
                ledger = _patched(ledger, key, drift.bounds)
            main = ledger.label(MAIN)
            entry = replace(main.cells[key], proposed=() if drift.mended else drift.bounds)
            ledger = ledger.with_label(MAIN, replace(main, cells=main.cells | {key: entry}))
        return ledger

    rules = feedstock.rules
    if found:
        channel.change(edit)
