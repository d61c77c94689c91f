"""Reviews sent straight to the listener, as no API server would send them."""

import asyncio
import json
import ssl

import aiohttp
import pytest

from quiesce.controller import ConfigError, Manager, Options
from quiesce.controller.webhooks import server
from quiesce.metrics import webhooks as metrics
from tests.controller.webhooks.gadgets import GROUP, hooks

VALIDATE = hooks.path("validate")
UNVERIFIED = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
UNVERIFIED.check_hostname, UNVERIFIED.verify_mode = False, ssl.CERT_NONE


def gadget(version="v2", name="g", **spec):
    return {"apiVersion": f"{GROUP}/{version}", "kind": "Gadget", "metadata": {"name": name}, "spec": spec}


def admission(version="v1", **request):
    kind = {"group": GROUP, "version": "v2", "kind": "Gadget"}
    request = {"uid": "7", "operation": "CREATE", "kind": kind, "object": gadget()} | request
    return json.dumps(
        {"apiVersion": f"admission.k8s.io/{version}", "kind": "AdmissionReview", "request": request}
    )


def conversion(version, *objects):
    request = {"uid": "7", "desiredAPIVersion": f"{GROUP}/{version}", "objects": objects}
    return json.dumps(
        {"apiVersion": "apiextensions.k8s.io/v1", "kind": "ConversionReview", "request": request}
    )


async def send(manager, path, body, method="POST", content_type="application/json"):
    async with (
        aiohttp.ClientSession() as session,
        session.request(
            method,
            f"https://{manager.addresses['webhooks']}{path}",
            data=body,
            headers={"Content-Type": content_type},
            ssl=UNVERIFIED,
        ) as reply,
    ):
        return reply.status, await reply.text()


async def first_line(manager, length, body):
    """The answer to a request that declares one length and sends less."""
    reader, writer = await asyncio.open_connection(*manager.addresses["webhooks"].split(":"), ssl=UNVERIFIED)
    head = (
        f"POST {VALIDATE} HTTP/1.1\r\nHost: h\r\nContent-Type: application/json\r\nContent-Length: {length}"
    )
    writer.write(f"{head}\r\n\r\n{body}".encode())
    line = await reader.readline()
    writer.transport.abort()
    return line


async def test_what_is_no_review_is_refused_with_its_cause(cluster, monkeypatch):
    deep = admission().replace('"spec": {}', f'"spec": {"[" * 200_000}{"]" * 200_000}')
    async with cluster.run(hooks) as manager:
        for path, body, cause in [
            (VALIDATE, "", "truncated"),
            (VALIDATE, "{nonsense", "malformed"),
            (VALIDATE, admission().encode().replace(b'"7"', b'"\xff"'), "not a valid review"),
            (VALIDATE, "[]", "Expected `object`"),
            (VALIDATE, admission("v9"), "$.apiVersion"),
            (VALIDATE, admission(uid=None), "$.request.uid"),
            (VALIDATE, admission(object=None), "CREATE needs an object"),
            (VALIDATE, admission(operation="UPDATE"), "UPDATE needs an oldObject"),
            (VALIDATE, admission(operation="DELETE"), "DELETE needs an oldObject"),
            (VALIDATE, admission(operation="create"), "$.request.operation"),
            (VALIDATE, admission(kind={"kind": "Pod"}), "reviews only Gadget"),
            (VALIDATE, conversion("v1"), "$.apiVersion"),
            ("/convert", admission(), "$.apiVersion"),
            ("/convert", conversion("v1", 5), "Expected `object`"),
        ]:
            status, text = await send(manager, path, body)
            assert (status, cause in text) == (400, True), (cause, text)
        status, text = await send(manager, VALIDATE, deep)  # from Python 3.14, the stack's size is the limit
        assert (status == 400 and "nested too deeply" in text) or '"allowed":false' in text, text
        assert (await send(manager, VALIDATE, None, "GET"))[0] == 405
        assert (await send(manager, VALIDATE, admission(), content_type="text/plain"))[0] == 415
        assert (await send(manager, "/other", admission()))[0] == 404

        async def endless():
            for _ in range(8):
                yield b" " * (1 << 20)

        assert await send(manager, VALIDATE, endless()) == (413, "the review is over the limit of 7 MiB\n")
        assert b" 413 " in await first_line(manager, 1 << 40, "{")
        with monkeypatch.context() as patched:
            patched.setattr(server, "READ_TIMEOUT", 0.05)
            assert b" 408 " in await first_line(manager, 100, "{")

        large = gadget(colour="x" * (3 << 20))
        _, text = await send(
            manager, VALIDATE, admission("v1beta1", operation="UPDATE", object=large, oldObject=large)
        )
        assert json.loads(text) == {
            "apiVersion": "admission.k8s.io/v1beta1",
            "kind": "AdmissionReview",
            "response": {"uid": "7", "allowed": True},
        }
        assert manager.registry.total(metrics.PANICS) == manager.registry.total(metrics.IN_FLIGHT) == 0


async def test_a_list_converts_in_order_between_any_two_versions(cluster):
    async def convert(version, *objects):
        return json.loads((await send(manager, "/convert", conversion(version, *objects)))[1])["response"]

    kept = gadget("v1", "a", halfSize=1.5)
    kept["metadata"] |= {"uid": "1", "managedFields": [{"manager": "m"}], "labels": {"a": "b"}}
    async with cluster.run(hooks) as manager:
        answer = await convert("v3", kept, gadget("v2", "b", unknown=1), gadget("v3", "c"))
        assert (answer["uid"], answer["result"]) == ("7", {"status": "Success"})
        assert answer["convertedObjects"] == [
            gadget("v3", size=3) | {"metadata": kept["metadata"]},  # 3 is the default, and is still written
            gadget("v3", "b", unknown=1),
            gadget("v3", "c"),
        ]
        for version, obj, cause in [
            ("v9", gadget(), f"there is no conversion from {GROUP}/v2 to {GROUP}/v9"),
            ("v2", gadget("v1", halfSize="x"), "Expected `float`, got `str`"),
            ("v2", gadget("v1") | {"kind": "Other"}, "no conversion of this kind"),
            (
                "v2",
                gadget("v1", colour="unconvertible"),
                "cannot convert Gadget g: KeyError; see the replica's log",
            ),
        ]:
            answer = await convert(version, gadget(version), obj)
            assert (answer["result"]["status"], "convertedObjects" in answer) == ("Failure", False)
            assert cause in answer["result"]["message"]
        assert manager.registry.total(metrics.CONVERSION_PANICS) == 1

        taken = Options(cluster.control_plane.kubeconfig, webhook_bind_address=manager.addresses["webhooks"])
        with pytest.raises(ConfigError, match="pass another --webhook-bind-address"):
            await Manager([hooks], taken).run()
