import pytest

from support.engine import refusal

WARMTH = "device: room, attribute: temperature"
PRESS = "device: button, attribute: press, is: single"


def assert_one_fault(why, place, message):
    assert why.startswith(f"scenes[0].{place}: ")
    assert message in why
    assert "\n" not in why


@pytest.mark.parametrize(
    ("key", "condition", "place", "message"),
    [
        ("when", f"{WARMTH}, abvoe: 1", ".abvoe", 'Did you mean "above"?'),
        ("if", f"{WARMTH}, abvoe: 1", ".abvoe", 'Did you mean "above"?'),
        ("when", "devcie: room, attribute: note", ".devcie", 'Did you mean "device"?'),
        ("when", "device: Room, attribute: note", ".device", 'Did you mean "room"?'),
        ("when", "device: room, attribute: nose", ".attribute", 'Did you mean "note"?'),
        ("when", f"{WARMTH}, above: 30, below: 10", "", "use `any`"),
        ("when", f"{WARMTH}, above: 1, at_most: 1", "", "use `any`"),
        ("when", f"{WARMTH}, is: 1, is_not: 1", "", "use `any`"),
        ("when", f"{WARMTH}, above: '1,500'", ".above", "ambiguous. Write 1500 or 1.500"),
        ("when", f"{WARMTH}, above: 30°C", ".above", "Leave out the unit"),
        ("when", f"{WARMTH}, is: warm", ".is", "expected a number"),
        ("when", f"{WARMTH}, in: []", ".in", "no value"),
        ("when", f"{WARMTH}, is: 1, hysteresis: 1", ".hysteresis", "needs a bound"),
        ("when", f"{WARMTH}, above: 1, hysteresis: -1", ".hysteresis", "negative"),
        ("when", "device: lamp, attribute: power, above: 1", ".above", "not a number"),
        ("when", "device: lamp, attribute: power, to: of", ".to", 'Did you mean "off"?'),
        ("when", f"{PRESS}, for: 1s", ".attribute", "momentary"),
        ("when", f"any: {{{PRESS}}}, for: 1s", ".any[0].attribute", "momentary"),
        ("if", f"not: {{{PRESS}}}", ".not.attribute", "momentary"),
        ("when", "expr: trigger.by_scene", ".expr", "Test it in `if`"),
        ("if", WARMTH, "", "needs an operator"),
        ("if", "event: go", "", "is no condition"),
        ("if", "all: []", "", "no condition"),
        ("if", "id: x, expr: 'true'", ".id", "only a trigger"),
    ],
)
def test_a_faulty_condition_is_refused(key, condition, place, message):
    why = refusal(f"{{{key}: {{{condition}}}, then: []}}")
    assert_one_fault(why, f"{key}[0]{place}", message)


@pytest.mark.parametrize(
    ("action", "place", "message"),
    [
        ("device: lamp, command: explode", ".command", 'no command "explode"'),
        ("device: [lamp, door], command: blink", ".command", '"door" has no command'),
        ("device: door, set: {open: true}", ".set.open", "not `writable`"),
        ("device: meter, set: {online: true}", ".set.online", "not `writable`"),
        ("device: lamp, set: {level: 101}", ".set.level", "above the maximum"),
        ("device: lamp, set: {level: {expr: 'true'}}", ".set.level.expr", "must be a number"),
        ("device: lamp, command: dim", ".with", 'needs the parameter "to"'),
        ("device: lamp, command: dim, with: {to: -1}", ".with.to", "below the minimum"),
        ("device: lamp, command: blink, with: {x: 1}", ".with.x", "no parameter"),
        ("device: lamp", "", "either `set` or `command`"),
        ("dealy: 5s", ".dealy", 'Did you mean "delay"?'),
        ("while: {expr: 'true'}, do: {log: x}", ".repeat", "required"),
        ("repeat: 1001, do: {log: x}", ".repeat", "1,000"),
        ("wait: {event: go}, else: {log: x}", ".else", "needs a `timeout`"),
        ("run: b", ".run", 'no scene "b"'),
        ("enable: b", ".enable", 'no scene "b"'),
        ("disable: a, for: 0s", ".for", "longer than zero"),
        ("log: '{{ 1 + }}'", ".log", "ends too early"),
        ("log: '{{ trigger.value'", ".log", "not closed"),
        ("log: '{{ devices.room.wind }}'", ".log", 'no attribute "wind"'),
    ],
)
def test_a_faulty_action_is_refused(action, place, message):
    assert_one_fault(refusal(f"then: {{{action}}}"), f"then[0]{place}", message)


@pytest.mark.parametrize("action", ["{delay: 1s}", "{wait: {event: go}}", "{run: b}"])
def test_finally_cannot_wait(action):
    why = refusal(
        f"[{{then: [], finally: {action}}}, {{then: {{run: c}}}}, {{then: {{delay: 1}}}}]"
    )
    assert_one_fault(why, "finally[0]", "`finally` cannot wait")
