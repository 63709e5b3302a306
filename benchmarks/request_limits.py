"""What a request costs a real server up to each limit, and how soon it is refused beyond it.

Each row has a new server, whose memory the kernel caps. It exits with 1 on the same terms as
limits.py, which weighs files.
"""

import json
import resource
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import repeat
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import rig
from limits import CAPS_TO_ACCEPT, CAPS_TO_REFUSE, Cost, grows_too_fast, mib
from peerbench.driver import Meter

from cuelight.engine.model.limits import KIB, MIB

_SITE = {
    "devices": {"id": "d", "attributes": {"heat": {"type": "number"}}},
    "scenes": {"id": "s", "when": {"device": "d", "attribute": "heat"}, "then": {"log": "hello"}},
}
_STATE, _REPORTS = "/sites/home/devices/d/state", "/sites/home/reports"
_RATE = 600


@dataclass(frozen=True)
class Row:
    path: str
    limit: int
    body: Callable[[int], str | Iterable[bytes]]
    # Far beyond a limit, or wrong throughout, so only its refusal is weighed.
    is_flood: bool = False
    kind: str = "json"


def _values(size: int) -> dict[str, int]:
    return {f"{n:07}": 1 for n in range(size // 14 - 1)}


def _batch(count: int, more: dict[str, int]) -> str:
    return json.dumps([{"device": "d", "report": more | {"heat": n}} for n in range(count)])


def _draft(size: int) -> str:
    return json.dumps({"then": [{"log": "x" * 3_900}] * min(200, size // 4_000)}).ljust(size)


def _endless(size: int) -> Iterable[bytes]:
    """Sent without a length."""
    return repeat(b" " * MIB, size // MIB)


_ROWS = {
    "bytes of a report": Row(_STATE, 64 * KIB, lambda n: json.dumps(_values(n)).ljust(n)),
    "reports in a batch": Row(_REPORTS, 5_000, lambda n: _batch(n, {})),
    "bytes of a batch": Row(
        _REPORTS, 32 * MIB, lambda n: _batch(n // 8_100, _values(8_000)).ljust(n)
    ),
    "bytes to convert": Row(
        "/convert", 256 * KIB, lambda n: ("- some text\n" * (n // 12)).ljust(n), kind="yaml"
    ),
    "bytes of a draft": Row("/sites/home/scenes/check", MIB, _draft),
    "an endless report": Row(_STATE, 1_024 * MIB, _endless, is_flood=True),
    "an endless batch": Row(_REPORTS, 1_024 * MIB, _endless, is_flood=True),
    "numbers for reports": Row(_REPORTS, 3_000_000, lambda n: json.dumps([0] * n), is_flood=True),
}


def cost_of(server: rig.Server, row: Row, size: int, times: int = 1) -> Cost:
    """The refusal is that of the last of so many requests."""
    meter, headers = Meter(server.pid), {"Content-Type": f"application/{row.kind}"}
    # Forgets the peak so far.
    Path(f"/proc/{server.pid}/clear_refs").write_text("5")
    before, started = mib("VmRSS", server.pid), meter.cpu()
    for _ in range(times):
        reply = server.api.post(row.path, content=row.body(size), headers=headers)
    faults = reply.json().get("errors")
    refusal = f"{reply.status_code} {faults or reply.text}" if faults or reply.is_error else None
    return Cost(meter.cpu() - started, mib("VmHWM", server.pid) - before, refusal)


def prepare(server: rig.Server, row: Row) -> None:
    server.api.put("/sites/home/document", json=_SITE)
    server.api.event_hooks = {}
    # What is built at its first use must not count against any request.
    cost_of(server, row, 0)
    room = int(mib("VmSize", server.pid) + CAPS_TO_ACCEPT[1]) * MIB
    psutil.Process(server.pid).rlimit(resource.RLIMIT_AS, (room, room))


def problems_of(refused: Cost, words: str) -> list[str]:
    is_quick = refused.seconds <= CAPS_TO_REFUSE[0] and refused.mib <= CAPS_TO_REFUSE[1]
    problems = [] if is_quick else ["it broke a cap"]
    if not (refused.refusal or "").startswith("4") or words not in (refused.refusal or ""):
        problems.append(f"not refused for its limit: {str(refused.refusal)[:200]}")
    return problems


def weigh(name: str, row: Row) -> bool:
    """Prints its row, and returns whether it passes."""
    with TemporaryDirectory() as folder, rig.server(Path(folder), None) as server:
        prepare(server, row)
        # First, as memory that has been freed would hide what it takes.
        beyond = cost_of(server, row, row.limit + 1)
        sizes = () if row.is_flood else (row.limit // 10, row.limit)
        costs = [cost_of(server, row, size) for size in sizes]
    problems = [cost.refusal[:200] for cost in costs if cost.refusal] + problems_of(beyond, "limit")
    problems += ["it grows too fast"] if costs and grows_too_fast(*costs) else []
    cells = [*map(str, costs or ["", ""]), str(beyond)]
    print(f"| {name} | {row.limit:,} |", " | ".join(cells), "|", *problems, flush=True)
    return not problems


def weigh_rate() -> bool:
    """With a low allowance, since one client cannot use up the default."""
    row, rate = _ROWS["bytes of a report"], ("--requests-a-minute", _RATE)
    with TemporaryDirectory() as folder, rig.server(Path(folder), None, *rate) as server:
        prepare(server, row)
        while not cost_of(server, row, 0).refusal:
            pass
        # One in many is let through, as the allowance refills.
        costs = [cost_of(server, row, 0, times=100) for _ in range(10)]
    refused = max((cost for cost in costs if cost.refusal), key=lambda cost: cost.seconds)
    problems = problems_of(refused, "rate_limited")
    print(f"| 100 requests past the rate | {_RATE} | | | {refused} |", *problems)
    return not problems


def main() -> int:
    print("| request | size | a tenth | whole | one more, refused |\n" + "|---" * 5 + "|")
    return int(not all([*(weigh(name, row) for name, row in _ROWS.items()), weigh_rate()]))


if __name__ == "__main__":
    sys.exit(main())
