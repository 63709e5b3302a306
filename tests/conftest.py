import os
import signal

import pytest

from support.processes import Processes
from support.server import Server


def pytest_configure():
    # A shell's background job ignores Ctrl+C, and so would the processes that tests start.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """CI installs every server, so there a skip would hide that a test did not run."""
    report = yield
    if report.skipped and os.environ.get("CUELIGHT_TEST_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"A skip fails here: {report.longrepr[2]}"
    return report


@pytest.fixture(autouse=True)
def _no_settings_from_the_shell(monkeypatch):
    for name in list(os.environ):
        if name.startswith("CUELIGHT_") and not name.startswith("CUELIGHT_TEST_"):
            monkeypatch.delenv(name)


@pytest.fixture
async def server(tmp_path):
    """The real runtime, database and API in this process, on a clock that the test moves."""
    server = Server(tmp_path / "cuelight.db")
    await server.start()
    yield server
    await server.stop()


@pytest.fixture
def processes(tmp_path):
    """Starts real cuelight servers and brokers, and ends them after the test."""
    with Processes(tmp_path) as processes:
        yield processes
