import asyncio
from html.parser import HTMLParser
from urllib.parse import quote
from xml.etree import ElementTree

import pytest

from support.processes import PATIENCE
from support.server import DEVICES, LAMP_ON, ok, pointers, problem

ENGLISH, TURKISH = "/gateways/heartbeat", "/koordinator/nabiz"
PAGES = "http://cuelight.test/directory"
RUNNING = {"status": "running"}
WHOLE = {
    "status": "running",
    "round": 0,
    "total_rounds": 40,
    "active_workers": 3,
    "protocol": "p" * 10,
    "version": "v" * 30,
    "message": "ş" * 120,
}
IN_TURKISH = ["durum", "tur", "toplam_tur", "aktif_isci", "protokol", "surum", "mesaj"]
BAD_VALUES = {
    "status": [None, "", "online", "RUNNING", 1, ["running"], {}],
    **dict.fromkeys(("round", "total_rounds", "active_workers"), (-1, 1.5, "1", True, [], 2**63)),
    "protocol": ["p" * 11, 1],
    "version": ["v" * 31, 1.1],
    "message": ["m" * 121, False, ["m"]],
}
WHEN_DELAYED = {
    "id": "late",
    "when": {"device": "north", "attribute": "status", "is": "delayed"},
    "then": LAMP_ON,
}


async def register(server, id="north", **form):
    """A client with its key."""
    return server.client(ok(await server.api.post("/gateways", json={"id": id, **form}))["key"])


async def approved(server, id="north", **form):
    gateway = await register(server, id, **form)
    ok(await server.api.post(f"/gateways/{quote(id, safe='')}/approve"))
    return gateway


async def in_a_site(server):
    await server.home()
    gateway = await approved(server, site="home")
    ok(await server.api.post("/sites/home/scenes", json=WHEN_DELAYED))
    ok(await gateway.post(ENGLISH, json=WHOLE))
    return gateway


async def device_values(server, id="north"):
    state = (await server.get(f"/sites/home/devices/{id}"))["state"]
    return {name: each["value"] for name, each in state.items()}


async def device_turns(server, status, id="north"):
    server.host.operations.gateways.wakeup.set()
    async with asyncio.timeout(PATIENCE):
        while (await device_values(server, id)).get("status") != status:
            assert not server.runtime.failed.is_set()


class Page(HTMLParser):
    def __init__(self, response):
        super().__init__()
        assert response.status_code == 200
        assert response.headers["content-type"].startswith("text/html")
        self.tags, self.texts = [], []
        self.feed(response.text)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.texts.append(data)

    def addresses(self, tag, attribute):
        return [f"http://cuelight.test{has[attribute]}" for name, has in self.tags if name == tag]


async def test_a_gateway_is_neither_heard_nor_listed_until_an_admin_approves_it(server):
    await server.home()
    editor, public = await server.client_as("editor"), server.client(None)
    key = ok(await editor.post("/gateways", json={"id": "north", "site": "home"}))["key"]
    gateway = server.client(key)
    assert "key" not in await server.get("/gateways/north")
    problem(await gateway.post(ENGLISH, json=RUNNING), 403, "not_approved")
    problem(await gateway.post(TURKISH, json={"durum": "calisiyor"}), 403, "onayli_degil")
    assert ok(await public.get("/directory"))["items"] == []
    for path in ("/directory/north", "/directory/north/badge.svg", f"{PAGES}/north"):
        assert (await public.get(path)).status_code == 404
    for other in (editor, gateway):
        problem(await other.post("/gateways/north/approve"), 403)

    for _ in range(2):
        ok(await server.api.post("/gateways/north/approve"))
    [listed] = ok(await public.get("/directory"))["items"]
    assert (listed["id"], listed["status"]) == ("north", "unknown")
    assert ok(await gateway.post(ENGLISH, json=RUNNING)) == {"status": "online"}


async def test_only_its_own_key_sends_a_heartbeat_and_that_key_does_nothing_else(server):
    gateway = await in_a_site(server)
    for path in (ENGLISH, TURKISH):
        problem(await server.client(None).post(path, json=RUNNING), 401)
        for other in (server.api, await server.client_as("device", devices=["north"])):
            problem(await other.post(path, json=RUNNING), 403)
    problem(await gateway.get("/gateways"), 403)
    problem(await gateway.post("/sites/home/devices/north/state", json={"round": 1}), 404)


async def test_an_editor_reaches_only_the_gateways_of_its_sites(server):
    await server.home()
    await server.home(site="other")
    for id, site in (("mine", "home"), ("theirs", "other"), ("nobodys", None)):
        await register(server, id, site=site)
    editor = await server.client_as("editor")
    assert [each["id"] for each in ok(await editor.get("/gateways"))["items"]] == ["mine"]
    for id in ("theirs", "nobodys"):
        problem(await editor.get(f"/gateways/{id}"), 404)
        problem(await editor.delete(f"/gateways/{id}"), 404)
    problem(await editor.post("/gateways", json={"id": "new", "site": "other"}), 404)
    problem(await editor.post("/gateways", json={"id": "mine", "site": "home"}), 409)
    assert pointers(await editor.post("/gateways", json={"id": "new"})) == ["/site"]


@pytest.mark.parametrize(
    ("path", "names", "running", "unknown", "invalid", "foreign"),
    [
        (ENGLISH, list(WHOLE), "running", "unknown_field", "invalid", "tur"),
        (TURKISH, IN_TURKISH, "calisiyor", "bilinmeyen_alan", "gecersiz", "round"),
    ],
)
async def test_a_bad_heartbeat_names_its_fault_and_changes_nothing(
    server, path, names, running, unknown, invalid, foreign
):
    gateway, names = await approved(server), dict(zip(WHOLE, names, strict=True))
    good, before = {names["status"]: running}, server.stored()
    for field in (foreign, "id", ""):
        problem(await gateway.post(path, json=good | {field: 1}), 400, unknown)
    for field, values in BAD_VALUES.items():
        for value in values:
            response = await gateway.post(path, json=good | {names[field]: value})
            problem(response, 400, f"{invalid}_{names[field]}")
    problem(await gateway.post(path, json={}), 400, f"{invalid}_{names['status']}")
    for body in (b"", b"[]", b"{", b"\xff", rb'{"\ud800": 1}'):
        headers = {"Content-Type": "application/json"}
        problem(await gateway.post(path, content=body, headers=headers), 400)
    assert server.stored() == before


async def test_a_turkish_heartbeat_is_the_same_heartbeat(server):
    gateway = await approved(server)
    body = dict(zip(IN_TURKISH, WHOLE.values(), strict=True))
    for said, meant, shown in [
        ("calisiyor", "running", "cevrimici"),
        ("bekliyor", "waiting", "cevrimici"),
        ("bakimda", "maintenance", "bakimda"),
        ("durdu", "stopped", "durdu"),
    ]:
        assert ok(await gateway.post(TURKISH, json=body | {"durum": said}))["durum"] == shown
        assert (await server.get("/gateways/north"))["heartbeat"] == WHOLE | {"status": meant}
    problem(await gateway.post(TURKISH, json={"durum": "running"}), 400, "gecersiz_durum")


async def test_a_seventh_heartbeat_in_a_minute_is_refused_in_either_language(server):
    gateway, other = await approved(server), await approved(server, "south")
    replies = await asyncio.gather(*(gateway.post(ENGLISH, json=RUNNING) for _ in range(7)))
    assert sorted(reply.status_code for reply in replies) == [200] * 6 + [429]
    await server.advance("59s")
    problem(await gateway.post(TURKISH, json={"durum": "durdu"}), 429)
    assert (await server.get("/directory/north"))["status"] == "online"
    ok(await other.post(ENGLISH, json=RUNNING))
    await server.advance("1s")
    ok(await gateway.post(ENGLISH, json=RUNNING))


async def test_the_directory_and_the_badges_follow_silence(server):
    reported, public = ["running", "waiting", "maintenance", "stopped"], server.client(None)
    for status in reported:
        ok(await (await approved(server, status)).post(ENGLISH, json={"status": status}))
    online, delayed = ("online", "cevrimici"), ("delayed", "gecikmeli")
    resting = [("maintenance", "bakimda"), ("stopped", "durdu")]
    for silence, expected in [
        ("15m", [online, online, *resting]),
        ("1ms", [delayed, delayed, *resting]),
        ("23h44m59s999ms", [delayed, delayed, *resting]),
        ("1ms", [("unknown", "bilinmiyor")] * 4),
    ]:
        await server.advance(silence)
        for column, lang in enumerate(("en", "tr")):
            items = ok(await public.get("/directory", params={"lang": lang}))["items"]
            words = {id: both[column] for id, both in zip(reported, expected, strict=True)}
            assert {each["id"]: each["status"] for each in items} == words
            for each in items:
                badge = await public.get(f"http://cuelight.test{each['badge']}")
                assert badge.headers["content-type"] == "image/svg+xml"
                assert ElementTree.fromstring(badge.text).findtext("{*}text") == words[each["id"]]


async def test_an_entry_and_its_page_add_the_last_heartbeat_but_not_the_site(server):
    await in_a_site(server)
    await server.restart(after="1m")
    public = server.client(None)
    details = {name: WHOLE[name] for name in WHOLE.keys() - {"status", "protocol"}}
    details["last_heard_at"] = "2027-01-04T07:00:00.000Z"
    entry = ok(await public.get("/directory/north"))
    assert entry.items() >= details.items()
    assert "home" not in entry.values()
    assert set(Page(await public.get(f"{PAGES}/north")).texts) >= set(map(str, details.values()))


async def test_a_users_text_stays_text_in_the_pages_and_the_badge(server):
    id, name = "<b x=\"1\" y='2'>ç ?%41&amp;", "</title></a><b>&lt;"
    said = {"version": '"><b>', "message": "</td><script>alert(1)</script>"}
    ok(await (await approved(server, id, name=name)).post(ENGLISH, json=RUNNING | said))
    await approved(server, "<b>no name")
    public = server.client(None)
    directory = Page(await public.get(PAGES))
    assert {name, "<b>no name"} <= set(directory.texts)
    pages = [Page(await public.get(link)) for link in directory.addresses("a", "href")]
    assert {name, *said.values()} <= {text for page in pages for text in page.texts}
    for page in (directory, *pages):
        assert not {"b", "script"} & {tag for tag, _ in page.tags}
        assert page.addresses("img", "src")
        for address in page.addresses("img", "src"):
            badge = ElementTree.fromstring((await public.get(address)).text)
            assert set(badge.itertext()) in ({"online"}, {"unknown"})


async def test_the_directorys_page_leads_on_to_the_rest(server):
    for id in ("a", "b"):
        await approved(server, id)
    public = server.client(None)
    first = Page(await public.get(PAGES, params={"limit": 1}))
    second = Page(await public.get(PAGES + first.tags[-1][1]["href"]))
    assert [{"a", "b"} & set(page.texts) for page in (first, second)] == [{"a"}, {"b"}]


@pytest.mark.contract
async def test_a_scene_reacts_each_time_that_its_gateway_turns_delayed(server):
    gateway = await in_a_site(server)
    assert (await device_values(server)).items() >= (WHOLE | {"status": "online"}).items()
    assert await server.runs() == []
    await server.advance("15m1s")
    await device_turns(server, "delayed")
    assert len(await server.runs()) == len(await server.commands()) == 1

    ok(await gateway.post(ENGLISH, json=RUNNING))
    await server.restart(after="16m")
    await device_turns(server, "delayed")
    await server.advance("24h")
    await device_turns(server, "unknown")
    assert len(await server.runs()) == 2


async def test_a_deleted_gateway_loses_its_key_and_its_device_is_not_left_online(server):
    gateway = await in_a_site(server)
    ok(await server.api.delete("/gateways/north"))
    problem(await gateway.post(ENGLISH, json=RUNNING), 401)
    assert await server.ids("/directory") == []
    assert (await device_values(server))["status"] == "unknown"
    ok(await (await approved(server, site="home")).post(ENGLISH, json=RUNNING))
    assert (await device_values(server))["status"] == "online"


async def test_a_gateway_does_not_take_over_another_device(server):
    washer = {"id": "washer", "attributes": {"status": {"type": "enum", "values": ["stopped"]}}}
    await server.home(devices=[*DEVICES, washer])
    for id in ("lamp", "washer"):
        await register(server, id, site="home")
        problem(await server.api.post(f"/gateways/{id}/approve"), 409)
    assert await server.ids("/directory") == []


async def test_a_gateway_outlives_its_device_and_holds_up_no_other(server):
    await server.home(site="other")
    gateway = await approved(server, "away", site="other")
    ok(await gateway.post(ENGLISH, json=RUNNING))
    await in_a_site(server)
    ok(await server.api.delete("/sites/other/devices/away"))
    await server.advance("16m")
    await device_turns(server, "delayed")
    assert ok(await gateway.post(ENGLISH, json=RUNNING)) == {"status": "online"}


async def test_a_gateways_device_keeps_no_field_that_its_last_heartbeat_lacks(server):
    gateway = await in_a_site(server)
    ok(await gateway.post(ENGLISH, json=RUNNING | {"round": 2}))

    async def known():
        values = await device_values(server)
        return {name: values[name] for name in WHOLE if values.get(name) is not None}

    assert await known() == {"status": "online", "round": 2}
    assert (await server.get("/sites/home/devices/north"))["health"]["status"] == "ok"
    await server.advance("16m")
    await device_turns(server, "delayed")
    assert await known() == {"status": "delayed", "round": 2}
    assert (await server.get("/sites/home/devices/north"))["problems"]["last"] is None
    ok(await server.api.delete("/gateways/north"))
    assert await known() == {"status": "unknown"}
