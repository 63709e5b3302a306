"""The ledger, and the stream that follows it."""

import asyncio
import json
from contextlib import aclosing

import pytest

from cuelight.runtime.access.callers import SYSTEM, Caller
from support.processes import PATIENCE
from support.server import DOOR_OPENS, LAMP_ON, ok, problem

LEDGER, STREAM = "/sites/home/ledger", "/sites/home/stream"
WARM = {"device": "room", "attribute": "temperature", "above": 20}
REQUESTED = "action.execute.requested.v1"


@pytest.fixture(autouse=True)
async def _home(server):
    await server.home(
        {"id": "ışık", "when": DOOR_OPENS, "then": LAMP_ON},
        {"id": "warm", "when": WARM, "then": {"log": 'Çatı "is" at {{ trigger.value }}'}},
        {"id": "update", "source": "system", "then": {"log": "Reserved"}},
    )


async def warm(server, *values):
    for value in values:
        await server.report("room", temperature=0)
        await server.report("room", temperature=value)
        await server.advance("1m")


async def found(server, **filters):
    return (await server.get(LEDGER, limit=200, **filters))["items"]


async def logged(server, **filters):
    events = await found(server, event=REQUESTED, **filters)
    return [event["data"]["payload"].get("measured_value") for event in events]


async def stream(client, last=None, count=0):
    """The last id that it gave, and its events. A slow machine gets longer to give so many."""
    headers = {"Last-Event-ID": last} if last else {}
    for seconds in (0.2, 2, 10):
        reply = await client.get(STREAM, params={"seconds": seconds}, headers=headers)
        assert reply.headers["content-type"].startswith("text/event-stream")
        lines = [line.partition(": ") for line in reply.text.split("\n")]
        ids = [value for key, _, value in lines if key == "id"]
        if len(ids) > count:
            break
    return ids[-1], [json.loads(value) for key, _, value in lines if key == "data"]


async def test_each_filter_finds_its_events_newest_first(server):
    await server.report("door", open=False)
    await server.report("door", open=True)
    await warm(server, 21.5, 22.5, 23.5)
    _, middle, *_ = await found(server, event=REQUESTED)
    for filters, expected in [
        ({}, [23.5, 22.5, 21.5, True]),
        ({"scene": "ışık"}, [True]),
        ({"scene": "room"}, []),
        ({"device": "lamp"}, [True]),
        ({"device": "room"}, [23.5, 22.5, 21.5]),
        ({"run": middle["data"]["run_id"]}, [22.5]),
        ({"trace": middle["meta"]["trace_id"]}, [22.5]),
        ({"since": "2027-01-04T07:01:00Z"}, [23.5, 22.5]),
        ({"q": 'çatı "IS" at 21.5'}, [21.5]),
        ({"q": "%"}, []),
    ]:
        assert await logged(server, **filters) == expected, filters
    jobs = await found(server, event="automation.job.*")
    assert [each["event"] for each in jobs] == ["automation.job.completed.v1"] * 3
    problem(await server.api.get(LEDGER, params={"event": "action.done"}), 400)


@pytest.mark.parametrize("filters", [{}, {"event": "action.*", "scene": "warm"}])
async def test_pages_miss_and_repeat_nothing_while_the_ledger_grows(server, filters):
    await warm(server, 21, 22, 23)
    everything, page = await found(server, **filters), await server.get(LEDGER, limit=3, **filters)
    paged = page["items"]
    while page["next"]:
        await warm(server, 24)
        page = await server.get(LEDGER, limit=3, cursor=page["next"], **filters)
        paged += page["items"]
    assert paged == everything


async def test_events_outlive_their_scene_until_their_time_is_up(server):
    await warm(server, 21)
    await server.advance("29d")
    await warm(server, 22)
    ok(await server.api.delete("/sites/home/scenes/warm"))
    await server.runtime.delete_expired()
    assert await logged(server) == [22, 21]
    await server.advance("1d")
    await server.runtime.delete_expired()
    assert await logged(server) == [22]


@pytest.mark.contract
async def test_a_stream_resumes_after_any_event_and_a_restart(server):
    await warm(server, 21)
    start, events = await stream(server.api)
    assert events == []
    await warm(server, 22, 23)
    await server.restart()
    missed = (await found(server))[:8][::-1]
    assert await stream(server.api, start, 8) == (missed[-1]["meta"]["event_id"], missed)
    assert (await stream(server.api, missed[1]["meta"]["event_id"], 6))[1] == missed[2:]
    assert (await stream(server.api, "no-id-of-ours"))[1] == []


async def test_a_stream_resumes_after_the_whole_ledger_has_expired(server):
    await warm(server, 21)
    last, _ = await stream(server.api)
    await server.advance("31d")
    await server.runtime.delete_expired()
    await server.restart()
    await warm(server, 22)
    assert (await stream(server.api, last, 4))[1] == (await found(server))[::-1] != []


@pytest.mark.contract
async def test_a_stream_tells_of_events_and_states_and_ends_with_its_site(server):
    following, events = server.runtime.streams.follow(SYSTEM, "home", None), []
    await anext(following)
    await warm(server, 21)
    expected = (await found(server))[::-1]
    async with asyncio.timeout(PATIENCE):
        while expected[-1] not in events:
            events += [json.loads(item.data) for item in await anext(following)]
        ok(await server.api.delete("/sites/home"))
        assert not any([items async for items in following])
    assert [event for event in events if "meta" in event] == expected
    state = [event for event in events if event["event"] == "device.state"][-1]
    assert (state["device_id"], state["state"]["temperature"]["value"]) == ("room", 21)


@pytest.mark.contract
async def test_a_stream_says_when_a_part_is_saved_or_a_scene_is_switched(server):
    async with aclosing(server.runtime.streams.follow(SYSTEM, "home", None)) as following:
        await anext(following)
        for method, path, body in [
            ("PUT", "devices/new", {}),
            ("POST", "scenes/update/disable", None),
            ("DELETE", "devices/new", None),
        ]:
            ok(await server.api.request(method, f"/sites/home/{path}", json=body))
            async with asyncio.timeout(PATIENCE):
                while not (hints := [i for i in await anext(following) if "changed" in i.event]):
                    pass
            assert json.loads(hints[-1].data) == {"event": "site.changed", "site_id": "home"}


async def test_a_guest_is_not_told_when_a_hidden_scene_is_switched(server):
    user_id = (await server.member("viewer", devices=["room"])).user_id
    accounts = server.runtime.accounts
    guest = await accounts.in_site(Caller(user_id=user_id, role="member"), "home")
    async with aclosing(server.runtime.streams.follow(guest, "home", None)) as following:
        await anext(following)
        ok(await server.api.post("/sites/home/scenes/update/disable"))
        await server.report("room", temperature=21)
        events = [item.event for item in await anext(following)]
        assert "device.state" in events and "site.changed" not in events


async def test_only_an_admin_hears_of_a_reserved_scene(server):
    viewer = await server.client_as("viewer")
    start, _ = await stream(viewer)
    ok(await server.api.post("/sites/home/scenes/update/run"))
    assert len(await found(server)) == 4
    assert ok(await viewer.get(LEDGER))["items"] == []
    assert (await stream(viewer, start))[1] == []


async def test_a_search_that_passes_over_much_goes_on_from_its_cursor(server, monkeypatch):
    await server.report("door", open=True)
    await warm(server, 21, 22, 23, 24)
    await server.report("door", open=False)
    await server.report("door", open=True)
    await warm(server, 25, 26)
    whole = await found(server, scene="ışık")
    monkeypatch.setattr("cuelight.runtime.events.ledger._MOST_PASSED_OVER", 3)
    pages = [await server.get(LEDGER, scene="ışık")]
    while pages[-1]["next"]:
        pages.append(await server.get(LEDGER, scene="ışık", cursor=pages[-1]["next"]))
    assert whole and [event for page in pages for event in page["items"]] == whole
    assert pages[0]["items"] == []


async def test_a_loop_is_found_under_the_scene_in_which_it_was_stopped(server):
    await server.home(
        {"id": "outer", "when": DOOR_OPENS, "then": {"run": "inner"}},
        {"id": "inner", "then": [{"log": "again"}, {"run": "inner"}]},
    )
    await server.report("door", open=True)
    assert len(await found(server, event="scene.loop.*", scene="inner")) == 1
    assert await found(server, event="scene.loop.*", scene="outer") == []
