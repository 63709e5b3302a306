import pytest

from support.engine import playback, refusal, truth

STATE = {"room": {"temperature": 20.5, "note": "a b"}, "door": {"open": True}}
WARMTH = 'devices["room"].temperature'


def value_of(expression):
    scenes = [{"then": {"run": "b", "with": {"x": {"expr": expression}}}}, {"then": []}]
    step = "{at: 0, run: a, with: {n: 3, zero: 0, text: '3', deep: {list: [1, 2]}}}"
    [(_, call)] = playback(scenes, step, state=STATE).steps
    return call.action["with"]["x"]


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("1 + 2 * 3 - (4 - 1)", 4),
        ("0.1 + 0.2 == 0.3", True),
        ("trigger.data.n / 2", 1.5),
        ("7 % trigger.data.n", 1),
        ("10 - trigger.data.n - 2", 5),
        ("-trigger.data.n + 5", 2),
        (f"{WARMTH} * 2", 41),
        (f"{WARMTH} -1", 19.5),
        (f"abs(1 - {WARMTH})", 19.5),
        (f"min({WARMTH}, 9, 30) + max([1, 2])", 11),
        (f"round({WARMTH})", 21),
        ("round(10 / trigger.data.n, 2)", 3.33),
        (f"{WARMTH} > 20 and not devices['door'].open or trigger.data.n <= 3", True),
        (f"not {WARMTH} > 30", True),
        (f"not devices['door'].open and {WARMTH} > 30", False),
        (f"not devices['door'].open or {WARMTH} < 30", True),
        (f"{WARMTH} > 30 ? 'hot' : {WARMTH} > 20 ? 'warm' : 'cold'", "warm"),
        (f"{WARMTH} > 10 ? 'mild' : {WARMTH} > 30 ? 'hot' : 'cold'", "mild"),
        ("trigger.data.n in [1, 3]", True),
        ("trigger.data.n not in [1, 3]", False),
        ("2 in trigger.data.deep.list", True),
        ('"b" in devices["room"]["note"]', True),
        (r"devices.room.note + ' \'c\' ** $'", "a b 'c' ** $"),
    ],
)
def test_an_expression_is_worked_out(expression, value):
    result = value_of(expression)
    assert (result, type(result)) == (value, type(value))


@pytest.mark.parametrize(
    "expression",
    [
        'devices["room"].humidity != 1',
        'true or devices["room"].humidity > 1',
        "trigger.data.missing == 1",
        f'{WARMTH} / devices["flags"].count > 1',
        f"{WARMTH} * 1e308 * 1e308 > trigger.value",
    ],
)
def test_an_unknown_reference_or_an_error_makes_it_unknown(expression):
    assert truth({"expr": expression}, state=STATE) is None


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ('devices["door"].open == "on"', "compares a boolean with text"),
        ('trigger.value == "on"', "compares a boolean with text"),
        ('devices["lamp"].power in ["of"]', 'Did you mean "off"?'),
        ('devices["dor"].open', 'Did you mean "door"?'),
        ('devices["door"].opn', 'Did you mean "open"?'),
        ('devices["button"].press == "single"', "momentary"),
        ("devices[trigger.device].open", 'expected devices["id"].attribute'),
        ('devices["door"].open.__class__', 'expected devices["id"].attribute'),
        ("trigger.valu", 'Did you mean "value"?'),
        (WARMTH, "must be a boolean, not a number"),
        (f"{WARMTH} and true", "must be a boolean"),
        (f"{WARMTH} + 'a' == 1", "adds two numbers"),
        (f"{WARMTH} = 1", "Write ==."),
        ("true && true", "Write and."),
        ("9 ** 9 ** 9 > 1", "`**`"),
        ("1 << 99999999 > 1", "`<<`"),
        ("'a' =~ '(a+)+'", "`=~`"),
        ("$now > 1", "`$`"),
        ("map([1]) > 1", "the only functions are"),
        ("abs(1, 2) > 1", "does not take 2 arguments"),
        ("1 / 0 > 1", "divides by zero"),
        ("1e999 > 1", "too large"),
        ("1 >", "ends too early"),
        ("1 > > 2", 'does not expect ">"'),
        ("(" * 300 + "true" + ")" * 300, "limit of 200 tokens"),
    ],
)
def test_an_expression_is_refused_at_the_save(expression, message):
    when = {"device": "door", "attribute": "open"}
    why = refusal({"when": when, "if": {"expr": expression}, "then": []})
    assert why.startswith("scenes[0].if[0].expr: ")
    assert message in why


NOTE = {"id": "pad", "virtual": True, "attributes": {"text": {"type": "string", "initial": "x"}}}


def test_a_text_that_is_joined_to_itself_stops_at_the_limit_of_a_written_one():
    twice = {"expr": 'devices["pad"].text + devices["pad"].text'}
    scene = {
        "when": {"device": "pad", "attribute": "text"},
        "then": {"device": "pad", "set": {"text": twice}},
    }
    result = playback(scene, "0s run a", devices=[NOTE])
    assert len(result.lines[-1].action["set"]["text"]) == 2048
    assert "limit of 4,000 characters" in result.steps[-1][1].message


@pytest.mark.parametrize(
    ("expression", "limit"),
    [
        ("trigger.data.x + trigger.data.x", "4,000 characters"),
        ("[trigger.data.x, trigger.data.x]", "128 KiB"),
        ("[trigger.data.x]", "100 levels"),
    ],
)
def test_data_that_a_scene_passes_to_itself_cannot_grow_for_ever(expression, limit):
    scene = {"then": [{"delay": "1s"}, {"run": "a", "with": {"x": {"expr": expression}}}]}
    [run] = playback(scene, "0s run a x=abc", until="10m").runs.values()
    assert run.status == "failed"
    assert f"limit of {limit}" in run.message


def test_a_long_text_from_an_event_may_be_passed_on_but_not_sent_to_a_device():
    copy = {"expr": "trigger.data.x"}
    then = [{"run": "b", "with": {"x": copy}}, {"device": "pad", "set": {"text": copy}}]
    step = {"at": "0s", "run": "a", "with": {"x": "x" * 4001}}
    result = playback([{"then": then}, {"then": []}], step, devices=[NOTE])
    assert [step.code for _, step in result.steps] == [None, "not_allowed"]


def test_many_copies_of_a_long_text_are_bounded_together():
    call = {"run": "b", "with": {key: {"expr": "trigger.data.x"} for key in "abc"}}
    step = {"at": "0s", "run": "a", "with": {"x": "x" * 60_000}}
    [(_, refused)] = playback([{"then": call}, {"then": []}], step).steps
    assert "limit of 128 KiB" in refused.message
