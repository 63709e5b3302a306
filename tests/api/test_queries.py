import pytest

from support.server import DOOR_OPENS, LAMP_OFF, LAMP_ON, ok


@pytest.mark.contract
async def test_every_list_pages_through_each_item_once(server):
    for site in ("a", "b", "home"):
        await server.home(*({"id": name, "then": LAMP_ON} for name in "zyx"), site=site)
    for name in "abc":
        for path, body in [
            (f"products/{name}", {}),
            (f"devices/{name}", {"tags": [name]}),
            ("scenes/x", {"name": name, "then": LAMP_ON}),
        ]:
            ok(await server.api.put(f"/sites/home/{path}", json=body))
        ok(await server.api.post("/sites/home/scenes/x/run"))
        ok(await server.api.post("/users", json={"name": name}))
        await server.client_as("viewer")
    lists = ("products", "devices", "tags", "scenes", "scenes/x/versions", "runs", "audit")
    for path in ("/sites", "/users", "/keys", "/audit", *(f"/sites/home/{each}" for each in lists)):
        whole, page = await server.get(path), await server.get(path, limit=2)
        assert (whole["next"], len(page["items"])) == (None, 2)
        items = page["items"]
        while page["next"]:
            page = await server.get(path, limit=2, cursor=page["next"])
            items += page["items"]
        assert items == whole["items"], path
    assert await server.ids("/sites/home/scenes") == ["z", "y", "x"]


async def test_a_deletion_between_pages_hides_no_item(server):
    await server.home()
    first = await server.get("/sites/home/devices", limit=2)
    ok(await server.api.delete("/sites/home/devices/room"))
    assert await server.ids("/sites/home/devices", cursor=first["next"]) == ["button", "lamp"]


async def test_definitions_are_filtered(server):
    await server.home(
        {"id": "porch", "name": "Außen", "when": DOOR_OPENS, "then": LAMP_ON},
        {"id": "100%", "enabled": False, "then": LAMP_ON},
    )
    document = {
        "products": [{"id": "meter", "tags": ["grid"]}, {"id": "plug"}],
        "devices": [{"id": "m1", "product": "meter"}, {"id": "m2", "name": "Öl", "tags": ["grid"]}],
    }
    ok(await server.api.put("/sites/home/document", json=document))
    for path, filters, expected in [
        ("devices", {"q": "öL"}, ["m2"]),
        ("devices", {"q": "_"}, []),
        ("devices", {"tag": "grid"}, ["m1", "m2"]),
        ("devices", {"tag": "grid", "product": "meter"}, ["m1"]),
        ("products", {"q": "plu"}, ["plug"]),
        ("scenes", {"q": "AUSSEN"}, ["porch"]),
        ("scenes", {"q": "%"}, ["100%"]),
        ("scenes", {"device": "door"}, ["porch"]),
        ("scenes", {"device": "lamp", "status": "active"}, ["porch"]),
        ("scenes", {"status": "disabled"}, ["100%"]),
    ]:
        assert await server.ids(f"/sites/home/{path}", **filters) == expected, filters
    assert (await server.get("/sites/home/tags"))["items"] == [{"id": "grid", "devices": 2}]
    assert (await server.ids("/sites", q="OM"), await server.ids("/sites", q="x")) == (["home"], [])


async def test_history_is_newest_first_and_filtered(server):
    await server.home(
        {"id": "early", "when": DOOR_OPENS, "then": {"log": "hello"}},
        {"id": "late", "then": {"delay": "1h"}},
    )
    await server.report("door", open=True)
    await server.advance("1m")
    ok(await server.api.post("/sites/home/scenes/late/run"))
    for query, expected in [
        ("", ["late", "early"]),
        ("scene=early", ["early"]),
        ("device=door", ["early"]),
        ("status=running", ["late"]),
        ("since=2027-01-04T07:01:00Z", ["late"]),
        ("since=2027-01-04T10:01:00+03:00", ["late"]),
        ("since=2027-01-04T07:01:01", []),
    ]:
        runs = ok(await server.api.get(f"/sites/home/runs?{query}"))["items"]
        assert [run["scene_id"] for run in runs] == expected, query
    for filters, expected in [
        ({"since": "2027-01-04T07:01Z"}, ["scene.run"]),
        ({"scene": "late"}, ["scene.run", "scene.create"]),
        ({"device": "lamp"}, ["device.create"]),
        ({"product": "lamp"}, []),
    ]:
        entries = (await server.get("/sites/home/audit", **filters))["items"]
        assert [entry["action"] for entry in entries] == expected


@pytest.mark.contract("embedded", "postgres")
async def test_a_devices_runs_are_those_that_it_started_and_those_that_commanded_it(server):
    lamp_is_on = {"device": "lamp", "attribute": "power", "is": "on"}
    await server.home(
        {"id": "later", "when": DOOR_OPENS, "then": [{"delay": "1m"}, LAMP_ON, LAMP_OFF]},
        {"id": "both", "when": lamp_is_on, "then": LAMP_OFF},
        {"id": "started", "when": lamp_is_on, "then": {"log": "On"}},
        {"id": "neither", "then": {"log": "lamp"}},
        {"id": "reserved", "source": "system", "then": LAMP_ON},
    )
    await server.report("door", open=True)
    assert await server.runs(device="lamp") == []
    await server.advance("1m")
    await server.report("lamp", power="on")
    ok(await server.api.post("/sites/home/devices/lamp/commands", json={"command": "toggle"}))
    for name in ("neither", "reserved"):
        ok(await server.api.post(f"/sites/home/scenes/{name}/run"))

    async def scenes(client, **filters):
        found, query = [], {"device": "lamp", "limit": 1, **filters}
        while query.get("cursor", "") is not None:
            page = ok(await client.get("/sites/home/runs", params=query))
            found += [run["scene_id"] for run in page["items"]]
            query["cursor"] = page["next"]
        return found

    ordinary = [None, "started", "both", "later"]
    assert await scenes(server.api) == ["reserved", *ordinary]
    assert await scenes(await server.client_as("viewer")) == ordinary
    assert await scenes(server.api, scene="later") == ["later"]
    assert await scenes(server.api, status="succeeded") == ["started"]
