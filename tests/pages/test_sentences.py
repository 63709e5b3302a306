"""Each kind reads as the sentence that its own module gives it."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from support.engine import data
from support.manual import blocks
from support.processes import Processes
from support.server import ADMIN_KEY, ok

DEVICES = data("""
    - id: hall
      name: Hall
      tags: [lights]
      attributes:
        level: {type: number, unit: "%", writable: true}
        lux: {type: number, unit: lx, name: light}
        lit: {type: boolean, writable: true}
        press: {type: string, momentary: true}
      commands: {fade_to: {params: {level: {type: number, unit: "%"}}}}
""")
TESTS = {
    "{device: hall, attribute: lux, average: 5m, above: 1, below: 9, for: 90s, clear: {expr: x}}": (
        "Hall light averaged over 5 min is above 1 lx and is below 9 lx for 90 s (until x)"
    ),
    "{device: hall, attribute: level, from: 1, to: [2, 3]}": (
        "Hall level changes from 1 % to 2 % or 3 %"
    ),
    "{device: hall, attribute: press}": "Hall press is reported",
    "{tag: lights, attribute: lux, in: [1, 2]}": "lux is 1 lx or 2 lx on any of lights",
    "{tag: lights, attribute: lit, is: true, count: {is: 2}}": "lit is true on 2 of lights",
    "{weather: temperature, above: 3}": "the outdoor temperature is above 3 °C",
    "{weather: temperature, next: 6h, take: min, below: 2}": (
        "the lowest temperature in the next 6 h is below 2 °C"
    ),
    "{weather: condition, is_not: rain}": "the weather is not rain",
    "{sun: elevation, at_most: 0}": "the sun’s elevation is at most 0 °",
    "{after: sunset, before: dawn, days: [mon, tue]}": (
        "it is after sunset and before dawn on mon, tue"
    ),
    "{after: sunset}": "it is between sunset and midnight",
    "{dates: {from: 11-15, to: 03-01}}": "it is any time from 15 Nov to 1 Mar",
    "{at: '2099-03-01T07:00'}": "it is 2099-03-01 07:00",
    "{every: 1h, count: 2}": "another 1 h has passed (2 times)",
    "{cron: 0 7 * * *}": "the schedule “0 7 * * *” is due",
    "{event: bell}": "the event “bell” is posted",
    "{not: {any: [{expr: a}, {all: [{expr: b}, {}]}]}}": "not ((a or (b and …)))",
}
ACTIONS = {
    "{device: [hall, x], set: {level: 1, lit: {expr: y}}}": (
        "set Hall and x level to 1 % and lit to (y)"
    ),
    "{tag: lights, command: fade_to, with: {level: 5}}": (
        "tell all of lights to fade to (level 5 %)"
    ),
    "{notify: sms, template: frost}": "notify by sms with frost",
    "{notify: sms, message: '{notify} [a|b] $&'}": "notify by sms “{notify} [a|b] $&”",
    "{notify: sms, message: ''}": "notify by sms",
    "[{webhook: a}, {log: b}, {stop: c}, {run: d}, {run: e}]": (
        "post to a, log “b”, stop “c”, run the scene d, 1 more"
    ),
    "[{enable: a}, {disable: b, for: 1h}]": "enable the scene a, disable the scene b for 1 h",
    "{wait: {}, timeout: {expr: n}, else: {delay: 2}}": (
        "wait until … ((n) at most) or else (wait 2 s)"
    ),
    "{if: [{expr: a}, {expr: b}], then: [], else: []}": "if a and b (do nothing)",
    "{choose: [{if: {expr: a}, then: {log: b}}, {if: {expr: c}}], else: {stop: d}}": (
        "choose a branch: if a (log “b”) or else if c or else (stop “d”)"
    ),
    "{parallel: [[{log: a}, {log: b}], {stop: c}]}": (
        "do several things at once: (log “a”, log “b”) and (stop “c”)"
    ),
    "{each: n, in: [1, 2], do: {let: {a: 1, b: {expr: c}}}}": (
        "for each n in 1, 2 (let a be 1 and b be (c))"
    ),
    "{repeat: 2, while: {expr: a}, do: {lgo: b}}": "repeat 2 times at most, while a (lgo b)",
}


@pytest.mark.slow
def test_every_kind_reads_with_names_and_units_even_in_a_faulty_draft(site):
    site.apply(devices=DEVICES)
    tab = site.open("new-scene")
    tab.click("YAML")
    source, sentence = tab.page.get_by_label("The scene as YAML"), tab.page.locator(".sentence")
    source.fill(f"when: [{', '.join(TESTS)}]")
    expect(sentence).to_have_text(f"When {' or '.join(TESTS.values())}, then do nothing.")
    for action, words in ACTIONS.items():
        source.fill(f"then: {action}")
        expect(sentence).to_have_text(f"When run by hand, then {words}.")


@pytest.mark.slow
def test_new_kinds_need_no_change_to_the_pages(tmp_path, open_tab):
    [action] = [each.text for each in blocks("docs/contributing.md") if "@ACTIONS" in each.text]
    others = Path(__file__).with_name("new_kinds.py").read_text()
    (tmp_path / "sitecustomize.py").write_text(action + others)
    scene = data("""
        id: a
        when: {knock: 3, device: hall}
        if: {feels: hall, attribute: lux, like: 7, for: 1m}
        then:
          - {if: {feels: hall, attribute: lux, like: 7}, else: {delay: 1h}}
          - {pulse: hall, attribute: lit, for: 2s}
    """)
    knock, feels, pulse = "knocks at Hall 3 times", "Hall feels like 7 lx", "Hall lit for 2 s"
    whole = (
        f"When somebody {knock}, if {feels} for 1 min, "
        f"then if {feels} or else (wait 1 h), pulse {pulse}."
    )
    with Processes(tmp_path) as processes:
        server = processes.cuelight("serve", forked=False, PYTHONPATH=str(tmp_path))
        api, tab = server.api, open_tab(server.url).sign_in(ADMIN_KEY)
        ok(api.put("/sites/s/document", json={"devices": DEVICES, "scenes": [scene]}))
        run = ok(api.post("/sites/s/scenes/a/run"))["id"]
        for address, selector, texts in (
            ("scenes", ".sentence", [whole]),
            (f"runs/{run}", ".timeline p", [f"If {feels}", f"Pulse {pulse}"]),
            ("scenes/a/why", ".tree .row", [f"WaitingSomebody {knock}", f"{feels} for 1 min"]),
            ("scenes/a", ".kept", ['"knock":3', '"like":7', '"pulse":"hall"']),
        ):
            tab.go(f"sites/s/{address}")
            expect(tab.page.locator(selector)).to_contain_text(texts)
        expect(tab.page.locator(".sentence")).to_have_text(whole)
        [before] = ok(api.get("/sites/s/document"))["scenes"]
        tab.fill(tab.page, Name="New")
        tab.save(version=2)
        assert ok(api.get("/sites/s/document"))["scenes"] == [before | {"name": "New"}]
        # The pages fetch only the first devices of a large site, and those that a scene names.
        large = [*({"id": f"a{n}"} for n in range(300)), *DEVICES]
        pulsing = {"id": "a", "then": scene["then"][1]}
        ok(api.put("/sites/large/document", json={"devices": large, "scenes": [pulsing]}))
        tab.go("sites/large/scenes/a")
        expect(tab.page.locator(".sentence")).to_contain_text(pulse)
        tab.page.close()
