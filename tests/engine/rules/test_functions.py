import pytest

from cuelight.engine.site import inputs
from cuelight.engine.validation.plans import edit_of_document, make_plan
from support.engine import HOME, data, fired, playback, refusal, sent, truth
from support.lives import Life, starts_in
from support.loops import analysed

BERLIN = {"timezone": "Europe/Berlin", "latitude": 52.5, "longitude": 13.4}
STATE = {"room": {"temperature": 20.25, "note": " Café au lait "}}
FLATS = data("""
    - id: a1
      name: Flat 1
      tags: [flats, north]
      metadata: {phone: "+15555550101", limit: 5}
      attributes: {leak: {type: number}}
    - id: a2
      tags: flats
      metadata: {phone: "+15555550102"}
      attributes: {leak: {type: number}}
    - {id: radio, name: Radio, attributes: {name: {type: string}}}
""")


def said(expression, *steps, at="1s", **keys):
    """The text of a placeholder, or why its action has failed."""
    given = {"n": 3, "when": "2027-01-04T12:30", "long": "x" * 30_000, "none": []}
    scene = {"then": {"log": f"{{{{ {expression} }}}}"}}
    keys = {"site": BERLIN, "state": STATE} | keys
    [(_, step)] = playback(scene, *steps, {"at": at, "run": "a", "with": given}, **keys).steps
    return step.message or step.action["log"]


@pytest.mark.parametrize(
    ("expression", "text"),
    [
        ("upper(trim(devices.room.note)) + lower('!A')", "CAFÉ AU LAIT!a"),
        ("join(split(devices.room.note), '-') + join([1, true])", "Café-au-lait1, true"),
        ("contains(devices.room.note, 'au') and contains([1, 3], trigger.data.n)", "true"),
        ("starts_with('abc', 'ab') and not ends_with('abc', 'ab')", "true"),
        ("length('abc') + length([1]) + number('2,5') + sum([1, 2]) + mean(1, 2)", "11"),
        ("fixed(devices.room.temperature, 1) + ' ' + fixed(3, 2)", "20.3 3.00"),
        ("fixed(-0.01, 1) + text(trigger.data.n)", "0.03"),
        ("(devices.room.humidity ?? 50) + (devices.room.temperature ?? 0)", "70.25"),
        ("devices.room.humidity ?? trigger.data.x ?? -1", "-1"),
        ("devices.room.temperature ?? devices.room.humidity", "20.25"),
        ("(trigger.data.x ?? trigger.data.y) != 1", "trigger.data.y is unknown."),
        ("now + 1h30m", "2027-01-04 12:30"),
        ("time('7:30 pm') - now", "8h29m59s"),
        ("time(trigger.data.when) - trigger.data.n * 1m", "2027-01-04 12:27"),
        ("(time('2027-03-29T00:00') - time('2027-03-28T00:00')) / 1h", "23"),
        ("format_time(time('sunset'), '%a %H') + format_duration(duration('PT5M'))", "Mon 165m"),
        ("round(sun.elevation)", "13"),
        ("number(devices.room.note)", 'the expression failed: " Café au lait " is not a number.'),
        ("upper(trigger.data.n)", "the expression failed: its values are not of the right types."),
        ("random(trigger.data.none)", "`random` needs a list that is not empty."),
    ],
)
def test_a_placeholder_holds_an_expression(expression, text):
    assert said(expression) == text


@pytest.mark.parametrize(
    ("expression", "why"),
    [
        ("join([1, 2, 3, 4, 5, 6], trigger.data.long)", "limit of 128 KiB"),
        ("length(split(trigger.data.long, 'x'))", "limit of 1,000 parts"),
        ("text([" * 30 + "'\"'" + "])" * 30, "limit of 128 KiB"),
        ("format_time(now, '%' + '999999999Y')", "no code %9"),
        ("format_time(1e300)", "overflows"),
        ("fixed(1e300 * 1e300 * trigger.data.n, 1e9)", "overflows"),
    ],
)
def test_no_function_makes_a_value_without_bounds(expression, why):
    assert why in said(expression)


@pytest.mark.parametrize(
    ("key", "expression", "message"),
    [
        ("if", "devices.room.humidity ?? 0 > 5", "needs brackets"),
        ("if", "1 != devices.room.humidity ?? true", "needs brackets"),
        ("if", "(devices.room.humidity ?? 'a') > 5", "must be a number, not text"),
        ("if", "(devices.lamp.power ?? 'gone') == 'of'", 'Did you mean "off"?'),
        ("if", "upper(1) == ''", "argument 1 of `upper` must be text"),
        ("if", "random(1, 2, 3) > 1", "does not take 3 arguments"),
        ("if", "last_changed(devices.door.open) > 10m", "Take it from `now`"),
        ("if", "now + now > now", "cannot be added"),
        ("if", "text(now) == ''", "Write format_time"),
        ("if", "time('25:00') > now", "25:00"),
        ("if", "sun.elevation > 1", "`latitude` and `longitude`"),
        ("if", "devices.room.metadata.floor > 1", 'no "floor" in its `metadata`'),
        ("when", "now - last_changed(devices.door.open) > 10m", "`now` is not followed"),
        ("when", "time('07:00') > last_changed(devices.door.open)", "`time` is not followed"),
        ("when", "random() > 0.5", "`random` is not followed"),
        ("when", "sun.elevation > 1", "Write {sun: elevation, above"),
    ],
)
def test_a_wrong_use_is_refused(key, expression, message):
    assert message in refusal({key: {"expr": expression}, "then": []})


def test_a_fallback_that_shows_only_when_a_value_is_unknown_is_no_contradiction():
    scene = {"id": "a", "when": {"expr": "(devices.lamp.power ?? 'gone') == 'gone'"}, "then": []}
    assert not analysed({"devices": HOME["devices"], "scenes": [scene]}).findings()


def test_a_repeat_a_gap_and_a_restart_are_no_change():
    steps = [f"{m}m room humidity={v}" for m, v in enumerate((1, 2, 2, "null", 2))]
    assert said("now - last_changed(devices.room.humidity)", *steps, "5m down 1m", at="9m") == "8m"


def test_a_press_and_a_value_that_was_just_set_have_their_times():
    assert truth(
        "{expr: now - last_changed(devices.button.press) == 1m}", "1m button press=single", at="2m"
    )
    tell = "{log: '{{ now - last_changed(devices.flags.away) }}'}"
    then = f"[{{device: flags, set: {{away: true}}}}, {tell}]"
    assert sent(f"then: {then}", "1h run a")[-1] == "1h 0s"


def test_the_order_of_two_changes_is_followed():
    when = {"expr": "last_changed(devices.room.humidity) > last_changed(devices.door.open)"}
    steps = "1s room humidity=1", "2s door open=true", "3s room humidity=1", "4s room humidity=2"
    assert fired(when, *steps) == "4s"


def test_a_last_change_begins_at_the_last_report_and_comes_back_with_the_clock():
    life = Life({"devices": HOME["devices"]})
    life.wait("9d")
    life.report("door", open=True)
    life.wait("1m")
    life.save({"id": "a", "then": {"log": "{{ now - last_changed(devices.door.open) }}"}})
    life.now -= (step := 8 * 86_400_000)
    life.apply(inputs.Rewind(step))
    assert life.site.apply(inputs.RunByHand("a"), life.now).steps[0].action["log"] == "1m"


def test_each_draw_is_its_own():
    tell = {"log": "{{ random(1, 1e9) }} {{ random(1, 1e9) }}"}
    scene = {"for_each": {"tag": "flats"}, "when": {"event": "go"}}
    scene["then"] = {"repeat": 3, "do": tell}
    lines = sent([scene, scene], "1s event go", "2s event go", devices=FLATS)
    assert len({word for line in lines for word in line.split()[1:]}) == 48
    dice = {"repeat": 60, "do": {"log": "{{ random(1, 3) }}{{ random(['a', 'b']) }}"}}
    assert len(set(sent({"then": dice}, "1s run a"))) == 6


def test_a_backtest_and_a_runs_record_repeat_the_draws():
    toss = {"if": {"expr": "random() < 0.5"}, "then": {"log": "{{ random() }}"}}
    scene = {"id": "a", "when": {"every": "1m"}, "if": toss["if"], "then": [toss, toss]}
    life = Life({"scenes": [scene, scene | {"id": "b"}]})
    life.wait("20m")
    backtest = life.backtest(scene | {"name": "Renamed"})
    assert starts_in(backtest, backtest.after) == life.runs()
    for _, step in playback(scene, until="20m").steps:
        assert "log" in step.action or step.read.tests[0].result == (step.code == "true")


def test_a_message_and_its_recipient_come_from_the_device():
    message = "{{ this.name }} {{ join(trigger.device.tags) }} {{ this.metadata.limit ?? 9 }}"
    scene = {
        "for_each": {"tag": "flats"},
        "when": {"expr": "this.leak > (this.metadata.limit ?? 0)"},
        "then": {"notify": "sms", "to": "{{ trigger.device.metadata.phone }}", "message": message},
    }
    steps = "1s a1 leak=5", "2s a1 leak=6", "3s a2 leak=1"
    channels = [{"id": "sms", "recipients": ["+15555550101"]}]
    first, second = (s for _, s in playback(scene, *steps, devices=FLATS, channels=channels).steps)
    assert (first.action["to"], first.action["message"]) == (
        "+15555550101",
        "Flat 1 flats, north 5",
    )
    assert second.code == "invalid_recipient"


def test_an_attribute_or_a_link_keeps_its_name():
    assert said("devices.a2.name + devices.a1.metadata.phone", devices=FLATS, state={})[:3] == "a2+"
    assert said("devices.radio.name", devices=FLATS, state={}) == "devices.radio.name is unknown."
    devices = [FLATS[0] | {"links": {"metadata": "radio"}}, FLATS[2]]
    scene = {"for_each": {"tag": "flats"}, "then": {"log": "{{ this.metadata.name }}"}}
    assert sent(scene, "1s radio name=BBC", "2s run a", devices=devices) == ["2s BBC"]


@pytest.mark.parametrize("key", ["metadata", "name", "tags"])
def test_an_events_data_may_have_the_keys_of_a_devices_details(key):
    scene = {"when": {"event": "go"}, "then": {"log": f"{{{{ trigger.data.{key}.room }}}}"}}
    assert sent(scene, {"at": "1s", "event": "go", "data": {key: {"room": 7}}}) == ["1s 7"]


def test_an_edit_of_metadata_is_followed_and_fires_nothing():
    when = {"expr": "devices.a1.leak > devices.a1.metadata.limit"}
    life = Life({"devices": FLATS, "scenes": [{"id": "a", "when": when, "then": []}]})
    life.report("a1", leak=6)
    for limit, leak in ((1, 7), (8, 9)):
        edit = edit_of_document({"devices": [FLATS[0] | {"metadata": {"limit": limit}}]})
        life.apply(inputs.Save(make_plan(life.site.definition, edit)))
        life.report("a1", leak=leak)
    assert len(life.runs()) == 2


@pytest.mark.parametrize(
    ("expression", "doubt"),
    [
        ("random() > 2", "chance"),
        ("last_changed(devices.lamp.power) > last_changed(devices.door.open)", "last changed"),
        ("devices.door.name == 'x'", "metadata"),
        ("'x' in trigger.device.tags", "metadata"),
    ],
)
def test_the_detector_says_what_it_cannot_follow(expression, doubt):
    scene = {
        "id": "a",
        "when": {"device": "lamp", "attribute": "power"},
        "if": {"expr": expression},
    }
    scene["then"] = {"device": "lamp", "command": "toggle"}
    [finding] = analysed({"devices": HOME["devices"], "scenes": [scene]}).findings()
    assert (finding.verdict, doubt in finding.message) == ("possible", True)


def test_a_time_passes_through_a_variable_and_a_duration_into_a_delay():
    tell = {"log": "{{ format_duration(now - vars.start) }} {{ now > vars.start + 1m }}"}
    then = [{"let": {"start": {"expr": "now"}}}, {"delay": {"expr": "2 * 45s"}}, tell]
    assert sent({"then": then}, "0s run a", "5s down 5s") == ["1m30s 1m30s true"]
