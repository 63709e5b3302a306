"""A local HTTP server that speaks the protocols of Open-Meteo and MET Norway, strictly.

with WeatherServer(now=clock.now) as server:    # `server.url` is the base URL of both
    server.weather["temperature"] = 31          # everywhere, in our fields and units
    server.hours[3] = {"precipitation": 2}      # three hours after the current one
    server.local = lambda latitude, longitude: {"temperature": latitude}
    server.faults.append(Fault(status=429, headers={"Retry-After": "60"}))    # one request
    server.fault = lambda request: BROKEN_JSON  # every request for which it returns one
"""

import gzip
import json
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlsplit

OPEN_METEO_PATH = "/v1/forecast"
MET_NORWAY_PATH = "/weatherapi/locationforecast/2.0/complete"

MILD = {
    "temperature": 15.0,
    "feels_like": 14.0,
    "humidity": 60.0,
    "cloud_cover": 20.0,
    "precipitation_probability": 10.0,
    "wind_speed": 3.0,
    "wind_gust": 5.0,
    "precipitation": 0.0,
    "pressure": 1013.0,
    "uv_index": 2.0,
    "condition": "clear",
}

_OPEN_METEO = {
    "temperature_2m": ("temperature", "°C"),
    "apparent_temperature": ("feels_like", "°C"),
    "relative_humidity_2m": ("humidity", "%"),
    "cloud_cover": ("cloud_cover", "%"),
    "precipitation_probability": ("precipitation_probability", "%"),
    "wind_speed_10m": ("wind_speed", "m/s"),
    "wind_gusts_10m": ("wind_gust", "m/s"),
    "precipitation": ("precipitation", "mm"),
    "pressure_msl": ("pressure", "hPa"),
    "uv_index": ("uv_index", ""),
    "weather_code": ("condition", "wmo code"),
}
_PRECEDING_HOUR = {"precipitation", "precipitation_probability", "wind_gusts_10m"}
_PRECEDING_HOUR |= {"weather_code", "uv_index"}
_OPEN_METEO_PARAMS = {"latitude", "longitude", "current", "hourly", "forecast_hours"}
_OPEN_METEO_PARAMS |= {"wind_speed_unit", "timeformat", "apikey"}
_WMO = {"clear": 0, "cloudy": 3, "fog": 45, "drizzle": 53, "rain": 63, "snow": 73, "storm": 95}

_MET_INSTANT = {
    "air_temperature": ("temperature", "celsius"),
    "relative_humidity": ("humidity", "%"),
    "cloud_area_fraction": ("cloud_cover", "%"),
    "wind_speed": ("wind_speed", "m/s"),
    "wind_speed_of_gust": ("wind_gust", "m/s"),
    "air_pressure_at_sea_level": ("pressure", "hPa"),
    "ultraviolet_index_clear_sky": ("uv_index", "1"),
}
_MET_PERIOD = {
    "precipitation_amount": ("precipitation", "mm"),
    "probability_of_precipitation": ("precipitation_probability", "%"),
}
_SYMBOLS = {"clear": "clearsky_day", "drizzle": "lightrain", "storm": "rainandthunder"}
MET_HOURS = 54


@dataclass
class Request:
    at: int
    path: str
    params: dict[str, str]
    headers: dict[str, str]  # Names are in lower case.
    status: int | None = None

    @property
    def locations(self) -> list[tuple[float, float]]:
        names = ("lat", "lon") if "lat" in self.params else ("latitude", "longitude")
        latitudes, longitudes = (map(float, self.params[name].split(",")) for name in names)
        return list(zip(latitudes, longitudes, strict=True))


@dataclass(frozen=True)
class Fault:
    """What to change in a reply."""

    status: int | None = None
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes | None = None
    # Changes the JSON in place. It is given a list with an item for each location.
    edit: Callable[[list[Any]], object] | None = None
    # "hang" sends nothing, "drip" sends the body without end, and "cut" closes halfway.
    delivery: str = "whole"


TIMEOUT = Fault(delivery="hang")
DRIP = Fault(delivery="drip")
CUT = Fault(delivery="cut")
BROKEN_JSON = Fault(body=b'{"latitude": 52.5, "curr')
TOO_FEW = Fault(edit=list.pop)


class _Refusal(Exception):
    def __init__(self, status: int, reason: str):
        self.status, self.reason = status, reason


class WeatherServer:
    def __init__(self, now: Callable[[], int] | None = None, key: str | None = None):
        self.now = now or (lambda: int(time.time() * 1000))
        self.key = key
        # None is sent as null. A condition that is not one of ours is sent as it is.
        self.weather: dict[str, Any] = dict(MILD)
        self.hours: dict[int, dict[str, Any]] = {}
        self.local: Callable[[float, float], dict[str, Any]] = lambda latitude, longitude: {}
        self.faults: deque[Fault] = deque()
        self.fault: Callable[[Request], Fault | None] = lambda request: None
        self.requests: list[Request] = []
        # Seconds until a MET Norway reply expires.
        self.fresh_for = 1800
        self.closing = threading.Event()
        self._versions: dict[tuple[float, float], tuple[Any, int]] = {}
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.weather = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._http.shutdown()
        self._http.server_close()

    def respond(self, request: Request) -> tuple[int, dict[str, str], list[Any]]:
        try:
            if request.path == OPEN_METEO_PATH:
                return 200, {}, self._open_meteo(request)
            if request.path == MET_NORWAY_PATH:
                return self._met_norway(request)
            raise _Refusal(404, "Not Found")
        except _Refusal as refusal:
            return refusal.status, {}, [{"error": True, "reason": refusal.reason}]
        except (KeyError, ValueError) as error:
            return 400, {}, [{"error": True, "reason": f"Invalid parameter: {error}"}]

    def _at(self, location, hour):
        if abs(location[0]) > 90 or abs(location[1]) > 180:
            raise _Refusal(400, "Coordinates are out of range")
        return self.weather | self.local(*location) | self.hours.get(hour, {})

    def _open_meteo(self, request):
        if unknown := request.params.keys() - _OPEN_METEO_PARAMS:
            raise _Refusal(400, f"Unknown parameters {sorted(unknown)}")
        if request.params.get("apikey") != self.key:
            raise _Refusal(400, f"The API key {request.params.get('apikey')} is invalid")
        if len(request.locations) > 1000:
            raise _Refusal(400, "Too many locations")
        return [
            self._open_meteo_location(request, location) | ({"location_id": n} if n else {})
            for n, location in enumerate(request.locations)
        ]

    def _open_meteo_location(self, request, location):
        params, seconds = request.params, request.at // 1000
        time_format = params.get("timeformat", "iso8601")
        stamp = {"unixtime": int, "iso8601": lambda at: _iso(at)[:16]}[time_format]
        wind_unit, wind_factor = {"ms": ("m/s", 1), "kmh": ("km/h", 3.6)}[
            params.get("wind_speed_unit", "kmh")
        ]

        def value(name, hour, share_of_hour=1):
            ours, unit = _OPEN_METEO[name]
            found = self._at(location, hour).get(ours)
            if not isinstance(found, int | float):
                return _WMO.get(found, found)
            return found * {"m/s": wind_factor, "mm": share_of_hour}.get(unit, 1)

        def units(names):
            stated = {name: _OPEN_METEO[name][1].replace("m/s", wind_unit) for name in names}
            return {"time": time_format} | stated

        # The real service moves coordinates to its grid.
        reply = {"latitude": round(location[0], 1), "longitude": round(location[1], 1)}
        reply |= {"utc_offset_seconds": 0, "timezone": "GMT"}
        if "current" in params:
            names = params["current"].split(",")
            reply["current_units"] = units(names) | {"interval": "seconds"}
            reply["current"] = {"time": stamp(seconds - seconds % 900), "interval": 900}
            reply["current"] |= {name: value(name, 0, 1 / 4) for name in names}
        if "hourly" in params:
            names, hours = params["hourly"].split(","), range(int(params["forecast_hours"]))
            reply["hourly_units"] = units(names)
            reply["hourly"] = {"time": [stamp((seconds // 3600 + n) * 3600) for n in hours]}
            for name in names:
                reply["hourly"][name] = [value(name, n - (name in _PRECEDING_HOUR)) for n in hours]
        return reply

    def _met_norway(self, request):
        agent = request.headers.get("user-agent", "")
        if agent.startswith("python") or "." not in agent.partition(" ")[2]:
            raise _Refusal(403, "The User-Agent must name an application and a contact")
        if request.params.keys() != {"lat", "lon"}:
            raise _Refusal(400, "Give lat and lon")
        if any(len(text.partition(".")[2]) > 4 for text in request.params.values()):
            raise _Refusal(403, "At most 4 decimals")
        [location], seconds = request.locations, request.at // 1000
        hours = [*range(MET_HOURS), *range(MET_HOURS, 9 * 24, 6)]
        weather = [self._at(location, hour) for hour in hours]
        # A reply counts as modified when a test changes the weather, and at midnight UTC.
        before, modified = self._versions.get(location, (None, 0))
        if weather != before or seconds // 86400 > modified // 86400:
            modified = max(seconds, modified + 1)
            self._versions[location] = weather, modified
        headers = {
            "Expires": formatdate(seconds + self.fresh_for, usegmt=True),
            "Last-Modified": formatdate(modified, usegmt=True),
        }
        if request.headers.get("if-modified-since") == headers["Last-Modified"]:
            return 304, headers, []
        series = [
            _met_entry((seconds // 3600 + hour) * 3600, values, 1 if hour < MET_HOURS else 6)
            for hour, values in zip(hours, weather, strict=True)
        ]
        units = {name: unit for name, (_, unit) in (_MET_INSTANT | _MET_PERIOD).items()}
        properties = {"meta": {"updated_at": _iso(modified), "units": units}, "timeseries": series}
        geometry = {"type": "Point", "coordinates": [location[1], location[0], 0]}
        return 200, headers, [{"type": "Feature", "geometry": geometry, "properties": properties}]


def _met_entry(seconds, weather, span):
    def details(variables):
        return {name: weather[ours] for name, (ours, _) in variables.items() if ours in weather}

    condition = weather.get("condition")
    summary = {"symbol_code": _SYMBOLS.get(condition, condition)}
    period = {"summary": summary, "details": details(_MET_PERIOD)}
    data = {"instant": {"details": details(_MET_INSTANT)}, f"next_{span}_hours": period}
    return {"time": _iso(seconds), "data": data}


def _iso(seconds):
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, url = self.server.weather, urlsplit(self.path)
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(server.now(), url.path, dict(parse_qsl(url.query)), headers)
        server.requests.append(request)
        fault = (server.faults.popleft() if server.faults else server.fault(request)) or Fault()
        if fault.delivery == "hang":
            server.closing.wait()
            return
        status, headers, locations = server.respond(request)
        request.status = fault.status or status
        if fault.status and fault.status >= 300:
            headers, locations = {}, [{"error": True, "reason": "Something went wrong"}]
        if fault.edit:
            fault.edit(locations)
        body = json.dumps(locations[0] if len(locations) == 1 else locations).encode()
        if fault.body is not None:
            body = fault.body
        if request.status == 304:
            body = b""
        elif fault.delivery == "whole" and "gzip" in request.headers.get("accept-encoding", ""):
            body, headers = gzip.compress(body, 1), headers | {"Content-Encoding": "gzip"}
        with suppress(ConnectionError):
            self._send(request.status, headers | fault.headers, body, fault.delivery)

    def _send(self, status, headers, body, delivery):
        self.send_response_only(status)
        self.send_header("Content-Type", "application/json")
        for name, value in headers.items():
            self.send_header(name, value)
        if delivery != "drip":
            self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if delivery == "cut" else body)
        while delivery == "drip" and not self.server.weather.closing.wait(0.02):
            self.wfile.write(b" ")
