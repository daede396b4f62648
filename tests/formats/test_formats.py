"""Files as each format version wrote them. The samples never change."""

import json
import shutil
import tomllib
from pathlib import Path

import pytest

from jaxforge import config, evidence, lockfile, plan, records, rules
from jaxforge.errors import IntegrityError, UsageError
from jaxforge.progress import SILENT

V1 = Path(__file__).with_name("v1")


def test_a_version_1_config_and_lock_open_whole():
    settings, lock = config.load(V1, rules.load()), lockfile.load(V1)
    assert lock.request.same_as(settings.request)
    assert (settings.launcher, settings.channel_name) == (("srun", "--gres=gpu:2"), "lab")
    assert {"format": 1} | records.plain(lock) == tomllib.loads((V1 / "jaxforge.lock").read_text())


def test_the_same_inputs_still_give_a_version_1_locks_names():
    lock = lockfile.load(V1)
    assert plan.seal(lock, lock, lock.staging) == lock


def test_version_1_evidence_opens_whole_under_its_key():
    (manifest,) = evidence.manifests(V1)
    (run,) = evidence.runs(V1, manifest.key, SILENT)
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
