"""JSON values by path, and where two of them differ. The model shares none of this with the runtime."""

import json

import msgspec

ABSENT = type("Absent", (), {"__repr__": lambda _: "absent"})()
SETS = {"finalizers", "tags"}
"""The lists that the schemas here type as sets."""
_TEMPLATE_GENERATION = "deprecated.daemonset.template.generation"
_BOOKKEEPING = ("resourceVersion", "managedFields", "generation", "creationTimestamp", "uid")
_CHOSEN_BY_THE_SERVER = {"clusterIP", "clusterIPs", "lastTransitionTime", "lastPhaseTransitionTime"}


def copy(value):
    return msgspec.json.decode(msgspec.json.encode(value))


def show(value):
    return "absent" if value is ABSENT else json.dumps(value, separators=(",", ":"))


def steps_of(path):
    """`spec.ports.0.name` as keys and list positions."""
    return [int(step) if step.isdecimal() else step for step in path.split(".")]


def get(value, path):
    for step in steps_of(path):
        try:
            value = value[step]
        except (LookupError, TypeError):
            return ABSENT
    return value


def put(obj, path, value):
    """Set a field, making the maps above it, or remove it if `value` is `ABSENT`."""
    *parents, last = steps_of(path)
    for step in parents:
        if isinstance(step, str) and obj.get(step) is None:
            if value is ABSENT:
                return
            obj[step] = {}
        obj = obj[step]
    if value is ABSENT:
        obj.pop(last, None)
    else:
        obj[last] = copy(value)


def without_nulls(value):
    """What a merge patch stores of a value."""
    if not isinstance(value, dict):
        return value
    return {name: without_nulls(inner) for name, inner in value.items() if inner is not None}


def metadata_of(obj):
    """What a metadata-only read must show. The server puts one annotation only into a whole DaemonSet."""
    annotations = {name: text for name, text in obj.annotations.items() if name != _TEMPLATE_GENERATION}
    return obj.metadata | {"annotations": annotations}


def content(obj):
    """An object without what differs between a write and its dry run."""
    if obj is None:
        return None
    text = msgspec.json.encode(obj)
    plain = msgspec.json.decode(text.replace(obj["metadata"]["uid"].encode(), b"UID"))  # a Job quotes its own
    for name in _BOOKKEEPING:
        plain["metadata"].pop(name, None)
    return _settled(plain)


def _settled(value, name=""):
    if name in _CHOSEN_BY_THE_SERVER:
        return "chosen by the server"
    if isinstance(value, dict):
        return {key: _settled(inner, key) for key, inner in value.items()}
    if isinstance(value, list):
        return sorted(value, key=str) if name in SETS else [_settled(item) for item in value]
    return value


def differences(expected, got):
    """The path and both values of each place where they differ. Unlike `==`, it tells `true` from `1`."""
    if msgspec.json.encode(expected, order="sorted") == msgspec.json.encode(got, order="sorted"):
        return []
    return list(_differences(expected, got, ""))


def _differences(a, b, path):
    if isinstance(a, dict) and isinstance(b, dict):
        for name in sorted(a.keys() | b.keys()):
            yield from _differences(a.get(name, ABSENT), b.get(name, ABSENT), f"{path}.{name}")
    elif isinstance(a, list) and isinstance(b, list) and len(a) == len(b):
        for place, (x, y) in enumerate(zip(a, b, strict=True)):
            yield from _differences(x, y, f"{path}.{place}")
    elif a != b or isinstance(a, bool) != isinstance(b, bool):
        yield path[1:], a, b


def is_hollow(value):
    """Whether it is absent, null, or nothing but empty maps and lists."""
    if isinstance(value, dict):
        return all(map(is_hollow, value.values()))
    return value is ABSENT or value is None or value == []
