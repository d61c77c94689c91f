import asyncio

import pytest

from quiesce.controller.runtime.pages import serving

LARGE = b"x" * 5_000_000
PAGES = {
    "/a": lambda: (503, b"text"),
    "/large": lambda: asyncio.sleep(0, (200, LARGE)),
    "/broken": lambda: 1 / 0,
}


@pytest.mark.parametrize(
    ("sent", "status", "body"),
    [
        (b"GET /a?verbose HTTP/1.1\r\nHost: h\r\n\r\n", 503, b"text"),
        (b"GET http://h/a HTTP/1.0\r\n\r\n", 503, b"text"),
        (b"GET /a HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: h2c\r\n\r\n", 503, b"text"),
        (b"HEAD /a HTTP/1.1\r\n\r\n", 503, b""),
        (b"GET /large HTTP/1.1\r\n\r\n", 200, LARGE),
        (b"GET /b HTTP/1.1\r\n\r\n", 404, b"not found\n"),
        (b"GET /broken HTTP/1.1\r\n\r\n", 500, b"see the log\n"),
        (b"\x16\x03\x01\r\n\r\n", 400, b"not HTTP\n"),
        (
            b"GET /a HTTP/1.1\r\nA: ".ljust(65_541, b"a"),
            431,
            b"the headers are over the limit of 65536 bytes\n",
        ),
    ],
    ids=range(9),
)
async def test_each_request_gets_one_reply(sent, status, body):
    async with serving("127.0.0.1:0", PAGES) as address:
        reader, writer = await asyncio.open_connection(*address.split(":"))
        writer.write(sent)
        head, _, got = (await reader.read()).partition(b"\r\n\r\n")
        writer.close()
    assert (int(head.split()[1]), got) == (status, body)
