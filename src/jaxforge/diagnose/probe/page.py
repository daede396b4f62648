"""The report as one HTML file, with plots in SVG and nothing to download."""

from __future__ import annotations

import math
from dataclasses import dataclass
from pathlib import Path

import jinja2

from jaxforge.diagnose.probe.results import Report, duration

LEFT, RIGHT, TOP, BOTTOM = 64, 500, 14, 270
COUNTS = ("1", "10", "100", "1k", "10k", "100k", "1M", "10M", "100M", "1G")


@dataclass(frozen=True)
class Line:
    style: str
    label: str
    points: list[tuple[float, float, str]]


@dataclass(frozen=True)
class Plot:
    """Both axes are logarithmic. Ticks are positions with their labels."""

    lines: list[Line]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    crossover: float | None


def plot(report: Report, workload: str) -> Plot | None:
    cpu, device = (report.series(workload, on) for on in ("cpu", "device"))
    series = {
        ("cpu", "CPU"): {size: each.compute for size, each in cpu.items()},
        ("device", "Device"): {size: each.compute for size, each in device.items()},
        ("moved", "Device, with transfers"): {n: each.with_transfer for n, each in device.items()},
    }
    if not (points := [point for line in series.values() for point in line.items()]):
        return None
    across, up = (_decades(values) for values in zip(*points, strict=True))

    def x(size: float) -> float:
        return _place(size, across, LEFT, RIGHT)

    def y(seconds: float) -> float:
        return _place(seconds, up, BOTTOM, TOP)

    wins = report.wins_from(workload, transfer=False)
    return Plot(
        [
            Line(*name, [(x(n), y(s), f"{n:,} elements: {duration(s)}") for n, s in line.items()])
            for name, line in series.items()
            if line
        ],
        [(x(10**power), COUNTS[power]) for power in across if power < len(COUNTS)],
        [(y(10.0**power), duration(10.0**power)) for power in up],
        x(wins) if wins else None,
    )


def _decades(values: tuple[float, ...]) -> range:
    powers = [math.floor(math.log10(max(value, 1e-9))) for value in values]
    return range(min(powers), max(powers) + 2)


def _place(value: float, decades: range, start: float, end: float) -> float:
    share = (math.log10(max(value, 1e-9)) - decades[0]) / (decades[-1] - decades[0])
    return round(start + share * (end - start), 1)


def render(report: Report) -> str:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["duration"] = lambda seconds: duration(seconds).replace("us", "\u00b5s")
    return templates.get_template("page.html").render(
        report=report,
        plots={workload: plot(report, workload) for workload in report.workloads},
        box={"left": LEFT, "right": RIGHT, "top": TOP, "bottom": BOTTOM},
    )
