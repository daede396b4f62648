"""A small disk, and a user who is not root, from Linux's user namespaces."""

import contextlib
import os
import shutil
import subprocess
from pathlib import Path

import pytest

MOUNT = """
mount -t tmpfs none "$1" && mkdir "$1/scratch" && mount --bind "$1/scratch" "$2" &&
echo mounted && exec cat
"""


def not_root():
    """A prefix for commands. The user still owns the files, and permissions now bind it."""
    prefix = ["unshare", "--map-user=1000", "--map-group=1000"] if os.getuid() == 0 else []
    if prefix and not (shutil.which("unshare") and subprocess.call([*prefix, "true"]) == 0):
        pytest.skip("not run: this host gives no user namespace")
    return prefix


class Disk:
    def __init__(self, pid, folder):
        # Commands see the disk behind this prefix, and the test sees it at `outside`.
        self.prefix = ["nsenter", "-t", str(pid), "-U", "-m", "--preserve-credentials"]
        self.outside = Path(f"/proc/{pid}/root{folder}")
        self._folder = folder

    def leave(self, free):
        """Shrinks it to what it holds and `free` bytes more. None gives it ample room."""
        usage = shutil.disk_usage(self.outside)
        size = "4g" if free is None else usage.used + free
        remount = ["mount", "-o", f"remount,size={size}", "--options-mode=ignore", self._folder]
        subprocess.run([*self.prefix, *remount], check=True)


@contextlib.contextmanager
def small_disk(folder, scratch):
    """One file system over `folder` and over a cache's `scratch`, which no other process sees."""
    if not (shutil.which("unshare") and shutil.which("nsenter")):
        pytest.skip("not run: needs unshare and nsenter")
    for path in (folder, scratch):
        path.mkdir(parents=True, exist_ok=True)
    command = ["unshare", "-rm", "sh", "-c", MOUNT, "sh", folder, scratch]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if holder.stdout.readline() != b"mounted\n":
            pytest.skip("not run: this host lets no user mount a tmpfs")
        yield Disk(holder.pid, folder)
