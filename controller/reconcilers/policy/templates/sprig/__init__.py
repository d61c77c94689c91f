"""Sprig's functions, without the three that reach outside the process: `env`, `expandenv`, `getHostByName`.

Their oddities are kept, since policies lean on them. Where Sprig has `x` and `mustX`, mostly both fail alike.
"""

from collections.abc import Iterator
from importlib import import_module

from ..go.calls import Callee

_PARTS = (
    *("strings", "cases", "logic", "numbers", "lists", "dicts", "encodings"),
    *("paths", "semver", "dates", "urls", "crypto", "regexes", "certificates"),
)


def parts() -> Iterator[dict[str, Callee]]:
    """The cheapest to import first: all of them together cost more than a small dry run does."""
    return (import_module(f"{__name__}.{part}").FUNCTIONS for part in _PARTS)


def find(name: str) -> Callee | None:
    return next((functions[name] for functions in parts() if name in functions), None)
