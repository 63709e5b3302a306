"""`{start: true}` in the core."""

import pytest

from cuelight.engine.site import inputs
from support.engine import HOME, data, fired, refusal, sent
from support.lives import Life, starts_in
from support.loops import analysed, laps

START = {"start": True}
HELLO = {"id": "a", "when": START, "then": {"log": "hello"}}


@pytest.mark.parametrize(
    ("steps", "times"),
    [
        ([], ""),
        (["1m down 30s", "5m down 0s"], "1m30s 5m"),
        (["1m down 5m", "2m down 1m"], "6m"),
        (["1m disable a", "2m down 1m", "4m enable a"], ""),
    ],
)
def test_it_fires_when_the_server_is_back(steps, times):
    assert fired(START, *steps) == times


def test_it_follows_the_overdue_timers_and_asks_its_if():
    away = {"device": "flags", "attribute": "away", "is": True}
    leave = {"id": "b", "then": [{"delay": "1m"}, {"device": "flags", "set": {"away": True}}]}
    lines = sent([HELLO | {"if": away}, leave], "1s down 1s", "1m run b", "90s down 1m")
    assert lines == ["2m30s flags: set away = true", "2m30s hello"]


def test_it_starts_each_member_of_a_fleet():
    devices = [HOME["devices"][2] | {"id": name, "tags": "doors"} for name in "xy"]
    scene = HELLO | {"for_each": {"tag": "doors"}, "then": {"log": "{{ trigger.device }}"}}
    assert sent(scene, "1m down 0s", devices=devices) == ["1m x", "1m y"]


def test_a_backtest_plays_the_starts_that_were_recorded():
    life = Life({"devices": HOME["devices"], "scenes": [HELLO]})
    life.wait("1m")
    life.apply(inputs.ServerStart())
    backtest = life.backtest(HELLO | {"id": "b"})
    starts = starts_in(backtest, backtest.after)
    assert [(at, name) for at, name, *_ in starts] == [(life.now, "a"), (life.now, "b")]
    assert list(backtest.doubts.notes(set())) == []
    [note] = Life({"devices": HOME["devices"]}).backtest(HELLO).doubts.notes(set())
    assert note.kind == "unrecorded"


def test_a_loop_that_only_a_start_sets_off_is_found():
    scene = HELLO | {"then": data("[{delay: 1s}, {run: a}]")}
    [finding] = analysed({"devices": HOME["devices"], "scenes": [scene]}).findings()
    assert (finding.verdict, finding.witness["steps"]) == ("endless", [{"at": "1s", "down": "0s"}])
    assert laps(finding) >= 10


def test_it_is_true_and_stands_under_when():
    assert "when[0].start: write `start: true`" in refusal({"when": {"start": False}, "then": []})
    assert "Put it under `when`" in refusal({"then": {"wait": START}})
