"""Reads users' YAML and JSON files the way kubectl does.

The result is always JSON data. Scalars follow Go's YAML library and not PyYAML's defaults: a date,
`1:30` and `=` stay strings, `y` and `n` are booleans, `1e3` is a number, and keys become strings.
Unlike kubectl, a repeated key is an error: it usually means a lost `---`, and so a lost object.
"""

import copy
import json
import os
import re
import sys
from base64 import b64decode
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeAlias

import yaml

from quiesce.controller.errors import QuiesceError

MAX_BYTES = 256 * 1024 * 1024
MAX_DEPTH = 100
MAX_ALIASED = 16 * 1024 * 1024
"""About how many bytes of memory the aliases of one file may expand to."""

Respell: TypeAlias = Callable[[str, Any], Any]

_NODE_SIZE = 64
_TAG = "tag:yaml.org,2002:"
_WORDS: dict[str, bool | None] = {
    spelling: value
    for value, words in ((True, "y yes true on"), (False, "n no false off"), (None, "null ~ "))
    for word in words.split(" ")
    for spelling in (word, word.capitalize(), word.upper())
}
_NUMERIC = "+-.0123456789"
_INTEGER = re.compile(r"[-+]?(0[xX][0-9a-fA-F]+|0[bB][01]+|0[oO]?[0-7]+|0|[1-9][0-9]*)")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")
_SLASHES = re.compile(r"(?:^|,)[ \t]*/[/*]", re.MULTILINE)
_SPACE = re.compile(r"\s*")


class ManifestError(QuiesceError, ValueError):
    """A file cannot be read. `line` counts from 1, and is None when the whole file is at fault."""

    def __init__(self, name: str, line: int | None, cause: str) -> None:
        super().__init__(f"{name}: line {line}: {cause}" if line else f"{name}: {cause}")
        self.name = name
        self.line = line
        self.cause = cause


def read_manifests(path: str | os.PathLike[str]) -> list[dict[str, Any]]:
    """The Kubernetes objects in a file, or on standard input for `-`. A `List` gives its items."""
    name = "standard input" if path == "-" else os.fspath(path)
    try:
        if path == "-":
            data = sys.stdin.buffer.read(MAX_BYTES + 1)
        else:
            with Path(path).open("rb") as file:
                data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise ManifestError(name, None, error.strerror or str(error)) from error
    return [obj for line, document in _documents(data, name) for obj in _objects(document, name, line)]


def parse_yaml(data: str | bytes, name: str, *, respell: Respell | None = None) -> list[Any]:
    """The non-empty documents of a YAML or JSON text. `name` is what errors call it.

    For another dialect, `respell` gets each unquoted scalar that may not be text, and what kubectl makes of
    it, and returns its value.
    """
    return [document for _, document in _documents(data, name, respell)]


def _objects(document: Any, name: str, line: int) -> Iterator[dict[str, Any]]:
    if isinstance(document, list):
        for item in document:
            yield from _objects(item, name, line)
        return
    if not isinstance(document, dict):
        raise ManifestError(name, line, "expected a Kubernetes object, found a single value")
    for field in ("kind", "apiVersion"):
        if not document.get(field) or not isinstance(document[field], str):
            raise ManifestError(name, line, f"the object has no {field}")
    kind = document["kind"]
    if kind.endswith("List") and "items" in document and isinstance(document["items"], list | None):
        # The API server leaves the type off the items of a PodList.
        implied = {"apiVersion": document["apiVersion"], "kind": kind.removesuffix("List")}
        for item in document["items"] or ():
            yield from _objects(implied | item if isinstance(item, dict) else item, name, line)
    elif not isinstance(document.get("metadata"), dict | None):
        raise ManifestError(name, line, f"the metadata of the {kind} is not a map")
    else:
        yield document


def _documents(data: str | bytes, name: str, respell: Respell | None = None) -> list[tuple[int, Any]]:
    """Each non-empty document, with the line that it starts on."""
    if len(data) > MAX_BYTES:
        raise ManifestError(name, None, f"larger than {MAX_BYTES >> 20} MiB")
    try:
        text = data if isinstance(data, str) else data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data[: error.start].count(b"\n") + 1  # type: ignore[arg-type]
        raise ManifestError(name, line, f"not valid {error.encoding.upper()}") from error
    # Files joined with `cat` have a byte order mark each.
    text = text.removeprefix("\ufeff").replace("\n\ufeff", "\n")
    scalar = (lambda spelling: respell(spelling, _scalar(spelling))) if respell else _scalar
    try:
        documents = list(_json_documents(text, scalar))
    except (ValueError, RecursionError):
        # The YAML parser also takes nearly all JSON, and names the line of every fault.
        documents = _YamlReader(text, name, scalar).documents()
    return [(line, document) for line, document in documents if document is not None]


def _json_documents(text: str, scalar: Callable[[str], Any]) -> Iterator[tuple[int, Any]]:
    """JSON that YAML cannot read: objects one after another, and escaped surrogate pairs."""
    decoder = json.JSONDecoder(
        object_pairs_hook=_json_object, parse_float=scalar, parse_int=scalar, parse_constant=int
    )
    line, start, end = 1, 0, 0
    while (space := _SPACE.match(text, end)) and space.end() < len(text):
        if text[space.end()] not in "{[":
            raise ValueError("not JSON")
        line += text.count("\n", start, space.end())
        start = space.end()
        document, end = decoder.raw_decode(text, start)
        if _depth(document) > MAX_DEPTH:
            raise ValueError("too deep")
        json.dumps(document, ensure_ascii=False).encode()  # raises for half a surrogate pair
        yield line, document


def _json_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(result := dict(pairs)) < len(pairs):
        raise ValueError("repeated key")
    return result


def _depth(value: Any) -> int:
    if not isinstance(value, (dict, list)):
        return 0
    return 1 + max(map(_depth, value.values() if isinstance(value, dict) else value), default=0)


def _scalar(text: str) -> Any:
    """What an unquoted scalar means."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in _NUMERIC:
        return text
    digits = text.replace("_", "")
    if len(digits) < 70 and _INTEGER.fullmatch(digits):
        octal = digits.lstrip("+-").startswith("0") and digits.lstrip("+-").isdigit()
        if -(2**63) <= (integer := int(digits, 8 if octal else 0)) < 2**64:
            return integer
    if _FLOAT.fullmatch(digits) and abs(number := float(digits)) != float("inf"):
        return int(number) if number.is_integer() and abs(number) < 2**63 else number
    if _NOT_FINITE.fullmatch(text):
        raise ValueError(f"{text} is not a JSON number; quote it if it is text")
    return text


class _YamlReader:
    """Builds values from libyaml's events, so that a limit applies before the memory is spent."""

    def __init__(self, text: str, name: str, scalar: Callable[[str], Any]) -> None:
        self._unquoted = scalar
        self._text = text
        self._name = name
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._size = 0
        self._aliased = 0

    def documents(self) -> list[tuple[int, Any]]:
        documents = []
        try:
            self._next = yaml.CSafeLoader(self._text).get_event
            while not isinstance(event := self._next(), yaml.StreamEndEvent):
                if isinstance(event, yaml.NodeEvent):
                    documents.append((_line(event), self._value(event, 0)))
                    self._anchors.clear()
        except yaml.MarkedYAMLError as error:
            raise self._syntax_error(error) from error
        except yaml.reader.ReaderError as error:
            line = self._text.encode().count(b"\n", 0, error.position) + 1
            raise ManifestError(self._name, line, error.reason) from error
        except UnicodeEncodeError as error:
            raise ManifestError(self._name, None, "not valid Unicode") from error
        return documents

    def _syntax_error(self, error: yaml.MarkedYAMLError) -> ManifestError:
        cause, mark = error.problem or "not valid YAML", error.problem_mark
        if mark is None:
            return ManifestError(self._name, None, cause)
        found = self._text[mark.index : mark.index + 1]
        nearby = "\n".join(self._text[: mark.index].rsplit("\n", 2)[-2:])
        if found == "\t":
            cause = "found a tab; YAML is indented with spaces"
        elif "\xa0" in nearby:
            cause += "; there is a no-break space (U+00A0) on this line or the one before"
        elif comment := _SLASHES.search(self._text, 0, mark.index):
            line = self._text.count("\n", 0, comment.end()) + 1
            cause += f"; if line {line} has a comment, start it with #"
        elif "cannot start any token" in cause:
            cause = f"found {found!r}, which cannot start a key or a value unless it is quoted"
        elif error.context_mark and error.context_mark.line != mark.line:
            cause += f" ({error.context} that starts on line {error.context_mark.line + 1})"
        return ManifestError(self._name, mark.line + 1, cause)

    def _error(self, event: Any, cause: str) -> ManifestError:
        return ManifestError(self._name, _line(event), cause)

    def _value(self, event: Any, depth: int) -> Any:
        size_before = self._size
        value: Any
        if type(event) is yaml.ScalarEvent:
            value = event.value
            self._size += len(value)
            # Most scalars are plainly text.
            if event.tag or (not event.style and (value in _WORDS or value[0] in _NUMERIC)):
                value = self._scalar(event)
        elif type(event) is yaml.AliasEvent:
            return self._alias(event, depth)
        elif depth >= MAX_DEPTH:
            raise self._error(event, f"nested more than {MAX_DEPTH} levels deep")
        elif isinstance(event, yaml.MappingStartEvent):
            value = self._mapping(depth + 1)
        else:
            value = []
            while not isinstance(item := self._next(), yaml.SequenceEndEvent):
                value.append(self._value(item, depth + 1))
        self._size += _NODE_SIZE
        if event.anchor:
            self._anchors[event.anchor] = value, self._size - size_before
        return value

    def _scalar(self, event: yaml.ScalarEvent) -> Any:
        try:
            if event.tag is None or event.tag.removeprefix(_TAG) in ("int", "float", "bool", "null"):
                return self._unquoted(event.value)
            return b64decode(event.value).decode() if event.tag == f"{_TAG}binary" else event.value
        except ValueError as error:
            raise self._error(event, str(error)) from error

    def _mapping(self, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        inherited: dict[str, Any] = {}
        while type(event := self._next()) is not yaml.MappingEndEvent:
            key, value = self._value(event, depth), self._value(self._next(), depth)
            if key == "<<" and not getattr(event, "style", None):
                for source in value if isinstance(value, list) else [value]:
                    if not isinstance(source, dict):
                        raise self._error(event, "only maps can be merged with <<")
                    inherited = source | inherited
                continue
            if type(key) is not str:
                if isinstance(key, dict | list | None):
                    raise self._error(event, "a key must be text; a value that starts with {{ needs quotes")
                key = json.dumps(key) if isinstance(key, int | float) else getattr(event, "value", "")
            if key in own:
                raise self._error(event, f"the key {json.dumps(key)} is repeated")
            own[key] = value
        return inherited | own if inherited else own

    def _alias(self, event: yaml.AliasEvent, depth: int) -> Any:
        if event.anchor not in self._anchors:
            raise self._error(event, f"the alias *{event.anchor} has no anchor before it")
        value, size = self._anchors[event.anchor]
        self._size += size
        self._aliased += size
        if self._aliased > MAX_ALIASED:
            raise self._error(event, f"aliases expand to more than {MAX_ALIASED >> 20} MiB")
        if depth + _depth(value) > MAX_DEPTH:
            raise self._error(event, f"nested more than {MAX_DEPTH} levels deep")
        return copy.deepcopy(value)


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1
