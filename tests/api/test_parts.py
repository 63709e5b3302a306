"""Sites, products, devices and scenes, as things to create, read, replace and delete."""

import asyncio

import pytest

from support.server import DOOR_OPENS, LAMP_OFF, LAMP_ON, POWER, ok, problem

PORCH = {"id": "porch", "when": DOOR_OPENS, "then": [LAMP_ON, {"delay": 90}], "finally": LAMP_OFF}
BULB = {"id": "bulb", "attributes": {"power": POWER}, "tags": ["lights"], "offline_after": "1h"}
PATHS = [
    "/sites/home",
    *(f"/sites/home/{p}" for p in ("products/bulb", "devices/hall", "scenes/porch")),
]


@pytest.fixture
async def api(server):
    await server.home(PORCH)
    hall = {"id": "hall", "product": "bulb", "tags": ["upstairs"]}
    ok(await server.api.put("/sites/home/document", json={"products": BULB, "devices": hall}))
    await server.report("door", open=True)
    await server.report("hall", power="on")
    return server.api


async def test_what_was_read_can_be_put_back_edited_or_not(server, api):
    for path in PATHS:
        shown, audit = await server.get(path), await server.ids("/audit")
        ok(await api.put(path, json=shown))
        assert (await server.get(path), await server.ids("/audit")) == (shown, audit)

        ok(await api.put(path, json=shown | {"name": "Çatı"}))
        version = {"version": 2} if "version" in shown else {}
        assert await server.get(path) == shown | {"name": "Çatı"} | version
    document = await server.get("/sites/home/document")
    assert ok(await api.put("/sites/home/document?prune=true", json=document))["changes"] == []


async def test_a_device_shows_its_products_keys_and_follows_them_after_a_round_trip(server, api):
    hall = await server.get("/sites/home/devices/hall")
    assert (hall["attributes"], hall["tags"]) == ({"power": POWER}, ["lights", "upstairs"])
    assert hall["state"]["power"] == {"value": "on", "time": "2027-01-04T07:00:00.000Z"}
    ok(await api.put("/sites/home/devices/hall", json=hall))
    ok(await api.put("/sites/home/products/bulb", json=BULB | {"tags": ["lamps"]}))
    assert (await server.get("/sites/home/devices/hall"))["tags"] == ["lamps", "upstairs"]


async def test_put_creates_or_replaces_and_post_only_creates(server, api):
    for kind, body in [
        ("/sites", {}),
        ("/sites/home/products", {}),
        ("/sites/home/devices", {}),
        ("/sites/home/scenes", {"then": LAMP_ON}),
    ]:
        path = f"{kind}/küche 1"
        assert [(await api.put(path, json=body)).status_code for _ in "12"] == [201, 200]
        problem(await api.post(kind, json=body | {"id": "küche 1"}), 409, "exists")
        assert (await api.delete(path.replace("ü", "u\u0308"))).status_code == 204
        problem(await api.get(path), 404)
        made = await api.post(kind, json=body)
        assert made.status_code == 201
        assert await server.get(f"{kind}/{made.json()['id']}") == made.json()


async def test_if_match_refuses_a_write_that_would_lose_another(server, api):
    for path in PATHS:
        read = await api.get(path)
        guard = {"If-Match": read.headers["etag"]}
        writes = [api.put(path, json=read.json() | {"name": n}, headers=guard) for n in "ab"]
        won, lost = sorted(await asyncio.gather(*writes), key=lambda each: each.status_code)
        problem(lost, 412, "precondition_failed")
        problem(await api.delete(path, headers=guard), 412)
        now = await api.get(path)
        assert (now.json()["name"], now.headers["etag"]) == (ok(won)["name"], won.headers["etag"])
    problem(await api.put("/sites/home/devices/new", json={}, headers={"If-Match": "*"}), 412)


async def test_if_match_guards_a_whole_document(api):
    read = await api.get("/sites/home/document")
    guard = {"If-Match": read.headers["etag"]}
    ok(await api.put("/sites/home/document", json={"devices": {"id": "new"}}, headers=guard))
    problem(await api.put("/sites/home/document", json=read.json(), headers=guard), 412)


async def test_a_stale_edit_does_not_switch_on_a_scene_that_someone_has_disabled(api):
    path = "/sites/home/scenes/porch"
    read = await api.get(path)
    ok(await api.post(f"{path}/disable"))
    problem(await api.put(path, json=read.json(), headers={"If-Match": read.headers["etag"]}), 412)
    assert not ok(await api.put(path, json=PORCH, headers={"If-Match": "1"}))["enabled"]


async def test_reports_and_runs_do_not_outdate_an_etag(server, api):
    tags = [(await api.get(path)).headers["etag"] for path in PATHS]
    await server.report("hall", power="off")
    ok(await api.post("/sites/home/scenes/porch/run"))
    assert [(await api.get(path)).headers["etag"] for path in PATHS] == tags


async def test_what_a_scene_uses_cannot_be_removed(server, api):
    caller = {"then": [{"run": "porch"}, {"device": "hall", "set": {"power": "on"}}]}
    ok(await api.put("/sites/home/scenes/caller", json=caller))
    before = server.stored()
    read_only = {"attributes": {"power": POWER | {"writable": False}}}
    for method, path, body, scenes in [
        ("DELETE", "devices/door", None, ["porch"]),
        ("PUT", "devices/door", {}, ["porch"]),
        ("PUT", "devices/lamp", read_only, ["porch"]),
        ("PUT", "products/bulb", read_only, ["caller"]),
        ("PUT", "document", {"devices": [{"id": "door"}, {"id": "hall"}]}, ["porch", "caller"]),
        ("DELETE", "scenes/porch", None, ["caller"]),
    ]:
        response = await api.request(method, f"/sites/home/{path}", json=body)
        assert problem(response, 409, "in_use")["scenes"] == scenes
    assert problem(await api.delete("/sites/home/products/bulb"), 409)["devices"] == ["hall"]
    assert server.stored() == before
    for path in ("scenes/caller", "scenes/porch", "devices/door", "devices/hall", "products/bulb"):
        ok(await api.delete(f"/sites/home/{path}"))


async def test_a_dry_run_shows_the_plan_and_changes_nothing(server, api):
    document, before = {"devices": [{"id": "door"}, {"id": "new"}]}, server.stored()
    dry = ok(await api.put("/sites/home/document?prune=true&dry_run=true", json=document))
    ok(await api.put("/sites/new/document?dry_run=true", json=document))
    assert server.stored() == before
    problem(await api.get("/sites/new"), 404)
    real = ok(await api.put("/sites/home/document?prune=true", json=document))
    assert (dry["applied"], real) == (False, dry | {"applied": True})
    assert await server.ids("/sites/home/devices") == ["door", "new"]


async def test_a_deleted_site_leaves_nothing_to_the_next_with_its_id(server, api):
    ok(await api.delete("/sites/home"))
    await server.home()
    await server.advance("1h")
    assert (await server.commands(), await server.runs()) == ([], [])
    assert (await server.get("/sites/home/devices/door"))["state"] == {}
    assert await server.ids("/sites/home/audit", scene="porch") == []
