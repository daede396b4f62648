"""The frozen data that the stages exchange."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.tags import Tag
from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import Version

from jaxforge.model.source import Compile, Compiled, SourceFacts, SourceSettings

CPU = "cpu"
# Each route, with its mark in build strings.
ROUTES = {"wheel": "whl", "source": "src"}


class Python(Version):
    """A minor release of CPython, such as 3.12."""

    @property
    def digits(self) -> str:
        return f"{self.major}{self.minor}"

    @property
    def tag(self) -> str:
        return f"py{self.digits}"

    @property
    def site_packages(self) -> str:
        return f"lib/python{self}/site-packages"

    @property
    def specs(self) -> tuple[str, str]:
        """What ties a conda package to this Python, and not to PyPy or a free-threaded build."""
        # In the form to which conda-build would rewrite any other.
        following = f"{self.major}.{self.minor + 1}.0a0"
        return f"python >={self},<{following}", f"python_abi {self}.* *_cp{self.digits}"


@dataclass(frozen=True)
class Target:
    platform: str
    accelerator: str

    def __str__(self) -> str:
        return f"{self.platform}/{self.accelerator}"

    def cell_id(self, python: Python) -> str:
        return f"{self.platform.replace('-', '_')}_{self.accelerator}_{python.tag}"


@dataclass(frozen=True)
class Bound:
    """Dependencies that are added to a wheel's own, or that tighten them."""

    project: str
    versions: SpecifierSet
    requires: dict[str, SpecifierSet]
    source: str
    platform: str | None = None


@dataclass(frozen=True)
class Suite:
    """Somebody else's pytest suite."""

    name: str
    packages: tuple[str, ...]
    args: tuple[str, ...]
    checkout: str | None
    env: dict[str, str]
    isolated: tuple[str, ...]  # tests that each need a process of their own
    timeout: int


@dataclass(frozen=True)
class Request:
    """The part of the config that decides what is locked."""

    versions: tuple[SpecifierSet, ...]
    pythons: tuple[Python, ...]
    targets: tuple[Target, ...]
    route: str = "wheel"
    names: dict[str, str] = field(default_factory=dict)
    bounds: tuple[Bound, ...] = ()
    source: SourceSettings | None = None

    def same_as(self, other: Request) -> bool:
        """Only the versions' order matters: the first one keeps the plain cell ids."""
        return (
            replace(self, pythons=(), targets=()) == replace(other, pythons=(), targets=())
            and set(self.pythons) == set(other.pythons)
            and set(self.targets) == set(other.targets)
        )


def exact_version(wanted: SpecifierSet) -> Version | None:
    """The one release that `wanted` names, if it is not a range."""
    pins = [s.version for s in wanted if s.operator == "==" and not s.version.endswith("*")]
    return Version(pins[0]) if pins else None


def is_wheel_name(filename: str) -> bool:
    """Also that it is safe in a path, a recipe and a shell command."""
    try:
        parse_wheel_filename(filename)
    except InvalidWheelFilename:
        return False
    return bool(re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.+-]*", filename))


@dataclass(frozen=True)
class Wheel:
    """An upstream file. It has no address, so a lock works behind any mirror."""

    filename: str
    sha256: str

    @property
    def project(self) -> str:
        return parse_wheel_filename(self.filename)[0]


@dataclass(frozen=True)
class Listed:
    """A wheel as an index lists it."""

    filename: str
    location: str
    sha256: str | None = None
    size: int | None = None
    requires_python: SpecifierSet | None = None
    yanked: bool = False
    has_metadata: bool = False
    uploaded: date | None = None

    @cached_property
    def version(self) -> Version:
        return parse_wheel_filename(self.filename)[1]

    @cached_property
    def tags(self) -> frozenset[Tag]:
        return parse_wheel_filename(self.filename)[3]


@dataclass(frozen=True)
class Metadata:
    """What the planner needs from inside a wheel."""

    wheel: Wheel
    requires: tuple[Requirement, ...]
    requires_python: SpecifierSet


@dataclass(frozen=True)
class Facts:
    """Listings by project, and metadata by file name."""

    listings: dict[str, tuple[Listed, ...]]
    metadata: dict[str, Metadata]
    sources: dict[Version, SourceFacts] = field(default_factory=dict)


@dataclass(frozen=True)
class About:
    summary: str
    license: str
    homepage: str


@dataclass(frozen=True)
class Link:
    """A symlink at `path` under site-packages, to `target` under the environment."""

    path: str
    target: str


@dataclass(frozen=True)
class Layout:
    """What staging changes or adds, beyond unpacking the wheel."""

    rpath: str | None = None
    links: tuple[Link, ...] = ()
    make_packages: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Package:
    """One conda package: one output of the recipe, for one platform and Python."""

    name: str
    version: Version
    platform: str
    python: Python
    flavor: str = ""
    rank: int = 0
    digest: str = ""
    revision: int = 0
    depends: tuple[str, ...] = ()
    constrains: tuple[str, ...] = ()
    pins: tuple[str, ...] = ()  # keys of the siblings that it needs, build for build
    imports: tuple[str, ...] = ()
    wheel: Wheel | None = None
    license_wheel: Wheel | None = None  # for a package with no wheel, or no licence in it
    compiled: Compiled | None = None  # on the source route, in place of the two wheels
    layout: Layout = Layout()
    about: About

    @property
    def key(self) -> str:
        """Names the package across rebuilds: everything but digest and revision."""
        return f"{self.platform}/{self.python.tag}/{self.label}/{self.version}"

    @property
    def label(self) -> str:
        """Tells apart the outputs of one cell, which may share a name."""
        driverless = "nodriver" if self.flavor and not self.rank else ""
        return "-".join(filter(None, (self.name, self.flavor, driverless)))

    @property
    def project(self) -> str | None:
        """Whose wheel it holds."""
        return (
            self.compiled.project if self.compiled else (self.wheel.project if self.wheel else None)
        )

    @property
    def license_project(self) -> str | None:
        if self.compiled:
            return self.compiled.license_project
        return self.license_wheel.project if self.license_wheel else None

    @property
    def build_prefix(self) -> str:
        route = ROUTES["source" if self.compiled else "wheel"]
        return "_".join(filter(None, (self.flavor, self.python.tag, route)))

    @property
    def number(self) -> int:
        return 1000 * self.rank + self.revision

    @property
    def build(self) -> str:
        return f"{self.build_prefix}_h{self.digest}_{self.number}"

    @property
    def dist(self) -> str:
        return f"{self.name}-{self.version}-{self.build}"

    @property
    def path(self) -> str:
        """Its place under a channel."""
        return f"{self.platform}/{self.dist}.conda"

    @property
    def spec(self) -> str:
        return f"{self.name} =={self.version} {self.build}"

    @property
    def sources(self) -> tuple[Wheel, ...]:
        return tuple(wheel for wheel in (self.wheel, self.license_wheel) if wheel)


@dataclass(frozen=True, kw_only=True)
class Cell:
    """One install that a user can ask for, or a gap with its reason."""

    id: str
    platform: str
    accelerator: str
    python: Python
    jax: Version | None = None
    gap: str | None = None
    specs: tuple[str, ...] = ()  # what installs exactly this cell
    packages: tuple[str, ...] = ()  # keys, dependencies first
    compile: Compile | None = None
    released: date | None = None  # when upstream published this jax, if the index says

    @property
    def lineage(self) -> tuple[str, str, Python]:
        """What its releases share."""
        return self.platform, self.accelerator, self.python


@dataclass(frozen=True)
class Revision:
    digest: str
    revision: int


@dataclass(frozen=True, kw_only=True)
class Lock:
    staging: str  # sha256 of the staging script, which is part of every digest
    request: Request
    cells: tuple[Cell, ...]
    packages: tuple[Package, ...] = ()
    # By key: packages that were once planned, and may return.
    retired: dict[str, Revision] = field(default_factory=dict)

    @cached_property
    def by_key(self) -> dict[str, Package]:
        return {package.key: package for package in self.packages}

    def packages_of(self, cell: Cell) -> tuple[Package, ...]:
        return tuple(self.by_key[key] for key in cell.packages)


@dataclass(frozen=True)
class Finding:
    """A contradiction between a package and its binaries. Only an error stops a build."""

    id: str
    cause: str
    fix: str
    error: bool


def spec_name(spec: str) -> str:
    """The package that a spec of the form `name version build` asks for."""
    return spec.partition(" ")[0]
