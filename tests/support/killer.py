"""Runs jaxforge, and kills its process group just after its Nth step that changes something.

Usage: killer.py N DELAY ARGUMENT... With N = 0 it prints the number of steps instead.
"""

import itertools
import os
import signal
import sys
import threading

from jaxforge.cli.main import main
from jaxforge.cli.process import finish

STEPS = ("os.rename", "os.link", "os.mkdir", "shutil.rmtree", "subprocess.Popen", "socket.connect")
fatal, delay, steps = int(sys.argv[1]), float(sys.argv[2]), itertools.count(1)


def die():
    os.killpg(0, signal.SIGKILL)


def watch(event, arguments):
    writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
    if (writes or event in STEPS) and next(steps) == fatal:
        # A delay lands it inside a write, a child process or rattler.
        threading.Timer(delay, die).start() if delay else die()


def command():
    code = main(sys.argv[3:])
    if fatal:
        die()
    print(next(steps) - 1)
    return code


os.setsid()
sys.dont_write_bytecode = True
sys.addaudithook(watch)
finish(command)
