from dataclasses import dataclass

import pytest

from cuelight.connectors.weather.met_norway import MetNorway
from cuelight.connectors.weather.open_meteo import OpenMeteo
from cuelight.connectors.weather.providers import Query
from support.weather import WeatherServer


@dataclass
class Clock:
    # 2026-01-01 10:20 UTC
    now: int = 1_767_262_800_000


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def server(clock):
    with WeatherServer(now=lambda: clock.now) as server:
        yield server


@pytest.fixture
async def make(server):
    made = []

    def make(name, url=server.url, key=None, **options):
        if name == "open-meteo":
            made.append(OpenMeteo(url, key, **options))
        else:
            made.append(MetNorway(url, "ops@example.com", **options))
        return made[-1]

    yield make
    for provider in made:
        await provider.close()


@pytest.fixture
def ask(clock):
    async def ask(provider, *forecast, cache=None):
        query = Query("u4xsu", 59.91943359375, 10.74462890625, cache)
        return (await provider.fetch([query], forecast, clock.now))["u4xsu"]

    return ask
