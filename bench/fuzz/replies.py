"""Bytes are a reply, are not yet one, or raise `BadReply`. How they are cut into reads changes no reply."""

import gzip

from quiesce.controller.api import replies, transport
from quiesce.controller.api.replies import BadReply, ReplyReader
from quiesce.controller.api.warnings import texts_of
from quiesce.controller.errors import api_error

replies.MAX_REPLY_BYTES = 1 << 16  # within the fuzzer's reach

_PACKED = gzip.compress(b'{"a":1}\n' * 99, mtime=0)
_BOMB = gzip.compress(bytes(1 << 17), mtime=0)
SEEDS = [
    b'HTTP/1.1 200 OK\r\nWarning: 299 - "a \\"b\\""\r\nContent-Length: 2\r\n\r\n{}',
    b"HTTP/1.1 103 Early\r\n\r\nHTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\n{}\r\n0\r\nA: b\r\n\r\n",
    b"HTTP/1.0 200 OK\r\nContent-Encoding: gzip\r\n\r\n" + _PACKED * 2,
    b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nContent-Length: %d\r\n\r\n%s" % (len(_BOMB), _BOMB),
    b'HTTP/1.1 503 No\r\nRetry-After: Fri, 31 Dec 1999 23:59:59 GMT\r\n\r\n{"message":"m","details":{"causes":[]}}',
    b"HTTP/1.1 200 OK\r\nContent-Length: 99999\r\nTransfer-Encoding: chunked\r\n\r\n2\r\n{}\r\n0\r\n\r\n",
    b"HTTP/1.1 429 Slow\nRetry-After: 1\nConnection: close\n\n",
    b"HTTP/1.1 101 Switch\r\nConnection: upgrade\r\nUpgrade: h2c\r\n\r\n",
]
WORDS = [b"\r\n", b"Content-Length: ", b"Transfer-Encoding: chunked\r\n", b"identity", b"204", b"304", b"100"]


def _read(data: bytes, step: int, streaming: bool) -> tuple[int, bytes] | None:
    reader, pieces = ReplyReader(), []
    reader.expect(pieces.append if streaming else None)
    try:
        for start in range(0, len(data), step):
            if reply := reader.feed(data[start : start + step]):
                break
        else:
            reply = reader.feed_eof()
    except BadReply as error:
        assert str(error).startswith("the reply")
        return None
    if not reply:
        return None
    assert len(reply.body) <= replies.MAX_REPLY_BYTES
    assert (transport.retry_after(reply) or 0) >= 0
    texts_of(reply)
    api_error(reply.body, reply.code)
    return reply.code, b"".join(pieces) + reply.body


def check(data: bytes) -> None:
    whole = _read(data, 1 << 20, streaming=False)
    assert _read(data, 7, streaming=False) == whole
    assert _read(data, 13, streaming=True) == whole or whole is None
