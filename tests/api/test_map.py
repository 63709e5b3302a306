import pytest

from cuelight.runtime.editing import maps
from support.server import DOOR_OPENS, LAMP_OFF, LAMP_ON, POWER, ok, problem

MAP, SCENES = "/sites/home/map", "/sites/home/scenes"
LAMP = {"device": "lamp", "attribute": "power"}
UP = {"id": "up", "when": LAMP | {"is": "off"}, "then": LAMP_ON}
DOWN = {"id": "down", "name": "Save power", "when": LAMP | {"is": "on"}, "then": LAMP_OFF}
VIRTUAL = [{"id": "lamp", "virtual": True, "attributes": {"power": POWER}}]


async def gist(server):
    """Of the only sheet: its loops, and what the guard has done."""
    [sheet] = (await server.get(MAP))["items"]
    loops = [(each["finding"]["verdict"], each["if_enabled"]) for each in sheet["loops"]]
    return loops, [box["guard"]["deed"] for box in sheet["scenes"] if box["guard"]]


async def set_off(server, policy):
    await server.home(UP | {"on_loop": "allow"}, DOWN | {"on_loop": policy}, devices=VIRTUAL)
    assert await gist(server) == ([("endless", [])], [])
    ok(await server.api.post(f"{SCENES}/up/run"))


@pytest.mark.contract
async def test_a_loop_that_the_guard_has_opened_stays_until_its_scene_is_switched_on(server):
    await set_off(server, "disable")
    assert await gist(server) == ([("endless", ["Save power"])], ["disabled"])
    await server.restart(after="3d")
    assert await gist(server) == ([("endless", ["Save power"])], ["disabled"])
    ok(await server.api.post(f"{SCENES}/down/enable"))
    assert await gist(server) == ([("endless", [])], [])
    ok(await server.api.post(f"{SCENES}/down/disable"))
    assert await gist(server) == ([("endless", ["Save power"])], [])


@pytest.mark.parametrize(("policy", "deed"), [("stop", "stopped"), ("slow", "slowed")])
async def test_what_the_guard_has_done_is_told_for_a_day_after_the_loop_is_gone(
    server, policy, deed
):
    await set_off(server, policy)
    assert await gist(server) == ([("endless", [])], [deed])
    ok(await server.api.delete(f"{SCENES}/up"))
    assert await gist(server) == ([], [deed])
    await server.advance("25h")
    assert (await server.get(MAP))["items"] == []


async def test_the_map_is_made_anew_only_when_the_site_has_changed(server, monkeypatch):
    made = []
    for name in ("Atlas", "show_sheet"):
        real = getattr(maps, name)
        monkeypatch.setattr(maps, name, lambda *a, n=name, f=real: (made.append(n), f(*a))[1])
    await server.home(DOWN, {"id": "porch", "when": DOOR_OPENS, "then": LAMP_ON})
    first = await server.get(MAP)
    await server.report("door", open=True)
    ok(await server.api.post(f"{SCENES}/check", json=UP))
    assert await server.get(MAP) == first
    assert made == ["Atlas", "show_sheet"]
    ok(await server.api.put(f"{SCENES}/down", json=DOWN | {"name": "Dark"}))
    assert "Dark" in str(await server.get(MAP))
    ok(await server.api.delete("/sites/home"))
    problem(await server.api.get(MAP), 404)


async def test_the_map_follows_the_search_that_goes_on_after_a_save(server):
    callers = [{"id": f"c{n}", "when": DOOR_OPENS, "then": LAMP_ON} for n in range(201)]
    assert (await server.home(UP, DOWN, *callers))["analysis"] == "pending"
    await server.get(MAP, limit=1)
    await server.host.analyses.unfinished.join()
    [loop] = (await server.get(MAP, limit=1))["items"][0]["loops"]
    assert (loop["finding"]["verdict"], loop["is_pending"]) == ("endless", False)


async def test_pages_and_search_reach_each_scene(server):
    chain = [{"id": f"s{n}", "then": {"run": f"s{n + 1}"}} for n in range(0, 200, 2)]
    ends = [{"id": f"s{n}", "name": f"Straße {n}", "then": {"log": "x"}} for n in range(1, 202, 2)]
    await server.home(*chain, *ends)
    first = await server.get(MAP)
    rest = await server.get(MAP, cursor=first["next"])
    boxes = [box["id"] for page in (first, rest) for s in page["items"] for box in s["scenes"]]
    assert (sorted(boxes), rest["next"]) == (sorted(f"s{n}" for n in range(200)), None)
    for text, wanted in (("STRASSE 199", {"s199": True, "s198": False}), ("s201", {"s201": True})):
        [sheet] = (await server.get(MAP, q=text))["items"]
        assert {box["id"]: box["is_match"] for box in sheet["scenes"]} == wanted


async def test_an_editor_sees_a_loop_without_its_reserved_scene(server):
    await server.home(UP, DOWN | {"id": "secret", "source": "system"})
    assert "secret" in str(await server.get(MAP))
    [sheet] = ok(await (await server.client_as("editor")).get(MAP))["items"]
    assert "secret" not in str(sheet)
    assert sheet["loops"][0]["finding"]["code"] == "loop_hidden"


async def test_a_reserved_scene_that_is_saved_while_a_map_waits_is_not_on_it(server, monkeypatch):
    survey = maps.Maps._survey

    async def overtaken(*given):
        ok(await server.api.put(f"{SCENES}/secret", json=DOWN | {"id": "secret", "source": "fota"}))
        return await survey(*given)

    await server.home(UP)
    monkeypatch.setattr(maps.Maps, "_survey", overtaken)
    [sheet] = ok(await (await server.client_as("editor")).get(MAP))["items"]
    assert "secret" not in str(sheet)
