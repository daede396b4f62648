"""Keeps credentials out of what is shown or stored."""

import re
from urllib.parse import urlsplit

PASSWORD = r"(?<=://)[^/\s]*@"
TOKEN = r"(https?://\S*?/t/)[^/\s]+"


def redact(text: str) -> str:
    """`text` without the passwords and channel tokens of any address in it."""
    return re.sub(TOKEN, r"\1***", re.sub(PASSWORD, "", text))


def blank(data: bytes) -> bytes:
    """The same with a NUL for each secret byte, so that it can still be cut at known offsets."""
    data = re.sub(PASSWORD.encode(), lambda found: b"@".rjust(len(found[0]), b"\0"), data)
    return re.sub(TOKEN.encode(), lambda found: found[1].ljust(len(found[0]), b"\0"), data)


ENCODE_FIX = "If it holds a password, percent-encode any / ? # or [ in that."


def is_well_formed(url: str) -> bool:
    """A password with a bare / or # is read as a port and a path, which `redact` cannot know."""
    try:
        parts = urlsplit(url)
        _ = parts.port
    except ValueError:
        return False
    return bool(parts.hostname) and not (
        ":" in parts.netloc and "@" in url.partition(parts.netloc)[2]
    )
