"""From a log to its known failures, in one pass and in constant memory."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import TextIO

from jaxforge.diagnose import Diagnosis, failures, logs
from jaxforge.diagnose.failures import Failure, Message
from jaxforge.diagnose.logs import Block
from jaxforge.system.redact import redact

LEVELS = ("cause", "symptom", "warning")
SEAM = 256  # a match this near the end of a block may be cut short; the next block has it whole


def explain(log: TextIO, block_size: int = logs.BLOCK) -> list[Diagnosis]:
    """Causes in the order of the log, then symptoms that no cause accounts for, then warnings."""
    pending = [(row, [Message(text) for text in row.messages]) for row in failures.load()]
    found: dict[str, tuple[Failure, Diagnosis]] = {}
    for block in logs.blocks(log, block_size):
        for row, messages in pending:
            if row.id not in found and (diagnosis := _find(row, messages, block)):
                found[row.id] = row, diagnosis

    causes = {row.topic for row, _ in found.values() if row.level == "cause"}
    kept = [pair for pair in found.values() if not {*causes, *found} & set(pair[0].follows)]
    kept.sort(key=lambda pair: (LEVELS.index(pair[0].level), pair[1].line))
    return [diagnosis for _, diagnosis in kept]


def _find(row: Failure, messages: Iterable[Message], block: Block) -> Diagnosis | None:
    for message in messages:
        if not all(words in block.squeezed for words in message.literals):
            continue
        if not (match := message.pattern.search(block.squeezed)):
            continue
        match = _within_a_line(match, block) or match
        start, end = block.span(*match.span())
        if not block.last and end > len(block.text) - SEAM:
            continue
        values = row.defaults | {name: _value(match, name, block) for name in match.groupdict()}
        return Diagnosis(
            row.id,
            redact(row.cause.format_map(values)),
            redact(row.fix.format_map(values)),
            error=row.level != "warning",
            evidence=tuple(map(redact, block.excerpt(start, end))),
            line=block.line(start),
            sources=row.sources,
        )
    return None


def _within_a_line(match: re.Match[bytes], block: Block) -> re.Match[bytes] | None:
    """The same match, ending on its first line that can: the next may begin with digits."""
    start, end = block.span(*match.span())
    for line_break in re.finditer(rb"[\r\n]+", block.text[start:end]):
        length = len(logs.squeeze(block.text[start : start + line_break.start()]))
        if shorter := match.re.match(block.squeezed, match.start(), match.start() + length):
            return shorter
    return None


def _value(match: re.Match[bytes], name: str, block: Block) -> str:
    """As the log spells it."""
    start, end = block.span(*match.span(name))
    lines = block.quote(start, end).decode(errors="replace").splitlines()
    return "".join(filter(str.isprintable, "".join(line.strip(" |\u2502") for line in lines)))
