"""The feedstock's generated files, as a function of the lock."""

from __future__ import annotations

from pathlib import Path

from jaxforge import records
from jaxforge.model import Cell, Lock
from jaxforge.render.recipe import dump, recipe
from jaxforge.system import files

RECIPE = "recipe/recipe.yaml"
HEADER = "# Rendered by `jaxforge render`. To change it, edit jaxforge.toml.\n"


def variant_path(cell: Cell) -> str:
    return f".ci_support/{cell.id}.yaml"


def render(lock: Lock, staging_script: bytes) -> dict[str, bytes]:
    """Contents by path. The recipe is last, so a current one shows that all were written."""
    cells = [cell for cell in lock.cells if not cell.gap]
    texts = {variant_path(cell): HEADER + _variant(cell) for cell in cells}
    texts["conda-forge.yml"] = HEADER + _smithy_settings(cells)
    rendered = {path: text.encode() for path, text in texts.items()}
    if cells:
        rendered["recipe/staging.py"] = staging_script
        rendered[RECIPE] = f"{HEADER}{_stamp(lock)}\n{recipe(lock)}".encode()
    return rendered


def is_from(root: Path, lock: Lock) -> bool:
    """Whether the recipe was rendered from this lock, even if it was edited afterwards."""
    return (root / RECIPE).is_file() and _stamp(lock).encode() in (root / RECIPE).read_bytes()


def stale(root: Path, rendered: dict[str, bytes]) -> list[str]:
    """The files that are missing, differ, or are left over."""
    differing = [
        name
        for name, content in rendered.items()
        if not (root / name).is_file() or (root / name).read_bytes() != content
    ]
    return _leftovers(root, rendered) + differing


def write(root: Path, rendered: dict[str, bytes]) -> list[str]:
    """Returns the files that changed."""
    changed = stale(root, rendered)
    for name in changed:
        if name in rendered:
            files.write(root / name, rendered[name])
        else:
            (root / name).unlink()
    return changed


def _leftovers(root: Path, rendered: dict[str, bytes]) -> list[str]:
    """Only what we wrote: a file without our header is somebody's work."""
    found = sorted([*root.glob(".ci_support/*.yaml"), *root.glob(RECIPE)])
    ours = (path for path in found if path.read_bytes().startswith(HEADER.encode()))
    return [name for path in ours if (name := path.relative_to(root).as_posix()) not in rendered]


def _stamp(lock: Lock) -> str:
    return f"# Lock: {records.digest(lock)[:12]}\n"


def _variant(cell: Cell) -> str:
    # conda-forge changed the build strings of its Pythons with 3.13.
    build = "*_cpython" if cell.python.minor < 13 else f"*_cp{cell.python.digits}"
    return dump(
        {
            "accelerator": [cell.accelerator],
            "jax_version": [str(cell.jax)],
            "python": [f"{cell.python}.* {build}"],
            "target_platform": [cell.platform],
        }
    )


def _smithy_settings(cells: list[Cell]) -> str:
    platforms = sorted({cell.platform.replace("-", "_") for cell in cells})
    return "# Without a build id, conda-smithy asks Azure for one.\n" + dump(
        {
            "azure": {"build_id": 1},
            "conda_build_tool": "rattler-build",
            "conda_build": {"pkg_format": "2"},
            "provider": dict.fromkeys(platforms, "default"),
        }
    )
