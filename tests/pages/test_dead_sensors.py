"""The builder asks what a scene should do when a sensor is dead."""

import pytest
from playwright.sync_api import expect

from support.server import DOOR_OPENS, LAMP_OFF, LAMP_ON

pytestmark = pytest.mark.slow


def test_the_steps_that_lack_a_fallback_are_marked_until_one_is_chosen(site):
    wait, branch = {"wait": DOOR_OPENS, "timeout": "1m"}, {"if": [DOOR_OPENS], "else": [LAMP_OFF]}
    site.apply({"id": "porch", "then": [wait, branch, LAMP_ON]})
    tab = site.open("scenes/porch")
    expect(tab.verdict).to_contain_text("If a sensor is dead")
    expect(tab.page.locator(".loop-note")).to_have_count(2)
    tab.fill(tab.page, When_that_time_is_up="Stop the run", If_it_cannot_tell="Skip this step")
    tab.page.get_by_text("Options", exact=True).click()
    tab.fill(tab.page, After_a_failed_action="Stop the run")
    expect(tab.page.locator(".loop-note")).to_have_count(0)
    for words in ("stop if the time runs out", "neither if that is unknown", "if an action fails"):
        expect(tab.page.locator(".sentence")).to_contain_text(words)
    tab.save(version=2)
    assert site.written("porch") == {
        "id": "porch",
        "on_error": "stop",
        "then": [wait | {"on_timeout": "stop"}, branch | {"on_unknown": "skip"}, LAMP_ON],
    }
