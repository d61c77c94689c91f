"""Regular expressions, on RE2, whose syntax Go has. Unlike Python's, they never backtrack."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import Any

import re2

from ..go.values import GoError, NilStrings, Strings, runes, to_bytes, to_text
from .registry import Functions

FUNCTIONS = Functions()
named, lenient = FUNCTIONS.named, FUNCTIONS.lenient

_REFERENCE = re.compile(r"\$(?:\$|(\w+)|\{(\w+)\})")
_QUIET = re2.Options()
_QUIET.log_errors = False


@lru_cache(maxsize=256)
def _compiled(pattern: str) -> Any:
    try:
        return re2.compile(to_bytes(pattern), _QUIET)
    except re2.error as error:
        raise GoError(f"error parsing regexp: {to_text(error.args[0])}") from None


def _matches(pattern: str, text: str) -> Iterator[dict[str, slice]]:
    """Where in `text` each match has its groups, by number and by name."""
    compiled = _compiled(pattern)
    # To Go a byte that is not UTF-8 is U+FFFD, which is longer. So positions are counted in characters.
    data = runes(text).encode()
    starts = range(len(data)) if text.isascii() else [at for at, byte in enumerate(data) if byte >> 6 != 2]
    character = (
        range(len(data) + 1) if text.isascii() else {at: n for n, at in enumerate([*starts, len(data)])}
    )
    names = {str(n): n for n in range(compiled.groups + 1)}
    names |= {name.decode(): n for name, n in compiled.groupindex.items()}
    end = -1
    for found in compiled.finditer(data):
        # An empty match right after another does not count, and neither does one inside a character.
        if found.end() != end and found.start() in character:
            end = found.end()
            spans = {name: found.span(n) for name, n in names.items()}
            yield {name: slice(character[a], character[b]) for name, (a, b) in spans.items() if a >= 0}


@lenient("regexMatch", fallback=lambda *_: False)
@named("mustRegexMatch")
def matches(pattern: str, text: str) -> bool:
    return _compiled(pattern).search(runes(text).encode()) is not None


@named("regexFind", "mustRegexFind")
def find(pattern: str, text: str) -> str:
    return "".join(find_all(pattern, text, 1))


@named("regexFindAll", "mustRegexFindAll")
def find_all(pattern: str, text: str, limit: int) -> Strings:
    _compiled(pattern)
    found = islice(_matches(pattern, text), limit if limit >= 0 else None)
    return Strings(text[groups["0"]] for groups in found) or NilStrings()


@named("regexReplaceAll", "mustRegexReplaceAll")
def replace(pattern: str, text: str, replacement: str) -> str:
    pieces: list[str] = []
    end = 0

    def expanded(reference: re.Match[str]) -> str:
        return "$" if reference[0] == "$$" else text[groups.get(reference[1] or reference[2], slice(0))]

    for groups in _matches(pattern, text):
        pieces += text[end : groups["0"].start], _REFERENCE.sub(expanded, replacement)
        end = groups["0"].stop
    return "".join(pieces) + text[end:]


@named("regexReplaceAllLiteral", "mustRegexReplaceAllLiteral")
def replace_literally(pattern: str, text: str, replacement: str) -> str:
    return replace(pattern, text, replacement.replace("$", "$$"))


@named("regexSplit", "mustRegexSplit")
def split(pattern: str, text: str, limit: int) -> Strings:
    _compiled(pattern)
    if limit == 0:
        return NilStrings()
    if pattern and not text:
        return Strings([""])
    parts, last = Strings(), slice(0, 0)
    for groups in _matches(pattern, text):
        if len(parts) == limit - 1:
            break
        if groups["0"].stop:
            parts.append(text[last.stop : groups["0"].start])
        last = groups["0"]
    if last.start != len(text):
        parts.append(text[last.stop :])
    return parts


@named("regexQuoteMeta")
def quote_meta(text: str) -> str:
    return re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", text)
