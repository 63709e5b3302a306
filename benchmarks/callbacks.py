"""Draining a backlog of callbacks to one webhook.

The endpoint hangs while reports build the backlog, and then answers each post at once.
"""

import asyncio
import os
import re
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import rig
from peerbench.driver import Meter
from peerbench.wire import HOST

# The run's start, its action's request and result, and its end.
EVENTS_A_REPORT = 4
# Few enough that the guard holds no scene back.
REPORTS_A_BUTTON = 10
REPORTS_A_BATCH = 250
# Seconds without a callback, after which the rest count as lost. A first retry comes sooner.
PATIENCE = 30

_LENGTH, _ID = re.compile(rb"(?i)content-length: (\d+)"), re.compile(rb"(?i)webhook-id: (\S+)")


class Endpoint:
    def __init__(self) -> None:
        self.opened = asyncio.Event()
        self.heard: Counter[bytes] = Counter()

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(asyncio.IncompleteReadError, asyncio.CancelledError, ConnectionError):
            while self.opened.is_set():
                head = await reader.readuntil(b"\r\n\r\n")
                await reader.readexactly(int(_LENGTH.findall(head)[0]))
                self.heard[_ID.findall(head)[0]] += 1
                writer.write(b"HTTP/1.1 204 No Content\r\n\r\n")
            await self.opened.wait()
        writer.close()


def build_backlog(server: rig.Server, port: int, callbacks: int) -> int:
    buttons = [f"button{i}" for i in range(callbacks // EVENTS_A_REPORT // REPORTS_A_BUTTON)]
    attributes = {"press": {"type": "boolean", "momentary": True}}
    document = {
        "devices": [{"id": each, "attributes": attributes} for each in buttons],
        "scenes": [
            {"id": each, "when": {"device": each, "attribute": "press"}, "then": {"log": "Hello."}}
            for each in buttons
        ],
        "webhooks": [{"id": "all", "url": f"http://{HOST}:{port}/", "events": ["*"]}],
    }
    server.api.put("/sites/site/document", json=document)
    reports = [{"device": each, "report": {"press": True}} for each in buttons] * REPORTS_A_BUTTON
    for start in range(0, len(reports), REPORTS_A_BATCH):
        server.api.post("/sites/site/reports", json=reports[start : start + REPORTS_A_BATCH])
    return int(server.api.get("/sites/site/webhooks/all").json()["waiting"])


async def measure(server: rig.Server, callbacks: int) -> dict[str, Any]:
    endpoint, meter = Endpoint(), Meter(server.pid)
    listener = await asyncio.start_server(endpoint.serve, HOST, 0)
    port = listener.sockets[0].getsockname()[1]
    cpu_at_start, rss_at_start = meter.cpu(), meter.rss_mb()
    backlog = await asyncio.to_thread(build_backlog, server, port, callbacks)
    cpu_when_queued, rss = meter.cpu(), [meter.rss_mb()]
    endpoint.opened.set()
    started = heard_at = time.monotonic()
    count = 0
    while count < backlog and time.monotonic() < heard_at + PATIENCE:
        await asyncio.sleep(0.5)
        if len(endpoint.heard) > count:
            count, heard_at = len(endpoint.heard), time.monotonic()
            rss.append(meter.rss_mb())
    await asyncio.to_thread(meter.settle)
    cpu = meter.cpu()
    listener.close()
    return {
        "backlog": backlog,
        "lost": callbacks - count,
        "doubled": endpoint.heard.total() - count,
        "queue_cpu_seconds": round(cpu_when_queued - cpu_at_start, 1),
        "drain_cpu_seconds": round(cpu - cpu_when_queued, 1),
        "drain_seconds": round(heard_at - started, 1),
        "a_second": round(count / (heard_at - started)),
        "a_cpu_second": round(count / (cpu - cpu_when_queued)),
        "a_cpu_second_with_queueing": round(count / (cpu - cpu_at_start)),
        "rss_mb": {"empty": rss_at_start, "queued": rss[0], "most": max(rss), "drained": rss[-1]},
    }


def main() -> int:
    parser = rig.parser(__doc__)
    parser.add_argument("--callbacks", type=int, default=100_000, help="a multiple of 40")
    options = parser.parse_args()
    os.environ["CUELIGHT_ALLOW_NETWORKS"] = HOST
    with TemporaryDirectory() as name, rig.server(Path(name), None) as server:
        result = asyncio.run(measure(server, options.callbacks))
    rig.show(result)
    return bool(result["lost"] or result["doubled"])


if __name__ == "__main__":
    sys.exit(main())
