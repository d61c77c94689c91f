"""The server's refusals, reworded so that they name fields and never quote their values."""

import re
from collections.abc import Iterator
from typing import Any

from quiesce.controller.errors import ApiError

HIDDEN = "(hidden)"
MAX_MESSAGE = 4000

_QUOTING = re.compile(r"(Invalid value|Unsupported value|Duplicate value|Not found): ")
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|[\[{(]|[\]})]|: ')
_GO_VALUE = re.compile(r",? got &.*")
_SHORTEST_SECRET = 3
"""Shorter values, such as `1`, would match all over a message."""


def without_values(error: ApiError, body: Any) -> ApiError:
    """`error` with the same type and code. Only its `server_message` may still quote what `body` held."""
    causes = [each for each in error.details.get("causes", ()) if each.get("field")]
    if error.code == 422 and causes:
        subject = f'{error.details.get("kind", "")} "{error.details.get("name", "")}" is invalid'.lstrip()
        faults = [f"{each['field']}: {_hide(each.get('message', ''), body)}" for each in causes]
        message = f"{subject}: {'; '.join(dict.fromkeys(faults))}"
    else:
        message = _hide(str(error), body)
    details = error.details | {"causes": [_without_message(each) for each in error.details.get("causes", ())]}
    hidden = type(error)(error.code, error.reason, message[:MAX_MESSAGE], details)
    hidden.server_message = error.server_message
    return hidden


def _without_message(cause: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in cause.items() if name != "message"}


def _hide(message: str, body: Any) -> str:
    """Cut the value out where the server always puts it, and then any that `body` holds from the prose."""
    # Further lines are a diff of the whole spec, unless the first only counts the errors that follow.
    lines = message.split("\n")
    lines = lines if lines[0].endswith("errors:") else lines[:1]
    text = " ".join(_GO_VALUE.sub("", _cut_values(line)).strip() for line in lines)[:MAX_MESSAGE]
    for value in sorted(_values_of(body), key=len, reverse=True):
        if value in text:
            text = re.sub(rf"(?<![\w.]){re.escape(value)}(?!\w)", HIDDEN, text)
    return text


def _cut_values(line: str) -> str:
    """`Invalid value: {"a": "b"}: field is immutable` becomes `Invalid value: field is immutable`."""
    kept = ""
    while head := _QUOTING.search(line):
        kept += line[: head.end(1)]
        line = line[_end_of_value(line, head.end()) :]
    return kept + line


def _end_of_value(line: str, start: int) -> int:
    depth = 0
    for token in _TOKEN.finditer(line, start):
        if token[0] == ": " and depth == 0:
            return token.start()
        depth += (token[0] in "[{(") - (token[0] in "]})")
    return len(line)


def _values_of(body: Any) -> set[str]:
    """All but what says which object it is."""
    if not isinstance(body, dict):
        return set(_scalars(body))
    metadata = body.get("metadata")
    public = [body.get("apiVersion"), body.get("kind")]
    public += [metadata.get(name) for name in ("name", "namespace")] if isinstance(metadata, dict) else []
    return {value for value in _scalars(body) if value not in public}


def _scalars(value: Any) -> Iterator[str]:
    pending = [value]
    while pending:
        each = pending.pop()
        if isinstance(each, dict | list):
            pending += each.values() if isinstance(each, dict) else each
        elif each is not None and not isinstance(each, bool) and len(str(each)) >= _SHORTEST_SECRET:
            yield str(each)
