"""Lists of devices, values that stay, `fire_if_true` and `start`, in the builder and in words."""

import pytest
from playwright.sync_api import expect

from support.server import DEVICES, DOOR_OPENS

pytestmark = pytest.mark.slow


def test_each_can_be_built_and_reads_as_a_sentence(site):
    site.apply(devices=[*DEVICES, DEVICES[0] | {"id": "gate"}])
    tab = site.open("new-scene")
    tab.fill(tab.page, Name="Scene")
    when = tab.part("When")
    doors = tab.add(when, "trigger", "A device", Device="door")
    tab.click("+ Another device", doors)
    doors.get_by_label("Device", exact=True).last.select_option(label="gate")
    doors.get_by_text("More").click()
    tab.fill(doors, If_it_is_so_already="Fire")
    tab.add(when, "trigger", "A device", Device="room", Test="has not changed")
    tab.add(when, "trigger", "A device", Device="lamp", Test="changes", To="off", And_stays_for="2")
    tab.add(when, "trigger", "The server’s start")
    tab.add(tab.part("Then"), "action", "Delay")
    tab.save()
    assert site.written("scene")["when"] == [
        DOOR_OPENS | {"device": ["door", "gate"], "fire_if_true": True},
        {"device": "room", "attribute": "temperature", "unchanged_for": "1h"},
        {"device": "lamp", "attribute": "power", "to": "off", "for": "2m"},
        {"start": True},
    ]
    expect(tab.page.locator(".sentence").first).to_contain_text(
        "When door or gate open is true (also if it is so already)"
        " or room temperature has not changed for 1 h"
        " or lamp power changes to off and stays so for 2 min or the server starts"
    )
    expect(site.open("scenes/scene/why").page.locator(".tree li").nth(1)).to_contain_text(
        "Gate open is true"
    )
