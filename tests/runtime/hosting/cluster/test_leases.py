"""Who hosts what, and what a former owner can no longer do."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack

from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import event, literal
from sqlmodel import Session, select

from cuelight.engine.site.inputs import Report
from cuelight.runtime.hosting.cluster.amqp import bundles, rpc
from cuelight.runtime.hosting.cluster.intake import Intake
from cuelight.runtime.hosting.cluster.leases.committer import GroupCommitter
from cuelight.runtime.hosting.cluster.leases.membership import Membership, share_of
from cuelight.runtime.hosting.cluster.leases.store import ClusterState, read_cluster_state
from cuelight.runtime.store.cluster_tables import WorkerRow
from cuelight.runtime.store.shards import partition_in, partition_of
from support.clusters import OTHER_SITE, PARTITIONS, TOPOLOGY
from support.mqtt import until
from support.server import DEVICES, DOOR_OPENS, LAMP_OFF, LAMP_ON, problem
from support.services import query

BELL = {"id": "bell", "when": {"device": "button", "attribute": "press"}, "then": {"log": "rung"}}
HOME = partition_of("home", PARTITIONS)


async def test_the_overview_shows_workers_heartbeats_partitions_and_backlog(server, service):
    await server.home()
    shown = await server.get("/cluster")
    assert (shown["mode"], shown["rabbitmq"], shown["redis"]) == ("cluster", "ok", "ok")
    assert {each["id"] for each in shown["workers"]} == {node.name for node in server.workers}
    assert sorted(each["partitions"] for each in shown["workers"]) == [[0], [1]]
    assert all(each["status"] == "up" and each["last_heartbeat_at"] for each in shown["workers"])
    own = shown["partitions"][HOME]
    assert (own["worker"], own["sites"], own["backlog"]) == (server.owner_of("home").name, 1, 0)
    for node in server.workers:
        await server.remove_worker(node)
    markers = (await server.get("/cluster"))["ingest_backlog"]
    await service.report("door", open=True)

    async def waiting():
        return (shown := await server.get("/cluster"))["ingest_backlog"] > markers and shown

    assert (await until(waiting))["workers"] == []
    problem(await (await server.client_as("editor")).get("/cluster"), 403)


async def test_with_no_worker_reads_work_and_a_write_is_refused_as_safe_to_repeat(
    server, monkeypatch
):
    await server.home(BELL)
    for node in server.workers:
        await server.remove_worker(node)
    monkeypatch.setattr(rpc, "PATIENCE_SECONDS", 0.2)
    assert await server.ids("/sites/home/scenes") == ["bell"]
    problem(await server.api.post("/sites/home/scenes/bell/run"), 503, "no_worker")
    assert await server.runs() == []


async def test_a_waiting_run_and_an_unsent_command_move_with_their_site(server):
    await server.home(
        {"id": "porch", "when": DOOR_OPENS, "then": [LAMP_ON, {"delay": "20s"}, LAMP_OFF]},
        {"id": "hello", "when": {"start": True}, "then": []},
    )
    await server.report("door", open=True)
    [before] = await server.commands()
    await server.remove_worker(server.owner_of("home"))
    assert await server.commands() == [before]
    await server.settled()
    await server.advance("20s")
    assert (await server.commands())[-1]["set"] == {"power": "off"}
    assert await server.runs(scene="hello") == [], "a move is no start"


async def test_no_request_fails_or_counts_twice_while_workers_come_and_go(server):
    await server.home({**BELL, "when": {"device": "room", "attribute": "temperature"}})
    await server.report("room", temperature=0)

    async def churn():
        for _ in range(3):
            await server.remove_worker(server.owner_of("home"))
            await server.add_worker()
            await server.settled()

    churning, count = asyncio.create_task(churn()), 0
    while not churning.done():
        count += 1
        await server.report("room", temperature=count)
        server.now += 1_000
    await churning
    assert [run["trigger"]["value"] for run in await server.runs(limit=1000)][::-1] == [
        *range(1, count + 1)
    ]


async def test_an_owner_whose_lease_has_changed_hands_writes_nothing(server, monkeypatch):
    await server.home(BELL)
    stale, before = server.host, server.stored()
    frozen, outcomes, store = set(), [], GroupCommitter.store

    async def store_and_tell(*arguments):
        outcomes.append(await store(*arguments))
        return outcomes[-1]

    with monkeypatch.context() as patch:
        # As if it were frozen just after its last heartbeat.
        patch.setattr(Membership, "_beat", lambda membership: frozen.add(membership))
        patch.setattr(GroupCommitter, "store", store_and_tell)
        await until(lambda: len(frozen) == len(server.workers))
        query(server.url, f"UPDATE leases SET epoch = epoch + 1 WHERE name = 'partition/{HOME}'")
        pressing = asyncio.create_task(server.api.post("/sites/home/scenes/bell/run"))
        await until(lambda: False in outcomes)
        assert server.stored() == before
    problem(await pressing, 503, "outcome_unknown")
    assert await server.runs() == []
    await server.report("button", press=True)
    assert server.host is not stale
    assert len(await server.runs()) == 1


async def test_a_bundle_that_comes_again_counts_once_also_at_a_new_owner(server, service):
    await server.home(BELL)

    async def send(*numbers):
        heard = [
            bundles.pack("home", server.now, [Report("button", {"press": True})]) for _ in numbers
        ]
        for each, number in zip(heard, numbers, strict=True):
            each.number = number
        await service.send(TOPOLOGY.queue_of(HOME), bundles.write_bundle(bundles.Bundle(heard)), "")

    await send(1, 2)
    await send(1, 2, 3)
    await until(lambda: server.metric("inputs_total", kind="report") == 3)
    await server.remove_worker(server.owner_of("home"))
    await send(2, 3, 4)
    await until(lambda: server.metric("inputs_total", kind="report"))
    assert len(await server.runs()) == 4


async def test_a_round_that_was_stored_and_not_published_is_sent_by_the_next_intake(
    server, service, monkeypatch
):
    await server.home(BELL)
    stuck = asyncio.Event()

    async def hang(intake, whole):
        stuck.set()
        await asyncio.Event().wait()

    with monkeypatch.context() as patch:
        patch.setattr(Intake, "_publish", hang)
        await service.report("button", press=True)
        await stuck.wait()
    query(server.url, "UPDATE leases SET epoch = epoch + 1 WHERE name = 'intake'")
    await service.report("door", open=True)

    async def is_open():
        return (await server.get("/sites/home/devices/door"))["state"]

    await until(is_open)
    assert len(await server.runs()) == 1


async def test_a_new_owner_reads_the_backlog_before_it_fires_an_overdue_hold(server, service):
    await server.home({"id": "alarm", "when": DOOR_OPENS | {"for": "1m"}, "then": LAMP_ON})
    await server.report("door", open=True)
    for node in server.workers:
        await server.remove_worker(node)
    await service.report("door", open=False)
    server.now += 120_000
    await server.add_worker()
    await server.settled()

    async def is_closed():
        return (await server.get("/sites/home/devices/door"))["state"]["open"]["value"] is False

    await until(is_closed)
    assert await server.runs() == []


async def test_two_workers_cannot_give_one_topic_to_two_sites(server):
    device = DEVICES[0] | {"mqtt": {"state_topic": "custom/door"}}
    for site in ("home", OTHER_SITE):
        await server.home(site=site)
    replies = await asyncio.gather(
        *(
            server.api.put(f"/sites/{site}/devices/door", json=device)
            for site in ("home", OTHER_SITE)
        )
    )
    assert sorted(reply.is_success for reply in replies) == [False, True]


async def test_two_api_nodes_make_one_user_of_one_idempotency_key(server):
    async with AsyncExitStack() as stack:
        first, (_, server.app) = server.api, await server.node(stack, is_worker=False)
        clients = [first, server.client(first.headers["authorization"].split()[1])] * 3
        form = {"json": {"name": "Ada"}, "headers": {"Idempotency-Key": "once"}}
        await asyncio.gather(*(client.post("/users", **form) for client in clients))
    assert [user["name"] for user in (await server.get("/users"))["items"]] == ["admin", "Ada"]


async def test_python_and_postgres_put_a_site_into_the_same_partition(server):
    for name in ("", "home", "ışık", "😀", "a'b\\c"):
        asked = select(partition_in(literal(name), 251))
        assert await server.runtime.read(lambda s, q=asked: s.exec(q).one()) == partition_of(
            name, 251
        )


@settings(derandomize=True, max_examples=100)
@given(
    st.integers(1, 64), st.lists(st.sampled_from(["up", "leaving", "dead", "cut off"]), max_size=9)
)
def test_the_able_workers_share_all_partitions_evenly(partitions, states):
    workers = [
        WorkerRow(
            id=str(n),
            heard_at=0 if state == "dead" else 10_000,
            is_leaving=state == "leaving",
            address=None if state == "cut off" else "queue",
        )
        for n, state in enumerate(states)
    ]
    shares = [share_of(ClusterState(10_000, workers, []), each.id, partitions) for each in workers]
    able = "up" if "up" in states else "cut off"
    assert [share is not None for share in shares] == [state == able for state in states]
    if counts := [share for share in shares if share is not None]:
        assert (sum(counts), max(counts) - min(counts) <= 1) == (partitions, True)


async def test_the_leases_of_a_worker_that_joins_during_a_heartbeat_do_not_seem_free(server):
    for node in server.workers:
        await server.remove_worker(node)

    def read_while_one_joins(session):
        @event.listens_for(session.connection(), "after_execute", once=True)
        def join(*_):
            now = "extract(epoch from now()) * 1000"
            columns = "id, started_at, heard_at, is_leaving, waiting"
            added = f"INSERT INTO workers ({columns}) VALUES ('new', {now}, {now}, false, 0)"
            statements = added, "UPDATE leases SET worker = 'new'"
            ThreadPoolExecutor().submit(query, server.url, *statements).result()

        cluster = read_cluster_state(session)
        return {each.worker for each in cluster.leases}, {each.id for each in cluster.workers}

    holders, workers = await server.runtime._database.transact(
        lambda connection: read_while_one_joins(Session(connection))
    )
    assert ("new" in holders, workers) == (False, {"new"})
