"""Child processes with a time limit."""

from __future__ import annotations

import json
import math
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from jaxforge.errors import MissingToolError
from jaxforge.system import parallel

# PYTHONPATH would do as much, but the programs that the child starts would inherit it.
RUN_MODULE = (
    "import json, runpy, sys; sys.path[:] = json.loads(sys.argv.pop(1)); "
    "runpy.run_module(sys.argv.pop(1), run_name='__main__', alter_sys=True)"
)
# From here up, a status on Windows names an exception, as 0xC0000005 does an access violation.
WINDOWS_CRASH = 0xC0000000
# What Python's faulthandler prints on a crash or a hang.
CRASH_REPORT = re.compile(
    r"^(?P<heading>(?:Fatal Python error: (?:Segm|Abort|Bus|Illegal|Floating)|Timeout \(\d).*)"
    r"(?P<stacks>(?:\n(?:(?:  |Current thread|Thread 0x|Stack \(|Extension modules).*|$))*)",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Finished:
    failure: str | None  # how it ended, unless it exited with 0
    stdout: str
    stderr: str

    def explain(self, lines: int = 12) -> str:
        """Return what it last said it was doing, the end of its errors, and how it ended."""
        said = [line for line in self.stdout.splitlines() if line.strip()]
        stderr = CRASH_REPORT.sub(lambda report: _shortened(report, lines // 2), self.stderr)
        errors = [
            line
            for line in stderr.splitlines()
            if line.strip(" ^~") and "<frozen importlib" not in line
        ]
        tail = [*said[-1:], *errors[-lines:]] if errors else said[-lines:]
        return "\n".join([*tail, f"({self.failure})"])


def _shortened(report: re.Match[str], frames: int) -> str:
    """Return a crash report's heading and the innermost frames, which it lists first."""
    stack = report["stacks"].rpartition("\nCurrent thread")[2]
    return report["heading"] + "".join(re.findall(r"\n  File .*", stack)[:frames])


def own_module(name: str) -> list[str]:
    """Return the command that runs a module of jaxforge with this process's import path."""
    here, home = os.getcwd(), os.path.abspath(Path(__file__).parents[2])
    folders = [os.path.abspath(folder) for folder in sys.path]
    if here != home:
        # `python -m` puts the current folder first, where a user's file could shadow a library.
        folders.sort(key=lambda folder: folder == here)
    flags = {"-E": sys.flags.ignore_environment, "-s": sys.flags.no_user_site, "-P": True}
    options = [flag for flag, is_set in flags.items() if is_set]
    return [sys.executable, *options, "-c", RUN_MODULE, json.dumps(folders), name]


def run(
    command: Sequence[str | Path],
    *,
    cwd: Path,
    env: Mapping[str, str] | None = None,
    timeout: float | None = None,
) -> Finished:
    if sys.platform == "win32":
        # There, closing a pipe waits with no limit for whatever the child has left running.
        with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as errors:
            with started(command, cwd=cwd, env=env, stdout=out, stderr=errors) as child:
                failure = finish(child, timeout=timeout).failure
            return Finished(failure, _written(out), _written(errors))
    pipe = subprocess.PIPE
    with started(command, cwd=cwd, env=env, stdout=pipe, stderr=pipe) as child:
        return finish(child, timeout=timeout)


def _written(file: IO[bytes]) -> str:
    file.seek(0)
    return _text(file.read())


def _text(output: bytes | None) -> str:
    return (output or b"").decode(errors="replace").replace("\r\n", "\n")


@contextmanager
def started(command: Sequence[str | Path], **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    """Start a child that does not outlive the block. The options are Popen's."""
    try:
        child = subprocess.Popen(command, stdin=subprocess.DEVNULL, **options)
    except FileNotFoundError as error:
        raise MissingToolError(
            f"{command[0]} was not found. Install it, or give its full path."
        ) from error
    with child:
        try:
            yield child
        finally:
            child.kill()


def finish(child: subprocess.Popen[bytes], timeout: float | None = None) -> Finished:
    deadline = time.monotonic() + (math.inf if timeout is None else timeout)
    while True:
        try:
            stdout, stderr = child.communicate(timeout=0.2)
            break
        except subprocess.TimeoutExpired as error:
            parallel.checkpoint()
            if time.monotonic() > deadline:
                silent = f"no answer after {timeout:g} s"
                return Finished(silent, _text(error.stdout), _text(error.stderr))
    failure = f"exit status {child.returncode}" if child.returncode else None
    if child.returncode >= WINDOWS_CRASH:
        failure = f"crashed with status {child.returncode:#X}".replace("0X", "0x")
    if child.returncode < 0:
        failure = f"killed by signal {-child.returncode}: {signal.strsignal(-child.returncode)}"
    return Finished(failure, _text(stdout), _text(stderr))


def own_group() -> dict[str, Any]:
    """Return the options with which Popen starts a child that `kill_group` can end."""
    return {} if sys.platform == "win32" else {"process_group": 0}


def kill_group(pid: int) -> None:
    """Kill a child that was started with `own_group`, and all that it started."""
    if sys.platform == "win32":
        command = ["taskkill", "/f", "/t", "/pid", str(pid)]
        subprocess.run(command, capture_output=True, check=False)
    else:
        os.killpg(pid, signal.SIGKILL)


def for_tool(prefix: Path, home: Path) -> dict[str, str]:
    """Return the variables for a provisioned program.

    It keeps the user's network settings, and gets none of those for conda or Python.
    """
    foreign = ("CONDA", "MAMBA", "PYTHON", "PIP_", "GIT_", "XDG_", "LD_", "VIRTUAL_ENV")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(foreign)}
    if "SSL_CERT_FILE" in kept:
        kept.setdefault("REQUESTS_CA_BUNDLE", kept["SSL_CERT_FILE"])
    path = f"{prefix / 'bin'}{os.pathsep}{kept.get('PATH', os.defpath)}"
    return kept | {"PATH": path, "HOME": str(home), "PYTHONNOUSERSITE": "1"}


def scrubbed(prefix: Path, home: Path) -> dict[str, str]:
    """Return all the variables that a check gets. Nothing of the user's can make it pass."""
    if sys.platform == "win32":
        system = os.environ["SYSTEMROOT"]
        folders = (prefix, prefix / "Library/bin", prefix / "Scripts", Path(system, "System32"))
        return {
            "PATH": os.pathsep.join(map(str, folders)),
            "SYSTEMROOT": system,
            **dict.fromkeys(("USERPROFILE", "TEMP", "TMP"), str(home)),
        }
    return {
        "PATH": f"{prefix / 'bin'}:/usr/bin:/bin",
        "HOME": str(home),
        "TMPDIR": str(home),
        "LC_ALL": "C.UTF-8",
    }
