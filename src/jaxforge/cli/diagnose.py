"""`doctor`, `explain` and `probe`."""

from __future__ import annotations

from jaxforge.cli.command import Verbs


def register(verbs: Verbs) -> None:
    pass
