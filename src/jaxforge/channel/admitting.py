"""Putting the cells that the gate lets through into a label."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from jaxforge import evidence
from jaxforge.channel import provenance
from jaxforge.channel.gate import Decision, Outcome
from jaxforge.channel.inheriting import entry_of
from jaxforge.channel.transaction import Channel, provenance_path
from jaxforge.evidence import History, Manifest
from jaxforge.ledger import Entry, Label, Ledger, folder
from jaxforge.repodata import Records


def admit(
    channel: Channel,
    ledger: Ledger,
    label: str,
    decisions: Sequence[Decision],
    source: Path | None = None,
    records: Records | None = None,
) -> Ledger:
    """Call it inside `change`. `source` and `records` are for packages new to the channel.

    A cell that is there already gains its new evidence, whether that is good or bad.
    """
    cells, packages = dict(ledger.label(label).cells), dict(ledger.packages)
    for decision in decisions:
        manifest, history = decision.offer.manifest, decision.offer.history
        if not manifest or (decision.outcome != Outcome.PUBLISHED and manifest.key not in cells):
            continue
        before = cells.get(manifest.key)
        for package in () if before else manifest.packages:
            path = package.path
            channel.place(ledger, label, path, source and source / path, manifest.hashes[path])
            if path not in packages:
                packages[path] = {"depends": []} | (records or {})[path]
        entry = replace(entry_of(manifest, history), waiver=decision.waiver)
        if before:
            # Another publisher may have added runs since this one read the evidence.
            entry = replace(entry, cell=before.cell, time=before.time, trials=before.trials)
            entry = replace(entry, proposed=before.proposed if entry.evidence.failed else ())
            runs = tuple(dict.fromkeys((*before.runs, *entry.runs)))
            news = set(entry.runs) - set(before.runs)
            entry = replace(entry, runs=runs) if news else before
        if entry != before:
            write_evidence(channel, label, manifest, history, before)
        cells[manifest.key] = entry
    if cells == ledger.label(label).cells:
        return ledger
    return _with(ledger, label, replace(ledger.label(label), cells=cells), packages)


def spread_failures(channel: Channel, ledger: Ledger, decisions: Sequence[Decision]) -> Ledger:
    """To every label that holds the cell, so that no other machine promotes it."""
    failed = [each for each in decisions if each.failed and each.outcome == Outcome.HELD]
    for label in ledger.labels if failed else ():
        ledger = admit(channel, ledger, label, failed)
    return ledger


def write_evidence(
    channel: Channel, label: str, manifest: Manifest, history: History, before: Entry | None = None
) -> None:
    home = f"{folder(label)}{evidence.FOLDER}/{manifest.key}/"
    wanted = set(entry_of(manifest, history).runs) - set(before.runs if before else ())
    for name in sorted(wanted):
        channel.store.swap(home + name, history.files[name].read_bytes(), None)
    if before is None:
        channel.store.swap(home + evidence.MANIFEST, evidence.dumps(manifest), None)
        for package in manifest.packages:
            path = folder(label) + provenance_path(package.path)
            channel.update(path, partial(provenance.of_package, package, manifest))


def admit_loose(
    channel: Channel,
    ledger: Ledger,
    label: str,
    records: Records,
    file: Path | None = None,
) -> Ledger:
    """Packages with no cell: one that was uploaded as `file`, or some from another label."""
    own = ledger.label(label)
    for path, record in records.items():
        channel.place(ledger, label, path, file, record["sha256"])
        note = partial(provenance.of_upload, path, record["sha256"])
        channel.update(folder(label) + provenance_path(path), note)
    if records.keys() <= own.paths:
        return ledger
    loose = (*own.loose, *(path for path in records if path not in own.paths))
    return _with(ledger, label, replace(own, loose=loose), records | ledger.packages)


def _with(ledger: Ledger, name: str, label: Label, packages: Records) -> Ledger:
    after = ledger.with_label(name, label)
    in_use = dict(after.files())
    return replace(
        after,
        packages=packages,
        retired={path: sha256 for path, sha256 in ledger.retired.items() if path not in packages},
        deleting={path: mark for path, mark in ledger.deleting.items() if path not in in_use},
    )
