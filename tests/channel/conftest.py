import secrets
import shutil

import pytest

from jaxforge.progress import SILENT
from jaxforge.system.cache import Cache
from jaxforge.system.conda import Conda
from tests.support import channels, servers, wheels
from tests.support.feedstock import Stock

TARGETS = ["linux-64/cpu", "linux-64/cuda12", "osx-arm64/cpu", "osx-arm64/metal"]
VERSIONS = ["0.5.0", "0.4.38"]


@pytest.fixture(scope="session")
def template(tmp_path_factory, cache):
    stock = Stock(tmp_path_factory.mktemp("template") / "stock", cache)
    for version in VERSIONS:
        wheels.release(stock.index, version, platforms=(wheels.LINUX, wheels.MAC))
        wheels.cuda(stock.index, version)
    wheels.metal(stock.index)
    stock.configure(targets=TARGETS, version=VERSIONS)
    stock.build()
    return stock


@pytest.fixture
def built(template, tmp_path, cache):
    """Eight cells of two releases, with no evidence. `place` is where it publishes."""
    stock = Stock(tmp_path / "stöck", cache)
    shutil.copytree(template.root, stock.root, dirs_exist_ok=True)
    stock.place = stock.root / "channel"
    return stock


@pytest.fixture(scope="session")
def bucket(conda, tmp_path_factory):
    with servers.minio(conda, tmp_path_factory.mktemp("minio")) as variables:
        yield variables


@pytest.fixture(params=["folder", "minio", "server"])
def stored(request, built, monkeypatch):
    """The same, publishing to each kind of store. `files` is where a test can reach into it."""
    built.files = built.place

    def use(place, variables):
        built.place, built.env = place, built.env | variables
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        built.add_settings(f'channel.location = "{place}"')

    if request.param == "server":
        with servers.serving(built, JAXFORGE_WRITE_TOKENS="write-token") as server:
            use(server.url, {"JAXFORGE_TOKEN": "write-token"})
            yield built
        return
    if request.param == "minio":
        use(f"s3://lab/{secrets.token_hex(4)}/jax", request.getfixturevalue("bucket"))
        built.files = built.place
    yield built


@pytest.fixture(scope="session")
def solver(tmp_path_factory, cache, cuda_toolkit):
    """With stand-ins for all that JAX needs, so that a solve takes no time."""
    folder = tmp_path_factory.mktemp("dependencies")
    versions = {"python": "3.12.1", "numpy": "2.0", "ml_dtypes": "0.5", "libgcc": "14"}
    for name, version in (versions | {"libstdcxx": "14"}).items():
        channels.stand_in(folder, name, version)
    channels.stand_in(folder, "python_abi", "3.12", build="0_cp312")
    return Conda(Cache(cache), [channels.index(folder).as_uri(), cuda_toolkit.as_uri()], SILENT)
