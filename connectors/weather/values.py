"""A provider's numbers in our units. What is missing or absurd becomes None."""

from collections.abc import Iterable
from typing import Any, TypeVar

from cuelight.engine.model.weather import FIELDS

T = TypeVar("T")

# The hours kept: the longest forecast that a scene can read, and a few for a reading to age by.
HOURS = 7 * 24 + 6

# Somewhat beyond the records, so that only a fault or a marker such as -999 is outside.
_RANGES = {
    "temperature": (-100, 70),
    "feels_like": (-130, 100),
    "humidity": (0, 100),
    "cloud_cover": (0, 100),
    "precipitation_probability": (0, 100),
    "wind_speed": (0, 150),
    "wind_gust": (0, 150),
    "precipitation": (0, 900),
    "pressure": (800, 1150),
    "uv_index": (0, 50),
}

# A factor and then an offset, by our unit and theirs.
_CONVERSIONS: dict[tuple[str | None, str], tuple[float, float]] = {
    ("°C", "celsius"): (1, 0),
    ("°C", "°F"): (5 / 9, -160 / 9),
    ("m/s", "km/h"): (1 / 3.6, 0),
    ("m/s", "mp/h"): (0.44704, 0),
    ("m/s", "mph"): (0.44704, 0),
    ("m/s", "kn"): (1852 / 3600, 0),
    ("mm", "inch"): (25.4, 0),
    (None, ""): (1, 0),
    (None, "1"): (1, 0),
}


def number(value: object) -> float | None:
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return float(value) if abs(value) < 1e12 else None


def measure(field: str, value: object, unit: object) -> float | None:
    """A reply that states no unit is taken to use ours, which is the one that was asked for."""
    ours = FIELDS[field].unit
    conversion = (1, 0) if unit in (None, ours) else _CONVERSIONS.get((ours, str(unit)))
    if conversion is None or (amount := number(value)) is None:
        return None
    amount = round(amount * conversion[0] + conversion[1], 2)
    low, high = _RANGES[field]
    return amount if low <= amount <= high else None


def up_to_last_known(hours: Iterable[T | None]) -> list[T | None]:
    series = list(hours)
    while series and series[-1] is None:
        series.pop()
    return series


def members(value: object, *path: str) -> dict[str, Any]:
    """The JSON object at a path, or an empty one."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def items(value: object) -> list[Any]:
    return value if isinstance(value, list) else []
