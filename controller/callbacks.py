"""Checks of a user's function, made where it is handed over."""

import dis
import inspect
from collections.abc import Callable
from itertools import pairwise
from typing import Any

from quiesce.controller.errors import ConfigError


def takes(function: Callable[..., Any], count: int) -> bool:
    try:
        inspect.signature(function).bind(*[None] * count)
    except TypeError:
        return False
    except ValueError:  # one that is written in C may have no signature
        pass
    return True


def check_callback(
    function: Callable[..., Any] | None, subject: str, *arguments: str, needs_result: bool = True
) -> None:
    """For a function that is called on a watch event."""
    if function is None:
        return
    if inspect.iscoroutinefunction(function):
        raise ConfigError(f"{subject} is a plain def, not an async one")
    if not takes(function, len(arguments)):
        count = "one argument" if len(arguments) == 1 else "two arguments"
        raise ConfigError(f"{subject} takes {count}: pass a function of ({', '.join(arguments)})")
    if needs_result and _returns_only_none(function):
        raise ConfigError(f"{subject} is used for its result, but {function.__name__} has no `return` of one")


def _returns_only_none(function: Callable[..., Any]) -> bool:
    """None is a valid answer for one object, so the calls would never show the mistake."""
    if not inspect.isfunction(function) or inspect.isgeneratorfunction(function):
        return False
    nones = []
    for before, each in pairwise(dis.get_instructions(function)):
        if each.opname == "RETURN_CONST":
            nones.append(each.argval is None)
        elif each.opname == "RETURN_VALUE":
            nones.append(before.opname == "LOAD_CONST" and before.argval is None and not each.is_jump_target)
    return bool(nones) and all(nones) and function.__name__ != "<lambda>"
