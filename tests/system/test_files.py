import subprocess
import sys

import pytest

from jaxforge.system import files, process
from jaxforge.system.redact import redact


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    files.write(tmp_path / "a", "old")
    with pytest.raises(KeyboardInterrupt), files.replacing(tmp_path / "a") as partial:
        partial.write_text("ne")
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_dead_processs_scratch_is_swept_and_a_live_ones_is_not(tmp_path):
    program = (
        "import os, pathlib, sys; from jaxforge.system.files import scratch\n"
        "with scratch(pathlib.Path(sys.argv[1])) as w: (w / 'dead').touch(); os._exit(0)"
    )
    with files.scratch(tmp_path) as live:
        subprocess.run([sys.executable, "-c", program, tmp_path], check=True)
        assert list(tmp_path.rglob("dead"))
        with files.scratch(tmp_path):
            assert live.is_dir()
            assert not list(tmp_path.rglob("dead"))


def test_a_hang_is_an_outcome(tmp_path):
    assert (
        process.run(["sleep", "60"], cwd=tmp_path, timeout=0.1).failure == "no answer after 0.1 s"
    )


def test_passwords_and_tokens_are_redacted():
    assert redact("at https://me:p@ss@h.test/t/tk-1/c now") == "at https://h.test/t/***/c now"
