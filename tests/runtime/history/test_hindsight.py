"""`explain` at a past moment. The server's clock starts at 07:00."""

from random import Random

import pytest

from cuelight.engine.model.durations import DAY, HOUR
from cuelight.runtime.history import hindsight
from cuelight.runtime.store.state.retention import Retention
from support.crashes import stories
from support.server import DEVICES, DOOR_OPENS, ok, problem

HOT = {"device": "room", "attribute": "temperature", "above": 30}
PRESS = {"device": "button", "attribute": "press", "is": True}
SCENE = "/sites/home/scenes/a"


def scene(when, **more):
    return {"id": "a", "when": when, "then": {"log": "done"}} | more


def time(clock):
    return f"2027-01-04T{clock}:00.000Z"


async def why(server, clock, **more):
    return await server.get(f"{SCENE}/explain", at=time(clock), **more)


async def reasons(server, clock, **more):
    [trigger] = (await why(server, clock, **more))["when"]
    return {reason["code"]: reason for reason in trigger["reasons"]}


async def warm(server, *temperatures):
    """Ten minutes pass before each, and after the last."""
    for temperature in temperatures:
        await server.advance("10m")
        await server.report("room", temperature=temperature)
    await server.advance("10m")


async def post(server, path, **body):
    return ok(await server.api.post(f"/sites/home/{path}", json=body or None))


@pytest.mark.contract
async def test_it_tells_how_near_a_value_came_with_the_scene_as_it_was(server):
    await server.home(scene(HOT))
    await warm(server, 22, 29.5, 25)
    await server.home(scene(HOT | {"above": 10}))
    await warm(server, 5, 12)
    await server.restart()

    then = await why(server, "07:35")
    [trigger] = then["when"]
    assert (then["version"], then["scene"]["when"][0]["above"]) == (1, 30)
    assert (trigger["value"], trigger["age_ms"], trigger["result"]) == (25, 300_000, False)
    assert then["summary"] == (
        f"Since {time('07:00')}, this never was true: room temperature is above 30. "
        f"It came nearest with 29.5, at {time('07:20')}."
    )
    assert (then["run_before"], then["run_after"]["started_at"]) == (None, time("08:00"))
    assert (await reasons(server, "07:35", since=time("07:31")))["never_crossed"]["value"] == 25
    assert (await reasons(server, "07:45")).keys() >= {"true_when_saved", "already_true"}
    fired = await why(server, "08:00")
    assert fired["summary"] == f"It fired at {time('08:00')}, and it ran."
    assert (fired["run_before"]["id"], fired["run_after"]) == (then["run_after"]["id"], None)


async def test_a_trigger_that_stayed_true_and_one_that_was_armed_again(server):
    await server.home(scene(HOT))
    await warm(server, 31, 35, 20, 28)
    assert list(await reasons(server, "07:25")) == ["fired", "already_true"]
    later = await reasons(server, "07:45")
    assert (later["fired"]["time"], later["never_crossed"]["value"]) == (time("07:10"), 28)


async def test_the_longest_hold_that_was_broken_and_one_that_was_running(server):
    await server.home(scene(HOT | {"for": "25m"}))
    await warm(server, 31, 32, 20, 31, 20, 33)
    broken = await reasons(server, "07:55")
    assert list(broken) == ["hold_broken"]
    assert (broken["hold_broken"]["time"], broken["hold_broken"]["held_ms"]) == (
        time("07:30"),
        1_200_000,
    )
    assert (await reasons(server, "08:05"))["holding"]["time"] == time("08:25")


async def test_a_late_upload_is_told_to_have_passed_no_hold(server):
    await server.home(scene(HOT | {"for": "10m"}))
    await server.advance("1h")
    late = [
        {"device": "room", "time": time(clock), "report": {"temperature": value}}
        for clock, value in (("07:10", 35), ("07:50", 20))
    ]
    ok(await server.api.post("/sites/home/reports", json=late))
    assert "when reports arrive" in (await reasons(server, "08:00"))["hold_broken"]["message"]


async def test_parts_that_were_never_true_together(server):
    await server.home(scene({"all": [HOT, {"not": DOOR_OPENS}]}))
    await server.report("door", open=True)
    await warm(server, 31, 20)
    await server.report("door", open=False)
    assert (await reasons(server, "07:15"))["never_true"]["message"].endswith(
        "never was false: door open is true."
    )
    [together] = (await reasons(server, "07:30")).values()
    assert (together["code"], together["time"]) == ("not_together", time("07:20"))


async def test_a_device_that_was_silent_or_offline(server):
    probe = {"id": "room", "offline_after": "1h", "attributes": {"temperature": {"type": "number"}}}
    await server.home(scene(HOT), devices=[probe])
    await warm(server, 20)
    await server.advance("50m")
    await server.advance("10m")
    assert "never reported" in (await reasons(server, "07:05"))["silent"]["message"]
    assert "silent" not in await reasons(server, "07:50")
    assert (await reasons(server, "07:50", since=time("07:30")))["silent"]["time"] == time("07:10")
    assert (await reasons(server, "08:15"))["offline"]["device"] == "room"


@pytest.mark.parametrize(
    "when", [HOT, PRESS, {"event": "go"}, {"every": "15m"}, {"device": "door", "attribute": "open"}]
)
@pytest.mark.parametrize("how", ["disabled", "snoozed"])
async def test_a_trigger_that_was_met_while_its_scene_was_off(server, when, how):
    off = {"id": "off", "then": {"disable": "a"} | ({"for": "1h"} if how == "snoozed" else {})}
    await server.home(scene(when), off)
    await server.report("door", open=False)
    await post(server, "scenes/off/run")
    await server.advance("15m")
    await server.report("room", temperature=31)
    await server.report("button", press=True)
    await server.report("door", open=True)
    await post(server, "events/go")
    await server.advance("5m")
    await post(server, "scenes/a/enable")
    assert (await why(server, "07:10"))["summary"].startswith(f"It was {how}")
    assert (await reasons(server, "07:20"))[how]["time"] == time("07:15")


async def test_an_event_that_never_came_or_had_other_data(server):
    await server.home(scene({"event": "go", "match": {"who": "ada"}}))
    await server.advance("10m")
    await post(server, "events/go", who="bob")
    assert list(await reasons(server, "07:05")) == ["no_event"]
    assert (await reasons(server, "07:10"))["other_data"]["time"] == time("07:10")


async def test_a_press_of_another_kind(server):
    await server.home(scene(PRESS))
    await server.advance("10m")
    await server.report("button", press=False)
    assert (await reasons(server, "07:10"))["other_value"]["value"] is False


async def test_a_schedule_that_was_not_due_and_one_that_the_server_slept_through(server):
    await server.home(scene({"at": "08:00"}))
    await server.restart(after="5h")
    await server.advance("1m")
    assert (await reasons(server, "07:30"))["not_due"]["time"] == time("08:00")
    assert list(await reasons(server, "09:00")) == ["overdue"]
    assert "it was missed" in (await reasons(server, "12:01"))["fired"]["message"]


async def test_an_earlier_one_of_merged_skips_has_its_own_value(server):
    await server.home(scene({"event": "go"}, **{"if": HOT}))
    for temperature in (21, 22):
        await warm(server, temperature)
        await post(server, "events/go")
    then = await why(server, "07:20")
    assert then["if"][0]["value"] == 21
    assert then["run_before"]["result_message"].endswith("It read 21.")
    assert then["run_after"]["result_message"].endswith("It read 22.")
    assert "would have been skipped" in (await why(server, "07:25"))["summary"]


async def test_a_member_of_a_fleet_has_its_own_past(server):
    kind = {"tags": ["cold"], "attributes": {"temperature": {"type": "number"}}}
    fleet = scene(HOT | {"device": "this"}, for_each={"tag": "cold"})
    await server.home(fleet, devices=[{"id": "room"} | kind])
    await server.advance("1m")
    await server.home(fleet, devices=[{"id": name} | kind for name in ("room", "shed")])
    await server.report("shed", temperature=12)
    await warm(server, 31)
    assert "none of its members" in (await why(server, "07:00", device="shed"))["summary"]
    assert "2 members, 1 in alarm" in (await why(server, "07:20"))["summary"]
    assert (await why(server, "07:20", device="room"))["run_before"]["member"] == "room"
    assert (await why(server, "07:20", device="shed"))["run_before"] is None
    assert (await reasons(server, "07:20", device="shed"))["never_crossed"]["value"] == 12


async def test_a_scene_before_it_was_made_and_after_it_was_deleted(server):
    await server.home()
    await server.advance("10m")
    await server.home(scene(HOT))
    await server.advance("10m")
    assert (await why(server, "07:05"))["summary"] == "It did not exist then."
    ok(await server.api.delete(SCENE))
    assert (await why(server, "07:15"))["version"] == 1
    problem(await server.api.get(f"{SCENE}/explain", params={"at": time("07:20")}), 404)


async def test_the_past_of_a_reserved_scene_is_for_admins(server):
    await server.home(scene(HOT, source="system"))
    await server.advance("10m")
    ok(await server.api.delete(SCENE))
    viewer = await server.client_as("viewer")
    problem(await viewer.get(f"{SCENE}/explain", params={"at": time("07:05")}), 404)


async def test_it_does_not_guess_at_an_attribute_that_has_no_history(server):
    room = {"id": "room", "attributes": {"temperature": {"type": "number", "history": False}}}
    await server.home(scene(HOT, **{"if": HOT}), devices=[room, DEVICES[0]])
    await warm(server, 31)
    then = await why(server, "07:15")
    assert then["unrecorded"] == [{"device": "room", "attribute": "temperature"}]
    assert [reason["code"] for reason in then["when"][0]["reasons"]] == ["not_recorded"]
    assert "skipped" not in then["summary"]
    assert then["run_before"]["status"] == "succeeded"


async def test_a_moment_outside_the_history_is_refused(server):
    await server.home(scene(HOT))
    for query, words in [
        ({"at": time("06:59")}, f"it begins at {time('07:00')}"),
        ({"at": time("07:05")}, "in the future"),
        ({"at": "noon"}, "expected a date and time"),
        ({"at": time("07:00"), "since": time("07:01")}, "after `at`"),
        ({"since": time("07:00")}, "needs `at`"),
    ]:
        reply = await server.api.get(f"{SCENE}/explain", params=query)
        assert (reply.status_code, words in reply.text) == (400, True), reply.text
    server.options["retention"] = Retention(history=0)
    await server.restart()
    reply = await server.api.get(f"{SCENE}/explain", params={"at": time("07:00")})
    assert problem(reply, 400)["code"] == "no_history"


async def test_it_looks_back_over_a_day_but_less_on_a_busy_site(server, monkeypatch):
    await server.home(scene(HOT))
    for temperature in (29, 20, 21):
        await warm(server, temperature)
        await server.advance("1d")
    await warm(server, 22)
    at = {"at": "2027-01-07T08:20:00Z"}
    usual = await server.get(f"{SCENE}/explain", **at)
    assert usual["since"] == "2027-01-06T08:20:00.000Z"
    longer = await server.get(f"{SCENE}/explain", since="2027-01-01T00:00Z", **at)
    assert (longer["since"], longer["when"][0]["reasons"][0]["value"]) == (time("07:00"), 29)
    monkeypatch.setattr(hindsight, "LOOK_BACK_ENTRIES", 0)
    assert (await server.get(f"{SCENE}/explain", **at))["since"] > usual["since"]


@pytest.mark.parametrize(
    "seed", [1, *(pytest.param(n, marks=pytest.mark.slow) for n in range(2, 6))]
)
async def test_on_a_random_site_it_says_what_was_said_at_the_time(server, seed):
    dice, said = Random(seed), []
    then = [{"delay": "1m"}, {"device": "flags", "set": {"away": {"expr": "now.minute > 30"}}}]

    def some_scene(name):
        drawn = stories.scene(dice, name)
        return {k: drawn[k] for k in ("id", "when", "if", "for_each") if k in drawn} | {
            "then": then
        }

    drawn, scenes = stories.site(dice), {name: some_scene(name) for name in "abc"}
    devices = drawn["devices"]
    ok(await server.api.put("/sites/home/document", json={"site": drawn["site"]}))
    await server.home(*scenes.values(), devices=devices)
    for _ in range(25):
        for device, values in stories.reports(dice):
            await server.report(device, **values)
        name, what = dice.choice("abc"), dice.choice(["go", "go", "enable", "disable", "edit"])
        if what == "edit":
            await server.home(*(scenes | {name: some_scene(name)}).values(), devices=devices)
        else:
            await post(server, "events/go" if what == "go" else f"scenes/{name}/{what}")
        await server.advance(dice.choice(["20s", "61s", "183s", "11m"]))
        # No run is of this very moment.
        await server.advance("1ms")
        path = f"/sites/home/scenes/{dice.choice('abc')}/explain"
        said.append((path, server.now, await server.get(path)))
        await server.advance("1ms")

    for path, at, live in said:
        past = await server.get(path, at=at)
        for trigger in past["when"]:
            assert trigger.pop("reasons"), past
        assert {key: past[key] for key in live} | {"summary": ""} == live | {"summary": ""}


@pytest.mark.parametrize("step", [HOUR, 365 * DAY])
async def test_what_happened_while_the_clock_was_ahead_is_not_lost(server, step):
    await server.home()
    await server.advance("10m")
    server.now += step
    await server.home(scene(HOT))
    await server.report("room", temperature=20)
    server.now -= step
    await server.report("door", open=True)
    await server.advance("10m")
    assert (await why(server, "07:15"))["when"][0]["value"] == 20
