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
    names: list[bytes]
    values: list[bytes]
    warns: bool
    """It may have a `Warning`. Most replies need no more of their headers than this."""
    body: bytes = b""
    _headers: dict[bytes, bytes] | None = None

    @property
    def fields(self) -> list[tuple[bytes, bytes]]:
        """The headers as they came, but for their names' case."""
        return list(zip(map(bytes.lower, self.names), self.values, strict=True))

    @property
    def headers(self) -> dict[bytes, bytes]:
        """The last of each name."""
        self._headers = self._headers or dict(self.fields)
        return self._headers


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
        """Of a reply that is no stream."""
        self._parts: list[bytes] = []
        self._names: list[bytes] = []
        self._values: list[bytes] = []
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
        """The body may need more than the parser does to it."""
        self._since_body = 0
        """How much has come since the body last grew."""
        self._counted = 0  # of the parts

    def expect(self, on_stream: Callable[[bytes], None] | None = None, bodiless: bool = False) -> None:
        """A request has gone out. With `on_stream`, the body of a 200 goes there, from a call at the headers.

        `bodiless` is for HEAD and CONNECT, whose replies end at their headers whatever those say.
        """
        if self._names:  # the last reply's trailers
            self._names, self._values = [], []
        self.complete = self.keep_alive = False
        self.received = self._since_body = self._counted = 0
        self.on_stream, self._bodiless = on_stream, bodiless

    def feed(self, data: bytes | memoryview) -> Reply | None:
        """The reply, if this completes it. Raises `BadReply`, or whatever `on_stream` raised."""
        if self.complete:
            if not (self._switched and self.on_stream):  # such as a proxy's 408 on an idle connection
                raise BadReply("a reply came to no request")
            self.on_stream(bytes(data))
            return None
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
        if not self.streaming:
            self.received += len(data)
        elif self._parts and not self.complete:
            self._since_body = 0
            self._flush()
            return None
        if self.complete:
            return self._finish()
        self._check_size(len(data))
        if self.streaming:
            self._flush()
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
        self._names.append(name)
        self._values.append(value)

    def on_headers_complete(self) -> None:
        if self.complete:
            raise BadReply("a reply came to no request")  # it stops the parser, and `feed` keeps the first
        code, names = self._parser.get_status_code(), b" ".join(self._names).lower()
        reply = Reply(code, self._names, self._values, b"warning" in names)
        self._names, self._values = [], []
        if code >= 200 or code < 100:  # the others come before the reply itself
            self.head = reply
            self._encoded = b"content-encoding" in names or (
                b"transfer-encoding" in names and b"chunked" not in reply.values
            )
            self.streaming = self.on_stream is not None and code == 200
            self.complete = self._bodiless
        elif code == 101 and self.may_switch:
            self.head = reply
            self.complete = self._switched = b"upgrade" in reply.headers

    def on_message_complete(self) -> None:
        if self.head is not None and not self.complete:
            self.complete, self.keep_alive = True, self._parser.should_keep_alive()

    def _check_size(self, more: int) -> None:
        """Of a reply that is not complete yet."""
        self._since_body = 0 if len(self._parts) > self._counted else self._since_body + more
        self._counted = len(self._parts)
        if self._since_body > MAX_HEAD_BYTES:
            raise BadReply(f"the reply's headers are over the limit of {MAX_HEAD_BYTES} bytes")
        if self.head and not self.streaming:
            headers = self.head.headers
            promised = b"" if b"transfer-encoding" in headers else headers.get(b"content-length", b"").strip()
            if max(self.received, float(promised) if promised.isdigit() else 0) > MAX_REPLY_BYTES:
                raise Oversized

    def _finish(self) -> Reply:
        reply = self.head
        assert reply is not None
        if self.streaming:
            self._flush()
            self.streaming = False
        elif self.received > MAX_REPLY_BYTES:
            raise Oversized
        elif not self._bodiless:
            reply.body = self._decoded_whole() if self._encoded else b"".join(self._parts)
        if self._gunzip is not None:
            if self._gunzip.unfinished:
                raise BadReply("the reply's gzip data is cut short")
            self._gunzip = None
        self._parts.clear()
        self.head = self.on_stream = None
        return reply

    def _decoded_whole(self) -> bytes:
        pieces, size = [], 0
        for piece in self._decoded():
            pieces.append(piece)
            if (size := size + len(piece)) > MAX_REPLY_BYTES:
                raise Oversized
        return b"".join(pieces)

    def _flush(self) -> None:
        on_stream = self.on_stream
        assert on_stream is not None
        if self._encoded:
            for piece in self._decoded():
                on_stream(piece)
        else:
            data = b"".join(self._parts)
            self._parts.clear()
            on_stream(data)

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
