"""Retakes the README's picture from `cuelight demo`. With a folder, also one of every page."""

import argparse
import sys
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import expect

# The tests know how to start a demo and drive a browser.
sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.browsers import NARROW, WIDE, Tab, chromium
from support.processes import Processes
from support.server import ADMIN_KEY, ok
from support.walks import furnish, walk

SIZES = {"wide": WIDE, "narrow": NARROW}
FAN = {"device": "fan", "attribute": "power"}
FAN_ON = {
    "name": "Keep the fan running",
    "when": FAN | {"is": "off"},
    "then": {"device": "fan", "set": {"power": "on"}},
}


def draw_a_loop(tab: Tab) -> None:
    tab.go("sites/demo/new-scene")
    tab.fill(tab.page, Name="Save power")
    tab.add(tab.part("When"), "trigger", "A device", Device="Fan", Value="on")
    tab.add(tab.part("Then"), "action", "Command a device", Device="Fan", Power="off")
    tab.click("Replay it step by step")
    for _ in range(3):
        tab.click("Next step")
    tab.page.evaluate("document.activeElement.blur(); scrollTo(0, 0)")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    folder = parser.parse_args().folder
    with TemporaryDirectory() as name, Processes(Path(name)) as processes, chromium() as browser:
        demo = processes.cuelight("demo")
        api, site = demo.api, "/sites/demo"
        for scene in (FAN_ON | {"name": "Fan"}, FAN_ON):
            ok(api.put(f"{site}/scenes/keep-the-fan-running", json=scene))
        tab = Tab(browser, demo.url, viewport=WIDE | {"height": 940}).sign_in(ADMIN_KEY)
        draw_a_loop(tab)
        tab.page.screenshot(path=Path(__file__).with_name("loop-warning.png"))
        complaints = tab.complaints
        if folder is None:
            return bool(complaints)
        tab.click("Save")
        tab.click("Save anyway")
        expect(tab.page.get_by_text("· version 1")).to_be_visible()
        furnish(api)
        for size, scheme in product(SIZES, ("light", "dark")):
            options = {"viewport": SIZES[size], "color_scheme": scheme}
            tab = Tab(browser, demo.url, **options)
            tab.page.goto(demo.url)
            expect(tab.page.locator("h1")).to_be_visible()
            tab.page.screenshot(path=folder / f"{size}-{scheme}-sign-in.png")
            tab.sign_in(ADMIN_KEY)
            for label in walk(tab, "sites"):
                tab.page.wait_for_timeout(400)
                tab.page.screenshot(path=folder / f"{size}-{scheme}-{label}.png", full_page=True)
            complaints += tab.complaints
    print(*complaints, sep="\n")
    return bool(complaints)


if __name__ == "__main__":
    sys.exit(main())
