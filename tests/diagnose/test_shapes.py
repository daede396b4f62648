"""What the shape of a traceback says of an exception that no row knows."""

import io

import pytest

from jaxforge.commands.explain import explain_text
from jaxforge.diagnose.explain import explain

SITE = "/env/lib/python3.12/site-packages"
START = "Traceback (most recent call last):\n"
OWN = START + '  File "/lab/fit.py", line 1, in <module>\n    main()\n'
BOUNDARY, LOADING = "library-meets-other-jax", "library-does-not-import"


def frame(path, source="y = f(x)", function="f"):
    return f'  File "{SITE}/{path}", line 7, in {function}\n    {source}\n'


def ids(log):
    return [each.id for each in explain_text(log)]


@pytest.mark.parametrize(
    "heading",
    [
        f'  File "{SITE}/flax/a.py", line 7, in <module>\n    class A(B):\n',
        f'  File "{SITE}/flax/a.py", line 7, in\nimport b\n',
        f"File {SITE}/flax/a.py:7\n      6 x = 1\n----> 7 class A(B):\n",
        '  File "/lab/flax/flax/a.py", line 7, in <module>\n',
        '  File "/lab/src/flax/a.py", line 7, in <module>\n',
    ],
    ids=["python", "markdown", "ipython", "checkout", "src"],
)
@pytest.mark.parametrize("error", ["TypeError: metaclass conflict", "AssertionError"])
def test_any_exception_of_a_library_that_is_loading_names_it(heading, error):
    (found,) = explain_text(f"{OWN}{heading}{error}\n")
    assert found.id == LOADING and "Upgrade `flax`" in found.fix


@pytest.mark.parametrize("source", ["raise TypeError(", "raise error", "raise"])
def test_an_exception_counts_when_the_line_before_it_raises_it(source):
    assert ids(f"{OWN}{frame('flax/a.py', source, '<module>')}TypeError: no\n") == [LOADING]


def test_a_package_that_calls_jax_is_one_of_its_libraries_whatever_its_name():
    log = frame("folding/a.py", function="<module>") + frame("jax/_src/core.py") + "ValueError: no"
    (found,) = explain_text(OWN + log)
    assert found.id == LOADING and "Upgrade `folding`" in found.fix


@pytest.mark.parametrize(
    "log",
    [
        OWN + frame("objax/a.py", "out = loop_p.bind(x)") + "TypeError: no handler for 0",
        OWN
        + frame("objax/a.py", "jaxpr, out = pe.trace(f)")
        + "ValueError: too many values to unpack (expected 2)",
        OWN + frame("objax/a.py") + frame("jax/_src/interpreters/ad.py") + "AssertionError\n",
        START + frame("objax/cli.py") + frame("jax/_src/api.py") + "ValueError: Tuple arity: 2",
    ],
    ids=["a primitive", "an internal call", "an interpreter", "no program"],
)
def test_a_failure_between_a_library_and_jax_names_the_library(log):
    (found,) = explain_text(log)
    assert found.id == BOUNDARY and "Upgrade `objax`" in found.fix


@pytest.mark.parametrize(
    "log",
    [
        frame("flax/a.py", "y = lax.dot(x, w)") + "TypeError: dot requires contracting dimensions",
        frame("flax/a.py", "out = loop_p.bind(x)") + "TypeError: incompatible shapes: (2,), (3,)",
        frame("flax/a.py", "c, y = fn(c, x)") + "ValueError: too many values to unpack",
        frame("flax/a.py", "y = fun(*args)") + "TypeError: fun() takes 1 positional argument",
        frame("flax/a.py", "w = self.init(key)") + "TypeError: init() missing 1 required",
        frame("flax/a.py", "raise ValueError(core.pp(x))") + "ValueError: give it a key",
        frame("flax/a.py", "y = core.get(x.a)") + "AttributeError: 'NoneType' object has no",
        frame("flax/a.py", "out = loop_p.bind(x)") + OWN.removeprefix(START) + "KeyError: 'w'",
        frame("jax/_src/interpreters/ad.py") + "TypeError: f() takes 1 positional argument",
        '  File "/lab/flax/train.py", line 7, in <module>\nValueError: no data',
        frame("flax/a.py", function="<module>") + "    except ValueError: pass\n",
        frame("flax/a.py", function="<module>")
        + "KeyError: 1\nDuring handling of the above exception, another exception occurred:\n"
        + OWN
        + "ValueError: no data",
        frame("jax/_src/api.py") + "TypeError: Argument 'a' of type str is not a valid JAX type",
        "XlaRuntimeError: INTERNAL: CpuCallback error calling callback: division by zero",
    ],
)
def test_a_programs_own_mistake_gets_nothing_though_it_passes_through_a_library(log):
    assert ids(OWN + log) == []


def test_a_guess_is_given_alone_and_only_where_nothing_else_is_known():
    crash = "RET_CHECK failure (xla/a.cc:1) x\nSegmentation fault\n"
    assert ids(crash) == ["xla-failed"]
    assert ids(f"{crash}Illegal instruction (core dumped)") == ["illegal-instruction"]
    assert ids(f"No GPU/TPU found, falling back to CPU\n{crash}") == ["xla-failed", "no-gpu-found"]
    assert explain(io.StringIO(crash)) == [], "doctor, which can look, gets no guess"
