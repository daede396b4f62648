"""Where things are kept between runs. Anything here can be deleted."""

from __future__ import annotations

import os
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from jaxforge.system import files


@dataclass(frozen=True)
class Cache:
    root: Path
    keep_scratch: bool = False

    @classmethod
    def default(cls, keep_scratch: bool = False) -> Cache:
        if moved := os.environ.get("JAXFORGE_CACHE"):
            return cls(Path(os.path.expanduser(moved)).resolve(), keep_scratch)
        from platformdirs import user_cache_path

        return cls(user_cache_path("jaxforge").resolve(), keep_scratch)

    def wheel(self, sha256: str) -> Path:
        """A source archive is kept the same way."""
        return self.root / "wheels" / f"{sha256}.whl"

    def holds(self, sha256: str) -> bool:
        return self.wheel(sha256).is_file() and files.sha256(self.wheel(sha256)) == sha256

    def compiled(self, key: str) -> Path:
        return self.root / "compiled" / key

    def forget_compiled(self, key: str | None) -> None:
        for folder in self.compiled("").glob(f"{key}*/") if key else ():
            with self.scratch() as bin:  # moved first, so that half of it is never taken for all
                folder.rename(bin / "old")

    def metadata(self, sha256: str) -> Path:
        return self.root / "metadata" / f"{sha256}.txt"

    def listing(self, key: str) -> Path:
        return self.root / "listings" / f"{key}.json"

    def tool(self, key: str) -> Path:
        return self.root / "tools" / key

    @property
    def conda(self) -> Path:
        """Repodata and unpacked packages, laid out as rattler expects."""
        return self.root / "conda"

    def scratch(self) -> AbstractContextManager[Path]:
        """On the cache's file system, so that environments are made of hard links."""
        return files.scratch(self.root / "scratch", self.keep_scratch)
