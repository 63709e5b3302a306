"""A household from an empty server to its erasure. Its people use nothing but the pages."""

import re
import sqlite3
import subprocess
from contextlib import closing

import httpx
import pytest
from playwright.sync_api import expect

from support.browsers import NARROW
from support.processes import HOST
from support.receivers import Receiver
from support.server import ADMIN_KEY

pytestmark = pytest.mark.slow

HOME, LAMP, DOOR = "Дача", "Işık (salon)", "玄関のドア"
FILE = """\
devices: [{id: d7, name: Gewächshaus, attributes: {heat: {type: number}}}]
scenes:
  - {id: s1, name: Helper, then: {device: işık-salon, set: {brightness: 40}}}
  - id: s2
    name: Never
    when: {device: d7, attribute: heat, above: 30}
    if: {device: d7, attribute: heat, below: 10}
    then: {run: s1}
"""


def visit(tab, section, title=None):
    tab.click(section, tab.page.get_by_role("navigation", name="Sections"))
    expect(tab.page.locator("h1")).to_have_text(title or section)


def open_item(tab, section, name):
    visit(tab, section)
    tab.click(name)
    expect(tab.page.locator("h1")).to_have_text(name)


def pick(within, label, name):
    within.get_by_role("combobox", name=label, exact=True).fill(name)
    within.get_by_role("option", name=name, exact=True).click()


def secret(tab):
    text = tab.page.locator("dialog pre").inner_text()
    tab.click("Done")
    return text


def found(server, open_tab):
    failures = ["of 404", "of 409", "net::ERR_"]
    tab = open_tab(server.url, failures).sign_in(ADMIN_KEY)
    tab.fill(tab.page, Name=HOME)
    tab.click("Make the site")
    expect(tab.page.locator("h1")).to_have_text("Add a device")
    return tab


def add_device(tab, name, kind, *, is_real=True):
    visit(tab, "Devices")
    tab.click("Add a device")
    tab.fill(tab.page, Name=name, Kind=kind)
    tab.page.get_by_label("No hardware yet").set_checked(not is_real)
    tab.click("Add the device")
    expect(tab.page.locator("h1")).to_have_text("Scenes")


def join(admin, open_tab, name, role):
    visit(admin, "People")
    admin.click("Invite someone")
    admin.fill(admin.page.get_by_role("dialog"), Reaches="The whole site", Role=role)
    admin.click("Make the link")
    tab = open_tab(admin.url, ["of 401", "of 403", "of 404", "of 409"], viewport=NARROW)
    tab.page.goto(secret(admin))
    tab.fill(tab.page, Your_name=name)
    tab.click("Accept the invitation")
    tab.click("Continue")
    expect(tab.page.locator("h1")).to_have_text("Scenes")
    return tab


@pytest.mark.mosquitto
def test_a_household_is_set_up_lived_in_and_erased(processes, open_tab):
    broker, receiver = processes.mosquitto(), processes.enter_context(Receiver(410))
    settings = {"CUELIGHT_ALLOW_NETWORKS": f"{HOST}/32", "no_proxy": "*"}
    admin = found(processes.cuelight("serve", "--mqtt", broker.url, **settings), open_tab)
    page = admin.page
    main, dialog = page.get_by_role("main"), page.get_by_role("dialog")

    add_device(admin, LAMP, "Dimmer")
    add_device(admin, DOOR, "Door or window", is_real=False)
    open_item(admin, "Devices", LAMP)
    report = "-t", main.locator("code", has_text="/state").inner_text(), "-m", '{"rssi": -60}'
    subprocess.run(["mosquitto_pub", "-h", HOST, "-p", str(broker.port), *report], check=True)
    admin.click("Declare rssi")
    expect(main).to_contain_text(re.compile("From 0 to 100 %.*rssiAny number"))

    visit(admin, "Settings")
    admin.click("Edit the site")
    admin.fill(dialog, Latitude="55,75", Longitude="37,62")
    admin.click("Save")
    expect(main).to_contain_text("55.75, 37.62")
    for noun, fields in {
        "channel": {"Name": "Annem", "Account": "None yet"},
        "template": {"Name": "Жара", "Message": "It is hot."},
        "product": {"Name": "Πρίζα"},
    }.items():
        admin.click(f"Add a {noun}")
        admin.fill(dialog, **fields)
        admin.click(f"Add the {noun}")
        expect(admin.part(f"{noun.title()}s")).to_contain_text(fields["Name"])
    admin.fill(page, Or_paste_it_here=FILE)
    admin.click("Show the plan")
    expect(main).to_contain_text("Never never runs when Gewächshaus heat is above 30")
    admin.click("Apply 3 changes")
    expect(page.get_by_label("Or paste it here")).to_have_value("")
    admin.fill(page, Or_paste_it_here="devices: [{id: d7}]")
    admin.click("Show the plan")
    expect(main.locator(".note.bad li")).to_have_text("The scene Never")

    visit(admin, "Webhooks")
    admin.click("New webhook")
    admin.fill(dialog, Name="Журнал", URL=receiver.url)
    admin.click("Add the webhook")
    assert secret(admin).startswith("whsec_")
    visit(admin, "Scenes")
    admin.click("New scene")
    admin.fill(page, Name="Welcome")
    admin.add(admin.part("When"), "trigger", "A device", Device=DOOR)
    span = admin.add(admin.part("If"), "condition", "A span of time", After="Midnight")
    admin.fill(span, Before="Midnight")
    expect(span).to_contain_text("Give a time, or under More some days or dates.")
    span.locator("summary").click()
    admin.fill(span, From_date="03-01", To_date="02-29")
    admin.add(admin.part("Then"), "action", "Run a scene", Scene="Helper")
    admin.add(admin.part("Then"), "action", "Post to a webhook")
    expect(page.locator(".sentence")).to_contain_text("from 1 Mar to 29 Feb")
    admin.save()

    editor = join(admin, open_tab, "Ayşe", "Editor: also edits")
    theirs = editor.page.get_by_role("main")
    open_item(admin, "Webhooks", "Журнал")
    visit(editor, "Devices")
    editor.click(f"Set {LAMP}: power on")
    expect(editor.page.locator("#toasts")).to_contain_text(f"Sent to {LAMP}")
    visit(admin, "Devices")
    admin.click(f"Poke {DOOR}: open true")
    visit(editor, "Runs")
    expect(theirs).to_contain_text("Could not post to Журнал. It answered 410.")
    receiver.answer = 204
    open_item(admin, "Webhooks", "Журнал")
    admin.click("Enable")
    admin.click("Replay")
    expect(main).to_contain_text("Delivered 204")

    open_item(editor, "Scenes", "Helper")
    editor.click("Delete")
    editor.click("Delete the scene")
    users = editor.page.get_by_role("dialog").get_by_role("link")
    expect(users).to_have_count(2)
    users.get_by_text("Never").click()
    expect(editor.page.locator("h1")).to_have_text("Never")
    editor.click("Duplicate")
    expect(editor.page.get_by_label("Name", exact=True)).to_have_value("Copy of Never")
    for name in ("Never", "Welcome", "Helper"):
        open_item(admin, "Scenes", name)
        admin.click("Delete")
        admin.click("Delete the scene")
        expect(page.locator("h1")).to_have_text("Scenes")
    expect(theirs).to_contain_text("The site has no such scene. Choose another.")

    open_item(admin, "Devices", LAMP)
    admin.click("Delete")
    admin.click("Delete the device")
    expect(page.locator("h1")).to_have_text("Devices")
    visit(admin, "Runs")
    pick(page, "Device", DOOR)
    expect(main.locator(".timeline > li")).to_have_count(1)
    admin.click("Welcome (deleted)")
    expect(main).to_contain_text(f"Set {LAMP} (deleted) brightness to 40")
    page.go_back()
    expect(page.get_by_role("combobox", name="Device")).to_have_value(DOOR)
    visit(admin, "Audit", "Audit trail")
    expect(main).to_contain_text(re.compile(rf"Command device {re.escape(LAMP)}.*by Ayşe"))
    assert not re.search(r"işık-salon|\bs[12]\b|invited", main.inner_text())
    admin.click(f"Erase {LAMP}")
    admin.click("Erase it")
    expect(main).to_contain_text("Erase a device")
    expect(main).not_to_contain_text(LAMP)

    visit(admin, "People")
    admin.click("Change Ayşe")
    admin.fill(dialog, Role="Viewer: only looks")
    admin.click("Save")
    expect(editor.page.locator("h1")).to_have_text("Not found")
    visit(admin, "Keys")
    admin.click("Revoke From the invitation")
    admin.click("Revoke the key")
    expect(editor.page.get_by_role("alert")).to_have_text("This key has been revoked.")

    visit(admin, "Sites")
    main.get_by_role("link", name=HOME).click()
    visit(admin, "Settings")
    admin.click("Delete this site")
    admin.click("Delete the site")
    expect(main).to_contain_text("No site yet")
    visit(admin, "Server audit")
    admin.click(f"Erase {HOME}")
    admin.click("Erase it")
    expect(main).to_contain_text("Erase a site")
    expect(main).not_to_contain_text(HOME)


def test_a_gateway_falls_silent_a_reply_is_lost_and_the_server_returns(
    processes, open_tab, tmp_path
):
    server = processes.cuelight("serve")
    admin = found(server, open_tab)
    page = admin.page
    main, dialog = page.get_by_role("main"), page.get_by_role("dialog")

    page.route("**/devices", lambda route: (route.fetch(), route.abort()), times=1)
    admin.fill(page, Name=LAMP)
    admin.click("Add the device")
    expect(main).to_contain_text("The server cannot be reached.")
    page.get_by_label("Tags").fill("lights")
    admin.click("Add the device")
    expect(main).to_contain_text(re.compile("Your earlier try has arrived.*lights", re.DOTALL))
    admin.click("Add the device")
    expect(page.locator("h1")).to_have_text("Scenes")
    visit(admin, "Devices")
    expect(main.locator(".device")).to_contain_text(["lights"])

    visit(admin, "Gateways")
    admin.click("Register a gateway")
    admin.fill(dialog, Name="Сарай")
    pick(dialog, "Site", HOME)
    admin.click("Register it")
    headers = {"Authorization": f"Bearer {secret(admin)}"}
    admin.click("Approve Сарай")
    admin.click("Approve it")
    expect(main).to_contain_text("Unknown")
    passer_by = open_tab(server.url, ["net::ERR_"])
    passer_by.page.goto(f"{server.url}/#/directory")
    url = f"{server.url}/api/v1/gateways/heartbeat"
    httpx.post(url, json={"status": "running"}, headers=headers, trust_env=False)
    listed = passer_by.page.locator(".rows > li")
    expect(listed).to_contain_text("Online")

    visit(admin, "Sites")
    main.get_by_role("link", name=HOME).click()
    expect(page.locator("h1")).to_have_text("Scenes")
    server.kill()
    visit(admin, "Devices", "This page could not be shown")
    with closing(sqlite3.connect(tmp_path / "cuelight-data" / "cuelight.db")) as database, database:
        moved = "heard_at = heard_at - :ago, changes_at = changes_at - :ago"
        database.execute(f"UPDATE gateways SET {moved}", {"ago": 16 * 60_000})
    server.command[-1] = server.url.rpartition(":")[2]
    server.start()
    expect(listed).to_contain_text("Delayed")
    expect(main.locator(".device", has_text="Сарай")).to_contain_text("delayed")
