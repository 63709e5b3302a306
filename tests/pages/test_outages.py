"""The pages while the server or its broker is away."""

import signal

import pytest
from playwright.sync_api import expect

from support.server import ADMIN_KEY, DEVICES, DOOR_OPENS, LAMP_ON, POWER, ok

PLUG = {"id": "plug", "attributes": {"power": POWER}, "mqtt": {"command_topic": "plug/set"}}
SITE = {"devices": [*DEVICES, PLUG], "scenes": [{"id": "a", "when": DOOR_OPENS, "then": LAMP_ON}]}


def opened(server, open_tab, address):
    tab = open_tab(server.url, expecting=["net::ERR_"]).sign_in(ADMIN_KEY)
    tab.go(f"sites/home/{address}")
    expect(tab.connection).to_have_text("Live")
    return tab


@pytest.mark.mosquitto
def test_pages_say_that_the_broker_or_the_server_is_away_and_catch_up(processes, open_tab):
    broker = processes.mosquitto()
    server = processes.cuelight("serve", "--mqtt", broker.url)
    ok(server.api.put("/sites/home/document", json=SITE))
    tabs = [opened(server, open_tab, each) for each in ("devices", "scenes/a/why", "weather")]
    devices, why, _ = tabs

    broker.kill()
    expect(devices.connection).to_contain_text("No broker")
    devices.click("Set plug: power on")
    toasts = devices.page.locator("#toasts")
    expect(toasts).to_contain_text("wait")
    assert "Sent" not in toasts.inner_text()

    server.kill()
    for tab in tabs:
        expect(tab.connection).to_contain_text("The server cannot be reached. This page is as of")
    broker.start()
    server.command[-1] = server.url.rpartition(":")[2]
    server.start()
    ok(server.api.post("/sites/home/devices/door/state", json={"open": True}))
    for tab in tabs:
        expect(tab.connection).to_have_text("Live")
    expect(why.page.locator(".tree")).to_contain_text("Now true")


@pytest.mark.slow
def test_a_server_that_has_frozen_does_not_look_live(processes, open_tab):
    server = processes.cuelight("serve", forked=False)
    ok(server.api.put("/sites/home/document", json={"devices": DEVICES}))
    tab = opened(server, open_tab, "devices")
    server.popen.send_signal(signal.SIGSTOP)
    expect(tab.connection).to_contain_text("Out of date")
    server.popen.send_signal(signal.SIGCONT)
    expect(tab.connection).to_have_text("Live")
