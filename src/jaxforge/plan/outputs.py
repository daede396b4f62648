"""The conda packages that a choice of wheels becomes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from jaxforge.errors import UsageError
from jaxforge.model import CPU, ROUTES, Package, Request
from jaxforge.plan.choose import Choice, Chosen, jaxlib_range
from jaxforge.plan.runtime import Runtime
from jaxforge.plan.specs import conda_spec
from jaxforge.rules import Plugin, Rules


@dataclass(frozen=True)
class Outputs:
    rules: Rules
    runtime: Runtime
    accelerator_name: str
    choice: Choice
    request: Request

    def packages(self) -> list[Package]:
        """Dependencies first. Digests and revisions are filled in later."""
        accelerator, choice = self.rules.accelerators[self.accelerator_name], self.choice
        core = replace(
            self._repack("jaxlib-core", choice.jaxlib),
            # Without this it could be laid over another channel's jaxlib.
            constrains=(f"jaxlib =={choice.jaxlib.version} {self._ours}",),
            imports=("jaxlib", "jaxlib.xla_client"),
        )
        declared = jaxlib_range(self.runtime, choice.jax.metadata) or SpecifierSet()
        jax = replace(self._repack("jax", choice.jax, {"jaxlib": declared}), imports=("jax",))
        rows = list(zip(accelerator.plugins, choice.plugins, strict=True))

        if self._flavor == CPU:
            pinned = dict.fromkeys(("jax", "jaxlib"), choice.pair.jax)
            standalone = [self._plugin(row, chosen, pinned) for row, chosen in rows]
            return [core, self._jaxlib([core]), jax, *standalone]

        flavored = f"jaxlib =={choice.jaxlib.version} {self._flavor}_{self._ours}"
        plugins: list[Package] = []
        for row, chosen in rows:
            # jaxlib depends on the plugin, so the plugin must not depend on jaxlib.
            siblings = [core, *plugins] if plugins else []
            plugin = self._plugin(row, chosen, {}, ["jaxlib", *(each.name for each in siblings)])
            pins = tuple(sibling.key for sibling in siblings)
            plugins.append(replace(plugin, constrains=(flavored,), pins=pins))
        jaxlib = self._jaxlib([core, plugins[-1]])
        driver = (accelerator.driver,) if accelerator.driver else ()
        selector = self._empty(accelerator.ask_for, choice.jax.version)
        wanted = (f"jax =={choice.jax.version} {self._ours}", flavored)
        return [
            core,
            *plugins,
            replace(jaxlib, depends=jaxlib.depends + driver),
            replace(jaxlib, rank=0, constrains=driver),
            jax,
            replace(selector, depends=selector.depends + wanted, imports=("jax",)),
        ]

    def install_specs(self, packages: Iterable[Package]) -> tuple[str, ...]:
        """The build strings make conda replace another channel's jax, if one is installed."""
        builds = {"jax": self._ours, "jaxlib": f"{self._flavor}_{self._ours}"}
        builds.setdefault(self.rules.accelerators[self.accelerator_name].ask_for, self._ours)
        versions = {package.name: package.version for package in packages}
        specs = (f"{name}=={versions[name]}={build}" for name, build in builds.items())
        return (f"python={self.runtime.python}", *specs)

    @property
    def _ours(self) -> str:
        return f"*_{ROUTES[self.request.route]}_*"

    @property
    def _flavor(self) -> str:
        """Whose build of jaxlib the cell uses."""
        ranked = self.rules.accelerators[self.accelerator_name].rank is not None
        return self.accelerator_name if ranked else CPU

    def _empty(self, name: str, version: Version) -> Package:
        return Package(
            name=name,
            version=version,
            platform=self.runtime.name,
            python=self.runtime.python,
            depends=self.runtime.python.specs,
            license_wheel=(
                self.choice.jaxlib if name == "jaxlib" else self.choice.jax
            ).metadata.wheel,
            about=self.rules.about(name),
        )

    def _jaxlib(self, siblings: Iterable[Package]) -> Package:
        return replace(
            self._empty("jaxlib", self.choice.jaxlib.version),
            flavor=self._flavor,
            rank=self.rules.accelerators[self._flavor].rank or 0,
            pins=tuple(sibling.key for sibling in siblings),
            imports=("jaxlib", "jaxlib.xla_client"),
        )

    def _plugin(
        self,
        row: Plugin,
        chosen: Chosen,
        added: Mapping[str, SpecifierSet],
        pinned: Iterable[str] = (),
    ) -> Package:
        if row.extras and not any(need.marker for need in chosen.metadata.requires):
            # Before the plugin had an extra of its own, jax's extra named the libraries.
            by_jax = self.runtime.requirements(self.choice.jax.metadata, [self.accelerator_name])
            names = self.rules.names
            added = {names[n]: by_jax[n] for n in by_jax if n.startswith("nvidia-") and n in names}
        package = self._repack(row.project, chosen, added, row.extras, pinned)
        return replace(
            package,
            depends=package.depends + row.depends,
            imports=row.imports,
            layout=row.layout,
            license_wheel=self.choice.jaxlib.metadata.wheel if row.license_from else None,
        )

    def _repack(
        self,
        name: str,
        chosen: Chosen,
        added: Mapping[str, SpecifierSet] | None = None,
        extras: Iterable[str] = (),
        pinned: Iterable[str] = (),
    ) -> Package:
        """`added` are further requirements; those in `pinned` are met by an exact pin instead."""
        metadata, runtime = chosen.metadata, self.runtime
        wheel, pinned = metadata.wheel, set(pinned)
        needs = [
            (self._conda_name(project, wheel.filename), specifier)
            for project, specifier in runtime.requirements(metadata, extras).items()
            if project not in pinned
        ]
        needs += (added or {}).items()
        foreign = {p.virtual for p in self.rules.platforms.values()} - {runtime.platform.virtual}
        for bound in (*self.rules.bounds, *self.request.bounds):
            applies = bound.project == wheel.project and bound.platform in (None, runtime.name)
            if applies and bound.versions.contains(chosen.version, prereleases=True):
                needs += (row for row in bound.requires.items() if row[0] not in foreign)
        if not metadata.requires_python.contains(f"{runtime.python}.0"):
            needs.append(("python", metadata.requires_python))
        if floor := runtime.floor(wheel.filename):
            if self.request.source and runtime.platform.virtual == "__glibc":
                floor = Version(self.request.source.glibc)
            needs.append((runtime.platform.virtual, SpecifierSet(f">={floor}")))

        merged: dict[str, SpecifierSet] = {}
        for need, specifier in needs:
            merged[need] = merged.get(need, SpecifierSet()) & specifier
        for need, specifier in merged.items():
            if specifier.is_unsatisfiable():
                raise UsageError(
                    f'{wheel.filename} would need "{conda_spec(need, specifier)}", which nothing '
                    "satisfies. Loosen that row under [dependencies], or give its key a range."
                )
        depends = [conda_spec(need, specifier) for need, specifier in merged.items()]
        depends += runtime.platform.runtime if floor else ()
        return replace(
            self._empty(name, chosen.version),
            depends=(*runtime.python.specs, *sorted(depends)),
            wheel=wheel,
            license_wheel=None,
        )

    def _conda_name(self, project: str, required_by: str) -> str:
        if project in self.rules.packages:
            return project
        names = self.rules.names | self.request.names
        if project not in names:
            raise UsageError(
                f'{required_by} requires "{project}", which has no conda name. '
                "Look it up on conda-forge, and add to jaxforge.toml:\n[names]\n"
                f'{project} = "its-conda-name"'
            )
        return names[project]
