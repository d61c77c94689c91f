"""A selector is refused with a `ValueError` that says why, or it reads back from its own spelling."""

import json
from contextlib import suppress

from quiesce.controller.kinds.selectors import Selector

SEEDS = [
    b"app=web,tier in (a, b),!legacy,example.com/k!=x,a notin (),b==",
    b'{"matchLabels":{"a":"b"},"matchExpressions":[{"key":"k","operator":"In","values":["x"]}]}',
    b'{"matchLabels":[1],"matchExpressions":[{"key":1,"operator":[],"values":"x"},null]}',
]
WORDS = [b" in ", b" notin ", b"!=", b"==", b"null", b"[]", b"{}", b'"Exists"', b'"NotIn"', b'"DoesNotExist"']


def check(data: bytes) -> None:
    text = data.decode(errors="replace")
    readings = [(Selector.parse, text)]
    with suppress(ValueError, RecursionError):
        readings.append((Selector.of, json.loads(text)))
    for read, given in readings:
        try:
            selector = read(given)
        except ValueError as error:
            assert any(word in str(error) for word in ("label", "selector", "values", "matchExpressions"))
        else:
            assert Selector.parse(str(selector)) == selector
            selector.matches({"a": "b"})
