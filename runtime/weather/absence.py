"""The provider of a server whose weather is turned off."""

from collections.abc import Collection, Mapping, Sequence

from cuelight.connectors.weather.providers import Answer, FetchError, Query, Terms
from cuelight.engine.model.instants import Instant


class NoProvider:
    terms = Terms("off", "", "", quota=(), cells_per_request=1_000, requests_at_once=1)

    def cost(self, forecast: Collection[str]) -> float:
        return 1

    async def fetch(
        self, queries: Sequence[Query], forecast: Collection[str], now: Instant
    ) -> Mapping[str, Answer | FetchError]:
        raise FetchError("The weather is turned off. See CUELIGHT_WEATHER_PROVIDER.")

    async def close(self) -> None:
        pass
