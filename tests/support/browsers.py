"""Real Chromium on the pages, and what its user does there."""

import re
import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

# The first is Chromium without its own interface, which costs more to open than our pages do.
_NAMES = "chromium-headless-shell", "chromium", "chromium-browser"
PROGRAM = next(filter(None, map(shutil.which, _NAMES)), None)
WIDE, NARROW = {"width": 1280, "height": 860}, {"width": 390, "height": 800}
# Only a failing test ever waits this long.
PATIENCE_MS = 30_000
_QUIET = ("background-networking", "component-update", "sync", "quic", "gpu")


@contextmanager
def chromium():
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        arguments = [f"--disable-{each}" for each in _QUIET]
        with playwright.chromium.launch(executable_path=PROGRAM, args=arguments) as browser:
            yield browser


class Tab:
    """One person at one server. It notes each console error, and lets no other request out."""

    def __init__(self, browser, url, **options):
        defaults = {"viewport": WIDE, "locale": "en-GB", "timezone_id": "Europe/Berlin"}
        self.url, self.context = url, browser.new_context(**defaults | options)
        self.context.set_default_timeout(PATIENCE_MS)
        self.page, self.complaints = self.context.new_page(), []
        self.page.on("pageerror", lambda error: self.complaints.append(error.stack))
        self.page.on("console", self._note)
        self.page.on("request", self._require_condition)
        self.context.route(re.compile(f"^(?!{re.escape(url)}/)"), self._refuse)

    def _note(self, message):
        if message.type in ("error", "warning"):
            self.complaints.append(message.text)

    def _require_condition(self, request):
        has_one = not request.headers.keys().isdisjoint({"if-match", "if-none-match"})
        is_write = (
            request.method in ("PUT", "PATCH", "DELETE") and "dry_run=true" not in request.url
        )
        if is_write and not has_one:
            self.complaints.append(f"a write without a condition: {request.method} {request.url}")

    def _refuse(self, route):
        self.complaints.append(f"an outside request: {route.request.url}")
        route.abort()

    def sign_in(self, key):
        self.page.goto(f"{self.url}/#key={key}")
        expect(self.page.get_by_role("button", name="Sign out")).to_be_visible()
        return self

    def go(self, address):
        """Returns when the page has been drawn."""
        self.page.evaluate("document.querySelector('#app > *')?.classList.add('left')")
        self.page.evaluate(
            "to => { history.pushState(null, '', to); dispatchEvent(new Event('hashchange')); }",
            f"#/{address}",
        )
        expect(self.page.locator("#app > :not(.left) h1")).to_be_visible()

    def click(self, name, within=None):
        place = within or self.page
        named = {"name": name, "exact": True}
        place.get_by_role("button", **named).or_(place.get_by_role("link", **named)).click()

    def part(self, name):
        """When, If or Then."""
        return self.page.get_by_role("region", name=name, exact=True)

    def add(self, within, noun, kind, **fields):
        """Adds a trigger, a condition or an action to the outermost list there, and fills it in."""
        adder = within.locator(
            ".adder", has=self.page.get_by_role("button", name=f"+ Add {noun}")
        ).last
        pointer = adder.locator("[data-adds]").get_attribute("data-adds")
        index = self.page.locator(f'[data-pointer="{pointer}"] > .item').count()
        self.click(f"+ Add {noun}", adder)
        self.click(kind, adder)
        item = self.page.locator(f'.item[data-pointer="{pointer}/{index}"]')
        self.fill(item, **fields)
        return item

    def fill(self, within, **fields):
        for label, value in fields.items():
            control = within.get_by_label(label.replace("_", " "), exact=True)
            if control.evaluate("node => node.tagName") == "SELECT":
                control.select_option(label=value)
            else:
                control.fill(value)

    @property
    def connection(self):
        """What says whether the page is current."""
        return self.page.locator(".connection").get_by_role("status")

    @property
    def verdict(self):
        return self.page.locator(".savebar").get_by_role("status")

    def save(self, version=1):
        self.click("Save")
        expect(self.page.get_by_text(f"· version {version}")).to_be_visible()
