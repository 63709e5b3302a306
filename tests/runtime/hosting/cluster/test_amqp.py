"""What other services send and hear over AMQP."""

import asyncio
import json
import struct
from contextlib import suppress

import pytest
from aio_pika.exceptions import ChannelPreconditionFailed
from pamqp import encode

from cuelight.connectors.devices.mqtt.brokers import Broker
from cuelight.engine.site.inputs import Malformed, Report, Result
from cuelight.runtime.hosting.cluster.amqp import bundles
from cuelight.runtime.hosting.cluster.amqp.connection import AmqpConnection
from cuelight.runtime.store.shards import partition_of
from support.clusters import OTHER_SITE, PARTITIONS, TOPOLOGY
from support.mqtt import devices_on, until
from support.server import DEVICES, DOOR_OPENS, LAMP_ON, ok

pytestmark = pytest.mark.slow

REPORT, RESULT = "device.report.v1", "device.result.v1"
BELL = {"id": "bell", "when": {"device": "button", "attribute": "press"}, "then": {"log": "rung"}}
PRESS = {"site": "home", "device": "button", "report": {"press": True}}


async def test_every_event_goes_to_its_exchange_in_order_as_the_ledger_has_it(server, service):
    porch = {"id": "porch", "when": DOOR_OPENS, "then": [{"log": "a"}, {"log": "b"}]}
    await server.home(porch | {"id": "trial", "shadow": True}, porch)
    actions, others = await service.listen("action", "#"), await service.listen("automation", "#")
    await server.report("door", open=True)
    ledger = (await server.get("/sites/home/ledger", scene="porch"))["items"][::-1]
    await until(lambda: len(actions) + len(others) == len(ledger) == 6)
    for heard, is_action in ((actions, True), (others, False)):
        expected = [each for each in ledger if each["event"].startswith("action.") == is_action]
        assert [json.loads(message.body) for message in heard] == expected
        assert [(m.routing_key, m.message_id) for m in heard] == [
            (each["event"], each["meta"]["event_id"]) for each in expected
        ]


async def test_a_change_of_health_goes_to_the_exchange(server, service):
    await server.home(BELL)
    heard = await service.listen("automation", "device.*.v1")
    await server.report("button", online=False)
    await server.advance("2s")
    [message] = await until(lambda: heard)
    assert [json.loads(message.body)] == (await server.get("/sites/home/ledger", event="device.*"))[
        "items"
    ]


async def test_an_event_that_nobody_takes_does_not_hide_the_next_from_a_new_listener(
    server, service
):
    await server.home(BELL)
    await server.report("button", press=True)
    heard = await service.listen("automation", "rule.triggered.v1")
    await server.report("button", press=True)
    latest = (await server.runs())[0]["id"]
    await until(lambda: latest in [json.loads(each.body)["data"]["run_id"] for each in heard])


@pytest.mark.mosquitto
async def test_another_service_is_a_devices_connector(new_server, service, processes):
    mosquitto = processes.mosquitto()
    server = new_server(broker=Broker.from_url(mosquitto.url))
    await server.start()
    try:
        async with devices_on(mosquitto) as devices:
            scene = {"id": "porch", "when": DOOR_OPENS, "then": LAMP_ON}
            await server.home(scene, devices=[each | {"transport": "amqp"} for each in DEVICES])
            heard = await service.listen("automation", "automation.command.requested.v1")
            await service.report("door", open=True)
            [message] = await until(lambda: heard)
            data = json.loads(message.body)["data"]
            assert (data["target_device_id"], data["params"]) == ("lamp", {"power": "on"})
            assert (await server.runs())[0]["status"] == "running"
            result = {"site": "home", "device": "lamp", "id": data["action_id"]}
            await service.send(RESULT, result | {"ok": False, "message": "no power"})
            [run] = await until(lambda: server.runs(status="failed"))
            assert run["steps"][0]["result_message"] == "no power"
            # The server's connection keeps order, so a stray command would come before this one.
            fan = {"attributes": DEVICES[3]["attributes"], "transport": "mqtt"}
            ok(await server.api.put("/sites/home/devices/fan", json=fan))
            off = {"set": {"power": "off"}}
            ok(await server.api.post("/sites/home/devices/fan/commands", json=off))
            assert [command["set"] for command in await devices.commands(1)] == [off["set"]]
    finally:
        await server.stop()


async def test_a_report_keeps_its_time_and_context_and_its_id_counts_once(server, service):
    document = {"site": {"timezone": "Europe/Istanbul"}, "devices": DEVICES, "scenes": [BELL]}
    ok(await server.api.put("/sites/home/document", json=document))
    first = PRESS | {"id": "a", "time": "2027-01-04T09:59:00", "context": {"stream_id": 7}}
    for report in (first, first, PRESS | {"id": "b"}):
        await service.send(REPORT, report)
    await until(lambda: server.metric("inputs_total", kind="report") == 2)
    reply = await server.api.post(
        "/sites/home/reports", json=[{"device": "button", "report": {}, "id": "b"}]
    )
    assert ok(reply)["repeated"] == 1
    _, trigger = (run["trigger"] for run in await server.runs())
    assert (trigger["time"], trigger["context"]) == ("2027-01-04T06:59:00.000Z", {"stream_id": 7})


async def test_a_sender_that_uses_one_message_id_loses_no_report(server, service):
    await server.home(BELL)
    for _ in range(3):
        await service.send(REPORT, PRESS, message_id="always")
    await until(lambda: server.metric("inputs_total", kind="report") == 3)


async def test_a_malformed_message_becomes_a_dead_letter_with_its_reason(server, service):
    await server.home(BELL)
    for key, body, words in [
        (REPORT, b'{"site": "home",', "JSON"),
        (REPORT, b"\xff\xfe\x00", ""),
        (REPORT, b"", ""),
        (REPORT, [PRESS], "expected"),
        (REPORT, {"site": "home", "device": "button"}, "report"),
        (REPORT, PRESS | {"tiem": 1}, "tiem"),
        (REPORT, PRESS | {"time": "noon"}, "noon"),
        (REPORT, PRESS | {"site": "hone"}, 'no site "hone"'),
        (REPORT, PRESS | {"device": "bell"}, 'no device "bell"'),
        (REPORT, PRESS | {"report": {"press": "x" * 70_000}}, "64 KiB"),
        (RESULT, {"site": "home", "device": "lamp"}, "id"),
        ("device.report", PRESS, "routing key"),
        ("cuelight.marker", PRESS, "array"),
    ]:
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        await service.send(key, content)
        letter = await service.dead_letter()
        assert (letter.body, letter.routing_key) == (content, key)
        assert letter.headers["cuelight-reason"] and words in letter.headers["cuelight-reason"]
    await service.send(TOPOLOGY.queue_of(0), PRESS, exchange="")
    assert TOPOLOGY.ingest in (await service.dead_letter()).headers["cuelight-reason"]
    await service.send(REPORT, b"\xef\xbb\xbf" + json.dumps(PRESS).encode() + b"\r\n")
    assert len(await until(server.runs)) == 1


async def test_a_delivery_that_is_given_up_reaches_the_dead_letter_queue(server, service):
    scene = {"id": "tell", "then": {"webhook": "billing"}}
    webhook = {"id": "billing", "url": "http://127.0.0.1:9/refused-as-private"}
    document = {"webhooks": [webhook], "scenes": [scene]}
    ok(await server.api.put(f"/sites/{OTHER_SITE}/document", json=document))
    ok(await server.api.post(f"/sites/{OTHER_SITE}/scenes/tell/run"))
    letter = await service.dead_letter()
    [shown] = (await server.get(f"/sites/{OTHER_SITE}/dead-letters"))["items"]
    unsent = {key: shown[key] for key in ("id", "scene_name", "destination_name", "not_replayable")}
    assert json.loads(letter.body) | unsent == shown | {"site_id": OTHER_SITE}
    assert letter.headers["cuelight-reason"] == shown["error_message"]


def test_an_input_comes_out_of_a_bundle_as_it_went_in():
    deep = json.loads("[" * 150 + "]" * 150)
    values = {"big": 10**30, "high": float("inf"), "none": None, "ı": "\0", "deep": deep, "f": 1.0}
    inputs = [
        Report("a", values, 5, True, {"k": 1}),
        Result("r", False, "no"),
        Malformed("a", "why"),
    ]
    whole = bundles.read_bundle(
        bundles.write_bundle(bundles.Bundle([bundles.pack("s", 1, inputs)]))
    )
    assert repr(bundles.unpack(whole.heard[0])) == repr(inputs)


def test_a_large_round_is_cut_into_bundles_that_keep_its_order():
    heard = [bundles.pack("home", n, [Report("a", {"v": "x" * 60_000})]) for n in range(100)]
    [parts] = bundles.by_partition(bundles.Bundle(heard), 12).values()
    assert [each.at for part in parts for each in part.heard] == list(range(100))
    assert max(len(bundles.write_bundle(part)) for part in parts) < 2**20


async def test_a_press_that_has_waited_through_long_downtime_does_nothing(server, service):
    await server.home(BELL)
    await server.stop()
    await service.send(REPORT, PRESS)
    old = bundles.pack("home", server.now, [Report("button", {"press": True})])
    queue = TOPOLOGY.queue_of(partition_of("home", PARTITIONS))
    await service.send(queue, bundles.write_bundle(bundles.Bundle([old])), "")
    server.now += 6 * 60_000
    await server.start()
    await until(lambda: server.metric("inputs_total", kind="report") >= 1)
    await until(
        lambda: not any(n.worker.intake and n.worker.intake._end_of_stale for n in server.workers)
    )
    await service.send(REPORT, PRESS | {"context": {"is": "fresh"}})
    [run] = await until(server.runs)
    assert run["trigger"]["context"] == {"is": "fresh"}


async def test_a_site_that_is_made_anew_gets_no_report_of_the_old_one(server, service):
    await server.home(BELL)
    await service.send(REPORT, PRESS)
    await until(server.runs)
    ok(await server.api.delete("/sites/home"))
    await server.home(BELL)
    await server.restart()
    await service.report("door", open=True)
    await until(lambda: server.metric("inputs_total", kind="report"))
    assert await server.runs() == []


async def test_a_dead_letter_queue_that_was_deleted_is_made_again(server, service):
    await server.home(BELL)
    await service.channel.queue_delete(TOPOLOGY.dead_letters)
    await service.send(REPORT, b"junk")
    await until(lambda: server.metric("refused_messages_total"))
    assert (await service.dead_letter()).body == b"junk"


async def test_what_the_broker_passes_on_unchecked_holds_nothing_up(server, service, monkeypatch):
    await server.home(BELL)
    write = dict(encode.METHODS)
    nanoseconds = struct.pack(">Q", server.now * 10**6)
    for kind, odd, key, properties in [
        (
            "shortstr",
            lambda text: write["shortstr"](text).replace(b"~~", b"\xff\xff"),
            "~" * 100,
            {},
        ),
        ("timestamp", lambda _: nanoseconds, REPORT, {"timestamp": 1}),
        (
            "table",
            lambda t: write["table"](t).replace(b"~~~", b"\xff" * 3),
            REPORT,
            {"headers": {"~~~": 1}},
        ),
    ]:
        with monkeypatch.context() as patch:
            patch.setitem(encode.METHODS, kind, odd)
            await service.send(key, PRESS, **properties)
    assert (await service.dead_letter()).routing_key == "?" * 100
    sent = 2
    # RabbitMQ 3.10 refuses an unknown delivery mode itself.
    with monkeypatch.context() as patch, suppress(ChannelPreconditionFailed):
        patch.setitem(encode.METHODS, "octet", lambda n: write["octet"](3 if n == 1 else n))
        await service.send(REPORT, PRESS)
        sent += 1
    await until(lambda: server.metric("inputs_total", kind="report") == sent)


async def test_a_dead_letter_outlasts_being_looked_at(server, service):
    await service.send(REPORT, b"junk")
    # RabbitMQ 4's default is to drop it after 20.
    queue = await service.channel.get_queue(TOPOLOGY.dead_letters)
    for _ in range(25):
        await (await until(lambda: queue.get(fail=False))).reject(requeue=True)
    assert (await service.dead_letter()).body == b"junk"


@pytest.mark.mosquitto
async def test_a_topic_that_many_devices_share_fits_into_bundles(
    new_server, processes, monkeypatch
):
    mosquitto, sizes = processes.mosquitto(), []
    server = new_server(broker=Broker.from_url(mosquitto.url))
    await server.start()
    deliver = AmqpConnection.deliver
    monkeypatch.setattr(
        AmqpConnection, "deliver", lambda *a: (sizes.append(len(a[-1].body)), deliver(*a))[1]
    )
    try:
        await server.home(
            devices=[{"id": f"m{n}", "mqtt": {"state_topic": "plc"}} for n in range(40)]
        )
        async with devices_on(mosquitto) as devices:
            await devices.publish("plc", {"pad": "x" * 60_000})
            await until(lambda: server.metric("inputs_total", kind="report") == 40)
    finally:
        await server.stop()
    assert max(sizes) < 2**20


async def test_a_consumer_that_is_ended_at_any_step_leaves_its_queue(amqp_url, service, caplog):
    name, connection = f"{TOPOLOGY.prefix}.contested", AmqpConnection(amqp_url, "test", 15)

    def declare(channel):
        return channel.declare_queue(name, arguments={"x-single-active-consumer": True})

    await connection.connect()
    for steps in range(0, 60, 3):
        task = asyncio.create_task(connection.consume(declare, print, 1))
        for _ in range(steps):
            await asyncio.sleep(0)
        task.cancel()
        await asyncio.wait([task])
        assert (await declare(service.channel)).declaration_result.consumer_count == 0
    assert "cancelled" not in caplog.text
    await service.channel.queue_delete(name)
    await connection.close()
