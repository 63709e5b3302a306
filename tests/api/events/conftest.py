import pytest

from support.notifications import LOOPBACK, Gateway, Mailbox


@pytest.fixture
async def server(new_server, monkeypatch):
    """It may post to loopback, and does so directly."""
    monkeypatch.setenv("no_proxy", "*")
    server = new_server(deliveries=LOOPBACK)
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
