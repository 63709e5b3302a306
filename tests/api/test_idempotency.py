import asyncio

import pytest

from support.server import LAMP_ON, ok, problem

pytestmark = pytest.mark.contract

ONCE = {"Idempotency-Key": "once"}
COMMANDS = "/sites/home/devices/lamp/commands"
TOGGLE = {"command": "toggle"}


async def test_every_post_that_is_repeated_gets_the_same_reply_and_does_nothing(server):
    await server.home({"id": "s", "then": [LAMP_ON, {"delay": "1h"}], "mode": "parallel"})
    run = ok(await server.api.post("/sites/home/scenes/s/run"))
    [command] = await server.commands()
    site = [
        ("products", {}),
        ("devices", {}),
        ("scenes", {"then": LAMP_ON}),
        ("devices/button/state", {"press": True}),
        ("reports", [{"device": "button", "report": {"press": True}}]),
        ("devices/lamp/commands", TOGGLE),
        (f"devices/lamp/commands/{command['id']}/result", {}),
        (f"runs/{run['id']}/cancel", {}),
        ("events/e", {}),
        *((f"scenes/s/{verb}", {}) for verb in ("run", "disable", "enable", "versions/1/restore")),
    ]
    posts = [("/sites", {}), ("/users", {"name": "Ada"})]
    for path, body in posts + [(f"/sites/home/{path}", body) for path, body in site]:
        first = await server.api.post(path, json=body, headers={"Idempotency-Key": path})
        before = server.stored()
        again = await server.api.post(path, json=body, headers={"Idempotency-Key": path})
        assert (again.status_code, again.json()) == (first.status_code, ok(first))
        assert again.headers["idempotent-replayed"] == "true"
        assert server.stored() == before


async def test_a_key_counts_once_for_a_day_across_races_and_restarts(server):
    await server.home()

    async def toggle():
        return ok(await server.api.post(COMMANDS, json=TOGGLE, headers=ONCE))["id"]

    [first] = set(await asyncio.gather(toggle(), toggle(), toggle()))
    await server.restart(after="23h")
    assert await toggle() == first
    await server.advance("1h")
    assert await toggle() != first


async def test_a_key_with_another_request_is_refused(server):
    await server.home()
    ok(await server.api.post(COMMANDS, json=TOGGLE, headers=ONCE))
    for path, body in [(COMMANDS, {"set": {"power": "on"}}), ("/sites/home/events/e", TOGGLE)]:
        problem(await server.api.post(path, json=body, headers=ONCE), 409, "idempotency_key_reused")


async def test_a_key_is_not_used_up_by_a_refusal_or_by_another_caller(server):
    await server.home()
    problem(await server.api.post(COMMANDS, json={"command": "togle"}, headers=ONCE), 400)
    for client in (server.api, await server.client_as("editor")):
        ok(await client.post(COMMANDS, json=TOGGLE, headers=ONCE))
    assert len(await server.commands()) == 2
