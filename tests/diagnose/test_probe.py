import re

import pytest

from jaxforge.diagnose.probe import LARGEST, page, sizes
from jaxforge.diagnose.probe.results import Entry, Report, Seconds, Timing


def race(device, transfer=0.0):
    """The CPU takes one second at every size."""

    def timing(size, on, seconds):
        if seconds is None:
            return Timing("matmul", size, on, "crashed")
        return Timing("matmul", size, on, "works", "", Seconds(9, transfer, 0, seconds, seconds, 0))

    timings = [
        timing(4**power, on, seconds)
        for power, time in enumerate(device, 1)
        for on, seconds in (("cpu", 1), ("device", time))
    ]
    entry = Entry("add", "float32", "unsupported", "<script>")
    return Report("0.5.0", "gpu:0", "T4 <b>", (entry,), tuple(timings))


def test_sizes_run_from_4_to_8_million():
    assert sizes(LARGEST) == [*(4**power for power in range(1, 12)), 8_388_608]
    assert sizes(4) == [4]


@pytest.mark.parametrize(
    ("device", "size"),
    [
        ([3, 2, 0.5, 0.1], 64),
        ([0.5, 2, 0.5, 0.1], 64),  # an early lead that does not last
        ([0.5, 0.5, 0.5, 2], None),
        ([0.97, 0.97], None),  # noise
        ([0.5, None], None),
    ],
)
def test_the_device_wins_from_the_size_where_it_stays_ahead(device, size):
    assert race(device).wins_from("matmul", transfer=False) == size


def test_transfers_count_against_the_device():
    verdict = race([2, 0.5, 0.1], transfer=0.6).verdict("matmul")
    assert "from 16 elements, and from 64 if data moves" in verdict


def test_the_page_plots_each_timing_and_escapes_what_the_device_says():
    html = page.render(race([3, None, 0.5, 0.1]))
    assert "<script>" not in html and "T4 &lt;b&gt;" in html and "http" not in html
    cpu, device, _ = (
        [tuple(map(float, point)) for point in re.findall(r'cx="(.*?)" cy="(.*?)"', line)]
        for line in re.findall(r"<g .*?</g>", html, re.DOTALL)
    )
    assert (len(cpu), len(device)) == (4, 3)
    assert device[0][1] < cpu[0][1] < device[1][1]  # slower is higher
    assert f'class="crossover" x1="{device[1][0]}"' in html
