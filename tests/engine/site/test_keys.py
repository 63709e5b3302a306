"""A scene's `key`: a mode and a cooldown for each of its values."""

import pytest
from msgspec.json import encode

from cuelight.engine.model.durations import DAY
from cuelight.engine.site import inputs
from cuelight.engine.site.erasure.rewriting import Rewriter
from cuelight.engine.site.erasure.traces import Traces
from cuelight.engine.site.runs import keys
from support.engine import HOME, data, playback, refusal, sent
from support.lives import Life
from support.loops import verdict_on

BOOKING = data("""
    key: {expr: trigger.data.n}
    when: {event: go}
    then: [{delay: 10s}, {log: "{{ trigger.data.n }}"}]
""")
QUICK = BOOKING | {"cooldown": "1m", "then": {"log": "{{ trigger.data.n }}"}}


def results(scene, *steps, **more):
    runs = playback(scene, *steps, **more).runs.values()
    return [(run.trigger.key, run.code) for run in runs]


@pytest.mark.parametrize("down", [[], ["4s down 1s"]])
@pytest.mark.parametrize(
    ("mode", "lines"),
    [
        ("restart", ["11s 1", "13s 2"]),
        ("single", ["11s 1", "12s 2"]),
        ("queued", ["11s 1", "12s 2", "22s 2"]),
        ("parallel", ["11s 1", "12s 2", "13s 2"]),
    ],
)
def test_the_mode_applies_to_each_key_apart(mode, lines, down):
    steps = "1s event go n=1", "2s event go n=2", "3s event go n='2'"
    assert sent(BOOKING | {"mode": mode}, *steps, *down) == lines


def test_a_queued_run_does_not_wait_for_another_key():
    scene = BOOKING | {
        "mode": "queued",
        "then": [{"delay": {"expr": "trigger.data.n"}}, {"log": "."}],
    }
    steps = "1s event go n=60", "1s event go n=2", "1s event go n=2"
    assert sent(scene, *steps) == ["3s .", "5s .", "1m1s ."]


def test_each_key_has_its_cooldown_and_its_own_record_of_skips():
    steps = [f"{at}s event go n={n}" for at, n in ((1, 1), (2, 2), (5, 1), (6, 2), (61, 1))]
    assert results(QUICK, *steps[:2], "3s down 1s", *steps[2:]) == [
        *(("1", "ok"), ("2", "ok"), ("1", "cooldown"), ("2", "cooldown"), ("1", "ok"))
    ]


def test_a_start_without_a_key_is_skipped_unless_it_is_by_hand():
    scene = QUICK | {"then": []}
    steps = "1s event go", "2s event go n=[1]", f"3s event go n={'x' * 129}", "4s run a"
    assert results(scene, *steps) == [(None, "key_unknown"), (None, "key_unknown"), ("", "ok")]


@pytest.mark.parametrize(
    ("key", "words"),
    [
        ("trigger.device", "key: a key is worked out for each start"),
        ({"expr": "[1]"}, "key.expr: a key is one text"),
        ({"expr": "devices.dor.open"}, 'key.expr: no device "dor"'),
    ],
)
def test_a_key_is_checked_at_the_save(key, words):
    assert words in refusal(BOOKING | {"key": key})


@pytest.mark.parametrize("scene", [BOOKING, QUICK], ids=["waiting", "cooling down"])
def test_the_open_keys_have_a_limit(monkeypatch, scene):
    monkeypatch.setattr(keys, "MAX_OPEN_KEYS", 2)
    steps = *(f"1s event go n={n}" for n in (1, 2, 3)), "2m event go n=3"
    assert [code for _, code in results(scene, *steps)] == ["ok", "ok", "too_many_keys", "ok"]


def life_with(scene, *numbers):
    life = Life({"devices": HOME["devices"], "scenes": [{"id": "a"} | scene]})
    for n in numbers:
        life.apply(inputs.PostEvent("go", {"n": n}))
    return life


def test_open_keys_are_explained_and_then_forgotten():
    life = life_with(BOOKING | {"cooldown": "1m"}, "b", "a")
    explained = life.site.explain("a", life.now)
    assert [(each["key"], len(each["waiting_runs"])) for each in explained["keys"]] == [
        *(("a", 1), ("b", 1))
    ]
    assert explained["summary"].endswith('It has 2 keys open: "a", "b".')
    life.wait("1m")
    assert (life.site.explain("a", life.now)["keys"], life.site.scenes["a"].keys) == ([], {})


def test_a_cooldown_comes_back_with_the_clock():
    life = life_with(QUICK)
    life.now += DAY
    life.apply(inputs.PostEvent("go", {"n": 1}))
    life.now -= DAY
    life.apply(inputs.Rewind(DAY))
    life.wait("1m")
    assert not life.site.scenes["a"].keys


@pytest.mark.parametrize(
    ("before", "after", "lines"),
    [
        ({}, {"name": "Again"}, ["1s 1"]),
        ({}, {"key": {"expr": "trigger.data.n + 0"}}, ["1s 1", "3s 1"]),
        ({"shadow": True}, {}, ["3s 1"]),
    ],
    ids=["the same key", "another key", "going live"],
)
def test_which_cooldowns_outlast_an_edit(before, after, lines):
    edit = {"at": "2s", "save": {"id": "a"} | QUICK | after}
    assert sent(QUICK | before, "1s event go n=1", edit, "3s event go n=1") == lines


def test_once_the_key_is_taken_away_a_start_replaces_every_run():
    edit = {"at": "2s", "save": BOOKING | {"id": "a", "key": None}}
    steps = "1s event go n=1", "1s event go n=2", edit, "3s event go n=3"
    assert sent(BOOKING, *steps) == ["13s 3"]


def test_an_erasure_takes_the_keys_that_may_be_a_devices():
    memory = life_with(QUICK, "card-7").site.scenes["a"]
    rest = Rewriter(Traces("reader", "gone", started={"a"})).memory(("scene", "a"), encode(memory))
    assert (b"card-7" in encode(memory), b"card-7" in rest) == (True, False)


def test_each_member_of_a_fleet_has_keys_of_its_own():
    devices = [{"id": name, "tags": "locks"} for name in ("front", "back")]
    scene = QUICK | {"for_each": {"tag": "locks"}, "then": {"log": "{{ trigger.device }}"}}
    steps = "1s event go n=1", "2s down 1s", "4s event go n=1", "5s event go n=2"
    assert sent(scene, *steps, devices=devices) == ["1s front", "1s back", "5s front", "5s back"]


def test_a_start_is_tried_again_when_its_own_cooldown_is_over():
    scene = """
        key: {expr: trigger.value}
        cooldown: 1m
        recheck: true
        when: {device: room, attribute: humidity, above: 1}
        then: {log: "{{ trigger.value }}"}
    """
    steps = [f"{at}s room humidity={n}" for at, n in enumerate((2, 0, 3, 0, 2), 1)]
    assert sent(scene, *steps) == ["1s 2", "3s 3", "1m1s 2"]


def test_many_keys_are_no_loop():
    burst = {"then": [{"emit": "go", "with": {"n": n}} for n in range(50)]}
    assert len(sent([burst, BOOKING], "1s run a")) == 50


def test_a_loop_that_changes_its_key_is_stopped():
    scene = QUICK | {"then": {"emit": "go", "with": {"n": {"expr": "trigger.data.n + 1"}}}}
    assert results(scene, "1s event go n=1")[-1] == ("33", "loop_stopped")


def test_the_guard_puts_off_the_latest_change_of_each_key():
    scene = {
        "key": {"expr": "trigger.device"},
        "when": [{"device": "door", "attribute": "open"}, {"device": "room", "attribute": "note"}],
        "then": {"log": "{{ trigger.device }}"},
    }
    flaps = [f"1s door open={n % 2}" for n in range(50)]
    lines = sent(scene, "0s room note=a", *flaps, "2s room note=b")
    assert lines[-2:] == ["11s door", "21s room"]


@pytest.mark.parametrize(
    ("key", "verdict"),
    [("trigger.device", "settles"), ("trigger.value", "settles"), ("now.second", "possible")],
)
def test_the_detector_keeps_a_cooldown_for_each_key(key, verdict):
    scene = data("""
        id: a
        cooldown: 3s
        when: {device: flags, attribute: away}
        then: {device: flags, set: {away: {expr: not trigger.value}}}
    """)
    home = {"devices": HOME["devices"], "scenes": scene | {"key": {"expr": key}}}
    assert verdict_on(home) == verdict


def test_the_detector_finds_a_loop_that_only_its_keys_let_through():
    scene = data("""
        id: a
        cooldown: 3s
        when: {device: flags, attribute: away}
        then: [{delay: 2s}, {device: flags, set: {away: {expr: not trigger.value}}}]
    """)
    homes = [{"scenes": scene | keys} for keys in ({}, {"key": {"expr": "trigger.value"}})]
    verdicts = [verdict_on({"devices": HOME["devices"]} | each) for each in homes]
    assert verdicts == ["settles", "endless"]
