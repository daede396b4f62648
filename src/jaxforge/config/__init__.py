"""jaxforge.toml, read as people type it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from jaxforge.config import values
from jaxforge.config.document import Document, Float
from jaxforge.errors import UsageError, suggest
from jaxforge.model import Request
from jaxforge.rules import Rules

FILENAME = "jaxforge.toml"
FORMAT = 1

DEFAULTS: dict[str, Any] = {
    "format": FORMAT,
    "jax.version": "latest",
    "jax.route": "wheel",
    "matrix.python": ["3.9", "3.10", "3.11", "3.12"],
    "matrix.targets": ["linux-64/cpu", "linux-64/cuda12", "osx-arm64/cpu", "osx-arm64/metal"],
    "upstream.index": "",
    "conda.channels": ["conda-forge"],
    "verify.launcher": "",
    "channel.name": "ourchannel",
    "channel.location": "channel",
}

T = TypeVar("T")


@dataclass(frozen=True)
class Config:
    request: Request
    index: str | None
    conda_channels: tuple[str, ...]
    launcher: tuple[str, ...]
    channel_name: str
    channel_location: str
    document: Document


def load(root: Path, rules: Rules) -> Config:
    try:
        return parse((root / FILENAME).read_bytes(), root, rules)
    except FileNotFoundError:
        raise UsageError(
            f"{root} has no {FILENAME}. Run `jaxforge init .` there, or name a feedstock with -C."
        ) from None


def parse(data: bytes, root: Path, rules: Rules) -> Config:
    document = Document.parse(FILENAME, data)
    settings = DEFAULTS | _known_settings(document)

    def convert(key: str, raw: object, read: Callable[[str], T]) -> T:
        if isinstance(raw, bool) or not isinstance(raw, (str, int, Float)):
            raise document.error(key, f"{key} must be text in quotes, such as {_example(key)}.")
        try:
            return read(str(raw).strip())
        except values.Invalid as error:
            raise document.error(key, str(error), str(raw)) from None

    def one(key: str, read: Callable[[str], T]) -> T:
        raw = settings[key]
        return convert(key, raw[0] if isinstance(raw, list) and len(raw) == 1 else raw, read)

    def many(key: str, read: Callable[[str], T], commas: bool = False) -> tuple[T, ...]:
        raws = settings[key] if isinstance(settings[key], list) else [settings[key]]
        if commas:
            raws = [part for raw in raws for part in _split(raw)]
        if not raws:
            raise document.error(key, f"{key} is empty. List a value, such as {_example(key)}.")
        return tuple(dict.fromkeys(convert(key, raw, read) for raw in raws))

    one("format", partial(values.format_version, newest=FORMAT))
    return Config(
        request=Request(
            versions=many("jax.version", values.version),
            pythons=many("matrix.python", partial(values.python, known=rules.pythons), True),
            targets=many("matrix.targets", partial(values.target, known=rules.targets), True),
            route=one("jax.route", values.route),
        ),
        index=one("upstream.index", partial(values.index, root=root)),
        conda_channels=many("conda.channels", partial(values.conda_channel, root=root), True),
        launcher=one("verify.launcher", values.command),
        channel_name=one("channel.name", values.channel_name),
        channel_location=one("channel.location", str),
        document=document,
    )


def _split(raw: object) -> list[object]:
    if not isinstance(raw, str):
        return [raw]
    return [part for part in raw.split(",") if part.strip()]


def _example(key: str) -> str:
    default = DEFAULTS[key]
    return f'"{(default[-1] if isinstance(default, list) else default) or "..."}"'


def _known_settings(document: Document) -> dict[str, Any]:
    tables = {key.partition(".")[0] for key in DEFAULTS if "." in key}
    settings: dict[str, Any] = {}
    for name, content in document.data.items():
        if isinstance(content, dict) and name not in DEFAULTS:
            if name not in tables:
                raise document.error(name, f'unknown table "{name}". {suggest(name, tables)}')
            settings |= {f"{name}.{key}": value for key, value in content.items()}
        elif name in tables:
            raise document.error(name, f'"{name}" is a table. Write [{name}], with keys below it.')
        else:
            settings[name] = content
    for key in (key for key in settings if key not in DEFAULTS):
        table, _, leaf = key.rpartition(".")
        nearest = max(DEFAULTS, key=partial(values.key_likeness, key))
        home, _, near_leaf = nearest.rpartition(".")
        place = "" if home == table else f" under [{home}]" if home else " at the top"
        raise document.error(key, f'unknown key "{leaf}". Did you mean "{near_leaf}"{place}?')
    return settings
