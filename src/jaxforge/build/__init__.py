"""Builders. Each builds one output of the rendered recipe, and all give the same package."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from jaxforge.errors import UsageError, suggest

if TYPE_CHECKING:
    from jaxforge.build.evaluate import Output
    from jaxforge.system.conda import Conda

BUILDERS = ("fast", "rattler-build")


class Builder(Protocol):
    def build(self, output: Output, work: Path) -> Path:
        """Returns the package file, somewhere under the empty folder `work`."""


def require_known(name: str) -> None:
    if name not in BUILDERS:
        raise UsageError(f'unknown builder "{name}". {suggest(name, BUILDERS)}')


def builder(name: str, conda: Conda) -> Builder:
    from jaxforge.build.fast import FastBuilder
    from jaxforge.build.rattler import RattlerBuilder

    require_known(name)
    return FastBuilder(conda) if name == "fast" else RattlerBuilder(conda)
