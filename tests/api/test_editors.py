"""What an editor of scenes asks of the API."""

import pytest

from support.server import LAMP_OFF, LAMP_ON, ok, problem

CHECK = "/sites/home/scenes/check"
LAMP = {"device": "lamp", "attribute": "power"}
YAML = {"Content-Type": "application/yaml"}


async def test_a_document_comes_back_the_same_through_yaml(server):
    data = {
        "z": ["on", "0042", "22:30", "1.10", "a: b\nc", "", 1e30, 7, None, True],
        "a": {"ı": 0.5},
    }
    text = ok(await server.api.post("/convert", json=data))["yaml"]
    back = ok(await server.api.post("/convert", content=text, headers=YAML))
    assert (back["data"], list(back["data"]), back["lines"]["/z/1"]) == (data, ["z", "a"], 3)


async def test_what_cannot_be_converted_says_why(server):
    laughs = "a: &a [1, 1, 1, 1, 1, 1, 1, 1, 1, 1]\n" + "".join(
        f"{new}: &{new} [{', '.join([f'*{old}'] * 10)}]\n"
        for old, new in zip("abcd", "bcde", strict=True)
    )
    for text, words in (("a: 1\nb: [", "not valid YAML"), (laughs, "50,000 values")):
        [error] = ok(await server.api.post("/convert", content=text, headers=YAML))["errors"]
        assert words in error["message"]
    assert ok(await server.api.post("/convert", content="[NaN]"))["errors"]
    problem(await server.api.post("/convert", json="x" * 300_000), 413)


async def test_a_drafts_errors_can_come_inline(server):
    await server.home()
    draft = {"then": [LAMP_ON | {"device": "lmap"}]}
    inline = ok(await server.api.post(CHECK, json=draft, params={"inline_errors": True}))
    assert inline["errors"] == problem(await server.api.post(CHECK, json=draft), 400)["errors"]


async def test_a_witness_is_replayed_for_three_laps_with_their_times(server):
    await server.home({"id": "up", "when": LAMP | {"is": "off"}, "then": LAMP_ON})
    draft = {"id": "down", "when": LAMP | {"is": "on", "for": "2s"}}
    draft["then"] = [{"repeat": 5, "do": {"log": "Not a lap"}}, LAMP_OFF]
    [finding] = ok(await server.api.post(CHECK, json=draft, params={"replay": True}))["findings"]
    downs = [step for step in finding["replay"] if step["action"] == LAMP_OFF]
    assert [(step["pointer"], step["action"]) for step in downs] == [("/then/1", LAMP_OFF)] * 3
    assert downs[2]["seconds"] - downs[0]["seconds"] == 4
    assert "replay" not in ok(await server.api.post(CHECK, json=draft))["findings"][0]


async def test_a_check_spells_the_draft_as_it_would_be_saved(server):
    await server.home()
    text = "recheck: yes\nwhen: {device: room, attribute: temperature, above: 0x1F}\nthen: []"
    verdict = ok(await server.api.post(f"{CHECK}?default_id=a", content=text, headers=YAML))
    warm = {"device": "room", "attribute": "temperature", "above": 31}
    assert verdict["scene"] == {"id": "a", "recheck": True, "when": [warm], "then": []}


@pytest.mark.contract
@pytest.mark.parametrize("verb", ["run", "disable", "enable"])
async def test_only_the_version_that_was_read_is_run_or_switched(server, verb):
    scene = "/sites/home/scenes/a"
    await server.home({"id": "a", "then": LAMP_ON})
    old = (await server.api.get(scene)).headers["etag"]
    new = (await server.api.put(scene, json={"then": LAMP_OFF})).headers["etag"]
    for tag in (old, "1"):
        problem(await server.api.post(f"{scene}/{verb}", headers={"If-Match": tag}), 412)
    shown = await server.get(scene)
    assert (shown["enabled"], shown["last_run"]) == (True, None)
    ok(await server.api.post(f"{scene}/{verb}", headers={"If-Match": new}))
