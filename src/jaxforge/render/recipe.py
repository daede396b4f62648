"""recipe.yaml: one output per kind of package, with the lock's decisions as conditions."""

from __future__ import annotations

import shlex
import textwrap
from collections.abc import Callable, Mapping, Sequence
from graphlib import TopologicalSorter
from typing import Any

import yaml

from jaxforge.model import Cell, Lock, Package, spec_name
from jaxforge.render.conditions import PACKAGE_AXES, condition, lookup

# The version is fixed because patchelf's output is part of a package's bytes.
PATCHELF = "patchelf 0.19.2.*"
PYTHON_SPECS = (
    "python ${{ python_minor }}.*",
    "python_abi ${{ python_minor }}.* *_cp${{ py[2:] }}",
)

# The packages that one output of the recipe stands for.
Output = Mapping[Cell, Package]


class _Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def ignore_aliases(self, data: object) -> bool:
        return True


_Dumper.add_representer(
    str,
    lambda dumper, text: dumper.represent_scalar(
        "tag:yaml.org,2002:str", text, "|" if "\n" in text else None
    ),
)


def dump(data: object, indent: int = 0) -> str:
    text = yaml.dump(data, Dumper=_Dumper, sort_keys=False, width=1000)
    return textwrap.indent(text, " " * indent)


def recipe(lock: Lock) -> str:
    cells = [cell for cell in lock.cells if not cell.gap]
    outputs = _outputs(lock, cells)
    context = {
        "py": "py${{ python | version_to_buildstring }}",
        "python_minor": "${{ py[2] }}.${{ py[3:] }}",
    }
    parts = [
        "schema_version: 1\n\ncontext:\n" + dump(context, 2),
        "  # The version of each output, then the digest of its inputs and its build number.\n"
        + "".join(dump(_context(label, output, cells), 2) for label, output in outputs.items()),
        dump({"recipe": {"name": "jax-split", "version": "${{ jax_version }}"}}),
        "# Upstream's binaries are relocatable already, and on macOS they are signed.\n"
        + dump(
            {
                "build": {
                    "dynamic_linking": {"binary_relocation": False},
                    "prefix_detection": {"ignore": True},
                }
            }
        ),
        "outputs:\n"
        + "\n".join(
            _comment(next(iter(output.values()))) + dump([_output(label, output, cells, lock)], 2)
            for label, output in outputs.items()
        ),
    ]
    return "\n".join(parts)


def _outputs(lock: Lock, cells: Sequence[Cell]) -> dict[str, Output]:
    """By label, in an order that agrees with every cell's."""
    outputs: dict[str, dict[Cell, Package]] = {}
    order: TopologicalSorter[str] = TopologicalSorter()
    for cell in cells:
        earlier: list[str] = []
        for package in lock.packages_of(cell):
            outputs.setdefault(package.label, {})[cell] = package
            order.add(package.label, *earlier)
            earlier.append(package.label)
    return {label: outputs[label] for label in order.static_order()}


def _variable(label: str) -> str:
    return label.replace("-", "_")


def _context(label: str, output: Output, cells: Sequence[Cell]) -> dict[str, str]:
    everywhere = len(output) == len(cells)
    context = {}
    if not _follows_jax(output):
        versions = {cell: str(package.version) for cell, package in output.items()}
        context[f"{_variable(label)}_version"] = lookup(
            versions, ("jax_version",), None if everywhere else "0"
        )
    builds = {cell: f"h{package.digest}_{package.number}" for cell, package in output.items()}
    return context | {
        f"{_variable(label)}_build": lookup(builds, PACKAGE_AXES, None if everywhere else "h0_0")
    }


def _follows_jax(output: Output) -> bool:
    return all(str(package.version) == str(cell.jax) for cell, package in output.items())


def _comment(package: Package) -> str:
    if not package.flavor:
        return ""
    if any(spec.startswith("__") for spec in package.depends):
        return (
            "  # Needs the driver and outranks the CPU build, so a GPU host gets it by default.\n"
        )
    if not package.rank:
        return "  # Ranks last and needs no driver: for login nodes and image builds.\n"
    return ""


def _output(label: str, output: Output, cells: Sequence[Cell], lock: Lock) -> dict[str, Any]:
    # What is read from `sample` comes from a table row, and is the same for every cell.
    sample = next(iter(output.values()))
    name = _variable(label)
    version = "${{ jax_version }}" if _follows_jax(output) else f"${{{{ {name}_version }}}}"

    build: dict[str, Any] = {}
    if len(output) < len(cells):
        build["skip"] = condition({cell: cell not in output for cell in cells}, ("accelerator",))
    prefix = sample.build_prefix.replace(sample.python.tag, "${{ py }}")
    build["number"] = f'${{{{ {name}_build | split("_") | last | int }}}}'
    build["string"] = f"{prefix}_${{{{ {name}_build }}}}"
    build["script"] = _script(sample)

    def specs(of: Callable[[Package], Sequence[str]]) -> list[Any]:
        def templated(package: Package) -> list[str]:
            templates = dict(zip(package.python.specs, PYTHON_SPECS, strict=True))
            own = f" =={package.version} "
            return [templates.get(s, s.replace(own, f" =={version} ")) for s in of(package)]

        return _conditional_specs({cell: templated(package) for cell, package in output.items()})

    pins = (lock.by_key[key].name for key in sample.pins)
    requirements = {
        "build": ["python", *([PATCHELF] if sample.layout.rpath else [])],
        "run": [f'${{{{ pin_subpackage("{pin}", exact=True) }}}}' for pin in pins]
        + specs(lambda package: package.depends),
        "run_constraints": specs(lambda package: package.constrains),
    }
    return {
        "package": {"name": sample.name, "version": version},
        "source": _sources(output),
        "build": build,
        "requirements": {key: value for key, value in requirements.items() if value},
        "tests": [_test(sample)],
        "about": {
            "summary": sample.about.summary,
            "homepage": sample.about.homepage,
            "license": sample.about.license,
            "license_file": "licenses/",
        },
    }


def _branches(
    values: Mapping[Cell, tuple[Any, ...]], show: Callable[[Any], Any], axes: tuple[str, ...] = ()
) -> list[Any]:
    """List items: one `if` per distinct value, or none where all cells agree."""
    distinct = list(dict.fromkeys(values.values()))
    if len(distinct) == 1:
        return [show(item) for item in distinct[0]]
    return [
        {
            "if": condition({cell: value == group for cell, value in values.items()}, axes),
            "then": [show(item) for item in group],
        }
        for group in distinct
        if group
    ]


def _sources(output: Output) -> list[Any]:
    pure = all(w.filename.endswith("-any.whl") for p in output.values() for w in p.sources)
    return _branches(
        {cell: package.sources for cell, package in output.items()},
        lambda wheel: {"path": f"../wheelhouse/{wheel.filename}", "sha256": wheel.sha256},
        ("jax_version",) if pure else PACKAGE_AXES,
    )


def _conditional_specs(specs: Mapping[Cell, Sequence[str]]) -> list[Any]:
    """What all cells share, what a platform's share, the system floors, then the rest."""

    def level(spec: str, cell: Cell) -> int:
        lacking = {other.platform for other in specs if spec not in specs[other]}
        if not lacking:
            return 0
        if cell.platform not in lacking and len(lacking) == len({c.platform for c in specs}) - 1:
            return 1
        return 2 if spec_name(spec).startswith("__") else 3

    return [
        item
        for wanted in range(4)
        for item in _branches(
            {
                cell: tuple(s for s in own if level(s, cell) == wanted)
                for cell, own in specs.items()
            },
            str,
        )
    ]


def _script(package: Package) -> str:
    layout = package.layout
    options = [
        *([["--install", package.wheel.project]] if package.wheel else []),
        *([["--licenses-from", package.license_wheel.project]] if package.license_wheel else []),
        *([["--rpath", layout.rpath]] if layout.rpath else []),
        *(["--make-package", folder] for folder in layout.make_packages),
        *(["--link", link.path, link.target] for link in layout.links),
    ]
    command = 'python "$RECIPE_DIR/staging.py" --prefix "$PREFIX" --site-packages "$SP_DIR"'
    return " \\\n  ".join([command, *map(shlex.join, options)]) + "\n"


def _test(package: Package) -> dict[str, Any]:
    if package.imports:
        return {"python": {"imports": list(package.imports), "pip_check": True}}
    record = f"lib/python*/site-packages/{_variable(package.name)}-*.dist-info/RECORD"
    return {"package_contents": {"files": [record]}}
