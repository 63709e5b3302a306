import asyncio

import pytest

from support.server import ok, pointers, problem

INVITATIONS = "/sites/home/invitations"
LAMP = {"role": "operator", "devices": ["lamp"]}


def accept(client, invitation, **more):
    return client.post("/invitations/accept", json={"token": invitation["token"]} | more)


@pytest.fixture
async def owner(server):
    await server.home()
    return await server.member("owner", name="Ada")


@pytest.mark.contract
async def test_a_link_lets_one_newcomer_in(server, owner):
    invitation = ok(await owner.post(INVITATIONS, json=LAMP))
    assert invitation["url"] == f"http://cuelight.test/#/invitation/{invitation['token']}"
    assert invitation["token"] not in str(server.stored())
    tries = (accept(server.client(None), invitation, name="Grace") for _ in range(3))
    first, *others = sorted(await asyncio.gather(*tries), key=lambda each: each.status_code)
    assert [each.status_code for each in others] == [410, 410]
    guest = server.client(ok(first)["key"])
    assert [each["id"] for each in ok(await guest.get("/sites/home/devices"))["items"]] == ["lamp"]
    members = ok(await owner.get("/sites/home/members"))["items"]
    assert [each["name"] for each in members] == ["Ada", "Grace"]
    assert ok(await owner.get(INVITATIONS))["items"] == []


async def test_a_user_joins_as_themselves_and_a_member_does_not_use_it_up(server, owner):
    await server.home(site="barn")
    neighbour = await server.member("viewer", "barn")
    invitation = ok(await owner.post(INVITATIONS, json=LAMP))
    problem(await accept(owner, invitation), 409, "already_member")
    for key in (server.api, await server.client_as("editor", ["barn"])):
        problem(await accept(key, invitation), 403)
    joined = ok(await accept(neighbour, invitation))
    assert (joined["user_id"], joined["key"]) == (neighbour.user_id, None)
    ok(await neighbour.get("/sites/home/devices/lamp"))


async def test_a_link_ends_with_its_time_or_with_its_grant(server, owner):
    brief = ok(await owner.post(INVITATIONS, json=LAMP | {"valid_for": "1h"}))
    ending = ok(await owner.post(INVITATIONS, json=LAMP | {"expires_at": server.now + 3_600_000}))
    await server.advance("1h")
    for invitation in (brief, ending):
        problem(await accept(server.client(None), invitation), 410)
    for key, value in (("valid_for", "91d"), ("expires_at", server.now)):
        assert pointers(await owner.post(INVITATIONS, json=LAMP | {key: value})) == [f"/{key}"]


@pytest.mark.parametrize("end", ["withdrawn", "removed", "demoted", "revoked"])
async def test_a_link_is_no_way_back_in(server, owner, end):
    invitation = ok(await owner.post(INVITATIONS, json={"role": "owner"}))
    own = f"/sites/home/members/{owner.user_id}"
    if end == "demoted":
        ok(await server.api.put(own, json={"role": "editor"}))
    else:
        key = f"/keys/{ok(await owner.get('/me'))['key_id']}"
        paths = {"withdrawn": f"{INVITATIONS}/{invitation['id']}", "removed": own, "revoked": key}
        ok(await server.api.delete(paths[end]))
    problem(await accept(server.client(None), invitation), 410)


async def test_a_link_says_what_it_offers_until_it_is_used(server, owner):
    ok(await server.api.put("/sites/home", json={"name": "Our home"}))
    invitation = ok(await owner.post(INVITATIONS, json=LAMP | {"name": "A private note"}))
    anyone, body = server.client(None), {"token": invitation["token"]}
    offer = ok(await anyone.post("/invitations/preview", json=body))
    assert offer.items() >= (LAMP | {"site_name": "Our home"}).items()
    assert "private" not in str(offer)
    ok(await accept(anyone, invitation))
    problem(await anyone.post("/invitations/preview", json=body), 410, "gone")
