"""What a gateway before the API server may send, given to kubectl and to us."""

import asyncio
import gzip
import json
import time
from email.utils import formatdate

import pytest

from quiesce.controller import Client, ConfigMap, Fenced
from quiesce.controller.api import replies
from tests.controller.api.standins import NAME, Server, reply

BODY = json.dumps({"kind": "Thing", "text": "x" * 5000}).encode()
PACKED = gzip.compress(BODY)
OK = b"HTTP/1.1 200 OK\r\n"


def chunked(data, end=b"0\r\n\r\n"):
    return b"%x;note=1\r\n%s\r\n%X\r\n%s\r\n%s" % (10, data[:10], len(data) - 10, data[10:], end)


def sized(data):
    return b"Content-Length: %d\r\n\r\n%s" % (len(data), data)


READ = {
    "interim replies": b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n"
    + reply(BODY),
    "chunks and trailers": OK + b"transfer-encoding: Chunked\r\n\r\n" + chunked(BODY, b"0\r\nA: b\r\n\r\n"),
    "chunks and a length": (OK + b"Content-Length: 3\r\nTransfer-Encoding: chunked\r\n\r\n" + chunked(BODY),),
    "a body that ends with the connection": (OK + b"\r\n" + BODY,),
    "HTTP/1.0": (b"HTTP/1.0 200 OK\r\n" + sized(BODY),),
    "connection: close": (OK + b"CONNECTION: close\r\n" + sized(BODY),),
    "no reason": b"HTTP/1.1 200\r\n" + sized(BODY),
    "bare line feeds": b"HTTP/1.1 200 OK\nContent-Length: %d\n\n%s" % (len(BODY), BODY),
    "a folded header": OK + b"Via: a,\r\n b\r\n" + sized(BODY),
    "a long and odd header": OK + b"Set-Cookie: \xff" + b"c" * 100_000 + b"\r\nEmpty:\r\n" + sized(BODY),
    "gzip": OK + b"Content-Encoding: gzip\r\n" + sized(PACKED),
    "gzip in chunks": OK + b"Content-Encoding: GZIP\r\nTransfer-Encoding: chunked\r\n\r\n" + chunked(PACKED),
    "gzip in two members": OK
    + b"Content-Encoding: gzip\r\n"
    + sized(gzip.compress(BODY[:9]) + gzip.compress(BODY[9:])),
    "identity": OK + b"Content-Encoding: identity\r\n" + sized(BODY),
}
REFUSED = {
    "not HTTP": ((b"SSH-2.0-OpenSSH\r\n\r\n",), "not valid HTTP"),
    "a short body": ((reply(BODY)[:-1],), "connection was closed"),
    "short chunks": (
        (OK + b"Transfer-Encoding: chunked\r\n\r\n" + chunked(BODY, b""),),
        "connection was closed",
    ),
    "two lengths": (OK + b"Content-Length: 1\r\n" + sized(BODY), "not valid HTTP"),
    "short gzip": (OK + b"Content-Encoding: gzip\r\n" + sized(PACKED[:-9]), "gzip data is cut short"),
    "false gzip": (OK + b"Content-Encoding: gzip\r\n" + sized(BODY), "gzip data is corrupt"),
    "another transfer encoding": (
        (OK + b"Transfer-Encoding: br, chunked\r\n\r\n" + chunked(BODY),),
        "other than",
    ),
    "endless headers": (OK + b"A: " + b"a" * (11 << 20), "headers are over the limit of 1048576"),
    "a loop": (reply(b"", "302 Found", "Location: /thing"), "redirects 10 times"),
}


@pytest.fixture
def gateway(world):
    with Server(world.seen, world.pki.serving()) as gateway:
        world.use({"server": gateway.url})
        yield gateway


async def get_twice(client):
    return [(await client.transport.request("GET", "/thing"))[1] for _ in range(2)]


async def stream(client):
    pieces = []
    await client.transport.stream("/thing", lambda piece: pieces.append(piece) or 0, accept="*/*", idle=60)
    return b"".join(pieces)


@pytest.mark.parametrize("case", READ)
def test_it_reads_what_kubectl_reads(world, gateway, case):
    gateway.answer = lambda _: READ[case]
    assert (world.ask_kubectl("get", "--raw", "/thing")[0], world.said) == ("connected", BODY.decode())
    for loop in ({}, {"run": asyncio.run}):
        assert world.ask_us(get_twice, **loop)[0] == "connected", world.error
        assert world.result == [BODY, BODY]
    assert (world.ask_us(stream)[0], world.result) == ("connected", BODY)


@pytest.mark.parametrize("case", REFUSED)
def test_it_refuses_what_kubectl_refuses(world, gateway, case):
    answer, cause = REFUSED[case]
    gateway.answer = lambda _: answer
    assert world.ask_kubectl("get", "--raw", "/thing")[0] == "refused"
    for act in (get_twice, stream):
        assert world.ask_us(act)[0] == "refused" and cause in world.error


@pytest.mark.parametrize(
    ("method", "code", "followed"),
    [("GET", code, True) for code in (301, 302, 303, 307, 308)]
    + [("PUT", code, code > 303) for code in (301, 302, 303, 307, 308)],
)
def test_a_redirect_within_the_server_keeps_the_request_and_meets_the_fence(
    world, gateway, method, code, followed
):
    def answer(asked):
        got.append((asked.method, asked.target, asked.body, asked.headers["Authorization"]))
        return reply(b"", f"{code} Moved", "Location: new?a=b") if asked.target == "/x/old" else reply(BODY)

    got, checks, gateway.answer, body = [], [], answer, b"" if method == "GET" else b"{}"
    world.ask_us(
        lambda client: client.transport.request(method, "/x/old", body, guard=lambda: checks.append(1))
    )
    assert got == [
        (method, path, body, "Bearer s3cret-a") for path in ["/x/old", "/x/new?a=b"][: 1 + followed]
    ]
    assert len(checks) == 1 + len(got)  # one is before the connection is opened
    assert ("which makes it a GET" in world.error) != followed


@pytest.mark.parametrize(
    "elsewhere", ["{second}/p/", "//localhost:{port}/p/", "http://127.0.0.1:{port}/p/", "/q/"]
)
def test_credentials_follow_no_redirect_to_another_place(world, gateway, elsewhere):
    location = elsewhere.format(second=world.second.url, port=gateway.port)
    gateway.answer = lambda _: reply(b"", "307 Moved", f"Location: {location}?code=s3cret")
    world.use({"server": f"{gateway.url}/p"})
    assert len(world.ask_us(get_twice)[1]) == 1 and "where credentials are not sent" in world.error


def test_a_guard_that_refuses_sends_nothing(world, gateway):
    def guard():
        raise Fenced("not ours")

    assert world.ask_us(lambda client: client.transport.request("PUT", "/", b"{}", guard=guard)) == (
        "refused",
        [],
    )


def test_a_sign_in_page_is_no_object(world, gateway):
    gateway.answer = lambda _: OK + b"Content-Type: text/html\r\n" + sized(b"\n<html>")
    world.ask_us(lambda client: client.get(ConfigMap, "a", "b"))
    assert "a web page" in world.error


def test_retry_after_may_be_a_date(world, gateway):
    answers = [
        reply(b"", "503 Busy", f"Retry-After: {formatdate(time.time(), usegmt=True)}"),
        *[reply(BODY)] * 2,
    ]
    gateway.answer = lambda _: answers.pop(0)
    assert (world.ask_us(get_twice)[0], answers) == ("connected", [])


@pytest.mark.parametrize(
    "answer",
    [
        OK + b"Content-Length: 999999999999\r\n\r\n",
        OK + b"Transfer-Encoding: chunked\r\n\r\n" + chunked(bytes(200_000), b""),
        OK + b"Content-Encoding: gzip\r\n" + sized(gzip.compress(bytes(20_000_000))),
    ],
    ids=["promised", "sent", "unpacked"],
)
def test_a_reply_past_the_limit_is_refused_as_such_and_not_asked_for_again(
    world, gateway, monkeypatch, answer
):
    monkeypatch.setattr(replies, "MAX_REPLY_BYTES", 100_000)
    answers = [reply(BODY), answer]
    gateway.answer = lambda _: answers.pop(0)
    assert len(world.ask_us(get_twice)[1]) == 2 and "over the limit of 100000 bytes" in world.error


async def test_a_page_past_the_limit_is_asked_for_in_smaller_ones(cluster, monkeypatch):
    for number in range(150):
        data = {"a": "x" * (10_000 if number >= 50 else 1)}
        await cluster.client.create(ConfigMap.new(f"c{number:03}", cluster.namespace, data=data))
    monkeypatch.setattr(replies, "MAX_REPLY_BYTES", 800_000)
    assert len(await cluster.client.list(ConfigMap, cluster.namespace)) == 150


@pytest.mark.parametrize(
    ("far", "disabled", "asked"), [(True, False, True), (True, True, False), (False, False, False)]
)
def test_gzip_is_asked_of_a_server_that_is_not_on_this_machine(world, gateway, far, disabled, asked):
    encodings = []
    gateway.answer = lambda request: encodings.append(request.headers["Accept-Encoding"]) or reply(BODY)
    route = {"server": f"https://{NAME}:{gateway.port}", "proxy-url": world.proxy.url}
    world.use((route if far else {"server": gateway.url}) | {"disable-compression": disabled})
    world.ask_us(get_twice)
    assert encodings == ["gzip" if asked else None] * 2


async def test_the_api_servers_own_gzip_through_a_proxy(cluster, world):
    made = await cluster.client.create(ConfigMap.new("large", cluster.namespace, data={"a": "xy" * 400_000}))
    file = cluster.control_plane.kubeconfig_for()
    config = json.loads(file.read_text())
    config["clusters"][0]["cluster"]["proxy-url"] = world.proxy.url
    file.write_text(json.dumps(config))
    async with Client.connect(file) as client:
        _, _, headers = await client.api_client().call_api(
            f"/api/v1/namespaces/{made.namespace}/configmaps", "GET"
        )
        assert headers["Content-Encoding"] == "gzip"
        assert await client.list(ConfigMap, cluster.namespace) == [made]
        await client.delete(made)  # the audit's tests look for large objects in all namespaces
