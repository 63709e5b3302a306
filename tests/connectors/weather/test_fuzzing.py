"""Spoilt replies give sound values or a FetchError. CUELIGHT_TEST_REPLIES sets how many."""

import os
import random
from copy import deepcopy

import pytest

from cuelight.connectors.weather.providers import Answer, FetchError
from cuelight.connectors.weather.values import HOURS
from cuelight.engine.model.durations import HOUR
from cuelight.engine.model.weather import CONDITIONS, FIELDS
from support.weather import Fault

REPLIES = int(os.environ.get("CUELIGHT_TEST_REPLIES", "60"))

VALUES = [None, True, "", "x", "\ud800\0", "°F", "API key", {}, {"a": 1}, [], [[]], [None] * 300]
VALUES += [0, -1, 5e-324, 86_400, 10**11, -(10**11), 10**400, 1e300, float("nan"), float("inf")]
VALUES += ["0001-01-01T00:00+23:59", "9999-12-31T23:59-23:59", "2026-01-01T10:00", "2026-13-01"]
HEADERS = ["Expires", "Last-Modified", "Retry-After", "Content-Encoding", "Content-Type"]
TEXTS = ["", "0", "-1", "1e9", "²", "\xff\xfe", "9" * 5_000, "gzip", "deflate", "br"]
TEXTS += [f"1 Jan {rest}" for rest in ("0001 00:00 +2359", "9999 23:59 -9999", "9" * 30 + " 0:0")]
STATUSES = [None] * 12 + [203, 204, 206, 301, 304, 400, 403, 429, 500, 599]
BODIES = [b"", b"[]", b"[[], 1]", b"\xef\xbb\xbf{}", b"\0{\0}", b"9" * 5_000, b'{"latitude":nan}']


def spoil(chance, node):
    """The first items of a list are likeliest, as they are the present."""
    key = chance.choice(list(node) if isinstance(node, dict) else range(min(len(node), 3)))
    if isinstance(node[key], dict | list) and node[key] and chance.random() < 0.85:
        spoil(chance, node[key])
    else:
        node[key] = deepcopy(chance.choice(VALUES))


def fault(chance):
    return Fault(
        chance.choice(STATUSES),
        {name: chance.choice(TEXTS) for name in HEADERS if chance.random() < 0.15},
        chance.choice(BODIES) if chance.random() < 0.1 else None,
        lambda locations: [spoil(chance, locations[0]) for _ in range(chance.randrange(30))],
    )


def is_sound(field, value):
    return value in CONDITIONS if field == "condition" else -130 <= value <= 1150


@pytest.mark.parametrize("name", ["open-meteo", "met-norway"])
async def test_a_spoilt_reply_gives_sound_values_or_a_fetch_error(name, make, server, ask, clock):
    provider, chance, cache, outcomes = make(name), random.Random(4), None, set()
    server.fault = lambda request: fault(chance)
    for _ in range(REPLIES):
        clock.now += chance.randrange(2 * HOUR)
        try:
            outcome = await ask(provider, *FIELDS, cache=cache)
        except FetchError as error:
            outcome = error
        outcomes.add(type(outcome))
        if isinstance(outcome, FetchError):
            assert str(outcome).isprintable()
            assert 0 <= (outcome.pause or 0) <= 24 * HOUR
            continue
        cache = outcome.cache
        assert outcome.first_hour == clock.now - clock.now % HOUR
        assert all(is_sound(field, value) for field, value in outcome.current.items())
        for field in FIELDS:
            assert len(hours := outcome.hourly[field]) <= HOURS
            assert all(value is None or is_sound(field, value) for value in hours)
    assert outcomes == {Answer, FetchError}
