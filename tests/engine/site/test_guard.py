from collections import Counter

import pytest

from cuelight.engine.model.limits import MAX_DEFERRED
from cuelight.engine.rules.causes import scenes_on
from support.engine import HOME, data, playback, sent


def turns(device, value):
    return {"device": device, "attribute": "power", "is": value}


def turn(device, value):
    return {"device": device, "set": {"power": value}}


def link(name, /, source, seen, target, value, **keys):
    return {"id": name, "when": turns(source, seen), "then": turn(target, value)} | keys


def pair(**keys):
    return [link("a", "lamp", "on", "lamp", "off", **keys), link("b", "lamp", "off", "lamp", "on")]


POWER = {"type": "enum", "values": ["on", "off"], "writable": True}
SWITCHES = [{"id": f"s{n}", "attributes": {"power": POWER}} for n in range(8)]
OFF = {
    "devices": HOME["devices"] + SWITCHES,
    "state": {name: {"power": "off"} for name in ("lamp", *(each["id"] for each in SWITCHES))},
    "lag": "200ms",
    "until": "10m",
}
FOLLOW = [link("a", "s0", "on", "lamp", "on"), link("b", "s0", "off", "lamp", "off")]
COUNTER = data("""
    when: {device: flags, attribute: count}
    then: {device: flags, set: {count: {expr: 'devices["flags"].count + 1'}}}
""")
BELL = data("{id: a, when: {event: go}, then: {log: '{{ trigger.data.n }}'}}")
HOT = data("{id: a, when: {device: room, attribute: temperature, above: 30}, then: {log: hot}}")


def play(scenes, *steps, **keys):
    result = playback(scenes, *steps, **OFF | keys)
    assert result.stopped is None
    return result


def flips(count, every, device="s0"):
    return [f"{n * every}ms {device} power={'off' if n % 2 else 'on'}" for n in range(count)]


def rings(count):
    return [f"0s event go n={n}" for n in range(count)]


def throttled(result):
    return [run for run in result.runs.values() if run.status == "throttled"]


def notices(result):
    return [(notice.scene, notice.code) for notice in result.notices]


def seconds(result):
    start = next(iter(result.runs.values())).started_at
    return [(line.at - start) / 1000 for line in result.lines]


def fade(laps):
    return data(f"""
        when: {{device: lamp, attribute: level}}
        if: {{device: lamp, attribute: level, below: {2 * laps + 1}}}
        then: {{device: lamp, set: {{level: {{expr: trigger.value + 2}}}}}}
    """)


@pytest.mark.parametrize(
    ("scenes", "steps", "commands"),
    [
        pytest.param(FOLLOW, flips(10, 500), 10, id="a light on and off five times"),
        pytest.param(FOLLOW[:1], flips(150, 4000), 75, id="motion every 8 s"),
        pytest.param(
            pair()[:1], [f"{n}s lamp power=on" for n in range(10)], 10, id="against a keep-off"
        ),
        pytest.param(
            [{"id": "shared", "then": {"log": "x"}}]
            + [{"when": {"event": "go"}, "then": {"run": "shared"}}] * 12,
            ["0s event go", "1s event go"],
            24,
            id="twelve scenes run one",
        ),
        pytest.param(
            [{"when": {"device": "lamp", "attribute": "power"}, "then": {"log": "x"}}]
            + [{"when": {"event": "go"}, "then": {"device": "lamp", "command": "toggle"}}] * 12,
            ["0s event go"],
            24,
            id="twelve scenes start one",
        ),
    ],
)
def test_harmless_use_is_left_alone(scenes, steps, commands):
    result = play(scenes, *steps)
    assert (throttled(result), result.notices) == ([], [])
    assert len(result.lines) == commands


@pytest.mark.parametrize(("laps", "commands"), [(19, 19), (49, 32)])
def test_a_fade_that_drives_itself_gets_32_laps(laps, commands):
    assert len(play(fade(laps), "0s lamp level=2", state={"lamp": {"level": 0}}).lines) == commands


@pytest.mark.parametrize(("count", "last"), [(60, "off"), (61, "on")])
def test_frantic_switching_is_slowed_and_ends_in_the_right_state(count, last):
    result = play(FOLLOW, *flips(count, 500))
    assert 40 < len(result.lines) <= 44
    assert result.lines[-1].action == turn("lamp", last)
    assert notices(result) == [("a", "slowed"), ("b", "slowed")]


KNOB = data("{when: {device: room, attribute: humidity}, then: {log: '{{ trigger.value }}'}}")
CLICK = data("{when: {device: button, attribute: press}, then: {log: click}}")


def clicks(count, every):
    return [f"{n * every}ms button press=single" for n in range(count)]


def turning(count):
    return [f"{n * 100}ms room humidity={n + 1}" for n in range(count)]


@pytest.mark.parametrize(
    ("scenes", "steps", "every"),
    [
        pytest.param(CLICK, clicks(1200, 100), 0.1, id="a dial that clicks"),
        pytest.param(KNOB, turning(300), 0.1, id="a dial with a value"),
        pytest.param(BELL, [f"{2 * n}s event go n=1" for n in range(300)], 2, id="equal events"),
        pytest.param(
            [CLICK | {"then": {"run": "b"}}, {"then": CLICK["then"]}],
            clicks(300, 100),
            0.1,
            id="through a scene that is run",
        ),
        pytest.param(
            [CLICK | {"then": COUNTER["then"]}, COUNTER | {"then": CLICK["then"]}],
            clicks(300, 100),
            0.1,
            id="through a virtual value",
        ),
        pytest.param(
            data("""
                - when: {device: button, attribute: press}
                  then: {device: flags, set: {away: {expr: not devices.flags.away}}}
                - {when: {device: flags, attribute: away}, then: {log: x}}
            """),
            clicks(300, 100),
            0.1,
            id="through a flag that it flips",
        ),
    ],
)
def test_a_hand_is_followed_as_it_moves(scenes, steps, every):
    result = play(scenes, *steps, state={"room": {"humidity": 0}})
    logged = [
        at for at, line in zip(seconds(result), result.lines, strict=True) if "log" in line.action
    ]
    assert logged == pytest.approx([n * every for n in range(len(steps))])
    assert (throttled(result), result.notices) == ([], [])


def test_a_counter_misses_no_opening_of_a_door():
    scene = COUNTER | data("when: {device: door, attribute: open, is: true}")
    result = play(scene, *(f"{n}s door open={n % 2}" for n in range(70)))
    assert result.lines[-1].action["set"] == {"count": 35}


def test_a_value_that_never_rests_is_held_to_the_rate_and_ends_on_its_last():
    result = play(KNOB, *turning(1000), state={"room": {"humidity": 0}})
    assert (len(result.lines), result.lines[-1].action) == (600 + 200, {"log": "1000"})


@pytest.mark.parametrize(("down", "last"), [([], 12), (["10s down 1m"], 10)])
def test_a_press_past_the_limit_is_not_played_long_afterwards(down, last):
    result = play(CLICK, *clicks(1000, 10), *down)
    assert last - 0.1 <= seconds(result)[-1] <= last
    assert throttled(result)[0].message.endswith("This start is put off, for 2s at most.")


def test_a_press_goes_ahead_though_its_scene_is_slowed():
    scene = HOT | {"when": [HOT["when"], CLICK["when"]]}
    steps = [f"0s room temperature={value}" for _ in range(25) for value in (20, 35)]
    assert seconds(play(scene, *steps, "1s button press=single"))[20:] == [1, 11]


@pytest.mark.parametrize("pace", ["delay", "for"])
def test_a_blinker_goes_on_and_is_noted_once(pace):
    scenes = pair()
    for scene in scenes:
        if pace == "for":
            scene["when"]["for"] = "10s"
        else:
            scene["then"] = [{"delay": "10s"}, scene["then"]]
    result = play(scenes, "0s lamp power=on")
    assert (len(result.lines), throttled(result)) == (58, [])
    assert sorted(notices(result)) == [("a", "paced_loop"), ("b", "paced_loop")]


def test_a_short_hold_does_not_hide_a_loop():
    scenes = [scene | {"when": scene["when"] | {"for": "100ms"}} for scene in pair()]
    assert len(play(scenes, "0s lamp power=on").lines) == 10


MIRROR = [link(f"m{a}{v}", f"s{a}", v, f"s{1 - a}", v) for a in (0, 1) for v in ("on", "off")]
RING = [
    link(f"r{n}{v}", f"s{n}", v, f"s{(n + 1) % 8}", v if n else other)
    for n in range(8)
    for v, other in [("on", "off"), ("off", "on")]
]
DOUBLING = {
    "when": {"device": "lamp", "attribute": "power"},
    "then": [turn("lamp", "off"), turn("lamp", "on")],
}


@pytest.mark.parametrize(
    ("scenes", "steps", "lag", "most"),
    [
        pytest.param(pair(), ["0s lamp power=on"], "200ms", 10, id="a pair"),
        pytest.param(pair(), ["0s lamp power=on"], "10s", 10, id="a pair with a slow device"),
        pytest.param(MIRROR, flips(2, 50), "200ms", 22, id="a mirror, tapped twice"),
        pytest.param(DOUBLING, ["0s lamp power=on"], "200ms", 130, id="a doubling queue"),
        pytest.param(COUNTER, ["0s flags count=1"], "200ms", 32, id="a counter"),
        pytest.param(
            RING, ["0s s1 power=on"], "2500ms", 80, id="a ring of eight, with slow devices"
        ),
    ],
)
def test_a_loop_is_stopped(scenes, steps, lag, most):
    result = play(scenes, *steps, lag=lag)
    assert 10 <= len(result.lines) <= most
    assert "loop_stopped" in {notice.code for notice in result.notices}


def test_a_device_that_answers_after_40_seconds_looks_like_a_person():
    result = play(pair(), "0s lamp power=on", lag="40s")
    assert (len(result.lines), throttled(result)) == (16, [])


def test_a_loop_through_the_room_is_slowed_if_it_is_fast_and_missed_if_not():
    assert not throttled(play(FOLLOW, *flips(120, 5000)))
    fast = play(FOLLOW, *flips(1400, 500), until="12m")
    assert len(fast.lines) < 200
    assert Counter(code for _, code in notices(fast)) == {"slowed": 2, "still_slowed": 2}


def test_slowing_ends_after_a_quiet_window():
    result = play(
        FOLLOW, *flips(50, 100), "2m s0 power=on", "121s s0 power=off", "122s s0 power=on"
    )
    assert seconds(result)[-3:] == [120, 121, 122]


def test_stop_leaves_the_scene_ready_for_the_next_press():
    result = play(pair(), "0s lamp power=on", "2m lamp power=off")
    assert len(result.lines) == 20
    assert notices(result) == [("a", "loop_stopped"), ("b", "loop_stopped")]


def test_slow_keeps_the_loop_going_at_a_run_in_ten_seconds():
    scenes = [scene | {"on_loop": "slow"} for scene in pair()]
    result = play(scenes, "0s lamp power=on", until="1m")
    times = [
        at for at, line in zip(seconds(result), result.lines, strict=True) if line.scene == "a"
    ]
    assert times[4:] == [1.6, 11.6, 21.6, 31.6, 41.6, 51.6]


def test_disable_closes_the_scene():
    result = play(pair(on_loop="disable"), "0s lamp power=on", "2m lamp power=off")
    assert [line.scene for line in result.lines] == ["a", "b"] * 5 + ["b"]
    assert notices(result) == [("a", "loop_disabled")]


def test_each_scene_that_is_disabled_is_told_of_though_its_chain_was_stopped_before():
    both = {
        "when": [turns("s0", "on"), turns("s1", "on")],
        "then": [turn("s0", "off"), turn("s1", "off")],
    }
    ways = [link(name, name, "off", name, "on", on_loop="disable") for name in ("s0", "s1")]
    state = {"s0": {"power": "off"}, "s1": {"power": "on"}}
    result = play([both | {"id": "a", "mode": "parallel"}, *ways], "0s s0 power=on", state=state)
    told = [name for name, code in notices(result) if code == "loop_disabled"]
    assert sorted(told) == ["s0", "s1"]


@pytest.mark.parametrize("other", ["stop", "slow", "allow", "disable"])
@pytest.mark.parametrize("first", ["on", "off"])
def test_disable_closes_its_scene_whichever_meets_the_guard_first(first, other):
    a, b = pair(on_loop="disable")
    kick = {"id": "kick", "on_loop": "disable", "then": turn("lamp", first)}
    later = "5m lamp power=on", "6m lamp power=off", "7m lamp power=on"
    state = {"lamp": {"power": "off" if first == "on" else "on"}}
    scenes = [kick, a, b | {"on_loop": other}]
    result = play(scenes, "0s run kick", *later, state=state, until="10m")
    closed = {"a", "b"} if other == "disable" else {"a"}
    assert {name for name, code in notices(result) if code == "loop_disabled"} == closed
    begun = min(run.started_at for run in result.runs.values())
    late = [run for run in result.runs.values() if run.started_at >= begun + 300_000]
    assert {run.scene for run in late if run.status == "succeeded"} == {"a", "b"} - closed


@pytest.mark.parametrize(("policy", "runs"), [("allow", 1 + 60 + 2 * 100), ("slow", 32 + 10)])
def test_a_counter_that_may_go_on_is_held_to_a_pace_and_its_cause_stays_small(policy, runs):
    result = play(COUNTER | {"on_loop": policy}, "0s flags count=1", until="100s")
    assert len(result.lines) == runs
    assert max(len(r.trigger.cause.laps) for r in result.runs.values() if r.trigger.cause) <= 33


def test_the_throttled_run_names_the_circle_and_its_chain_has_the_way_in():
    kick = {"id": "kick", "then": turn("lamp", "on")}
    result = play([kick, *pair(name="Off")], "0s run kick")
    [run], [notice] = throttled(result), result.notices
    assert run.message == (
        "Scenes were starting each other in a loop (Off → b → Off), and it was stopped here."
    )
    assert scenes_on(run.trigger.cause.laps) == ["kick", "a", "b"]
    assert (notice.run, notice.policy) == (run.number, "stop")


@pytest.mark.parametrize("policy", ["stop", "slow", "disable", "allow"])
@pytest.mark.parametrize(
    "rest", ["{run: a}", "{run: a}, {run: a}", "{delay: 0}, {run: a}", "{repeat: 9, do: {run: a}}"]
)
def test_a_scene_that_runs_itself_fails_and_cleans_up(rest, policy):
    scene = f"{{on_loop: {policy}, then: [{{log: x}}, {rest}], finally: {{log: closed}}}}"
    result = play(scene, "0s run a")
    assert [line.action["log"] for line in result.lines] == (
        ["x"] * (61 if policy == "allow" else 6) + ["closed"]
    )
    assert [run.status for run in result.runs.values()] == ["failed"]


@pytest.mark.parametrize(
    "pause",
    [
        "{delay: 1s}",
        "{wait: {event: never}, timeout: 1s}",
        "{wait: {event: never}, timeout: {expr: '1'}}",
    ],
)
def test_a_scene_may_run_itself_for_ever_after_a_pause(pause):
    assert len(sent(f"then: [{{log: x}}, {pause}, {{run: a}}]", "0s run a", until="100s")) == 101


@pytest.mark.parametrize("step", ["lamp power={}", "event go to={}"])
def test_a_scene_may_run_itself_after_waiting_for_a_person_or_another_scene(step):
    waiter = [{"wait": turns("lamp", "on")}, {"wait": turns("lamp", "off")}, {"log": "x"}]
    other = {"when": {"event": "go"}, "then": turn("lamp", {"expr": "trigger.data.to"})}
    steps = [f"{5 * n + 5}s {step.format('off' if n % 2 else 'on')}" for n in range(20)]
    result = play([{"then": [*waiter, {"run": "a"}]}, other], "0s run a", *steps)
    assert [line.scene for line in result.lines].count("a") == 10


def test_waiting_for_its_own_slow_device_does_not_hide_a_loop():
    lap = [step for v in ("on", "off") for step in (turn("lamp", v), {"wait": turns("lamp", v)})]
    assert len(play({"then": [*lap, {"run": "a"}]}, "0s run a", lag="3s").lines) == 12


def test_runs_by_hand_are_never_put_off():
    assert len(sent("then: {log: x}", *["0s run a"] * 100, until="0s")) == 100


def test_laps_are_counted_across_a_restart():
    assert len(play(pair(), "0s lamp power=on", "11s down 1s", lag="5s").lines) == 10


@pytest.mark.parametrize("restart", [[], ["2s down 100ms"]])
def test_events_are_put_off_in_order_and_what_overflows_is_recorded(restart):
    result = play(BELL, *rings(710), *restart)
    kept = 600 + MAX_DEFERRED
    assert [line.action["log"] for line in result.lines] == [str(n) for n in range(kept)]
    assert seconds(result)[-1] == MAX_DEFERRED / 20
    assert [(run.code, run.count) for run in throttled(result)] == [
        ("rate_limited", MAX_DEFERRED),
        ("too_many_deferred", 10),
    ]


@pytest.mark.parametrize(
    ("meanwhile", "runs"),
    [
        ("5s room temperature=35", 21),
        ("5s room temperature=20", 20),
        ("5s flags away=true", 20),
        ("5s disable a", 20),
    ],
)
def test_a_start_that_was_put_off_is_checked_again(meanwhile, runs):
    scene = HOT | data("if: {device: flags, attribute: away, is: false}")
    steps = [f"0s room temperature={value}" for _ in range(25) for value in (20, 35)]
    assert len(play(scene, *steps, meanwhile).lines) == runs


@pytest.mark.parametrize(
    ("steps", "later"),
    [
        ([{"save": BELL | {"then": {"log": "new"}}}], ["new", "new"]),
        ([{"save": BELL | {"when": {"event": "other"}}}], []),
        ([{"save": BELL | {"when": {"event": "other"}}}, {"save": BELL}], []),
        ([{"disable": "a"}, {"enable": "a"}], []),
    ],
)
def test_an_edit_keeps_the_starts_put_off_only_while_their_trigger_stays(steps, later):
    result = play(BELL, *rings(602), *({"at": "10ms"} | step for step in steps))
    assert [line.action["log"] for line in result.lines[600:]] == later
