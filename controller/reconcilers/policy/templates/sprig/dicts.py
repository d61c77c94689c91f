"""Maps. Where Go's order is random, ours is that of the keys, so that a policy converges."""

from typing import Any

from ..go.fmt import show
from ..go.values import GoError, List, Map, Nil, Strings, asserted, sorted_keys
from .logic import is_empty
from .registry import Functions

FUNCTIONS = Functions()
named = FUNCTIONS.named


@named("dict")
def make_dict(*pairs: Any) -> Map:
    return {show(key): value for key, value in zip(pairs[::2], (*pairs[1::2], ""), strict=False)}


@named("get")
def get(mapping: Map, key: str) -> Any:
    return mapping.get(key, "")


@named("set")
def put(mapping: Map, key: str, value: Any) -> Map:
    if isinstance(mapping, Nil):
        raise GoError("assignment to entry in nil map")
    mapping[key] = value
    return mapping


@named("unset")
def unset(mapping: Map, key: str) -> Map:
    mapping.pop(key, None)
    return mapping


@named("hasKey")
def has_key(mapping: Map, key: str) -> bool:
    return key in mapping


@named("pluck")
def pluck(key: str, *mappings: Map) -> List:
    return [mapping[key] for mapping in mappings if key in mapping]


@named("keys")
def keys(*mappings: Map) -> Strings:
    return Strings(key for mapping in mappings for key in sorted_keys(mapping))


@named("values")
def values(mapping: Map) -> List:
    return [mapping[key] for key in sorted_keys(mapping)]


@named("pick")
def pick(mapping: Map, *wanted: str) -> Map:
    return {key: mapping[key] for key in wanted if key in mapping}


@named("omit")
def omit(mapping: Map, *unwanted: str) -> Map:
    return {key: value for key, value in mapping.items() if key not in unwanted}


@named("dig")
def dig(*arguments: Any) -> Any:
    if len(arguments) < 3:
        raise GoError("dig needs at least three arguments")
    *path, default, value = arguments
    asserted(value, dict)
    for key in [asserted(key, str) for key in path]:
        if key not in asserted(value, dict):
            return default
        value = value[key]
    return value


@named("merge", "mustMerge")
def merge(target: Map, *sources: Map) -> Map:
    return _merged(target, *sources, overwrite=False)


@named("mergeOverwrite", "mustMergeOverwrite")
def merge_overwrite(target: Map, *sources: Map) -> Map:
    return _merged(target, *sources, overwrite=True)


def _merged(target: Map, *sources: Map, overwrite: bool) -> Map:
    for source in sources:
        if isinstance(target, Nil) and not isinstance(source, Nil):
            target = {}
        for key, value in list(source.items()):
            held = target.get(key)
            if isinstance(held, dict) and isinstance(value, dict) and held:
                _merged(held, value, overwrite=overwrite)
            elif overwrite or (value is not None and is_empty(held)):
                target[key] = value
    return target


@named("deepCopy", "mustDeepCopy")
def deep_copy(value: Any) -> Any:
    if value is None:
        raise GoError("reflect: call of reflect.Value.Type on zero Value")
    return _copy(value)


def _copy(value: Any) -> Any:
    """Unlike with `copy.deepcopy`, a map that was held twice becomes two."""
    if isinstance(value, dict):
        return type(value)({key: _copy(item) for key, item in value.items()})
    return type(value)(map(_copy, value)) if isinstance(value, list) else value
