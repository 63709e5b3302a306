"""The server as a process of its own, on the real clock."""

import asyncio
import json
import re
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import pytest

from support.mqtt import devices_on, until
from support.processes import PATIENCE, eventually
from support.server import DEVICES, DOOR_OPENS, LAMP_OFF, LAMP_ON, ok

BELL = {"id": "bell", "when": {"device": "button", "attribute": "press"}, "then": [LAMP_ON]}


def site_file(folder, *scenes, devices=DEVICES):
    path = folder / "home.json"
    path.write_text(json.dumps({"site": {"id": "home"}, "devices": devices, "scenes": scenes}))
    return path


def stored(folder, query):
    with closing(sqlite3.connect(folder / "cuelight-data" / "cuelight.db")) as database:
        return [value for (value,) in database.execute(query)]


@pytest.mark.mosquitto
async def test_a_delay_and_a_hold_survive_kill_9(processes, tmp_path):
    delay = {"id": "delay", "when": DOOR_OPENS, "then": [{"delay": "20s"}, LAMP_OFF]}
    hold = {"id": "hold", "when": DOOR_OPENS | {"for": "20s"}, "then": [LAMP_ON]}
    mosquitto = processes.mosquitto()
    server = processes.cuelight("serve", site_file(tmp_path, delay, hold), "--mqtt", mosquitto.url)
    async with devices_on(mosquitto) as devices:
        await devices.report("door", open=True)
        due = await until(lambda: stored(tmp_path, "SELECT due_at FROM timers"))
        [started_at] = stored(tmp_path, "SELECT started_at FROM runs")
        assert due == [started_at + 20_000] * 2
        await asyncio.sleep(5)
        server.kill()
        await asyncio.to_thread(server.start)
        await devices.commands(2)
        assert server.terminate() == 0
        # The broker keeps order, so any repeat comes before this.
        await devices.publish("custom/last/set", {})
        *commands, last = await devices.commands(3)
    assert (sorted(command["set"]["power"] for command in commands), last) == (["off", "on"], {})
    lateness = [at - due[0] for at in devices.heard_at[:2]]
    print(f"late by {lateness} ms")
    assert min(lateness) >= 0


@pytest.mark.mosquitto
@pytest.mark.parametrize("ending", ["kill", "terminate"])
async def test_a_stop_in_a_burst_loses_no_report_and_doubles_no_run(processes, tmp_path, ending):
    count = 1_500
    button = {"id": "button", "attributes": {"press": {"type": "number", "momentary": True}}}
    mosquitto = processes.mosquitto()
    path = site_file(tmp_path, BELL, devices=[button, DEVICES[3]])
    server = processes.cuelight("serve", path, "--mqtt", mosquitto.url, "--guard-burst", count)
    values = "SELECT json_extract(CAST(body AS TEXT), '$.trigger.value') FROM runs ORDER BY number"
    async with devices_on(mosquitto) as devices:

        async def press(numbers):
            for number in numbers:
                await devices.report("button", press=number)

        async def stop():
            await until(lambda: len(devices.heard) > count // 10)
            await asyncio.to_thread(getattr(server, ending))

        # The stop comes among the first reports, and the last ones wait in the broker.
        await asyncio.gather(press(range(1, count - 100)), stop())
        await press(range(count - 100, count + 1))
        await asyncio.to_thread(server.start)
        await until(lambda: count in stored(tmp_path, values))
        assert stored(tmp_path, values) == list(range(1, count + 1))
        await until(lambda: not stored(tmp_path, "SELECT number FROM outbox"))
        await devices.publish("custom/last/set", {})
        await until(lambda: devices.heard[-1].topic == "custom/last/set")
    ids = [json.loads(message.payload)["id"] for message in devices.heard[:-1]]
    assert len(set(ids)) == count
    assert ending == "kill" or len(ids) == count


def test_sigterm_answers_a_waiting_poll_and_exits_with_0(processes, tmp_path):
    server = processes.cuelight("serve", site_file(tmp_path, BELL))
    with ThreadPoolExecutor() as threads:
        poll = threads.submit(server.api.get, "/sites/home/devices/lamp/commands?wait=25")
        eventually(poll.running)
        for _ in range(20):
            ok(server.api.post("/sites/home/devices/door/state", json={"open": True}))
        assert server.terminate() == 0
        assert ok(poll.result())["items"] == []
    assert "Traceback" not in server.log.read_text()


def test_the_first_start_prints_an_admin_key_and_no_later_one_does(processes):
    server = processes.cuelight("serve", CUELIGHT_ADMIN_KEY="")
    [key] = re.findall(r"shown only this once: (\S+)", server.log.read_text())
    assert server.log.read_text().count(key) == 1
    server.kill()
    server.start()
    assert "admin key" not in server.log.read_text()
    me = server.api.get("/me", headers={"Authorization": f"Bearer {key}"})
    assert me.is_success


@pytest.mark.mosquitto
def test_logs_are_lines_of_json_without_the_password(processes, tmp_path):
    mosquitto = processes.mosquitto("allow_anonymous false")
    url = mosquitto.url.replace("//", "//ann:secret@")
    server = processes.cuelight("serve", site_file(tmp_path), "--mqtt", url)
    assert server.terminate() == 0
    text = server.log.read_text()
    lines = [line for line in text.splitlines() if not line.startswith("cuelight is serving")]
    records = {record["event"]: record for record in map(json.loads, lines)}
    assert list(records) == ["site file applied", "no broker", "serving", "stopping"]
    assert all({"time", "level"} <= record.keys() for record in records.values())
    assert "secret" not in text


def test_a_second_server_on_the_same_data_says_so_and_exits(processes, tmp_path):
    first = processes.cuelight("serve")
    second = subprocess.run(
        first.command, cwd=tmp_path, env=first.env, capture_output=True, text=True, timeout=PATIENCE
    )
    assert second.returncode == 1
    assert "Another cuelight server is using" in second.stderr
    assert httpx.get(f"{first.url}/readyz", trust_env=False).is_success


def test_the_demo_prints_a_run_and_leaves_nothing_behind(processes, tmp_path):
    demo = processes.cuelight("demo", TMPDIR=str(tmp_path))
    demo.wait_for(r"\d\d:\d\d:\d\d .*hall-lamp")
    assert demo.terminate() == 0
    assert "Traceback" not in demo.log.read_text()
    assert list(tmp_path.iterdir()) == [demo.log]
