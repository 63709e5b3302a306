"""What is served without a key, and how the API describes itself."""

import json
import re
import sqlite3
from contextlib import closing

from support.server import DOOR_OPENS, LAMP_ON, ok, problem

ROOT = "http://cuelight.test"


async def test_a_server_that_cannot_store_is_alive_but_not_ready(server):
    await server.home()
    anyone = server.client(None)
    assert ok(await anyone.get(f"{ROOT}/readyz"))["checks"] == {"database": "ok"}
    with closing(sqlite3.connect(server.path, isolation_level=None)) as database:
        database.execute(
            "CREATE TRIGGER full BEFORE INSERT ON audit BEGIN SELECT RAISE(ABORT, 'full'); END"
        )
        problem(await server.api.put("/sites/home/devices/new", json={}), 503, "not_stored")
        problem(await anyone.get(f"{ROOT}/readyz"), 503, "not_ready")
        ok(await anyone.get(f"{ROOT}/healthz"))
        problem(await server.api.post("/users", json={"name": "Ada"}), 503, "not_stored")
        database.execute("DROP TRIGGER full")
    assert (await server.api.put("/sites/home/devices/new", json={})).status_code == 201
    ok(await anyone.get(f"{ROOT}/readyz"))


async def test_metrics_count_the_work_and_name_no_site_or_device(server):
    await server.home({"id": "porch", "when": DOOR_OPENS, "then": LAMP_ON}, site="villa")
    await server.report("door", site="villa", open=True)
    await server.api.get("/sites/villa/lamp")
    text = (await server.client(None).get(f"{ROOT}/metrics")).text
    assert set(text.splitlines()) >= {
        'cuelight_inputs_total{kind="report"} 1.0',
        "cuelight_commands_total 1.0",
        'cuelight_http_requests_total{route="report_state",status="200"} 1.0',
        'cuelight_http_requests_total{route="none",status="404"} 1.0',
    }
    assert not re.search("villa|door|lamp|porch", text)


async def test_the_docs_load_nothing_from_another_host(server):
    anyone = server.client(None)
    page = (await anyone.get(f"{ROOT}/docs")).text
    links = re.findall(r"""(?:src=|href=|url: )["']([^"']+)""", page)
    assert "://" not in page
    assert len(links) >= 3
    for link in links:
        assert (await anyone.get(f"{ROOT}{link}")).status_code == 200


async def test_every_reference_in_the_schemas_leads_somewhere(server):
    schema = await server.get("/schema")
    assert "above" in schema["operators"]["number"]
    assert "above" not in schema["operators"]["enum"]
    for document in (await server.get(f"{ROOT}/openapi.json"), schema["scene"], schema["device"]):
        references = set(re.findall(r'"\$ref": "#/([^"]+)"', json.dumps(document)))
        assert references
        for reference in references:
            target = document
            for part in reference.split("/"):
                assert part in target, reference
                target = target[part]
