"""Custom kinds: two with a schema written by hand and a partial typed view, and one generated from its type."""

from typing import Any

from quiesce.controller import Conditions, Kind, Model, Resource, resource
from tests.controller.writes.model.builtin import COUNT, FLAG, MAP, TEXT, WORDS
from tests.controller.writes.model.shape import Shape

GROUP = "model.example.com"
VERSION = f"{GROUP}/v1"


class Port(Model):
    name: str
    number: int = 80


class PartialSpec(Model):
    replicas: int = 1
    enabled: bool | None = None
    note: str | None = None
    tags: set[str] = set()
    ports: list[Port] = []


class PartialDetail(Model):
    size: int = 0


class PartialStatus(Model):
    count: int = 0
    ready: bool | None = None
    detail: PartialDetail | None = None


@resource(VERSION, crd=False)
class Dial(Resource):
    spec: PartialSpec
    status: PartialStatus | None = None


@resource(VERSION, crd=False)
class Knob(Resource):
    spec: PartialSpec
    status: PartialStatus | None = None


class Limits(Model):
    size: int = 3
    note: str = ""


class LeverSpec(Model):
    replicas: int = 1
    mode: str = "auto"
    enabled: bool = True
    paused: bool = False
    weight: int | None = None
    note: str = ""
    args: list[str] = []
    tags: set[str] = set()
    ports: list[Port] = []
    options: dict[str, str] = {}
    limits: Limits | None = None
    extra: Any = None


class LeverStatus(Model):
    phase: str = "New"
    count: int = 0
    ready: bool | None = None
    tags: set[str] = set()
    ports: list[Port] = []
    options: dict[str, str] = {}
    conditions: Conditions = []


@resource(VERSION)
class Lever(Resource):
    spec: LeverSpec
    status: LeverStatus | None = None


def _object(**properties):
    return {"type": "object", "properties": properties}


def _list(items, list_type, *keys):
    keyed = {"x-kubernetes-list-map-keys": keys} if keys else {}
    return {"type": "array", "items": items, "x-kubernetes-list-type": list_type, **keyed}


def _crd(kind, subresources):
    string, integer, boolean = ({"type": each} for each in ("string", "integer", "boolean"))
    nullable, anything = {"nullable": True}, {"x-kubernetes-preserve-unknown-fields": True}
    port = _object(name=string, number=integer | {"default": 80}, open=boolean) | {"required": ["name"]}
    strings = {"type": "object", "additionalProperties": string}
    spec = _object(
        replicas=integer | {"default": 1},
        enabled=boolean,
        note=string | nullable,
        weight=integer | nullable | {"default": 2},
        ratio={"type": "number"},
        args=_list(string, "atomic") | nullable,
        tags=_list(string, "set"),
        ports=_list(port, "map", "name"),
        routes=_list(port, "atomic"),
        options=strings,
        selector=strings | {"x-kubernetes-map-type": "atomic"},
        limits=_object(size=integer | {"default": 3}, note=string),
        extra=anything | nullable,
    )
    condition = _object(type=string) | anything | {"required": ["type"]}
    status = _object(
        count=integer,
        ready=boolean,
        note=string | nullable,
        tags=_list(string, "set"),
        args=_list(string, "atomic"),
        options=strings,
        detail=_object(size=integer, note=string),
        conditions=_list(condition, "map", "type"),
    )
    schema = {"openAPIV3Schema": _object(spec=spec, status=status)}
    version = {"name": "v1", "served": True, "storage": True, "schema": schema, "subresources": subresources}
    names = {"kind": kind, "plural": f"{kind.lower()}s"}
    return Kind("apiextensions.k8s.io/v1", "CustomResourceDefinition").new(
        f"{names['plural']}.{GROUP}",
        spec={"group": GROUP, "scope": "Namespaced", "names": names, "versions": [version]},
    )


_SCALE = {"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.count"}
CRDS = [_crd("Dial", {"status": {}, "scale": _SCALE}), _crd("Knob", {}), Lever]

_A, _B = {"name": "a"}, {"name": "b", "number": 0}
_PORTS = [[], [_A], [_A | {"number": 80}], [_A | {"number": 81}], [_A, _B], [_B, _A]]
_SPEC = {
    "spec.replicas": COUNT,
    "spec.enabled": FLAG,
    "spec.note": TEXT,
    "spec.weight": COUNT,
    "spec.args": WORDS,
    "spec.tags": WORDS[1:],
    "spec.ports": _PORTS,
    "spec.options": MAP[1:],
    "spec.limits": [{}, {"size": 3}, {"size": 0}, {"note": ""}],
    "spec.extra": [
        None,
        False,
        0,
        True,
        1,
        "",
        [],
        {},
        {"a": None},
        {"a": {}},
        {"a": 0},
        [None],
        [0],
        [False],
    ],
}
_BY_HAND = _SPEC | {
    "spec.ports": [*_PORTS, [_A | {"open": False}]],
    "spec.routes": _PORTS,
    "spec.ratio": [0, 1, 1.0, 0.5],
    "spec.selector": MAP[1:],
    "status.count": COUNT[1:],
}
_STATUS = {"count": COUNT, "ready": FLAG, "tags": WORDS, "options": MAP}
_STATUS_BY_HAND = _STATUS | {
    "note": TEXT,
    "args": WORDS,
    "detail": [None, {}, {"size": 0}, {"size": 1}, {"size": 1, "note": "a"}, {"note": None}],
}

CUSTOM = [
    Shape(
        Kind(VERSION, "Dial"),
        {"spec": {}},
        _BY_HAND,
        _STATUS_BY_HAND,
        conditions=True,
        scale=True,
        model=Dial,
        status_model=PartialStatus,
    ),
    Shape(
        Kind(VERSION, "Knob"),
        {"spec": {}},
        _BY_HAND,
        _STATUS_BY_HAND,
        conditions=True,
        status_subresource=False,
        model=Knob,
        status_model=PartialStatus,
    ),
    Shape(
        Kind(VERSION, "Lever"),
        {"spec": {}},
        _SPEC | {"spec.mode": ["", "auto", "manual"], "spec.paused": FLAG[1:]},
        _STATUS | {"phase": [None, "", "New", "Done"], "ports": _PORTS},
        conditions=True,
        model=Lever,
        status_model=LeverStatus,
    ),
]
