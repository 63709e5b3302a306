"""In Chromium: from an edit to its loop warning among 1,000 scenes, and a list of 10,000."""

import statistics
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import rig

# The tests know how to drive a browser.
sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.browsers import Tab, chromium
from support.processes import Processes
from support.server import ADMIN_KEY, ok

POWER = {"power": {"type": "enum", "values": ["on", "off"], "writable": True}}
# Does the act, and resolves to the milliseconds until the frame after which the selector matches.
TIMED = """async (selector) => {
    const started = performance.now();
    ACT;
    while (!document.querySelector(selector)) await new Promise(requestAnimationFrame);
    await new Promise(requestAnimationFrame);
    return performance.now() - started;
}"""
CHOOSE = """(picker, index) => {
    picker.selectedIndex = index;
    picker.dispatchEvent(new Event("change"));
}"""


def site(scenes: int) -> dict[str, Any]:
    """Rooms of ten lamps. Nine turn each other on in a chain, and one is kept on."""
    rules = [
        {
            "id": f"scene-{n}",
            "when": {"device": f"lamp-{n}", "attribute": "power", "is": "on" if n % 10 else "off"},
            "then": {
                "device": f"lamp-{n + 1 if 0 < n % 10 < 9 else n - n % 10}",
                "set": {"power": "on"},
            },
        }
        for n in range(scenes)
    ]
    devices = [{"id": f"lamp-{n}", "product": "lamp"} for n in range(scenes)]
    return {"products": [{"id": "lamp", "attributes": POWER}], "devices": devices, "scenes": rules}


def timed(tab: Tab, act: str, selector: str) -> float:
    return float(tab.page.evaluate(TIMED.replace("ACT", act), selector))


def spread(times: list[float]) -> dict[str, int]:
    shown = {"median": statistics.median(times), "slowest": max(times), "count": len(times)}
    return {name: round(value) for name, value in shown.items()}


def warnings(tab: Tab, edits: int) -> list[float]:
    tab.go("sites/small/new-scene")
    tab.add(tab.part("When"), "trigger", "A device")
    tab.add(tab.part("Then"), "action", "Command a device")
    picker = """document.querySelector('[data-pointer="/then/0/set/power"] select')"""
    times = []
    for room in range(edits):
        # Another room each time, so that no verdict is known from before.
        for part in ("When", "Then"):
            tab.fill(tab.part(part), Device=f"lamp-{room * 10}")
        timed(tab, f"({CHOOSE})({picker}, 0)", ".savebar .badge:not(.bad)")
        tab.page.wait_for_timeout(500)
        times.append(timed(tab, f"({CHOOSE})({picker}, 1)", ".finding.bad .cycle"))
        timed(tab, f"({CHOOSE})({picker}, 0)", ".savebar .badge:not(.bad)")
    return times


def main() -> int:
    parser = rig.parser(__doc__)
    parser.add_argument("--edits", type=int, default=30, choices=range(1, 31), metavar="1..30")
    options = parser.parse_args()
    with TemporaryDirectory() as name, Processes(Path(name)) as processes, chromium() as browser:
        server = processes.cuelight("serve")
        ok(server.api.put("/sites/small/document", json=site(1_000), timeout=600))
        tab = Tab(browser, server.url).sign_in(ADMIN_KEY)
        result = {"edit_to_warning_ms": spread(warnings(tab, options.edits))}
        ok(server.api.put("/sites/large/document", json=site(10_000), timeout=600))
        opened, searched = [], []
        for n in range(10):
            tab.go("sites")
            opened.append(timed(tab, "location.hash = '#/sites/large/scenes'", ".rows > li"))
            box = "document.querySelector('[type=search]')"
            typing = f"{box}.value = 'scene-999{n}'; {box}.dispatchEvent(new Event('input'))"
            searched.append(timed(tab, typing, ".rows > li:only-child"))
        result |= {"open_the_list_ms": spread(opened), "search_ms": spread(searched)}
    rig.show(result)
    return bool(tab.complaints)


if __name__ == "__main__":
    sys.exit(main())
