"""Takes the flags of JAX's own build script, compiles with Bazel, and writes a jaxlib wheel."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent))
from tests.support import wheels

parser = argparse.ArgumentParser()
parser.add_argument("command", choices=["build"])
for flag in ("wheels", "python_version", "bazel_path", "output_path", "target_cpu_features"):
    parser.add_argument(f"--{flag}", required=True)
for flag in ("use_clang", "gcc_path"):
    parser.add_argument(f"--{flag}")
for flag in ("bazel_options", "bazel_startup_options"):
    parser.add_argument(f"--{flag}", action="append", default=[])
args = parser.parse_args()

bazel = [args.bazel_path, "--batch", *args.bazel_startup_options]
subprocess.run([*bazel, "build", *args.bazel_options, "//:_jax.so"], check=True)
with open(Path(__file__).with_name("counter").read_text(), "a") as counter:
    counter.write("compiled\n")

release = os.environ.get("JAXLIB_RELEASE") and not Path("always-dev").exists()
wheels.wheel(
    args.output_path,
    "jaxlib",
    "0.5.0" if release else "0.5.0.dev20260101",
    {
        "jaxlib/__init__.py": "",
        "jaxlib/xla_client.py": "from jaxlib._jax import scale\n",
        "jaxlib/_jax.so": Path("bazel-bin/_jax.so").read_bytes(),
    },
    tag="cp{0}-cp{0}-{1}".format(args.python_version.replace(".", ""), wheels.LINUX),
)
