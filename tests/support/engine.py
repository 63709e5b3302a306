"""Inline scenarios, played by the real core.

    sent("when: {event: go}\\nthen: {log: hello}", "5s event go") == ["5s hello"]

A scene, or a list of them, is YAML text or plain data. A step is a mapping, as data or as YAML, or
one of these short forms: `10s room temperature=31 humidity=40`, `1m down 30s`, `1m run a`.
Other keywords are the scenario's own keys, and replace those of HOME.
"""

from textwrap import dedent

import pytest

from cuelight.engine.model.durations import show_duration
from cuelight.engine.model.faults import InvalidError
from cuelight.engine.model.words import describe_action
from cuelight.engine.simulation.player import play
from cuelight.engine.simulation.stories import read_story
from cuelight.engine.validation.definitions import Definition
from cuelight.engine.validation.plans import plan_new_site
from cuelight.engine.validation.sources import read_source

_VERBS = ("event", "run", "enable", "disable", "down")


def data(given):
    """YAML text as data. Anything else is data already."""
    if not isinstance(given, str):
        return given
    return read_source(dedent(given).encode(), is_json=False).data


HOME = data("""
    start: 2027-01-04T10:00:00Z
    until: 1d
    devices:
      - id: room
        attributes: {temperature: {type: number}, humidity: {type: number}, note: {type: string}}
      - {id: probe, attributes: {level: {type: number, stale_after: 10m}}}
      - {id: door, attributes: {open: {type: boolean}}}
      - {id: meter, offline_after: 1h, attributes: {watts: {type: number}}}
      - {id: button, attributes: {press: {type: enum, values: [single, double], momentary: true}}}
      - id: lamp
        attributes:
          power: {type: enum, values: [on, off], writable: true}
          level: {type: number, min: 0, max: 100, writable: true}
        commands:
          toggle: {toggles: power}
          dim: {params: {to: {type: number}}, sets: {level: {param: to}}}
          blink: {}
      - id: flags
        virtual: true
        attributes: {away: {type: boolean, initial: false}, count: {type: number, initial: 0}}
""")


def step(given):
    if not isinstance(given, str) or given.startswith("{"):
        return data(given)
    at, subject, *words = given.split()
    values = data("{" + ", ".join(w.replace("=", ": ", 1) for w in words if "=" in w) + "}")
    if subject not in _VERBS:
        return {"at": at, "device": subject, "report": values, "snapshot": "snapshot" in words}
    key = "data" if subject == "event" else "with"
    return {"at": at, subject: words[0]} | ({key: values} if values else {})


def _named(scenes):
    """Scenes without an id are a, b, c and so on."""
    scenes = data(scenes)
    listed = scenes if isinstance(scenes, list) else [scenes]
    return [{"id": chr(ord("a") + index)} | scene for index, scene in enumerate(listed)]


def story(scenes, *steps, **keys):
    given = {key: data(value) for key, value in keys.items()}
    raw = HOME | {"scenes": _named(scenes), "steps": list(map(step, steps))} | given
    return read_story(raw, read_used=pytest.fail)


def playback(scenes, *steps, **keys):
    return play(story(scenes, *steps, **keys))


def sent(scenes, *steps, **keys):
    """Each line as `2m10s lamp: set power = on`, or for a log, `2m10s its text`."""
    told = story(scenes, *steps, **keys)
    result = play(told)
    assert result.stopped is None
    return [
        f"{show_duration(line.at - told.start)} "
        + (line.action["log"] if "log" in line.action else describe_action(line.action))
        for line in result.lines
    ]


def fired(when, *steps, **keys):
    """The times at which a scene with this trigger starts, as `10s 2m`."""
    lines = sent({"when": data(when), "then": {"log": "fired"}}, *steps, **keys)
    return " ".join(line.split()[0] for line in lines)


def truth(condition, *steps, at="1s", **keys):
    """What the condition is at that time: True, False, or None for unknown."""
    condition = data(condition)
    negated = {"if": {"not": condition}, "then": {"log": "false"}}
    scene = {"then": {"if": condition, "then": {"log": "true"}, "else": negated}}
    lines = sent(scene, *steps, {"at": at, "run": "a"}, **keys)
    return lines[0].endswith("true") if lines else None


def definition(document):
    return Definition.of(plan_new_site(data(document)))


def faults(text, *, is_json=False):
    """Those of a site file, with their lines and their pointers as it was written."""
    try:
        source = read_source(dedent(text).encode(), is_json=is_json)
        with source.placing_faults():
            plan_new_site(source.data)
    except InvalidError as error:
        return error.faults
    return []


def refusal(scenes, *steps, **keys):
    """Why a scenario is refused, a fault a line."""
    with pytest.raises(InvalidError) as caught:
        story(scenes, *steps, **keys)
    return str(caught.value)
