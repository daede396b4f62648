"""The default builder: the recipe's own script and rattler-build's packer, in this process.

It makes no build environment, copies no source and scans no binary, and it compresses at
zstd level 9, where the next levels cost several times the time for a percent of size.
"""

from __future__ import annotations

import os
import shlex
import shutil
import zipfile
from datetime import UTC, datetime
from pathlib import Path

import rattler_build
import yaml
from isal import isal_zlib

from jaxforge import staging
from jaxforge.build import Job, compile
from jaxforge.build.evaluate import Output, evaluate
from jaxforge.build.failures import BAD_WHEEL_FIX
from jaxforge.errors import BuildError, IntegrityError
from jaxforge.model import spec_name
from jaxforge.system import files
from jaxforge.system.conda import Conda

COMPRESSION_LEVEL = 9
# Each thread takes about 35 MB. The bytes are the same with any number.
MAX_THREADS = 4


class FastBuilder:
    def __init__(self, conda: Conda) -> None:
        self._conda = conda

    def build(self, job: Job, work: Path) -> Path:
        output = evaluate(job.recipe, job.variant_file)[job.package.dist]
        prefix, recipe = work / "prefix", work / "recipe"
        prefix.mkdir()
        recipe.mkdir()
        for source, sha256 in output.sources.items():
            if files.sha256(source) != sha256:
                raise IntegrityError(
                    f"{source} does not have its locked hash. Run `jaxforge fetch`."
                )
            (work / source.name).symlink_to(source)
        for wheel in (
            compile.wheels(output, job.compile_key, self._conda) if job.compile_key else ()
        ):
            (work / wheel.name).symlink_to(wheel)
        self._stage(output, work, prefix)

        (recipe / "recipe.yaml").write_text(yaml.safe_dump(output.document), encoding="utf-8")
        variant = {"python": [output.python_spec.partition(" ")[2]]}
        variant["target_platform"] = [output.platform]
        (recipe / "variant_config.yaml").write_text(yaml.safe_dump(variant), encoding="utf-8")
        shutil.copyfile(output.recipe.with_name("staging.py"), recipe / "staging.py")
        return _pack(output, work, prefix, recipe)

    def _stage(self, output: Output, work: Path, prefix: Path) -> None:
        variables = {"$PREFIX": prefix, "$SP_DIR": prefix / output.python.site_packages}
        words = shlex.split(output.document["build"]["script"].replace("\\\n", " "))
        arguments = [str(variables.get(word, word)) for word in words[2:]]
        for spec in output.document["requirements"]["build"]:
            tool = spec_name(spec)
            environment = self._conda.provision([output.python_spec if tool == "python" else spec])
            arguments += [f"--{tool}", str(environment / "bin" / tool)]
        try:
            staging.stage(staging.parse([*arguments, "--work", str(work)]), isal_zlib)
        except staging.BadWheel as error:
            raise IntegrityError(f"{error}. {BAD_WHEEL_FIX}") from error
        except staging.ToolFailed as error:
            raise BuildError(
                f"staging {output.dist} failed: {error}\n"
                f"Delete {self._conda.cache.tool('')} to have the tools installed again."
            ) from error


def _timestamp(output: Output, work: Path) -> datetime:
    """When upstream made the wheel: the same on every build, and later for a later release."""
    with zipfile.ZipFile(next(iter(output.sources), None) or max(work.glob("*.whl"))) as wheel:
        newest = max(member.date_time for member in wheel.infolist())
    try:
        return datetime(*newest, tzinfo=UTC)
    except ValueError:
        return datetime(1980, 1, 1, tzinfo=UTC)


def _pack(output: Output, work: Path, prefix: Path, recipe: Path) -> Path:
    document = output.document
    about, requirements = document["about"], document["requirements"]
    paths = sorted(path for path in prefix.rglob("*") if path.is_symlink() or path.is_file())
    try:
        return rattler_build.assemble_package(
            name=document["package"]["name"],
            version=document["package"]["version"],
            target_platform=output.platform,
            build_string=document["build"]["string"],
            build_number=document["build"]["number"],
            output_dir=work / "out",
            files=[rattler_build.FileEntry.from_paths(p, p.relative_to(prefix)) for p in paths],
            files_dir=None if paths else prefix,
            depends=requirements["run"],
            constrains=requirements.get("run_constraints"),
            homepage=about["homepage"],
            license=about["license"],
            summary=about["summary"],
            license_files=sorted((work / "licenses").iterdir()),
            recipe_dir=recipe,
            compression_level=COMPRESSION_LEVEL,
            compression_threads=min(os.cpu_count() or 1, MAX_THREADS),
            timestamp=_timestamp(output, work),
            detect_prefix=False,
        ).path
    except rattler_build.RattlerBuildError as error:
        raise BuildError(f"packing {output.dist} failed: {error}. Is the disk full?") from error
