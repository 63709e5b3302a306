import pytest

from cuelight.engine.model.limits import MAX_OWN_KEYS
from cuelight.runtime.access import own_keys
from cuelight.runtime.base.errors import UnauthorizedError
from support.server import ADMIN_KEY, ok, problem


async def test_a_key_is_shown_once_stored_hashed_and_works_until_it_is_revoked(server):
    await server.home()
    ada = ok(await server.api.post("/users", json={"name": "Ada", "email": "ada@example.org"}))
    form = {"role": "viewer", "sites": ["home"], "user_id": ada["id"]}
    key = ok(await server.api.post("/keys", json=form, headers={"Idempotency-Key": "k"}))
    secret = key.pop("key")
    named = {"expired": False, "user_name": "Ada", "site_names": ["home"], "device_names": []}
    for query in ({"user_id": ada["id"]}, {"q": "ada"}, {"role": "viewer", "works": True}):
        assert (await server.get("/keys", **query))["items"] == [key | named]
    assert ok(await server.api.post("/keys", json=form, headers={"Idempotency-Key": "k"})) == key
    stored = "".join(server.stored())
    for each in (secret, ADMIN_KEY):
        assert each not in stored
        assert each.encode().hex().upper() not in stored

    me = ok(await server.client(secret).get("/me"))
    assert (me["user"], me["role"], me["sites"]) == (ada, "viewer", ["home"])
    ok(await server.api.delete(f"/keys/{key['id']}"))
    problem(await server.client(secret).get("/me"), 401)
    assert (await server.get(f"/keys/{key['id']}"))["revoked_at"] == "2027-01-04T07:00:00.000Z"


async def test_a_deleted_user_loses_its_keys_and_its_id_is_not_used_again(server):
    ada = ok(await server.api.post("/users", json={"name": "Ada"}))
    client = await server.client_as("admin", [], user_id=ada["id"])
    ok(await server.api.delete(f"/users/{ada['id']}"))
    problem(await client.get("/me"), 401)
    assert ok(await server.api.post("/users", json={"name": "Bo"}))["id"] > ada["id"]


async def test_the_last_admin_key_cannot_be_taken_away(server):
    me, before = await server.get("/me"), server.stored()
    for path in (f"/keys/{me['key_id']}", f"/users/{me['user']['id']}"):
        problem(await server.api.delete(path), 409, "last_admin_key")
    assert server.stored() == before


async def test_the_system_is_not_listed_as_a_person(server):
    assert await server.ids("/users") == [1]
    problem(await server.api.get("/users/0"), 404)


async def test_the_configured_admin_key_follows_its_setting(server):
    ensure_admin = server.runtime.accounts.ensure_admin
    assert await ensure_admin("another") is None
    problem(await server.api.get("/me"), 401)
    ok(await server.client("another").get("/me"))

    made = await ensure_admin(None)
    problem(await server.client("another").get("/me"), 401)
    assert await ensure_admin(None) is None
    assert ok(await server.client(made).get("/me"))["role"] == "admin"


async def test_a_key_that_has_replaced_the_configured_one_does_not_keep_its_streams_open(server):
    accounts = server.runtime.accounts
    old = await accounts.identify(ADMIN_KEY)
    assert await accounts.refresh(old) == old
    await server.advance("1s")
    await accounts.ensure_admin("another")
    assert await accounts.refresh(old) is None


async def test_whoever_holds_a_key_is_told_why_it_does_not_work(server):
    await server.home()
    revoked, deleted = await server.member("viewer"), await server.member("viewer")
    expired = await server.client_as("viewer", expires_at=server.now + 1)
    ok(await server.api.delete(f"/keys/{ok(await revoked.get('/me'))['key_id']}"))
    ok(await server.api.delete(f"/users/{deleted.user_id}"))
    await server.advance("1s")
    reasons = {"revoked": revoked, "deleted": deleted, "expired": expired}
    for reason, client in (reasons | {"unknown": server.client("cue_x")}).items():
        assert reason in problem(await client.get("/me"), 401, "unauthorized")["detail"]
    assert len(await server.ids("/keys", works=False)) == 3


async def test_a_member_is_told_of_a_grant_that_has_expired(server):
    await server.home()
    guest = await server.member("viewer", expires_at=server.now + 1)
    [grant] = ok(await guest.get("/me"))["grants"]
    await server.advance("1s")
    me = ok(await guest.get("/me"))
    assert (me["grants"], me["expired_grants"]) == ([], [grant])


@pytest.mark.contract
async def test_a_member_makes_and_revokes_keys_that_reach_no_further_than_their_own(server):
    await server.home()
    user_id = (await server.member("viewer")).user_id
    phone = await server.client_as("member", [], user_id=user_id, expires_at=server.now + 1000)
    greater = ok(await server.api.post("/keys", json={"role": "admin", "user_id": user_id}))
    problem(await phone.post("/me/keys", json={"name": "Mine", "role": "admin"}), 400)
    problem(await phone.delete(f"/me/keys/{greater['id']}"), 404)

    made = ok(await phone.post("/me/keys", json={"name": "Tablet"}))
    assert (made["role"], made["expires_at"]) == ("member", "2027-01-04T07:00:01.000Z")
    tablet = server.client(made["key"])
    ok(await tablet.get("/sites/home"))
    ok(await tablet.delete(f"/me/keys/{ok(await phone.get('/me'))['key_id']}"))
    problem(await phone.get("/me"), 401)
    assert {each["name"] for each in ok(await tablet.get("/me/keys"))["items"]} == {None, "Tablet"}
    for _ in range(MAX_OWN_KEYS - 2):
        ok(await tablet.post("/me/keys", json={"name": "More"}))
    problem(await tablet.post("/me/keys", json={"name": "More"}), 409, "too_many")


@pytest.mark.contract
async def test_a_key_ends_those_made_with_it_except_the_line_of_the_one_that_asks(server):
    await server.home()
    clients = {"phone": await server.member("viewer")}
    clients["apart"] = await server.client_as("member", [], user_id=clients["phone"].user_id)
    ids = {name: ok(await client.get("/me"))["key_id"] for name, client in clients.items()}
    makers = {"tablet": "phone", "laptop": "tablet", "stolen": "phone", "copy": "stolen"}
    for name, maker in makers.items():
        made = ok(await clients[maker].post("/me/keys", json={"name": name}))
        assert made["made_with"] == ids[maker]
        clients[name], ids[name] = server.client(made["key"]), made["id"]

    async def working():
        return {name for name, each in clients.items() if (await each.get("/me")).is_success}

    ok(await clients["copy"].delete(f"/me/keys/{ids['stolen']}"))
    assert await working() == clients.keys() - {"stolen"}
    ok(await clients["tablet"].delete(f"/me/keys/{ids['phone']}"))
    assert await working() == {"apart", "tablet", "laptop"}
    ok(await server.api.delete(f"/keys/{ids['phone']}"))
    assert await working() == {"apart"}


async def test_a_key_that_is_revoked_during_its_request_makes_no_other(server):
    user_id = ok(await server.api.post("/users", json={"name": "Ada"}))["id"]
    key, accounts = (
        ok(await server.api.post("/keys", json={"user_id": user_id})),
        server.runtime.accounts,
    )
    caller = await accounts.identify(key["key"])
    ok(await server.api.delete(f"/keys/{key['id']}"))
    with pytest.raises(UnauthorizedError):
        await accounts.write(own_keys.create, caller, own_keys.OwnKeyForm(name="Late"))


@pytest.mark.contract
async def test_nobody_is_removed_approved_or_erased_who_has_changed_since_they_were_read(server):
    await server.home()
    api, user_id = server.api, (await server.member("viewer")).user_id
    member, user, gateway = f"/sites/home/members/{user_id}", f"/users/{user_id}", "/gateways/g"
    ok(await api.post("/gateways", json={"id": "g"}))

    async def seen(path):
        return {"If-Match": (await api.get(path)).headers["ETag"]}

    old = {path: await seen(path) for path in (member, user, gateway)}
    ok(await api.put(member, json={"role": "editor"}))
    ok(await api.put(user, json={"name": "Another"}))
    ok(await api.delete(gateway))
    ok(await api.post("/gateways", json={"id": "g", "site": "home"}))
    requests = [("POST", gateway, "/approve"), ("DELETE", gateway, ""), ("DELETE", member, "")]
    requests.append(("DELETE", user, "?erase=true"))
    problem(await api.delete(user, headers=old[user]), 412)
    for method, path, rest in requests:
        problem(await api.request(method, path + rest, headers=old[path]), 412)
        ok(await api.request(method, path + rest, headers=await seen(path)))
