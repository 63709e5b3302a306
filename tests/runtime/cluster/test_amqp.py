"""What other services send and hear over AMQP."""

import json

import pytest

from cuelight.connectors.devices.brokers import Broker
from cuelight.engine.site.inputs import Malformed, Report, Result
from cuelight.runtime.cluster import bundles
from support.clusters import OTHER_SITE, TOPOLOGY
from support.mqtt import devices_on, until
from support.server import DEVICES, DOOR_OPENS, LAMP_ON, ok

REPORT, RESULT = "device.report.v1", "device.result.v1"
BELL = {"id": "bell", "when": {"device": "button", "attribute": "press"}, "then": {"log": "rung"}}
PRESS = {"site": "home", "device": "button", "report": {"press": True}}


async def test_every_event_goes_to_its_exchange_in_order_as_the_ledger_has_it(server, service):
    await server.home({"id": "porch", "when": DOOR_OPENS, "then": [{"log": "a"}, {"log": "b"}]})
    actions, others = await service.listen("action", "#"), await service.listen("automation", "#")
    await server.report("door", open=True)
    ledger = (await server.get("/sites/home/ledger"))["items"][::-1]
    await until(lambda: len(actions) + len(others) == len(ledger) == 6)
    for heard, is_action in ((actions, True), (others, False)):
        expected = [each for each in ledger if each["event"].startswith("action.") == is_action]
        assert [json.loads(message.body) for message in heard] == expected
        assert [(m.routing_key, m.message_id) for m in heard] == [
            (each["event"], each["meta"]["event_id"]) for each in expected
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
            assert devices.heard == []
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
    assert json.loads(letter.body) | {"id": shown["id"]} == shown | {"site_id": OTHER_SITE}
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
