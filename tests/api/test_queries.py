from functools import partial

import pytest

from cuelight.api.app import PREFIX
from cuelight.engine.model.durations import DAY, HOUR
from cuelight.engine.model.instants import show_instant
from cuelight.runtime.base import paging
from cuelight.runtime.base.paging import cursor_of
from support.notifications import soon
from support.server import DOOR_OPENS, LAMP_OFF, LAMP_ON, START, ok, pointers, problem
from support.tours import Tour, deaf_url


@pytest.mark.contract
async def test_every_list_pages_through_each_item_once(server):
    for site in ("a", "b", "home"):
        await server.home(*({"id": name, "then": LAMP_ON} for name in "zyx"), site=site)
    for name in "abc":
        for path, body in [
            (f"products/{name}", {}),
            (f"devices/{name}", {"tags": [name]}),
            ("scenes/x", {"name": name, "then": LAMP_ON}),
        ]:
            ok(await server.api.put(f"/sites/home/{path}", json=body))
        ok(await server.api.post("/sites/home/scenes/x/run"))
        ok(await server.api.post("/users", json={"name": name}))
        await server.client_as("viewer")
    lists = ("products", "devices", "tags", "scenes", "scenes/x/versions", "runs", "audit")
    for path in ("/sites", "/users", "/keys", "/audit", *(f"/sites/home/{each}" for each in lists)):
        whole, page = await server.get(path), await server.get(path, limit=2)
        assert (whole["next"], len(page["items"])) == (None, 2)
        items = page["items"]
        while page["next"]:
            page = await server.get(path, limit=2, cursor=page["next"])
            items += page["items"]
        assert items == whole["items"], path
    assert await server.ids("/sites/home/scenes") == ["z", "y", "x"]


async def test_a_deletion_between_pages_hides_no_item(server):
    await server.home()
    first = await server.get("/sites/home/devices", limit=2)
    ok(await server.api.delete("/sites/home/devices/room"))
    assert await server.ids("/sites/home/devices", cursor=first["next"]) == ["button", "lamp"]


async def test_definitions_are_filtered(server):
    await server.home(
        {"id": "porch", "name": "Außen", "when": DOOR_OPENS, "then": LAMP_ON},
        {"id": "100%", "enabled": False, "then": LAMP_ON},
    )
    document = {
        "products": [{"id": "meter", "tags": ["grid"]}, {"id": "plug"}],
        "devices": [{"id": "m1", "product": "meter"}, {"id": "m2", "name": "Öl", "tags": ["grid"]}],
    }
    ok(await server.api.put("/sites/home/document", json=document))
    for path, filters, expected in [
        ("devices", {"q": "öL"}, ["m2"]),
        ("devices", {"q": "_"}, []),
        ("devices", {"tag": "grid"}, ["m1", "m2"]),
        ("devices", {"tag": "grid", "product": "meter"}, ["m1"]),
        ("products", {"q": "plu"}, ["plug"]),
        ("scenes", {"q": "AUSSEN"}, ["porch"]),
        ("scenes", {"q": "%"}, ["100%"]),
        ("scenes", {"device": "door"}, ["porch"]),
        ("scenes", {"device": "lamp", "status": "active"}, ["porch"]),
        ("scenes", {"status": "disabled"}, ["100%"]),
    ]:
        assert await server.ids(f"/sites/home/{path}", **filters) == expected, filters
    assert (await server.get("/sites/home/tags"))["items"] == [{"id": "grid", "devices": 2}]
    assert (await server.ids("/sites", q="OM"), await server.ids("/sites", q="x")) == (["home"], [])


async def test_history_is_newest_first_and_filtered(server):
    await server.home(
        {"id": "early", "when": DOOR_OPENS, "then": {"log": "hello"}},
        {"id": "late", "then": {"delay": "1h"}},
    )
    await server.report("door", open=True)
    await server.advance("1m")
    ok(await server.api.post("/sites/home/scenes/late/run"))
    for query, expected in [
        ("", ["late", "early"]),
        ("scene=early", ["early"]),
        ("device=door", ["early"]),
        ("status=running", ["late"]),
        ("since=2027-01-04T07:01:00Z", ["late"]),
        ("since=2027-01-04T10:01:00+03:00", ["late"]),
        ("since=2027-01-04T07:01:01", []),
    ]:
        runs = ok(await server.api.get(f"/sites/home/runs?{query}"))["items"]
        assert [run["scene_id"] for run in runs] == expected, query
    for filters, expected in [
        ({"since": "2027-01-04T07:01Z"}, ["scene.run"]),
        ({"scene": "late"}, ["scene.run", "scene.create"]),
        ({"device": "lamp"}, ["device.create"]),
        ({"product": "lamp"}, []),
    ]:
        entries = (await server.get("/sites/home/audit", **filters))["items"]
        assert [entry["action"] for entry in entries] == expected


@pytest.mark.contract("embedded", "postgres")
async def test_a_devices_runs_are_those_that_it_started_and_those_that_commanded_it(server):
    lamp_is_on = {"device": "lamp", "attribute": "power", "is": "on"}
    await server.home(
        {"id": "later", "when": DOOR_OPENS, "then": [{"delay": "1m"}, LAMP_ON, LAMP_OFF]},
        {"id": "both", "when": lamp_is_on, "then": LAMP_OFF},
        {"id": "started", "when": lamp_is_on, "then": {"log": "On"}},
        {"id": "neither", "then": {"log": "lamp"}},
        {"id": "reserved", "source": "system", "then": LAMP_ON},
    )
    await server.report("door", open=True)
    assert await server.runs(device="lamp") == []
    await server.advance("1m")
    await server.report("lamp", power="on")
    ok(await server.api.post("/sites/home/devices/lamp/commands", json={"command": "toggle"}))
    for name in ("neither", "reserved"):
        ok(await server.api.post(f"/sites/home/scenes/{name}/run"))

    async def scenes(client, **filters):
        found, query = [], {"device": "lamp", "limit": 1, **filters}
        while query.get("cursor", "") is not None:
            page = ok(await client.get("/sites/home/runs", params=query))
            found += [run["scene_id"] for run in page["items"]]
            query["cursor"] = page["next"]
        return found

    ordinary = [None, "started", "both", "later"]
    assert await scenes(server.api) == ["reserved", *ordinary]
    assert await scenes(await server.client_as("viewer")) == ordinary
    assert await scenes(server.api, scene="later") == ["later"]
    assert await scenes(server.api, status="succeeded") == ["started"]


@pytest.mark.contract("embedded", "postgres")
async def test_every_list_in_time_is_cut_at_since_and_just_before_until(server, monkeypatch):
    monkeypatch.setattr(paging, "_FEW_KEYS", 2)
    await server.home()
    with deaf_url() as url:
        hook = {"url": url, "events": ["rule.triggered.v1"]}
        ok(await server.api.put("/sites/home/webhooks/hook", json=hook))
        for hour in range(6):
            scene = {"when": DOOR_OPENS, "then": [{"log": f"At {hour}"}, LAMP_ON]}
            ok(await server.api.put("/sites/home/scenes/x", json=scene))
            for is_open in (False, True):
                await server.report("door", open=is_open)

            # The hook's address is private, so each post is given up before it is made.
            async def is_given_up(hour=hour):
                return len(await server.ids("/sites/home/dead-letters")) > hour

            await soon(is_given_up)
            await server.advance("1h")

    def time_of(item):
        keys = "time", "produced_at", "started_at", "created_at"
        return next(filter(None, map(item.get("meta", item).get, keys)))

    lists = "runs", "runs?device=lamp", "runs?scene=x", "ledger", "audit", "dead-letters"
    lists += "webhooks/hook/attempts", "scenes/x/versions", "devices/door/history"
    since, until = (show_instant(START + hours * 3_600_000) for hours in (2, 4))
    for each in ("/audit", *(f"/sites/home/{each}" for each in lists)):
        path, _, query = each.partition("?")
        filters = dict([query.split("=")] if query else [])
        whole = (await server.get(path, **filters))["items"]
        for period in ({"since": since}, {"until": until}, {"since": since, "until": until}):
            span = period.get("since", ""), period.get("until", "3000")
            found, page = [], {"next": ""}
            while page["next"] is not None:
                page = await server.get(path, limit=5, cursor=page["next"], **filters, **period)
                found += page["items"]
            assert found == [item for item in whole if span[0] <= time_of(item) < span[1]], each
            assert 0 < len(found) < len(whole), each
        assert (await server.get(path, until="2027-01-01"))["items"] == []


async def test_until_finds_what_came_after_a_clock_that_was_ahead(server, monkeypatch):
    monkeypatch.setattr(paging, "_FEW_KEYS", 2)
    await server.home({"id": "x", "then": {"log": "Hello"}})
    for lead, runs in ((0, 1), (365 * DAY, 8), (HOUR, 1), (3 * HOUR, 1)):
        server.now = START + lead
        for _ in range(runs):
            ok(await server.api.post("/sites/home/scenes/x/run"))
    until = show_instant(START + 2 * HOUR)
    assert len(await server.runs(until=until)) == 2
    assert len(await server.ids("/sites/home/runs", since=show_instant(START + HOUR))) == 10
    ledger = await server.get("/sites/home/ledger", until=until, event="rule.triggered.v1")
    assert len(ledger["items"]) == 2


@pytest.fixture
async def tour(server):
    with deaf_url() as url:
        yield await Tour(server, url).furnish()


@pytest.mark.contract
async def test_every_route_refuses_a_parameter_or_a_body_that_it_does_not_read(server, tour):
    before, paths = server.stored(), server.app.openapi()["paths"]
    for method, route in tour.routes():
        if route.endswith(".svg"):
            continue
        send = partial(tour.client_for(route).request, method, tour.path_for(method, route))
        body = tour.body_for(method, route)
        assert pointers(await send(params={"before": "now"}, json=body)) == ["/before"], route
        if "requestBody" not in paths[PREFIX + route][method.lower()]:
            assert pointers(await send(json={"for": "1h"})) == [""], route
        elif not route.endswith(("/state", "/events/{name}", "/convert")):
            spoilt = [body[0] | {"x": 1}] if isinstance(body, list) else body | {"x": 1}
            problem(await send(json=spoilt), 400)
    assert server.stored() == before


async def test_a_refused_parameter_is_named_with_the_nearest_that_is_known(server):
    await server.home()
    for query, detail in [
        ("runs?scen=a", 'scen: no such query parameter. Did you mean "scene"?'),
        ("tags?until=a", "until: no such query parameter. Known: cursor, limit, q."),
        ("graph?a", "a: no such query parameter. This request takes none."),
        ("runs?status=failed&status=missed", "status: expected one value, not 2."),
    ]:
        assert problem(await server.api.get(f"/sites/home/{query}"), 400)["detail"] == detail
    problem(await server.client(None).get("/sites/home/runs?scen=a"), 401)


async def test_a_filter_that_cannot_be_understood_is_refused(server):
    await server.home({"id": "x", "then": LAMP_ON})
    for method, query, pointer in [
        ("POST", "dead-letters/replay?webhook=", "/webhook"),
        ("GET", "dead-letters?webhook=a&channel=b", "/channel"),
        ("GET", "ledger?run=", "/run"),
        ("GET", "devices?tag=a/b", "/tag"),
        ("GET", f"ledger?cursor={cursor_of('lamp')}", "/cursor"),
        ("GET", f"scenes/x/members?cursor={cursor_of(1)}", "/cursor"),
    ]:
        assert pointers(await server.api.request(method, f"/sites/home/{query}")) == [pointer]


async def test_a_body_that_says_nothing_is_like_none(server):
    await server.home({"id": "x", "then": LAMP_ON})
    for content in (b"", b"{ }\n", b"null"):
        ok(await server.api.post("/sites/home/scenes/x/disable", content=content))


async def test_what_a_browser_shows_ignores_what_links_and_proxies_add(server, tour):
    pages = ("/", "/static/index.html", "/directory", "/directory/north", "/healthz", "/metrics")
    for path in (*pages, f"{PREFIX}/directory/north/badge.svg"):
        response = await server.client(None).get(f"http://cuelight.test{path}?utm_source=a&v=2")
        assert response.status_code == 200, path


async def test_a_405_lists_every_method_of_its_path(server):
    for path, allowed in [
        (f"{PREFIX}/sites/home/automations/x", "DELETE, GET, PATCH"),
        (f"{PREFIX}/sites/home/scenes/x/run", "POST"),
        (f"{PREFIX}/sites", "GET, POST"),
        ("/healthz", "GET"),
        ("/static/index.html", "GET, HEAD"),
    ]:
        response = await server.api.put(f"http://cuelight.test{path}")
        problem(response, 405)
        assert response.headers["allow"] == allowed
