"""How a command ends: a message and an exit code, and no traceback."""

from __future__ import annotations

import argparse
import errno
import json
import os
import re
import signal
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn

from jaxforge.errors import JaxforgeError, UsageError, suggest


class Parser(argparse.ArgumentParser):
    def __init__(self, **kwargs: Any) -> None:
        # An abbreviation would stop working when a later release adds a flag.
        super().__init__(allow_abbrev=False, **kwargs)

    def error(self, message: str) -> NoReturn:
        if choice := re.search(r"invalid choice: '(.*)' \(choose from (.*)\)", message):
            valid = re.findall(r"[\w-]+", choice[2])
            raise UsageError(f'unknown command "{choice[1]}". {suggest(choice[1], valid)}')
        raise UsageError(f"{message}. See `{self.prog} --help`.")


def finish(command: Callable[[], int]) -> NoReturn:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    code = _outcome(command)
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
    # py-rattler's threads can crash the interpreter as it shuts down, which would lose the code.
    os._exit(code)


def _outcome(command: Callable[[], int]) -> int:
    try:
        return command()
    except SystemExit as stop:  # --help and --version
        return int(stop.code or 0)
    except BrokenPipeError:
        return 128 + signal.SIGPIPE
    except KeyboardInterrupt:
        code, message = 130, "interrupted. Run it again to carry on."
    except JaxforgeError as error:
        code, message = error.exit_code, str(error)
        _debug()
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        fix = "Free some space" if full else "Check that path and its permissions"
        code, message = 1, f"{error}. {fix}; JAXFORGE_CACHE moves the cache."
        _debug()
    except Exception:
        traceback.print_exc()
        code, message = 1, "this is a fault in jaxforge. Please report it, with the lines above."
    print(f"error: {message}", file=sys.stderr)
    if "--json" in sys.argv:
        print(json.dumps({"error": message, "exit_code": code}, indent=2))
    return code


def _debug() -> None:
    if "--debug" in sys.argv:
        traceback.print_exc()
