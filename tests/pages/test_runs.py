"""Runs and Why in a site that is too large for its first page of anything."""

import re

import pytest
from playwright.sync_api import expect

from support.browsers import NARROW
from support.server import POWER

LAMPS = [
    {"id": f"d{n}", "name": f"Lamp {n}", "tags": ["lamps"], "attributes": {"power": POWER}}
    for n in range(310)
]
SCENES = [{"id": f"s{n}", "name": f"Scene {n}", "then": {"log": "hello"}} for n in range(305)]


def pick(tab, label, text):
    tab.page.get_by_role("combobox", name=label, exact=True).fill(text)
    tab.page.keyboard.press("Enter")


def test_runs_are_named_and_filtered_and_back_returns_to_its_place(site):
    site.apply(*SCENES, devices=LAMPS, site={"timezone": "Asia/Kolkata"})
    site.call("POST", "devices/d309/commands", {"set": {"power": "on"}})
    for _ in range(70):
        site.call("POST", "scenes/s304/run")
    tab = site.open("runs")
    page, titles = tab.page, tab.page.locator(".timeline .title")
    expect(titles).to_have_text(["Scene 304"] * 50)

    pick(tab, "Device", "lamp 309")
    expect(titles).to_contain_text(["Lamp 309"])
    site.call("PUT", "devices/d309", LAMPS[309] | {"name": "Porch"})
    expect(titles).to_contain_text(["Porch"])
    page.get_by_role("combobox", name="Device").fill("")
    pick(tab, "Scene", "s304")
    expect(page).to_have_url(re.compile(r"runs\?scene=s304$"))
    page.get_by_label("From").fill("2020-02-03T12:00")
    page.get_by_label("Until").fill("2020-02-02T12:00")
    expect(page.get_by_role("alert")).to_have_text("It ends before it begins.")
    page.get_by_label("Until").fill("2020-02-04T12:00")
    expect(page.get_by_text("Nothing matches", exact=True)).to_be_visible()
    assert "since=2020-02-03T06%3A30" in page.url
    page.get_by_label("Until").fill("")
    tab.click("Next page")
    expect(titles).to_have_count(20)

    titles.last.focus()
    address, top = page.url, page.evaluate("scrollY")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("Run of Scene 304")
    page.go_back()
    expect(titles).to_have_count(20)
    expect(titles.last).to_be_focused()
    assert (page.url, page.evaluate("scrollY")) == (address, top)
    assert top > 0
    expect(page.get_by_role("combobox", name="Scene")).to_have_value("Scene 304")
    expect(page.get_by_label("From")).to_have_value("2020-02-03T12:00")
    tab.click("Previous page")
    expect(titles).to_have_count(50)


VOLTS = {"volts": {"type": "number", "unit": "V"}}
METERS = [
    {"id": f"m{n}", "name": f"Meter {n}", "tags": ["meters"], "attributes": VOLTS}
    for n in range(310)
]
SURGE = {
    "id": "surge",
    "name": "Surge",
    "for_each": {"tag": "meters"},
    "when": {"device": "this", "attribute": "volts", "above": 250},
    "if": {"device": "this", "attribute": "volts", "below": 900},
    "then": [{"run": "s304"}, {"delay": "1h"}],
    "on_clear": {"log": "over"},
}
RAW = re.compile(r"\b(m\d+|s304)\b|\d\dT\d\d|\?device|[{}]|\w{10}-\d+")


@pytest.mark.slow
def test_a_fleets_alarm_and_all_clear_read_by_names_for_any_member(site):
    site.apply(*SCENES, SURGE, devices=METERS)
    site.call("POST", "devices/m309/state", {"volts": 999})
    site.call("POST", "devices/m0/state", {"volts": 260})
    tab = site.open("scenes/surge/why")
    page, main, note = tab.page, tab.page.locator("main"), tab.page.locator(".note").last
    expect(note).to_contain_text("fires again: Meter 0 volts is above 250")
    assert not RAW.search(note.inner_text())

    tab.click("The waiting run")
    expect(page.locator(".timeline")).to_contain_text("Run the scene Scene 304")
    site.call("PUT", "scenes/s304", SCENES[304] | {"name": "Call"})
    site.call("POST", "devices/m0/state", {"volts": 230})
    expect(main).to_contain_text("Its trigger is false again.")
    expect(main).to_contain_text("Run the scene Call")
    expect(page.get_by_role("button", name="Cancel the run")).to_be_hidden()
    assert not RAW.search(main.inner_text())

    page.go_back()
    expect(note.locator(".row", has_text="Last run")).to_contain_text("All-clear")
    pick(tab, "Member", "Meter 309")
    expect(note.locator(".row", has_text="Last run")).to_contain_text(
        "SkippedMeter 309 volts is below 900: false. It read 999."
    )
    pick(tab, "Member", "Meter 99")
    expect(note).to_contain_text("It waits until Meter 99 volts is above 250")
    expect(note).not_to_contain_text("Last run")
    site.call("POST", "scenes/surge/run", {"device": "m99"})
    expect(note.locator(".row", has_text="Last run")).to_contain_text("Running")

    page.set_viewport_size(NARROW)
    tab.go(f"sites/{site.id}/runs?status=skipped")
    expect(page.locator(".timeline")).to_contain_text("Meter 309 volts is below 900: false")
    tab.go(f"sites/{site.id}/runs?device=m0")
    cleared = page.locator(".timeline li", has_text="All-clear")
    expect(cleared).to_contain_text("The alarm was over: Meter 0 volts is 230 V")
    cleared.get_by_role("link").click()
    expect(page.locator("h1")).to_have_text("All-clear of Surge")
    expect(page.locator(".timeline li")).to_contain_text(["Log “over”"])
    expect(main).not_to_contain_text("Not reached")
    tab.click("Why, at that moment")
    expect(note).to_contain_text("The alarm was over, so its all-clear ran.")
    pick(tab, "Member", "Meter 309")
    expect(note).to_contain_text("but it was skipped: Meter 309 volts is below 900")
    assert not RAW.search(note.inner_text())

    tab.go(f"sites/{site.id}/weather")
    link = page.get_by_role("link", name="Set the position")
    expect(link).to_have_attribute("href", f"#/sites/{site.id}/settings")


@pytest.mark.slow
def test_the_scenes_list_and_the_builder_reach_past_the_first_of_everything(site):
    devices = [each | {"tags": [f"t{1000 + n}"]} for n, each in enumerate(METERS)]
    late = {
        "id": "late",
        "when": {"device": "m309", "attribute": "volts", "above": 250},
        "then": [{"run": "s304"}, {"log": 'm309 volts "m309"'}],
    }
    site.apply(*SCENES, late, devices=devices)
    site.call("POST", "devices/m309/state", {"online": False})
    tab = site.open("scenes")
    page, rows = tab.page, tab.page.locator("ul.rows > li")
    page.get_by_label("Search scenes").fill("late")
    told = 'Meter 309 volts is above 250 V, then run the scene Scene 304, log “m309 volts "m309"”.'
    expect(rows).to_contain_text([f"{told}Meter 309 is offline."])

    tab.click("late")
    expect(page.get_by_role("combobox", name="Scene", exact=True)).to_have_value("Scene 304")
    pick(tab, "Scene", "Scene 303")
    expect(page.locator(".sentence").first).to_contain_text("run the scene Scene 303")
    tab.add(tab.part("If"), "condition", "Devices with a tag", Tag="t1309")
    expect(page.locator(".sentence").first).to_contain_text("on any of t1309")
    page.go_back()
    expect(page.get_by_label("Search scenes")).to_have_value("late")
    expect(rows).to_have_count(1)
