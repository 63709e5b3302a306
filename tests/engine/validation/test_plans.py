import json

import pytest

from cuelight.engine.validation.plans import Edit, InUseError, edit_of_document, make_plan
from support.engine import data, definition, faults

SITE = """
    products:
      - {id: plug, tags: plugs, attributes: {on: {type: boolean, writable: true}}}
    devices:
      - {id: kettle, product: plug, tags: kitchen, attributes: {watts: {type: number}}}
    scenes:
      - {id: boil, then: {device: kettle, set: {on: yes}}}
      - {id: wake, when: {device: kettle, attribute: watts, above: "5", for: 90}, then: {run: boil}}
"""
FAULTY = """\
    colour: red
    site: {timezone: Europe/Istambul}
    devices:
      - {id: lamp, attributes: {on: {type: boolean}}}
      - {id: broken, attributes: {x: {type: float}}}
    scenes:
      - id: one
        cooldown: soon
        when: {device: lmap, attribute: on}
        then:
          - {delay: "05:00"}
          - device: lamp
            set: {on: true}
          - {device: broken, set: {x: 1}}
      - {id: one, then: {run: two}}
"""


def test_every_fault_is_named_once_with_its_line_and_pointer():
    assert [(fault.line, fault.pointer) for fault in faults(FAULTY)] == [
        (1, "/colour"),
        (2, "/site/timezone"),
        (5, "/devices/1/attributes/x/type"),
        (8, "/scenes/0/cooldown"),
        (9, "/scenes/0/when/device"),
        (11, "/scenes/0/then/0/delay"),
        (13, "/scenes/0/then/1/set/on"),
        (15, "/scenes/1/id"),
        (15, "/scenes/1/then/run"),
    ]


def test_json_has_the_same_pointers():
    as_json = faults(json.dumps(data(FAULTY)), is_json=True)
    assert {fault.pointer for fault in as_json} == {fault.pointer for fault in faults(FAULTY)}


def test_a_pointer_escapes_its_keys():
    assert [fault.pointer for fault in faults("a/b~c: 1")] == ["/a~1b~0c"]


def test_a_site_may_be_left_out():
    settings = definition(SITE).settings
    assert (settings.id, settings.zone.key) == ("home", "UTC")


def test_the_canonical_form_has_lists_and_typed_values():
    assert [scene.as_data() for scene in definition(SITE).scenes.values()] == [
        {"id": "boil", "then": [{"device": "kettle", "set": {"on": True}}]},
        {
            "id": "wake",
            "when": [{"device": "kettle", "attribute": "watts", "above": 5, "for": "1m30s"}],
            "then": [{"run": "boil"}],
        },
    ]


def test_a_device_has_its_products_keys_under_its_own():
    kettle = definition(SITE).devices["kettle"]
    assert (list(kettle.attributes), kettle.tags) == (["on", "watts"], ("plugs", "kitchen"))


def test_saving_what_a_reply_carried_changes_nothing():
    site = definition(SITE)
    reply = site.scenes["wake"].as_data() | {"version": 3, "status": "active", "findings": []}
    assert make_plan(site, edit_of_document({"scenes": reply})).revisions(site) == []


def test_pruning_removes_what_a_file_does_not_give():
    site = definition(SITE)
    plan = make_plan(site, edit_of_document({"products": {"id": "plug"}}, prune=True))
    changes = [f"{each.verb} {each.id}" for each in plan.revisions(site)]
    assert changes == ["update plug", "delete kettle", "delete boil", "delete wake"]


@pytest.mark.parametrize(
    ("edit", "broken"),
    [
        (Edit(removals={"scenes": ["boil"]}), ["wake"]),
        (Edit(removals={"devices": ["kettle"]}), ["boil", "wake"]),
        (Edit(removals={"products": ["plug"]}), ["kettle"]),
        (
            edit_of_document(data("products: {id: plug, attributes: {on: {type: boolean}}}")),
            ["boil"],
        ),
    ],
)
def test_an_edit_may_not_break_what_it_does_not_mention(edit, broken):
    site = definition(SITE)
    with pytest.raises(InUseError) as caught:
        make_plan(site, edit)
    assert caught.value.scenes + caught.value.devices == broken
    assert site.parts() == definition(SITE).parts()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("format: 2", "reads format 1"),
        ("scene: []", 'Did you mean "scenes"?'),
        ("site: {timezone: Europe/Istambul}", 'Did you mean "Europe/Istanbul"?'),
        ("site: {latitude: 91, longitude: 0}", "outside -90 to 90"),
        ("site: {latitude: 1}", "give both"),
        ("devices: {id: a, product: plug}", 'no product "plug"'),
        ("devices: {id: a, virtual: true, offline_after: 1m}", "never offline"),
        ("devices: {id: a, attributes: {online: {type: number}}}", "built in"),
        ("devices: {id: a, attributes: {x: {type: enum}}}", "needs its `values`"),
        ("devices: {id: a, attributes: {x: {type: number, min: 2, max: 1}}}", "above `max`"),
        ("devices: {id: a, attributes: {x: {type: number, initial: 1}}}", "only a virtual"),
        ("devices: {id: a, commands: {go: {sets: {x: 1}}}}", 'no attribute "x"'),
        ("devices: {id: a, commands: {go: {sets: {online: {param: p}}}}}", 'no parameter "p"'),
    ],
)
def test_a_faulty_site_or_device_is_refused(text, message):
    [fault] = faults(text)
    assert message in fault.message


BERLIN = {"timezone": "Europe/Berlin", "latitude": 52.5, "longitude": 13.4}
HOUSE = {"id": "home", "name": "House", "country": "DE", "holidays": ["12-24"]} | BERLIN
LISBON = {"latitude": 38.7, "longitude": -9.1}


@pytest.mark.parametrize(
    ("stored", "given", "prune", "after"),
    [
        (HOUSE, {"id": "home"}, False, HOUSE),
        (HOUSE, {"name": "Flat"}, False, HOUSE | {"name": "Flat"}),
        (HOUSE, {"name": None, "country": None, "holidays": None}, False, {"id": "home"} | BERLIN),
        (HOUSE, {"id": "home"}, True, {"id": "home"}),
        (HOUSE, LISBON, False, HOUSE | LISBON | {"timezone": "Europe/Lisbon"}),
        (HOUSE | {"timezone": "UTC"}, LISBON, False, HOUSE | LISBON | {"timezone": "UTC"}),
        ({"timezone": "UTC"}, {"timezone": None}, False, {"id": "home"}),
    ],
)
def test_a_document_keeps_the_settings_that_it_lacks(stored, given, prune, after):
    site = definition({"site": stored})
    site.adopt(make_plan(site, edit_of_document({"site": given}, prune=prune)))
    assert site.settings.as_data() == after
