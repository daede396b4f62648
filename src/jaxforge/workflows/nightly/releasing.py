"""The second half of a night: stage, try from there, and promote."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import replace

from jaxforge import lockfile
from jaxforge.channel import gate, pruning
from jaxforge.channel.promotion import Trials
from jaxforge.errors import JaxforgeError, StaleError
from jaxforge.evidence import Result
from jaxforge.ledger import MAIN, NIGHTLY, STAGING, Ledger, Yank, now
from jaxforge.system import host
from jaxforge.workflows import curating, promoting, publishing, trying
from jaxforge.workflows.feedstock import Feedstock
from jaxforge.workflows.nightly import drift, tracks
from jaxforge.workflows.nightly.jobs import Job, Outcome, Request, Step
from jaxforge.workflows.published import open_channel, snapshot


def stage(feedstock: Feedstock, request: Request) -> Outcome:
    channel, problems = open_channel(feedstock), []
    decisions: list[gate.Decision] = []
    for prerelease in tracks.configured(feedstock):
        try:
            stock = tracks.track(feedstock, prerelease)
            if any(not cell.gap for cell in stock.current_lock().cells):
                label = NIGHTLY if prerelease else STAGING
                decisions += publishing.publish(stock, label=label, nightly=True).decisions
        except StaleError:
            continue  # the plan has failed, and has said why
        except (JaxforgeError, OSError) as error:
            problems.append(str(error))  # trials, yanks and drift do not depend on it
    yanked = {name for each in request.earlier for name in each.facts.get("yanked upstream", ())}
    ledger = channel.read()
    if ledger.labels:
        ledger = channel.change(lambda before: _follow_yanks(feedstock, before, yanked))
    refused = [each for each in decisions if each.outcome == gate.Outcome.REFUSED]
    problems += [f"{each.offer.cell.id}: {each.reason}" for each in refused]
    return Outcome(
        request.job,
        Result.FAILED if problems else Result.PASSED,
        "\n".join(problems),
        tuple((job,) for job in (*_trials(feedstock, ledger), *drift.jobs(feedstock, ledger))),
        {"held": _held(decisions)},
    )


def _held(decisions: list[gate.Decision]) -> tuple[str, ...]:
    held = (each for each in decisions if each.outcome == gate.Outcome.HELD)
    return tuple(f"{each.offer.cell.id} {each.offer.cell.jax}: {each.reason}" for each in held)


def _follow_yanks(feedstock: Feedstock, ledger: Ledger, yanked: Collection[str]) -> Ledger:
    """The lock takes a yanked wheel only if the operator pins it, and then so does the channel."""
    lock = lockfile.load(feedstock.root)
    locked = {wheel.filename for p in (lock.packages if lock else ()) for wheel in p.sources}
    entries = {key: e for label in ledger.labels.values() for key, e in label.cells.items()}

    def stands(key: str) -> bool:
        return key not in entries or not locked.issuperset(entries[key].wheels)

    kept = [replace(y, keys=tuple(filter(stands, y.keys))) for y in ledger.yanks]
    yanks = [new for new, old in zip(kept, ledger.yanks, strict=True) if new.keys or not old.keys]
    covered = {key for yank in yanks for key in yank.keys}
    fresh = {
        key: entry.version
        for key, entry in sorted(entries.items())
        if key not in covered and any(w in yanked and w not in locked for w in entry.wheels)
    }
    for version in sorted(set(fresh.values())):
        keys = tuple(key for key in fresh if fresh[key] == version)
        yanks.append(Yank(version, "upstream yanked it", now(), keys))
    return replace(ledger, yanks=tuple(yanks))


def _trials(feedstock: Feedstock, ledger: Ledger) -> Iterator[Job]:
    """A cell that waits is tried once, and again on the night that it is due."""
    entries = promoting.waiting(feedstock, ledger)
    trials = Trials(entries, promoting.canaries_of(feedstock))
    for key, entry in entries.items():
        names = [trying.INSTALL, *trials.canaries_for(key)]
        if names := trials.unpassed(key, names) if promoting.due(feedstock, entry) else names:
            cell = entry.cell
            yield Job(Step.TRIAL, cell.platform, cell.id, str(cell.jax), False, key, tuple(names))


def trial(feedstock: Feedstock, request: Request) -> Outcome:
    job = request.job
    checks = trying.try_out(feedstock, snapshot(feedstock), STAGING, job.key, job.checks)
    checks = [replace(check, detail=check.detail[-2000:]) for check in checks]
    for result in (Result.FAILED, Result.NOT_RUN):
        if found := [f"{c.name}: {c.detail}" for c in checks if c.result == result]:
            return Outcome(job, result, "\n".join(found), checks=tuple(checks))
    return Outcome(job, checks=tuple(checks))


def promote(feedstock: Feedstock, request: Request) -> Outcome:
    settings, channel = feedstock.config.publishing.nightly, open_channel(feedstock)
    ledger = channel.read()
    if not ledger.labels:
        return Outcome(request.job)
    drift.record(feedstock, request.earlier)
    tried = {each.job.key: each for each in request.earlier if each.job.step == Step.TRIAL}
    entries = promoting.waiting(feedstock, ledger)
    waits = {key: why for key, entry in entries.items() if (why := promoting.due(feedstock, entry))}
    here = host.conda_platform()
    for key, entry in entries.items():
        outcome = tried.get(key)
        # Only a cell for a platform that the publisher cannot run may go out untried.
        excused = outcome and outcome.result == Result.NOT_RUN
        if not (outcome and outcome.checks) and not (excused and entry.cell.platform != here):
            waits.setdefault(key, "not run: the install from staging")
    results = {key: outcome.checks for key, outcome in tried.items()}
    canaries = promoting.canaries_of(feedstock)
    result = promoting.commit(feedstock, entries, entries, results, canaries, waits=waits)

    pruned: list[str] = []
    waiting = [entry.version for entry in promoting.waiting(feedstock, result.ledger).values()]
    for label, spare in ((MAIN, []), (STAGING, waiting)):
        if settings.keep and label in result.ledger.labels:
            pruned += curating.prune(feedstock, settings.keep, label, spare=spare).removed
    if settings.prerelease_index:
        keep = settings.keep_prereleases
        pruned += channel.discard(lambda before: pruning.prune(before, NIGHTLY, keep, ()))
    facts = {"held": _held(result.decisions), "pruned": (f"{len(pruned)} files",) * bool(pruned)}
    return Outcome(request.job, facts=facts)
