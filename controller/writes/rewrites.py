"""How the server rewrites an intent, as far as that can be known without sending it."""

from base64 import b64encode
from typing import Any

import msgspec

from quiesce.controller.kinds.defaults import add_defaults
from quiesce.controller.kinds.objects import group_of
from quiesce.controller.kinds.units import parse_quantity
from quiesce.controller.writes.compare import Path

_BUILTIN_GROUPS = {
    f"{name}.k8s.io"
    for name in (
        *(
            "admissionregistration",
            "apiextensions",
            "apiregistration",
            "certificates",
            "coordination",
            "discovery",
        ),
        *(
            "events",
            "flowcontrol.apiserver",
            "networking",
            "node",
            "rbac.authorization",
            "resource",
            "scheduling",
        ),
        "storage",
    )
}
_SERVER_SET = ("managedFields", "creationTimestamp", "generation")
_QUANTITY_MAPS = {"limits", "requests", "hard", "capacity", "overhead"}
_RBAC = "rbac.authorization.k8s.io"
# Defaults inside values that have one owner, where `managedFields` cannot tell them from ours.
_DEFAULTS: dict[Path, Any] = {
    ("fieldRef", "apiVersion"): "v1",
    ("resourceFieldRef", "divisor"): "0",
    ("ports", "protocol"): "TCP",
    ("roleRef", "apiGroup"): _RBAC,
    ("subjects", "apiGroup"): _RBAC,
    ("volumeClaimTemplates", "apiVersion"): "v1",
    ("volumeClaimTemplates", "kind"): "PersistentVolumeClaim",
    ("volumeClaimTemplates", "status"): {"phase": "Pending"},
    ("spec", "volumeMode"): "Filesystem",
}


def is_builtin(api_version: str) -> bool:
    group = group_of(api_version)
    return "." not in group or group in _BUILTIN_GROUPS


def normalize(intent: dict[str, Any], source: object) -> None:
    """Rewrite `intent`, which was made from `source`, as the server will store it."""
    for name in _SERVER_SET:
        intent["metadata"].pop(name, None)
    if isinstance(source, msgspec.Struct):
        add_defaults(source, intent, outside_lists=False)  # a list has one owner, defaults and all
    if "stringData" in intent and (intent["apiVersion"], intent["kind"]) == ("v1", "Secret"):
        texts = intent["stringData"] or {}
        if all(isinstance(text, str) for text in texts.values()):  # else the server says what is wrong
            encoded = {name: b64encode(text.encode()).decode() for name, text in texts.items()}
            intent["data"] = (intent.get("data") or {}) | encoded
            del intent["stringData"]


def stored_as(wanted: Any, live: Any, path: Path) -> bool:
    """Whether the server stores `wanted` as `live`, in a built-in kind."""
    if isinstance(wanted, dict) and isinstance(live, dict):
        return all(
            stored_as(wanted[name], live[name], (*path, name))
            if name in wanted and name in live
            else wanted[name] in (None, [])
            if name in wanted
            else live[name] == _DEFAULTS.get((path[-1], name))
            for name in wanted | live
        )
    if isinstance(wanted, list) and isinstance(live, list):
        return len(wanted) == len(live) and all(
            stored_as(a, b, path) for a, b in zip(wanted, live, strict=True)
        )
    if type(wanted) is type(live) and wanted == live:
        return True
    try:
        return len(path) > 2 and path[-2] in _QUANTITY_MAPS and parse_quantity(wanted) == parse_quantity(live)
    except ValueError:
        return False
