"""The public Python API. What is asserted here holds in every later release."""

import json
import pickle
import pydoc
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import pytest
from typer.testing import CliRunner

import cuelight
from cuelight.cli.commands import app
from support.server import DEVICES, DOOR_OPENS, LAMP_ON

EXAMPLES = Path(__file__).parents[1] / "examples"
SITE = {"devices": DEVICES, "scenes": [{"id": "welcome", "when": DOOR_OPENS, "then": LAMP_ON}]}
STORY = SITE | {
    "start": datetime(2027, 1, 4, 10, tzinfo=UTC),
    "until": "1h",
    "state": {"door": {"open": False}},
    "steps": [{"at": "5s", "device": "door", "report": {"open": True}}],
}


def printed(*arguments):
    return CliRunner().invoke(app, [*map(str, arguments), "--json"]).stdout


def test_a_path_and_a_mapping_load_as_the_same_site(tmp_path):
    (tmp_path / "site.json").write_text(json.dumps(SITE))
    site = cuelight.load(site=SITE)
    assert site == cuelight.load(tmp_path / "site.json") == cuelight.load(f"{tmp_path}/site.json")
    assert isinstance(site, cuelight.SiteFile)
    assert (site.id, list(site.devices)) == ("home", ["door", "room", "button", "lamp"])
    assert site.scenes["welcome"]["then"] == [LAMP_ON]


def test_check_gives_what_the_command_prints_however_often_it_is_asked():
    path = EXAMPLES / "loop/site.yaml"
    findings, site = json.loads(printed("check", path))["findings"], cuelight.load(path)
    assert [each["verdict"] for each in findings] == ["endless"]
    assert cuelight.check(site=path) == cuelight.check(site) == cuelight.check(site) == findings


def test_simulate_gives_what_the_command_prints():
    path = EXAMPLES / "hall/evening.yaml"
    actions = [json.loads(line) for line in printed("simulate", path).splitlines()]
    assert cuelight.simulate(scenario=path) == cuelight.Simulation(actions, True, None)


@pytest.mark.parametrize(("expect", "passed"), [(None, None), ([], False), ([LAMP_ON], True)])
def test_passed_says_whether_the_expectation_held(expect, passed):
    played = cuelight.simulate(STORY if expect is None else STORY | {"expect": expect})
    assert played.actions == [{"time": "2027-01-04T10:00:05+00:00", "scene": "welcome"} | LAMP_ON]
    assert (played.passed, played.stopped) == (passed, None)


def test_a_story_that_never_goes_quiet_says_so_and_fails():
    flag = {"id": "flag", "virtual": True, "attributes": {"up": {"type": "boolean"}}}
    flip = {"device": "flag", "set": {"up": {"expr": "not devices.flag.up"}}}
    scene = {"id": "flip", "when": {"device": "flag", "attribute": "up"}, "then": flip}
    story = {"devices": [flag], "scenes": [scene], "state": {"flag": {"up": True}}, "expect": []}
    played = cuelight.simulate(STORY | story | {"guard": False, "steps": {"at": 1, "run": "flip"}})
    assert played.passed is False
    assert played.stopped.startswith("The story never goes quiet at 1s.")


@pytest.mark.parametrize("function", ["load", "check", "simulate"])
def test_bad_input_raises_one_error_that_names_the_place(function, tmp_path):
    call, path = getattr(cuelight, function), tmp_path / "site.yaml"
    with pytest.raises(cuelight.InvalidFileError, match=r"site\.yaml: No such file"):
        call(path)
    path.write_text("scenes:\n  - {id: a, then: {device: lamp, command: toggle}}\n")
    with pytest.raises(cuelight.InvalidFileError, match=r"site\.yaml:2: ") as caught:
        call(path)
    error = caught.value.errors[-1]
    assert (caught.value.path, error["pointer"], error["line"]) == (
        path,
        "/scenes/0/then/device",
        2,
    )
    assert "lamp" in error["message"]
    with pytest.raises(cuelight.InvalidFileError, match="not plain data: it holds a set"):
        call({"scenes": {1}})


def test_an_error_can_come_back_from_another_process():
    with pytest.raises(cuelight.InvalidFileError) as caught:
        cuelight.load({"scenes": [{"id": "a"}]})
    error = pickle.loads(pickle.dumps(caught.value))
    assert str(error) == "<mapping>.json: scenes[0].then: this key is required."
    assert (error.path, error.errors) == (caught.value.path, caught.value.errors)


def test_use_may_be_a_path_and_an_impossible_one_is_an_invalid_file():
    story = {"start": "2027-01-04T10:00", "until": "1h", "expect": []}
    assert cuelight.simulate(story | {"use": EXAMPLES / "hall/site.yaml"}).passed
    with pytest.raises(cuelight.InvalidFileError, match="no file has such a name"):
        cuelight.simulate(story | {"use": "a\0b"})


def test_help_shows_every_public_name():
    shown = pydoc.plain(pydoc.render_doc(cuelight))
    assert [name for name in cuelight.__all__ if f"{name}(" not in shown] == []


def test_importing_the_package_imports_no_engine():
    code = "import sys, cuelight; print([m for m in sys.modules if m.startswith('cuelight.')])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
    assert not hasattr(cuelight, "analyse")
