"""What `probe` found, and the sizes from which the device wins."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

Result = Literal["works", "wrong", "unsupported", "crashed"]
RESULTS: tuple[Result, ...] = ("works", "wrong", "unsupported", "crashed")
MARGIN = 0.9  # a smaller lead than this is within the noise of a timing


@dataclass(frozen=True)
class Entry:
    operation: str
    dtype: str
    result: Result
    detail: str = ""


@dataclass(frozen=True)
class Seconds:
    """Medians, but for `warm_up`: the first call, which compiles."""

    warm_up: float
    to_device: float
    dispatch: float
    synchronise: float
    compute: float  # dispatch and synchronise together
    from_device: float

    @property
    def with_transfer(self) -> float:
        return self.to_device + self.compute + self.from_device


@dataclass(frozen=True)
class Timing:
    workload: str
    elements: int
    on: Literal["cpu", "device"]
    result: Result
    detail: str = ""
    seconds: Seconds | None = None


@dataclass(frozen=True)
class Report:
    jax: str
    device: str
    kind: str
    operations: tuple[Entry, ...]
    timings: tuple[Timing, ...]

    @property
    def dtypes(self) -> list[str]:
        return list(dict.fromkeys(entry.dtype for entry in self.operations))

    @property
    def grid(self) -> dict[str, dict[str, Entry]]:
        rows: dict[str, dict[str, Entry]] = {}
        for entry in self.operations:
            rows.setdefault(entry.operation, {})[entry.dtype] = entry
        return rows

    @property
    def tally(self) -> dict[Result, int]:
        return {kind: sum(e.result == kind for e in self.operations) for kind in RESULTS}

    @property
    def workloads(self) -> list[str]:
        return list(dict.fromkeys(timing.workload for timing in self.timings))

    @property
    def compares(self) -> bool:
        return any(timing.on == "device" for timing in self.timings)

    @property
    def faulty(self) -> bool:
        results = {e.result for e in self.operations} | {t.result for t in self.timings}
        return bool(results & {"wrong", "crashed"})

    def series(self, workload: str, on: str) -> dict[int, Seconds]:
        ours = (t for t in self.timings if (t.workload, t.on) == (workload, on))
        return {timing.elements: timing.seconds for timing in ours if timing.seconds}

    def wins_from(self, workload: str, transfer: bool) -> int | None:
        """The size from which the device is ahead at every size that the CPU was timed at."""
        cpu, device = self.series(workload, "cpu"), self.series(workload, "device")
        smallest = None
        for size in sorted(cpu, reverse=True):
            if not (there := device.get(size)):
                break
            if (there.with_transfer if transfer else there.compute) > MARGIN * cpu[size].compute:
                break
            smallest = size
        return smallest

    def verdict(self, workload: str) -> str:
        if not self.compares:
            return "Only the CPU was timed: there is no other device to compare."
        if not (self.series(workload, "device") and self.series(workload, "cpu")):
            return "It did not run on both, so there is no comparison."
        resident, moved = (self.wins_from(workload, transfer) for transfer in (False, True))
        if not resident:
            return "There is no size from which the device wins."
        after = f"from {moved:,}" if moved else "at no size"
        return (
            f"The device wins from {resident:,} elements, and {after} if data moves there and back."
        )


def duration(seconds: float) -> str:
    unit, scale = (
        ("s", 1) if seconds >= 0.9995 else ("ms", 1e3) if seconds >= 9.995e-4 else ("us", 1e6)
    )
    return f"{seconds * scale:.3g} {unit}"
