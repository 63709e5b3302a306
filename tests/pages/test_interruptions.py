"""What a slow reply, a refusal or a colleague's edit must not take from someone."""

import re

import pytest
from playwright.sync_api import expect

from support.server import DOOR_OPENS, LAMP_ON

pytestmark = pytest.mark.slow


def dismiss_at_work(tab, label, url):
    """Closes the dialog after its request has left, and before the reply comes."""
    held = []
    tab.page.route(url, lambda route: held.append(route), times=1)
    tab.click(label)
    tab.click("Close")
    expect(tab.page.locator("dialog")).to_have_count(0)
    held[0].continue_()


def test_a_dialog_that_is_dismissed_at_work_still_tells_what_came_of_it(site):
    site.apply()
    tab = site.open("webhooks", expecting=["status of 4"])
    page, dialog = tab.page, tab.page.get_by_role("dialog")
    tab.click("New webhook")
    tab.fill(dialog, Name="Books", URL=f"{tab.url}/books")
    dismiss_at_work(tab, "Add the webhook", "**/webhooks")
    expect(dialog).to_contain_text("whsec_")
    tab.click("Done")
    tab.click("Rotate the secret")
    site.call("POST", "webhooks/books/rotate")
    dismiss_at_work(tab, "Make a new secret", "**/rotate")
    expect(page.locator("#toasts")).to_contain_text("so nothing was done")


def test_settings_keep_the_focus_and_an_empty_list_of_recipients(site):
    templates = [{"id": each, "message": "Open."} for each in ("alarm", "bell")]
    site.apply(templates=templates, channels=[{"id": "texts", "recipients": []}])
    tab = site.open("settings", expecting=["status of 404"])
    page, dialog = tab.page, tab.page.get_by_role("dialog")
    tab.click("Edit texts")
    recipients = dialog.get_by_label("Recipients")
    expect(recipients).to_have_attribute("placeholder", "Nobody")
    recipients.fill("+1")
    recipients.fill("")
    tab.click("Save")
    expect(page.locator("#toasts")).to_contain_text("texts is saved")
    assert site.call("GET", "channels/texts")["recipients"] == []

    page.get_by_role("button", name="Edit alarm").focus()
    site.call("DELETE", "templates/alarm")
    expect(page.get_by_role("region", name="Templates").locator("ul")).to_be_focused()


def test_the_first_steps_follow_a_colleague_and_a_refused_save_ends(site):
    site.apply(devices=[])
    tab = site.open("scenes", expecting=["status of 412"])
    page, main = tab.page, tab.page.get_by_role("main")
    expect(main).to_contain_text("No device yet")
    site.apply()
    expect(main).to_contain_text("Build the first scene")
    site.call("PUT", "scenes/a", {"when": DOOR_OPENS, "then": LAMP_ON})
    expect(page.get_by_label("Search scenes")).to_be_visible()

    tab.click("a")
    tab.fill(page, Name="Mine")

    def refuse(route):
        is_write = route.request.method == "PUT"
        return route.fulfill(status=412, json={}) if is_write else route.fallback()

    page.route(re.compile("/scenes/a$"), refuse)
    tab.click("Save")
    expect(page.locator("#toasts")).to_contain_text("so nothing was done")
