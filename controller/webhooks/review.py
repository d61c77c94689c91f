"""An admission handler's one argument besides the object: the request, lookups, and ways to object."""

from functools import cached_property
from typing import Any, Generic, Literal, TypeVar

import msgspec
from structlog.typing import FilteringBoundLogger

from quiesce.controller.api.client import LiveReader
from quiesce.controller.cache.reader import Reader
from quiesce.controller.errors import InvalidObject, QuiesceError
from quiesce.controller.kinds.kind import Kind
from quiesce.controller.kinds.objects import AnyObject, Model, key_of
from quiesce.controller.logs import log
from quiesce.controller.runtime.environment import Environment
from quiesce.controller.runtime.options import Flag, Options
from quiesce.controller.runtime.sync_context import SyncLiveReader, SyncReader
from quiesce.controller.runtime.threads import Portal
from quiesce.controller.text import printable

T = TypeVar("T", bound=AnyObject)
V = TypeVar("V")

NULL = msgspec.Raw(b"null")
MAX_VALUE = 200
"""Characters of an offending value that a refusal quotes."""


class Denied(QuiesceError):
    """Raise it to refuse the request. The user sees the message, with `code` as the HTTP status."""

    def __init__(self, message: str, code: int = 400) -> None:
        super().__init__(message)
        self.code = code


class User(Model):
    username: str = ""
    uid: str = ""
    groups: list[str] = []


class GroupVersionKind(Model):
    group: str = ""
    version: str = ""
    kind: str = ""


class AdmissionRequest(Model):
    uid: str
    operation: Literal["CREATE", "UPDATE", "DELETE", "CONNECT"]
    kind: GroupVersionKind
    name: str = ""
    namespace: str = ""
    user_info: User = msgspec.field(default_factory=User)
    dry_run: bool | None = None
    object: msgspec.Raw = NULL
    old_object: msgspec.Raw = NULL

    def __post_init__(self) -> None:
        if self.operation != "DELETE" and memoryview(self.object)[0] != ord("{"):
            raise ValueError(f"{self.operation} needs an object")
        if self.operation in ("UPDATE", "DELETE") and memoryview(self.old_object)[0] != ord("{"):
            raise ValueError(f"{self.operation} needs an oldObject")


class Review(Generic[T]):
    """One request to create, update or delete an object.

    `get`, `list`, `lookup`, `keys` and `view` read the replica's cache, as a reconciler's do. The cache may
    lag by a moment: where a stale answer would be wrong, ask `live`.
    """

    def __init__(self, request: AdmissionRequest, kind: Kind[T], env: Environment, reader: Reader) -> None:
        self.get = reader.get
        self.list = reader.list
        self.lookup = reader.lookup
        self.keys = reader.keys
        self.view = reader.view
        self.discover = reader.discover
        self.server_version = reader.server_version
        self.reader = reader
        """Those reads alone."""
        self.operation = request.operation
        """`CREATE`, `UPDATE` or `DELETE`."""
        self.user = request.user_info
        self.dry_run = bool(request.dry_run)
        self.causes: list[tuple[str, str]] = []
        """The field and message of each `invalid` so far."""
        self.warnings: list[str] = []
        self._request = request
        self._kind = kind
        self._env = env

    @cached_property
    def old(self) -> T | None:
        """The stored object that an update replaces, or `None`.

        It is also `None` if the stored object does not fit the type, so that an update can repair it.
        """
        if self.operation != "UPDATE":
            return None
        try:
            return self._kind.decode(bytes(self._request.old_object))
        except InvalidObject:
            return None

    @property
    def live(self) -> LiveReader:
        """Reads that go to the API server, past the cache."""
        return self._env.client

    @property
    def options(self) -> Options:
        return self._env.options

    @property
    def log(self) -> FilteringBoundLogger:
        """A logger that names the kind and the key."""
        return log.bind(kind=self._kind.kind, key=key_of(self._request.name, self._request.namespace))

    def flag(self, flag: Flag[V]) -> V:
        """The value of one of the webhooks' or the controllers' `flags`."""
        return self._env.flags.of(flag)

    def invalid(self, field: str, message: str, value: Any = None) -> None:
        """Note a fault in a field, such as `spec.ports[2]`. All are refused together, as one 422."""
        if value is not None:
            shown = msgspec.json.encode(value, enc_hook=str).decode()
            message = f"Invalid value: {shown[:MAX_VALUE]}{'...' * (len(shown) > MAX_VALUE)}: {message}"
        self.causes.append((printable(field), printable(message)))

    def warn(self, message: str) -> None:
        """Show the user a warning, whatever the verdict."""
        self.warnings.append(printable(message))


class SyncReview(Generic[T]):
    """`Review` for a plain `def`, which runs in a thread: the same calls and guarantees, with no `await`."""

    def __init__(self, review: Review[T]) -> None:
        portal = Portal()
        self.reader = reader = SyncReader(review.reader, portal)
        self.get = reader.get
        self.list = reader.list
        self.lookup = reader.lookup
        self.keys = reader.keys
        self.view = reader.view
        self.discover = reader.discover
        self.server_version = reader.server_version
        self.live = SyncLiveReader(review.live, portal)
        self.operation = review.operation
        self.user = review.user
        self.dry_run = review.dry_run
        self.options = review.options
        self.flag = review.flag
        self.invalid = review.invalid
        self.warn = review.warn
        self._review = review

    @property
    def old(self) -> T | None:
        return self._review.old

    @property
    def log(self) -> FilteringBoundLogger:
        return self._review.log
