"""What is shown of a child process that failed."""

import sys

import pytest

from jaxforge.system import process

DEEP = """
import ctypes, faulthandler, threading, time, yaml
faulthandler.enable()
def idle(): time.sleep(60)
threading.Thread(target=idle, daemon=True).start()
def innermost(): {}
def outer(depth): outer(depth - 1) if depth else innermost()
outer(30)
"""


@pytest.mark.parametrize(
    ("fault", "heading"),
    [
        ("ctypes.string_at(0)", "Fatal Python error: Segmentation fault"),
        ("ctypes.CDLL(None).abort()", "Fatal Python error: Aborted"),
        ("faulthandler.dump_traceback_later(0.1, exit=True); time.sleep(60)", "Timeout (0:00:00"),
    ],
    ids=["segfault", "abort", "hang"],
)
def test_a_crash_shows_its_kind_and_where_it_happened(tmp_path, fault, heading):
    outcome = process.run([sys.executable, "-c", DEEP.format(fault)], cwd=tmp_path, timeout=60)
    assert outcome.explain(lines=1).startswith(heading)
    assert "in innermost" in outcome.explain()
    assert "Extension modules" not in outcome.explain()
    assert "in idle" not in outcome.explain() or heading.startswith("Timeout")


def test_an_exception_shows_its_last_lines(tmp_path):
    outcome = process.run([sys.executable, "-c", DEEP.format("1 / 0")], cwd=tmp_path, timeout=60)
    assert outcome.explain(lines=1) == "ZeroDivisionError: division by zero\n(exit status 1)"


def test_what_a_launcher_says_after_a_crash_is_kept(tmp_path):
    launcher = ["sh", "-c", '"$@"; echo task 0 failed >&2; exit 1', "sh"]
    command = [*launcher, sys.executable, "-c", DEEP.format("ctypes.string_at(0)")]
    said = process.run(command, cwd=tmp_path, timeout=60).explain()
    assert "in innermost" in said and said.endswith("task 0 failed\n(exit status 1)")
