"""A fleet of meters under one scene: its memory, a storm of alarms, and a command to them all.

The site is saved through the API, and a new server is started on that data. A site takes its
reports in order and sends nothing before it is stored, so the command that answers a last report
from a probe says that all those before it have been dealt with.
"""

import json
import statistics
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import rig
from peerbench.driver import Meter
from peerbench.wire import HOST, Link, publish

# In seconds. The storm has to fit into the digest's period.
DIGEST, PATIENCE, BETWEEN_PINGS = 15, 120, 0.02

PROBE = {
    "id": "probe",
    "attributes": {"ping": {"type": "number"}, "pong": {"type": "number", "writable": True}},
}
# The guard would slow one probe that is asked 50 times a second.
PROBES = 100


def answer(device: str) -> dict[str, Any]:
    when = {"device": device, "attribute": "ping"}
    return {"id": "answer", "when": when, "then": {"device": device, "set": {"pong": 1}}}


def probes() -> dict[str, Any]:
    return {
        "devices": [PROBE | {"id": f"probe{i}", "tags": ["probes"]} for i in range(PROBES)],
        "scenes": [answer("this") | {"for_each": {"tag": "probes"}}],
    }


def grid(meters: int, gateway: str) -> dict[str, Any]:
    voltage = {"device": "this", "attribute": "voltage"}
    alarm = {
        "id": "high-voltage",
        "for_each": {"product": "meter"},
        "when": voltage | {"above": 253, "clear": voltage | {"below": 248, "for": "5m"}},
        "then": {
            "notify": "sms",
            "to": "+15555550100",
            "message": "High voltage at {{ trigger.device }}",
            "digest": f"{DIGEST}s",
        },
        "on_clear": {"log": "{{ trigger.device }} is back"},
    }
    meter = {"id": "meter", "attributes": {"voltage": {"type": "number"}}, "commands": {"sync": {}}}
    fleet = [{"id": f"m{i}", "product": "meter", "tags": ["meters"]} for i in range(meters)]
    return {
        "products": [meter],
        "devices": [*fleet, PROBE],
        "channels": [{"id": "sms", "url": gateway}],
        "scenes": [
            alarm,
            answer("probe"),
            {"id": "sync", "then": {"tag": "meters", "command": "sync"}},
        ],
    }


@contextmanager
def sms_gateway(messages: list[str]) -> Iterator[str]:
    """Yields its URL."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["Content-Length"]))
            messages.append(json.loads(body)["message"])
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_: object) -> None:
            pass

    with HTTPServer((HOST, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"json://{HOST}:{server.server_port}/send"
        server.shutdown()


def report(site: str, device: str, **values: float) -> bytes:
    return publish(f"cuelight/{site}/{device}/state", json.dumps(values).encode())


class Bench:
    def __init__(self, server: rig.Server, link: Link) -> None:
        self.api, self.meter, self.link = server.api, Meter(server.pid), link
        self.heard: Counter[str] = Counter()
        self._pings = count(1)
        first = [report("other", f"probe{i}", ping=0) for i in range(PROBES)]
        link.send(b"".join(first) + report("grid", "probe", ping=0))

    def listen(self, seconds: float) -> None:
        self.heard.update(topic for topic, _ in self.link.poll(seconds))

    def ping(self, site: str, behind: bytes = b"") -> float:
        """Seconds until the probe's command."""
        number = next(self._pings)
        probe = "probe" if site == "grid" else f"probe{number % PROBES}"
        topic, started = f"cuelight/{site}/{probe}/set", time.monotonic()
        self.link.send(behind + report(site, probe, ping=number))
        while not self.heard.pop(topic, 0):
            if time.monotonic() > started + PATIENCE:
                sys.exit(f"no command came on {topic}.")
            self.listen(1)
        return time.monotonic() - started

    def volts(self, meters: int, voltage: float) -> dict[str, Any]:
        reports = b"".join(report("grid", f"m{i}", voltage=voltage) for i in range(meters))
        before, seconds = self.meter.cpu(), self.ping("grid", reports)
        return self._cost(seconds, before)

    def every(self, path: str, **filters: str) -> list[dict[str, Any]]:
        items, query = [], filters | {"limit": 200}
        while True:
            page = self.api.get(f"/sites/grid/{path}", params=query).json()
            items += page["items"]
            if not page["next"]:
                return items
            query |= {"cursor": page["next"]}

    def quiet(self) -> dict[str, Any]:
        return _spread([self._paced_ping() for _ in range(100)])

    def command(self, meters: int) -> dict[str, Any]:
        """The other site is timed until the last meter has its command."""
        before, started, waits = self.meter.cpu(), time.monotonic(), []
        order = threading.Thread(target=self.api.post, args=("/sites/grid/scenes/sync/run",))
        order.start()
        while len(self.heard) < meters and time.monotonic() < started + PATIENCE:
            waits.append(self._paced_ping())
        cost = self._cost(time.monotonic() - started, before)
        order.join()
        self.meter.settle(1)
        self.listen(0)
        faults = {"lost": meters - len(self.heard), "doubled": self.heard.total() - len(self.heard)}
        return cost | faults | {"other_site": _spread(waits)}

    def _paced_ping(self) -> float:
        seconds, until = self.ping("other"), time.monotonic() + BETWEEN_PINGS
        while (left := until - time.monotonic()) > 0:
            self.listen(left)
        return seconds

    def _cost(self, seconds: float, cpu_before: float) -> dict[str, Any]:
        cpu = round(self.meter.cpu() - cpu_before, 2)
        return {"seconds": round(seconds, 2), "cpu_seconds": cpu, "rss_mb": self.meter.rss_mb()}


def _spread(seconds: list[float]) -> dict[str, Any]:
    return {
        "pings": len(seconds),
        "median_ms": round(1000 * statistics.median(seconds)),
        "slowest_ms": round(1000 * max(seconds)),
    }


def measure(bench: Bench, meters: int, alarms: int, messages: list[str]) -> dict[str, Any]:
    bench.ping("grid")
    result = {"first_reports": bench.volts(meters, 230)}
    bench.meter.settle()
    storm = bench.volts(alarms, 260)
    time.sleep(DIGEST + 2)
    runs = bench.every("runs", scene="high-voltage")
    statuses = Counter(run["status"] for run in runs if run["trigger"]["type"] != "digest")
    result["storm"] = storm | {
        "runs": statuses,
        "in_alarm": len(bench.every("scenes/high-voltage/members", active="true")),
        "messages": len(messages),
    }
    return result | {"other_site_alone": bench.quiet(), "command": bench.command(meters)}


def main() -> int:
    parser = rig.parser(__doc__)
    parser.add_argument("--meters", type=int, default=20_000)
    parser.add_argument("--alarms", type=int, default=5_000)
    options, messages = parser.parse_args(), list[str]()
    with (
        TemporaryDirectory() as name,
        rig.broker(options.mosquitto, Path(name)) as port,
        sms_gateway(messages) as gateway,
    ):
        with rig.server(Path(name), None) as server:
            meter, started = Meter(server.pid), time.monotonic()
            before = meter.cpu()
            server.api.put("/sites/grid/document", json=grid(options.meters, gateway))
            saving = {
                "seconds": round(time.monotonic() - started, 1),
                "cpu_seconds": round(meter.cpu() - before, 1),
                "rss_mb": meter.rss_mb(),
            }
            server.api.put("/sites/other/document", json=probes())
        with (
            rig.server(Path(name), port) as server,
            closing(Link(port, "cuelight/+/+/set")) as link,
        ):
            result = measure(Bench(server, link), options.meters, options.alarms, messages)
    rig.show({"saving": saving} | result)
    storm, command = result["storm"], result["command"]
    is_right = storm["runs"] == {"succeeded": options.alarms} and storm["messages"] == 2
    return not is_right or bool(command["lost"] or command["doubled"])


if __name__ == "__main__":
    sys.exit(main())
