from tests.support import source_tree, wheels

SUITES = """
[suites.theirs]
checkout = "checkout"
args = "tests"
isolated = "tests/a_test.py::test_alone"
env = { JAX_ENABLE_X64 = true }

[suites.failing]
checkout = "checkout"
args = ["other", "-q"]
isolated = "other/b_test.py::test_a"
"""
TESTS = """
import os, sys, jax

def test_it_is_our_jax_with_the_suites_variables():
    sys.polluted = True
    assert jax.__file__.startswith(sys.prefix)
    assert os.environ["JAX_ENABLE_X64"] == "true"

def test_alone():
    assert not hasattr(sys, "polluted")
"""


def test_a_checkouts_suite_runs_on_our_packages_and_can_fail_the_cell(stock):
    files = {
        "conftest.py": "",
        "jax/__init__.py": "raise ImportError('the checkout shadows the package')",
        "tests/a_test.py": TESTS,
        "other/b_test.py": "def test_a(): pass\ndef test_a_big(): assert 1 == 2\n",
    }
    source_tree.write(stock.root / "checkout", files)
    wheels.release(stock.index)
    stock.configure(tables=SUITES)
    stock.build()
    assert 'Did you mean "theirs"?' in stock.run("verify", "--suite", "thiers", code=2).stderr

    cell = stock.verify("--suite", "theirs", "--suite", "failing", code=1)
    assert cell["reason"] == "failed: suite:failing"
    assert cell["checks"]["suite:theirs"]["detail"] == "2 passed"
    assert (
        cell["checks"]["suite:failing"]["detail"]
        == "1 passed, 1 failed\nfailed: other/b_test.py::test_a_big"
    )
    assert not list((stock.root / "checkout").rglob("__pycache__"))
