"""Users, keys, gateways and the server's audit; and signing in and out with several tabs."""

import re
import zipfile

import httpx
import pytest
from playwright.sync_api import expect

from support.browsers import NARROW
from support.server import ADMIN_KEY, ok

OFF_SCREEN = """[...document.querySelectorAll("nav a")].filter((link) => {
    const { left, right, width } = link.getBoundingClientRect();
    return !width || left < 0 || right > innerWidth;
}).map((link) => link.textContent)"""


def pick(within, label, name):
    within.get_by_role("combobox", name=label, exact=True).fill(name)
    within.get_by_role("option", name=name, exact=True).click()


def secret(tab):
    text = tab.page.locator("dialog pre").inner_text()
    tab.click("Done")
    return text


def call(cuelight, key, method, path, body=None):
    url, headers = f"{cuelight.url}/api/v1/{path}", {"Authorization": f"Bearer {key}"}
    return httpx.request(method, url, headers=headers, json=body, trust_env=False)


def beside(tab, address):
    """Another tab of the same browser."""
    page = tab.context.new_page()
    page.goto(f"{tab.url}/#{address}")
    return page


@pytest.mark.slow
def test_an_admin_looks_after_users_keys_and_gateways(site, cuelight):
    site.apply(site={"name": "Mill"})
    tab = site.open("people", viewport=NARROW, expecting=["of 412"])
    page, dialog = tab.page, tab.page.locator("dialog[open]")
    rows = page.locator(".rows > li")
    assert page.evaluate(OFF_SCREEN) == []

    tab.click("Users")
    tab.click("New user")
    tab.fill(dialog, Name="Eve")
    tab.click("Add the user")
    tab.click("Edit")
    tab.fill(dialog, Name="Eva")
    user = f"/users/{page.url.rsplit('/', 1)[1]}"
    ok(cuelight.api.put(user, json={"name": "Eve", "email": "eve@example.org"}))
    tab.click("Save")
    expect(dialog).to_contain_text(re.compile("eve@example.org.*changed it meanwhile"))
    tab.click("Save")
    expect(page.locator("h1")).to_have_text("Eva")
    assert ok(cuelight.api.get(user))["email"] == "eve@example.org"
    tab.click("New key")
    tab.fill(dialog, Name="Phone")
    tab.click("Make the key")
    her_key = secret(tab)
    expect(rows).to_contain_text(["Eva · Has its user’s access"])
    with page.expect_download() as download:
        tab.click("Export")
    assert "keys.json" in zipfile.ZipFile(download.value.path()).namelist()

    tab.go(f"sites/{site.id}/people")
    tab.click("Add a user")
    pick(dialog, "User", "Eva")
    tab.click("Add them")
    tab.click("Remove Eva")
    expect(dialog).to_contain_text("Viewer of the whole site")
    site.call("PUT", user.replace("/users", "members"), {"role": "editor"})
    tab.click("Remove them")
    expect(dialog).to_contain_text(re.compile("Editor of the whole site.*changed it meanwhile"))
    tab.click("Cancel")
    ok(call(cuelight, her_key, "GET", f"sites/{site.id}"))

    tab.click("Keys")
    tab.click("New key")
    tab.fill(dialog, Name="Sensor", Kind="Device: sends reports and takes commands")
    pick(dialog, "Site", "Mill")
    dialog.get_by_label("door").check()
    tab.click("Make the key")
    report = secret(tab), "POST", f"sites/{site.id}/devices/door/state", {"open": True}
    ok(call(cuelight, *report))
    tab.click("Revoke Sensor")
    expect(dialog).to_contain_text("Reports for door in Mill")
    tab.click("Revoke the key")
    expect(rows.filter(has_text="Sensor")).to_contain_text("Revoked")
    assert call(cuelight, *report).status_code == 401

    tab.click("Gateways")
    tab.click("Register a gateway")
    tab.fill(dialog, Name="Weir")
    pick(dialog, "Site", "Mill")
    tab.click("Register it")
    beat = secret(tab), "POST", "gateways/heartbeat"
    tab.click("Approve Weir")
    tab.click("Approve it")
    expect(rows).to_contain_text([re.compile("In Mill.*Unknown")])
    ok(call(cuelight, *beat, {"status": "running", "message": "All is well"}))
    tab.click("public directory")
    expect(page.locator("h1")).to_have_text("Gateway directory")
    page.get_by_text("Details").click()
    expect(page.get_by_text("All is well")).to_be_visible()
    ok(call(cuelight, *beat, {"status": "stopped", "version": "2.1"}))
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    expect(page.get_by_text("2.1")).to_be_visible()
    expect(rows).to_have_text([re.compile("^(?!.*All is well).*Stopped")])
    tab.click("Gateways")
    tab.click("Remove Weir")
    tab.click("Remove it")
    expect(page.get_by_text("No gateway yet")).to_be_visible()

    tab.click("Server audit")
    tab.fill(page, About="Members")
    pick(page, "Site", "Mill")
    expect(rows).to_contain_text(["Change the access of Eva in Mill", "Add member Eva in Mill"])
    page.reload()
    expect(rows).to_have_count(2)
    expect(page.get_by_role("combobox", name="Site")).to_have_value("Mill")
    tab.go(user[1:])
    tab.click("Delete")
    tab.click("Delete the user")
    expect(page.locator("h1")).to_have_text("Users")
    tab.click("Server audit")
    tab.click("Erase Eva")
    tab.click("Erase them")
    expect(rows.first).to_contain_text("Erase a user")
    expect(page.get_by_role("main")).not_to_contain_text(re.compile("Eva|user \\d"))


def test_a_member_keeps_their_keys_and_every_tab_says_what_has_ended(site, cuelight, open_tab):
    site.apply(site={"name": "Barn"})
    phone = open_tab(cuelight.url, expecting=["of 401", "of 404"])
    page = phone.page
    page.goto(site.call("POST", "invitations", {"role": "viewer", "devices": ["lamp"]})["url"])
    expect(page.locator(".facts")).to_contain_text(re.compile("Barn.*Viewer of 1 device"))
    phone.fill(page, Your_name="Flo")
    phone.click("Accept the invitation")
    phone.click("Continue")
    phone.click("My keys")
    phone.click("New key")
    phone.fill(page, Name="Tablet")
    phone.click("Make the key")
    second_key = secret(phone)

    other = beside(phone, "key=cue_mistyped")
    expect(other.locator("#toasts")).to_contain_text("key is unknown")
    expect(other.locator(".account")).to_contain_text("Flo")
    page.reload()
    expect(page.locator("h1")).to_have_text("My keys")

    [member] = site.call("GET", "members")["items"]
    grant = f"members/{member['user_id']}"
    site.call("PUT", grant, {"role": "viewer", "expires_at": "2020-01-01T00:00"})
    other.reload()
    expect(other.get_by_text(re.compile("Your access expired at .*2020"))).to_be_visible()

    other.goto(f"{phone.url}/#key={second_key}")
    other.get_by_role("link", name="My keys").click()
    phone.click("Revoke From the invitation", other)
    expect(other.get_by_text("made with it, except the one in use here.")).to_be_visible()
    phone.click("Revoke the key", other)
    expect(other.locator(".rows > li")).to_have_text([re.compile("TabletIn use here")])
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    expect(page.get_by_role("alert")).to_have_text("This key has been revoked.")

    phone.fill(page, API_key=second_key)
    phone.click("Sign in")
    phone.click("Sign out")
    expect(other.locator("h1")).to_have_text("Sign in")
    other.reload()
    expect(other.locator("h1")).to_have_text("Sign in")


@pytest.mark.slow
def test_each_kind_of_key_is_made_and_a_sites_audit_finds_what_one_did(site, cuelight, open_tab):
    site.apply({"id": "s", "name": "Dusk", "then": {"log": "Hi"}}, site={"name": "Dairy"})
    tab = open_tab(cuelight.url, expecting=["of 404"]).sign_in(ADMIN_KEY)
    page, dialog = tab.page, tab.page.locator("dialog[open]")
    page.evaluate("localStorage.removeItem('cuelight.site')")
    tab.go("users/999")
    expect(page.locator("h1")).to_have_text("Not found")
    tab.go("keys")
    for role in ("admin", "provisioner", "viewer", "operator", "owner", "editor"):
        tab.click("New key")
        tab.fill(dialog, Name=f"The {role}’s")
        dialog.get_by_label("Kind").select_option(role)
        if is_for_sites := role not in ("admin", "provisioner"):
            dialog.get_by_label("Dairy").check()
        tab.click("Make the key")
        me = ok(call(cuelight, key := secret(tab), "GET", "me"))
        assert (me["role"], me["sites"]) == (role, [site.id] * is_for_sites)
    ok(call(cuelight, key, "POST", f"sites/{site.id}/scenes/s/disable"))
    tab.go(f"sites/{site.id}/audit")
    tab.fill(page, By_user_or_key="editor")
    expect(page.locator(".rows > li")).to_contain_text(["Disable scene Dusk"])
    expect(page.locator(".rows > li")).to_have_count(1)
    tab.go(f"sites/{site.id}/scenes/s")
    page.set_viewport_size(NARROW)
    assert page.evaluate(OFF_SCREEN) == []
