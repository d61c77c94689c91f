"""Lists. Each function takes a slice of any type, and fails on anything else."""

from typing import Any

from ..go.fmt import show
from ..go.values import GoError, List, Lists, NilList, Strings, deep_equal, kind_of, to_bytes
from .logic import is_empty
from .numbers import to_int
from .registry import Functions
from .strings import to_strings

FUNCTIONS = Functions()
named = FUNCTIONS.named

NIL_POINTER = "runtime error: invalid memory address or nil pointer dereference"


def _items(value: Any, complaint: str) -> List:
    if not isinstance(value, list):
        raise GoError(NIL_POINTER if value is None else f"Cannot {complaint.format(kind_of(value))}")
    return value


@named("list", "tuple")
def make_list(*items: Any) -> List:
    return list(items)


@named("append", "push", "mustAppend", "mustPush")
def append(items: Any, item: Any) -> List:
    return [*_items(items, "push on type {}"), item]


@named("prepend", "mustPrepend")
def prepend(items: Any, item: Any) -> List:
    return [item, *_items(items, "prepend on type {}")]


@named("concat")
def concat(*lists: Any) -> List:
    return [item for items in lists for item in _items(items, "concat type {} as list")] or NilList()


@named("first", "mustFirst")
def first(items: Any) -> Any:
    return items[0] if _items(items, "find first on type {}") else None


@named("last", "mustLast")
def last(items: Any) -> Any:
    return items[-1] if _items(items, "find last on type {}") else None


@named("rest", "mustRest")
def rest(items: Any) -> List:
    return items[1:] if _items(items, "find rest on type {}") else NilList()


@named("initial", "mustInitial")
def initial(items: Any) -> List:
    return items[:-1] if _items(items, "find initial on type {}") else NilList()


@named("reverse", "mustReverse")
def reverse(items: Any) -> List:
    return _items(items, "find reverse on type {}")[::-1]


@named("compact", "mustCompact")
def compact(items: Any) -> List:
    return [item for item in _items(items, "compact on type {}") if not is_empty(item)]


@named("uniq", "mustUniq")
def unique(items: Any) -> List:
    kept: List = []
    alike: dict[str, List] = {}  # So that an item is compared with few others.
    for item in _items(items, "find uniq on type {}"):
        if not has(item, others := alike.setdefault(show(item), [])):
            others.append(item)
            kept.append(item)
    return kept


@named("without", "mustWithout")
def without(items: Any, *unwanted: Any) -> List:
    return [item for item in _items(items, "find without on type {}") if not has(item, list(unwanted))]


@named("has", "mustHas")
def has(wanted: Any, items: Any) -> bool:
    if items is None or wanted not in _items(items, "find has on type {}"):
        return False
    return isinstance(wanted, str) or any(deep_equal(wanted, item) for item in items)


@named("slice", "mustSlice")
def part(items: Any, *bounds: Any) -> Any:
    if not isinstance(items, list):
        raise GoError(
            NIL_POINTER if items is None else f"list should be type of slice or array but {kind_of(items)}"
        )
    if not items:
        return None
    start, end = to_int(bounds[0]) if bounds else 0, to_int(bounds[1]) if len(bounds) > 1 else len(items)
    if not 0 <= start <= end <= len(items):
        raise GoError("reflect.Value.Slice: slice index out of bounds")
    return type(items)(items[start:end])


@named("chunk", "mustChunk")
def chunk(size: int, items: Any) -> Lists:
    count = len(_items(items, "chunk type {}"))
    if size == 0 or (size < 0 and not 1 < count <= 1 - size):
        raise GoError("runtime error: makeslice: len out of range")
    return Lists(items[at : at + size] for at in range(0, len(items), size))


@named("sortAlpha")
def sort_alpha(items: Any) -> Strings:
    """A list of strings is sorted in place, as in Sprig."""
    texts = to_strings(items) if isinstance(items, list) else Strings([show(items)])
    texts.sort(key=to_bytes)
    return texts
