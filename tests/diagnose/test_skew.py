"""Which library a traceback names, and which side a missing name shows to be too old."""

import io
import json
import re
import runpy
import zipfile

import pytest

from jaxforge.commands.explain import explain_text
from jaxforge.diagnose import history
from jaxforge.diagnose.explain import explain
from tests.support.feedstock import REPOSITORY

GONE = "AttributeError: module 'jax' has no attribute 'linear_util'"
MISFIT = "interface-misfit"
SITE = "/env/lib/python3.11/site-packages"
CALL = f'  File "fit.py", line 1, in <module>\n  File "{SITE}/flax/a.py", line 7, in apply\n'


def frame(path, source="x = y"):
    return f'  File "{SITE}/{path}", line 7, in <module>\n    {source}\n'


def answer(log):
    return " ".join(f"{each.id}: {each.cause} {each.fix}" for each in explain_text(log))


@pytest.mark.parametrize(
    "frames",
    [
        frame("colabfold/batch.py") + frame("haiku/_src/dot.py"),
        frame("haiku/_src/dot.py") + frame("jax/_src/deprecations.py", "raise AttributeError(x)"),
        '  File "C:\\env\\Lib\\site-packages\\haiku\\nets\\dot.py", line 7, in <module>\n',
        f"Cell In[2], line 1\n----> 1 import a\nFile {SITE}/haiku/dot.py:163\n--> 163 @x\n",
        f"File {SITE}/haiku/dot.py:163, in f(x)\n--> 163 x\n",
        "/usr/local/lib/python3.10/dist-packages/haiku/dot.py in <module>\n--> 163 x\n",
        f"Cell In[1]\n4 frames\n[{SITE}/haiku/dot.py](https://example.org/#) in f()\n--> 163 x\n",
        f"tests/a.py:3: in <module>\n    import a\n{SITE}/haiku/dot.py:163: in f\n    x\nE   ",
    ],
    ids=["inner", "deprecations", "windows", "ipython", "call", "colab", "copied", "pytest"],
)
def test_the_calling_library_is_named_as_it_is_installed(frames):
    assert "Upgrade `dm-haiku`" in answer(frames + GONE)


def test_a_windows_path_keeps_a_package_that_starts_with_n():
    log = '  File "C:\\env\\site-packages\\numpyro\\util.py", line 7, in f\n' + GONE
    assert "Upgrade `numpyro`" in answer(log)


def test_a_notebooks_error_output_names_the_library():
    name, _, value = GONE.partition(": ")
    lines = [f"File \x1b[0;32m{SITE}/flax/a.py:7\x1b[0m\n", f"\x1b[0;31m{name}\x1b[0m: {value}"]
    output = {"ename": name, "evalue": value, "output_type": "error", "traceback": lines}
    assert "Upgrade `flax`" in answer(json.dumps({"outputs": [output]}, indent=1))


@pytest.mark.parametrize(
    "after",
    [
        'Traceback (most recent call last):\n  File "fit.py", line 1, in <module>\n',
        "Cell In[3], line 1\n",
        "3 frames\n" + frame("jax/_src/deprecations.py"),
        "ValueError: an earlier failure, which the program logged and got over\n",
    ],
)
def test_a_library_that_did_not_make_the_call_is_not_blamed(after):
    said = answer(frame("flax/core.py") + after + GONE)
    assert "jax-name-removed" in said and "flax" not in said


def test_a_traceback_is_whole_wherever_the_blocks_end():
    log = "nothing to see\n" * 1200 + frame("flax/core.py", "x" * 900) + GONE + "\nend" * 300
    for size in range(17_900, 19_300, 350):
        (found,) = explain(io.StringIO(log), size)
        assert "flax" in found.cause


@pytest.mark.parametrize(
    ("error", "words"),
    [
        ("ModuleNotFoundError: No module named 'jax.experimental.maps'", "'jax<0.4.31'"),
        ("ImportError: cannot import name 'config' from 'jax.config'", "'jax<0.4.25'"),
        ("TypeError: ShapedArray() got an unexpected keyword argument 'named_shape'", "<0.4.34"),
        ("AttributeError: module 'jax.lib' has no attribute 'xla_bridge'", "'jax<0.8.0'"),
        ("TypeError: where() got some positional-only arguments passed as", "too new for lib"),
        ("TypeError: Jaxpr.__init__() missing 1 required positional argument", "too new for lib"),
        ("It failed because of:\nNo module named 'flax.optim'", "flax is too new for lib"),
        ("It failed because of:\ncannot import name 'ShapedArray' from 'jax'", "'jax<0.4.14'"),
        ("AttributeError: wraps was deprecated in JAX v0.6.0 and removed in JAX v0.7.0", "<0.7.0"),
        ("AttributeError: 'EvalTrace' object has no attribute 'level'", "too new for lib"),
        ("AttributeError: 'ArrayImpl' object has no attribute 'device_buffer'", "too new for lib"),
        ("AttributeError: Unrecognized config option: jax_num_cpu_devices\nnext", "'jax>=0.5.0'"),
        ("AttributeError: module jax.core has no attribute NamedShape\nnext", "NamedShape: jax 0."),
        ("  optax.sgd(a=1)\nTypeError: sgd() got an unexpected keyword argument 'a'", "optax is"),
        ("  hk.Linear()\nTypeError: Linear.__init__() missing 1 required argument", "dm-haiku is"),
        ("  from jax import unzip2\nImportError: cannot import name 'unzip2'", "'jax<0.1."),
        ("-> 3 from jax import unzip2\n 4 from b import c\ncannot import name 'unzip2'", "<0.1."),
        ("'jax.core' has no attribute 'Effect'", "'jax<0.11.0'"),
        ("clip() got an unexpected keyword argument 'a_max'", "'jax<0.10.0'"),
        ("AttributeError: module 'jax' has no attribute '_src'", "too new for lib"),
        ("ModuleNotFoundError: No module named 'jaxopt'", "has no jaxopt"),
        ("AttributeError: jax.later was removed in JAX v7.1.0.", "'jax<7.1.0'"),
        ("AttributeError: module 'jax' has no attribute 'from_the_future'", "for a jax after"),
        ("AttributeError: module 'jax' has no attribute 'grad'", "jax is newer than"),
    ],
)  # fmt: skip
def test_each_kind_of_missing_name_gets_its_bound(error, words):
    assert words in answer(frame("lib/a.py") + error)


def test_a_keyword_is_dated_from_when_it_first_came_and_blamed_on_jaxs_caller():
    log = frame("lib/a.py") + frame("jax/_src/linear_util.py")
    said = answer(log + "TypeError: jit() got an unexpected keyword argument 'donate_argnames'")
    assert "too old for lib" in said and "'jax>=0.4.14'" in said


def test_an_old_python_shows_that_jax_cannot_be_too_new():
    log = (
        frame("lib/a.py")
        + "AttributeError: module 'jax.core' has no attribute 'get_opaque_trace_state'"
    )
    assert "too old" in answer(log.replace("3.11", "3.8")).partition("By likelihood")[0]


@pytest.mark.parametrize(
    ("frames", "row"),
    [
        ("", "jax-name-passing"),
        (frame("lib/a.py").replace("3.11", "3.7"), "jax-name-passing"),
        (frame("lib/a.py"), "jax-name-removed"),
        (frame("jax/_src/deprecations.py").replace("python3.11/", ""), "jax-name-removed"),
    ],
    ids=["no evidence", "an old Python", "a later Python", "a later module of jax's"],
)
def test_both_sides_are_given_until_the_traceback_rules_one_out(frames, row):
    log = frames + "AttributeError: module 'jax' has no attribute 'tree_multimap'"
    assert answer(log).startswith(f"{row}:")


def test_the_table_has_no_gap_where_a_function_gained_overloads():
    for keyword in ("jit:in_shardings", "jit:donate_argnames", "jit:keep_unused"):
        (span,) = history.load().spans(history.ARGUMENTS, keyword)
        assert span.went is None


def test_pythons_own_library_is_never_the_code_to_upgrade():
    standard = '  File "/usr/lib/python3.11/dataclasses.py", line 9, in replace\n'
    said = answer(CALL + standard + "TypeError: Box() got an unexpected keyword argument 'dt'")
    assert "Upgrade `flax`" in said and "dataclasses" not in said


def test_a_package_is_not_blamed_for_passing_on_the_request_for_a_name():
    lookup = frame("numpy/__init__.py").replace("<module>", "__getattr__")
    log = frame("jax/_src/a.py") + lookup + "AttributeError: module 'numpy' has no attribute 'x'"
    assert answer(log).startswith("dependency-skew: jax and numpy")


@pytest.mark.parametrize(
    "log",
    [
        CALL + "AttributeError: 'tuple' object has no attribute 'shape'",
        CALL + "AttributeError: 'ShapedArray' object has no attribute 'cuda'",
        CALL + "TypeError: 'type' object is not subscriptable",
        frame("lib/a.py") + frame("pandas/a.py") + "ValueError: nothing of JAX's takes part",
        '  File "fit.py", line 1, in f\n' + "AttributeError: 'Jaxpr' object has no attribute 'eqs'",
        CALL + "TypeError: f() missing 1 required argument",
        '  File "fit.py", line 1, in f\n    optax.adam()\nTypeError: adam() missing 1 required',
        frame("lib/a.py") + "ValueError: mutable default <class 'list'> for field a",
        "'apple-m1' is not a recognized processor for this target",
        "TypeError: unhashable type: 'jaxlib.xla_extension.ArrayImpl'",
        "XlaRuntimeError: INVALID_ARGUMENT: Buffer has been deleted or donated.",
        "  File \"a.py\", line 9, in f\nTypeError: sum() got an unexpected keyword argument 'dim'",
    ],
)
def test_an_error_that_is_not_about_the_environment_gets_nothing(log):
    assert answer(log) == ""


@pytest.mark.parametrize(
    ("source", "error", "row"),
    [
        ("torch.clip(a_min=0)", "clip() got an unexpected keyword argument 'a_min'", MISFIT),
        ("x.value", "'Variable' object has no attribute 'value'", MISFIT),
        ("torch.linear_util", "module 'torch' has no attribute 'linear_util'", "library-skew"),
        ("mathjax.x", "module 'mathjax' has no attribute 'x'", "library-skew"),
        ("import pandas", "No module named 'pandas'", "package-missing"),
        ("import distutils", "No module named 'distutils'", "python-too-new"),
    ],
)
def test_a_name_that_is_missing_elsewhere_is_the_last_guess_and_blames_no_jax(source, error, row):
    log = f"{frame('lib/a.py', source)}Error: {error}\n"
    (found,) = explain_text(log)
    assert found.id == row and not re.search(r"\bjax", found.cause + found.fix, re.IGNORECASE)
    assert explain(io.StringIO(log)) == [], "doctor, which can look, gets no guess"
    assert [each.id for each in explain_text(log + "Segmentation fault")] == ["process-crashed"]


def test_an_argument_counts_where_the_call_is_to_jax():
    log = frame("lib/a.py", "jnp.clip(x, a_min=0)")
    assert "'jax<0.10.0'" in answer(
        log + "TypeError: clip() got an unexpected keyword argument 'a_min'"
    )


def test_the_script_dates_names_as_they_behave_at_run_time(tmp_path):
    script = runpy.run_path(str(REPOSITORY / "scripts/jax_names.py"))
    public = "from jax._src.api import jit\n"
    borrowed = "from numpy import pi as pi, ndarray\n"
    hints = "if typing.TYPE_CHECKING:\n  old = 1\nold: int\nlent: int\n"
    overloaded = "@overload\ndef jit(f, keep=(1)) -> int: ...\n\ndef jit(*args):\n  pass"
    releases = {
        "1.0": (public + "old = 1\nscratch = 2\ndel scratch", "def jit(f, device=None):\n  pass"),
        "1.1": (public + "_deprecations = {'old': ('', _old)}\ndel old", overloaded),
        "1.2": (
            "from ._src.api import *\n_deprecations = {'old': ('', None)}\n" + hints + borrowed,
            "def jit(\n  f,\n) -> int:\n  pass\nnew = 1\njax.lent = 1",
        ),
    }
    offered = []
    for release, (init, api) in releases.items():
        with zipfile.ZipFile(path := tmp_path / f"{release}.whl", "w") as wheel:
            wheel.writestr("jax/__init__.py", init)
            wheel.writestr("jax/_src/api.py", api)
        offered.append((release, script["entries"](script["sources"](path))))
    table = history.History.parse(script["render"](offered))

    def dates(section, name):
        return [f"{span.came}..{span.went}" for span in table.spans(section, name)]

    assert dates("jax", "jit") == dates(history.MODULES, "jax._src.api") == ["None..None"]
    assert dates("jax", "old") == ["None..1.2"]
    assert dates("jax", "new") == dates("jax", "lent") == dates("jax", "pi") == ["1.2..None"]
    assert dates("jax", "scratch") == dates("jax", "ndarray") == []
    assert dates(history.ARGUMENTS, "jit:device") == ["None..1.1"]
    assert dates(history.ARGUMENTS, "jit:keep") == ["1.1..1.2"]
