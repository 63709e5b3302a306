import pytest

from cuelight.engine.model.durations import read_duration
from cuelight.runtime import residents
from support.mqtt import until
from support.server import DOOR_OPENS, LAMP_ON

LATER = {"id": "later", "when": DOOR_OPENS, "then": [{"delay": "3h"}, LAMP_ON]}


async def pass_time(server, duration):
    """Unlike `Server.advance`, this asks nothing of any site, and so loads none."""
    server.now += read_duration(duration)
    await server.host.batches.drained()


async def test_a_far_timer_is_not_in_memory_until_its_slice_is_near(server):
    await server.home(LATER)
    await server.report("door", open=True)
    loaded = server.host.batches.residents.loaded
    assert loaded["home"].timers.first() is None
    await server.advance("179m")
    assert loaded["home"].timers.next_due_at == server.now + 60_000


@pytest.mark.parametrize("has_neighbour", [False, True])
@pytest.mark.parametrize("steps", [["159m", "1m"], ["5h"]], ids=["slice by slice", "in one jump"])
async def test_an_evicted_site_comes_back_for_its_timer(server, has_neighbour, steps):
    await server.home(LATER)
    await server.report("door", open=True)
    await pass_time(server, "20m")
    assert not server.host.batches.residents.loaded
    if has_neighbour:
        await server.home(site="barn")
    for duration in steps:
        assert not server.host.links.outbox
        await pass_time(server, duration)
    await until(lambda: server.host.links.outbox)
    assert len(await server.commands()) == 1


async def test_a_site_that_cannot_be_loaded_holds_up_no_other(server, monkeypatch):
    for site in ("home", "barn"):
        await server.home(LATER, site=site)
    await server.restart()
    load_site = residents.load_site

    def load_all_but_the_barn(session, site_id, horizon, **options):
        if site_id == "barn":
            raise ValueError("damaged")
        return load_site(session, site_id, horizon, **options)

    monkeypatch.setattr(residents, "load_site", load_all_but_the_barn)
    refusal = await server.api.post("/sites/barn/devices/door/state", json={"open": True})
    assert (refusal.status_code, refusal.json()["code"]) == (503, "site_unavailable")
    await server.report("door", open=True)
    assert len(await server.runs()) == 1


@pytest.mark.parametrize("step", ["1m", "20m"], ids=["in good time", "after a jump"])
async def test_a_slice_that_is_loaded_in_parts_leaves_out_no_site(server, monkeypatch, step):
    monkeypatch.setattr(residents, "_TIMERS_AT_A_GO", 1)
    sites = [f"site{i}" for i in range(5)]
    for site in sites:
        await server.home({"id": "soon", "when": {"at": "07:20"}, "then": [LAMP_ON]}, site=site)
    for _ in range(read_duration("20m") // read_duration(step)):
        assert not server.host.links.outbox
        await pass_time(server, step)
    await until(lambda: len(server.host.links.outbox) == len(sites))
    assert [len(await server.runs(site)) for site in sites] == [1] * len(sites)
