"""A log as people paste it, in blocks of bounded size.

A wrapped line may break anywhere, even inside a word, and editors change quotes and indents. So
messages are looked for in the *squeezed* text: printable ASCII with no spaces or quotes.
"""

from __future__ import annotations

import io
import json
import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TextIO

from jaxforge.system.redact import blank

BLOCK = 1 << 18
OVERLAP = 1 << 14  # of the block before, so that a message across the seam is whole in one
EXCERPT = 160
LONGEST_SECRET = 4096

IGNORED = bytes([*range(33), *b"'\"`\\|", *range(127, 256)])
# Terminal codes: raw, as `cat -v` and a browser show them, and as JSON escapes them.
COLOUR = [
    (start, re.compile(re.escape(start) + rb"(?:\[[0-9;?]{0,40}[A-Za-z]|\(B)"))
    for start in (b"\x1b", b"^[", "\u241b".encode(), rb"\u001b", rb"\x1b", rb"\033")
]
# What CI, containers, launchers, pytest and mail put before every line, wrapped ones included.
MARGIN = re.compile(
    rb"""\n(?:
        (?:[^\t\n]{1,80}\t[^\t\n]{1,80}\t)?
        \[?(?:\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d(?:[.,]\d{1,9})?(?:Z|[+-]\d\d:?\d\d)?\]?
        (?:\ std(?:out|err)\ [FP]|\ \d\d[OE])?\ ?
      | \#\d{1,3}\ \d{1,6}\.\d{1,3}[ ]
      | \[rank\d{1,5}\]:[ ]
      | \([\w ]{0,40}pid=\d{1,8}\)[ ]
      | E[ ]{3}
      | >[ ]
    ){1,4}""",
    re.VERBOSE,
)


def squeeze(text: bytes) -> bytes:
    return text.translate(None, IGNORED)


@dataclass(frozen=True)
class Block:
    text: bytes  # without colours and margins
    first_line: int
    last: bool

    @cached_property
    def squeezed(self) -> bytes:
        return squeeze(self.text).lower()

    def span(self, start: int, end: int) -> tuple[int, int]:
        """From a stretch of the squeezed text to the same in `text`."""

        def offset(position: int) -> int:
            ends = range(1, len(self.text) + 1)
            return bisect_right(ends, position, key=lambda end: len(squeeze(self.text[:end])))

        return offset(start), offset(end - 1) + 1

    def line(self, offset: int) -> int:
        return self.first_line + self.text.count(b"\n", 0, offset)

    def quote(self, start: int, end: int) -> bytes:
        """A stretch with no secret. Only the text around it shows that a cut one is a secret."""
        first, last = max(0, start - LONGEST_SECRET), end + LONGEST_SECRET
        # Where the text goes on out of sight, an unfinished address may be at its password.
        unseen = b"" if self.last and last >= len(self.text) else b"@"
        blanked = blank(self.text[first:last] + unseen)[: len(self.text) - first]
        return re.sub(rb"\0+", b"***", blanked[start - first : end - first])

    def excerpt(self, start: int, end: int) -> tuple[str, ...]:
        """The lines around a stretch, cut where they are long."""
        before = re.split(rb"[\r\n]", self.text[max(0, start - EXCERPT) : start])[-1]
        after = re.split(rb"[\r\n]", self.text[end : end + EXCERPT])[0]
        text = self.quote(start - len(before), end + len(after))
        lines = text.decode(errors="replace").splitlines()
        shown = ("".join(c if c.isprintable() else " " for c in line).strip() for line in lines)
        return tuple(filter(None, shown))


def decode(stream: io.BufferedReader) -> TextIO:
    """UTF-8, UTF-16 or UTF-32, with or without a mark. Messages are ASCII, so the rest is moot."""
    head = stream.peek(64)[:64]
    encoding = json.detect_encoding(head)
    if encoding.endswith(("-be", "-le")):
        # With no mark it is a guess from NULs, which also start a log that was truncated in use.
        sample = head.decode(encoding, errors="replace")
        if 2 * sum("\0" < character < "\x7f" for character in sample) <= len(sample):
            encoding = "utf-8"
    return io.TextIOWrapper(stream, encoding, errors="replace", newline="")


def blocks(log: TextIO, size: int = BLOCK) -> Iterator[Block]:
    carried, line = b"\n", 0
    following = log.read(size)
    while chunk := following:
        following = log.read(size)
        # PowerShell's >> appends UTF-16 to a file in any encoding.
        raw = carried + chunk.encode(errors="replace").replace(b"\0", b"")
        text = raw
        for start, code in COLOUR:
            if start in text:
                text = code.sub(b"", text)
        # A notebook or a JSON log writes a line break as two characters.
        yield Block(MARGIN.sub(b"\n", text).replace(rb"\n", b"\r"), line, not following)
        carried = raw[-OVERLAP:]
        line += raw.count(b"\n", 0, len(raw) - len(carried))
