import asyncio

import pytest

from support.server import DEVICES, LAMP_OFF, LAMP_ON, POWER, ok, pointers, problem

pytestmark = pytest.mark.contract

COMMANDS = "/sites/home/devices/lamp/commands"
PERCENT = {"type": "number", "min": 0, "max": 100}
VENT = {
    "id": "vent",
    "attributes": {"position": PERCENT | {"writable": True}, "jammed": {"type": "boolean"}},
    "commands": {"open": {"params": {"percent": PERCENT}}},
}
UNDECLARED = [
    ({"command": "melt"}, "/command"),
    ({"command": "open"}, "/with"),
    ({"command": "open", "with": {"percent": 101}}, "/with/percent"),
    ({"command": "open", "with": {"percent": 1, "force": True}}, "/with/force"),
    ({"set": {"jammed": False}}, "/set/jammed"),
    ({"set": {"online": True}}, "/set/online"),
    ({"set": {"position": "far"}}, "/set/position"),
]


async def test_an_undeclared_command_is_refused_by_hand_and_anywhere_in_a_scene(server):
    await server.home(devices=[VENT])
    api, before = server.api, server.stored()
    for order, pointer in UNDECLARED:
        assert pointers(await api.post("/sites/home/devices/vent/commands", json=order)) == [
            pointer
        ]
        action = {"device": "vent"} | order
        scene = {"id": "s", "then": {"repeat": 2, "do": action}}
        scene |= {"finally": action, "on_failure": action}
        places = [f"{place}{pointer}" for place in ("/finally", "/on_failure", "/then/do")]
        assert pointers(await api.post("/sites/home/scenes", json=scene)) == places
        assert pointers(await api.put("/sites/home/scenes/s", json=scene)) == places
        response = await api.put("/sites/home/document", json={"scenes": scene})
        assert pointers(response) == [f"/scenes{place}" for place in places]
    computed = {"set": {"position": {"expr": "200"}}}
    response = await api.post("/sites/home/devices/vent/commands", json=computed)
    assert pointers(response) == ["/set/position"]
    assert server.stored() == before


async def test_a_value_from_an_event_or_a_run_by_hand_passes_the_whitelist_too(server):
    move = {"device": "vent", "set": {"position": {"expr": "trigger.data.to"}}}
    await server.home({"id": "s", "when": {"event": "move"}, "then": move}, devices=[VENT])
    for to in (101, "far", None, 40):
        ok(await server.api.post("/sites/home/events/move", json={"to": to}))
        ok(await server.api.post("/sites/home/scenes/s/run", json={"with": {"to": to}}))
    assert [each["set"] for each in await server.commands("vent")] == [{"position": 40}] * 2
    assert len(await server.runs(status="failed")) == 6


async def test_an_old_version_cannot_send_a_command_that_has_been_withdrawn(server):
    await server.home(
        {"id": "s", "then": [{"delay": "1m"}, {"device": "lamp", "command": "toggle"}]}
    )
    ok(await server.api.post("/sites/home/scenes/s/run"))
    await server.home({"id": "s", "then": LAMP_ON}, devices=[DEVICES[-1] | {"commands": {}}])
    response = await server.api.post("/sites/home/scenes/s/versions/1/restore")
    assert pointers(response) == ["/then/1/command"]
    await server.advance("1m")
    assert await server.commands() == []
    assert [run["status"] for run in await server.runs()] == ["failed"]


async def test_a_command_is_handed_out_in_order_until_its_result_comes(server):
    await server.home()
    orders = [{"set": {"power": "ON"}}, {"command": "toggle"}]
    responses = [await server.api.post(COMMANDS, json=order) for order in orders]
    assert [each.status_code for each in responses] == [202, 202]
    first, second = map(ok, responses)
    waiting = [{"id": first["id"], "set": {"power": "on"}}]
    waiting += [{"id": second["id"], "command": "toggle"}]
    assert await server.ids(COMMANDS, limit=1) == [first["id"]]
    await server.restart()
    assert await server.commands() == waiting
    # A toggle is handed out once.
    assert await server.commands() == waiting[:1]
    await server.restart()
    assert await server.commands() == waiting[:1]

    ok(await server.api.post(f"{COMMANDS}/{first['id']}/result"))
    failure = {"id": second["id"], "ok": False, "message": "stuck"}
    ok(await server.api.post(f"{COMMANDS}/{second['id']}/result", json=failure))
    problem(await server.api.post(f"{COMMANDS}/{second['id']}/result"), 404)
    assert await server.commands() == []
    done, failed = [await server.get(f"/sites/home/runs/{c['run_id']}") for c in (first, second)]
    assert (done["status"], failed["status"]) == ("succeeded", "failed")
    assert "stuck" in failed["result_message"]


async def test_a_poll_waits_for_its_own_devices_next_command(server):
    other = {"id": "fan", "attributes": {"power": POWER}}
    await server.home({"id": "s", "then": [{"delay": "1m"}, LAMP_OFF]}, devices=[*DEVICES, other])
    poll = asyncio.create_task(server.get(COMMANDS, wait=30))
    await server.polled()
    ok(await server.api.post("/sites/home/scenes/s/run"))
    ok(await server.api.post("/sites/home/devices/fan/commands", json={"set": {"power": "on"}}))
    assert await server.get(COMMANDS, wait=0.01) == {"items": [], "next": None}
    assert not poll.done()
    await server.advance("1m")
    assert [command["set"] for command in (await poll)["items"]] == [{"power": "off"}]


@pytest.mark.parametrize(("deleted", "status"), [("/keys/{key_id}", 401), ("/sites/home", 404)])
async def test_a_poll_whose_key_loses_the_site_while_it_waits_gets_nothing(server, deleted, status):
    await server.home()
    lamp = await server.client_as("device", devices=["lamp"])
    poll = asyncio.create_task(lamp.get(COMMANDS, params={"wait": 30}))
    await server.polled()
    ok(await server.api.delete(deleted.format(**ok(await lamp.get("/me")))))
    await server.home()
    ok(await server.api.post(COMMANDS, json={"command": "toggle"}))
    problem(await poll, status)


async def test_a_virtual_device_obeys_a_command_by_hand_at_once(server):
    await server.home(devices=[{"id": "lamp", "virtual": True, "attributes": {"power": POWER}}])
    reply = ok(await server.api.post(COMMANDS, json={"set": {"power": "on"}}))
    assert (reply["status"], await server.commands()) == ("succeeded", [])
    assert (await server.get("/sites/home/devices/lamp"))["state"]["power"]["value"] == "on"
