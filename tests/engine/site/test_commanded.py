import pytest

from cuelight.engine.site import inputs
from cuelight.engine.validation.plans import plan_new_site
from support.engine import HOME, data, refusal, sent
from support.lives import Life
from support.loops import analysed

UP = "{device: lamp, set: {level: {expr: commanded(devices.lamp.level) + 5}}}"
CLICK = f"{{id: a, when: {{device: button, attribute: press}}, then: {UP}}}"
ASK = "{id: ask, then: {log: '{{ commanded(devices.lamp.level) }}'}}"
DIMMER = "{id: lamp, attributes: {level: {type: number, min: 0, max: 254, writable: true}}}"
LAGGING = {"obey": False, "state": {"lamp": {"level": 10}}}


def levels(*steps, **keys):
    lines = sent(f"[{CLICK}, {ASK}]", *steps, **LAGGING | keys)
    return [int(line.split()[-1]) for line in lines]


def click(at):
    return f"{at} button press=single"


def test_thirty_clicks_add_up_while_the_lamp_lags_and_the_server_restarts():
    steps = {200 * n: click(f"{200 * n}ms") for n in range(1, 31)}
    steps |= {ms: f"{ms}ms lamp level={10 + 5 * n}" for n in range(1, 31) if (ms := 600 * n + 9)}
    steps[3050] = "3050ms down 50ms"
    devices = [data(DIMMER), *(each for each in HOME["devices"] if each["id"] == "button")]
    in_order = (steps[at] for at in sorted(steps))
    assert levels(*in_order, "1h run ask", devices=devices) == [*range(15, 161, 5), 160]


@pytest.mark.parametrize(
    ("reports", "at", "value"),
    [
        (["3s lamp level=70"], "4s", 70),
        (["3s lamp level=70", "4s lamp level=15"], "5s", 15),
        (["3s lamp level=10"], "4s", 20),
        (["3s lamp level=10"], "1m", 10),
        (["3s lamp level=17"], "4s", 20),
        (["3s lamp level=17"], "1m", 17),
        (["3s lamp level=5 snapshot"], "4s", 20),
        (["3s lamp level=19.5"], "1h", 20),
        ([], "1h", 20),
    ],
)
def test_it_gives_way_to_a_hand_at_once_and_to_any_report_in_the_end(reports, at, value):
    assert levels(click("1s"), click("2s"), *reports, f"{at} run ask") == [15, 20, value]


def test_a_command_that_is_kept_counts_until_it_expires():
    steps = "0s lamp online=false", click("1s"), click("5m"), "11m run ask", "16m run ask"
    assert levels(*steps)[-2:] == [20, 10]


def home():
    life = Life({"devices": HOME["devices"], "scenes": data(f"[{CLICK}, {ASK}]")})
    life.report("lamp", level=10)
    return life


def asked(life):
    return life.site.apply(inputs.RunByHand("ask"), life.now).steps[0].action["log"]


def test_a_failed_command_gives_way_to_the_one_before_it():
    life = home()
    for level in (30, 40, 50):
        life.apply(inputs.SendByHand("lamp", "dim", {"to": level}))
    first, second, third = life.site.pending_commands
    seen = [asked(life)]
    for command in (third, first, second):
        life.apply(inputs.Result(command, ok=False))
        seen.append(asked(life))
    assert seen == ["50", "40", "40", "10"]


def test_it_outlasts_an_edit_and_is_noted_only_while_a_scene_asks():
    life = home()
    life.report("button", press="single")
    life.save(data(CLICK) | {"name": "Up"}, data(ASK) | {"name": "Ask"})
    assert asked(life) == "15"
    life.wait("1s")
    life.save({"id": "a", "then": []}, {"id": "ask", "then": []})
    life.apply(inputs.SendByHand("lamp", "dim", {"to": 1}))
    assert not life.site.device("lamp").told


def test_a_report_is_believed_after_the_clock_was_put_back():
    life = home()
    life.wait("9d")
    life.report("button", press="single")
    life.apply(inputs.Result(*life.site.pending_commands, ok=True))
    life.now -= (step := 8 * 86_400_000)
    life.apply(inputs.Rewind(step))
    life.now += 1_000
    life.report("lamp", level=10)
    assert asked(life) == "10"


def test_toggles_and_a_fleets_members_are_followed():
    toggle, tell = {"device": "this", "command": "toggle"}, {"log": "{{ commanded(this.power) }}"}
    lamp = next(each for each in HOME["devices"] if each["id"] == "lamp") | {"tags": ["all"]}
    scene = {"for_each": {"tag": "all"}, "then": [toggle, tell, toggle, tell]}
    lines = sent(scene, "1s run a", devices=[lamp], obey=False, state={"lamp": {"power": "on"}})
    assert lines[1::2] == ["1s off", "1s on"]


def test_a_shadow_run_alone_sees_what_it_would_have_commanded():
    life = home()
    life.save(data(f"{{id: a, shadow: true, then: [{UP}, {UP}]}}"))
    run = life.site.apply(inputs.RunByHand("a"), life.now)
    assert [step.action["set"]["level"] for step in run.steps] == [15, 20]
    assert asked(life) == "10"


def test_a_replaced_run_takes_its_step_back():
    scene = f"{{then: [{UP}, {{delay: 1m}}], finally: {UP.replace('+', '-')}}}"
    assert sent(scene, "1s run a", "2s run a", **LAGGING)[-1].endswith("level = 10")


@pytest.mark.parametrize(
    ("scene", "message"),
    [
        ("when: {expr: commanded(devices.lamp.level) > 1}", "is not followed"),
        ("if: {expr: commanded(devices.lamp.level) > 1, for: 1m}", "is not followed"),
        ("if: {expr: commanded(trigger.value) > 1}", "takes one attribute"),
        ("if: {expr: commanded(1) > 1}", "takes one attribute"),
        ("if: {expr: commanded(devices.lamp.power) > 1}", "must be a number"),
    ],
)
def test_a_wrong_use_is_refused(scene, message):
    assert message in refusal(f"{{{scene}, then: []}}")


@pytest.mark.parametrize(
    ("order", "is_noticed"),
    [
        ("device: lamp, set: {level: {expr: devices.lamp.level + 5}}", True),
        ("device: lamp, command: dim, with: {to: {expr: devices.lamp.level / 2}}", True),
        ("device: lamp, set: {level: {expr: devices.probe.level + 5}}", False),
        ("device: flags, set: {count: {expr: devices.flags.count + 1}}", False),
        (UP[1:-1], False),
    ],
)
def test_building_on_the_report_of_what_is_set_gets_a_notice(order, is_noticed):
    document = {"devices": HOME["devices"], "scenes": [data(f"{{id: a, then: {{{order}}}}}")]}
    life = Life({})
    found = [each.message for each in life.site.findings(plan_new_site(document), life.now)]
    assert len(found) == is_noticed
    assert all(each.endswith("Write commanded(devices.lamp.level).") for each in found)


def test_a_loop_that_depends_on_it_is_never_called_safe():
    then = "[{device: lamp, set: {power: off}}, {if: {expr: '%s'}, then: %s}]" % (  # noqa: UP031
        'commanded(devices.lamp.power) == "off"',
        "{device: lamp, set: {power: on}}",
    )
    scene = data(f"{{id: a, when: {{device: lamp, attribute: power, is: on}}, then: {then}}}")
    [finding] = analysed({"devices": HOME["devices"], "scenes": [scene]}).findings()
    assert (finding.verdict, "last commanded" in finding.message) == ("possible", True)
