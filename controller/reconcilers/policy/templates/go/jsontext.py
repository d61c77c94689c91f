"""Go's `encoding/json`."""

import json
import math
import re
from typing import Any, NoReturn

from .fmt import show
from .strconv import shortest
from .values import GoError, Int64, Nil, Struct, runes, sorted_keys

_ALWAYS_ESCAPED = re.compile("[\u2028\u2029\udc80-\udcff]")
_HTML_ESCAPED = re.compile("[<>&\u2028\u2029\udc80-\udcff]")


def marshal(value: Any, *, html: bool = True, indent: str = "") -> str:
    text = _encode(value, indent, "\n" if indent else "")
    return (_HTML_ESCAPED if html else _ALWAYS_ESCAPED).sub(
        lambda found: f"\\u{ord(runes(found[0])):04x}", text
    )


def _encode(value: Any, indent: str, margin: str) -> str:
    if value is None or isinstance(value, Nil):
        return "null"
    if isinstance(value, str | int):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, float):
        if not math.isfinite(value):
            raise GoError(f"json: unsupported value: {show(value)}")
        return shortest(value, range(-6, 21)).replace("e-0", "e-")
    inner = margin + indent
    if isinstance(value, list):
        brackets, items = "[]", [_encode(item, indent, inner) for item in value]
    elif isinstance(value, dict | Struct):
        pairs = value.fields if isinstance(value, Struct) else {key: value[key] for key in sorted_keys(value)}
        brackets, colon = "{}", ": " if indent else ":"
        items = [_encode(key, "", "") + colon + _encode(item, indent, inner) for key, item in pairs.items()]
    else:
        return json.dumps(value.as_text()) if hasattr(value, "as_text") else "{}"
    return brackets[0] + inner + f",{inner}".join(items) + margin + brackets[1] if items else brackets


def unmarshal(text: str) -> Any:
    """Every number is a `float64`."""
    try:
        return _valid(json.loads(runes(text), parse_int=_number, parse_float=_number, parse_constant=_refuse))
    except json.JSONDecodeError as error:
        if error.pos >= len(text) or error.msg.startswith("Unterminated"):
            raise GoError("unexpected end of JSON input") from None
        place = (
            "looking for beginning of value" if error.msg == "Expecting value" else f"at offset {error.pos}"
        )
        raise GoError(f"invalid character {runes(text[error.pos])!r} {place}") from None


def _number(text: str) -> float:
    if math.isinf(number := float(text)):
        raise GoError(f"json: cannot unmarshal number {text} into Go value of type float64")
    return number


def _refuse(word: str) -> NoReturn:
    raise GoError(f"invalid character {word[0]!r} looking for beginning of value")


def _valid(value: Any) -> Any:
    """Half a surrogate pair is no character."""
    if isinstance(value, dict):
        return {runes(key): _valid(item) for key, item in value.items()}
    return (
        list(map(_valid, value))
        if isinstance(value, list)
        else runes(value)
        if isinstance(value, str)
        else value
    )


from_kubernetes = json.JSONDecoder(parse_int=Int64).decode
"""Reads an object as Kubernetes' libraries do, which keep whole numbers whole."""
