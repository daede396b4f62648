"""`channel yank`, `patch` and `prune`: changes to what is already published."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from jaxforge import lockfile
from jaxforge.channel import pruning, view
from jaxforge.errors import UsageError, suggest
from jaxforge.ledger import MAIN, Ledger, Yank, folder, now
from jaxforge.workflows import patching
from jaxforge.workflows.feedstock import Feedstock, select
from jaxforge.workflows.published import open_channel


@dataclass(frozen=True)
class Change:
    before: Ledger
    after: Ledger

    def _shown(self, ledger: Ledger) -> dict[str, object]:
        labels = ((name, view.visible(ledger, name)) for name in ledger.labels)
        return {folder(n) + p: r["depends"] for n, shown in labels for p, r in shown.items()}

    @property
    def affected(self) -> list[str]:
        """The packages that solvers see differently, by path under the channel."""
        old, new = self._shown(self.before), self._shown(self.after)
        return sorted(path for path in old.keys() | new.keys() if old.get(path) != new.get(path))

    @property
    def removed(self) -> list[str]:
        return sorted(dict(self.before.files()).keys() - dict(self.after.files()).keys())


def _apply(
    feedstock: Feedstock, edit: Callable[[Ledger], Ledger], dry_run: bool, deletes: bool = False
) -> Change:
    channel = open_channel(feedstock)
    before = channel.read()
    if not before.labels:
        raise UsageError(f"nothing is published at {channel.store.where}. Run `jaxforge publish`.")
    change = Change(before, edit(before))

    def recorded(ledger: Ledger) -> Ledger:
        nonlocal change
        change = Change(ledger, edit(ledger))
        return change.after

    if not dry_run:
        (channel.discard if deletes else channel.change)(recorded)
    return change


def release_in(ledger: Ledger, typed: str) -> Version:
    """One that the channel has, or had when it was yanked."""
    named = {r["version"] for r in ledger.packages.values() if r["name"] in ("jax", "jaxlib")}
    named |= {str(yank.version) for yank in ledger.yanks}
    try:
        version = Version(typed.strip().lower().removeprefix("jax").lstrip("-= "))
        return next(Version(each) for each in sorted(named) if Version(each) == version)
    except (InvalidVersion, StopIteration):
        raise UsageError(f'the channel has no jax "{typed}". {suggest(typed, named)}') from None


def yank(feedstock: Feedstock, jax: str, reason: str, dry_run: bool = False) -> Change:
    """Hides the release in every label. Its files stay, for lock files that name them."""
    if not reason.strip():
        raise UsageError('a yank needs a reason, which the status page shows. Add --reason "TEXT".')

    def edit(ledger: Ledger) -> Ledger:
        version = release_in(ledger, jax)
        own = [each for each in ledger.yanks if each.version == version and not each.keys]
        if any(each.reason == reason for each in own):
            return ledger
        others = (each for each in ledger.yanks if each not in own)
        return replace(ledger, yanks=(*others, Yank(version, reason, now())))

    return _apply(feedstock, edit, dry_run)


def unyank(feedstock: Feedstock, jax: str, dry_run: bool = False) -> Change:
    def edit(ledger: Ledger) -> Ledger:
        version = release_in(ledger, jax)
        return replace(ledger, yanks=tuple(y for y in ledger.yanks if y.version != version))

    return _apply(feedstock, edit, dry_run)


def _packages(ledger: Ledger, jax: str, only: Sequence[str]) -> set[str]:
    version = release_in(ledger, jax)
    every = (entry for label in ledger.labels.values() for entry in label.cells.values())
    entries = [entry for entry in every if entry.version == version]
    chosen = select([entry.cell for entry in entries], only)
    loose = (path for label in ledger.labels.values() for path in label.loose if not only)
    return {path for entry in entries if entry.cell in chosen for path in entry.paths} | {
        path
        for path in loose
        if view.is_ours((record := ledger.packages[path])["name"])
        and record["version"] == str(version)
    }


def patch(
    feedstock: Feedstock,
    jax: str,
    specs: Sequence[str],
    reason: str,
    only: Sequence[str] = (),
    dry_run: bool = False,
) -> Change:
    if not specs or not reason.strip():
        raise UsageError(
            'a patch needs a bound and a reason: --depends "numpy <2" --reason "TEXT".'
        )

    def edit(ledger: Ledger) -> Ledger:
        added = patching.for_packages(ledger, _packages(ledger, jax, only), specs, reason)
        return replace(ledger, patches=ledger.patches + added)

    return _apply(feedstock, edit, dry_run)


def unpatch(
    feedstock: Feedstock,
    jax: str,
    specs: Sequence[str] = (),
    only: Sequence[str] = (),
    dry_run: bool = False,
) -> Change:
    def edit(ledger: Ledger) -> Ledger:
        return patching.without(ledger, _packages(ledger, jax, only), specs)

    return _apply(feedstock, edit, dry_run)


def prune(
    feedstock: Feedstock,
    keep: int,
    label: str = MAIN,
    dry_run: bool = False,
    spare: Iterable[Version] = (),
) -> Change:
    """Also spares what the config pins and what the lock has."""
    if keep < 1:
        raise UsageError("--keep must be at least 1. To withdraw a release, yank it.")
    lock = lockfile.load(feedstock.root)
    locked = {cell.jax for cell in (lock.cells if lock else ()) if cell.jax}.union(spare)
    pinned = [*feedstock.config.request.versions, *(SpecifierSet(f"=={v}") for v in locked)]

    def edit(ledger: Ledger) -> Ledger:
        if label not in (MAIN, *ledger.labels):
            raise UsageError(f'the channel has no label "{label}". {suggest(label, ledger.labels)}')
        return pruning.prune(ledger, label, keep, pinned)

    return _apply(feedstock, edit, dry_run, deletes=True)
