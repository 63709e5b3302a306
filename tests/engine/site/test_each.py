import pytest

from cuelight.engine.model.limits import MAX_REPEAT
from support.engine import HOME, data, playback, refusal, sent
from support.loops import verdict_on

SAY = "{log: '{{ vars.n }}'}"


def test_it_goes_on_with_the_next_item_after_a_restart():
    scene = """
        then:
          each: step
          in: [{level: 10, for: 2}, {level: 60, for: 5}, {level: 0, for: 0}]
          do:
            - {device: lamp, set: {level: {expr: vars.step.level}}}
            - delay: {expr: vars.step.for}
    """
    assert sent(scene, "1s run a", "4s down 1s") == [
        "1s lamp: set level = 10",
        "3s lamp: set level = 60",
        "8s lamp: set level = 0",
    ]


def test_the_list_is_read_once_and_the_item_hides_a_variable_only_inside():
    scene = f"""
        then:
          - let: {{n: outer, all: [1, two], count: 0}}
          - each: n
            in: {{expr: vars.all}}
            do: [{{let: {{all: [], count: {{expr: vars.count + 1}}}}}}, {SAY}]
          - {{each: n, in: {{expr: vars.all}}, do: {SAY}}}
          - log: "{{{{ vars.n }}}} {{{{ vars.count }}}}"
    """
    assert sent(scene, "1s run a") == ["1s 1", "1s two", "1s outer 2"]


def test_two_branches_keep_their_items_apart_under_one_name():
    scene = f"""
        then:
          parallel:
            - {{each: n, in: [a, b], do: [{{delay: 2s}}, {SAY}]}}
            - {{each: n, in: [x, y], do: {{parallel: [[{{delay: 3s}}, {SAY}]]}}}}
    """
    assert sent(scene, "1s run a", "2s down 0s") == ["3s a", "4s x", "5s b", "7s y"]


def test_a_call_at_the_end_of_each_lap_loses_no_item_and_leaves_none():
    call = "{run: b, with: {n: {expr: vars.n}}}"
    scenes = f"""
        - then: {{each: n, in: [1, 2], do: {call}}}
        - then: [{{let: {{n: {{expr: trigger.data.n * 2}}}}}}, {SAY}]
    """
    played = playback(scenes, "1s run a")
    assert [line.action["log"] for line in played.lines] == ["2", "4"]
    assert [run.variables for run in played.runs.values()] == [{}]


def test_each_lap_has_a_step_with_its_item():
    steps = playback("then: {each: n, in: [1, 2], do: {stop: enough}}", "1s run a").steps
    assert [(step.path, step.action) for _, step in steps] == [
        ("/then/0", {"each": "n", "in": [1, 2]}),
        ("/then/0", {"let": {"n": 1}}),
        ("/then/0/do/0", {"stop": "enough"}),
    ]


@pytest.mark.parametrize(
    ("given", "message"), [(5, "must be a list"), ([0] * (MAX_REPEAT + 1), "1,000 items")]
)
def test_what_is_no_list_or_too_long_fails_before_any_lap(given, message):
    scene = f"then: {{each: n, in: {{expr: trigger.data.all}}, do: {SAY}}}"
    [(_, step)] = playback(scene, {"at": "1s", "run": "a", "with": {"all": given}}).steps
    assert message in step.message


@pytest.mark.parametrize(
    ("then", "message"),
    [
        (f"{{each: n, in: vars.all, do: {SAY}}}", "then[0].in: write a list in brackets"),
        (f"{{each: n, in: {{expr: '1'}}, do: {SAY}}}", "must be a list, not a number"),
        (f"{{each: n, in: {[0] * (MAX_REPEAT + 1)}, do: {SAY}}}", "1,000 items"),
        (
            "{each: n, in: [a, b], do: {if: {expr: vars.n > 1}, then: {stop: x}}}",
            "must be a number",
        ),
        ("{each: n, in: [{low: 1}], do: {log: '{{ vars.n.lo }}'}}", 'Did you mean "low"?'),
        ("{each: n, in: [1], do: {let: {n: 2}}}", "is the item of an `each`"),
        (f"{{each: n, in: [1], do: {SAY}}}, {SAY}", 'then[1].log: "n" is the item of an `each`'),
        ("{each: n, in: [1], do: []}", "holds no action"),
    ],
    ids=range(8),
)
def test_a_mistake_is_refused_at_the_save(then, message):
    assert message in refusal(f"then: [{then}]")


@pytest.mark.parametrize(("items", "verdict"), [("on, off", "endless"), ("on, on", "settles")])
def test_the_detector_follows_the_items(items, verdict):
    do = "[{delay: 1s}, {device: lamp, set: {power: {expr: vars.p}}}]"
    when = "{device: lamp, attribute: power, is: off}"
    scene = data(f"{{id: a, when: {when}, then: {{each: p, in: [{items}], do: {do}}}}}")
    assert verdict_on({"devices": HOME["devices"], "scenes": [scene]}) == verdict
