"""Child processes with a time limit."""

from __future__ import annotations

import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from jaxforge.errors import MissingToolError


@dataclass(frozen=True)
class Outcome:
    failure: str | None  # how it ended, unless it exited with 0
    stdout: str
    stderr: str

    def explain(self, lines: int = 12) -> str:
        """The last thing that it said it was doing, the end of its errors, and how it ended."""
        said = [line for line in self.stdout.splitlines() if line.strip()]
        errors = [
            line
            for line in self.stderr.splitlines()
            if line.strip(" ^~") and "<frozen importlib" not in line
        ]
        tail = [*said[-1:], *errors[-lines:]] if errors else said[-lines:]
        return "\n".join([*tail, f"({self.failure})"])


def run(
    command: Sequence[str | Path],
    *,
    cwd: Path,
    env: Mapping[str, str] | None = None,
    timeout: float | None = None,
) -> Outcome:
    def text(output: bytes | None) -> str:
        return (output or b"").decode(errors="replace")

    try:
        done = subprocess.run(
            command,
            cwd=cwd,
            env=env,
            timeout=timeout,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=False,
        )
    except subprocess.TimeoutExpired as error:
        return Outcome(f"no answer after {timeout:g} s", text(error.stdout), text(error.stderr))
    except FileNotFoundError as error:
        raise MissingToolError(
            f"{command[0]} was not found. Install it, or give its full path."
        ) from error
    failure = f"exit status {done.returncode}" if done.returncode else None
    if done.returncode < 0:
        failure = f"killed by signal {-done.returncode}: {signal.strsignal(-done.returncode)}"
    return Outcome(failure, text(done.stdout), text(done.stderr))


def for_tool(prefix: Path, home: Path) -> dict[str, str]:
    """For a provisioned program: the user's network settings, and none for conda or Python."""
    foreign = ("CONDA", "MAMBA", "PYTHON", "PIP_", "GIT_", "XDG_", "LD_", "VIRTUAL_ENV")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(foreign)}
    if "SSL_CERT_FILE" in kept:
        kept.setdefault("REQUESTS_CA_BUNDLE", kept["SSL_CERT_FILE"])
    path = f"{prefix / 'bin'}{os.pathsep}{kept.get('PATH', os.defpath)}"
    return kept | {"PATH": path, "HOME": str(home), "PYTHONNOUSERSITE": "1"}


def scrubbed(prefix: Path, home: Path) -> dict[str, str]:
    """All the variables that a check gets. Nothing of the user's can make it pass."""
    return {
        "PATH": f"{prefix / 'bin'}:/usr/bin:/bin",
        "HOME": str(home),
        "TMPDIR": str(home),
        "LC_ALL": "C.UTF-8",
    }
