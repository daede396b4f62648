import pytest

from tests.support.index_server import IndexServer


@pytest.fixture
def upstream(stock):
    server = IndexServer(stock.index)
    stock.place = stock.root / "channel"
    yield server
    server.stop()
