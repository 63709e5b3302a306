"""`{weather, …}`: a test of the weather now, or of its forecast."""

from typing import Annotated, Literal, Self

from pydantic import model_validator

from cuelight.engine.checks.catalog import Catalog
from cuelight.engine.checks.places import Place
from cuelight.engine.checks.types import ANY, Type, type_of
from cuelight.engine.language.base import CONDITIONS, Trigger, Updates
from cuelight.engine.language.conditions.comparison import Comparison
from cuelight.engine.model.durations import DAY, Span, show_duration
from cuelight.engine.model.faults import FaultError
from cuelight.engine.model.limits import MAX_FORECAST_DAYS, SHORTEST_FORECAST
from cuelight.engine.model.scalars import ANY_CASE
from cuelight.engine.model.sites import Latitude, Longitude, require_both
from cuelight.engine.model.weather import CONDITION, FIELDS, FieldName
from cuelight.engine.rules.measures import weather_key
from cuelight.engine.rules.nodes import Compare, Node, SomeHour
from cuelight.engine.rules.scope import Key
from cuelight.engine.wording.faults import Wrong


class _OfWeather(Trigger):
    weather: FieldName
    next: Span | None = None
    take: Annotated[Literal["min", "max", "sum"], ANY_CASE] | None = None
    latitude: Latitude | None = None
    longitude: Longitude | None = None


@CONDITIONS.kind("weather")
class WeatherTest(Comparison, _OfWeather):
    """A test of one field, at the site unless it gives coordinates."""

    sentence = (
        "the [{take?min}lowest |{take?max}highest |{take?sum}total "
        "|{next?}|{weather?temperature}outdoor ][{weather?condition}weather|{weather:name}]"
        "[ in the next {next:duration}] {:tests}"
    )

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        require_both(self.latitude, self.longitude)
        if self.take and not self.next:
            raise FaultError(Wrong.take_needs_forecast())
        if self.take and self.weather == CONDITION:
            raise FaultError(Wrong.take_needs_number())
        if self.next and not self.take and self.weather not in (CONDITION, "precipitation"):
            raise FaultError(Wrong.forecast_needs_take(field=self.weather))
        if self.next and self.next < SHORTEST_FORECAST:
            raise FaultError(Wrong.forecast_too_short())
        if self.next and self.next > MAX_FORECAST_DAYS * DAY:
            raise FaultError(Wrong.forecast_too_long(limit=MAX_FORECAST_DAYS))
        return self

    def check(self, place: Place) -> Updates:
        with place.noting("weather"):
            place.weather_at(self._key()[0])
        if self.next and self.weather == CONDITION:
            self._refuses_computed(place, Wrong.needs_fixed_value)
        return self._check_against(self.weather, FIELDS[self.weather], place)

    def value_type(self, catalog: Catalog) -> Type:
        return ANY if self.next else type_of(FIELDS[self.weather])

    def words(self) -> str:
        place = "" if self.latitude is None else f" at {self.latitude}, {self.longitude}"
        if not self.next:
            return f"the weather's {self.weather}{place} is {self._passing()}"
        span = f"the next {show_duration(self.next)}{place}"
        if self.weather == CONDITION:
            return f"some hour of {span} is {self._passing()}"
        which = {"min": "lowest", "max": "highest"}.get(self.take or "", "total")
        return f"the {which} {self.weather} of {span} is {self._passing()}"

    def lower(self, slot: str) -> Node:
        kind = SomeHour if self.next and self.weather == CONDITION else Compare
        return self._lower_for(self._key(), slot, kind)

    def _key(self) -> Key:
        return weather_key(self.weather, self.latitude, self.longitude, self.next, self.take)
