"""Time element-wise work and matmul on the CPU and on a device, in float32.

Argument and reports are as for operations.py, with `sizes` for `dtypes`.
"""

from __future__ import annotations

import faulthandler
import json
import math
import os
import statistics
import sys
from time import perf_counter
from typing import Any

REQUEST = json.loads(sys.argv[1])
faulthandler.dump_traceback_later(REQUEST["timeout"], exit=True)

import jax  # noqa: E402
import jax.numpy as jnp  # noqa: E402
import numpy as np  # noqa: E402

ROUNDS, SECONDS = range(3, 51), 0.1  # more than the fewest rounds only while they are quick


def report(**facts: object) -> None:
    print("\njaxforge:", json.dumps(facts), flush=True)


def work(xp: Any, workload: str, a: Any, b: Any) -> Any:
    return xp.matmul(a, b) if workload == "matmul" else xp.exp(a) * b + a


def measure(workload: str, elements: int, device: Any) -> dict[str, Any]:
    shape = (math.isqrt(elements),) * 2 if workload == "matmul" else (elements,)
    random = np.random.default_rng(0)
    a, b = (random.random(shape, dtype=np.float32) for _ in range(2))
    function = jax.jit(lambda a, b: work(jnp, workload, a, b))

    def once() -> tuple[list[float], Any]:
        marks = [perf_counter()]
        there = [jax.device_put(x, device).block_until_ready() for x in (a, b)]
        marks.append(perf_counter())
        result = function(*there)
        marks.append(perf_counter())
        result.block_until_ready()
        marks.append(perf_counter())
        back = np.asarray(result)
        marks.append(perf_counter())
        return list(np.diff(marks)), back

    first, result = once()
    # A wrong answer must not win a race. The tolerance lets a GPU use TensorFloat-32.
    wanted = work(np, workload, a[:2], b if workload == "matmul" else b[:2])
    if not np.allclose(result[:2], wanted, rtol=0.02):
        return {"result": "wrong", "detail": "it differs from NumPy's"}
    rounds: list[list[float]] = []
    while len(rounds) < ROUNDS[0] or (len(rounds) < ROUNDS[-1] and np.sum(rounds) < SECONDS):
        rounds.append(once()[0])
    medians = map(statistics.median, zip(*rounds))
    seconds = dict(zip(("to_device", "dispatch", "synchronise", "from_device"), medians))
    seconds["warm_up"] = first[1] + first[2]
    seconds["compute"] = statistics.median(each[1] + each[2] for each in rounds)
    return {"result": "works", "seconds": seconds}


def main() -> None:
    devices = {"cpu": jax.devices("cpu")[0]}
    device = jax.devices(REQUEST["platform"])[REQUEST["ordinal"]]
    if device != devices["cpu"]:
        devices["device"] = device
    entries: list[dict[str, Any]] = [
        {"workload": workload, "elements": elements, "on": on}
        for workload in ("elementwise", "matmul")
        for size in REQUEST["sizes"]
        for elements in [math.isqrt(size) ** 2 if workload == "matmul" else size]
        for on in devices
    ]
    report(entries=entries)
    for entry in entries[REQUEST["skip"] :]:
        faulthandler.dump_traceback_later(REQUEST["timeout"], exit=True)
        try:
            report(**measure(entry["workload"], entry["elements"], devices[entry["on"]]))
        except Exception as error:
            detail = f"{type(error).__name__}: {error}".splitlines()[0][:300]
            report(result="unsupported", detail=detail)
    os._exit(0)


if __name__ == "__main__":
    main()
