import pytest

from support.server import DOOR_OPENS, LAMP_OFF, LAMP_ON, ok, problem

pytestmark = pytest.mark.contract

PATH = "/sites/home/scenes/porch"
PORCH = {"id": "porch", "when": DOOR_OPENS, "then": [LAMP_ON, {"delay": "5m"}], "finally": LAMP_OFF}
WARM = {"device": "room", "attribute": "temperature", "above": 25}


async def powers(server):
    return [command["set"]["power"] for command in await server.commands()]


async def test_a_run_shows_its_trigger_and_steps_and_settles_with_its_commands(server):
    await server.home(PORCH)
    await server.report("door", open=True)
    await server.advance("5m")
    assert [run["status"] for run in await server.runs()] == ["running"]
    for command in await server.commands():
        ok(await server.api.post(f"/sites/home/devices/lamp/commands/{command['id']}/result"))
    [run] = await server.runs()
    assert run == await server.get(f"/sites/home/runs/{run['id']}")
    assert (run["scene_id"], run["status"], run["version"]) == ("porch", "succeeded", 1)
    assert run["trigger"].items() >= {"device": "door", "attribute": "open", "value": True}.items()
    assert [step["path"] for step in run["steps"]] == ["/then/0", "/then/1", "/finally/0"]
    assert (await server.get(PATH))["last_run"].items() <= run.items()


async def test_a_run_shows_its_variables_and_the_steps_that_set_them(server):
    add = {"let": {"sum": {"expr": "vars.sum + vars.n"}}}
    laps = {"each": "n", "in": [2, 3], "do": [add, {"delay": "1m"}]}
    await server.home({"id": "porch", "then": [{"let": {"sum": 0}}, {"parallel": [laps]}]})
    assert ok(await server.api.post(f"{PATH}/run"))["vars"] == {"sum": 2}
    await server.advance("1m")
    await server.advance("1m")
    [run] = await server.runs()
    given = [step["action"]["let"] for step in run["steps"] if "let" in step["action"]]
    assert given == [{"sum": 0}, {"n": 2}, {"sum": 2}, {"n": 3}, {"sum": 5}]
    assert (run["status"], run["vars"]) == ("succeeded", {"sum": 5})


async def test_a_waiting_run_is_cancelled_once_and_performs_its_finally(server):
    await server.home(PORCH)
    run = ok(await server.api.post(f"{PATH}/run"))
    cancel = f"/sites/home/runs/{run['id']}/cancel"
    assert ok(await server.api.post(cancel))["status"] == "cancelled"
    problem(await server.api.post(cancel), 409, "not_waiting")
    await server.advance("5m")
    assert await powers(server) == ["on", "off"]


async def test_disabling_or_deleting_a_scene_cancels_its_waiting_runs(server):
    for request in (f"POST {PATH}/disable", f"DELETE {PATH}"):
        await server.home(PORCH)
        run = ok(await server.api.post(f"{PATH}/run"))
        ok(await server.api.request(*request.split()))
        assert (await server.get(f"/sites/home/runs/{run['id']}"))["status"] == "cancelled"


async def test_a_disabled_scene_runs_only_by_hand_and_enabling_it_fires_nothing(server):
    await server.home(PORCH | {"mode": "single"})
    assert ok(await server.api.post(f"{PATH}/disable"))["status"] == "disabled"
    await server.report("door", open=True)
    assert ok(await server.api.post(f"{PATH}/enable"))["status"] == "active"
    assert await server.runs() == []
    ok(await server.api.post(f"{PATH}/disable"))
    runs = [ok(await server.api.post(f"{PATH}/run")) for _ in "123"]
    assert [(run["status"], run["count"]) for run in runs] == [
        ("running", 1),
        ("skipped", 1),
        ("skipped", 2),
    ]


async def test_saving_a_scene_whose_trigger_is_true_says_so_or_fires_on_request(server):
    await server.home()
    await server.report("door", open=True)
    before = server.stored()
    checked = ok(await server.api.post("/sites/home/scenes/check", json=PORCH))
    assert server.stored() == before
    saved = ok(await server.api.put(PATH, json=PORCH))
    assert (len(saved["findings"]), saved["findings"]) == (1, checked["findings"])
    assert await powers(server) == []
    ok(await server.api.post("/sites/home/scenes?fire_if_true=true", json=PORCH | {"id": "now"}))
    assert await powers(server) == ["on"]


async def test_each_edit_is_a_version_and_a_restored_one_is_the_newest(server):
    await server.home(PORCH)
    first = await server.get(PATH)
    for scene in (PORCH, PORCH | {"then": LAMP_OFF}, PORCH | {"then": LAMP_OFF, "enabled": False}):
        ok(await server.api.put(PATH, json=scene))
    restored = ok(await server.api.post(f"{PATH}/versions/1/restore"))
    assert restored == first | {"version": 3, "enabled": False, "status": "disabled"}
    versions = (await server.get(f"{PATH}/versions"))["items"]
    assert [each["version"] for each in versions] == [3, 2, 1]
    assert versions[0]["scene"] == versions[2]["scene"] != versions[1]["scene"]
    problem(await server.api.post(f"{PATH}/versions/4/restore"), 404)


async def test_explain_shows_each_leaf_with_its_value_and_when_a_hold_is_due(server):
    await server.home(PORCH | {"when": WARM | {"for": "2m"}, "if": DOOR_OPENS})
    await server.report("room", temperature=26)
    before = server.stored()
    explained = await server.get(f"{PATH}/explain")
    [trigger], [gate] = explained["when"], explained["if"]
    assert (trigger["value"], trigger["result"]) == (26, False)
    assert trigger["hold"] == {"inner_result": True, "due_at": "2027-01-04T07:02:00.000Z"}
    assert (gate["value"], gate["result"]) == (None, None)
    assert "would be skipped" in explained["summary"]
    assert server.stored() == before


async def test_explain_shows_a_cooldown_end_on_a_site_where_nothing_else_happens(server):
    await server.home({"id": "porch", "when": DOOR_OPENS, "then": LAMP_ON, "cooldown": "10m"})
    await server.report("door", open=True)
    await server.advance("9m")
    assert (await server.get(f"{PATH}/explain"))["cooldown_until"] == "2027-01-04T07:10:00.000Z"
    await server.advance("1m")
    assert (await server.get(f"{PATH}/explain"))["cooldown_until"] is None


async def test_a_scene_is_listed_under_the_device_that_its_template_reads_now(server):
    await server.home()

    def save(reading, query=""):
        templates = [{"id": "news", "message": f"It is {{{{ {reading} }}}}."}]
        return server.api.put(f"/sites/home/document{query}", json={"templates": templates})

    ok(await save('devices["room"].temperature'))
    await server.home({"id": "tell", "then": {"notify": "sms", "template": "news"}})
    ok(await save('devices["door"].open'))
    ok(await save('devices["lamp"].power', "?dry_run=true"))
    listed = [await server.ids("/sites/home/scenes", device=name) for name in ("room", "door")]
    assert listed == [[], ["tell"]]
    problem(await server.api.delete("/sites/home/devices/door"), 409, "in_use")
