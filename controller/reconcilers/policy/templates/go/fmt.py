"""Go's `Sprint` and `Sprintf`."""

import math
import re
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

from .strconv import quote, shortest
from .values import Named, Nil, Struct, Unsigned, runes, sorted_keys, to_bytes, type_of

_DIRECTIVE = re.compile(
    r"%(?P<flags>[-+# 0]*)(?P<first>\[[^]]*\])?(?P<width>\*|[0-9]+)?"
    r"(?:(?P<dot>\.)(?=.)(?P<second>\[[^]]*\])?(?P<precision>\*|[0-9]+)?)?(?P<third>\[[^]]*\])?(?P<verb>.?)",
    re.DOTALL,
)
_BASES = {"v": "d", "d": "d", "b": "b", "o": "o", "O": "o", "x": "x", "X": "X"}
_WIDEST = 1_000_000


@dataclass(frozen=True)
class _Format:
    verb: str = "v"
    flags: str = ""
    width: int = 0
    precision: int | None = None
    syntax: bool = False
    """`%#v`."""
    names: bool = False
    """`%+v`."""

    @property
    def zeros(self) -> bool:
        return "0" in self.flags and "-" not in self.flags

    def pad(self, text: str, *, zeros: bool = True) -> str:
        if "-" in self.flags:
            return text.ljust(self.width)
        return text.rjust(self.width, "0" if zeros and self.zeros else " ")

    def sign(self, negative: bool) -> str:
        return "-" if negative else "+" if "+" in self.flags else " " if " " in self.flags else ""


_PLAIN = _Format()


def show(value: Any) -> str:
    """`%v`."""
    return value if type(value) is str else _format(value, _PLAIN)


def sprint(*values: Any) -> str:
    """A space stands between two values only if neither is a string."""
    return "".join(
        ("" if isinstance(before, str) or isinstance(value, str) else " ") + show(value)
        for before, value in pairwise(("", *values))
    )


def sprintln(*values: Any) -> str:
    return " ".join(map(show, values)) + "\n"


def sprintf(form: str, *values: Any) -> str:
    arguments = _Arguments(values)
    text = _DIRECTIVE.sub(arguments.expand, form)
    if arguments.reordered or arguments.next >= len(values):
        return text
    extra = (
        "<nil>" if each is None else f"{type_of(each)}={show(each)}" for each in values[arguments.next :]
    )
    return f"{text}%!(EXTRA {', '.join(extra)})"


@dataclass
class _Arguments:
    values: tuple[Any, ...]
    next: int = 0
    reordered: bool = False

    def expand(self, found: re.Match[str]) -> str:
        flags, verb, complaints = found["flags"], found["verb"], ""
        indexed = self._seek(found["first"]) and not (
            found["first"] and (found["width"] or found["dot"] or "*") != "*"
        )
        if (width := self._number(found["width"])) is None:
            complaints += "%!(BADWIDTH)"
        elif width < 0:
            flags += "-"
        indexed &= self._seek(found["second"])
        precision = self._number(found["precision"]) if found["dot"] else None
        if found["dot"] and (precision is None or precision < 0):
            complaints, precision = complaints + "%!(BADPREC)", None
        indexed &= self._seek(found["third"])
        if verb in ("", "%"):
            return complaints + (verb or "%!(NOVERB)")
        if not indexed or self.next >= len(self.values):
            return f"{complaints}%!{runes(verb)}({'MISSING' if indexed else 'BADINDEX'})"
        form = _Format(runes(verb), flags, abs(width or 0), precision)
        if verb == "v":
            form = replace(form, flags=re.sub("[#+]", "", flags), syntax="#" in flags, names="+" in flags)
        self.next += 1
        value = self.values[self.next - 1]
        if verb == "T":
            return complaints + form.pad(type_of(value)[: None if value is None else precision])
        if value is None:
            return complaints + (form.pad("<nil>") if verb == "v" else f"%!{form.verb}(<nil>)")
        return complaints + _format(value, form)

    def _seek(self, index: str | None) -> bool:
        if index is None:
            return True
        self.reordered = True
        if not (re.fullmatch(r"\[[0-9]{1,9}\]", index) and 0 < int(index[1:-1]) <= len(self.values)):
            return False
        self.next = int(index[1:-1]) - 1
        return True

    def _number(self, spelling: str | None) -> int | None:
        number: Any = None
        if spelling != "*":
            number = int((spelling or "0")[:20])
        elif self.next < len(self.values):
            number, self.next = self.values[self.next], self.next + 1
        whole = isinstance(number, int) and not isinstance(number, bool)
        return int(number) if whole and abs(number) <= _WIDEST else None


def _format(value: Any, form: _Format) -> str:
    if value is None:
        return "interface {}(nil)" if form.syntax else "<nil>"
    if isinstance(value, dict | list | Struct):
        return _composite(value, form)
    text: str | None = None
    if form.syntax and hasattr(value, "GoString"):
        text = form.pad(value.GoString())
    elif hasattr(value, "String") and not (
        isinstance(value, int) and (form.syntax or form.verb not in "vsqxX")
    ):
        text = _string(value.String(), form)
    elif isinstance(value, str):
        text = _string(value, form)
    elif isinstance(value, bool):
        text = form.pad("true" if value else "false") if form.verb in "tv" else None
    elif isinstance(value, int):
        text = _integer(value, form)
    elif isinstance(value, float):
        text = _float(value, form)
    if text is not None:
        return text
    bare = int(value) if isinstance(value, Named) and isinstance(value, int) else value
    return f"%!{form.verb}({type_of(value)}={_format(bare, replace(form, verb='v'))})"


def _composite(value: dict[str, Any] | list[Any] | Struct, form: _Format) -> str:
    if isinstance(value, list):
        opening, closing, items = "[", "]", [_format(item, form) for item in value]
    elif isinstance(value, dict):
        opening, closing = "map[", "]"
        items = [f"{_format(key, form)}:{_format(value[key], form)}" for key in sorted_keys(value)]
    else:
        opening, closing, named = "{", "}", form.syntax or form.names
        items = [f"{name}:" * named + _format(item, form) for name, item in value.fields.items()]
    if form.syntax:
        return type_of(value) + ("(nil)" if isinstance(value, Nil) else f"{{{', '.join(items)}}}")
    return opening + " ".join(items) + closing


def _string(text: str, form: _Format) -> str | None:
    if form.verb in "xX":
        digits, prefix = to_bytes(text)[: form.precision].hex(" ").split(), "0x" * ("#" in form.flags)
        if " " in form.flags:
            text = " ".join(prefix + pair for pair in digits)
        else:
            text = prefix * bool(digits) + "".join(digits)
        return form.pad(text.upper() if form.verb == "X" else text)
    text = text[: form.precision]
    if form.verb == "q" or form.syntax:
        if "#" in form.flags and not re.search("[`\0-\b\n-\x1f\x7f\ufeff\udc80-\udcff]", text):
            return form.pad(f"`{text}`")
        return form.pad(quote(text, ascii_only="+" in form.flags))
    return form.pad(text) if form.verb in "sv" else None


def _integer(number: int, form: _Format) -> str | None:
    if form.verb in "cqU":
        return _character(number % 2**64, form)
    if form.syntax and isinstance(number, Unsigned):
        form = replace(form, verb="x", flags=form.flags + "#")
    if form.verb not in _BASES:
        return None
    if form.precision == 0 and number == 0:
        return form.pad("", zeros=False)
    sign = form.sign(number < 0)
    least = form.width - len(sign) if form.precision is None and form.zeros else form.precision or 0
    digits = format(abs(number), _BASES[form.verb]).rjust(least, "0")
    if "#" in form.flags and form.verb in "bxX":
        digits = f"0{form.verb}{digits}"
    elif "#" in form.flags and form.verb in "oO" and digits[0] != "0":
        digits = "0" + digits
    return form.pad(sign + "0o" * (form.verb == "O") + digits, zeros=False)


def _character(code: int, form: _Format) -> str:
    valid = code < 0x110000 and not 0xD800 <= code < 0xE000
    char = chr(code) if valid else "\ufffd"
    if form.verb == "U":
        shown = f" '{char}'" if "#" in form.flags and valid and char.isprintable() else ""
        return form.pad(f"U+{code:0{max(4, form.precision or 0)}X}{shown}", zeros=False)
    return form.pad(char if form.verb == "c" else quote(char, "'", ascii_only="+" in form.flags))


def _float(number: float, form: _Format) -> str | None:
    if form.verb not in "veEfFgGxXb":
        return None
    if math.isnan(number):
        return form.pad(form.sign(False) + "NaN", zeros=False)
    sign = form.sign(math.copysign(1, number) < 0)
    if math.isinf(number):
        return form.pad((sign or "+") + "Inf", zeros=False)
    digits = _float_digits(abs(number), form)
    digits = digits.upper() if form.verb in "EGX" else digits
    return form.pad(sign + digits.rjust(form.width - len(sign) if form.zeros else 0, "0"))


def _float_digits(number: float, form: _Format) -> str:
    verb, precision = form.verb.lower(), form.precision
    if verb == "b":
        exponent = max(math.frexp(number)[1] - 53, -1074) if number else -1074
        return f"{int(math.ldexp(number, -exponent))}p{exponent:+d}"
    if verb == "x":
        return _hexadecimal(number, precision, least=4 if "#" in form.flags and form.verb == "x" else 0)
    if verb in "vg" and precision is None:
        digits = shortest(number, range(-4, 6))
        if "#" not in form.flags or len(digits.partition("e")[0].replace(".", "").lstrip("0")) > 6:
            return digits
    alternate = "#" * ("#" in form.flags)
    return format(number, f"{alternate}.{6 if precision is None else precision}{verb.replace('v', 'g')}")


def _hexadecimal(number: float, precision: int | None, least: int) -> str:
    if precision is not None and precision < 13:
        fraction, exponent = math.frexp(number)
        number = math.ldexp(round(fraction * 2 * 16**precision), exponent - 1 - 4 * precision)
    digits, _, power = number.hex().partition("p")
    digits = digits.rstrip("0").ljust(4 + (least if precision is None else precision), "0")
    return f"{digits.rstrip('.')}p{int(power):+03d}"
