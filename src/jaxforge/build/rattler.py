"""The reference builder: a whole rattler-build run, with its default settings.

It holds the GIL, logs to the terminal and can crash at exit, so it gets a process of its own.
"""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import rattler_build

from jaxforge.build.evaluate import Output, variants
from jaxforge.system import files, process

if TYPE_CHECKING:
    from jaxforge.system.conda import Conda


class RattlerBuilder:
    def __init__(self, conda: Conda) -> None:
        self._conda = conda

    def build(self, output: Output, work: Path) -> Path:
        from jaxforge.build.failures import classify

        cache = self._conda.cache.conda
        # The channels may hold credentials, so they stay off the command line.
        variables = os.environ | {
            "RATTLER_CACHE_DIR": str(cache),
            "JAXFORGE_CHANNELS": " ".join(channel.base_url for channel in self._conda.channels),
        }
        arguments = (output.recipe, output.variant_file, output.dist)
        command = [sys.executable, "-I", "-m", __name__, *map(str, arguments)]
        # Builds that share a cold package cache fail now and then.
        with files.locked(cache / "rattler-build.lock"):
            outcome = process.run(command, cwd=work, env=variables)
        if outcome.failure:
            raise classify(f"rattler-build, building {output.dist},", outcome)
        return work / "out" / output.platform / f"{output.dist}.conda"


def _run(recipe: str, variant_file: str, dist: str) -> int:
    try:
        variants(Path(recipe), Path(variant_file))[dist].run_build(
            output_dir=Path("out").resolve(), channels=os.environ["JAXFORGE_CHANNELS"].split()
        )
    except rattler_build.RattlerBuildError as error:
        sys.stderr.write("\n".join([*getattr(error, "log", []), str(error), ""]))
        sys.stderr.flush()
        return 1
    return 0


if __name__ == "__main__":
    os._exit(_run(*sys.argv[1:]))
