"""What must hold on every page, and the pages that only show things."""

import re
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from support.browsers import NARROW
from support.processes import HOST, eventually, free_port
from support.server import DEVICES, DOOR_OPENS, LAMP_ON, POWER, ok

pytestmark = pytest.mark.slow

MARKUP = "<img src=x onerror=alert(1)>"
PORCH = {"id": "porch", "when": DOOR_OPENS, "then": LAMP_ON}
LOOKING = {
    "Explain",
    "Pause",
    "Download the site file",
    "Earlier",
    "Later",
    "Download CSV",
    "10 min",
    "1 h",
    "1 d",
    "7 d",
    "30 d",
}
UNNAMED = """[...document.querySelectorAll("input, select, textarea, button, a[href]")]
    .filter((node) => !(node.labels?.length || node.ariaLabel || node.textContent.trim()))
    .map((node) => node.outerHTML)"""


def furnish(site, name):
    """Returns the address of every page of a site in which all has this name."""
    device = {"id": name, "name": name, "tags": [name], "attributes": {name: POWER}}
    scene = {"id": name, "name": name, "when": {"device": name, "attribute": name}}
    scene["then"] = [
        {"device": name, "set": {name: {"expr": '"on"'}}},
        {"log": name},
        {"webhook": name},
        {"delay": "1h"},
    ]
    # A private address, so a post is refused before it is made.
    named = {"id": name, "name": name}
    hook = named | {"url": f"http://{HOST}:{free_port()}/"}
    site.apply(
        scene,
        devices=[device],
        webhooks=[hook],
        site={"name": name},
        channels=[named],
        templates=[named | {"message": name}],
    )
    own = quote(name, safe="")
    run = site.call("POST", f"scenes/{own}/run")["id"]
    eventually(lambda: site.call("GET", "dead-letters")["items"])
    tabs = [f"scenes/{own}/{tab}" for tab in ("", "why", "runs", "versions")]
    others = ["scenes", "map", "runs", f"runs/{run}", "devices", "weather", "webhooks", "audit"]
    others += ["settings", f"channels/{own}", f"webhooks/{own}", f"devices/{own}"]
    return [f"sites/{site.id}/{each}" for each in (*tabs, *others)]


def test_markup_stays_text_and_every_page_fits_a_phone_and_names_its_controls(site, cuelight):
    addresses = furnish(site, MARKUP)
    ok(cuelight.api.post("/gateways", json={"id": site.id, "name": MARKUP}))
    ok(cuelight.api.post(f"/gateways/{site.id}/approve"))
    site.member("viewer", MARKUP)
    site.call("POST", "invitations", {"role": "viewer", "name": MARKUP, "tags": [MARKUP]})
    tab = site.open("scenes", viewport=NARROW)
    forms = [f"sites/{site.id}/{each}" for each in ("new-scene", "new-device", "people")]
    for address in (*addresses, *forms, "sites", "directory"):
        tab.go(address)
        expect(tab.page.locator("h1")).not_to_have_text(re.compile("Not found|could not"))
        expect(tab.page.locator("body")).to_contain_text(MARKUP)
        assert tab.page.locator("img:not([src$='icon.svg'])").count() == 0, address
        assert tab.page.evaluate("document.documentElement.scrollWidth") <= NARROW["width"], address
        assert tab.page.evaluate(UNNAMED) == [], address


@pytest.mark.parametrize(
    ("role", "doing"),
    [("viewer", set()), ("operator", {"Run now", "Cancel the run", "thing on", "thing off"})],
)
def test_a_viewer_is_offered_no_change_and_an_operator_no_edit(site, role, doing):
    addresses = furnish(site, "thing")
    tab = site.open("scenes", role=role)
    main, offered = tab.page.get_by_role("main"), set()
    for address in addresses:
        tab.go(address)
        expect(tab.page.locator("h1")).not_to_have_text(re.compile("Not found|could not"))
        offered.update(main.locator("button, .button").all_inner_texts())
        assert main.locator("textarea, [role=switch]").count() == 0, address
    assert offered - LOOKING == doing
    tab.go(f"sites/{site.id}/new-scene")
    expect(tab.page.locator("h1")).to_have_text("Not found")


def test_the_list_reads_as_sentences_a_page_at_a_time_and_switches_a_scene(site):
    site.apply(*({**PORCH, "id": f"scene-{n}"} for n in range(120)))
    tab = site.open("scenes")
    rows = tab.page.locator(".rows > li")
    expect(rows).to_have_count(50)
    expect(rows.first).to_contain_text("When door open is true, then set lamp power to on.")
    tab.click("Next page")
    expect(rows.first).to_contain_text("scene-50")
    tab.fill(tab.page, Search_scenes="scene-119")
    expect(rows).to_have_count(1)
    rows.get_by_role("switch").uncheck()
    expect(rows).to_contain_text("Disabled")
    assert site.call("GET", "scenes/scene-119")["status"] == "disabled"


def test_why_shows_each_condition_with_its_present_value(site):
    warm = {"device": "room", "attribute": "temperature", "above": 20}
    site.apply(PORCH | {"if": {"any": [warm, {"not": DOOR_OPENS}]}})
    site.call("POST", "devices/door/state", {"open": True})
    tab = site.open("scenes/porch/why")
    now = tab.page.locator(".card", has_text="If now")
    leaf = now.locator(".tree .row", has_text="Room temperature")
    expect(leaf).to_have_text(re.compile("^Unknown.*Now unknown"))
    expect(tab.page.locator(".note")).to_contain_text("Skipped")
    site.call("POST", "devices/room/state", {"temperature": 21.5})
    expect(leaf).to_have_text(re.compile("^True.*Now 21.5"))


def test_why_tells_a_change_from_a_test_by_its_kind_and_not_by_its_words(site):
    counter = {"id": "meter", "attributes": {"changes": {"type": "number"}}}
    subject = {"device": "meter", "attribute": "changes"}
    site.apply(
        {"id": "a", "when": [subject, subject | {"above": 1}], "then": []}, devices=[counter]
    )
    tab = site.open("scenes/a/why")
    expect(tab.page.locator(".tree .badge")).to_have_text(["Waiting", "Unknown"])


def test_nothing_is_discarded_or_deleted_until_that_is_confirmed(site):
    site.apply(PORCH)
    tab = site.open("scenes/porch")
    name = tab.page.get_by_label("Name", exact=True)
    name.fill("Mine")
    for action in ("Discard", "Delete"):
        tab.click(action)
        tab.click("Cancel")
    tab.page.reload()
    expect(name).to_have_value("Mine")
    tab.click("Discard")
    tab.click("Discard them")
    expect(name).to_have_value("")
    tab.click("Delete")
    tab.click("Delete the scene")
    expect(tab.page.get_by_text("No scene yet")).to_be_visible()
    tab.click("Audit")
    tab.page.get_by_text("What changed").first.click()
    expect(tab.page.locator("del", has_text="porch")).to_be_visible()


def test_a_device_takes_commands_and_only_a_simulated_one_can_be_poked(site):
    vent = {
        "id": "vent",
        "commands": {"open": {"params": {"percent": {"type": "number", "max": 100}}}},
    }
    site.apply(devices=[*DEVICES, vent])
    tab = site.open("devices")
    tab.click("Tell vent: open")
    tab.fill(tab.page, Percent="40")
    tab.click("Send")
    [command] = eventually(lambda: site.call("GET", "devices/vent/commands?wait=0")["items"])
    assert command["with"] == {"percent": 40}
    expect(tab.page.get_by_text("Poke")).to_have_count(0)


def test_a_device_beyond_the_first_hundreds_can_be_found_in_the_builder(site):
    site.apply(devices=[{"id": f"plug-{n}", "attributes": {"power": POWER}} for n in range(400)])
    tab = site.open("new-scene")
    item = tab.add(tab.part("Then"), "action", "Command a device")
    item.get_by_role("combobox", name="Find a device").fill("plug-399")
    tab.page.keyboard.press("Enter")
    expect(tab.page.locator(".sentence")).to_contain_text("plug-399")
    tab.fill(item, Power="off")
    tab.fill(tab.page, Name="Plug")
    tab.save()
    expect(item.get_by_label("Power", exact=True)).to_have_value("1")


def test_a_webhook_is_made_pinged_and_its_dead_letter_replayed(site):
    site.apply(PORCH)
    tab = site.open("webhooks")
    tab.click("New webhook")
    tab.fill(tab.page, Name="Billing", URL=f"http://{HOST}:{free_port()}/")
    tab.page.get_by_label("A run starts").check()
    tab.click("Add the webhook")
    expect(tab.page.locator("dialog pre")).to_contain_text("whsec_")
    tab.click("Done")
    site.call("POST", "scenes/porch/run")
    [letter] = eventually(lambda: site.call("GET", "dead-letters")["items"])
    tab.click("Ping")
    expect(tab.page.locator("li", has_text="A ping")).to_contain_text("private")
    tab.click("Replay")
    eventually(
        lambda: [e for e in site.call("GET", "dead-letters")["items"] if e["id"] > letter["id"]]
    )


def test_a_page_waits_out_a_short_429_and_shows_a_long_one(site):
    site.apply(PORCH)
    tab = site.open("devices", expecting=["429"])
    for seconds, shown in (("0", "porch"), ("60", "Too often.")):
        refusal = {"status": 429, "headers": {"Retry-After": seconds}}
        tab.page.route(
            re.compile(r"/scenes(\?|$)"),
            lambda route, _, refusal=refusal: route.fulfill(
                **refusal, json={"detail": "Too often."}
            ),
            times=1,
        )
        tab.go(f"sites/{site.id}/scenes")
        expect(tab.page.get_by_role("main")).to_contain_text(shown)
        tab.go(f"sites/{site.id}/devices")
        expect(tab.page.get_by_role("main")).to_contain_text("lamp")


def test_a_device_shows_its_problems_and_a_run_how_far_its_command_has_come(site):
    site.apply(PORCH)
    site.call("POST", "devices/lamp/state", {"online": False, "power": "dim", MARKUP: 1})
    tab = site.open("devices")
    expect(tab.page.locator(".note.warn")).to_contain_text('"dim" is no enum value')
    expect(tab.page.get_by_text("is not declared")).to_contain_text(MARKUP)
    run = site.call("POST", "scenes/porch/run")
    tab.go(f"sites/{site.id}/runs/{run['id']}")
    expect(tab.page.locator(".timeline")).to_contain_text("kept until the device is back")
    site.call("POST", f"devices/lamp/commands/{run['steps'][0]['command_id']}/result", {})
    expect(tab.page.locator(".timeline")).to_contain_text("confirmed by the device")


def test_a_device_that_has_left_is_missing_and_a_bridge_is_not_called_unheard(site):
    bridge = {"id": "finder", "mqtt": {"format": "homeassistant", "base_topic": f"ha-{site.id}"}}
    site.apply(devices=[bridge, {"id": "bulb", "missing": True}])
    cards = site.open("devices").page.locator(".card.device")
    expect(cards.filter(has_text="bulb")).to_contain_text("Missing")
    expect(cards.filter(has_text="finder")).not_to_contain_text("heard")
