import csv
import io
import json
from zipfile import ZipFile

import pytest

from cuelight.connectors.webhooks.signatures import new_secret
from cuelight.runtime.erasure import exports
from support.server import DEVICES, DOOR_OPENS, LAMP_ON, ok, problem

SECRET = new_secret()
DOCUMENT = {
    "site": {"name": "Ağaç Sokağı 4"},
    "devices": [*DEVICES, {"id": "=1-1", "attributes": {"on": {"type": "boolean"}}}],
    "webhooks": {"id": "hook", "url": "https://hooks.example/secret-path", "secret": SECRET},
    "channels": {"id": "sms", "url": "json://sms.example/secret-path"},
    "scenes": [
        {"id": "porch", "when": DOOR_OPENS, "then": LAMP_ON},
        {"id": "firmware", "source": "fota", "when": DOOR_OPENS, "then": {"log": "Updated"}},
    ],
}


async def test_the_site_file_as_yaml_is_what_the_caller_may_see_and_changes_nothing(server):
    ok(await server.api.put("/sites/home/document", json=DOCUMENT))
    text = (await server.api.get("/sites/home/document/yaml")).text
    headers = {"Content-Type": "application/yaml"}
    again = await server.api.put("/sites/home/document?prune=true", content=text, headers=headers)
    assert ok(again)["changes"] == [] and "name: Ağaç Sokağı 4" in text and SECRET not in text
    viewers = (await (await server.client_as("viewer")).get("/sites/home/document/yaml")).text
    assert "porch" in viewers and "secret-path" not in viewers and "firmware" not in viewers


def files_of(response):
    assert (response.status_code, response.headers["content-type"]) == (200, "application/zip")
    with ZipFile(io.BytesIO(response.content)) as archive:
        return {name: archive.read(name).decode("utf-8-sig") for name in archive.namelist()}


@pytest.fixture
async def owner(server, monkeypatch):
    monkeypatch.setattr(exports, "_ITEMS_A_PAGE", 2)
    ok(await server.api.put("/sites/home/document", json=DOCUMENT))
    for is_open in (True, False) * 3:
        await server.report("door", open=is_open)
        await server.advance("1s")
    await server.report("=1-1", on=True)
    user = ok(await server.api.post("/users", json={"name": "Ada", "email": "ada@example.org"}))
    ok(await server.api.put(f"/sites/home/members/{user['id']}", json={"role": "owner"}))
    return server.client(ok(await server.api.post("/keys", json={"user_id": user["id"]}))["key"])


@pytest.mark.contract
async def test_a_sites_export_has_all_that_its_lists_show_the_caller_and_no_secret(server, owner):
    for client, sees_reserved in ((server.api, True), (owner, False)):
        files = files_of(await client.get("/sites/home/export"))
        for name, route in (("runs", "runs"), ("events", "ledger"), ("members", "members")):
            listed = ok(await client.get(f"/sites/home/{route}"))["items"]
            assert json.loads(files[f"{name}.json"]) == listed != []
        audited = ok(await client.get("/sites/home/audit"))["items"]
        assert [e["id"] for e in json.loads(files["audit.json"])] == [e["id"] for e in audited]
        assert json.loads(files["invitations.json"]) == []
        assert "Ağaç Sokağı 4" in files["site.json"]
        assert all(name in files["README.txt"] for name in files.keys() - {"README.txt"})
        text = "".join(files.values())
        assert ("firmware" in files["site.json"], "Updated" in text) == (sees_reserved,) * 2
        assert "secret-path" not in text
        assert SECRET not in text
    rows = [
        row
        for row in csv.DictReader(io.StringIO(files["history.csv"]))
        if row["attribute"] != "online"
    ]
    assert [(row["device"], row["value"]) for row in rows] == [
        *[("door", "false"), ("door", "true")] * 3,
        ("'=1-1", "true"),
    ]


async def test_a_users_export_has_their_record_grants_keys_and_deeds(server, owner):
    user_id = ok(await owner.get("/me"))["user"]["id"]
    ok(await owner.post("/sites/home/scenes/porch/run"))
    files = files_of(await server.api.get(f"/users/{user_id}/export"))
    assert json.loads(files["user.json"])["email"] == "ada@example.org"
    assert [each["site_id"] for each in json.loads(files["sites.json"])] == ["home"]
    assert [each["role"] for each in json.loads(files["keys.json"])] == ["member"]
    assert [each["action"] for each in json.loads(files["audit.json"])] == ["scene.run"]
    problem(await server.api.get("/users/99/export"), 404)
