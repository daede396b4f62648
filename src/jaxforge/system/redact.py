"""Keeps credentials out of what is shown or stored."""

import re


def redact(text: str) -> str:
    """`text` without the passwords and channel tokens of any address in it."""
    return re.sub(r"/t/[^/\s]+/", "/t/***/", re.sub(r"(?<=://)[^/\s]*@", "", text))
