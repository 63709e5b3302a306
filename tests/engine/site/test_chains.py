import pytest

from cuelight.engine.model.limits import MAX_CHAIN_STEPS
from support.engine import playback, sent

COUNT = """{device: flags, set: {count: {expr: 'devices["flags"].count + 1'}}}"""


@pytest.mark.parametrize(
    "scene",
    [
        f"{{when: {{device: flags, attribute: count}}, then: {COUNT}}}",
        "{when: {device: lamp, attribute: power}, then: {device: lamp, command: toggle}}",
    ],
)
def test_a_loop_through_a_device_is_stopped_at_the_limit(scene):
    result = playback(scene, "1s run a", state={"lamp": {"power": "on"}}, guard=False)
    assert len(result.lines) == MAX_CHAIN_STEPS
    assert "10,000 steps" in result.stopped[1]


@pytest.mark.parametrize("then", ["{run: a}", "[{run: a}, {log: x}]", "[{delay: 0}, {run: a}]"])
def test_a_scene_that_runs_itself_fails_and_still_cleans_up(then):
    result = playback(f"{{then: {then}, finally: {{log: closed}}}}", "1s run a", guard=False)
    assert [run.code for run in result.runs.values()] == ["chain_too_long"]
    assert [line.action for line in result.lines] == [{"log": "closed"}]


def test_the_count_starts_again_when_time_passes():
    scene = "then: {repeat: 11, do: [{repeat: 1000, do: {log: x}}, {delay: 1ms}]}"
    assert len(sent(scene, "0s run a")) == 11_000
