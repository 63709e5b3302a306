"""The one function that wires a server together, and its clean stop."""

import asyncio
import gc
import signal
import socket
import sys
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from hashlib import blake2b
from pathlib import Path

import structlog
import uvicorn

from cuelight.api.app import create_app
from cuelight.cli.files import read_bytes, reading
from cuelight.engine.model.faults import invalid
from cuelight.engine.model.sites import DEFAULT_SITE_ID
from cuelight.engine.validation.plans import edit_of_document, site_id_of
from cuelight.runtime.callers import SYSTEM
from cuelight.runtime.edits import Options
from cuelight.runtime.errors import RefusalError, StartupError
from cuelight.runtime.facade import Runtime, open_runtime
from cuelight.runtime.settings import RuntimeSettings
from cuelight.runtime.views.sites import site_of_file

_log = structlog.get_logger()

_REQUEST_GRACE_SECONDS = 5
# A batch makes thousands of short-lived objects, and almost no cycles. By default the collector
# would keep walking every loaded scene. It stops timers while it runs, so the two young generations
# stay small, at about 10 ms, and a full collection is rare.
_COLLECTION_THRESHOLDS = 10_000, 1, 500
# The writer waits this long for the interpreter after each statement. Python's default is 5 ms.
_SWITCH_SECONDS = 0.0005


@dataclass(frozen=True, slots=True)
class ServerSettings:
    database: Path
    host: str
    port: int
    site_files: Sequence[Path] = ()
    admin_key: str | None = field(default=None, repr=False)
    runtime: RuntimeSettings = field(default_factory=RuntimeSettings)


@dataclass(frozen=True, slots=True)
class Server:
    runtime: Runtime
    url: str
    # Made at this start because there was none. It cannot be shown again.
    new_admin_key: str | None
    stop_asked: asyncio.Event

    async def until_stopped(self) -> None:
        """Raises StartupError if it was a fault that stopped it."""
        waits = [asyncio.create_task(e.wait()) for e in (self.stop_asked, self.runtime.failed)]
        await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        for wait in waits:
            wait.cancel()
        if self.runtime.failed.is_set():
            raise StartupError("Stopped by a fault. The log has the details.")


class _Http(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """uvicorn would raise the signal again when it is done, before the runtime has stopped."""
        yield


@asynccontextmanager
async def start_server(settings: ServerSettings) -> AsyncIterator[Server]:
    """Raises StartupError or InvalidFileError."""
    gc.set_threshold(*_COLLECTION_THRESHOLDS)
    sys.setswitchinterval(_SWITCH_SECONDS)
    stop_asked, loop = asyncio.Event(), asyncio.get_running_loop()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop_asked.set))
    async with AsyncExitStack() as stack:
        runtime = await stack.enter_async_context(open_runtime(settings.database, settings.runtime))
        listener = stack.enter_context(_listen(settings.host, settings.port))
        for path in settings.site_files:
            await _apply_file(runtime, path)
        await runtime.go_live()
        config = uvicorn.Config(
            create_app(runtime),
            lifespan="off",
            log_config=None,
            access_log=False,
            server_header=False,
            timeout_graceful_shutdown=_REQUEST_GRACE_SECONDS,
        )
        # Last, so that no failed start uses up the one time that a new key is shown.
        new_key = await runtime.accounts.ensure_admin(settings.admin_key)
        http = _Http(config)
        serving = asyncio.create_task(http.serve([listener]))
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        url = f"http://{host}:{listener.getsockname()[1]}"
        _log.info("serving", url=url, database=str(settings.database))
        try:
            yield Server(runtime, url, new_key, stop_asked)
        finally:
            _log.info("stopping")
            runtime.end_waits()
            http.should_exit = True
            await serving


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        reason = str(error.strerror).partition(" (")[0]
        raise StartupError(f"Cannot listen on {host}:{port}: {reason}. See --port.") from None
    # Connections inherit this. asyncio sets it only on sockets that it makes itself.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


async def _apply_file(runtime: Runtime, path: Path) -> None:
    """A file that has not changed since it was applied is not even parsed."""
    content = read_bytes(path)
    file = ascii(str(path.resolve())), blake2b(content).hexdigest()
    if site_id := await runtime.read(site_of_file, *file):
        _log.info("site file unchanged", file=str(path), site=site_id)
        return
    with reading(path, content) as source:
        site_id = site_id_of(source.data) or DEFAULT_SITE_ID
        options = Options(may_create_site=True, file=file)
        try:
            plan = await runtime.edits.save(SYSTEM, site_id, edit_of_document(source.data), options)
        except RefusalError as error:
            raise invalid(str(error)) from None
    _log.info("site file applied", file=str(path), site=site_id, changes=len(plan["changes"]))
    for name in plan.get("secrets", ()):
        _log.warning("rotate a new webhook's secret to see it, or give `secret`", webhook=name)
    for finding in (each for each in plan["findings"] if each["severity"] == "warning"):
        _log.warning("an endless loop", site=site_id, detail=finding["message"])
    if kept := {key: count for key, count in plan["kept"].items() if count}:
        _log.warning("the site has more than its file; `apply --prune` removes it", **kept)
