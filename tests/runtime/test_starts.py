"""What counts as a start of the server, and which sites hear of it."""

import pytest

from cuelight.engine.site import START_TIMER
from cuelight.runtime.hosting.cluster.leases.membership import were_down
from cuelight.runtime.hosting.cluster.leases.store import ClusterState
from cuelight.runtime.store.cluster_tables import LeaseRow, WorkerRow
from support.histories import site_entries
from support.mqtt import until
from support.server import ok

HELLO = {"id": "hello", "when": {"start": True}, "then": {"log": "hello"}}


@pytest.mark.contract
async def test_a_start_fires_once_and_is_in_the_history(server):
    await server.home(HELLO)
    assert await server.runs() == []
    await server.restart("1m")
    [run] = await until(server.runs)
    assert run["trigger"]["type"] == START_TIMER
    entries = await server.runtime.read(site_entries)
    assert [type(each.event).__name__ for each in entries] == ["Edited", "ServerStart"]
    await server.advance("1m")
    why = await server.get("/sites/home/scenes/hello/explain", at=run["started_at"])
    assert why["when"][0]["reasons"][0]["code"] == "fired"
    assert len(await server.runs()) == 1


async def test_a_start_loads_only_the_sites_that_want_it(server):
    for site in ("home", "barn"):
        await server.home(HELLO, site=site)
    ok(await server.api.delete("/sites/barn/scenes/hello"))
    await server.restart()
    await until(server.runs)
    assert list(server.host.batches.cache.loaded) == ["home"]


@pytest.mark.parametrize(
    ("workers", "holders", "is_joining", "down"),
    [
        ({"new": (100, 100)}, [None, None], True, {0, 1}),
        ({"new": (90, 100)}, [None, None], False, set()),
        ({"old": (1, 100), "new": (100, 100)}, ["old", None], True, set()),
        ({"old": (1, 94), "new": (90, 100)}, ["old", "new"], False, set()),
        ({"old": (1, 94), "new": (96, 100)}, ["old", "new"], False, {0}),
        ({"old": (1, 98), "new": (100, 100)}, [None, None], True, {0, 1}),
    ],
    ids=["first", "left to it", "second", "a crash beside it", "a crash before it", "killed late"],
)
def test_a_partition_has_started_if_no_worker_was_there(workers, holders, is_joining, down):
    rows = [
        WorkerRow(id=name, started_at=started * 1000, heard_at=heard * 1000)
        for name, (started, heard) in workers.items()
    ]
    leases = [LeaseRow(name=f"partition/{n}", worker=each) for n, each in enumerate(holders)]
    assert were_down(ClusterState(100_000, rows, leases), is_joining=is_joining) == down
