from cuelight.runtime.weather.settings import read_quota
from support.forecasts import HOT, OSLO, fetching
from support.server import ok, problem


async def test_a_site_shows_its_cell_reading_age_and_next_fetch(tmp_path):
    far = {"id": "far", "when": HOT["when"] | {"latitude": OSLO[0], "longitude": OSLO[1]}}
    async with fetching(tmp_path) as server:
        await server.place(HOT, HOT | far)
        await server.settle("90s")
        shown = ok(await (await server.client_as("viewer")).get("/sites/home/weather"))
    assert (shown["cell"], shown["age_seconds"]) == ("u33dc", 90)
    assert (shown["reading"]["temperature"], shown["units"]["temperature"]) == (15, "°C")
    assert shown["expires_at"].startswith("2027-01-04T09:00:00")
    assert 0 < server.until(shown["next_fetch_at"]) < server.until(shown["expires_at"])
    assert [place["cell"] for place in shown["elsewhere"]] == ["u4xsu"]
    assert "Open-Meteo" in shown["provider"]["attribution"]


async def test_a_site_with_no_location_has_no_weather(server):
    await server.home()
    shown = await server.get("/sites/home/weather")
    assert (shown["cell"], shown["in_use"], shown["reading"]) == (None, False, None)
    problem(await server.api.get("/sites/nowhere/weather"), 404)


async def test_only_an_admin_sees_the_plan_and_it_says_when_the_quota_is_outgrown(tmp_path):
    async with fetching(tmp_path, quota=read_quota("24/1d")) as server:
        await server.place(HOT)
        problem(await (await server.client_as("editor")).get("/weather"), 403)
        assert (await server.get("/weather"))["quota"]["problem"] is None
        await server.place(HOT, site="cabin", at=OSLO)
        plan, site = await server.get("/weather"), await server.weather()
        metrics = (await server.api.get("http://cuelight.test/metrics")).text
    assert (plan["sites"], plan["cells"], plan["calls_an_hour"]) == (2, 2, 2)
    assert (len(plan["slices"]), sum(plan["slices"])) == (12, 2)
    assert "2 cells need 48 calls a day, and the quota allows 24" in plan["quota"]["problem"]
    assert "more cells than its provider allows" in site["problem"]
    assert "cuelight_weather_quota_load 2.0" in metrics
