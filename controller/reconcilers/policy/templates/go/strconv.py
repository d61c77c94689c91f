"""Go's spellings of numbers and quoted strings."""

import math
import re
from decimal import Decimal

from .values import MAX_INT, MIN_INT, to_bytes, to_text

_ESCAPES = dict(zip("\a\b\f\n\r\t\v\\", "abfnrtv\\", strict=True))
_UNESCAPES = {letter: char for char, letter in _ESCAPES.items()}
_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{2}|[0-3][0-7]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|.?)", re.DOTALL)
_INTEGER = re.compile(
    r"[-+]?(0[xX](_?[0-9a-fA-F])+|0[bB](_?[01])+|0[oO](_?[0-7])+|(0(_?[0-7])*)|[1-9](_?[0-9])*)"
)
_DIGITS = "[0-9](_?[0-9])*"
_DECIMAL = re.compile(
    rf"[-+]?(({_DIGITS}(\.({_DIGITS})?)?|\.{_DIGITS})(e[-+]?{_DIGITS})?|inf|infinity)|nan", re.IGNORECASE
)
_HEXADECIMAL = re.compile(r"[-+]?0x([0-9a-f]+\.?[0-9a-f]*|\.[0-9a-f]+)p[-+]?[0-9]+", re.IGNORECASE)


def parse_integer(text: str) -> int | None:
    """In the base that its prefix names, and of any size."""
    if len(text) > 1000 or not (found := _INTEGER.fullmatch(text)):
        return None
    return int(text, 8 if found[5] else 0)


def parse_decimal(text: str) -> int | None:
    return int(text) if re.fullmatch(r"[-+]?[0-9]{1,1000}", text) else None


def fits(number: int | None) -> int | None:
    """`number`, if 64 bits hold it."""
    return number if number is not None and MIN_INT <= number <= MAX_INT else None


def parse_float(text: str) -> float | None:
    if _DECIMAL.fullmatch(text):
        number = float(text)
        return None if math.isinf(number) and "n" not in text.lower() else number
    try:
        return float.fromhex(text) if _HEXADECIMAL.fullmatch(text) else None
    except OverflowError:
        return None


def shortest(number: float, plain: range) -> str:
    """The fewest digits that read back as the finite `number`. Only exponents in `plain` are written out."""
    exact = Decimal(repr(number)).normalize()
    if exact.adjusted() in plain:
        return f"{exact:f}"
    digits, _, exponent = f"{exact:e}".partition("e")
    return f"{digits}e{int(exponent):+03d}"


def quote(text: str, mark: str = '"', *, ascii_only: bool = False) -> str:
    def escaped(char: str) -> str:
        code = ord(char)
        if char == mark or char in _ESCAPES:
            return "\\" + _ESCAPES.get(char, char)
        if char.isprintable() and (code < 0x80 or not ascii_only):
            return char
        if code < 0x80 or 0xDC80 <= code <= 0xDCFF:
            return f"\\x{code & 0xFF:02x}"
        return f"\\u{code:04x}" if code < 0x10000 else f"\\U{code:08x}"

    return mark + "".join(map(escaped, text)) + mark


def unquote(literal: str) -> str:
    """Raises `ValueError`."""
    mark, body = literal[0], literal[1:-1]
    if mark == "`":
        return body.replace("\r", "")

    def unescaped(found: re.Match[str]) -> str:
        escape = found[1]
        if escape == mark or escape in _UNESCAPES:
            return _UNESCAPES.get(escape, mark)
        if len(escape) == 3:
            return to_text(bytes([int(escape[1:], 16) if escape[0] == "x" else int(escape, 8)]))
        if len(escape) > 3 and (code := int(escape[1:], 16)) < 0x110000 and not 0xD800 <= code < 0xE000:
            return chr(code)
        raise ValueError("invalid syntax")

    return to_text(to_bytes(_ESCAPE.sub(unescaped, body)))
