"""`cuelight serve` and `cuelight worker`."""

import asyncio
from collections.abc import Coroutine

from cuelight.cli.server import ServerSettings, start_server
from cuelight.cli.terminal import EXIT_FAILED, EXIT_INVALID, Terminal, stop
from cuelight.runtime.errors import StartupError
from cuelight.runtime.files import InvalidFileError


def run_to_the_end(work: Coroutine[None, None, None]) -> None:
    try:
        asyncio.run(work)
    except InvalidFileError as error:
        stop(error, EXIT_INVALID)
    except StartupError as error:
        stop(error, EXIT_FAILED)


async def serve(settings: ServerSettings) -> None:
    async with start_server(settings) as server:
        terminal = Terminal()
        if server.new_admin_key:
            terminal.line("Your admin key, shown only this once: ", (server.new_admin_key, "bold"))
        if settings.has_api:
            terminal.line(f"cuelight is serving at {server.url} (API docs: {server.url}/docs)")
        else:
            terminal.line(f"cuelight is working (health: {server.url}/readyz)")
        await server.until_stopped()
