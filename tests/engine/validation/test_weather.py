import pytest

from cuelight.engine.model.limits import MAX_WEATHER_LOCATIONS
from support.engine import faults, refusal

SITE = "{latitude: 52.5, longitude: 13.4}"
FROST = "weather: temperature, below: 2"


def only_fault(scene, site=SITE):
    [fault] = faults(f"site: {site}\nscenes:\n  - id: a\n    {scene}\n")
    assert fault.line == 4
    return fault.message


@pytest.mark.parametrize("key", ["when", "if"])
@pytest.mark.parametrize(
    ("leaf", "cause"),
    [
        ("weather: temprature, below: 2", 'Did you mean "temperature"?'),
        ("wether: temperature, below: 2", 'Did you mean "weather"?'),
        ("weather: condition, is: rainy", 'Did you mean "rain"?'),
        ("weather: condition, above: 1", "not a number"),
        ("weather: wind_speed", "needs an operator"),
        ("weather: condition, is: rain, next: 3h, take: max", "`take` is for numbers"),
        (f"{FROST}, above: 5", "use `any`"),
        (f"{FROST}, latitude: 91, longitude: 0", "outside -90 to 90"),
        (f"{FROST}, latitude: 0, longitude: -181", "outside -180 to 180"),
        (f"{FROST}, latitude: 9", "both `latitude` and `longitude`"),
        (f"{FROST}, lat: 9", 'no key "lat"'),
        (f"{FROST}, take: min", "Add `next`"),
        (f"{FROST}, next: 3h", "needs `take`"),
        (f"{FROST}, next: 3h, take: mean", "min, max or sum"),
        (f"{FROST}, next: 12, take: min", "Give `next` a unit"),
        (f"{FROST}, next: 8d, take: min", "limit of 7 days"),
        ("expr: weather.wind_sped > 1", 'Did you mean "wind_speed"?'),
        ("expr: weather.condition == 'rainy'", 'Did you mean "rain"?'),
    ],
)
def test_a_faulty_leaf_is_refused_with_its_cause_and_line(key, leaf, cause):
    assert cause in only_fault(f"{key}: {{{leaf}}}\n    then: []")


@pytest.mark.parametrize(
    "scene",
    [
        f"when: {{{FROST}}}\n    then: []",
        f"then: {{wait: {{{FROST}}}}}",
        "then: {log: '{{weather.humidity}}'}",
        "then: {delay: {expr: weather.humidity}}",
    ],
)
def test_the_weather_needs_a_location_wherever_it_is_read(scene):
    assert "`latitude` and `longitude`" in only_fault(scene, site="{id: home}")


@pytest.mark.parametrize(("extra", "refused"), [(0, False), (1, True)])
def test_the_locations_besides_a_sites_own_are_limited(extra, refused):
    places = [f"latitude: 0, longitude: {n}" for n in range(MAX_WEATHER_LOCATIONS + extra)]
    leaves = ", ".join(f"{{{FROST}, {place}}}" for place in ["", *places])
    found = faults(f"site: {SITE}\nscenes: {{id: a, when: [{leaves}], then: []}}")
    assert ["weather locations" in fault.message for fault in found] == [True] * refused


@pytest.mark.parametrize(
    ("weather", "place", "cause"),
    [
        ("{wind_sped: 1}", ".wind_sped", 'Did you mean "wind_speed"?'),
        ("{hourley: []}", ".hourley", 'Did you mean "hourly"?'),
        ("{condition: rainy}", ".condition", 'Did you mean "rain"?'),
        ("{hourly: [{}, {temperature: warm}]}", ".hourly[1].temperature", "expected a number"),
        ("rain", "", "expected a mapping"),
    ],
)
def test_a_scenarios_weather_is_refused_at_the_faulty_key(weather, place, cause):
    at_start = refusal("then: []", weather=weather)
    in_step = refusal("then: []", f"{{at: 1m, weather: {weather}}}")
    assert at_start.startswith(f"weather{place}: ")
    assert in_step.startswith(f"steps[0].weather{place}: ")
    assert cause in at_start
