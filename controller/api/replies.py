"""Reads HTTP/1.1 replies from bytes, with no I/O: whatever a gateway may send, up to stated sizes."""

import zlib
from collections.abc import Callable, Iterator

import httptools
import msgspec

MAX_REPLY_BYTES = 256 << 20
"""Of a body that is not a stream, both as it is sent and unpacked."""
MAX_HEAD_BYTES = 1 << 20
_PIECE = 1 << 20


class BadReply(ConnectionError):
    """The server answered, with something that cannot be used. Asking again would not help."""


class Oversized(BadReply):
    def __init__(self) -> None:
        super().__init__(f"the reply is over the limit of {MAX_REPLY_BYTES} bytes")


class Reply(msgspec.Struct, gc=False):
    code: int
    fields: list[tuple[bytes, bytes]]
    """The headers as they came, but for their names' case."""
    headers: dict[bytes, bytes]
    """The last of each name."""
    body: bytes = b""


class ReplyReader:
    """Reads the replies on one connection. After it has raised, it is of no more use."""

    def __init__(self) -> None:
        self.head: Reply | None = None
        """The reply, from when its headers have come."""
        self.complete = True
        self.keep_alive = False
        self.streaming = False
        self.may_switch = False
        """The request asks for an upgrade. After a 101, all that comes goes to `on_stream` as it is."""
        self._switched = False
        self.received = 0
        self._parts: list[bytes] = []
        self._fields: list[tuple[bytes, bytes]] = []
        self.on_body = self._parts.append  # the parser calls it many times a reply, and it runs no Python
        self._parser = httptools.HttpResponseParser(self)
        # What RFC 9112 lets a client accept, and Go does. The dangers in the name are those of a proxy.
        self._parser.set_dangerous_leniencies(
            lenient_headers=True,
            lenient_chunked_length=True,
            lenient_optional_cr_before_lf=True,
            lenient_spaces_after_chunk_size=True,
        )
        self.on_stream: Callable[[bytes], None] | None = None
        self._gunzip: _Gunzip | None = None
        self._bodiless = False
        self._encoded = False
        self._body_at = 0
        """How much had come when the body last grew."""

    def expect(self, on_stream: Callable[[bytes], None] | None = None, bodiless: bool = False) -> None:
        """A request has gone out. With `on_stream`, the body of a 200 goes there, from a call at the headers.

        `bodiless` is for HEAD and CONNECT, whose replies end at their headers whatever those say.
        """
        self.head = self._gunzip = None
        self._fields.clear()  # of the last reply's trailers
        self.complete = self.keep_alive = self.streaming = False
        self.received = self._body_at = 0
        self.on_stream, self._bodiless = on_stream, bodiless

    def feed(self, data: bytes | memoryview) -> Reply | None:
        """The reply, if this completes it. Raises `BadReply`, or whatever `on_stream` raised."""
        if self.complete:
            if not (self._switched and self.on_stream):  # such as a proxy's 408 on an idle connection
                raise BadReply("a reply came to no request")
            self.on_stream(bytes(data))
            return None
        parts = len(self._parts)
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade) as error:
            if self._switched and isinstance(error, httptools.HttpParserUpgrade):
                self.keep_alive = False
                return self.feed(data[error.args[0] :])
            if not self.complete:
                if self.streaming:
                    self._flush()
                cause = "it switches protocols" if isinstance(error, httptools.HttpParserUpgrade) else error
                raise BadReply(f"the reply is not valid HTTP: {cause}") from None
            self.keep_alive = False
        if self.streaming and self._parts and not self.complete:
            self._body_at = self.received
            self._flush()
            return None
        self.received += len(data)
        if self.complete:
            return self._finish()
        if len(self._parts) > parts:
            self._body_at = self.received
        elif self.received - self._body_at > MAX_HEAD_BYTES:
            raise BadReply(f"the reply's headers are over the limit of {MAX_HEAD_BYTES} bytes")
        if self.streaming:
            self._flush()
        elif self.head:
            headers = self.head.headers
            promised = b"" if b"transfer-encoding" in headers else headers.get(b"content-length", b"").strip()
            if max(self.received, float(promised) if promised.isdigit() else 0) > MAX_REPLY_BYTES:
                raise Oversized
        return None

    def feed_eof(self) -> Reply | None:
        """The reply, if it is one whose end is that of the connection."""
        if self._switched:
            return self.head
        if (
            self.complete
            or not self.head
            or self.head.headers.keys() & {b"content-length", b"transfer-encoding"}
        ):
            return None
        self.complete = True
        return self._finish()

    def on_header(self, name: bytes, value: bytes) -> None:
        self._fields.append((name.lower(), value))

    def on_headers_complete(self) -> None:
        if self.complete:
            raise BadReply("a reply came to no request")  # it stops the parser, and `feed` keeps the first
        code, fields, self._fields = self._parser.get_status_code(), self._fields, []
        if not 100 <= code < 200:  # those come before the reply itself
            headers = dict(fields)
            self.head = Reply(code, fields, headers)
            coding = headers.get(b"transfer-encoding", b"chunked")
            self._encoded = coding != b"chunked" or b"content-encoding" in headers
            self.streaming = code == 200 and self.on_stream is not None
            self.complete = self._bodiless
        elif code == 101 and self.may_switch:
            self.head = Reply(code, fields, dict(fields))
            self.complete = self._switched = b"upgrade" in self.head.headers

    def on_message_complete(self) -> None:
        if self.head and not self.complete:
            self.complete, self.keep_alive = True, self._parser.should_keep_alive()

    def _finish(self) -> Reply:
        reply = self.head
        assert reply
        if self.streaming:
            self._flush()
            self.streaming = False
        elif self._bodiless:
            self._parts.clear()
        elif self.received > MAX_REPLY_BYTES:
            raise Oversized
        elif self._encoded:
            pieces, size = [], 0
            for piece in self._decoded():
                pieces.append(piece)
                if (size := size + len(piece)) > MAX_REPLY_BYTES:
                    raise Oversized
            reply.body = b"".join(pieces)
        else:
            reply.body = b"".join(self._parts)
            self._parts.clear()
        if self._gunzip and self._gunzip.unfinished:
            raise BadReply("the reply's gzip data is cut short")
        self.head = self.on_stream = None
        return reply

    def _flush(self) -> None:
        assert self.on_stream
        if self._encoded:
            for piece in self._decoded():
                self.on_stream(piece)
        else:
            data = b"".join(self._parts)
            self._parts.clear()
            self.on_stream(data)

    def _decoded(self) -> Iterator[bytes] | tuple[bytes]:
        """What has come of the body since the last call, as one piece or more."""
        assert self.head
        data, headers = b"".join(self._parts), self.head.headers
        self._parts.clear()
        if headers.get(b"transfer-encoding", b"chunked").strip().lower() != b"chunked":
            raise BadReply("the reply has a Transfer-Encoding other than chunked")
        if b"content-encoding" not in headers or not data:
            return (data,)
        encoding = headers[b"content-encoding"].strip().lower()
        if encoding in (b"", b"identity"):
            return (data,)
        if encoding not in (b"gzip", b"x-gzip"):
            raise BadReply("the reply has a Content-Encoding other than gzip")
        self._gunzip = self._gunzip or _Gunzip()
        return self._gunzip.unpack(data)


class _Gunzip:
    """Unpacks in pieces, so that a small reply cannot take much memory before it is refused."""

    def __init__(self) -> None:
        self._member = zlib.decompressobj(31)
        self.unfinished = False

    def unpack(self, data: bytes) -> Iterator[bytes]:
        for start in range(0, len(data), 1 << 14):  # zlib copies all the input that a call leaves over
            rest, piece = data[start : start + (1 << 14)], b""
            while rest or (self.unfinished and len(piece) == _PIECE):
                try:
                    piece = self._member.decompress(rest, _PIECE)
                except zlib.error:
                    raise BadReply("the reply's gzip data is corrupt") from None
                rest, self.unfinished = self._member.unconsumed_tail, not self._member.eof
                if self._member.eof:
                    rest, self._member = self._member.unused_data, zlib.decompressobj(31)
                yield piece
