"""Setting up a site and looking after it, by the pages alone."""

import json
import re
from zipfile import ZipFile

import pytest
from apprise import Apprise
from playwright.sync_api import expect

from support.notifications import Gateway, answer
from support.processes import HOST, eventually
from support.server import ADMIN_KEY, ok

FILE = """\
site: {name: Çiftlik}
devices:
  - {id: lamp, name: Porch lamp, attributes: {power: {type: boolean, writable: true}}}
webhooks:
  - {id: books, name: Books, url: "https://books.example/in"}
scenes:
  - id: dusk
    name: At dusk
    when: {at: sunset}
    then: {device: lamp, set: {power: true}}
"""


@pytest.fixture
def server(processes):
    return processes.cuelight("serve", CUELIGHT_ALLOW_NETWORKS=f"{HOST}/32", no_proxy="*")


def downloaded(tab, label):
    with tab.page.expect_download() as download:
        tab.click(label)
    return download.value.path()


def choose(tab, name, content):
    file = {"name": name, "mimeType": "text/plain", "buffer": content}
    tab.page.get_by_label("A file, in YAML or JSON").set_input_files(file)
    tab.click("Show the plan")


def test_a_site_is_made_placed_filled_from_a_file_exported_and_erased(server, open_tab):
    tab = open_tab(server.url, ["of 400", "of 404", "of 412"]).sign_in(ADMIN_KEY)
    page, dialog, main = tab.page, tab.page.get_by_role("dialog"), tab.page.get_by_role("main")
    tab.fill(page, Name="Farm")
    tab.click("Make the site")
    expect(page).to_have_url(re.compile("new-device"))
    tab.click("Settings")
    expect(main).to_contain_text("None, so scenes cannot use the sun")
    tab.fill(page, Or_paste_it_here=FILE)
    tab.click("Show the plan")
    expect(main.locator(".note.bad")).to_contain_text(re.compile("Line 9.*latitude"))

    tab.click("Edit the site")
    tab.fill(dialog, Latitude="52,5", Longitude="13.4", Country="de-be")
    theirs = {"name": "The farm", "metadata": {"plan": "gold"}}
    ok(server.api.put("/sites/farm/document", json={"site": theirs}))
    tab.click("Save")
    expect(dialog).to_contain_text("Somebody else has changed this site")
    tab.click("Save")
    expect(main).to_contain_text("Germany (DE-BE)")
    placed = theirs | {"latitude": 52.5, "longitude": 13.4, "timezone": "Europe/Berlin"}
    assert ok(server.api.get("/sites/farm")).items() >= placed.items()
    expect(page.get_by_label("Or paste it here")).to_have_value(FILE)

    page.get_by_label("Also delete what the file does not have").check()
    located = FILE.replace("Çiftlik", "Çiftlik, latitude: 41, longitude: 29")
    choose(tab, "farm.yaml.txt", located.replace("\n", "\r\n").encode("utf-16"))
    expect(main.locator("li", has_text="Adds 1 scene")).to_contain_text("At dusk")
    expect(main.locator("li", has_text="site’s settings")).to_contain_text("country, metadata")
    ok(server.api.put("/sites/farm/scenes/theirs", json={"name": "Theirs", "then": {"log": "A"}}))
    tab.click("Apply 4 changes")
    expect(main).to_contain_text("The site has changed since that plan")
    expect(main.locator("li", has_text="Deletes 1 scene")).to_contain_text("Theirs")
    ok(server.api.get("/sites/farm/scenes/theirs"))
    tab.click("Apply 5 changes")
    expect(dialog).to_contain_text(re.compile("secret of Books.*whsec_"))
    tab.click("Done")
    expect(page.locator(".site-picker")).to_contain_text("Çiftlik")

    choose(tab, "farm.yaml", downloaded(tab, "Download the site file").read_bytes())
    expect(main).to_contain_text("This file changes nothing")
    everything = downloaded(tab, "Download everything")
    choose(tab, "farm.zip", everything.read_bytes())
    expect(main).to_contain_text("This is a ZIP file")
    with ZipFile(everything) as archive:
        document = json.loads(archive.read("site.json"))
    document["scenes"][0]["then"] = {"device": "lmap", "set": {"power": True}}
    text = json.dumps(document, indent=2)
    choose(tab, "SITE.JSON", text.encode("utf-8-sig"))
    line = text[: text.index("lmap")].count("\n") + 1
    expect(main.locator(".note.bad")).to_contain_text(re.compile(f"Line {line}No device"))

    tab.click("Delete this site")
    dialog.get_by_label("Also erase").check()
    tab.click("Delete the site")
    expect(main).to_contain_text("No site yet")
    assert "Çiftlik" not in server.api.get("/audit").text


def test_a_webhook_is_edited_retried_disabled_enabled_replayed_and_rotated(server, open_tab):
    def run():
        ok(server.api.post("/sites/home/scenes/bell/run"))

    bell = {"id": "bell", "name": "Doorbell", "then": {"log": "Rung"}}
    ok(server.api.put("/sites/home/document", json={"scenes": bell}))
    tab = open_tab(server.url, ["of 404", "of 412"]).sign_in(ADMIN_KEY)
    page, dialog, main = tab.page, tab.page.get_by_role("dialog"), tab.page.get_by_role("main")
    target = "/sites/home/webhooks/billing"
    with Gateway() as hook:
        tab.go("sites/home/webhooks")
        tab.click("New webhook")
        tab.fill(dialog, Name="Billing", URL=f"http://{hook.address}/first")
        dialog.get_by_label("A run starts").check()
        tab.click("Add the webhook")
        tab.click("Done")
        tab.click("Edit")
        dialog.get_by_role("combobox").click()
        dialog.get_by_role("option", name="Doorbell").click()
        tab.click("Save")
        expect(main.locator(".card")).to_contain_text("Doorbell")

        hook.replies = [answer(503, wait=3600), answer(410)]
        run()
        expect(main).to_contain_text("Failed 503")
        tab.click("Retry now")
        expect(main.locator(".card")).to_contain_text("Disabled")
        letter = main.locator("li", has_text="A run starts, for Billing")
        expect(letter).to_contain_text(re.compile("From Doorbell.*Nothing would be sent"))
        expect(main.get_by_role("button", name="Replay")).to_have_count(0)

        tab.click("Pause")
        moved = ok(server.api.get(target)) | {"url": f"http://{hook.address}/second"}
        ok(server.api.put(target, json=moved))
        hook.replies = [answer(410)]
        run()
        eventually(lambda: ok(server.api.get(target))["status"] == "disabled")
        tab.click("Enable")
        expect(page.locator("#toasts")).to_contain_text("so nothing was done")
        expect(main.locator(".card")).to_contain_text("/second")
        tab.click("Enable")
        tab.click("Replay all")
        tab.click("Replay them")
        expect(main.get_by_text("Delivered 200")).to_have_count(2)
        assert [post.path for post in hook.posts] == ["/first"] * 2 + ["/second"] * 3

        tab.click("Rotate the secret")
        ok(server.api.post(f"{target}/rotate"))
        tab.click("Make a new secret")
        expect(dialog).to_contain_text("It has just got a new secret")
        tab.click("Make a new secret")
        expect(dialog.locator("pre")).to_contain_text("whsec_")
        tab.click("Done")
        assert not re.search(r"\.v1|rule\.", main.inner_text())
        tab.click("Delete")
        tab.click("Delete the webhook")
        expect(main).to_contain_text("No webhook yet")


@pytest.mark.slow
def test_a_channel_and_a_template_are_added_used_edited_and_deleted(site):
    site.apply()
    tab = site.open("settings", expecting=["of 404", "of 409"])
    page, dialog, main = tab.page, tab.page.get_by_role("dialog"), tab.page.get_by_role("main")
    tab.click("Add a template")
    tab.fill(dialog, Name="Alarm", Message="It is open.")
    tab.click("Add the template")
    tab.click("Add a channel")
    tab.fill(dialog, Name="Texts", Account="None yet")
    dialog.get_by_label("Recipients").fill("+1 555 555 0100")
    tab.click("Add the channel")
    expect(main.locator("li", has_text="Texts")).to_contain_text("No account")
    action = {"notify": "texts", "to": "+15555550100", "template": "alarm"}
    site.call("PUT", "scenes/tell", {"name": "Tell them", "then": action})
    site.call("POST", "scenes/tell/run")
    tab.click("Delete Alarm")
    tab.click("Delete the template")
    expect(dialog).to_contain_text("The scene Tell them")
    tab.click("Cancel")

    tab.click("Texts")
    expect(main).to_contain_text("Nothing would be sent")
    with Gateway() as gateway:
        tab.click("Edit")
        tab.fill(dialog, Account="Another service, by its URL")
        tab.fill(dialog, Apprise_URL=f"json://{gateway.address}/t0ken")
        tab.click("Save")
        tab.click("Edit")
        tab.fill(dialog, Name="Text messages")
        assert "t0ken" not in page.content()
        tab.click("Save")
        tab.click("Replay")
        expect(main).to_contain_text("Delivered")
        assert [(p.path, p.json["message"]) for p in gateway.posts] == [("/t0ken", "It is open.")]
    site.call("DELETE", "scenes/tell")
    tab.click("Delete")
    tab.click("Delete the channel")
    expect(main).to_contain_text("No channel yet")


@pytest.mark.slow
def test_each_services_account_is_saved_as_it_was_typed(site):
    site.apply()
    tab = site.open("settings")
    dialog, odd = tab.page.get_by_role("dialog"), "p@ss/w:rd?#%41 ü"
    sid, mail = "AC" + "a" * 32, {"From_address": "a+b@example.com", "User_name": "a@example.com"}
    cases = {
        "SMS": (
            {"Account_SID": f" {sid} ", "Auth_token": "b" * 32, "From_number": "+1 (555) 555-0100"},
            {"account_sid": sid, "auth_token": "b" * 32, "source": "+15555550100"},
        ),
        "Email": (
            mail | {"SMTP_server": "smtp.example.com:465", "Password": odd},
            {"smtp_host": "smtp.example.com", "port": 465, "secure_mode": "ssl"}
            | {"user": "a@example.com", "password": odd},
        ),
        "Push": ({}, {"topics": ["15555550101"]}),
        "WhatsApp": (
            {"Access_token": "EAAb1", "Phone_number_ID": "12345"},
            {"token": "EAAb1", "from_phone_id": "12345"},
        ),
    }
    for kind, (typed, expected) in cases.items():
        tab.click("Add a channel")
        tab.fill(dialog, Name=f"By {kind}", Type=kind, **typed)
        with tab.page.expect_response(lambda each: each.request.method == "POST") as saved:
            tab.click("Add the channel")
        url = saved.value.request.post_data_json["url"].replace("{to}", "15555550101")
        service = Apprise.instantiate(url)
        assert saved.value.ok and {key: getattr(service, key) for key in expected} == expected


@pytest.mark.slow
def test_a_draft_that_needs_a_position_leads_to_settings_and_is_still_there_afterwards(site):
    site.apply({"id": "porch", "when": {"at": "18:00"}, "then": {"log": "Evening"}})
    tab = site.open("scenes/porch")
    expect(tab.page.get_by_role("link", name="Set the time zone")).to_be_visible()
    tab.click("YAML")
    tab.page.locator("textarea.code").fill("when: {at: sunset}\nthen: {log: Evening}")
    expect(tab.page.get_by_role("link", name="Set the position")).to_be_visible()
    tab.click("Form")
    expect(tab.part("When").get_by_role("link", name="Set the position")).to_be_visible()
    tab.click("Set the position")
    tab.click("Edit the site")
    tab.fill(tab.page.get_by_role("dialog"), Latitude="−33,9", Longitude="18,4")
    tab.click("Save")
    expect(tab.page.get_by_role("main")).to_contain_text("Africa/Johannesburg")
    tab.go(f"sites/{site.id}/scenes/porch")
    tab.save(version=2)
    assert site.written("porch")["when"] == [{"at": "sunset"}]


@pytest.mark.slow
def test_people_are_offered_only_the_settings_that_they_may_change(site):
    site.apply(channels={"id": "sms"}, templates={"id": "hello", "message": "Hello"})
    buttons = site.open("settings", role="viewer").page.get_by_role("main").get_by_role("button")
    expect(buttons).to_have_text(["Pause", "Download the site file"])
    main = site.open("settings", key=site.member("owner", "Ada")).page.get_by_role("main")
    adding = ["Edit the site", "Add a template", "Add a product"]
    files = ["Download the site file", "Download everything", "Show the plan"]
    expect(main.get_by_role("button").and_(main.locator("button"))).to_have_text(
        ["Pause", *adding, *files]
    )
