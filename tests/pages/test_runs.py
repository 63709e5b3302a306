"""Runs and Why in a site that is too large for its first page of anything."""

import re

from playwright.sync_api import expect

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
