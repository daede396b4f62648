"""`channel promote`: from one label to another, through the gate and the canaries."""

from __future__ import annotations

import textwrap
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta

from jaxforge import lockfile
from jaxforge.channel import gate, promotion, view
from jaxforge.channel.admitting import admit, admit_loose
from jaxforge.channel.gate import Decision, Offer, Outcome
from jaxforge.channel.promotion import Trials
from jaxforge.errors import UsageError, suggest
from jaxforge.evidence import Check, Result
from jaxforge.ledger import MAIN, STAGING, Entry, Ledger, now, require_label
from jaxforge.workflows.curating import release_in
from jaxforge.workflows.feedstock import Feedstock, select
from jaxforge.workflows.published import Published, open_channel, snapshot
from jaxforge.workflows.publishing import Publication, held_rows, new_paths, with_held


def canaries_of(feedstock: Feedstock) -> promotion.Canaries:
    configured = feedstock.config.publishing.nightly.canaries
    if not configured:
        return {}
    from jaxforge.verify.canaries import check_name, read

    return {check_name(c): read(c, feedstock.config.channel_name).admits for c in configured}


def waiting(
    feedstock: Feedstock, ledger: Ledger, source: str = STAGING, target: str = MAIN
) -> dict[str, Entry]:
    """Only releases that the config asks for: a pin also keeps a staged release from going out."""
    lock, asked = lockfile.load(feedstock.root), feedstock.config.request.versions
    found = promotion.waiting(ledger, source, target, lock.cells if lock else ())
    return {
        key: entry
        for key, entry in found.items()
        if any(each.contains(entry.version, prereleases=True) for each in asked)
    }


def promote(
    feedstock: Feedstock,
    only: Sequence[str] = (),
    *,
    jax: str | None = None,
    source: str = STAGING,
    target: str = MAIN,
    canaries: bool = True,
    dry_run: bool = False,
) -> Publication:
    """Runs here the canaries that have not passed yet."""
    published = snapshot(feedstock)
    ledger = published.ledger
    if source not in ledger.labels or source == require_label(target):
        hint = suggest(source, ledger.labels.keys() - {target})
        fix = hint or f"Run `jaxforge publish --label {source}` first."
        raise UsageError(f'there is nothing to promote from "{source}" to "{target}". {fix}')
    staged = ledger.label(source).cells
    chosen = select([entry.cell for entry in staged.values()], only)
    entries = waiting(feedstock, ledger, source, target)
    if jax:
        version = release_in(ledger, jax)
        named = [entry.cell for entry in staged.values() if entry.version == version]
        chosen = [cell for cell in chosen if cell in named]
        entries |= promotion.waiting(ledger, source, target, named)
    keys = [key for key, entry in entries.items() if entry.cell in chosen]

    trials = Trials(entries, canaries_of(feedstock) if canaries else {})
    results: dict[str, list[Check]] = {}
    versions = {entries[key].version for key in keys}
    for key in (key for key in entries if entries[key].version in versions and not dry_run):
        failed = [c.name for c in entries[key].trials if c.result == Result.FAILED]
        again = [name for name in failed if not name.startswith("canary:")]
        if names := trials.unpassed(key, [*again, *trials.canaries_for(key)]):
            from jaxforge.workflows.trying import try_out

            results[key] = try_out(feedstock, published, source, key, names)
            for check in (check for check in results[key] if check.result == Result.FAILED):
                detail = textwrap.indent(check.detail, "    ")
                feedstock.progress.warn(f"{entries[key].cell.id}: {check.name} failed\n{detail}")
    return commit(
        feedstock,
        entries.keys(),
        keys,
        results,
        trials.canaries,
        labels=(source, target),
        loose=not only and not jax,
        dry_run=dry_run,
    )


def commit(
    feedstock: Feedstock,
    candidates: Collection[str],
    selected: Collection[str],
    results: Mapping[str, Sequence[Check]],
    canaries: promotion.Canaries,
    *,
    labels: tuple[str, str] = (STAGING, MAIN),
    waits: Mapping[str, str] | None = None,
    loose: bool = False,
    dry_run: bool = False,
) -> Publication:
    """Records the trials' results and promotes, in one change. `waits` holds cells back, by key."""
    channel, (source, target) = open_channel(feedstock), labels
    result: Publication

    def edit(before: Ledger, writes: bool = True) -> Ledger:
        nonlocal result
        ledger = promotion.with_trials(before, source, results)
        entries = {key: entry for key, entry in ledger.live(source).items() if key in candidates}
        published = Published(channel, ledger, feedstock.cache)
        trials = Trials(entries, canaries)
        decisions = _decide(feedstock, published, labels, trials, selected, waits or {})
        uploads = view.visible(ledger, source).keys() & ledger.label(source).loose if loose else ()
        paths = {p: ledger.packages[p] for p in sorted(set(uploads) - ledger.label(target).paths)}
        added = [*new_paths(decisions, ledger, target), *paths]
        result = Publication(feedstock.location, target, decisions, added, (), ledger)
        if not writes:
            return ledger
        after = admit_loose(channel, admit(channel, ledger, target, decisions), target, paths)
        # The target's page also says what never got as far as the source.
        behind = {held.cell: held for held in ledger.label(source).held.values()}
        oldest_first = sorted(decisions, key=lambda each: entries[_key(each)].version)
        return with_held(after, target, held_rows(oldest_first) | behind, whole=False)

    ledger = edit(channel.read(), writes=False) if dry_run else channel.change(edit)
    return replace(result, ledger=ledger)


def _key(decision: Decision) -> str:
    return decision.offer.manifest.key if decision.offer.manifest else ""


def _decide(
    feedstock: Feedstock,
    published: Published,
    labels: tuple[str, str],
    trials: Trials,
    selected: Collection[str],
    waits: Mapping[str, str],
) -> list[Decision]:
    objections = {key: trials.objection(key) or (waits.get(key), False) for key in trials.entries}
    offers = [
        Offer(
            entry.cell,
            published.mirror(labels[0]).manifest(key, entry),
            published.history(key),
            selected=key in selected,
            may_waive=bool(entry.waiver),
            blocked=objections[key][0],
        )
        for key, entry in sorted(trials.entries.items(), key=lambda item: item[1].cell.id)
    ]
    return [
        replace(each, failed=each.failed or objections[_key(each)][1])
        if each.outcome == Outcome.HELD
        else each
        for each in gate.decide(offers, published.ledger, labels[1], feedstock.rules)
    ]


def due(feedstock: Feedstock, entry: Entry) -> str | None:
    """Why `nightly` does not promote it tonight, however its trials went."""
    settings = feedstock.config.publishing.nightly
    if settings.promote == "manual":
        return "waits for `jaxforge channel promote`"
    # By the calendar: tonight's run may start a minute earlier than the one that staged it.
    day = entry.time.date() + timedelta(days=min(settings.delay_days, 36500))
    return f"waits in staging until {day}" if now().date() < day else None
