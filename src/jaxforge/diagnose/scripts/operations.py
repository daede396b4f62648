"""Run each operation on a device, in each dtype, and compare with NumPy.

Argument: a JSON object with `platform`, `ordinal`, `dtypes`, `timeout`, and `skip`, the count of
entries that earlier processes dealt with. Reports the entries, then one result for each.
"""

from __future__ import annotations

import faulthandler
import json
import os
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

REQUEST = json.loads(sys.argv[1])
faulthandler.dump_traceback_later(REQUEST["timeout"], exit=True)

import jax  # noqa: E402
import jax.numpy as jnp  # noqa: E402
import numpy as np  # noqa: E402

SIZE = 8
HALF, FULL, COMPLEX, WHOLE = "float16 bfloat16 ", "float32 float64 ", "complex64 ", "int32 int64 "
FLOAT, LAPACK = HALF + FULL, FULL + COMPLEX
REAL, INEXACT, ALL = FLOAT + WHOLE, FLOAT + COMPLEX, FLOAT + COMPLEX + WHOLE
# The largest error allowed, as a share of the largest value. Integers must be exact.
TOLERANCE = {
    "float16": 5e-3,
    "bfloat16": 4e-2,
    "float32": 1e-4,
    "complex64": 1e-4,
    "float64": 1e-10,
}
ROWS = np.array([5, 0, 5, 2], dtype=np.int32)


class Operation(NamedTuple):
    dtypes: str
    # Of jax.numpy or numpy, and two matrices. The first is positive and far from singular.
    compute: Callable[[Any, Any, Any], Any]
    reference: Callable[[Any, Any], Any] | None = None


def scattered(a: Any, b: Any) -> Any:
    result = a.copy()
    np.add.at(result, ROWS, b[:4])
    return result


def convolved(a: Any, b: Any) -> Any:
    return np.einsum("yxij,ij->yx", np.lib.stride_tricks.sliding_window_view(a, (3, 3)), b[:3, :3])


def hermitian(xp: Any, a: Any) -> Any:
    return a + xp.conj(a.T)


def doubled_on_host(xp: Any, a: Any, b: Any) -> Any:
    return jax.pure_callback(lambda x: np.asarray(x) * 2, jax.ShapeDtypeStruct(a.shape, a.dtype), a)


def uniform_moments(xp: Any, a: Any, b: Any) -> Any:
    """Random numbers have no twin in NumPy, but they must fill the quarters evenly."""
    sample = jax.random.uniform(jax.random.PRNGKey(0), (4096,), a.dtype)
    shares = xp.stack([(sample < edge).astype("float32").mean() for edge in (0, 0.25, 0.5, 1)])
    return xp.round(shares * 8).astype(a.dtype)


OPERATIONS = {
    "add": Operation(ALL, lambda xp, a, b: a + b),
    "multiply": Operation(ALL, lambda xp, a, b: a * b),
    "divide": Operation(INEXACT, lambda xp, a, b: b / a),
    "remainder": Operation(WHOLE, lambda xp, a, b: b % a),
    "power": Operation(INEXACT, lambda xp, a, b: a**b),
    "sqrt": Operation(INEXACT, lambda xp, a, b: xp.sqrt(a)),
    "exp": Operation(INEXACT, lambda xp, a, b: xp.exp(b)),
    "log": Operation(INEXACT, lambda xp, a, b: xp.log(a)),
    "sin": Operation(INEXACT, lambda xp, a, b: xp.sin(b)),
    "tanh": Operation(INEXACT, lambda xp, a, b: xp.tanh(b)),
    "arctan2": Operation(FLOAT, lambda xp, a, b: xp.arctan2(b, a)),
    "floor": Operation(FLOAT, lambda xp, a, b: xp.floor(b * 4)),
    "bitwise": Operation(WHOLE, lambda xp, a, b: (a << 3) ^ b),
    "where": Operation(REAL, lambda xp, a, b: xp.where(b > 0, a, b)),
    "sum": Operation(ALL, lambda xp, a, b: xp.sum(a, axis=0, dtype=a.dtype)),
    "max": Operation(REAL, lambda xp, a, b: xp.max(b, axis=1)),
    "argmax": Operation(REAL, lambda xp, a, b: xp.argmax(b, axis=1).astype(a.dtype)),
    "cumsum": Operation(ALL, lambda xp, a, b: xp.cumsum(a, axis=1, dtype=a.dtype)),
    "sort": Operation(REAL, lambda xp, a, b: xp.sort(b, axis=1)),
    "top_k": Operation(
        REAL, lambda xp, a, b: jax.lax.top_k(b, 3)[0], lambda a, b: np.sort(b)[:, :-4:-1]
    ),
    "concatenate": Operation(ALL, lambda xp, a, b: xp.concatenate([a.T, b[::-1]])),
    "pad": Operation(ALL, lambda xp, a, b: xp.pad(b, ((1, 2), (0, 3)))),
    "gather": Operation(ALL, lambda xp, a, b: b[ROWS]),
    "scatter_add": Operation(ALL, lambda xp, a, b: a.at[ROWS].add(b[:4]), scattered),
    "matmul": Operation(ALL, lambda xp, a, b: xp.matmul(a, b)),
    "einsum": Operation(ALL, lambda xp, a, b: xp.einsum("ij,kj->ki", a, b)),
    "convolution": Operation(
        FLOAT,
        lambda xp, a, b: jax.lax.conv(a[None, None], b[None, None, :3, :3], (1, 1), "VALID")[0, 0],
        convolved,
    ),
    "softmax": Operation(
        FLOAT,
        lambda xp, a, b: jax.nn.softmax(b),
        lambda a, b: np.exp(b) / np.exp(b).sum(1, keepdims=True),
    ),
    "fft": Operation(LAPACK, lambda xp, a, b: xp.abs(xp.fft.fft(b)).astype(a.dtype)),
    "cholesky": Operation(LAPACK, lambda xp, a, b: xp.linalg.cholesky(hermitian(xp, a))),
    "solve": Operation(LAPACK, lambda xp, a, b: xp.linalg.solve(a, b)),
    "triangular_solve": Operation(
        LAPACK,
        lambda xp, a, b: jax.lax.linalg.triangular_solve(a, b, left_side=True, lower=True),
        lambda a, b: np.linalg.solve(np.tril(a), b),
    ),
    "inv": Operation(LAPACK, lambda xp, a, b: xp.linalg.inv(a)),
    "det": Operation(LAPACK, lambda xp, a, b: xp.linalg.det(a)),
    # Factors are unique only up to signs, so these compare what is unique.
    "qr": Operation(LAPACK, lambda xp, a, b: xp.abs(xp.linalg.qr(a)[1]).astype(a.dtype)),
    "eigh": Operation(LAPACK, lambda xp, a, b: xp.linalg.eigh(hermitian(xp, b))[0].astype(a.dtype)),
    "svd": Operation(LAPACK, lambda xp, a, b: xp.linalg.svd(b)[1].astype(a.dtype)),
    "grad": Operation(
        FLOAT,
        lambda xp, a, b: jax.grad(lambda x: xp.sum(a * xp.sin(x)))(b),
        lambda a, b: a * np.cos(b),
    ),
    "scan": Operation(
        ALL,
        lambda xp, a, b: jax.lax.scan(lambda total, row: (total + row, total), b[0], a)[1],
        lambda a, b: b[0] + np.cumsum(a, axis=0) - a,
    ),
    "cond": Operation(
        REAL,
        lambda xp, a, b: jax.lax.cond(a[0, 0] > 0, lambda: a - b, lambda: a + b),
        lambda a, b: a - b,
    ),
    "random": Operation(FLOAT, uniform_moments, lambda a, b: np.array([0, 2, 4, 8])),
    "callback": Operation(FULL + WHOLE, doubled_on_host, lambda a, b: a * 2),
}


def report(**facts: object) -> None:
    print("\njaxforge:", json.dumps(facts), flush=True)


def inputs(dtype: Any) -> list[Any]:
    random, shape = np.random.default_rng(0), (SIZE, SIZE)
    a, b = random.uniform(0.25, 1, shape) + 4 * np.eye(SIZE), random.uniform(-1, 1, shape)
    if dtype.kind == "c":
        a, b = a + 0.25j * b.T, b + 1j * random.uniform(-1, 1, shape)
    # The products of 64-bit integers must not fit in 32 bits.
    scale = 10 ** (dtype.itemsize - 2) if dtype.kind == "i" else 1
    return [(scale * matrix).astype(dtype) for matrix in (a, b)]


def check(operation: Operation, name: str, device: Any) -> tuple[str, str]:
    # Only for the entries that need it: it would make indices 64-bit, which some devices lack.
    jax.config.update("jax_enable_x64", name in ("float64", "int64"))
    dtype = jnp.dtype(getattr(jnp, name))
    a, b = inputs(dtype)
    exact = [x.astype({"c": "complex128", "i": "int64"}.get(dtype.kind, "float64")) for x in (a, b)]
    wanted = operation.reference(*exact) if operation.reference else operation.compute(np, *exact)

    # The highest precision, by the name that old releases know too. A GPU's default is lower.
    with jax.default_device(device), jax.default_matmul_precision("float32"):
        function = jax.jit(lambda a, b: operation.compute(jnp, a, b))
        found = np.asarray(function(jax.device_put(a, device), jax.device_put(b, device)))
    if found.dtype != dtype:
        return "unsupported", f"it computes in {found.dtype} instead"
    if found.shape != np.shape(wanted):
        return "wrong", f"the shape is {found.shape}, not {np.shape(wanted)}"
    error = np.max(np.abs(found.astype(exact[0].dtype) - wanted)) / np.max(np.abs(wanted))
    allowed = TOLERANCE.get(name, 0)
    if error <= allowed:
        return "works", ""
    return "wrong", f"off by {error:.2g} of the largest value, where {allowed:g} is allowed"


def main() -> None:
    device = jax.devices(REQUEST["platform"])[REQUEST["ordinal"]]
    entries = [
        {"operation": name, "dtype": dtype}
        for name, operation in OPERATIONS.items()
        for dtype in REQUEST["dtypes"]
        if dtype in operation.dtypes.split()
    ]
    name = f"{device.platform}:{REQUEST['ordinal']}"
    report(entries=entries, jax=jax.__version__, device=name, kind=device.device_kind)
    for entry in entries[REQUEST["skip"] :]:
        faulthandler.dump_traceback_later(REQUEST["timeout"], exit=True)
        try:
            result, detail = check(OPERATIONS[entry["operation"]], entry["dtype"], device)
        except Exception as error:
            result, detail = "unsupported", f"{type(error).__name__}: {error}".splitlines()[0][:300]
            # Some errors leave a GPU unusable for the process, which would fail every later entry.
            try:
                np.asarray(jax.device_put(np.ones(2, "float32"), device) + 1)
            except Exception:
                sys.exit(detail)
        report(result=result, detail=detail)
    os._exit(0)


if __name__ == "__main__":
    main()
