"""Each stage is killed, or runs out of disk. The next run gives the same bytes."""

import random
import shutil
import signal
import subprocess
import sys

import pytest

from tests.support import channels, namespaces, wheels
from tests.support.feedstock import REPOSITORY, Stock, run
from tests.support.index_server import IndexServer

# By default, and with --thorough.
KILLS = {"lock": (2, 20), "render": (2, 15), "fetch": (2, 20), "build": (3, 30), "verify": (1, 15)}
KILLER = REPOSITORY / "tests/support/killer.py"
ONLINE = ("lock", "render", "fetch")  # these get an empty cache
BULK = {"jaxlib/bulk": random.Random(0).randbytes(2_500_000)}


def outcome(root):
    """Every file's bytes. Evidence is dated, so only its checks count."""
    found = {
        path.relative_to(root).as_posix(): path.read_bytes()
        for path in root.rglob("*")
        if path.is_file() and not (path.name.startswith(".") and path.suffix == ".lock")
    }
    runs = {name for name in found if "/run-" in name}
    checks = {found[name].partition(b'"checks"')[2] for name in runs}
    return {name: found[name] for name in found.keys() - runs}, checks


class Stages:
    """The feedstock before each stage, and the outcome of an undisturbed run of it."""

    def __init__(self, folder, cache, native):
        self.cache, self.before, self.after, self.steps = cache, {}, {}, {}
        platform = wheels.LINUX if native else wheels.MAC
        wheels.jax(folder / "index")
        wheels.jaxlib(folder / "index", platform=platform, files=BULK)
        self.server = IndexServer(folder / "index")
        stock = Stock(folder / "reference", cache)
        # A Mac cell is verified with no environment, in a tenth of the time.
        chain = ["conda-forge"] if native else [channels.mac_dependencies(folder / "mac")]
        settings = {"index": self.server.url, "targets": "linux-64" if native else "osx-arm64"}
        for stage in KILLS:
            stock.configure(**settings, channels=chain if stage == "verify" else ["conda-forge"])
            self.before[stage] = shutil.copytree(stock.root, folder / stage)
            env = self.env(stock, stage, folder / f"{stage}-cache")
            self.steps[stage] = int(run(killing(stock.root, stage, 0, 0), env).stdout.split()[-1])
            self.after[stage] = outcome(stock.root)

    def env(self, stock, stage, empty):
        return stock.env | {"JAXFORGE_CACHE": str(empty if stage in ONLINE else self.cache)}


def killing(root, stage, step, delay):
    return [sys.executable, KILLER, str(step), str(delay), "-C", root, stage]


@pytest.fixture(scope="module")
def stages(tmp_path_factory, cache, pytestconfig):
    made = Stages(tmp_path_factory.mktemp("stages"), cache, pytestconfig.getoption("--thorough"))
    yield made
    made.server.stop()


@pytest.mark.parametrize("stage", KILLS)
def test_after_a_kill_the_next_run_gives_the_same_bytes(stages, stock, stage, pytestconfig):
    generator = random.Random(stage)
    for trial in range(KILLS[stage][pytestconfig.getoption("--thorough")]):
        shutil.rmtree(stock.root)
        shutil.copytree(stages.before[stage], stock.root)
        env = stages.env(stock, stage, stock.root.with_name(f"cache-{trial}"))
        step = generator.randint(1, stages.steps[stage])
        delay = generator.choice([0, generator.uniform(0, 0.02)])
        command = killing(stock.root, stage, step, delay)
        killed = subprocess.run(command, env=env, capture_output=True, check=False)
        assert killed.returncode == -signal.SIGKILL, killed.stderr
        run(stock.command(stage), env)
        assert outcome(stock.root) == stages.after[stage], (step, delay)


@pytest.mark.parametrize("stage", KILLS)
def test_a_full_disk_is_named_and_the_next_run_gives_the_same_bytes(stages, stock, cache, stage):
    free = {"lock": [0], "render": [0, 20_000], "fetch": [0, 1_000_000], "verify": [0, 1_000_000]}
    # A package is laid out, archived, unpacked and copied.
    free["build"] = [0, 1_000_000, 4_000_000, 6_500_000]
    folder = stock.root.with_name("disk")
    with namespaces.small_disk(folder, cache / "scratch") as disk:
        shutil.copytree(stages.before[stage], disk.outside / "stock")
        env = stages.env(stock, stage, folder / "cache")
        command = [*disk.prefix, sys.executable, "-m", "jaxforge", "-C", folder / "stock", stage]
        for amount in free[stage]:
            disk.leave(amount)
            message = run(command, env, code=1).stderr
            assert "Free some space" in message or "Is the disk full?" in message, message
        disk.leave(None)
        run(command, env)
        assert outcome(disk.outside / "stock") == stages.after[stage]
