"""Packs jaxlib for Python 3.12 with each builder, side by side, and prints the ratios.

Usage: python scripts/bench.py [--rounds N] [--json]. Exits 1 if a target is missed.
"""

from __future__ import annotations

import argparse
import json
import os
import runpy
import statistics
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CELL, OUTPUT = "linux_64_cpu_py312", "jaxlib-core"
BASELINE, OURS = "rattler-build", "fast"


@dataclass(frozen=True)
class Sample:
    seconds: float
    package_mb: float
    memory_mb: float


def pack(builder_name: str) -> None:
    """In a process of its own: from the recipe and the wheel to the package file."""
    from jaxforge import build
    from jaxforge.workflows.building import job_of
    from jaxforge.workflows.feedstock import Feedstock, select

    feedstock = Feedstock(ROOT)
    lock = feedstock.current_lock()
    (cell,) = select(lock.cells, [CELL])
    (package,) = (package for package in lock.packages_of(cell) if package.name == OUTPUT)
    builder = build.builder(builder_name, feedstock.conda)
    with feedstock.cache.scratch() as work:
        started = time.perf_counter()
        file = builder.build(job_of(feedstock, lock, cell, package), work)
        print(json.dumps([time.perf_counter() - started, file.stat().st_size / 1e6]), flush=True)
    os._exit(0)


def measure(builder_name: str) -> Sample:
    """Memory is the peak sum over the process and its children, or one process's own peak."""
    import psutil

    command = [sys.executable, __file__, "--pack", builder_name]
    child = psutil.Popen(command, stdout=subprocess.PIPE)
    peak = 0
    while (ended := os.wait4(child.pid, os.WNOHANG))[0] == 0:
        with suppress(psutil.Error):
            peak = max(peak, sum(p.memory_info().rss for p in [child, *child.children(True)]))
        time.sleep(0.1)
    if ended[1] or not child.stdout:
        sys.exit(f"error: {builder_name} failed")
    own_peak = ended[2].ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    seconds, package_mb = json.loads(child.stdout.read())
    return Sample(seconds, package_mb, max(peak, own_peak) / 1e6)


def compare(rounds: int) -> dict[str, Sample]:
    for verb in (["render", "--check"], ["fetch", "--only", CELL]):
        command = [sys.executable, "-m", "jaxforge", "-C", str(ROOT), *verb]
        if code := subprocess.run(command, stdout=sys.stderr, check=False).returncode:
            sys.exit(code)
    samples: dict[str, list[Sample]] = {BASELINE: [], OURS: []}
    for number in range(rounds + 1):
        for name, taken in samples.items():
            taken.append(measure(name))
            label = f"round {number}" if number else "warm-up"
            print(f"{label}: {name} {taken[-1].seconds:.1f} s", file=sys.stderr)
    return {
        name: Sample(
            statistics.median(sample.seconds for sample in taken[1:]),
            taken[-1].package_mb,
            max(sample.memory_mb for sample in taken[1:]),
        )
        for name, taken in samples.items()
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, choices=range(1, 21), metavar="N")
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--pack", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.pack:
        pack(args.pack)

    results = compare(args.rounds)
    baseline, ours = results[BASELINE], results[OURS]
    speed, size = baseline.seconds / ours.seconds, ours.package_mb / baseline.package_mb
    targets = {
        f"{speed:.2f} times faster (target: at least 4)": speed >= 4,
        f"{size - 1:+.2%} in size (target: at most +2%)": size <= 1.02,
        f"{ours.memory_mb:.0f} MB of memory (target: under 300)": ours.memory_mb < 300,
    }
    report = sys.stderr if args.json else sys.stdout
    for name, sample in results.items():
        figures = f"{sample.seconds:5.1f} s  {sample.package_mb:5.1f} MB"
        print(f"{name:14} {figures}  peak memory {sample.memory_mb:.0f} MB", file=report)
    for text, met in targets.items():
        print(f"{'met   ' if met else 'MISSED'} {text}", file=report)
    if args.json:
        builders = {name: asdict(sample) for name, sample in results.items()}
        print(json.dumps({"builders": builders, "speed_ratio": speed, "size_ratio": size}))
    return 0 if all(targets.values()) else 1


if __name__ == "__main__":
    runner = runpy.run_path(str(ROOT / "build-locally.py"))
    runner["set_up"](ROOT / "scripts" / "requirements.txt")
    if Path(sys.prefix).resolve() != runner["VENV"].resolve():
        os.execv(runner["PYTHON"], [str(runner["PYTHON"]), __file__, *sys.argv[1:]])
    sys.exit(main())
