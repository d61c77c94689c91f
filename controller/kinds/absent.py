"""Stand-ins for a map or a list that an object lacks. Looking at one adds nothing, and editing it puts it in."""

from collections.abc import Callable
from typing import Any, TypeAlias

Holder: TypeAlias = dict[str, Any]


def _attaching(base: type[Any], method: str) -> Callable[..., Any]:
    def edit(self: "AbsentMap | AbsentList", *arguments: Any, **named: Any) -> Any:
        if self.place:
            holder, name = self.place
            if holder.get(name) is None:
                holder[name], self.place = self, None
            else:  # another stand-in got there first
                getattr(holder[name], method)(*arguments, **named)
        return getattr(base, method)(self, *arguments, **named)

    return edit


class AbsentMap(dict[str, Any]):
    def __init__(self, holder: Holder, name: str) -> None:
        self.place: tuple[Holder, str] | None = holder, name

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)

    __setitem__ = _attaching(dict, "__setitem__")
    __ior__ = _attaching(dict, "__ior__")
    setdefault = _attaching(dict, "setdefault")
    update = _attaching(dict, "update")


class AbsentList(list[Any]):
    def __init__(self, holder: Holder, name: str) -> None:
        self.place: tuple[Holder, str] | None = holder, name

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)

    __setitem__ = _attaching(list, "__setitem__")
    __iadd__ = _attaching(list, "__iadd__")
    append = _attaching(list, "append")
    extend = _attaching(list, "extend")
    insert = _attaching(list, "insert")
