import json
import logging

import pytest

from support.notifications import soon
from support.server import ok, pointers, problem

PANEL = {"id": "panel", "attributes": {"text": {"type": "string"}}}
SMS = {"notify": "sms", "to": "+15555550100"}
ALARM = {"id": "alarm", "title": "Panel", "message": "It says {{ trigger.value }}"}
TOKEN = "t0ps3cr3t"
SIGNING = "whsec_Hq3kVb0n7TzXw1LrC9sYuE5mJd8aPf2G"


async def save(server, action, **keys):
    scene = {"id": "tell", "when": {"device": "panel", "attribute": "text"}, "then": [action]}
    document = {"devices": [PANEL], "templates": [ALARM], "scenes": [scene]} | keys
    return await server.api.put("/sites/home/document", json=document)


async def say(server, text):
    await server.report("panel", text="")
    await server.report("panel", text=text)


async def failures(server):
    return (await server.get("/sites/home/ledger", event="action.failed.v1"))["items"]


async def test_what_is_unknown_is_refused_at_the_save(server):
    for action, key in [
        (SMS | {"template": "alarn"}, "template"),
        ({"notify": "pigeon", "message": "Hello"}, "notify"),
        (SMS | {"message": "{{ crew }}"}, "message"),
        (SMS | {"message": "{{ panel.txet }}"}, "message"),
        (SMS | {"message": "{{ trigger.nothing }}"}, "message"),
        (SMS | {"message": "{{ trigger.value"}, "message"),
        (SMS | {"message": "{{ 1 + }}"}, "message"),
        (SMS | {"message": "Hello", "title": "{{ crew }}"}, "title"),
        (SMS | {"message": "Hello", "to": ["{{ crew }}"]}, "to/0"),
        (SMS | {"message": "Hello", "to": ["+15555550100,+15555550101"]}, "to/0"),
        ({"log": "{{ crew }}"}, "log"),
        ({"webhook": "nowhere"}, "webhook"),
    ]:
        assert pointers(await save(server, action)) == [f"/scenes/0/then/0/{key}"]


@pytest.mark.parametrize("message", ["{{ crew }}", "{{ panel.txet }}"])
async def test_a_template_in_use_cannot_gain_an_unknown_placeholder(server, message):
    ok(await save(server, SMS | {"template": "alarm"}))
    reply = await server.api.put("/sites/home/templates/alarm", json={"message": message})
    assert reply.status_code in (400, 409)
    assert (await server.get("/sites/home/templates/alarm"))["message"] == ALARM["message"]


@pytest.mark.parametrize("path", ["templates/alarm", "channels/crew"])
async def test_what_a_scene_uses_cannot_be_deleted(server, path):
    ok(await save(server, {"notify": "crew", "template": "alarm"}, channels=[{"id": "crew"}]))
    assert "tell" in json.dumps(problem(await server.api.delete(f"/sites/home/{path}"), 409))


async def test_a_channel_without_a_url_fails_at_once(server):
    ok(await save(server, SMS | {"template": "alarm"}))
    await say(server, "fire")
    failed = (await soon(lambda: failures(server)))[0]
    assert failed["error"]["error_code"] == "ACTION_SMS_NOT_CONFIGURED"
    assert failed["data"]["final"]


TEXTS = [
    '{{ panel.text }} {to} "}, \\n %0A &to=1 :smile: Çatı',
    "x\r\nBcc: other@example.com\r\n.\r\nQUIT",
    "<a href='x'>b</a> &amp; **c**",
    "=?utf-8?q?a=0D=0ABcc:_other@example.com?=",
]


async def test_device_text_stays_text_in_an_sms(server, gateway):
    text = " ".join(TEXTS)
    channels = [{"id": "sms", "url": f"json://{gateway.address}/send"}]
    ok(await save(server, SMS | {"template": "alarm"}, channels=channels))
    await say(server, text)
    [sms] = await soon(
        lambda: [post for post in gateway.posts if text[:2] in post.json["message"][8:]]
    )
    assert (sms.json["message"], sms.json["to"]) == (f"It says {text}", SMS["to"])


@pytest.mark.parametrize("text", TEXTS)
async def test_device_text_stays_text_in_an_email_and_its_subject(server, mailbox, text):
    action = {"notify": "email", "to": "a+b@example.com", "template": "alarm"}
    action["title"] = "{{ trigger.value }}"
    ok(await save(server, action, channels=[{"id": "email", "url": mailbox.url}]))
    await say(server, text)
    [(recipients, mail)] = await soon(
        lambda: [each for each in mailbox.mails if each[1]["Subject"]]
    )
    assert (recipients, mail["Bcc"]) == (["a+b@example.com"], None)
    assert mail["Subject"] == " ".join(text.replace("=?", "= ?").split())
    assert mail.get_body("plain").get_content().split() == f"It says {text}".split()
    assert not any(
        "<a " in part.get_content() for part in mail.walk() if part.get_content_subtype() == "html"
    )


async def test_device_text_cannot_add_a_recipient(server, gateway):
    for channel, text in [
        ("sms", "+15555550100,+15555550101"),
        ("sms", "+15555550100&to=1"),
        ("email", "a@example.com\nb@example.com"),
        ("email", "a%40example.com%2Cb@example.com"),
        ("push", "mine/yours"),
        ("push", "mine%2Cyours"),
    ]:
        action = {"notify": channel, "to": "{{ trigger.value }}", "message": "Hello"}
        ok(
            await save(
                server, action, channels=[{"id": channel, "url": f"json://{gateway.address}"}]
            )
        )
        await say(server, text)
        failed = (await failures(server))[0]
        assert text[:4] in failed["error"]["error_message"]
        assert failed["error"]["error_code"] == "ACTION_INVALID_RECIPIENT"
        assert not gateway.posts


async def test_a_gateway_gets_its_own_field_names_and_header(server, gateway):
    url = f"json://{gateway.address}/send?:phone={{to}}&:message=text&+X-Api-Key={TOKEN}"
    ok(await save(server, SMS | {"message": "Hello"}, channels=[{"id": "sms", "url": url}]))
    await say(server, "fire")
    sms = (await soon(lambda: gateway.posts))[0]
    assert (sms.json["phone"], sms.json["text"]) == (SMS["to"], "Hello")
    assert sms.headers["X-Api-Key"] == TOKEN


async def test_only_an_admin_sets_a_url_and_an_editors_save_keeps_it(server, gateway):
    channel = {"id": "sms", "url": f"json://{gateway.address}"}
    ok(await save(server, SMS | {"template": "alarm"}, channels=[channel]))
    editor = await server.client_as("editor")
    problem(await editor.put("/sites/home/channels/sms", json=channel), 403)
    problem(await editor.put("/sites/home/document", json={"channels": [channel]}), 403)
    assert ok(await editor.put("/sites/home/channels/sms", json={"name": "Crew"}))["has_url"]


@pytest.mark.parametrize(
    "reply",
    [f"HTTP/1.0 401 No\r\nnot a header\r\n\r\n{TOKEN}", TOKEN],
)
async def test_no_secret_is_in_a_reply_log_export_or_audit_entry(
    server, gateway, hook, reply, caplog, capfd
):
    caplog.set_level(logging.DEBUG)
    gateway.reply = reply.encode()
    channel = {"id": "sms", "url": f"json://me:{TOKEN}@{gateway.address}/{TOKEN}?-key={TOKEN}"}
    webhook = {"id": "all", "url": f"http://{hook.address}", "events": "*", "secret": SIGNING}
    replies = [
        await save(server, SMS | {"template": "alarm"}, channels=[channel], webhooks=[webhook])
    ]
    await say(server, "fire")
    await soon(lambda: failures(server))

    replies.append(await server.api.put("/sites/home/channels/sms", json=channel | {"name": "A"}))
    replies.append(await server.api.put("/sites/home/webhooks/all", json=webhook | {"name": "A"}))
    paths = "document audit ledger runs dead-letters channels channels/sms channels/sms/attempts"
    for path in [*paths.split(), "webhooks", "webhooks/all", "webhooks/all/attempts"]:
        replies.append(await server.api.get(f"/sites/home/{path}"))
    assert not await server.ids("/sites/home/channels", q=TOKEN)
    replies.append(await server.api.delete("/sites/home/webhooks/all"))
    replies.append(await server.api.get("/sites/home/audit"))
    logged = [record.getMessage() for record in caplog.records if record.name != "httpx"]
    for text in [*(json.dumps(ok(each)) for each in replies), *logged, *capfd.readouterr()]:
        assert TOKEN not in text
        assert SIGNING.removeprefix("whsec_") not in text


async def test_a_refusal_does_not_repeat_a_secret(server, caplog):
    await server.home()
    for kind, body in [
        ("channels", f"url: nothing://{TOKEN}"),
        ("channels", f"url: twilio://{TOKEN}"),
        ("channels", f"url: 'json://[{TOKEN}'"),
        ("channels", f"url: json://{TOKEN}{'x' * 20_000}"),
        ("channels", f"url: [json://{TOKEN}]"),
        ("channels", f"url: {{{TOKEN}: 1}}"),
        ("channels", f"url: 'json://{TOKEN}"),
        ("channels", f"url: json://{TOKEN}: 1"),
        ("channels", f"ulr: json://{TOKEN}"),
        ("webhooks", f"url: http://me:{TOKEN}@127.0.0.1"),
        ("webhooks", f"url: http://127.0.0.1\nsecret: whsec_{TOKEN}"),
        ("webhooks", f"url: http://127.0.0.1\nsecret: [{TOKEN}]"),
    ]:
        headers = {"content-type": "application/yaml"}
        reply = await server.api.put(f"/sites/home/{kind}/sms", content=body, headers=headers)
        assert TOKEN not in json.dumps(problem(reply, 400)) + caplog.text


async def test_a_channel_written_as_its_url_alone_is_refused_without_it(server):
    url = f"json://{TOKEN}"
    for channels in (url, [url], {"sms": url}, [{"sms": url}], [[url]], {"sms": {"url": url}}):
        reply = await server.api.put("/sites/home/document", json={"channels": channels})
        assert TOKEN not in json.dumps(problem(reply, 400))
