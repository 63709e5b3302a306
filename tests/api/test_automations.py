import asyncio

import pytest

from support.server import DEVICES, DOOR_OPENS, ok, pointers, problem

ALL = "/sites/home/automations"
ONE = f"{ALL}/air"
SCENE = "/sites/home/scenes/air"
PERCENT = {"type": "number", "min": 0, "max": 100}
VENT = {"id": "vent", "commands": {"open": {"params": {"percent": PERCENT}}}}
OPEN = {"id": "air", "device": "vent", "device_command_id": "open", "params": {"percent": 40}}
ONCE = OPEN | {"type": "date", "run_at": "2027-01-04T08:00:00Z"}
MINUTELY = OPEN | {"type": "interval", "interval_seconds": 60}


@pytest.fixture(autouse=True)
async def _home(server):
    await server.home(devices=[*DEVICES, VENT])


async def answer(server, **result):
    """Plays the vent, and returns the parameters of what it was sent."""
    commands = await server.commands("vent")
    for command in commands:
        path = f"/sites/home/devices/vent/commands/{command['id']}/result"
        ok(await server.api.post(path, json=result))
    return [command["with"] for command in commands]


async def progress(server):
    shown = await server.get(ONE)
    return shown["status"], shown["times_fired"], shown["next_run_at"]


async def test_a_date_runs_once_and_closes(server):
    response = await server.api.post(ALL, json=ONCE)
    assert response.status_code == 201
    assert ok(response).items() >= (ONCE | {"source": "api", "enabled": True, "version": 1}).items()
    await server.advance("59m59s")
    assert await progress(server) == ("active", 0, "2027-01-04T08:00:00.000Z")
    await server.advance("1s")
    assert await answer(server) == [{"percent": 40}]
    await server.advance("2d")
    assert await progress(server) == ("completed", 1, None)
    assert [run["result_code"] for run in await server.runs(scene="air")] == ["ok"]


async def test_a_date_whose_command_failed_ends_as_failed(server):
    ok(await server.api.post(ALL, json=ONCE))
    await server.advance("1h")
    await answer(server, ok=False, message="jammed")
    shown = await server.get(ONE)
    assert shown["status"] == shown["last_run"]["status"] == "failed"
    assert "jammed" in shown["last_run"]["result_message"]


async def test_a_date_that_passed_in_downtime_fires_on_return(server):
    ok(await server.api.post(ALL, json=ONCE))
    await server.restart(after="30d")
    await server.advance("1s")
    assert await answer(server) == [{"percent": 40}]


async def test_an_interval_repeats_to_its_count_past_a_failure_with_a_run_each(server):
    first = {"run_at": "2027-01-04T07:00:10Z", "repeat_count": 3}
    ok(await server.api.post(ALL, json=MINUTELY | first))
    await server.advance("10s")
    await answer(server, ok=False)
    assert await progress(server) == ("active", 1, "2027-01-04T07:01:10.000Z")
    for _ in range(4):
        await server.advance("1m")
    assert len(await answer(server)) == 2
    assert await progress(server) == ("completed", 3, None)
    assert [run["status"] for run in await server.runs()] == ["succeeded", "succeeded", "failed"]


async def test_a_disabled_or_deleted_interval_sends_nothing(server):
    ok(await server.api.post(ALL, json=MINUTELY))
    ok(await server.api.patch(ONE, json={"enabled": False}))
    ok(await server.api.patch(ONE, json={"name": "Airing"}))
    await server.advance("1m")
    assert await progress(server) == ("disabled", 0, None)
    ok(await server.api.patch(ONE, json={"enabled": True}))
    assert await progress(server) == ("active", 0, "2027-01-04T07:02:00.000Z")
    ok(await server.api.delete(ONE))
    await server.advance("1m")
    assert await answer(server) == []
    problem(await server.api.get(SCENE), 404)


async def test_a_patch_keeps_the_phase_and_count_unless_it_changes_the_schedule(server):
    ok(await server.api.post(ALL, json=MINUTELY | {"repeat_count": 5}))
    await server.advance("90s")
    ok(await server.api.patch(ONE, json={"params": {"percent": 80}}))
    assert await progress(server) == ("active", 1, "2027-01-04T07:02:00.000Z")
    await server.advance("30s")
    assert await answer(server) == [{"percent": 40}, {"percent": 80}]
    shown = ok(await server.api.patch(ONE, json={"interval_seconds": 90.5, "repeat_count": None}))
    assert (shown["interval_seconds"], shown["repeat_count"]) == (90.5, None)
    assert await progress(server) == ("active", 0, "2027-01-04T07:03:30.500Z")
    shown = ok(await server.api.patch(ONE, json={"type": "date", "run_at": ONCE["run_at"]}))
    assert shown.items() >= {"type": "date", "interval_seconds": None, "version": 4}.items()


@pytest.mark.parametrize("run_at", ["2027-01-04T10:00:00+02:00", "2027-01-04T08:00", 1_799_049_600])
@pytest.mark.parametrize("automation", [ONCE, MINUTELY | {"repeat_count": 1}])
async def test_patching_with_what_was_read_changes_nothing(server, automation, run_at):
    created = await server.api.post(ALL, json=automation | {"run_at": run_at})
    await server.advance("1h")
    shown, tag = await server.get(ONE), {"If-Match": created.headers["etag"]}
    assert shown["times_fired"] == 1
    assert ok(await server.api.patch(ONE, json=shown, headers=tag)) | {"findings": []} == shown


async def test_no_patch_is_lost(server):
    ok(await server.api.post(ALL, json=MINUTELY))
    changes = {"name": "Airing"}, {"repeat_count": 2}
    await asyncio.gather(*(server.api.patch(ONE, json=each) for each in changes))
    assert (await server.get(ONE)).items() >= (changes[0] | changes[1]).items()
    problem(await server.api.patch(ONE, json={"name": "x"}, headers={"If-Match": "1"}), 412)
    problem(await server.api.delete(ONE, headers={"If-Match": "1"}), 412)


async def test_a_post_makes_an_id_once_and_replaces_nothing(server):
    body, once = MINUTELY | {"id": None}, {"Idempotency-Key": "a"}
    first, second = [ok(await server.api.post(ALL, json=body, headers=once)) for _ in "12"]
    assert (first, await server.ids(ALL)) == (second, [first["id"]])
    ok(await server.api.put(SCENE, json={"then": {"log": "Hello"}}))
    problem(await server.api.post(ALL, json=ONCE), 409, "exists")


async def test_a_fault_points_at_the_key_of_the_shorthand(server):
    ok(await server.api.post(ALL, json=MINUTELY))
    before, date = server.stored(), {"type": "date", "interval_seconds": None}
    for change, place in [
        ({"type": "cron"}, "/type"),
        ({"device": "hatch"}, "/device"),
        ({"device": None}, "/device"),
        ({"device_command_id": "melt"}, "/device_command_id"),
        ({"params": {"percent": 101}}, "/params/percent"),
        ({"params": None}, "/params"),
        ({"interval_seconds": 0.5}, "/interval_seconds"),
        ({"interval_seconds": None}, "/interval_seconds"),
        ({"repeat_count": 0}, "/repeat_count"),
        ({"source": "cloud"}, "/source"),
        ({"when": []}, "/when"),
        (date, "/run_at"),
        (date | {"run_at": "07:30"}, "/run_at"),
        (date | {"run_at": "2027-01-04T06:59:59Z"}, "/run_at"),
        (date | {"run_at": ONCE["run_at"], "repeat_count": 2}, "/repeat_count"),
    ]:
        assert pointers(await server.api.post(ALL, json=MINUTELY | {"id": "b"} | change)) == [place]
        assert pointers(await server.api.patch(ONE, json=change)) == [place]
    assert pointers(await server.api.patch(ONE, json={"id": "other"})) == ["/id"]
    assert server.stored() == before


async def test_it_is_an_ordinary_scene_and_an_automation_while_it_has_the_shape(server):
    owner = ok(await server.api.post("/users", json={"name": "Ada"}))["id"]
    editor = await server.client_as("editor", user_id=owner)
    created = ok(await editor.post(ALL, json=MINUTELY))
    scene = await server.get(SCENE)
    assert scene["when"] == [{"every": "1m", "grace": "forever"}]
    assert scene["then"] == [{"device": "vent", "command": "open", "with": {"percent": 40}}]
    for change in ({"if": DOOR_OPENS}, {"when": {"every": "1m"}}, {"then": scene["then"] * 2}):
        ok(await server.api.put(SCENE, json=scene | change))
        assert await server.ids(ALL) == []
        for method in ("GET", "PATCH", "DELETE"):
            problem(await server.api.request(method, ONE, json={}), 404)
    ok(await server.api.put(SCENE, json=scene))
    assert (await server.get(ONE))["user_id"] == created["user_id"] == owner


async def test_the_list_is_filtered_and_paged(server):
    lamp = {"id": "blink", "device": "lamp", "device_command_id": "toggle", "params": {}}
    for each in (ONCE, MINUTELY | lamp, MINUTELY | {"id": "c", "source": "fota", "enabled": False}):
        ok(await server.api.post(ALL, json=each))
    assert await server.ids(ALL, type="date") == await server.ids(ALL, q="AIR") == ["air"]
    assert await server.ids(ALL, device="lamp") == ["blink"]
    assert await server.ids(ALL, source="fota") == await server.ids(ALL, status="disabled") == ["c"]
    assert await server.ids(ALL, cursor=(await server.get(ALL, limit=2))["next"]) == ["c"]
