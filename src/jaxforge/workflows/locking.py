"""`lock` and `render`: from the config to the files that are committed."""

from __future__ import annotations

from dataclasses import dataclass

from packaging.version import Version

from jaxforge import lockfile
from jaxforge import render as rendering
from jaxforge.errors import NetworkError, StaleError
from jaxforge.model import Facts, Lock
from jaxforge.model.source import SourceFacts, SourceSettings, SourceSite
from jaxforge.workflows.feedstock import Feedstock, staging_hash, staging_script


@dataclass(frozen=True)
class Locked:
    lock: Lock
    changed: bool
    from_cache: bool  # the index could not be reached, so a newer release may exist


def lock(feedstock: Feedstock, dry_run: bool = False) -> Locked:
    from jaxforge import plan

    request, rules = feedstock.config.request, feedstock.rules
    previous, upstream = lockfile.load(feedstock.root), feedstock.upstream
    with feedstock.progress.task("Reading the index"):
        facts = Facts(upstream.listings(plan.projects(request, rules)), {})
        if previous and upstream.index.from_cache:
            _require_no_older_than(previous, facts)
        while True:
            try:
                planned = plan.plan(request, facts, rules, previous, staging_hash())
                break
            except plan.NeedsMetadata as need:
                locked = (w for p in (previous.packages if previous else ()) for w in p.sources)
                facts.metadata.update(upstream.metadata(need.files, locked))
            except plan.NeedsSource as need:
                facts.sources[need.version] = _source_facts(feedstock, need.version, previous)
            except plan.UnknownVersion as error:
                raise feedstock.config.document.error(
                    "jax.version", str(error), error.typed
                ) from None
    changed = planned != previous
    if not dry_run:
        changed = lockfile.save(feedstock.root, planned)
    return Locked(planned, changed, upstream.index.from_cache)


def _source_facts(feedstock: Feedstock, version: Version, previous: Lock | None) -> SourceFacts:
    """An archive that was downloaded before must still have the hash that it had then."""
    downloaded = previous and previous.request.source and not previous.request.source.archive
    builds = (cell.compile for cell in (previous.cells if previous and downloaded else ()))
    known = next((build.archive for build in builds if build and build.version == version), None)
    return feedstock.sources.facts(
        version, feedstock.config.request.source or SourceSettings(), known
    )


def _require_no_older_than(previous: Lock, facts: Facts) -> None:
    """A listing that was cached before the lock was made would take the lock back in time."""
    listed = {file.filename for listing in facts.listings.values() for file in listing}
    for wheel in (wheel for package in previous.packages for wheel in package.sources):
        if wheel.project in facts.listings and wheel.filename not in listed:
            raise NetworkError(
                f"the index cannot be reached, and its cached listing lacks {wheel.filename}. "
                "Run `jaxforge lock` when the network is back."
            )


def render_inputs(feedstock: Feedstock) -> rendering.Inputs:
    lock, config = feedstock.current_lock(), feedstock.config
    site = config.source_site if lock.request.source else SourceSite()
    own_files = feedstock.own_files(lock) or {}
    return rendering.Inputs(lock, staging_script(), config.maintainers, site, own_files)


def render(feedstock: Feedstock, dry_run: bool = False) -> list[str]:
    """Returns the files that changed, or would."""
    rendered = rendering.render(render_inputs(feedstock))
    return (rendering.stale if dry_run else rendering.write)(feedstock.root, rendered)


def require_rendered(feedstock: Feedstock) -> None:
    if stale := render(feedstock, dry_run=True):
        raise StaleError(stale_message(stale))


def stale_message(stale: list[str]) -> str:
    names = ", ".join(stale[-3:]) + (f" and {len(stale) - 3} more" if len(stale) > 3 else "")
    return f"not as the lock renders: {names}. Run `jaxforge render`, which overwrites any edits."


def bring_up_to_date(feedstock: Feedstock) -> Lock:
    """Lock and render what is missing or follows a changed config. Otherwise no release moves."""
    request, current = feedstock.config.request, lockfile.load(feedstock.root)
    if (
        current is None
        or not current.request.same_as(request)
        or feedstock.sources_changed(current)
    ):
        current = lock(feedstock).lock
        feedstock.progress.note(f"Wrote {lockfile.FILENAME}")
    elif current.staging != staging_hash():
        from jaxforge import plan

        current = plan.seal(current, current, staging_hash())
        lockfile.save(feedstock.root, current)
        feedstock.progress.note(f"Gave the packages in {lockfile.FILENAME} new build numbers")
    stale = render(feedstock, dry_run=True)
    edited = any((feedstock.root / name).exists() for name in stale)
    if stale and not (edited and rendering.is_from(feedstock.root, render_inputs(feedstock))):
        render(feedstock)
        feedstock.progress.note("Rendered the recipe")
    return current
