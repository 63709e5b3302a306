"""False alarms of `for` as the parts of a cluster fail. No door is ever open for long enough."""

import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from threading import Event, Thread

import rig
from cluster import POWER, Cluster
from peerbench.wire import Link, publish

SITE = {
    "devices": [
        {"id": "door", "attributes": {"open": {"type": "boolean"}}},
        {"id": "bell", "attributes": POWER},
    ],
    "scenes": [
        {
            "id": "left-open",
            "when": {"device": "door", "attribute": "open", "is": True, "for": "3s"},
            "then": {"device": "bell", "set": {"power": "on"}},
        }
    ],
}
# In tenths of a second: each door is open for 2 s, and then shut for 0.4 s.
OPEN, CYCLE = 20, 24
# For a failure to be noticed and mended, and its backlog read.
SETTLING_SECONDS = 15


class Doors(Thread):
    def __init__(self, port: int, sites: int) -> None:
        super().__init__(daemon=True)
        self._link, self._sites = Link(port, "cuelight/+/bell/set"), sites
        self.alarms: set[bytes] = set()
        self.is_over = Event()

    def run(self) -> None:
        tick = 0
        while not self.is_over.wait(0.1):
            tick += 1
            for site in range(self._sites):
                if (phase := (tick + site * CYCLE // self._sites) % CYCLE) in (0, OPEN):
                    body = b'{"open":false}' if phase else b'{"open":true}'
                    self._link.send(publish(f"cuelight/s{site}/door/state", body, 1, tick))
            self.alarms.update(payload for _, payload in self._link.poll(0))


def main() -> int:
    parser = rig.parser(__doc__)
    parser.add_argument("--sites", type=int, default=16)
    options = parser.parse_args()
    result = {}
    with ExitStack() as stack:
        cluster = Cluster(stack, options.mosquitto)
        cluster.resize(2)
        for site in range(options.sites):
            cluster.api.put(f"/sites/s{site}/document", json=SITE).raise_for_status()
        doors = Doors(cluster.port, options.sites)
        doors.start()
        stack.callback(doors.join)
        stack.callback(doors.is_over.set)

        def lose_postgres() -> None:
            cluster.postgres.stop()
            time.sleep(3)
            cluster.postgres.start()

        failures: dict[str, Callable[[], object]] = {
            "none": lambda: None,
            "intake_killed": lambda: cluster.take_out(is_intake=True).kill(),
            "other_killed": lambda: cluster.take_out(is_intake=False).kill(),
            "intake_terminated": lambda: cluster.take_out(is_intake=True).terminate(),
            "rabbitmq_restarted": cluster.rabbitmq.restart,
            "postgres_away_for_3s": lose_postgres,
        }
        for name, fail in failures.items():
            before = len(doors.alarms)
            fail()
            time.sleep(SETTLING_SECONDS)
            cluster.resize(2)
            time.sleep(3)
            result[name] = len(doors.alarms) - before
    rig.show(result)
    return any(result.values())


if __name__ == "__main__":
    sys.exit(main())
