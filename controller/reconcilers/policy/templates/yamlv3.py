"""YAML as Go's yaml.v3 reads and writes it, which is what templates go through.

Unlike for kubectl, `yes`, `no`, `on` and `off` are text, and an unquoted date is a time.
"""

import math
import re
from base64 import b64encode
from contextlib import suppress
from functools import lru_cache
from typing import Any

import msgspec
import yaml

from quiesce.controller import ManifestError, parse_yaml, to_yaml
from quiesce.controller.reconcilers.policy.yamltext import joined

from .go.calendar import UTC
from .go.durations import Duration
from .go.fmt import show
from .go.layouts import parse_time
from .go.strconv import parse_integer
from .go.times import Time
from .go.values import MAX_INT, GoError, Struct, Uint64, runes, to_bytes

_NOT_FINITE = {"+Inf": ".inf", "-Inf": "-.inf", "NaN": ".nan"}
_FIELD = re.compile(r"^(?=[A-Za-z]+:[ \n])", re.MULTILINE)
_DOCUMENT_MARK = re.compile(r"[\n\r\x85\u2028\u2029](---|\.\.\.|<<)")
_LONGEST_KEPT = 100_000
_DATE = re.compile(r"[0-9]{4}-")
_DATE_LAYOUTS = ("2006-1-2T15:4:5Z07:00", "2006-1-2t15:4:5Z07:00", "2006-1-2 15:4:5", "2006-1-2")


def load(text: str) -> list[Any]:
    """The documents, as a template's values. Raises `ManifestError`."""
    return parse_yaml(text, "yaml", respell=_typed)


def to_json(text: str) -> str:
    """A rendered definition, or list of object templates. Raises `ManifestError`."""
    value = _by_field(text) or joined(parse_yaml(text, "yaml", respell=_as_json))
    return msgspec.json.encode(value, enc_hook=str).decode()


def _by_field(text: str) -> dict[str, Any] | None:
    """Most top-level fields are the same for every target, and parsing is most of what a rendering costs.

    `None` unless each piece is one whole field by itself. A quote or an alias that spans two fails to parse.
    """
    before, *pieces = _FIELD.split(text)
    if before or len(text) > _LONGEST_KEPT or _DOCUMENT_MARK.search(text):
        return None
    try:
        fields = dict(field for piece in pieces for field in _fields(piece).items())
    except ManifestError:
        return None
    return fields if len(fields) == len(pieces) else None


@lru_cache(maxsize=64)
def _fields(piece: str) -> dict[str, Any]:
    fields: dict[str, Any] = parse_yaml(piece, "yaml", respell=_as_json)[0]
    return fields


def _as_json(spelling: str, value: Any) -> Any:
    if isinstance(value, bool) and spelling.lower() not in ("true", "false"):
        return spelling
    return _Verbatim(time.as_text()) if (time := _time(spelling)) else value


def _typed(spelling: str, value: Any) -> Any:
    if type(value) is int and parse_integer(spelling.replace("_", "")) is None:
        return float(spelling.replace("_", ""))
    return _time(spelling) or (
        Uint64(value) if type(value) is int and value > MAX_INT else _as_json(spelling, value)
    )


def _time(spelling: str) -> Time | None:
    for layout in _DATE_LAYOUTS if _DATE.match(spelling) else ():
        with suppress(GoError):
            return Time(*parse_time(layout, spelling, UTC))
    return None


class _Verbatim(str):
    """The spelling of a scalar that is no string. It is written without quotes."""


class _Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)

    def choose_scalar_style(self) -> Any:
        return (
            "" if isinstance(getattr(self.event, "value", None), _Verbatim) else super().choose_scalar_style()
        )

    def analyze_scalar(self, scalar: str) -> Any:
        analysis = super().analyze_scalar(scalar)
        analysis.empty = False  # An empty key needs no `?`.
        if max(scalar, default="") > "\uffff":
            analysis.allow_block = analysis.allow_block_plain = analysis.allow_single_quoted = False
        elif "\t" in scalar:
            analysis.allow_block = super().analyze_scalar(scalar.replace("\t", "x")).allow_block
        return analysis


class _DefinitionDumper(_Dumper):
    def analyze_scalar(self, scalar: str) -> Any:
        """Double quotes would escape the quotes inside a template's actions, so they are the last resort."""
        analysis = super().analyze_scalar(scalar)
        if "{{" in scalar:
            bare = super().analyze_scalar(re.sub(r"[\t\U00010000-\U0010ffff]| (?=\n|\Z)", "x", scalar))
            analysis.allow_block, analysis.allow_single_quoted = bare.allow_block, bare.allow_single_quoted
        return analysis


def dump(value: Any, *, definition: bool = False) -> str:
    """Unlike in kubectl's style, dashes are indented, and no line is folded."""
    written = to_yaml(_spelt(value), dumper=_DefinitionDumper if definition else _Dumper, width=math.inf)
    return (written.removesuffix("...\n") if written.endswith("\n...\n") else written).removeprefix("--- ")


def _spelt(value: Any) -> Any:
    if isinstance(value, dict):
        return {runes(key): _spelt(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_spelt, value))
    if isinstance(value, Struct):
        return {name.lower(): _spelt(item) for name, item in value.fields.items()}
    if isinstance(value, str):
        if re.fullmatch("[0-9]{4}-[0-9]+-[0-9]+", value) and not _time(value):
            return _Verbatim(value)
        return (
            value if runes(value) == value else _Verbatim(f"!!binary {b64encode(to_bytes(value)).decode()}")
        )
    if isinstance(value, float):
        return _Verbatim(_NOT_FINITE.get(show(value), show(value)))
    if isinstance(value, Duration):
        return value.String()
    if isinstance(value, int | None):
        return value if isinstance(value, bool | None) else int(value)
    return _Verbatim(value.as_text()) if hasattr(value, "as_text") else {}
