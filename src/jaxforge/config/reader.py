"""Settings by dotted key, read with errors that name their line."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from jaxforge.config.document import Document, Float
from jaxforge.config.values import Invalid

T = TypeVar("T")


@dataclass(frozen=True)
class Reader:
    document: Document
    settings: dict[str, Any]

    def below(self, table: str) -> list[str]:
        prefix = f"{table}."
        return [key.removeprefix(prefix) for key in self.settings if key.startswith(prefix)]

    def one(self, key: str, read: Callable[[str], T]) -> T:
        raw = self.settings[key]
        return self._convert(key, raw[0] if isinstance(raw, list) and len(raw) == 1 else raw, read)

    def maybe(self, key: str, read: Callable[[str], T]) -> T | None:
        return None if self.settings[key] == "" else self.one(key, read)

    def flag(self, key: str) -> bool:
        word = str(self.settings[key]).strip().lower()
        if word not in ("true", "false", "yes", "no", "on", "off", "1", "0"):
            raise self.document.error(key, f"{key} must be true or false.")
        return word in ("true", "yes", "on", "1")

    def many(
        self,
        key: str,
        read: Callable[[str], T],
        *,
        commas: bool = False,
        optional: bool = False,
        unique: bool = True,
    ) -> tuple[T, ...]:
        """A single value stands for a list of one."""
        raws = self.settings[key] if isinstance(self.settings[key], list) else [self.settings[key]]
        if commas:
            raws = [
                part for raw in raws for part in (raw.split(",") if isinstance(raw, str) else [raw])
            ]
        raws = [raw for raw in raws if not isinstance(raw, str) or raw.strip()]
        if not raws and not optional:
            raise self.document.error(key, f"{key} is empty. List a value, or remove the line.")
        found = [self._convert(key, raw, read) for raw in raws]
        return tuple(dict.fromkeys(found) if unique else found)

    def _convert(self, key: str, raw: object, read: Callable[[str], T]) -> T:
        if isinstance(raw, bool) or not isinstance(raw, (str, int, Float)):
            raise self.document.error(key, f"{key} must be text. Put one value in quotes.")
        try:
            return read(str(raw).strip())
        except Invalid as error:
            raise self.document.error(key, str(error), str(raw)) from None
