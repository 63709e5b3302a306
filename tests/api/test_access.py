"""The routes come from the OpenAPI document, so a new one is tried without being listed here."""

import re
import socket

import pytest

from support.processes import HOST
from support.server import DOOR_OPENS, LAMP_OFF, LAMP_ON, ok, problem

PORCH = {"id": "porch", "when": DOOR_OPENS, "then": [LAMP_ON, {"delay": "1h"}, LAMP_OFF]}
DEVICE_ROUTES = {
    ("GET", "/me"),
    ("POST", "/sites/{site}/reports"),
    ("POST", "/sites/{site}/devices/{id}/state"),
    ("GET", "/sites/{site}/devices/{id}/commands"),
    ("POST", "/sites/{site}/devices/{id}/commands/{command_id}/result"),
}
GATEWAY_ROUTES = {("POST", "/gateways/heartbeat"), ("POST", "/koordinator/nabiz")}
PUBLIC_ROUTES = {
    ("GET", "/directory"),
    ("GET", "/directory/{id}"),
    ("GET", "/directory/{id}/badge.svg"),
}


@pytest.fixture
def deaf_url():
    """A port of the test's own, on which nothing listens."""
    with socket.socket() as held:
        held.bind((HOST, 0))
        yield f"http://{HOST}:{held.getsockname()[1]}/"


@pytest.fixture
async def call(server, deaf_url):
    """Calls a route with the ids of things that exist, so that a 404 can only be about the key."""
    await server.home(PORCH)
    await server.home(PORCH, site="other")
    ok(await server.api.put("/sites/home/products/bulb", json={}))
    ok(await server.api.put("/sites/home/webhooks/hook", json={"url": deaf_url}))
    ok(await server.api.put("/sites/home/channels/sms", json={}))
    ok(await server.api.put("/sites/home/templates/hello", json={"message": "Hello"}))
    hourly = {"id": "hourly", "type": "interval", "interval_seconds": 3600}
    hourly |= {"device": "lamp", "device_command_id": "toggle"}
    ok(await server.api.post("/sites/home/automations", json=hourly))
    await server.report("door", open=True)
    [run], [command] = await server.runs(), await server.commands()
    ids = {"devices": "lamp", "scenes": "porch", "products": "bulb", "runs": run["id"]}
    ids |= {"commands": command["id"], "sites": "home", "automations": "hourly"}
    ids |= {"webhooks": "hook", "channels": "sms", "templates": "hello"}
    ids |= {"gateways": "north", "directory": "north"}

    async def call(client, method, route, **others):
        names = ids | others
        path = re.sub(r"(\w+)/\{\w+\}", lambda m: f"{m[1]}/{names.get(m[1], 1)}", route)
        return await client.request(method, path, params={"wait": 0, "seconds": 0.01}, json={})

    return call


@pytest.fixture
async def gateway(server, call):
    """The client of an approved gateway."""
    key = ok(await server.api.post("/gateways", json={"id": "north", "site": "home"}))["key"]
    ok(await server.api.post("/gateways/north/approve"))
    return server.client(key)


def private_routes(server):
    return [route for route in server.routes() if route not in PUBLIC_ROUTES]


def site_routes(server):
    routes = [route for route in server.routes() if "{site}" in route[1]]
    assert len(routes) >= 38
    return routes


async def test_the_ids_that_these_tests_use_exist(server, call):
    for method, route in site_routes(server):
        # No delivery has failed here, so there is no dead letter.
        if method != "DELETE" and "/dead-letters/{id}" not in route:
            assert (await call(server.api, method, route)).status_code != 404, route


@pytest.mark.parametrize("key", [None, "cue_unknown"])
async def test_every_route_but_the_directory_needs_a_key(server, call, gateway, key):
    client = server.client(key)
    for route in PUBLIC_ROUTES:
        assert (await call(client, *route)).status_code == 200
    for route in private_routes(server):
        response = await call(client, *route)
        problem(response, 401, "unauthorized")
        assert response.headers["www-authenticate"] == "Bearer"


@pytest.mark.parametrize("role", ["editor", "viewer", "device"])
@pytest.mark.contract
async def test_to_another_sites_key_a_site_is_like_one_that_does_not_exist(server, call, role):
    devices = ["lamp"] if role == "device" else []
    outsider = await server.client_as(role, ["other"], devices=devices)
    before = server.stored()
    for route in site_routes(server):
        hidden = problem(await call(outsider, *route), 404, "not_found")
        absent = problem(await call(outsider, *route, sites="nowhere"), 404)
        assert str(hidden).replace("home", "nowhere") == str(absent)
    assert server.stored() == before


async def test_another_sites_runs_and_commands_cannot_be_reached_through_ones_own(server, call):
    await server.report("door", site="other", open=True)
    outsider = await server.client_as("editor", ["other"])
    for method, route in site_routes(server):
        if "/runs/" in route or "{command_id}" in route:
            problem(await call(outsider, method, route, sites="other"), 404)
    assert [site["id"] for site in ok(await outsider.get("/sites"))["items"]] == ["other"]


@pytest.mark.contract
async def test_a_viewer_reads_its_site_and_changes_nothing(server, call):
    viewer = await server.client_as("viewer")
    before = server.stored()
    for method, route in server.routes():
        # That one only turns its body into another format.
        if method != "GET" and route != "/convert":
            problem(await call(viewer, method, route), 403, "forbidden")
        elif "{site}" in route and (method, route) not in DEVICE_ROUTES:
            assert (await call(viewer, method, route)).status_code == 200, route
    assert server.stored() == before


async def test_users_keys_and_the_life_of_a_site_are_for_admins(server, call):
    editor = await server.client_as("editor")
    routes = [each for each in server.routes() if each[1].startswith(("/users", "/keys", "/audit"))]
    for route in [*routes, ("POST", "/sites"), ("DELETE", "/sites/{site}")]:
        problem(await call(editor, *route), 403)


async def test_a_device_key_only_reports_polls_and_acknowledges(server, call):
    lamp = await server.client_as("device", devices=["lamp"])
    for route in private_routes(server):
        response = await call(lamp, *route)
        assert (response.status_code == 403) == (route not in DEVICE_ROUTES), route
    assert await server.commands() == []
    ok(await lamp.post("/sites/home/reports", json=[{"device": "lamp", "report": {"power": "on"}}]))
    assert (await server.get("/sites/home/devices/lamp"))["state"]["power"]["value"] == "on"


async def test_a_gateway_key_only_sends_heartbeats_and_no_other_key_does(server, call, gateway):
    before = server.stored()
    for route in private_routes(server):
        if route in GATEWAY_ROUTES:
            problem(await call(server.api, *route), 403)
        elif route != ("GET", "/me"):
            assert (await call(gateway, *route)).status_code in (403, 404), route
    assert server.stored() == before
    ok(await gateway.post("/gateways/heartbeat", json={"status": "running"}))


async def test_a_device_key_cannot_speak_for_another_device(server, call):
    door = await server.client_as("device", devices=["door"])
    before = server.stored()
    for method, route in DEVICE_ROUTES:
        if "{id}" in route:
            problem(await call(door, method, route), 403)
    result = "/sites/{site}/devices/{id}/commands/{command_id}/result"
    problem(await call(door, "POST", result, devices="door"), 404)
    batch = [{"device": name, "report": {"open": False}} for name in ("door", "lamp")]
    problem(await door.post("/sites/home/reports", json=batch), 403)
    assert server.stored() == before


async def test_only_an_admin_sets_topics_and_an_editor_may_keep_them(server):
    await server.home()
    await server.home(site="other")
    editor = await server.client_as("editor")
    plug = {"mqtt": {"state_topic": "plugs/{device}"}}
    for path in ("devices/plug", "products/plug"):
        problem(await editor.put(f"/sites/home/{path}", json=plug), 403)
    problem(await editor.put("/sites/home/document", json={"devices": plug | {"id": "p"}}), 403)

    saved = ok(await server.api.put("/sites/home/devices/plug", json=plug))
    ok(await editor.put("/sites/home/devices/plug", json=saved | {"name": "Plug"}))
    problem(await server.api.put("/sites/other/devices/plug", json=plug), 409, "topic_taken")


async def test_a_key_does_not_reach_a_new_site_with_the_id_of_a_deleted_one(server):
    await server.home()
    editor = await server.client_as("editor")
    ok(await server.api.delete("/sites/home"))
    problem(await editor.put("/sites/home/document", json={}), 404)
    await server.home()
    problem(await editor.get("/sites/home"), 404)
    assert ok(await editor.get("/me"))["sites"] == []
