import asyncio

import pytest

from support.server import ok

pytestmark = pytest.mark.contract

PRESS = {"device": "button", "report": {"press": True}, "id": "r1"}
BELL = {"id": "bell", "when": {"device": "button", "attribute": "press", "is": True}}


@pytest.fixture
async def send(server):
    for site in ("home", "other"):
        await server.home(BELL | {"then": {"log": "ring"}}, site=site)

    async def send(*reports, site="home"):
        reply = ok(await server.api.post(f"/sites/{site}/reports", json=reports))
        return reply["accepted"], reply["repeated"]

    return send


async def test_a_report_id_counts_once_per_device_for_a_day(server, send):
    assert await send(PRESS, PRESS, PRESS | {"device": "door"}) == (2, 1)
    assert await send(PRESS, site="other") == (1, 0)
    await server.restart(after="23h59m")
    assert await send(PRESS) == (0, 1)
    assert len(await server.runs()) == 1
    await server.advance("1m")
    assert [await send(PRESS), await send(PRESS)] == [(1, 0), (0, 1)]
    assert len(await server.runs()) == 2


async def test_requests_that_race_with_one_id_count_once(server, send):
    assert sorted(await asyncio.gather(*(send(PRESS) for _ in "123"))) == [(0, 1), (0, 1), (1, 0)]
    assert len(await server.runs()) == 1


async def test_a_refused_batch_does_not_use_up_its_ids(server, send):
    response = await server.api.post("/sites/home/reports", json=[PRESS, PRESS | {"device": "x"}])
    assert (response.status_code, await send(PRESS)) == (400, (1, 0))


async def test_an_older_report_changes_nothing(server, send):
    def reading(value, time):
        return {"device": "room", "report": {"temperature": value}, "time": time}

    await send(reading(21, "2027-01-04T06:30:00Z"), reading(18, "2027-01-04T09:00:00+03:00"))
    assert (await server.get("/sites/home/devices/room"))["state"]["temperature"]["value"] == 21


async def test_a_reports_context_reaches_the_run(server, send):
    await send(PRESS | {"context": {"stream_id": 4411}})
    [run] = await server.runs()
    assert run["trigger"]["context"] == {"stream_id": 4411}


async def test_what_cannot_be_read_is_counted_and_spoils_nothing(server):
    await server.home()
    assert (await server.report("room", temperature="21.5", colour="red"))["undeclared"] == 1
    assert (await server.report("room", temperature="warm"))["unreadable"] == 1
    room = await server.get("/sites/home/devices/room")
    assert room["state"]["temperature"]["value"] == 21.5
    assert (room["problems"]["undeclared"], room["problems"]["unreadable"]) == (1, 1)
