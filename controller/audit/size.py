"""Finds objects that are near one of the API server's limits of size."""

import heapq
from collections.abc import Iterator
from operator import itemgetter
from typing import Any, NamedTuple

from quiesce.controller.audit.findings import FieldSize, Finding, Subject
from quiesce.controller.audit.managers import Steps, owners_of
from quiesce.controller.kinds import wire
from quiesce.controller.kinds.kind import Kind
from quiesce.controller.kinds.objects import LAST_APPLIED
from quiesce.controller.writes.classify import Difference

NEAR = 0.8
ANNOTATIONS_LIMIT = 256 << 10
DATA_LIMIT = 1 << 20
"""For the values of a ConfigMap or a Secret."""
REQUEST_LIMIT = 3 << 19
"""etcd's default. The API server's own limit is twice this."""
LARGEST = 3

_CURES = {
    "request": "split it into several objects, or keep the bulk outside the API server",
    "data": "split it into several objects, or keep the bulk in a volume or an image",
    "annotations": "move the bulk out of annotations; `kubectl apply --server-side` keeps no copy there",
    "client-side apply": "use `kubectl apply --server-side`: plain apply copies the object into an annotation",
}


class _Measure(NamedTuple):
    limit: str
    size: int
    allowed: int
    counted: dict[str, Any]
    """The part of the object that counts."""


def oversize(subject: Subject, raw: bytes) -> Finding | None:
    if len(raw) < NEAR * ANNOTATIONS_LIMIT:
        return None
    obj = wire.decode(raw)
    measure = next(_breaches(subject.kind, obj, len(raw)), None)
    if not measure:
        return None
    parts = heapq.nlargest(LARGEST, _parts(measure.counted, (), measure.size // 10), key=itemgetter(1))
    largest = [(steps, size) for steps, size in parts if size >= parts[0][1] / 100]
    fields = tuple(FieldSize(Difference("changed", steps, None, None).path, size) for steps, size in largest)
    return subject.finding(
        "size",
        fields[0].path,
        owners_of(obj, largest[0][0]),
        _CURES[measure.limit],
        limit=measure.limit,
        limit_bytes=measure.allowed,
        size_bytes=measure.size,
        largest_fields=fields,
    )


def _breaches(kind: Kind[Any], obj: dict[str, Any], size: int) -> Iterator[_Measure]:
    """The limits that it is near, gravest first."""
    data, payload = {}, 0
    if kind.gvk in (("v1", "ConfigMap"), ("v1", "Secret")):
        data = {name: obj[name] for name in ("data", "binaryData") if obj.get(name)}
        payload = sum(_stored(data[name], name == "binaryData" or kind.kind == "Secret") for name in data)
        size += payload - len(_as_go_writes(data))  # it is stored without JSON's escapes, or base64
    annotations = obj["metadata"].get("annotations") or {}
    for measure in (
        _Measure("request", size, REQUEST_LIMIT, obj),
        _Measure("data", payload, DATA_LIMIT, data),
        _Measure(
            "annotations", _total(annotations), ANNOTATIONS_LIMIT, {"metadata": {"annotations": annotations}}
        ),
    ):
        if measure.size >= NEAR * measure.allowed:
            yield measure

    kept = {name: value for name, value in annotations.items() if name != LAST_APPLIED}
    manifest = _manifest(kind, obj, kept)
    applied = _total(kept) + len(LAST_APPLIED) + len(_as_go_writes(manifest) + b"\n")
    if applied > ANNOTATIONS_LIMIT:
        yield _Measure("client-side apply", applied, ANNOTATIONS_LIMIT, manifest)


def _manifest(kind: Kind[Any], obj: dict[str, Any], annotations: dict[str, str]) -> dict[str, Any]:
    """What somebody would apply to get this object, and so what kubectl would copy."""
    metadata = {
        name: value for name, value in obj["metadata"].items() if name in ("name", "namespace", "labels")
    }
    own = {
        "apiVersion": kind.api_version,
        "kind": kind.kind,
        "metadata": metadata | {"annotations": annotations},
    }
    return {name: value for name, value in obj.items() if name != "status"} | own


def _total(annotations: dict[str, str]) -> int:
    return sum(len(name) + len(value.encode()) for name, value in annotations.items())


def _stored(values: dict[str, str], base64: bool) -> int:
    size = sum(len(value.encode()) for value in values.values())
    return size * 3 // 4 if base64 else size


def _as_go_writes(value: Any) -> bytes:
    return wire.encode(value).replace(b"<", rb"\u003c").replace(b">", rb"\u003e").replace(b"&", rb"\u0026")


def _parts(value: dict[str, Any], steps: Steps, large: int) -> Iterator[tuple[Steps, int]]:
    """Each field and its size. A map that has a large field is given as its fields, any other as a whole."""
    sizes = {name: len(wire.encode(child)) for name, child in value.items()}
    if steps and max(sizes.values(), default=0) < large:
        yield steps, len(wire.encode(value))
        return
    for name, child in value.items():
        if isinstance(child, dict):
            yield from _parts(child, (*steps, name), large)
        else:
            yield (*steps, name), sizes[name]
