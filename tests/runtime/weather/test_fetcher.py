"""The real runtime, against a local server that speaks each provider's protocol."""

import pygeohash
import pytest

from cuelight.runtime.weather.settings import read_quota
from support.forecasts import BERLIN, HOT, OSLO, RAIN, fetching
from support.mqtt import until
from support.server import DOOR_OPENS, LAMP_ON, ok
from support.weather import BROKEN_JSON, TIMEOUT, Fault

each_provider = pytest.mark.parametrize("provider", ["open-meteo", "met-norway"])


@pytest.fixture
async def server(tmp_path):
    async with fetching(tmp_path) as server:
        yield server


def is_for_berlin(request):
    return any(round(latitude) == 53 for latitude, _ in request.locations)


def stored_readings(server):
    return [row for row in server.stored() if row.startswith('INSERT INTO "weather_readings"')]


@each_provider
async def test_a_scene_fires_from_a_reading_fetched_for_the_centre_of_its_cell(tmp_path, provider):
    async with fetching(tmp_path, provider) as server:
        await server.place(HOT)
        assert (len(server.sky.requests), await server.runs()) == (1, [])
        server.sky.weather["temperature"] = 31
        await server.next_fetch()
        assert [command["set"] for command in await server.commands()] == [{"power": "on"}]
        assert await server.next_fetch() == 3600
        assert len(await server.runs()) == 1
    centre = pygeohash.decode_exactly("u33dc")[:2]
    for request in server.sky.requests:
        assert request.locations == [pytest.approx(centre, abs=1e-4)]


@each_provider
@pytest.mark.parametrize(
    "fault",
    [TIMEOUT, Fault(status=500), Fault(status=503), BROKEN_JSON, Fault(body=b"[]")],
    ids=["timeout", "500", "503", "broken JSON", "too few locations"],
)
async def test_a_failure_keeps_the_reading_backs_off_and_spares_other_cells(
    tmp_path, provider, fault
):
    async with fetching(tmp_path, provider, timeout=0.4 if fault is TIMEOUT else 30) as server:
        await server.place(HOT)
        await server.next_fetch()
        good = (await server.weather())["reading"]
        server.sky.weather["temperature"] = 31
        server.sky.fault = lambda request: fault if is_for_berlin(request) else None
        assert [await server.next_fetch() for _ in range(2)] == [3600, 30]
        await server.place(HOT, site="cabin", at=OSLO)
        home, cabin = await server.weather(), await server.weather("cabin")
        assert (home["reading"], bool(home["problem"])) == (good, True)
        assert (cabin["reading"]["temperature"], cabin["problem"]) == (31, None)
        server.sky.fault = lambda request: None
        assert await server.next_fetch() == 120
        assert (len(await server.runs()), (await server.weather())["problem"]) == (1, None)


@each_provider
async def test_a_429_keeps_the_reading_and_pauses_for_as_long_as_it_asks(tmp_path, provider):
    async with fetching(tmp_path, provider) as server:
        await server.place(HOT)
        server.sky.weather["temperature"] = 31
        server.sky.faults.append(Fault(status=429, headers={"Retry-After": "300"}))
        await server.next_fetch()
        await server.settle("299s")
        assert (await server.weather())["reading"]["temperature"] == 15
        assert len(server.sky.requests) == 2
        await server.settle("1s")
        assert len(await server.runs()) == 1


@each_provider
async def test_a_request_that_hangs_holds_up_no_device_scene_and_no_other_cell(tmp_path, provider):
    async with fetching(tmp_path, provider, timeout=600) as server:
        server.sky.faults.append(TIMEOUT)
        await server.save(HOT, {"id": "door", "when": DOOR_OPENS, "then": [LAMP_ON]})
        await until(lambda: server.sky.requests)
        await server.report("door", open=False)
        await server.report("door", open=True)
        assert len(await server.commands()) == 1
        await server.save(HOT, site="cabin", at=OSLO)
        await until(lambda: "u4xsu" in server.fetcher.plan.held)
        assert (await server.weather())["problem"] is None


@each_provider
async def test_a_null_field_keeps_its_last_value_for_a_time_and_holds_up_no_other(
    tmp_path, provider
):
    async with fetching(tmp_path, provider) as server:
        await server.place(HOT)
        await server.next_fetch()
        before = await server.weather()
        server.sky.weather |= {"humidity": None, "temperature": 31}
        await server.next_fetch()
        after = await server.weather()
        assert (after["reading"]["humidity"], after["expires_at"]) == (60, before["expires_at"])
        assert len(await server.runs()) == 1
        assert [await server.next_fetch() for _ in range(4)] == [30, 120, 480, 1920]
        last = await server.weather()
        assert ("humidity" in last["reading"], last["problem"]) == (False, None)


@each_provider
async def test_a_short_forecast_keeps_the_hours_that_were_known(tmp_path, provider):
    def shorten(locations):
        [reply] = locations
        series = reply["hourly"] if "hourly" in reply else reply["properties"]
        del series["precipitation" if "hourly" in reply else "timeseries"][3:]

    async with fetching(tmp_path, provider) as server:
        server.sky.hours[10] = {"precipitation": 7}
        await server.place(RAIN)
        [wet] = [h for h in (await server.weather())["reading"]["hourly"] if h["precipitation"]]
        server.sky.weather["temperature"] = 16
        server.sky.faults.append(Fault(edit=shorten))
        await server.next_fetch()
        assert wet in (await server.weather())["reading"]["hourly"]
        assert await server.next_fetch() == 30


@pytest.mark.parametrize("change", ["disable", "delete", "move", "delete site"])
async def test_a_cell_is_fetched_only_while_an_enabled_scene_reads_it(server, change):
    await server.place(HOT)
    if change == "disable":
        await server.place(HOT | {"enabled": False})
    elif change == "move":
        await server.place(HOT, at=OSLO)
    else:
        path = "/sites/home/scenes/hot" if change == "delete" else "/sites/home"
        ok(await server.api.delete(path))
    await server.settle("90m")
    await server.restart("3h")
    await server.settle()
    first, *later = server.sky.requests
    assert is_for_berlin(first)
    assert [is_for_berlin(request) for request in later] == [False] * 3 * (change == "move")


async def test_a_second_site_in_a_known_cell_costs_no_call_and_shares_each_fetch(server):
    await server.place(HOT)
    await server.place(HOT, site="next-door", at=(BERLIN[0] + 0.001, BERLIN[1]))
    assert len(server.sky.requests) == 1
    server.sky.weather["temperature"] = 31
    await server.next_fetch()
    assert len(server.sky.requests) == 2
    assert [len(await server.runs(site)) for site in ("home", "next-door")] == [1, 1]


@each_provider
async def test_a_newly_wanted_forecast_is_fetched_at_once(tmp_path, provider):
    async with fetching(tmp_path, provider) as server:
        await server.place(HOT)
        await server.place(HOT, RAIN)
        assert len(server.sky.requests) == 2
        server.sky.hours[3] = {"precipitation": 5}
        await server.next_fetch()
        assert [run["scene_id"] for run in await server.runs()] == ["rain"]


async def test_an_expired_reading_is_unknown_and_deleted_and_re_arms_nothing(server):
    await server.place(HOT)
    server.sky.weather["temperature"] = 31
    await server.next_fetch()
    server.sky.fault = lambda request: Fault(status=503)
    await server.settle("119m")
    await server.runtime.delete_expired()
    assert (await server.weather())["reading"] and stored_readings(server)
    await server.settle("61s")
    await server.runtime.delete_expired()
    assert ((await server.weather())["reading"], stored_readings(server)) == (None, [])
    server.sky.fault = lambda request: None
    await server.next_fetch()
    assert (await server.weather())["reading"]["temperature"] == 31
    assert len(await server.runs()) == 1


async def test_a_restart_keeps_the_plan_the_reading_and_the_calls_used(tmp_path):
    async with fetching(tmp_path, quota=read_quota("100/1d")) as server:
        await server.place(HOT)
        before = await server.weather()
        await server.restart()
        await server.settle()
        assert (await server.weather(), len(server.sky.requests)) == (before, 1)
        assert (await server.get("/weather"))["quota"]["limits"][0]["used"] == 1
        server.sky.weather["temperature"] = 31
        await server.next_fetch()
        assert len(await server.runs()) == 1


async def test_a_site_deleted_during_its_fetch_harms_nothing(server):
    await server.save(HOT)
    ok(await server.api.delete("/sites/home"))
    await server.settle()
    await server.place(HOT)
    assert (await server.weather())["reading"]["temperature"] == 15
