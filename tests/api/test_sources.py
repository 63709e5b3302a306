"""Scenes of the sources `system` and `fota` are for admins alone."""

import re

import pytest

from support.server import DEVICES, LAMP_ON, ok, pointers, problem

HOME = "/sites/home"
FLASH = {"id": "flash", "type": "interval", "interval_seconds": 60}
FLASH |= {"device": "lamp", "device_command_id": "toggle"}
PORCH = {"id": "porch", "then": {"log": "Hello"}}


@pytest.fixture
async def editor(server):
    await server.home(PORCH)
    ok(await server.api.post(f"{HOME}/automations", json=FLASH | {"source": "fota"}))
    await server.advance("1m")
    return await server.client_as("editor")


async def test_they_belong_to_the_system_and_an_export_keeps_their_source(server, editor):
    document = await server.get(f"{HOME}/document")
    ok(await server.api.put("/sites/copy/document", json=document | {"site": {}}))
    for site in ("home", "copy"):
        shown = await server.get(f"/sites/{site}/automations/flash")
        assert (shown["source"], shown["user_id"]) == ("fota", 0)


@pytest.mark.parametrize("source", ["system", "fota"])
async def test_only_an_admin_sets_the_source_by_any_route(server, editor, source):
    given = {"source": source}
    await server.home(PORCH | given)
    await server.home(PORCH)
    ok(await editor.post(f"{HOME}/automations", json=FLASH | {"id": "mine"}))
    before = server.stored()
    for method, path, body in [
        ("POST", "automations", FLASH | given | {"id": "new"}),
        ("PATCH", "automations/mine", given),
        ("POST", "scenes", PORCH | given | {"id": "new"}),
        ("PUT", "scenes/porch", PORCH | given),
        ("PUT", "document", {"scenes": [PORCH | given]}),
        ("POST", "scenes/porch/versions/2/restore", None),
    ]:
        problem(await editor.request(method, f"{HOME}/{path}", json=body), 403, "forbidden")
    assert server.stored() == before


async def test_others_find_them_in_no_list_even_after_they_are_deleted(server, editor):
    waits = {"id": "flash-2", "source": "system", "then": {"delay": "1h"}}
    await server.home(waits)
    run = ok(await server.api.post(f"{HOME}/scenes/flash-2/run"))
    ok(await server.api.post(f"{HOME}/runs/{run['id']}/cancel"))
    ok(await server.api.post(f"{HOME}/scenes/porch/run"))
    ok(await server.api.post(f"{HOME}/devices/lamp/commands", json={"command": "toggle"}))
    for path in ("automations", "scenes", "document", "runs", "audit"):
        assert "flash" in (await server.api.get(f"{HOME}/{path}")).text
        assert "flash" not in str(ok(await editor.get(f"{HOME}/{path}")))
    ok(await server.api.delete(f"{HOME}/automations/flash"))
    runs = ok(await editor.get(f"{HOME}/runs"))["items"]
    assert [each["scene_id"] for each in runs] == [None, "porch"]
    trail = str(ok(await editor.get(f"{HOME}/audit")))
    assert ("porch" in trail, "flash" in trail, "run.cancel" in trail) == (True, False, False)


async def test_to_others_they_are_not_found_by_id(server, editor):
    [run], before = await server.runs(), server.stored()
    routes = [each for each in server.routes() if re.search("(scenes|automations|runs)/{", each[1])]
    assert len(routes) >= 14
    for method, route in routes:
        path = route.format(site="home", id=run["id"] if "/runs/" in route else "flash", version=1)
        body = {"then": LAMP_ON} if method == "PUT" else None
        problem(await editor.request(method, path, json=body), 404)
    assert server.stored() == before


async def test_others_neither_prune_nor_overwrite_nor_break_them(server, editor):
    read = await editor.get(f"{HOME}/document")
    tag, prune = {"If-Match": read.headers["etag"]}, f"{HOME}/document?prune=true"
    plan = ok(await editor.put(prune, json={"devices": DEVICES}, headers=tag))
    assert plan["kept"]["scenes"] == 0
    assert await server.ids(f"{HOME}/scenes") == ["flash"]
    before = server.stored()
    problem(await editor.put(f"{HOME}/document", json={"scenes": PORCH | {"id": "flash"}}), 403)
    problem(await editor.post(f"{HOME}/scenes/check", json=PORCH | {"id": "flash"}), 403)
    assert "flash" not in str(problem(await editor.delete(f"{HOME}/devices/lamp"), 409, "in_use"))
    assert server.stored() == before


@pytest.mark.parametrize("verb", ["run", "enable", "disable"])
async def test_no_ordinary_scene_runs_or_switches_them(server, editor, verb):
    path, scene = f"{HOME}/scenes/other", {"then": {verb: "flash"}}
    assert pointers(await editor.put(path, json=scene)) == [f"/then/{verb}"]
    assert pointers(await server.api.put(path, json=scene)) == ["/source"]
    ok(await server.api.put(path, json=scene | {"source": "system"}))
    ok(await editor.put(f"{HOME}/scenes/mine", json={"then": {verb: "porch"}}))
    refused = await server.api.put(f"{HOME}/scenes/porch", json=PORCH | {"source": "system"})
    assert problem(refused, 409, "in_use")["scenes"] == ["mine"]
