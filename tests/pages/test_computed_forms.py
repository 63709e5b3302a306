"""The builder's fields for a device, a bound, a `for` and a time that an expression gives."""

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.slow

DIMMER = {
    "id": "dimmer",
    "tags": ["lights"],
    "attributes": {"level": {"type": "number", "unit": "%", "writable": True}},
}
LEVEL = "devices.dimmer.level"


def test_each_can_be_made_an_expression_saved_and_explained(site):
    site.apply(devices=[DIMMER])
    tab = site.open("new-scene")
    tab.fill(tab.page, Name="Scene")
    time = tab.add(tab.part("When"), "trigger", "A time")
    time.get_by_text("More").click()
    tab.click("ƒx Calculate the time", time)
    test = tab.add(tab.part("When"), "trigger", "A device", Device="dimmer")
    test.get_by_text("More").click()
    tab.click("ƒx Calculate “is above”", test)
    tab.click("ƒx Calculate how long", test)
    tab.fill(test, **{"Value (expression)": f"{LEVEL} / 2", "Has lasted for (expression)": LEVEL})
    tab.add(tab.part("Then"), "action", "Command one of several", Among="A tag", Level="40")
    tab.save()
    written = site.written("scene")
    assert written["when"] == [
        {"at": {"expr": '"07:00"'}},
        {"device": "dimmer", "attribute": "level", "above": {"expr": f"{LEVEL} / 2"}}
        | {"for": {"expr": LEVEL}},
    ]
    assert written["then"] == [
        {"device": {"expr": "trigger.device"}, "among": {"tag": "lights"}, "set": {"level": 40}}
    ]
    expect(tab.page.locator(".sentence").first).to_contain_text(
        f"dimmer level is above ({LEVEL} / 2) for ({LEVEL}), then set the device (trigger.device), "
        "one of those tagged lights, level to 40 %"
    )
