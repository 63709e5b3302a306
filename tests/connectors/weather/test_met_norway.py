import pytest

from cuelight import __version__
from cuelight.connectors.weather.met_norway import MetNorway
from cuelight.connectors.weather.providers import FetchError
from support.weather import MET_HOURS, Fault

MINUTE = 60_000


@pytest.fixture
def provider(make):
    return make("met-norway")


async def test_a_request_names_us_and_has_four_decimals(provider, server, ask):
    await ask(provider)
    [request] = server.requests
    assert request.headers["user-agent"] == f"cuelight/{__version__} ops@example.com"
    assert request.params == {"lat": "59.9194", "lon": "10.7446"}


@pytest.mark.parametrize("contact", [None, " ", "a@example.com\r\nX: 1", "blåbær@example.com"])
def test_a_contact_that_can_be_sent_is_required(server, contact):
    with pytest.raises(ValueError, match="needs a contact"):
        MetNorway(server.url, contact)


async def test_until_a_reply_expires_it_answers_for_any_hour_and_field(make, server, ask, clock):
    server.fresh_for = 3600
    server.hours[1] = {"temperature": 18, "humidity": 40}
    first = await ask(make("met-norway"))
    clock.now += 59 * MINUTE
    restarted = make("met-norway")
    second = await ask(restarted, "humidity", cache=first.cache)
    assert len(server.requests) == 1
    assert (first.current["temperature"], second.current["temperature"]) == (15, 18)
    assert second.first_hour == first.first_hour + 60 * MINUTE
    assert second.hourly["humidity"][:2] == [40, 60]


async def test_not_modified_keeps_the_series_until_the_new_expiry(provider, server, ask, clock):
    answer = await ask(provider)
    for minutes in (30, 29):
        clock.now += minutes * MINUTE
        answer = await ask(provider, cache=answer.cache)
    assert [request.status for request in server.requests] == [200, 304]
    assert server.requests[1].headers["if-modified-since"] == "Thu, 01 Jan 2026 10:20:00 GMT"
    assert answer.current["temperature"] == 15


@pytest.mark.parametrize("expires", ["0", "Fri, 31 Dec 9999 23:59:59 GMT"])
async def test_an_absurd_expiry_does_not_stop_updates(provider, server, ask, clock, expires):
    server.faults.append(Fault(headers={"Expires": expires}))
    first = await ask(provider)
    server.weather["temperature"] = 3
    clock.now += 6 * 60 * MINUTE
    assert (await ask(provider, cache=first.cache)).current["temperature"] == 3


async def test_a_cache_that_cannot_be_read_is_ignored(provider, ask):
    assert (await ask(provider, cache=b"junk")).current["temperature"] == 15


async def test_entries_that_stand_for_six_hours_are_not_hours(provider, ask):
    answer = await ask(provider, "temperature", "precipitation")
    assert answer.hourly == {"temperature": [15] * MET_HOURS, "precipitation": [0] * MET_HOURS}


async def test_a_reply_sent_just_after_the_hour_still_has_a_present(provider, server, ask, clock):
    clock.now += 40 * MINUTE - 1000
    server.now = lambda: clock.now + 2000
    assert (await ask(provider)).current["temperature"] == 15


async def test_deprecation_is_accepted_with_one_warning(provider, server, ask, caplog):
    server.fault = lambda request: Fault(status=203)
    for _ in range(2):
        assert (await ask(provider)).current["temperature"] == 15
    assert caplog.text.count("deprecated") == 1


async def test_being_forbidden_points_to_the_contact(provider, server, ask):
    server.faults.append(Fault(status=403))
    with pytest.raises(FetchError, match="check that the contact"):
        await ask(provider)


@pytest.mark.parametrize(
    ("temperature", "humidity", "wind", "felt"), [(30, 70, 0, 35.8), (0, 50, 10, -10)]
)
async def test_damp_feels_warmer_and_wind_colder(
    provider, server, ask, temperature, humidity, wind, felt
):
    server.weather |= {"temperature": temperature, "humidity": humidity, "wind_speed": wind}
    assert (await ask(provider)).current["feels_like"] == pytest.approx(felt, abs=0.1)


async def test_symbols_are_read_by_their_parts(provider, server, ask):
    symbols = {
        "fair_polartwilight": "clear",
        "partlycloudy_night": "cloudy",
        "heavyrainshowers_day": "rain",
        "meteors": None,
        "lightsleet": "snow",
        "lightssnowshowersandthunder_day": "storm",
    }
    server.hours = {hour: {"condition": symbol} for hour, symbol in enumerate(symbols)}
    assert (await ask(provider, "condition")).hourly["condition"][:6] == list(symbols.values())
