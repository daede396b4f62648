"""`doctor`, `explain` and `probe`. None needs a feedstock."""

from __future__ import annotations

import io
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from jaxforge import rules
from jaxforge.errors import UsageError
from jaxforge.model import Finding
from jaxforge.progress import SILENT, Progress
from jaxforge.system import files

if TYPE_CHECKING:
    from jaxforge.diagnose import Diagnosis
    from jaxforge.diagnose.facts import Facts
    from jaxforge.diagnose.probe.results import Report

TIME_LIMIT = 60


@dataclass(frozen=True)
class Examination:
    facts: Facts
    findings: list[Diagnosis]


def doctor(prefix: Path | None = None, timeout: float = TIME_LIMIT) -> Examination:
    """With no `prefix`: the active environment, or else the Python on PATH."""
    from jaxforge.diagnose.doctor import judge
    from jaxforge.diagnose.gather import gather
    from jaxforge.diagnose.target import locate

    facts = gather(locate(prefix), rules.load(), timeout)
    return Examination(facts, judge(facts, rules.load()))


def explain_text(text: str) -> list[Finding]:
    """The known failures in a log, root cause first. Empty if it holds none."""
    from jaxforge.diagnose.explain import explain

    return [*explain(io.StringIO(text))]


def explain_stream(stream: io.BufferedReader, name: str = "the log") -> list[Diagnosis]:
    """The same for bytes in any of a log's usual encodings, gzipped or not."""
    import gzip
    import zlib

    from jaxforge.diagnose import explain, logs

    try:
        if stream.peek(2).startswith(b"\x1f\x8b"):
            stream = io.BufferedReader(gzip.GzipFile(fileobj=stream))
        if stream.peek(4).startswith((b"PK\x03\x04", b"\x28\xb5\x2f\xfd", b"\xfd7zX", b"BZh9")):
            raise UsageError(f"{name} is an archive. Unpack it, and give the log inside.")
        return explain.explain(logs.decode(stream))
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise UsageError(f"{name} is a damaged gzip file ({error}). Get it again.") from error


def explain_file(path: Path) -> list[Diagnosis]:
    try:
        with path.open("rb") as file:
            return explain_stream(file, str(path))
    except OSError as error:
        raise UsageError(
            f"cannot read {path}: {error.strerror}. Give a log file, or - for standard input."
        ) from error


def probe(
    prefix: Path | None = None,
    *,
    device: str | None = None,
    dtypes: Sequence[str] = (),
    max_elements: int | None = None,
    timeout: float = TIME_LIMIT,
    progress: Progress = SILENT,
) -> Report:
    """By default: JAX's own choice of device, every dtype, and sizes up to 8 million."""
    from jaxforge.diagnose.probe import LARGEST, probe
    from jaxforge.diagnose.target import locate

    largest = LARGEST if max_elements is None else max_elements
    return probe(locate(prefix), device, dtypes, largest, timeout, progress)


def page_path(path: Path) -> Path:
    """Where the page will go. It is tried first, so that a wrong path does not cost a whole run."""
    page = path if path.suffix in (".html", ".htm") and not path.is_dir() else path / "index.html"
    folder = next(parent for parent in page.absolute().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise UsageError(f"cannot write {page}: {folder} is not a folder that you can write to.")
    return page


def write_page(report: Report, path: Path) -> None:
    from jaxforge.diagnose.probe import page

    files.write(path, page.render(report))
