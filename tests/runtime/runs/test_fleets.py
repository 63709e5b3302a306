import pytest

from support.server import ok, problem

SITE = "/sites/home"
METER = {"id": "meter", "attributes": {"volts": {"type": "number"}}, "commands": {"sync": {}}}
HIGH = {"device": "this", "attribute": "volts", "above": 253}
SYNC = {"device": "this", "command": "sync"}
ALARM = {"id": "alarm", "for_each": {"tag": "meters"}, "when": HIGH, "then": SYNC}


def meter(name, tags=("meters",)):
    return {"id": name, "product": "meter", "tags": list(tags)}


@pytest.fixture
def grid(server):
    async def grid(*scenes, size=3, **more):
        devices = [meter(f"m{number}") for number in range(1, size + 1)]
        document = {"products": [METER], "devices": devices, "scenes": scenes} | more
        ok(await server.api.put(f"{SITE}/document", json=document))

    return grid


async def members(server, **filters):
    return await server.ids(f"{SITE}/scenes/alarm/members", **filters)


async def commands(server):
    """How many wait for each meter."""
    return [len(await server.commands(name)) for name in ("m1", "m2", "m3")]


async def test_members_in_alarm_are_listed_and_stay_so_over_a_restart(server, grid):
    normal = {"device": "this", "attribute": "volts", "below": 248, "for": "5m"}
    await grid(ALARM | {"when": HIGH | {"clear": normal}, "on_clear": SYNC})
    for name, volts in [("m1", 260), ("m3", 260), ("m1", 240), ("m3", 250)]:
        await server.report(name, volts=volts)
    await server.restart(after="1m")
    assert await members(server, active=True) == ["m1", "m3"]
    assert await members(server, active=False) == ["m2"]
    await server.advance("4m")
    assert await members(server, active=True) == ["m3"]
    assert await commands(server) == [2, 0, 1]


@pytest.mark.contract("embedded", "postgres")
async def test_a_members_runs_are_found_by_it_though_another_device_starts_them(server, grid):
    when = {"device": "m3", "attribute": "volts"}
    await grid(ALARM | {"when": when, "if": HIGH, "then": {"log": "high"}})
    await server.report("m1", volts=260)
    for volts in (1, 2, 3):
        await server.report("m3", volts=volts)

    async def found(**filters):
        return [(run["member"], run["count"]) for run in await server.runs(**filters)]

    assert await found(device="m1") == await found(member="m1") == [("m1", 1)] * 2
    assert await found(device="m2") == await found(member="m2") == [("m2", 2)]
    assert len(await found(device="m3")) == 4
    assert await found(member="m3", scene="alarm") == [("m3", 2)]


async def test_members_come_in_pages(server, grid):
    await grid(ALARM, size=12)
    seen, query = [], {"limit": 5}
    while query.get("cursor", "first"):
        page = await server.get(f"{SITE}/scenes/alarm/members", **query)
        seen, query["cursor"] = seen + [item["id"] for item in page["items"]], page["next"]
    assert sorted(seen) == sorted(f"m{number}" for number in range(1, 13))


async def test_devices_join_and_leave_a_running_fleet(server, grid):
    await grid(ALARM | {"then": [{"delay": "5m"}, SYNC]})
    for name in ("m1", "m2", "m3"):
        await server.report(name, volts=260)
    ok(await server.api.put(f"{SITE}/devices/m1", json=meter("m1", tags=())))
    ok(await server.api.delete(f"{SITE}/devices/m2"))
    ok(await server.api.post(f"{SITE}/devices", json=meter("m4")))
    await server.report("m4", volts=260)
    await server.restart(after="5m")
    assert await members(server) == ["m3", "m4"]
    assert [len(await server.commands(name)) for name in ("m1", "m3", "m4")] == [0, 1, 1]
    cancelled = await server.runs(status="cancelled")
    assert {run["member"] for run in cancelled} == {"m1", "m2"}


async def test_a_device_that_lacks_what_the_scene_uses_cannot_join(server, grid):
    await grid(ALARM)
    door = {"id": "door", "tags": ["meters"], "attributes": {"open": {"type": "boolean"}}}
    problem(await server.api.post(f"{SITE}/devices", json=door), 409)
    assert await members(server) == ["m1", "m2", "m3"]


async def test_a_fleet_of_a_product_takes_in_its_new_devices(server, grid):
    await grid(ALARM | {"for_each": {"product": "meter"}}, size=0)
    ok(await server.api.post(f"{SITE}/devices", json=meter("new", tags=())))
    await server.restart()
    await server.report("new", volts=260)
    assert len(await server.commands("new")) == 1


async def test_a_deleted_fleet_leaves_nothing_behind(server, grid):
    await grid(ALARM | {"when": HIGH | {"for": "1m"}, "then": [SYNC, {"delay": "1m"}, SYNC]})
    await server.report("m1", volts=260)
    await server.advance("1m")
    await server.report("m2", volts=260)
    ok(await server.api.delete(f"{SITE}/scenes/alarm"))
    await server.restart(after="10s")
    await server.advance("2m")
    assert await commands(server) == [1, 0, 0]
    assert await server.ids(f"{SITE}/dead-letters") == []


async def test_a_run_by_hand_and_an_explanation_take_one_member(server, grid):
    await grid(ALARM)
    ok(await server.api.post(f"{SITE}/scenes/alarm/run", json={"device": "m2"}))
    assert await commands(server) == [0, 1, 0]
    assert (await server.get(f"{SITE}/scenes/alarm/explain", device="m2"))["member"] == "m2"
    assert (await server.get(f"{SITE}/scenes/alarm/explain"))["member"] is None
    assert (await server.api.get(f"{SITE}/scenes/alarm/explain?device=no")).is_client_error


async def test_a_run_by_hand_of_an_empty_fleet_is_refused(server, grid):
    await grid(ALARM | {"for_each": {"product": "meter"}}, size=0)
    assert (await server.api.post(f"{SITE}/scenes/alarm/run")).is_client_error


async def test_an_average_and_a_recheck_survive_a_restart(server, grid):
    low = {"tag": "meters", "attribute": "volts", "below": 50, "count": {"at_least": 2}}
    await grid(ALARM | {"when": HIGH | {"average": "10m"}, "if": low, "recheck": True})
    await server.report("m1", volts=260)
    await server.report("m2", volts=0)
    await server.restart(after="10m")
    await server.report("m1", volts=260)
    await server.restart(after="1m")
    assert await commands(server) == [0, 0, 0]
    await server.report("m3", volts=0)
    assert await commands(server) == [1, 0, 0]


async def test_a_digest_survives_a_restart(server, grid):
    notify = {"notify": "push", "message": "{{ trigger.device }}", "digest": "5m"}
    await grid(ALARM | {"then": notify}, channels=[{"id": "push"}])
    for name in ("m1", "m2", "m3"):
        await server.report(name, volts=260)
        await server.restart(after="1m")
    await server.advance("2m")
    [digest] = [run for run in await server.runs() if run["trigger"]["type"] == "digest"]
    [step] = (await server.get(f"{SITE}/runs/{digest['id']}"))["steps"]
    assert step["action"]["message"] == "m2\nm3"


async def test_a_spread_goes_on_after_a_restart(server, grid):
    await grid({"id": "sync", "then": {"tag": "meters", "command": "sync", "spread": "3m"}})
    ok(await server.api.post(f"{SITE}/scenes/sync/run"))
    await server.restart(after="30s")
    await server.advance("29s")
    assert await commands(server) == [1, 0, 0]
    await server.advance("1s")
    assert await commands(server) == [1, 1, 0]
    await server.advance("1m")
    assert await commands(server) == [1, 1, 1]


@pytest.mark.slow
async def test_a_large_order_lets_reports_in_and_its_run_awaits_every_result(server, grid):
    await grid({"id": "sync", "then": {"tag": "meters", "command": "sync"}}, ALARM, size=120)
    run = ok(await server.api.post(f"{SITE}/scenes/sync/run"))
    await server.report("m120", volts=260)
    assert [len(await server.commands(name)) for name in ("m50", "m51", "m120")] == [1, 0, 1]
    for _ in range(2):
        await server.advance("5ms")
    await server.restart()
    for number in range(1, 121):
        assert (await server.get(f"{SITE}/runs/{run['id']}"))["status"] == "running"
        command = (await server.commands(f"m{number}"))[-1]
        path = f"{SITE}/devices/m{number}/commands/{command['id']}/result"
        ok(await server.api.post(path, json={"ok": True}))
    assert (await server.get(f"{SITE}/runs/{run['id']}"))["status"] == "succeeded"
