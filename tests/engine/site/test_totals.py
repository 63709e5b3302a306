from random import Random

import pytest

from cuelight.engine.language.scenes import Scene
from cuelight.engine.site import inputs
from cuelight.engine.validation.plans import edit_of_document, make_plan
from cuelight.runtime.access.policy.grants import Footprint
from support.engine import data, fired, refusal, sent
from support.lives import Life, starts_in
from support.loops import analysed

ATTRIBUTES = data("""
    watts: {type: number, writable: true}
    mode: {type: enum, values: [eco, full]}
    hot: {type: boolean}
""")
HEATERS = [{"id": f"h{n}", "tags": ["heat"], "attributes": ATTRIBUTES} for n in range(3)]
ALL = " ".join(f"{{{{ {f}(tags.heat.watts) ?? -1 }}}}" for f in ("sum", "min", "max", "count"))
OVER = {"expr": 'sum(tags["heat"].watts) > 10'}


def told(text, *steps):
    return sent({"then": {"log": text}}, *steps, "1h run a", devices=HEATERS)[0][3:]


def test_totals_go_by_the_known_values_through_reports_gaps_and_restarts():
    dice, held, steps, expected = Random(1), {}, [], []
    for second in range(0, 240, 4):
        name, tenths = dice.choice(["h0", "h1", "h2"]), dice.choice([1, 2, 2, -7, None, None])
        held[name] = tenths
        steps += [{"at": second, "device": name, "report": {"watts": tenths and tenths / 10}}]
        steps += [f"{second + 1}s down 1s"] * (second % 40 == 0) + [f"{second + 3}s run a"]
        known = [each for each in held.values() if each]
        expected.append([*(f(known) / 10 if known else -1 for f in (sum, min, max)), len(known)])
    lines = sent({"then": {"log": ALL}}, *steps, devices=HEATERS)
    assert [list(map(float, line.split()[1:])) for line in lines] == expected


@pytest.mark.parametrize(
    ("total", "text"),
    [
        ("mean(tags.heat.watts)", "2.5"),
        ("count(tags.heat)", "3"),
        ("count(tags.heat.hot)", "1"),
        ("count(tags.heat.mode != 'eco')", "1"),
        ("max(count(tags.heat.watts >= 4), 0)", "1"),
    ],
)
def test_a_total_is_worked_out(total, text):
    steps = "1s h0 watts=1 hot=true mode=eco", "2s h1 watts=4 hot=false mode=full"
    assert told(f"{{{{ {total} }}}}", *steps) == text


def test_a_trigger_follows_it_and_its_hold_outlasts_a_gap():
    steps = "1s h0 watts=6", "2s h1 watts=6", "3s h1 watts=7", "4s h0 watts=1", "5s h2 watts=3"
    assert fired(OVER, *steps, devices=HEATERS) == "2s 5s"
    steps = "1s h0 watts=11", "2s h0 watts=null", "3s h0 watts=12"
    assert fired(OVER | {"for": "1m"}, *steps, devices=HEATERS) == "1m1s"


@pytest.mark.parametrize("is_shadow", [False, True])
def test_an_action_reads_the_virtual_values_that_were_just_set(is_shadow):
    then = [{"tag": "heat", "set": {"watts": 2}}, {"device": "h1", "set": {"watts": 5}}]
    scene = {"id": "a", "shadow": is_shadow, "then": [*then, {"log": ALL}]}
    life = Life({"devices": [each | {"virtual": True} for each in HEATERS], "scenes": [scene]})
    for _ in range(2):
        assert life.site.apply(inputs.RunByHand("a"), life.now).steps[-1].action["log"] == "9 2 5 3"


def test_a_device_that_leaves_the_tag_is_no_longer_counted():
    life = Life({"devices": HEATERS, "scenes": [{"id": "a", "then": {"log": ALL}}]})
    for number in range(3):
        life.report(f"h{number}", watts=number)
    edit = edit_of_document({"devices": [HEATERS[2] | {"tags": []}]})
    life.apply(inputs.Save(make_plan(life.site.definition, edit)))
    assert life.site.apply(inputs.RunByHand("a"), life.now).steps[0].action["log"] == "1 0 1 2"


def test_a_backtest_and_a_grant_see_the_tag_of_a_total_in_an_action():
    life = Life({"devices": HEATERS})
    life.wait("1s")
    life.report("h1", watts=4)
    life.wait("90s")
    draft = {"id": "a", "when": {"every": "1m"}, "then": {"log": ALL}}
    backtest = life.backtest(draft)
    assert starts_in(backtest, backtest.after)[0][3][0][1] == {"log": "4 4 4 1"}
    assert Footprint.of(Scene.model_validate(draft)).tags == {"heat"}


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("tags.heat.watts > 1", "expected sum(tags"),
        ("sum(tags.heat) > 1", "expected sum(tags"),
        ("sum(tags.heat.wats) > 1", 'Did you mean "watts"?'),
        ("sum(tags.heat.hot) > 1", "must be a number"),
        ("count(tags.heat.mode) > 1", "say which value"),
        ("count(tags.heat.mode == 'ecco') > 1", 'Did you mean "eco"?'),
        ("count(tags.heat.watts > devices.h0.watts) > 1", "a written value"),
    ],
)
def test_a_wrong_total_is_refused(expression, message):
    assert message in refusal({"if": {"expr": expression}, "then": []}, devices=HEATERS)


def test_a_loop_through_a_total_is_never_called_safe():
    scenes = [
        {"id": "a", "when": OVER, "then": {"device": "h0", "set": {"watts": 0}}},
        {"id": "b", "when": {"not": OVER}, "then": {"device": "h0", "set": {"watts": 20}}},
    ]
    [finding] = analysed({"devices": HEATERS, "scenes": scenes}).findings()
    assert (finding.verdict, "total over a tag" in finding.message) == ("possible", True)
