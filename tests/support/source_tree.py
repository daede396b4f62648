"""A miniature of JAX's repository: a Python package, and a C extension that Bazel compiles."""

import hashlib
import shutil
import zipfile
from pathlib import Path

from tests.support import wheels

XLA = b"stands for XLA's archive"
XLA_COMMIT, XLA_SHA256 = "c" * 40, hashlib.sha256(XLA).hexdigest()
SETUP = """from setuptools import find_namespace_packages, setup
setup(name="jax", version="0.5.0", packages=find_namespace_packages(include=["jax*"]))
"""
# Unpatched, the extension's scale is 2, and every number comes out wrong.
PATCH = """--- a/jax.c
+++ b/jax.c
@@ -6,3 +6,3 @@
 
-static void *scale(void *self, void *none) { return PyFloat_FromDouble(2.0); }
+static void *scale(void *self, void *none) { return PyFloat_FromDouble(1.0); }
 
"""  # noqa: W293
# Bazel's built-in rules load these repositories, which it would download.
STUBS = {
    "rules_cc": {
        "BUILD": "",
        "cc/BUILD": "",
        "cc/defs.bzl": ("cc_toolchain", "cc_toolchain_suite", "cc_library", "cc_binary"),
    },
    "rules_java_builtin": {
        "BUILD": "",
        "java/BUILD": "",
        "toolchains/BUILD": "",
        "java/repositories.bzl": "def rules_java_dependencies(): pass\n"
        "def rules_java_toolchains(): pass\n",
        "toolchains/jdk_build_file.bzl": 'JDK_BUILD_TEMPLATE = ""\n',
        "toolchains/local_java_repository.bzl": "def local_java_repository(**kwargs): pass\n",
    },
}


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def create(stock):
    """Writes the checkout and its companions into the feedstock, and returns the [source] table."""
    tree, support = stock.root / "checkout", Path(__file__).parent
    shutil.copytree(support / "workspace", tree)
    wheels.release(stock.index)
    with zipfile.ZipFile(wheels.jax(stock.index)) as jax:
        jax.extractall(tree, [name for name in jax.namelist() if name.startswith("jax/")])
    factory = ("wheels.py", "native.py", "miniature_jax.py")
    write(tree / "build/tests/support", {name: (support / name).read_text() for name in factory})
    pin = f'XLA_COMMIT = "{XLA_COMMIT}"\nXLA_SHA256 = "{XLA_SHA256}"\n'
    files = {"setup.py": SETUP, "LICENSE": "Ours", "third_party/xla/workspace.bzl": pin}
    write(tree, files | {"build/counter": str(stock.root / "compiles")})

    options = ["--experimental_repository_disable_download", "--noenable_bzlmod"]
    for name, stub in STUBS.items():
        macros = {
            path: "".join(f"def {rule}(**kwargs): native.{rule}(**kwargs)\n" for rule in rules)
            for path, rules in stub.items()
            if isinstance(rules, tuple)
        }
        write(stock.root / name, stub | macros | {"WORKSPACE": ""})
        options.append(f"--override_repository={name}={stock.root / name}")
    bazelrc = "".join(f"build {option}\n" for option in options)
    write(stock.root, {"stubs.bazelrc": bazelrc, "scale.patch": PATCH})
    (stock.root / "xla.tar.gz").write_bytes(XLA)
    return f"""
[source]
archive = "checkout"
xla_archive = "xla.tar.gz"
compiler = "{shutil.which("gcc")}"
patches = "scale.patch"
bazelrc = "stubs.bazelrc"
disk_cache = "bazel-cache"
min_memory_gb = 1
min_disk_gb = 1
"""
