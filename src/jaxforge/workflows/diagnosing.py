"""`doctor`, `explain` and `probe`. None needs a feedstock."""

from __future__ import annotations

import io

from jaxforge.model import Finding


def explain_text(text: str) -> list[Finding]:
    """The known failures in a log, root cause first. Empty if it holds none."""
    from jaxforge.diagnose.explain import explain

    return [*explain(io.StringIO(text))]
