"""How the server rewrites an intent, as far as that can be known without sending it."""

from base64 import b64encode
from typing import Any, TypeAlias

from quiesce.controller.kinds.objects import group_of
from quiesce.controller.kinds.units import parse_quantity

Path: TypeAlias = tuple[str, ...]
"""Field names from the top of an object. List positions are left out."""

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
_QUANTITY_MAPS = {
    *("limits", "requests", "hard", "capacity", "overhead"),
    *("max", "min", "default", "defaultRequest", "maxLimitRequestRatio"),
}
_QUANTITIES = {
    ("emptyDir", "sizeLimit"),
    ("resourceFieldRef", "divisor"),
    ("target", "value"),
    ("target", "averageValue"),
}
# Each field of these has an owner of its own. In an atomic map, such as a selector, `{}` replaces all that is there.
_GRANULAR = {
    *("strategy", "updateStrategy", "rollingUpdate", "behavior", "scaleUp", "scaleDown"),
    *("resources", "securityContext"),
}
_ALLOCATED = {("spec", "clusterIP"), ("spec", "ports", "nodePort")}
_RBAC = "rbac.authorization.k8s.io"
# Defaults inside values that have one owner, where `managedFields` cannot tell them from ours.
_DEFAULTS: dict[Path, Any] = {
    ("fieldRef", "apiVersion"): "v1",
    ("resourceFieldRef", "divisor"): "0",
    ("ports", "protocol"): "TCP",
    ("ports", "name"): "",
    ("endpoints", "conditions"): {},
    ("serviceAccountToken", "expirationSeconds"): 3600,
    ("onPodConditions", "status"): "True",
    **{(rules, "scope"): "*" for rules in ("rules", "resourceRules", "excludeResourceRules")},
    **{
        (match, name): default
        for match in ("matchConstraints", "matchResources")
        for name, default in {
            "matchPolicy": "Equivalent",
            "namespaceSelector": {},
            "objectSelector": {},
        }.items()
    },
    ("roleRef", "apiGroup"): _RBAC,
    ("subjects", "apiGroup"): _RBAC,
    ("volumeClaimTemplates", "apiVersion"): "v1",
    ("volumeClaimTemplates", "kind"): "PersistentVolumeClaim",
    ("volumeClaimTemplates", "status"): {"phase": "Pending"},
    ("status", "phase"): "Pending",
    ("spec", "volumeMode"): "Filesystem",
}
# Admission appends these to a Pod's, and none can ever be removed.
_ADMITTED_TOLERATIONS = [
    {
        "key": f"node.kubernetes.io/{state}",
        "operator": "Exists",
        "effect": "NoExecute",
        "tolerationSeconds": 300,
    }
    for state in ("not-ready", "unreachable")
]
# The fields of built-in kinds whose empty value the server drops. In most others, such as
# `allowPrivilegeEscalation: false` or `selector: {}`, it means something else than absence does.
_DROPPED = {
    *("stdin", "stdinOnce", "tty", "hostNetwork", "hostPID", "hostIPC", "hostPort", "hostIP", "paused"),
    *("unschedulable", "publishNotReadyAddresses", "minReadySeconds", "initialDelaySeconds", "globalDefault"),
    *(
        "subPath",
        "subPathExpr",
        "workingDir",
        "serviceAccountName",
        "subdomain",
        "priorityClassName",
        "medium",
    ),
    *("loadBalancerIP", "externalName", "description", "host", "prefix"),
    *("labels", "annotations", "matchLabels", "data", "binaryData", "limits", "requests", "hard"),
}
_DROPPED_WITHIN = {
    "spec": {"nodeName", "hostname", "nodeSelector"},
    "env": {"value"},
    "ports": {"name"},
    "subjects": {"apiGroup", "namespace"},
    "taints": {"value"},
    "tolerations": {"key", "operator", "value", "effect"},
    "volumeMounts": {"readOnly"},
    "persistentVolumeClaim": {"readOnly"},
    "nfs": {"readOnly"},
    "roleRef": {"apiGroup"},
    "clientConfig": {"caBundle"},
    "limits": {"max", "min", "default", "defaultRequest", "maxLimitRequestRatio"},
}


def is_builtin(api_version: str) -> bool:
    group = group_of(api_version)
    return "." not in group or group in _BUILTIN_GROUPS


def normalize(intent: dict[str, Any]) -> None:
    """Rewrite `intent` as the server will store it."""
    metadata = intent["metadata"]
    for name in _SERVER_SET:
        metadata.pop(name, None)
    if intent["kind"] == "Service" and intent["apiVersion"] == "v1":
        _fill_target_ports(intent)
    elif "stringData" in intent and (intent["apiVersion"], intent["kind"]) == ("v1", "Secret"):
        texts = intent["stringData"] or {}
        if all(isinstance(text, str) for text in texts.values()):  # else the server says what is wrong
            encoded = {name: b64encode(text.encode()).decode() for name, text in texts.items()}
            intent["data"] = (intent.get("data") or {}) | encoded
            del intent["stringData"]


def _fill_target_ports(service: dict[str, Any]) -> None:
    """Go prints an absent one as 0."""
    match service:
        case {"spec": {"ports": [*ports]}}:
            for port in ports:
                match port:
                    case {"targetPort": 0, "port": number}:
                        port["targetPort"] = number


def is_dropped(value: Any, path: Path) -> bool:
    """Whether the server surely stores this value as absence, in a built-in kind or in any metadata."""
    if value is None or value == []:
        return True
    known = path[-1] in _DROPPED or (len(path) > 1 and path[-1] in _DROPPED_WITHIN.get(path[-2], ()))
    return known and not value


def leaves_alone(wanted: Any, live: Any, path: Path) -> bool:
    """Whether `wanted` leaves `live` to the server, as `strategy: {}` does, or a Service's `clusterIP: ""`."""
    if path in _ALLOCATED:
        return type(wanted) is type(live) and not wanted
    return wanted == {} and isinstance(live, dict) and path[-1] in _GRANULAR


def stored_as(wanted: Any, live: Any, path: Path) -> bool:
    """Whether the server stores `wanted` as `live`, in a built-in kind."""
    if isinstance(wanted, dict) and isinstance(live, dict):
        if path == ("spec", "limits") and wanted.get("type") == "Container":
            wanted = _with_default_limits(wanted)
        return all(_field_stored_as(wanted.get(name), live, (*path, name)) for name in wanted | live)
    if isinstance(wanted, list) and isinstance(live, list):
        if path == ("spec", "tolerations"):
            live = live[: len(wanted)] + [
                each for each in live[len(wanted) :] if each not in _ADMITTED_TOLERATIONS
            ]
        return len(wanted) == len(live) and all(
            stored_as(a, b, path) for a, b in zip(wanted, live, strict=True)
        )
    if type(wanted) is type(live) and wanted == live:
        return True
    is_quantity = len(path) > 2 and (path[-2] in _QUANTITY_MAPS or path[-2:] in _QUANTITIES)
    try:
        return is_quantity and parse_quantity(wanted) == parse_quantity(live)
    except ValueError:
        return False


def _field_stored_as(wanted: Any, parent: dict[str, Any], path: Path) -> bool:
    if path[-1] not in parent:
        return is_dropped(wanted, path)
    live = parent[path[-1]]
    return stored_as(wanted, live, path) or (is_dropped(wanted, path) and live == _DEFAULTS.get(path[-2:]))


def _with_default_limits(limit: dict[str, Any]) -> dict[str, Any]:
    """In a LimitRange, a container's default limit is its maximum, and its default request that or its minimum."""
    given = [limit.get(name) or {} for name in ("min", "max", "default", "defaultRequest")]
    if not all(isinstance(each, dict) for each in given):
        return limit
    least, most, default, request = given
    return limit | {"default": most | default, "defaultRequest": least | most | default | request}
