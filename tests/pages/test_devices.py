"""Devices and products, set up and looked after through the pages."""

import json
import re
import subprocess

import pytest
from playwright.sync_api import expect

from support.processes import HOST, Process, eventually
from support.server import ADMIN_KEY, DEVICES, DOOR_OPENS, LAMP_ON, POWER, ok

LEVEL = {"type": "number", "min": 0, "max": 100, "writable": True}
BULB = {"id": "bulb", "name": "Bulb", "tags": ["lights"], "attributes": {"level": LEVEL}}
DESK = {
    "id": "desk",
    "name": "Desk",
    "product": "bulb",
    "links": {"switch": "door"},
    "metadata": {"serial": "007", "weight": 1.5},
    "mqtt": {"availability": [{"state_topic": "hub/status"}]},
    "attributes": {
        "warmth": LEVEL | {"presets": {"warm": 80}, "mqtt": {"path": "a.b", "scale": 0.1}},
        "on": {"type": "boolean", "mqtt": {"words": {"true": "ON", "false": "0"}}},
    },
    "commands": {"boost": {"mqtt": {"payload": {"for": 2.5, "how": "1.0"}}}},
}
DIM = {"id": "dim", "name": "Dim it", "then": {"device": "desk", "set": {"warmth": 50}}}


def written(site, kind, name):
    [part] = (each for each in site.call("GET", "document")[kind] if each["id"] == name)
    return part


def row(tab, name):
    return tab.page.get_by_role("group", name=name, exact=True)


def toasts(tab):
    return tab.page.locator("#toasts")


@pytest.mark.slow
def test_a_device_is_edited_beside_a_colleague_without_a_loss_and_then_erased(site):
    desk = DESK | {"mqtt": {"availability": [{"state_topic": f"{site.id}/status"}]}}
    site.apply(DIM, devices=[*DEVICES, desk], products=[BULB])
    wanted = written(site, "devices", "desk")
    site.call("POST", "devices/desk/state", {"level": 3, "watts": "4.5", "fault": "OFF"})
    tab = site.open("devices/desk", expecting=["status of 4"])
    page = tab.page
    expect(page.locator(".card", has_text="Ranges")).to_contain_text("From 0 to 100 · warm is 80")
    tab.click("Declare watts")
    expect(page.locator(".device dt")).to_contain_text(["watts"])

    tab.click("Edit")
    tab.click("Declare fault")
    tab.fill(row(tab, "warmth"), Type="Text")
    tab.fill(row(tab, "warmth"), Type="A number", Most="40")
    tab.click("Save")
    expect(page.get_by_role("link", name="Dim it")).to_be_visible()
    tab.fill(row(tab, "warmth"), Most="90,5")
    tab.click("YAML")
    source = page.get_by_label("The device as YAML")
    expect(source).to_have_value(re.compile("max: 90.5"))
    text = source.input_value()
    source.fill(f"{text}offline_after: soon\n")
    tab.click("Save")
    expect(source).to_have_accessible_description(re.compile(f"Line {len(text.splitlines()) + 1}"))
    source.fill(f"{text}offline_after: 1h\n")
    tab.click("Form")
    expect(page.get_by_label("Offline after")).to_have_value("1h")

    site.call("PUT", "devices/desk", site.call("GET", "devices/desk") | {"name": "Table"})
    tab.click("Save")
    expect(page.get_by_text("Somebody else has changed this device")).to_be_visible()
    expect(page.get_by_label("Name", exact=True)).to_have_value("Table")
    tab.click("Save")
    expect(page.locator("h1")).to_have_text("Table")
    wanted["attributes"] |= {"watts": {"type": "number"}, "fault": {"type": "boolean"}}
    wanted["attributes"]["warmth"]["max"] = 90.5
    assert written(site, "devices", "desk") == wanted | {"name": "Table", "offline_after": "1h"}

    tab.click("Delete")
    page.get_by_label("Also erase").check()
    tab.click("Delete the device")
    link = page.get_by_role("dialog").get_by_role("link", name="Dim it")
    expect(link).to_have_attribute("href", f"#/sites/{site.id}/scenes/dim")
    site.apply(DIM | {"then": []}, devices=[desk | {"name": "Bench"}])
    tab.click("Delete the device")
    expect(page.get_by_role("dialog")).to_contain_text(re.compile("Bench.*changed it meanwhile"))
    tab.click("Delete the device")
    expect(toasts(tab)).to_contain_text("Bench is deleted and erased.")
    expect(page.locator(".device")).to_have_count(len(DEVICES))
    assert "desk" not in json.dumps(site.call("GET", "audit"))
    site.call("PUT", "devices/new", {"name": "Newcomer"})
    expect(page.locator(".device").last).to_contain_text("Newcomer")


@pytest.mark.slow
def test_a_product_is_shared_edited_and_deleted_and_leaves_nothing_on_its_devices(site):
    site.apply(devices=[], products=[BULB])
    tab = site.open("settings", expecting=["status of 4", "net::ERR_"])
    page, dialog = tab.page, tab.page.get_by_role("dialog")
    tab.click("Add a product")
    tab.fill(dialog, Name="Bulb", Kind="Thermometer")
    tab.click("Add the product")
    expect(dialog.get_by_label("Id", exact=True)).to_have_accessible_description(
        re.compile("Another product has the id")
    )
    tab.fill(dialog, Name="Probe")
    tab.fill(row(tab, "humidity"), Attribute="temperature")
    tab.click("YAML")
    expect(dialog.get_by_label("Attribute", exact=True).last).to_be_focused()
    tab.fill(row(tab, "humidity"), Attribute="damp", Least="9", Most="1")
    tab.click("Add the product")
    expect(row(tab, "humidity").locator(".fault")).to_be_visible()
    tab.fill(row(tab, "humidity"), Most="")
    # Its reply is lost.
    page.route("**/products", lambda route: (route.fetch(), route.abort()), times=1)
    tab.click("Add the product")
    expect(dialog).to_contain_text("cannot be reached")
    tab.click("Add the product")
    expect(toasts(tab)).to_contain_text("Probe is added.")
    damp = {"type": "number", "unit": "%", "min": 9}
    assert list(written(site, "products", "probe")["attributes"].items())[1] == ("damp", damp)

    site.call("PUT", "devices/desk", {"name": "Desk", "product": "bulb"})
    tab.click("Edit Bulb")
    tab.fill(dialog, Most="80")
    tab.click("Save", dialog)
    expect(toasts(tab)).to_contain_text("Bulb is saved.")
    tab.click("Delete Bulb")
    tab.click("Delete the product")
    tab.click("Desk", dialog)
    expect(page.locator(".card", has_text="Ranges")).to_contain_text("From 0 to 80")
    tab.click("Edit")
    tab.fill(page, Product="Probe")
    site.call("DELETE", "devices/desk")
    tab.click("Save")
    expect(page.get_by_text("Somebody else has deleted this device")).to_be_visible()
    tab.click("Save")
    expect(page.locator("h1")).to_have_text("Desk")
    assert written(site, "devices", "desk") == {"id": "desk", "name": "Desk", "product": "probe"}
    tab.click("Settings")
    tab.click("Delete Bulb")
    tab.click("Delete the product")
    expect(page.get_by_role("region", name="Products").locator("li")).to_have_count(1)


class Listener(Process):
    """Hears all that is published on a broker."""

    def __init__(self, broker):
        self.place = ["-h", HOST, "-p", str(broker.port), "-q", "1"]
        super().__init__(
            ["mosquitto_sub", *self.place, "-v", "-t", "#"], broker.log.with_name("heard.log")
        )

    def start(self):
        super().start()
        self.publish("marker", "ready", "-r")
        self.wait_for("marker ready")

    def publish(self, topic, payload, *options):
        text = payload if isinstance(payload, str) else json.dumps(payload)
        command = ["mosquitto_pub", *self.place, "-t", topic, "-m", text, *options]
        subprocess.run(command, check=True)

    def hear(self, line):
        """A * stands for anything."""
        self.wait_for("(?m)^" + re.escape(line).replace(r"\*", ".*") + "$")


@pytest.fixture
def wired(processes, open_tab):
    """A tab on an empty site whose server has a broker."""
    broker = processes.mosquitto()
    server = processes.cuelight("serve", "--mqtt", broker.url)
    ok(server.api.post("/sites", json={"id": "home"}))
    return open_tab(server.url).sign_in(ADMIN_KEY), server, broker


def add(tab, name, connection, kind=None):
    tab.go("sites/home/new-device")
    tab.fill(tab.page, Name=name, Connection=connection, **({"Kind": kind} if kind else {}))
    tab.click("Add the device")
    expect(toasts(tab)).to_contain_text(f"{name} is added")


@pytest.mark.mosquitto
def test_a_dimmer_keeps_its_range_and_its_command_is_sent_only_when_it_is(wired, processes):
    tab, _, broker = wired
    page, listener = tab.page, processes.start(Listener(broker))
    add(tab, "Hall", "Tasmota, one device", "Dimmer")
    tab.go("sites/home/devices/hall")
    expect(page.locator(".card", has_text="Connection")).to_contain_text("stat/hall/RESULT")
    tab.click("Set Hall: brightness…")
    tab.fill(page.get_by_role("dialog"), Brightness="500")
    expect(page.get_by_text("The most is 100.")).to_be_visible()
    tab.fill(page.get_by_role("dialog"), Brightness="50")
    tab.click("Send")
    listener.hear("cmnd/hall/Dimmer 50")
    expect(toasts(tab)).to_contain_text("Sent to Hall.")

    broker.kill()
    expect(tab.connection).to_contain_text("No broker")
    page.evaluate("document.getElementById('toasts').replaceChildren()")
    tab.click("Set Hall: power true")
    expect(toasts(tab)).to_have_text("The command for Hall waits: the broker is away.")
    waiting = page.locator("section", has_text="Commands that wait")
    expect(waiting).to_contain_text("Set Hall power to true")
    tab.click("Devices")
    broker.start()
    expect(toasts(tab)).to_have_text("Sent to Hall.")


def rpc(method, **params):
    body = json.dumps(params | {"id": 0}, separators=(",", ":"))
    return f'*/rpc *"method":"{method}","params":{body}}}'


def event(name):
    events = [{"component": "input:0", "id": 0, "event": name}]
    return {"method": "NotifyEvent", "params": {"events": events}}


OURS = "cuelight/home/{}/state"
SENSED = [{"motion": True}, {"open": True}, {"temperature": 21.5}, {"press": "double"}]
# For each: what a lamp gets to turn on, what a dimmer gets at its most, and a sensor's reports.
FIRMWARES = {
    "MQTT, JSON": (
        'cuelight/home/lamp/set *"set":{"power":"on"}*',
        'cuelight/home/dimmer/set *"set":{"brightness":100}*',
        [(OURS, each) for each in SENSED],
    ),
    "MQTT, flat JSON": (
        'cuelight/home/lamp/set {"power":"on"}',
        'cuelight/home/dimmer/set {"brightness":100}',
        [(OURS, each) for each in SENSED],
    ),
    "MQTT, a plain value": (
        "cuelight/home/lamp/set on",
        "cuelight/home/dimmer/set 100",
        [(OURS, each) for each in ("true", "true", "21.5", "double")],
    ),
    "Zigbee2MQTT, one device": (
        'zigbee2mqtt/lamp/set {"state":"ON"}',
        'zigbee2mqtt/dimmer/set {"brightness":254}',
        [
            ("zigbee2mqtt/{}", each)
            for each in ({"occupancy": True}, {"contact": False}, SENSED[2], {"action": "double"})
        ],
    ),
    "Tasmota, one device": (
        "cmnd/lamp/POWER ON",
        "cmnd/dimmer/Dimmer 100",
        [
            *[("stat/{}/RESULT", {"Switch1": {"Action": "ON"}})] * 2,
            ("tele/{}/SENSOR", {"AM2301": {"Temperature": 21.5}, "TempUnit": "C"}),
            ("stat/{}/RESULT", {"Button1": {"Action": "DOUBLE"}}),
        ],
    ),
    "Shelly, from Gen2 on": (
        rpc("Switch.Set", on=True),
        rpc("Light.Set", brightness=100),
        [
            *[("{}/status/input:0", {"id": 0, "state": True})] * 2,
            ("{}/status/temperature:0", {"id": 0, "tC": 21.5}),
            ("{}/events/rpc", event("double_push")),
        ],
    ),
    "ESPHome": (
        "lamp/switch/relay/command ON",
        'dimmer/light/lamp/command {"brightness":255}',
        [
            ("{}/binary_sensor/motion/state", "ON"),
            ("{}/binary_sensor/door/state", "ON"),
            ("{}/sensor/temperature/state", "21.5"),
            ("{}/event/button/state", {"event_type": "double"}),
        ],
    ),
}
SENSORS = {"Motion sensor": "true", "Door or window": "true", "Thermometer": "21.5 °c"}
SENSORS |= {"Button": "double"}


@pytest.mark.slow
@pytest.mark.mosquitto
@pytest.mark.parametrize("firmware", FIRMWARES)
def test_each_preset_speaks_as_its_firmware_does(wired, processes, firmware):
    (tab, server, broker), (turned_on, brightest, reports) = wired, FIRMWARES[firmware]
    page, listener = tab.page, processes.start(Listener(broker))
    kinds = {"lamp": "Lamp or plug", "dimmer": "Dimmer"} | {k[:4].lower(): k for k in SENSORS}
    for name, kind in kinds.items():
        add(tab, name, firmware, kind)
    tab.go("sites/home/devices")
    page.get_by_role("button", name=re.compile("^Set lamp: .* (on|ON|true)$")).click()
    listener.hear(turned_on)
    tab.click("Set dimmer: brightness…")
    tab.fill(page.get_by_role("dialog"), Brightness="500")
    tab.fill(
        page.get_by_role("dialog"),
        Brightness=re.search(r"\d+", page.locator(".fault").inner_text())[0],
    )
    tab.click("Send")
    listener.hear(brightest)
    for (kind, shown), (topic, payload) in zip(SENSORS.items(), reports, strict=True):
        listener.publish(topic.format(name := kind[:4].lower()), payload)
        tab.go(f"sites/home/devices/{name}")
        expect(page.locator(".timeline")).to_contain_text(shown, ignore_case=True)
        assert ok(server.api.get(f"/sites/home/devices/{name}"))["problems"]["current"] == []


@pytest.mark.slow
@pytest.mark.mosquitto
def test_a_found_device_is_edited_and_goes_on_following_its_bridge(wired, processes):
    tab, _, broker = wired
    page, listener = tab.page, processes.start(Listener(broker))

    def announce(*names):
        exposes = [{"type": "numeric", "property": n, "name": n, "access": 7} for n in names]
        entry = {"friendly_name": "fan", "ieee_address": "0x1", "definition": {"exposes": exposes}}
        listener.publish("zigbee2mqtt/bridge/devices", [entry], "-r")

    add(tab, "Hub", "Zigbee2MQTT, all its devices")
    tab.click("Devices")
    announce("speed")
    tab.click("fan")
    expect(page.locator(".facts", has_text="Found by")).to_contain_text("Hub")
    tab.click("Edit")
    tab.fill(row(tab, "speed"), Most="3")
    tab.click("Save")
    ranges = page.locator(".card", has_text="Ranges")
    expect(ranges).to_contain_text("At most 3")
    announce("speed", "angle")
    expect(ranges).to_contain_text(re.compile("At most 3.*angle"))


@pytest.mark.slow
def test_people_are_offered_only_what_they_may_do_with_the_companys_devices(site):
    sensor = {"attributes": {"open": {"type": "boolean"}}, "metadata": {"simulated": True}}
    site.apply(devices=[sensor | {"id": "theirs"}], products=[sensor | {"id": "kit"}])
    tab = site.open("new-device", key=site.member("editor", "Ada"))
    page = tab.page
    expect(page.get_by_label("Connection")).not_to_contain_text("Tasmota")
    tab.fill(page, Name="kitted", Product="kit")
    tab.click("Add the device")
    expect(toasts(tab)).to_contain_text("kitted is added")
    tab.go(f"sites/{site.id}/new-device")
    tab.fill(page, Name="ours", Kind="Door or window")
    page.get_by_label("No hardware yet").check()
    tab.click("Add the device")
    expect(toasts(tab)).to_contain_text("ours is added")
    tab.click("Devices")
    tab.click("Poke ours: open true")
    expect(page.get_by_text("Poke", exact=True)).to_have_count(1)

    tab.click("theirs")
    expect(page.get_by_text("By this site’s provider")).to_be_visible()
    expect(page.get_by_role("button", name="Delete")).to_have_count(0)
    tab.click("Edit")
    tab.fill(page, Name="Gate")
    expect(page.locator("form input")).to_have_count(2)
    tab.click("Save")
    expect(page.locator("h1")).to_have_text("Gate")


@pytest.mark.slow
def test_a_command_that_waits_or_fails_is_none_that_the_device_got(site):
    site.apply({"id": "a", "when": DOOR_OPENS, "then": LAMP_ON})
    tab = site.open("devices/lamp")
    rails = tab.page.get_by_role("region", name="History")
    tab.click("Set lamp: power on")
    expect(toasts(tab)).to_contain_text("waits: the device has yet to fetch it")
    [command] = eventually(lambda: site.call("GET", "devices/lamp/commands?wait=0")["items"])
    refusal = {"ok": False, "message": "jammed"}
    site.call("POST", f"devices/lamp/commands/{command['id']}/result", refusal)
    expect(toasts(tab)).to_contain_text("has failed: jammed")
    expect(rails).to_contain_text("Commands that failed")
    expect(rails).not_to_contain_text("Commands that it got")


@pytest.mark.slow
def test_a_history_that_cannot_be_read_is_not_shown_as_current(site):
    site.apply(devices=[{"id": "lamp", "attributes": {"power": POWER}}])
    tab = site.open("devices/lamp", expecting=["status of 503"])
    charted = re.compile("buckets=")
    tab.page.route(charted, lambda route: route.fulfill(status=503, json={"detail": "Not now."}))
    site.call("POST", "devices/lamp/state", {"power": "on"})
    expect(tab.connection).to_contain_text("Not now.")
    tab.page.unroute(charted)
    expect(tab.connection).to_have_text("Live")
