"""Files as each format version wrote them. The samples never change."""

import json
import shutil
import tomllib
from pathlib import Path

import pytest

from jaxforge import config, evidence, lockfile, plan, records, rules
from jaxforge.errors import IntegrityError, UsageError

V1 = Path(__file__).with_name("v1")


@pytest.mark.parametrize("folder", [V1, V1 / "source"])
def test_a_version_1_lock_opens_whole_and_its_inputs_still_give_its_names(folder):
    lock = lockfile.load(folder)
    assert lock.request.same_as(config.load(folder, rules.load()).request)
    assert {"format": 1} | records.plain(lock) == tomllib.loads(
        (folder / "jaxforge.lock").read_text()
    )
    assert plan.seal(lock, lock, lock.staging) == lock


def test_a_version_1_config_opens():
    settings = config.load(V1, rules.load())
    assert (settings.launcher, settings.channel_name) == (("srun", "--gres=gpu:2"), "lab")


def test_version_1_evidence_opens_whole_under_its_key():
    (manifest,) = evidence.current(V1)
    (run,) = evidence.history(V1, manifest.key).runs
    stored = sorted((V1 / "evidence" / manifest.key).iterdir())
    for value, path in zip((manifest, run), stored, strict=True):
        assert {"format": 1} | records.plain(value) == json.loads(path.read_text())


@pytest.mark.parametrize(
    ("old", "new", "error", "message"),
    [
        ("format = 1", "format = 99", UsageError, "Upgrade jaxforge"),
        ("format = 1", "<<<<<<< HEAD", IntegrityError, "is damaged"),
        ('python = "3.12"', "python = 3", IntegrityError, r"cells\[0\].python"),
        ('filename = "', 'filename = "../', IntegrityError, "not a wheel"),
        ('name = "jax"', 'name = "jux"', IntegrityError, "does not hold it"),
    ],
)
def test_a_lock_that_cannot_be_read_says_why(tmp_path, old, new, error, message):
    path = Path(shutil.copy(V1 / "jaxforge.lock", tmp_path))
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(error, match=message):
        lockfile.load(tmp_path)
