import shutil

import pytest

from jaxforge.channel import open_store
from jaxforge.workflows import curating, publishing, repairing
from tests.support.published import api, assert_solves, attest, indexed, releases

pytestmark = pytest.mark.parametrize("stored", ["folder", "minio"], indirect=True)


def overwrite(store, path, data):
    old = store.read(path)
    assert store.swap(path, data, old and old.tag)


def test_each_fault_is_reported_and_repaired(stored):
    attest(stored, "linux*")
    stock, store = api(stored), open_store(str(stored.place))
    publishing.publish(stock)
    curating.yank(stock, "0.4.38", "wrong sums")
    whole, files = indexed(stored.place), sorted(store.sizes())
    package = f"linux-64/{min(whole)}"
    faults = [
        ("index-missing", "noarch/repodata.json", None),
        ("index-stale", "linux-64/repodata.json", b"{"),
        ("index-rival", "linux-64/current_repodata.json", b"{}"),
        ("package-missing", package, None),
        ("package-damaged", package, store.read(package).data[::-1]),
        ("package-stray", "linux-64/stray-1-0.conda", b"somebody's"),
        ("evidence-missing", next(path for path in files if "/run-" in path), None),
        ("evidence-missing", next(path for path in files if "provenance" in path), None),
        ("ledger-damaged", "channel.json", b"{"),
        ("ledger-damaged", "channel.json", None),
    ]
    for name, path, data in faults:
        overwrite(store, path, data) if data else store.delete(path)
        assert [(f.id, f.path) for f in repairing.check(stock).faults] == [(name, path)]
        assert repairing.check(stock, repair=True).faults == []
        assert indexed(stored.place) == whole
    assert store.read("attic/linux-64/stray-1-0.conda").data == b"somebody's"


def test_a_package_with_no_sound_copy_takes_its_cells_out_of_the_index(stored, solver, tmp_path):
    attest(stored, "linux*")
    publishing.publish(api(stored))
    shutil.rmtree(stored.channel)
    (core,) = (name for name in indexed(stored.place) if name.startswith("jaxlib-core-0.5.0"))
    open_store(str(stored.place)).delete(f"linux-64/{core}")
    (finding,) = stored.json("channel", "check", code=1)["findings"]
    assert core in finding["cause"] and "--repair" in finding["fix"]
    assert len(stored.json("channel", "check", "--repair")["withdrawn"]) == 8
    assert_solves(stored.place, solver, tmp_path / "view")
    assert releases(stored.place) == {"0.4.38"}
