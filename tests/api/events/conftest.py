import pytest

from support.notifications import LOOPBACK, Gateway, Mailbox
from support.server import Server


@pytest.fixture
async def server(tmp_path, monkeypatch):
    """It may post to loopback, and does so directly."""
    monkeypatch.setenv("no_proxy", "*")
    server = Server(tmp_path / "cuelight.db", deliveries=LOOPBACK)
    await server.start()
    yield server
    await server.stop()


@pytest.fixture
def gateway():
    with Gateway() as gateway:
        yield gateway


@pytest.fixture
def hook():
    with Gateway() as hook:
        yield hook


@pytest.fixture
def mailbox():
    with Mailbox() as mailbox:
        yield mailbox
