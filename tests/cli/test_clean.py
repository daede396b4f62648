import shutil

import pytest

from jaxforge.system.cache import Cache
from tests.support import wheels


@pytest.fixture
def root(cold, server):
    """A cache with something of every kind, and files that are not ours."""
    wheels.release(cold.index)
    cold.run("lock")
    cold.run("fetch")
    root = cold.root.with_name("cache")
    ours = ["tools/0123456789ab/bin/python", "conda/pkgs/a/b", "boa-pkgs/a", "scratch/dead/w/a"]
    ours += ["compiled/0123456789abcdef/a.whl", "scratch/dead/.owner"]
    for name in [*ours, "tools/hammer", "tests/wheels/a", "notes.txt"]:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(bytes(1000))
    return root


def held(root):
    paths = (path for path in root.rglob("*") if path.is_file() and path.stat().st_size)
    return {path.relative_to(root).as_posix() for path in paths}


def test_it_shows_each_kind_and_frees_all_but_the_compiles_and_what_is_not_ours(cold, root):
    before = held(root)
    shown = cold.json("clean", "--dry-run")
    assert held(root) == before
    sizes = {kind["kind"]: kind["bytes"] for kind in shown["kinds"]}
    assert sizes["downloads"] == sum(path.stat().st_size for path in cold.index.iterdir())
    assert [sizes[k] for k in ("environments", "packages", "work", "compiled")] == [
        1000,
        2000,
        2000,
        1000,
    ]
    # The wheelhouse still links to the downloads.
    assert shown["freed"] == 5000 + sizes["metadata"] > 5000

    assert cold.json("clean") == shown
    foreign = {"tools/hammer", "tests/wheels/a", "notes.txt"}
    assert held(root) == foreign | {"compiled/0123456789abcdef/a.whl"}
    assert "removed" in cold.run("clean", "compiled").stdout
    assert held(root) == foreign
    shutil.rmtree(cold.root / "wheelhouse")
    assert len(cold.json("fetch")["downloaded"]) == 2


def test_beside_a_running_command_only_dead_work_folders_go(cold, root):
    with Cache(root).scratch() as live:
        (live / "a").write_text("in use")
        (root / "scratch/dead/w").mkdir(parents=True, exist_ok=True)
        for name in (".owner", "w/a"):
            (root / "scratch/dead" / name).write_text("x")
        before = held(root)
        assert "kept: in use by another jaxforge" in cold.run("clean").stdout
        assert before - held(root) == {"scratch/dead/w/a", "scratch/dead/.owner"}


def test_a_wrong_kind_exits_2_and_no_cache_is_no_error(cold):
    assert 'Did you mean "downloads"?' in cold.run("clean", "download", code=2).stderr
    assert cold.json("clean")["freed"] == 0
    assert not cold.root.with_name("cache").exists()
