"""kubernetes-asyncio's `ApiClient` on our transport, so that code written for it runs inside a reconciler.

Its requests get our credentials, proxies, retries, metrics and fence. Importing this loads the whole package.
"""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from http.client import responses
from typing import Any, Self, cast
from urllib.parse import urlencode

import aiohttp
from kubernetes_asyncio.client import ApiClient, ApiException, ApiValueError, Configuration
from kubernetes_asyncio.client.rest import RESTClientObject, RESTResponse
from multidict import CIMultiDict, CIMultiDictProxy

from quiesce.controller.api.access import header
from quiesce.controller.api.connections import Connection
from quiesce.controller.api.refusals import without_values
from quiesce.controller.api.replies import Reply
from quiesce.controller.api.transport import JSON, REQUEST_TIMEOUT, Guard, Request, Transport
from quiesce.controller.errors import Unreachable, api_error

STREAM_IDLE = 3600.0
"""A watch or a log may be quiet for long. The server ends a watch within the hour."""
MAX_LINE_BYTES = 16 << 20
_OURS = ("accept", "content-type", "user-agent", "authorization", "host", "content-length")


class BorrowedApiClient(ApiClient):
    def __init__(self, transport: Transport, guard: Guard | None) -> None:
        # The base class would open a session of its own, and load the system's authorities for it.
        assert transport.credentials.access
        server = str(transport.credentials.access.server)
        self.configuration = Configuration(host=server)
        self.rest_client = _Rest(transport, guard, server)
        self.client_side_validation = self.configuration.client_side_validation
        self.default_headers = {"User-Agent": "quiesce"}
        self.cookie = ""
        self.pool_threads = 1


class _Rest(RESTClientObject):
    def __init__(self, transport: Transport, guard: Guard | None, server: str) -> None:
        self._transport = transport
        self._guard = guard
        self._server = server
        self._streams: set[asyncio.Task[Reply]] = set()

    async def close(self) -> None:
        for stream in self._streams:
            stream.cancel()

    async def request(
        self,
        method: str,
        url: str,
        query_params: Any = None,
        headers: dict[str, Any] | None = None,
        body: Any = None,
        post_params: Any = None,
        _preload_content: bool = True,
        _request_timeout: Any = None,
    ) -> Any:
        path = url.removeprefix(self._server)
        if not path.startswith("/") or not (path.isascii() and path.isprintable()) or " " in path:
            raise ApiValueError(f"{url!r} is not a URL of the API server at {self._server}")
        if post_params:
            raise ApiValueError("the API server takes no forms")
        given = CIMultiDict({name: str(value) for name, value in (headers or {}).items()})
        lines = {name: header(name, value, f"the header {name!r}") for name, value in given.items()}
        request = Request(
            method,
            f"{path}?{urlencode(query_params)}" if query_params else path,
            b"" if body is None else body if isinstance(body, bytes) else json.dumps(body).encode(),
            given.get("Content-Type", JSON),
            given.get("Accept", JSON),
            _seconds(_request_timeout) or (REQUEST_TIMEOUT if _preload_content else STREAM_IDLE),
            guard=None if method in ("GET", "HEAD", "OPTIONS") else self._guard,
            headers="".join(line for name, line in lines.items() if name.lower() not in _OURS),
        )
        if not _preload_content and method == "GET":
            return await self._open(request)
        reply = await self._transport.send(request)
        if reply.code >= 400 and body is not None:
            reply.body = _without_values(reply, body)
        response = _Response()
        response.start(reply)
        response.end(reply.body)
        if not _preload_content:
            return response
        whole = RESTResponse(cast(Any, response), reply.body)
        if reply.code >= 300:
            raise ApiException(http_resp=cast(Any, whole))
        return whole

    async def _open(self, request: Request) -> "_Response":
        """Returns at the headers. A task takes the rest, until it ends or the response is closed."""
        response = _Response()

        def receiver(connection: Connection) -> Callable[[bytes], None]:
            def take(chunk: bytes) -> None:
                connection.deadline = time.monotonic() + request.timeout
                if not response.started.done():
                    assert connection.reader.head
                    response.content.set_transport(connection.transport)  # a slow reader pauses it
                    response.start(connection.reader.head)
                response.content.feed_data(chunk)

            return take

        def ended(task: asyncio.Task[Reply]) -> None:
            self._streams.discard(task)
            if task.cancelled():
                response.started.cancel()
                response.end()
            elif error := task.exception():
                response.fail(error)
            else:
                response.start(task.result())
                response.end(task.result().body)

        request.receiver, request.keep_alive = receiver, False  # its transport may be left paused
        task = response.task = asyncio.create_task(self._transport.send(request))
        self._streams.add(task)
        task.add_done_callback(ended)
        try:
            await response.started
        except BaseException:
            response.close()
            raise
        return response


class _Content(asyncio.StreamReader):
    async def iter_chunked(self, size: int) -> AsyncIterator[bytes]:
        while chunk := await self.read(size):
            yield chunk

    def iter_any(self) -> AsyncIterator[bytes]:
        return self.iter_chunked(1 << 16)


class _Response:
    """What callers use of aiohttp's `ClientResponse`, which they get with `_preload_content=False`."""

    def __init__(self) -> None:
        self.status, self.reason, self.ok = 0, "", False
        self.headers: CIMultiDictProxy[str] = CIMultiDictProxy(CIMultiDict())
        self.content = _Content(MAX_LINE_BYTES)
        self.started: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self.task: asyncio.Task[Reply] | None = None
        self._body: bytes | None = None

    def start(self, reply: Reply) -> None:
        if not self.started.done():
            self.status, self.reason, self.ok = reply.code, responses.get(reply.code, ""), reply.code < 400
            fields = [(name.decode("latin-1"), value.decode("latin-1")) for name, value in reply.fields]
            # An `ApiException` prints its headers, and a warning may quote values. The log has it.
            kept = [(name, value) for name, value in fields if self.ok or name != "warning"]
            self.headers = CIMultiDictProxy(CIMultiDict(kept))
            self.started.set_result(None)

    def end(self, body: bytes = b"") -> None:
        self.content.feed_data(body)
        self.content.feed_eof()

    def fail(self, error: BaseException) -> None:
        if not self.started.done():
            self.started.set_exception(error)
        else:  # `Watch` opens another stream after a `TimeoutError`
            silent = isinstance(error, Unreachable) and isinstance(error.__context__, TimeoutError)
            self.content.set_exception(TimeoutError() if silent else cast(Exception, error))

    async def read(self) -> bytes:
        if self._body is None:
            self._body = await self.content.read()
        return self._body

    async def text(self, encoding: str = "utf-8") -> str:
        return (await self.read()).decode(encoding)

    async def json(self) -> Any:
        return json.loads(await self.read())

    def close(self) -> None:
        if self.task:
            self.task.cancel()

    release = close

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()


def _seconds(timeout: Any) -> float | None:
    """Of a number, a pair for connecting and reading, or a `ClientTimeout`."""
    if isinstance(timeout, aiohttp.ClientTimeout):
        return timeout.total or timeout.sock_read
    return cast(float | None, timeout[1] if isinstance(timeout, tuple) else timeout)


def _without_values(reply: Reply, sent: Any) -> bytes:
    """The refusal's `Status` again. An `ApiException` prints it, and a reconciler's errors are logged."""
    with suppress(ValueError, TypeError):
        sent = json.loads(sent) if isinstance(sent, bytes) else sent
    error = without_values(api_error(reply.body, reply.code), sent)
    status = {"message": str(error), "reason": error.reason, "details": error.details, "code": error.code}
    return json.dumps({"kind": "Status", "apiVersion": "v1", "status": "Failure"} | status).encode()
