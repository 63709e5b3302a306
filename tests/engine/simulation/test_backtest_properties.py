"""Backtests of seeded random sites, set against what those sites really did."""

import os
import random

import pytest

from cuelight.engine.model.durations import read_duration
from cuelight.engine.simulation.backtests.differences import differences
from cuelight.engine.simulation.backtests.excerpts import scenario_of
from cuelight.engine.simulation.expectations import compare
from cuelight.engine.simulation.player import play
from cuelight.engine.simulation.stories import read_story
from cuelight.engine.site import inputs
from support.crashes import stories
from support.engine import HOME, data
from support.lives import Life, starts_in

SEEDS = range(*map(int, os.environ.get("CUELIGHT_TEST_SEEDS", "0-12").split("-")))
# It has timers of its own, but no other scene can tell that it is there.
ONLOOKER = data("""
    id: z
    when: [{every: 70s}, {device: door, attribute: open, is: true, for: 20s}]
    then: [{delay: 11s}, {log: seen}]
""")
SENSORS = ("probe", "door", "button", "meter")


def happen(life, dice):
    """Anything but an edit."""
    match dice.randrange(14):
        case 0:
            life.apply(inputs.PostEvent("go", {}))
        case 1:
            life.apply(inputs.RunByHand(dice.choice(stories.SCENE_IDS)))
        case 2:
            life.apply(inputs.Switch(dice.choice("ab"), dice.random() < 0.6))
        case 3:
            life.apply(inputs.SendByHand(dice.choice(("lamp", "fan")), "toggle", {}))
        case 4:
            waiting = [run.number for run in life.site.open_runs.values() if run.strands()]
            if waiting:
                life.apply(inputs.Cancel(dice.choice(waiting)))
        case 5:
            # The server is down, and then reads what has waited before it fires a timer.
            life.now += read_duration(dice.choice(("20s", "4m", "26h")))
        case 6:
            life.apply(inputs.ServerStart())
    for device, values in stories.reports(dice):
        life.report(device, **values)
    life.wait(dice.choice(("0s", "1s", "20s", "1m", "4m")))


def lived(seed):
    """Odd seeds have their snapshot in the middle, after edits, with runs and commands open."""
    dice = random.Random(seed)
    life = Life(stories.site(dice), dice)
    for _ in range(15 if seed % 2 else 0):
        if dice.random() < 0.2:
            life.save(stories.scene(dice, dice.choice(stories.SCENE_IDS)))
        happen(life, dice)
    life.take_snapshot()
    for _ in range(30):
        happen(life, dice)
    life.wait("2s")
    return life


@pytest.mark.parametrize("seed", SEEDS)
def test_a_backtest_of_the_unchanged_scenes_reproduces_the_recorded_runs(seed):
    life = lived(seed)
    really = life.runs(life.since + 1)
    assert really
    scenes = [each.as_data() for each in life.site.definition.scenes.values() if not each.shadow]
    # A draft that is just the saved scene is not played again, so these have new names.
    for renamed in (scenes, scenes[seed % 4 :: 4]):
        backtest = life.backtest(ONLOOKER, *(each | {"name": "Again"} for each in renamed))
        assert starts_in(backtest, backtest.before) == really
        assert [each for each in starts_in(backtest, backtest.after) if each[1] != "z"] == really
    assert backtest.original.site.values == life.site.values


def sense(life, dice):
    """Only sensors speak by themselves, so that the story does not depend on the scenes."""
    for _ in range(60):
        life.wait(dice.choice((1.001, 20.003, 61.007, 240.011)))
        device, values = stories.reports(dice)[0]
        if device in SENSORS:
            life.report(device, **values)
        elif "online" in values:
            life.apply(inputs.PostEvent("go", {}))
    life.wait("1s")


def pair_of_lives(seed):
    """One goes on with its scenes, and the other saves a draft. Both hear the same sensors."""
    dice = random.Random(seed)
    document, draft = stories.site(dice), stories.scene(dice, dice.choice("abcde"))
    draft, lives = draft | {"shadow": False}, []
    for scenes in ((), (draft,)):
        life = Life(document)
        for name in ("lamp", "fan", "valve", "pump-1", "pump-2"):
            life.report(name, power="off")
        life.wait("0s")
        life.take_snapshot()
        life.save(*scenes)
        sense(life, random.Random(seed))
        lives.append(life)
    return *lives, draft


@pytest.mark.parametrize("seed", SEEDS)
def test_a_backtest_of_a_draft_foretells_the_site_that_had_saved_it(seed):
    kept, edited, draft = pair_of_lives(seed)
    backtest = kept.backtest(draft)
    assert starts_in(backtest, backtest.after) == edited.runs(kept.since + 1)


def test_nearly_every_change_has_a_scenario_and_each_passes():
    scenarios = []
    for seed in SEEDS[:8]:
        life, _, draft = pair_of_lives(seed)
        backtest = life.backtest(draft, is_transcribed=True)
        found = differences(*map(backtest.starts_in, (backtest.before, backtest.after)))
        cut = backtest.trial, backtest.after.transcript, lambda: None
        scenarios += [scenario_of(each, *cut) for each in found[:: len(found) // 4 + 1]]
    for story in map(read_story, filter(None, scenarios)):
        assert all(row.matches for row in compare(story.expected, play(story).lines))
    assert scenarios.count(None) < len(scenarios) / 10


@pytest.mark.parametrize("held", [{"is": False, "for": "4m"}, {"unchanged_for": "4m"}])
def test_a_run_whose_hold_began_with_the_history_has_a_scenario(held):
    life = Life({"devices": HOME["devices"]})
    life.wait("5m")
    test = {"device": "flags", "attribute": "away"} | held
    backtest = life.backtest({"id": "a", "when": test, "then": {"log": "!"}}, is_transcribed=True)
    [found] = differences(*map(backtest.starts_in, (backtest.before, backtest.after)))
    assert scenario_of(found, backtest.trial, backtest.after.transcript, lambda: None)
