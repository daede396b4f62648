"""The [source] table."""

from __future__ import annotations

import re
from collections.abc import Callable
from pathlib import PurePosixPath
from typing import Any

from jaxforge.config import values
from jaxforge.config.reader import Reader
from jaxforge.config.values import Invalid
from jaxforge.errors import suggest
from jaxforge.model.source import SourceSettings, SourceSite

CPU_FEATURES = ("release", "native", "default")


def _matching(pattern: str, example: str) -> Callable[[str], str]:
    def read(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise Invalid(f'cannot use "{text}". Write {example}.')
        return text

    return read


def _compiler(text: str) -> str:
    if match := re.fullmatch(r"(clang|gcc)[ =_-]*(\d+(?:\.\d+)*)?", text.lower()):
        return " ".join(filter(None, match.groups()))
    return _matching(r"/[^\n]+", '"clang 18", "gcc 12", or the full path of one')(text)


def _cpu_features(text: str) -> str:
    if text.lower() not in CPU_FEATURES:
        raise Invalid(f'unknown cpu_features "{text}". {suggest(text, CPU_FEATURES)}')
    return text.lower()


def _remote_cache(text: str) -> str:
    if "@" in text:
        raise Invalid("this address is written into the recipe. Move its password to .netrc.")
    return _matching(r"(https?|grpcs?)://\S+", "an http or grpc address")(text)


def _own_file(text: str) -> str:
    _matching(r"[\w.+-]+", "a file name of letters, digits and . _ + -")(PurePosixPath(text).name)
    return text


_version = _matching(r"\d+(\.\d+)*", 'a version such as "12.6.0"')
_sha256 = _matching(r"[0-9a-f]{64}", "the 64 digits of a sha256, in lower case")
_folder = _matching(r"/[^\n]*", "a full path")
# Builders change $HOME, so a ~ would mean another folder.
_cache_folder = _matching(r"[^~\n][^\n]*", "a full path, or one from the feedstock, with no ~")
_line = _matching(r"[^\n]+", "one line")

SINGLE: dict[str, Callable[[str], str]] = {
    "archive": _line,
    "sha256": _sha256,
    "xla_archive": _line,
    "xla_commit": _matching(r"[0-9a-f]{40}", "the 40 digits of a commit"),
    "xla_sha256": _sha256,
    "bazel": _version,
    "bazelrc": _own_file,
    "compiler": _compiler,
    "cpu_features": _cpu_features,
    "glibc": _version,
    "cuda_version": _version,
    "cudnn_version": _version,
    "cuda_path": _folder,
    "cudnn_path": _folder,
    "nccl_path": _folder,
}
# With whether a comma separates values.
LISTS: dict[str, tuple[Callable[[str], str], bool]] = {
    "compute_capabilities": (_matching(r"\d+\.\d|(sm|compute)_\d+a?", '"8.0" or "sm_80"'), True),
    "system_libraries": (_matching(r"[\w-]+", 'a name such as "zlib"'), True),
    "patches": (_own_file, True),
    "bazel_options": (_matching(r"--[^\n]+", 'an option such as "--jobs=8"'), False),
    "build_dependencies": (values.conda_spec, False),
    "run_dependencies": (values.conda_spec, False),
}
SITE: dict[str, Callable[[str], Any]] = {
    "distdir": _cache_folder,
    "repository_cache": _cache_folder,
    "disk_cache": _cache_folder,
    "remote_cache": _remote_cache,
    "min_memory_gb": values.whole_number,
    "min_disk_gb": values.whole_number,
}
DEFAULTS = {f"source.{key}": "" for key in (*SINGLE, *LISTS, *SITE)}


def _given(reader: Reader, keys: dict[str, Callable[[str], Any]]) -> dict[str, Any]:
    found = {key: reader.maybe(f"source.{key}", read) for key, read in keys.items()}
    return {key: value for key, value in found.items() if value is not None}


def settings(reader: Reader) -> SourceSettings:
    lists: dict[str, Any] = {
        key: reader.many(f"source.{key}", read, commas=commas, optional=True, unique=commas)
        for key, (read, commas) in LISTS.items()
    }
    found = SourceSettings(**_given(reader, SINGLE), **lists)
    names = [PurePosixPath(path).name for path in found.own_files]
    if len(set(names)) < len(names):
        raise reader.document.error(
            "source.patches", "two of these files have one name. Rename one."
        )
    return found


def site(reader: Reader) -> SourceSite:
    return SourceSite(**_given(reader, SITE))
