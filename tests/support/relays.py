"""A network between the server and a broker of the test's, which can fail."""

import asyncio
from contextlib import asynccontextmanager, suppress

from support.processes import HOST


class Relay:
    def __init__(self, target):
        self._target, self._writers = target, []
        # While this is clear nothing passes, and neither end is told.
        self.flows = asyncio.Event()
        self.flows.set()

    def hang_up(self):
        while self._writers:
            self._writers.pop().close()

    async def serve(self, reader, writer):
        with suppress(OSError, asyncio.CancelledError):
            far_reader, far_writer = await asyncio.open_connection(HOST, self._target)
            self._writers += [writer, far_writer]
            await asyncio.gather(self._pass(reader, far_writer), self._pass(far_reader, writer))

    async def _pass(self, reader, writer):
        while (data := await reader.read(2**16)) and await self.flows.wait():
            writer.write(data)
        writer.close()


@asynccontextmanager
async def relay_to(port):
    relay = Relay(port)
    listening = await asyncio.start_server(relay.serve, HOST, 0)
    relay.port = listening.sockets[0].getsockname()[1]
    try:
        yield relay
    finally:
        listening.close()
        relay.hang_up()
        relay.flows.set()
