"""What holds for every provider."""

import pytest

from cuelight.connectors.weather.providers import FetchError
from cuelight.engine.model.weather import CONDITIONS, FIELDS
from support.weather import BROKEN_JSON, CUT, DRIP, MILD, TIMEOUT, Fault, WeatherServer


@pytest.fixture(params=["open-meteo", "met-norway"])
def name(request):
    return request.param


@pytest.fixture
def provider(name, make):
    return make(name)


async def test_every_field_arrives_in_our_units(provider, server, ask):
    server.weather["precipitation"] = 2.4
    answer = await ask(provider, *FIELDS)
    assert answer.current == server.weather | {"feels_like": answer.current["feels_like"]}
    assert {field: hours[5] for field, hours in answer.hourly.items()} == answer.current


async def test_an_hour_holds_the_weather_that_begins_with_it(provider, server, ask, clock):
    squall = {"temperature": 9, "precipitation": 4, "precipitation_probability": 90}
    server.hours[2] = squall = squall | {"wind_gust": 20, "condition": "storm", "uv_index": 0}
    answer = await ask(provider, *squall)
    assert answer.first_hour == clock.now - 20 * 60_000
    assert {field: hours[:4] for field, hours in answer.hourly.items()} == {
        field: [MILD[field], MILD[field], value, MILD[field]] for field, value in squall.items()
    }


async def test_conditions_have_our_names(name, provider, server, ask):
    server.hours = {hour: {"condition": word} for hour, word in enumerate(CONDITIONS)}
    lacking = {"drizzle": "rain"} if name == "met-norway" else {}
    hours = (await ask(provider, "condition")).hourly["condition"]
    assert hours[:7] == [lacking.get(word, word) for word in CONDITIONS]


@pytest.mark.parametrize("bad", [None, -999, 101, "1013", True, float("nan"), 1e300])
async def test_a_bad_value_spoils_only_itself(provider, server, ask, bad):
    server.hours = {0: {"pressure": bad}, 2: {"pressure": bad}}
    answer = await ask(provider, "pressure")
    assert answer.current.keys() >= MILD.keys() - {"pressure", "precipitation_probability"}
    assert "pressure" not in answer.current
    assert answer.hourly["pressure"][:4] == [None, 1013, None, 1013]


async def test_a_field_that_the_provider_lacks_has_no_hours(provider, server, ask):
    del server.weather["wind_gust"]
    assert (await ask(provider, "wind_gust")).hourly == {"wind_gust": []}


@pytest.mark.parametrize("body", [b"{}", b"null", b'"ok"', b'{"current": [], "properties": 1}'])
async def test_a_reply_with_nothing_usable_is_the_cells_error(provider, server, ask, body):
    server.faults.append(Fault(body=body))
    error = await ask(provider, "temperature")
    assert isinstance(error, FetchError)
    assert "no usable value" in str(error)


@pytest.mark.parametrize(
    ("fault", "words", "pause"),
    [
        (BROKEN_JSON, "not valid JSON", None),
        (Fault(body=b"[" * 100_000), "not valid JSON", None),
        (Fault(body=b"\xff\xfe\xfa"), "not valid JSON", None),
        (Fault(body=b" " * (9 << 20)), "over 8 MiB", None),
        (CUT, "whole reply", None),
        (Fault(status=304), "304", None),
        (Fault(status=500), "500", None),
        (Fault(status=502, body=b"<html>"), "502 Bad Gateway", None),
        (Fault(status=503, headers={"Retry-After": "30"}), "503", 30_000),
        (Fault(status=403), "403", 0),
        (Fault(status=429), "429", 0),
        (Fault(status=429, headers={"Retry-After": "120"}), "429", 120_000),
        (Fault(429, {"Retry-After": "Thu, 01 Jan 2026 10:21:00 GMT"}), "429", 60_000),
        (Fault(status=429, headers={"Retry-After": "soon"}), "429", 0),
        (Fault(status=429, headers={"Retry-After": "9" * 5000}), "429", 86_400_000),
    ],
)
async def test_a_failure_says_why_and_how_long_to_pause(provider, server, ask, fault, words, pause):
    server.faults.append(fault)
    with pytest.raises(FetchError, match=words) as caught:
        await ask(provider)
    assert caught.value.pause == pause
    assert (await ask(provider)).current["temperature"] == 15


@pytest.mark.parametrize("fault", [TIMEOUT, DRIP])
async def test_the_deadline_covers_the_whole_reply(name, make, server, ask, fault):
    server.faults.append(fault)
    with pytest.raises(FetchError, match=r"did not answer within 0\.15 s"):
        await ask(make(name, timeout=0.15))


async def test_a_server_that_is_down_is_a_failure(name, make, ask):
    with WeatherServer() as stopped:
        provider = make(name, stopped.url)
    with pytest.raises(FetchError, match="could not be reached"):
        await ask(provider)


async def test_a_redirect_is_followed(provider, server, ask):
    with WeatherServer(now=server.now) as moved:
        moved.weather["temperature"] = 22

        def redirect(request):
            query = "&".join(f"{name}={value}" for name, value in request.params.items())
            return Fault(status=301, headers={"Location": f"{moved.url}{request.path}?{query}"})

        server.fault = redirect
        assert (await ask(provider)).current["temperature"] == 22


@pytest.mark.parametrize(
    "url",
    [
        "example.com",
        "ftp://example.com",
        "http://",
        "http://a b",
        "http://example.com:port",
        "http://example.com:99999",
        "http://[",
        "http://me:secret@example.com",
        "http://example.com?apikey=secret",
    ],
)
async def test_a_bad_url_is_refused_without_repeating_it(name, make, url):
    with pytest.raises(ValueError, match="the weather URL") as caught:
        make(name, url)
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize(
    ("name", "given", "used"),
    [
        ("open-meteo", "/", "/v1/forecast"),
        ("open-meteo", "/v1", "/v1/forecast"),
        ("open-meteo", "/v1/forecast/", "/v1/forecast"),
        ("open-meteo", "/proxy", "/proxy/v1/forecast"),
        ("met-norway", "/weatherapi/", "/weatherapi/locationforecast/2.0/complete"),
        ("met-norway", *["/weatherapi/locationforecast/2.0/complete"] * 2),
    ],
)
async def test_the_url_may_include_the_providers_path(make, server, name, given, used):
    assert make(name, server.url + given).endpoint.url == server.url + used


async def test_the_attribution_admits_our_changes_and_links_to_the_licence(provider):
    assert provider.terms.attribution.startswith("Based on ")
    assert provider.terms.attribution_url.lower().endswith(("/licence", "/license"))
