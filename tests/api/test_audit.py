import pytest

from cuelight.engine.model.instants import show_instant
from support.server import LAMP_ON, START, ok


async def test_every_change_is_audited_with_who_when_before_and_after(server):
    await server.home({"id": "s", "then": {"delay": "1h"}})
    ada = ok(await server.api.post("/users", json={"name": "Ada"}))
    editor = await server.client_as("editor", user_id=ada["id"])
    who = ada["id"], ok(await editor.get("/me"))["key_id"]
    run = ok(await server.api.post("/sites/home/scenes/s/run"))["id"]
    p, named = {"id": "p"}, {"id": "p", "name": "P"}
    waits, lights = {"id": "s", "then": [{"delay": "1h"}]}, {"id": "s", "then": [LAMP_ON]}
    on, off, toggle = {"enabled": True}, {"enabled": False}, {"command": "toggle"}
    sent, cancel = {"device": "lamp"} | toggle, f"POST /runs/{run}/cancel"
    changes = [
        ("PUT ", {"name": "H"}, "site.update", {"id": "home"}, {"id": "home", "name": "H"}),
        ("POST /products", p, "product.create", None, p),
        ("PUT /products/p", named, "product.update", p, named),
        ("DELETE /products/p", None, "product.delete", named, None),
        ("POST /devices", p, "device.create", None, p),
        ("PUT /document", {"devices": named}, "device.update", p, named),
        ("DELETE /devices/p", None, "device.delete", named, None),
        ("POST /devices/lamp/commands", toggle, "device.command", None, sent),
        (cancel, {}, "run.cancel", {"status": "running"}, {"status": "cancelled"}),
        ("PUT /scenes/s", lights, "scene.update", waits, lights),
        ("POST /scenes/s/versions/1/restore", {}, "scene.update", lights, waits),
        ("POST /scenes/s/disable", {}, "scene.disable", on, off),
        ("PUT /scenes/s", waits | on, "scene.enable", off, on),
        ("DELETE /scenes/s", None, "scene.delete", waits, None),
    ]
    for request, body, *expected in changes:
        await server.advance("1s")
        method, path = request.split(" ")
        ok(await editor.request(method, f"/sites/home{path}", json=body))
        [entry] = (await server.get("/sites/home/audit", since=server.now))["items"]
        assert [entry["action"], entry["before"], entry["after"]] == expected
        assert (entry["user_id"], entry["key_id"]) == who
        assert entry["time"] == show_instant(server.now)


async def test_users_keys_and_deleted_sites_are_in_the_servers_trail_without_secrets(server):
    await server.advance("1s")
    await server.home(devices=[])
    user = ok(await server.api.post("/users", json={"name": "Ada"}))
    ok(await server.api.put(f"/users/{user['id']}", json=user | {"name": "Ada L."}))
    key = ok(await server.api.post("/keys", json={"role": "admin", "user_id": user["id"]}))
    ok(await server.api.delete(f"/users/{user['id']}"))
    ok(await server.api.delete("/sites/home"))
    entries = (await server.get("/audit", since=START + 1))["items"][::-1]
    assert [(e["action"], bool(e["before"]), bool(e["after"])) for e in entries] == [
        ("site.create", False, True),
        ("user.create", False, True),
        ("user.update", True, True),
        ("key.create", False, True),
        ("key.revoke", True, True),
        ("user.delete", True, False),
        ("site.delete", True, False),
    ]
    assert (entries[2]["before"]["name"], entries[2]["after"]["name"]) == ("Ada", "Ada L.")
    assert key["key"] not in str(entries)
    assert "digest" not in str(entries)


async def test_the_trails_are_filtered_and_call_things_by_their_names(server):
    await server.home({"id": "s", "name": "Evening", "then": LAMP_ON})
    await server.home(site="barn")
    ok(await server.api.put("/sites/home", json={"name": "Our home"}))
    ada = await server.member("editor", name="Ada")
    ok(await ada.post("/sites/home/scenes/s/disable"))
    ok(await ada.post("/me/keys", json={"name": "Tablet"}))

    async def found(path, **filters):
        keys = "action", "site_name", "target_name", "holder_name"
        return [[e[key] for key in keys] for e in (await server.get(path, **filters))["items"]]

    disabled = ["scene.disable", "Our home", "Evening", None]
    assert await found("/sites/home/audit", by="ada") == [disabled]
    assert await found("/audit", by="Ada", site="home") == [disabled]
    assert await found("/audit", by="Ada", kind="key") == [["key.create", None, None, "Ada"]]
    assert await found("/sites/home/audit", kind="key") == await found("/audit", by="%") == []
    ok(await server.api.delete("/sites/home"))
    await server.home({"id": "s", "name": "Another", "then": LAMP_ON})
    assert await found("/audit", by="Ada", site="home") == [["scene.disable", None, None, None]]


@pytest.mark.contract("embedded", "postgres")
async def test_people_are_found_in_either_case_of_any_letter(server):
    await server.home()
    user = await server.member("editor", name="Özge Çağ (50%)")
    ok(await user.put("/sites/home/scenes/x", json={"then": LAMP_ON}))
    for text, count in {"özge çAĞ (50%": 1, "ZGE": 1, "ö.ge": 0, "ö\\": 0, "ö\0": 0}.items():
        for path, key in (("/users", "q"), ("/keys", "q"), ("/sites/home/audit", "by")):
            assert len(await server.ids(path, **{key: text})) == count, (path, text)
