"""A walk through one of each kind of page and dialog, found by their links and buttons."""

import re

from playwright.sync_api import expect

from support.processes import HOST, free_port
from support.server import ok

_LINKS = "[...document.querySelectorAll('a[href^=\"#/\"]')].map((a) => a.getAttribute('href'))"
_OPENERS = re.compile(r"^(Add|New|Edit|Change|Invite|Delete|Remove|Revoke|Rotate|Register)\b")


def _kind_of(address):
    """Without the site's id and the item's."""
    parts = address.partition("?")[0].rstrip("/").split("/")
    return "-".join("one" if n % 2 else part for n, part in enumerate(parts)).replace(
        "sites-one-", "site-"
    )


def furnish(api):
    """Gives the demo one of each thing that it lacks."""
    # A private address, so a post is refused before it is made.
    url = f"http://{HOST}:{free_port()}/"
    user_id = ok(api.post("/users", json={"name": "Lodger"}))["id"]
    ok(api.put(f"/sites/demo/members/{user_id}", json={"role": "operator", "tags": ["lights"]}))
    ok(api.post("/keys", json={"user_id": user_id, "name": "Phone"}))
    ok(api.post("/sites/demo/invitations", json={"role": "viewer", "name": "Neighbour"}))
    ok(
        api.put(
            "/sites/demo/webhooks/log", json={"name": "Logbook", "url": url, "events": "rule.*"}
        )
    )
    ok(api.post("/gateways", json={"id": "cellar", "name": "Cellar"}))
    ok(api.post("/gateways/cellar/approve"))
    ok(api.post(f"/sites/demo/scenes/{ok(api.get('/sites/demo/scenes'))['items'][0]['id']}/run"))


def walk(tab, *addresses):
    """Yields a name for each, while it is shown."""
    waiting, seen = list(addresses), {""}
    while waiting:
        if (kind := _kind_of(address := waiting.pop(0))) in seen:
            continue
        seen.add(kind)
        tab.go(address)
        expect(tab.page.locator("h1")).not_to_have_text(re.compile("Not found|could not"))
        yield kind
        waiting += (link.removeprefix("#/") for link in tab.page.evaluate(_LINKS))
        buttons = tab.page.get_by_role("main").locator("[type=button]:visible", has_text=_OPENERS)
        for label in dict.fromkeys(buttons.all_inner_texts()):
            button = buttons.filter(has_text=re.compile(f"^{re.escape(label)}$")).first
            button.click()
            # A button is busy until its dialog is closed, or else until it has done its work.
            expect(
                tab.page.locator("body:has(dialog), body:not(:has([aria-busy]))")
            ).to_be_visible()
            if tab.page.locator("dialog").count():
                yield f"{kind}-{label.lower().replace(' ', '-')}"
                tab.page.keyboard.press("Escape")
