import pytest

from support.server import ok, pointers

NAMES = "a", "b,c", "Ü"
PARTS = {
    "products": {"attributes": {"on": {"type": "boolean"}}},
    "devices": {"product": "a", "tags": ["Öl-Hall", "porch"]},
    "scenes": {"then": {"log": "hello"}},
    "templates": {"message": "hello"},
}


@pytest.fixture
async def home(server):
    parts = {kind: [part | {"id": name} for name in NAMES] for kind, part in PARTS.items()}
    ok(await server.api.put("/sites/home/document", json=parts))


async def test_a_list_gives_only_the_ids_that_are_asked_for(server, home):
    for kind in PARTS:
        assert await server.ids(f"/sites/home/{kind}", ids=["Ü", "gone", "b,c"]) == ["b,c", "Ü"]
    assert await server.ids("/sites/home/tags", q="öl-hA") == ["Öl-Hall"]
    for ids in (["a"] * 101, ["a/b"]):
        [pointer] = pointers(await server.api.get("/sites/home/devices", params={"ids": ids}))
        assert pointer.startswith("/ids")


async def test_ids_reach_no_further_than_a_grant(server, home):
    guest = await server.member("viewer", devices=["a"], scenes=["a"])
    for kind in ("devices", "scenes"):
        found = ok(await guest.get(f"/sites/home/{kind}", params={"ids": NAMES}))["items"]
        assert [each["id"] for each in found] == ["a"]
