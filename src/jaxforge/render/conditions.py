"""The shortest Jinja that tells one set of cells from the others."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from itertools import combinations
from typing import Any

from jaxforge.model import Cell

# Every one is a variant key or a context variable of the recipe.
AXES = ("target_platform", "accelerator", "py", "jax_version")
# What a package follows from. Named even where fewer would do, so that no line misleads.
PACKAGE_AXES = ("target_platform", "py", "jax_version")


def coordinates(cell: Cell, axes: tuple[str, ...] = AXES) -> tuple[str, ...]:
    values = (cell.platform, cell.accelerator, cell.python.tag, str(cell.jax))
    return values if axes is AXES else tuple(values[AXES.index(axis)] for axis in axes)


def deciding_axes(values: Mapping[Cell, Hashable], always: tuple[str, ...]) -> tuple[str, ...]:
    """`always`, and the fewest more axes that decide the value. A version is the likely cause."""
    preferred = ("target_platform", "accelerator", "jax_version", "py")
    points = [(coordinates(cell), value) for cell, value in values.items()]
    for count in range(len(AXES)):
        for more in combinations(preferred, count):
            axes = tuple(axis for axis in AXES if axis in always + more)
            places = [AXES.index(axis) for axis in axes]
            seen: dict[tuple[str, ...], Hashable] = {}
            if all(seen.setdefault(tuple([at[p] for p in places]), v) == v for at, v in points):
                return axes
    return AXES


def condition(holds: Mapping[Cell, bool], always: tuple[str, ...] = ()) -> str:
    """True for the cells that map to True, of which there are some, and not for the others."""
    axes = deciding_axes(holds, always)
    points = list(dict.fromkeys(coordinates(cell, axes) for cell in holds if holds[cell]))
    if len(axes) == 1 and len(points) > 1:
        return f"{axes[0]} in [" + ", ".join(f'"{value}"' for (value,) in points) + "]"
    clauses = [
        " and ".join(f'{axis} == "{value}"' for axis, value in zip(axes, point, strict=True))
        for point in points
    ]
    return " or ".join(f"({clause})" for clause in clauses) if len(clauses) > 1 else clauses[0]


def lookup(values: Mapping[Cell, str], always: tuple[str, ...], default: str) -> str:
    """An expression with one line per value. `default` serves cells that are not listed."""
    axes = deciding_axes(values, always)
    rows = {" ".join(coordinates(cell, axes)): value for cell, value in values.items()}
    lines = "".join(f'  "{key}": "{value}",\n' for key, value in rows.items())
    return "${{ {\n" + lines + "}[" + ' ~ " " ~ '.join(axes) + f'] | default("{default}") }}}}'


def branches(values: Mapping[Cell, list[Any]], always: tuple[str, ...] = ()) -> list[Any]:
    """A recipe's list: one `if` per distinct value, or none where all cells agree."""
    groups = {repr(value): value for value in values.values()}
    if len(groups) == 1:
        return next(iter(groups.values()))
    return [
        {
            "if": condition({cell: own == group for cell, own in values.items()}, always),
            "then": group,
        }
        for group in groups.values()
        if group
    ]
