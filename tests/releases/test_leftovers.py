"""What 0.1.0 left dangling, or did not note, is put right when its database is opened."""

import json
import sqlite3
from contextlib import closing
from hashlib import sha256

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.config import Config

from cuelight.connectors.devices.mqtt.brokers import Broker
from cuelight.runtime.store.cluster_tables import NoticeRow
from cuelight.runtime.store.locations import open_database, read_location
from support.mqtt import devices_on, until
from support.notifications import soon
from support.receivers import Receiver
from support.releases import SITE, serving, unpack
from support.server import START, ok, problem

pytestmark = pytest.mark.slow

# Each with its devices and when it was made. The device `gone` is deleted at START.
KEYS = {
    "dangling": (["gone"], START - 1),
    "hub": (["gone", "room"], START - 1),
    "early": (["gone"], START + 1),
}
OUTDATED = {"kind": "loop", "severity": "notice", "scenes": [], "message": "By the old rules."}
REROUTING = {"routes": {"gate": {"site": "home", "device": "gate", "polls": True}, "gone": None}}
BRIDGE = {"id": "zigbee", "mqtt": {"base_topic": "z2m", "format": "zigbee2mqtt"}}
# As it was found, but for the tag and the maximum.
BLIND = {
    "id": "blind",
    "name": "blind",
    "attributes": {"position": {"type": "number", "min": 0, "max": 80, "writable": True}},
    "tags": ["south"],
    "metadata": {"model": "B1", "ieee_address": "0x01"},
    "mqtt": {"state_topic": "z2m/blind", "format": "zigbee2mqtt"},
}
PLUG = {"id": "plug", "attributes": {"POWER1": {"type": "boolean"}}, "mqtt": {"format": "tasmota"}}
ROUTES = [
    (PLUG, {"state_topic": "tele/plug/STATE"}),
    (BRIDGE, {"state_topic": "z2m/bridge/devices", "base_topic": "z2m"}),
    (BLIND, {"state_topic": "z2m/blind", "command_topic": "z2m/blind/set"}),
]


def leave_behind(path):
    """The rows that 0.1.0 writes for these things, added to those that it has recorded."""
    with closing(sqlite3.connect(path)) as database, database:

        def add(table, **row):
            marks = ", ".join("?" * len(row))
            database.execute(
                f"INSERT INTO {table} ({', '.join(row)}) VALUES ({marks})", [*row.values()]
            )

        for name, (devices, at) in KEYS.items():
            key = {"id": name, "digest": sha256(name.encode()).hexdigest(), "role": "device"}
            add(
                "keys",
                **key,
                user_id=1,
                sites='["home"]',
                devices=json.dumps(devices),
                created_at=at,
            )
        entry = {"at": START, "user_id": 1}
        add("audit", **entry, site_id="home", action="device.delete", target="gone")
        for name, more in (("orphan", {"site": "deleted"}), ("siteless", {})):
            add("gateways", id=name, key_id=name, is_approved=True, created_at=START)
            after = json.dumps({"id": name} | more)
            add("audit", **entry, action="gateway.create", target=name, after=after)
        add("notices", duty="intake", site="home", body=json.dumps(REROUTING).encode())
        for device, route in ROUTES:
            where = {"site_id": "home", "id": device["id"]}
            add("devices", **where, definition=json.dumps(device), search=device["id"])
            route = {
                "site": "home",
                "device": device["id"],
                "format": device["mqtt"]["format"],
            } | route
            add("routes", site_id="home", device_id=device["id"], body=json.dumps(route).encode())
        database.execute("UPDATE judgements SET body = ?", [json.dumps([OUTDATED]).encode()])
        add("reserved_scenes", site_id="home", scene_id="cooldown")
        place = {"lane": "webhooks/hook", "id": "reserved", "number": 1, "due_at": START + 60_000}
        about = {
            "queued_at": START,
            "payload": {},
            "event": "rule.triggered.v1",
            "scene": "cooldown",
        }
        add("deliveries", **place, site_id="home", body=json.dumps(place | about).encode())


def copy_unmigrated(path, location):
    def copy(connection):
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", "cuelight:migrations")
        command.upgrade(config, "0001")
        (schema := sa.MetaData()).reflect(connection)
        with sa.create_engine(f"sqlite:///{path}", poolclass=sa.NullPool).connect() as source:
            for table in schema.tables.values():
                rows = source.execute(table.select()).mappings().all()
                if rows and table.name != "alembic_version":
                    connection.execute(table.insert(), rows)
        counted = (
            name for name, each in schema.tables.items() if each.autoincrement_column is not None
        )
        target.raise_counters(connection, dict.fromkeys(counted, 9_999))

    with closing(open_database(location)) as target:
        target.transact_here(copy)


@pytest.fixture(params=["sqlite", "postgres"])
def location(request, tmp_path):
    unpack("0.1.0", path := tmp_path / "cuelight.db")
    leave_behind(path)
    if request.param == "sqlite":
        yield path
        return
    postgres = request.getfixturevalue("postgres")
    url = postgres.new_database(is_migrated=False)
    copy_unmigrated(path, read_location(url))
    yield read_location(url)
    postgres.drop(url)


async def test_they_are_put_right(location):
    async with serving(location) as server:
        ok(await server.api.put(f"{SITE}/devices/gone", json={}))
        for key, device, status in [
            ("dangling", "gone", 401),
            ("hub", "gone", 403),
            ("hub", "room", 200),
            ("early", "gone", 200),
        ]:
            response = await server.client(key).post(f"{SITE}/devices/{device}/state", json={})
            assert response.status_code == status, key

        await server.runtime.host.analyses.unfinished.join()
        findings = [f for s in (await server.get(f"{SITE}/scenes"))["items"] for f in s["findings"]]
        assert findings
        assert OUTDATED["message"] not in [finding["message"] for finding in findings]

        await server.home(site="barn", devices=[])
        for topic in ("z2m/new", "stat/plug/STATUS", "hall/door"):
            spy = {"attributes": {"x": {"type": "string", "mqtt": {"state_topic": topic}}}}
            problem(await server.api.put("/sites/barn/devices/spy", json=spy), 409, "topic_taken")

        assert await server.ids("/directory") == ["north", "siteless"]
        assert [run["scene_id"] for run in await server.runs(device="valve")] == ["confirm"]
        alarms = await server.runs(scene="alarm")
        assert alarms[0] in await server.runs(member=alarms[0]["member"])

        editor = await server.client_as("editor")
        assert len(await server.commands("speaker")) == 1
        assert ok(await editor.get(f"{SITE}/devices/speaker/commands?wait=0"))["items"] == []

        trail = (await (await server.client_as("viewer")).get(f"{SITE}/audit?limit=1000")).text
        assert '"origin_only":true' in trail
        assert "/hook" not in trail

        with Receiver() as receiver:
            ok(await editor.put(f"{SITE}/webhooks/hook", json={"url": receiver.url}))
            await server.advance("61s")

            async def is_given_up():
                letters = (await server.get(f"{SITE}/dead-letters"))["items"]
                return "reserved" in [each["delivery_id"] for each in letters]

            await soon(is_given_up)
            assert "reserved" not in [post.id for post in receiver.posts]


@pytest.mark.mosquitto
async def test_a_found_device_keeps_its_edits_and_a_polling_one_its_transport(location, processes):
    mosquitto = processes.mosquitto()
    async with (
        serving(location, broker=Broker.from_url(mosquitto.url)) as server,
        devices_on(mosquitto) as devices,
    ):

        async def exported(name):
            document = await server.get(f"{SITE}/document")
            return next((each for each in document["devices"] if each["id"] == name), None)

        async def state_of(name):
            return (await server.get(f"{SITE}/devices/{name}"))["state"]

        async def announce(name, **bounds):
            position = {"type": "numeric", "property": "position", "access": 7} | bounds
            entry = {"friendly_name": name, "ieee_address": "0x01"}
            entry["definition"] = {"model": "B1", "exposes": [position]}
            await devices.publish("z2m/bridge/devices", [entry])
            return await until(lambda: exported(name))

        assert await exported("blind") == BLIND
        shade = await announce("shade", value_min=0, value_max=100)
        mqtt = BLIND["mqtt"] | {"state_topic": "z2m/shade"}
        assert shade == BLIND | {"id": "shade", "name": "shade", "mqtt": mqtt}
        position = (await announce("awning", value_min=5, value_max=255))["attributes"]["position"]
        assert (position["min"], position["max"]) == (5, 80)
        await devices.publish("z2m/bridge/groups", [{"id": 1, "friendly_name": "all"}])
        await until(lambda: exported("all"))
        await devices.publish("tele/plug/STATE", {"POWER": "ON"})
        assert (await until(lambda: state_of("plug")))["POWER1"]["value"] is True
        assert [each["set"] for each in await server.commands("speaker")] == [{"say": "unsent"}]
    with closing(open_database(location)) as database:
        notice = await database.read(lambda session: session.scalar(sa.select(NoticeRow.body)))
    gate = {"site": "home", "device": "gate", "transport": "http"}
    assert json.loads(notice) == {"routes": {"gate": gate, "gone": None}}
