"""A webhook's URL is often its secret, and what waits for a webhook goes nowhere else."""

import pytest

from support.notifications import soon
from support.server import DOOR_OPENS, LAMP_ON, ok, pointers
from support.tours import Tour, deaf_url

HOOK, DOCUMENT = "/sites/home/webhooks/hook", "/sites/home/document"
BUSY = b"HTTP/1.0 503 Busy\r\nContent-Length: 0\r\n\r\n"


@pytest.mark.contract
async def test_no_route_shows_a_viewer_more_of_a_url_than_its_origin(new_server):
    await (server := new_server()).start()
    try:
        with deaf_url() as url:
            tour = await Tour(server, f"{url}T0KEN?sig=T0KEN#T0KEN").furnish()
            ok(await server.api.put(HOOK, json={"url": f"{url}new/T0KEN"}))
            ok(await server.api.delete("/sites/home/webhooks/spare"))
            viewer, showing = await server.client_as("viewer"), set()
            for method, route in (each for each in tour.routes() if each[0] == "GET"):
                text = (await tour.call(viewer, method, route)).text
                assert "T0KEN" not in text, route
                if f'"{url.rstrip("/")}"' in text:
                    showing.add(route.removeprefix("/sites/{site}/"))
            assert showing == {"webhooks", "webhooks/{id}", "document", "document/yaml", "audit"}
            assert ok(await viewer.get("/sites/home/webhooks?q=T0KEN"))["items"] == []
            editor = await server.client_as("editor")
            assert ok(await editor.get(HOOK))["url"] == f"{url}new/T0KEN"
    finally:
        await server.stop()


async def test_a_viewers_copy_keeps_the_stored_url_and_makes_no_webhook(server, hook):
    await server.home()
    url = f"http://{hook.address}/T0KEN"
    ok(await server.api.put(HOOK, json={"url": url}))
    viewer = await server.client_as("viewer")
    export, shown = ok(await viewer.get(DOCUMENT)), ok(await viewer.get(HOOK))
    assert ok(await server.api.put(DOCUMENT, json=export))["changes"] == []
    renamed = ok(await server.api.put(HOOK, json=shown | {"name": "New"}))
    assert (renamed["name"], renamed["url"], "origin_only" in renamed) == ("New", url, False)
    ok(await server.api.post(f"{HOOK}/ping"))
    assert [post.path for post in hook.posts] == ["/T0KEN"]

    copy = export | {"site": {}}
    assert pointers(await server.api.put("/sites/new/document", json=copy)) == ["/webhooks/0/url"]
    assert pointers(await server.api.put(HOOK, json=shown | {"url": f"{url}2"})) == ["/url"]
    ok(await server.api.put("/sites/new/document", json=await server.get(DOCUMENT) | {"site": {}}))
    assert (await server.get("/sites/new/webhooks/hook"))["url"] == url


async def test_a_secret_that_could_be_guessed_is_refused(server):
    await server.home()
    for secret in ("A" * 32, "c2VjcmV0" * 4, "MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY="):
        form = {"url": "http://127.0.0.1/", "secret": f"whsec_{secret}"}
        assert pointers(await server.api.put(HOOK, json=form)) == ["/secret"]


async def failed_once(server, gateway, scene):
    gateway.reply = BUSY
    await server.home({"id": "porch", "when": DOOR_OPENS, "then": LAMP_ON} | scene)
    form = {"url": f"http://{gateway.address}/", "events": ["automation.command.*"]}
    ok(await server.api.put(HOOK, json=form))
    await server.report("door", open=True)
    await soon(lambda: attempts(server))


async def attempts(server):
    return (await server.get(f"{HOOK}/attempts"))["items"]


async def retried(server):
    async def is_drained():
        return (await server.get(HOOK))["waiting"] == 0

    await server.restart(after="1m")
    await soon(is_drained)


async def test_what_waited_for_a_deleted_webhook_does_not_go_to_a_new_one(server, gateway, hook):
    await failed_once(server, gateway, {})
    ok(await server.api.delete(HOOK))
    ok(await server.api.put(HOOK, json={"url": f"http://{hook.address}/"}))
    await retried(server)
    assert (hook.posts, await attempts(server)) == ([], [])


@pytest.mark.parametrize(("source", "posts"), [("api", 1), ("fota", 0)])
async def test_an_editor_cannot_divert_a_reserved_scenes_event(
    server, gateway, hook, source, posts
):
    await failed_once(server, gateway, {"source": source})
    editor = await server.client_as("editor")
    ok(await editor.put(HOOK, json={"url": f"http://{hook.address}/"}))
    await retried(server)
    assert len(hook.posts) == posts
