"""The API server's audit log: the independent witness of what was written."""

from pathlib import Path
from typing import NamedTuple

import msgspec

CONTROLLER_USER = "quiesce"

_START = b'{"kind":"Event","apiVersion":"audit.k8s.io/'

POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [
        {"level": "None", "users": ["system:apiserver"]},
        {"level": "Metadata", "verbs": ["create", "update", "patch", "delete", "deletecollection"]},
    ],
}


class Write(NamedTuple):
    """A request to write, whether or not it changed anything."""

    user: str
    verb: str
    resource: str
    """A plural, with the subresource if there is one: `pods` or `pods/status`."""
    namespace: str
    name: str
    code: int
    dry_run: bool
    time: str
    user_agent: str = ""


class AuditLog:
    """The API server's own record of writes, so a test of quiet need not trust the controller's counters."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def mark(self) -> int:
        """The present end of the log, to pass to `writes`."""
        return self.path.stat().st_size

    def writes(
        self, since: int = 0, *, user: str | None = CONTROLLER_USER, leases: bool = False
    ) -> list[Write]:
        """Requests to write after a mark: by default the controllers', and not those to Leases."""
        return [
            w for w in self.read(since)[0] if user in (None, w.user) and (leases or w.resource != "leases")
        ]

    def read(self, since: int) -> tuple[list[Write], int]:
        """Everybody's requests to write after a mark, and the mark from which to read on."""
        with self.path.open("rb") as log:
            log.seek(since)
            whole, end, _ = log.read().rpartition(b"\n")
        # A killed server may leave half a line, which its successor's first line then continues.
        lines = (line.rpartition(_START) for line in whole.splitlines())
        return [_write(start + rest) for _, start, rest in lines if start], since + len(whole + end)


def _write(line: bytes) -> Write:
    event = msgspec.json.decode(line)
    target = event.get("objectRef", {})
    return Write(
        user=event["user"].get("username", ""),
        verb=event["verb"],
        resource="/".join(filter(None, [target.get("resource"), target.get("subresource")])),
        namespace=target.get("namespace", ""),
        name=target.get("name", ""),
        code=event.get("responseStatus", {}).get("code", 0),
        dry_run="dryRun=" in event["requestURI"],
        time=event["requestReceivedTimestamp"],
        user_agent=event.get("userAgent", ""),
    )
