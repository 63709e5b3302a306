from support.server import ADMIN_KEY, ok, problem


async def test_a_key_is_shown_once_stored_hashed_and_works_until_it_is_revoked(server):
    await server.home()
    ada = ok(await server.api.post("/users", json={"name": "Ada", "email": "ada@example.org"}))
    form = {"role": "viewer", "sites": ["home"], "user_id": ada["id"]}
    key = ok(await server.api.post("/keys", json=form, headers={"Idempotency-Key": "k"}))
    secret = key.pop("key")
    assert (await server.get("/keys", user_id=ada["id"]))["items"] == [key]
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
