"""JAX is missing, is installed twice, or has lost files."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import PurePath

from jaxforge.diagnose import Diagnosis
from jaxforge.diagnose.doctor.case import Case, finding
from jaxforge.diagnose.doctor.repair import chain, is_on, without
from jaxforge.diagnose.facts import Damage, Distribution, is_jax

SHOWN = 8


def judge(case: Case) -> Iterator[Diagnosis]:
    environment = case.environment
    found = list(_overlaid(case))
    yield from found or _shadowed(case)
    if not found:
        yield from _damaged(case)
    if not ("jax" in environment.origins or environment.get("jax") or "jax" in environment.conda):
        yield finding(
            "jax-missing",
            "jax is not installed in this environment.",
            [f"{environment.python} finds no module jax"],
            case.repair.install({"jax": ""}, keep=()),
            advice="If you meant another environment, activate it or pass --prefix. Otherwise:",
        )


def _files(damage: Damage | None) -> list[str]:
    lines = []
    groups = [("hash differs", damage.changed), ("missing", damage.missing)] if damage else []
    for what, names in groups:
        binaries_first = sorted(names, key=lambda name: (".so" not in name, name))
        lines += [f"{what}: {name}" for name in binaries_first[:SHOWN]]
        lines += [f"{what}: {len(names) - SHOWN} more files"] if len(names) > SHOWN else []
    return lines


def _overlaid(case: Case) -> Iterator[Diagnosis]:
    """Two installs in one folder."""
    environment, repair = case.environment, case.repair
    together: dict[tuple[str, str], list[Distribution]] = {}
    for each in environment.distributions:
        if is_jax(each.name):
            together.setdefault((each.name, each.site), []).append(each)

    for (name, site), copies in together.items():
        owner = repair.owner(name) if PurePath(site).is_relative_to(environment.prefix) else None
        if owner:
            damage = next(
                (d for d in environment.damage if d.conda and d.package == owner.name), None
            )
            foreign = [
                each
                for each in copies
                if PurePath(each.path).name not in owner.distributions
                or (damage and each.installer != "conda")
            ]
            if foreign:
                other = foreign[0]
                yield finding(
                    "overlaid",
                    f"{name} {other.version} from {other.installer or 'another installer'} and "
                    f"conda's {name} {owner.version} are installed over each other.",
                    [f"conda lists {owner.name} {owner.version} {owner.build}", *_files(damage)],
                    # Each run of an uninstaller takes one copy, and it is not said which.
                    chain(*(repair.uninstall(other) for _ in copies), repair.restore(owner)),
                )
        elif len(copies) > 1:
            jax = environment.get("jax")
            kept = next((c for c in copies if jax and c.version == jax.version), copies[-1])
            yield finding(
                "overlaid",
                f"{name} {' and '.join(c.version for c in copies)} are installed over each other.",
                [each.path for each in copies],
                chain(
                    *map(repair.uninstall, copies),
                    repair.pip("install", "--no-deps", f"{name}=={kept.version}"),
                ),
            )


def _shadowed(case: Case) -> Iterator[Diagnosis]:
    """Python finds another copy before the environment's own."""
    environment = case.environment
    search_path = case.host.variables.get("PYTHONPATH", "")
    seen = set()
    for name, origin in environment.origins.items():
        inside = (d for d in environment.distributions if d.name == name)
        own = next((d for d in inside if PurePath(d.path).is_relative_to(environment.prefix)), None)
        file = PurePath(origin)
        folder = file.parents[1] if file.stem == "__init__" else file.parent
        if not own or folder.is_relative_to(environment.prefix) or folder in seen:
            continue
        seen.add(folder)
        if is_on(search_path, folder):
            command = without("PYTHONPATH", search_path, [str(folder)])
        elif folder.name == "site-packages" and environment.get(name) != own:
            command = "export PYTHONNOUSERSITE=1"
        else:
            continue  # an editable install
        yield finding(
            "shadowed",
            f"Python imports {name} from {folder}, and not the environment's {own.version}.",
            [f"imported: {origin}", f"hidden: {own.path}"],
            command,
        )


def _damaged(case: Case) -> Iterator[Diagnosis]:
    environment, repair = case.environment, case.repair
    for damage in environment.damage:
        # People patch files on purpose. That is a fault only if JAX then fails.
        if not (damage.missing or case.facts.trial.failure):
            continue
        command = (
            repair.restore(environment.conda[damage.package])
            if damage.conda
            else repair.reinstall(damage.package)
        )
        cause = f"Files of {damage.package} have changed or gone since it was installed."
        yield finding("files-damaged", cause, _files(damage), command)
