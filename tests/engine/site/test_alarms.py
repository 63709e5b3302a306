"""A blocked start is tried again without help from any later report."""

import pytest

from support.engine import playback, sent

COLD = {"device": "room", "attribute": "temperature", "below": 5}
RECHECKED = {"recheck": True, "then": {"log": "start"}}


def test_a_recheck_after_downtime_leaves_the_trigger_ready_for_its_next_window():
    scene = RECHECKED | {"when": {"all": [{"after": "10:10", "before": "11:00"}, COLD]}}
    steps = ["1m room temperature=3", "15m room temperature=9", "20m room temperature=3"]
    lines = sent(scene | {"cooldown": "30m"}, *steps, "30m down 1h", until="26h")
    assert lines == ["10m start", "1d10m start"]


@pytest.mark.parametrize("report", ["level=3", "level=3 snapshot"])
def test_a_block_that_lifts_while_the_trigger_is_unknown_is_noticed_on_its_return(report):
    scene = RECHECKED | {"when": {"device": "probe", "attribute": "level", "above": 1}, "if": COLD}
    steps = ["1m room temperature=9", "2m probe level=3", "20m room temperature=3"]
    assert sent(scene, *steps, f"21m probe {report}") == ["21m start"]


def test_a_gate_that_reads_now_opens_by_the_clock():
    door_opens = {"device": "door", "attribute": "open", "is": True}
    scene = RECHECKED | {"when": door_opens, "if": {"expr": "now.hour >= 12"}}
    assert sent(scene, "90s door open=true") == ["2h start"]


def test_a_restart_tries_no_start_again():
    scene = RECHECKED | {"when": COLD, "if": {"expr": "now.second >= 30 or now.minute >= 5"}}
    steps = ["10s room temperature=3", "20s down 5s", "40s door open=true"]
    assert sent(scene, *steps) == ["5m start"]


def test_the_skipped_run_keeps_the_value_that_fired_it():
    scene = RECHECKED | {"when": COLD, "if": {"after": "10:10"}}
    runs = playback(scene, "1m room temperature=3", "2m room temperature=1").runs.values()
    assert [(run.status, run.trigger.value) for run in runs] == [("skipped", 3), ("succeeded", 1)]
