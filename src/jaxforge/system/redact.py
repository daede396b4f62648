"""Keeps credentials out of what is shown or stored."""

import re
from urllib.parse import urlsplit


def redact(text: str) -> str:
    """`text` without the passwords and channel tokens of any address in it."""
    return re.sub(r"(https?://\S*?/t/)[^/\s]+", r"\1***", re.sub(r"(?<=://)[^/\s]*@", "", text))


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
