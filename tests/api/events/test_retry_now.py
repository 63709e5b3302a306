"""Trying at once what waits for a webhook."""

import pytest

from cuelight.runtime.store import statements
from support.notifications import answer, soon
from support.server import DOOR_OPENS, ok

HOOK = "/sites/home/webhooks/billing"


@pytest.mark.contract
async def test_what_waits_is_tried_at_once_and_only_for_that_webhook(server, hook, monkeypatch):
    async def waiting(name):
        return (await server.get(f"/sites/home/webhooks/{name}"))["waiting"]

    async def have_failed():
        logs = [await server.get(f"/sites/home/webhooks/{name}/attempts") for name in names]
        return [len(log["items"]) for log in logs] == [3, 3]

    async def is_drained():
        return await waiting("billing") == 0

    monkeypatch.setattr(statements, "_ROWS_PER_STATEMENT", 2)
    await server.home(*({"id": n, "when": DOOR_OPENS, "then": {"log": "Open"}} for n in "abc"))
    hook.reply, names = answer(503, wait=3600), ("billing", "other")
    for name in names:
        body = {"url": f"http://{hook.address}/{name}", "events": "rule.*"}
        ok(await server.api.put(f"/sites/home/webhooks/{name}", json=body))
    await server.report("door", open=True)
    await soon(have_failed)
    hook.reply = answer(200)
    assert ok(await server.api.post(f"{HOOK}/retry")) == {"retried": 3}
    await soon(is_drained)
    assert [post.path for post in hook.posts[6:]] == ["/billing"] * 3
    assert await waiting("other") == 3
    assert ok(await server.api.post(f"{HOOK}/retry")) == {"retried": 0}
