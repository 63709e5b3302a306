"""The databases that releases have written, and the server that writes and opens them."""

import gzip
import json
from pathlib import Path

from cuelight.runtime.weather.settings import WeatherSettings
from support.forecasts import FetchingServer
from support.notifications import LOOPBACK
from support.processes import PATIENCE

FOLDER = Path(__file__).parents[1] / "releases"
VERSIONS = sorted(path.name.removesuffix(".db.gz") for path in FOLDER.glob("*.db.gz"))
SITE = "/sites/home"


def pack(version, database, notes):
    """`notes` are what the release has shown, and what only its first user was told."""
    for suffix, content in (("db", database.read_bytes()), ("json", json.dumps(notes).encode())):
        (FOLDER / f"{version}.{suffix}.gz").write_bytes(gzip.compress(content, mtime=0))


def unpack(version, database):
    content, notes = (
        gzip.decompress((FOLDER / f"{version}.{suffix}.gz").read_bytes())
        for suffix in ("db", "json")
    )
    database.write_bytes(content)
    return json.loads(notes)


def serving(location, **options):
    server = FetchingServer(location, "open-meteo", None, PATIENCE, WeatherSettings())
    server.options |= options | {"deliveries": LOOPBACK}
    return server.running()
