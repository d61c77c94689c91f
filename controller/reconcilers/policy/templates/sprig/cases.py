"""Upper and lower case, and the styles of identifiers."""

import re
import unicodedata
from itertools import pairwise

from ..go.values import runes
from .registry import Functions
from .strings import SPACE

FUNCTIONS = Functions()
named = FUNCTIONS.named

_CONNECTORS = f"-_{SPACE}"
# Over the classes of characters. The last capital of several begins the next word: HTTPServer.
_WORD = re.compile(r"A+(?=Aa)|Aa+|A+|a+|1+|[_ ]+|\.[._]*|\?+")


@named("upper")
def upper(text: str) -> str:
    """Go changes one character at a time, so `ß` stays."""
    if text.isascii():
        return text.upper()
    return "".join(char.upper() if len(char.upper()) == 1 else char for char in runes(text))


@named("lower")
def lower(text: str) -> str:
    return text.lower() if text.isascii() else "".join(char.lower()[0] for char in runes(text))


@named("title")
def title(text: str) -> str:
    def ends_word(char: str) -> bool:
        return char in SPACE or (char.isascii() and not char.isalnum() and char != "_")

    return "".join(upper(char) if ends_word(before) else char for before, char in pairwise(" " + runes(text)))


@named("untitle")
def untitle(text: str) -> str:
    return "".join(lower(char) if before in SPACE else char for before, char in pairwise(" " + runes(text)))


@named("swapcase")
def swapcase(text: str) -> str:
    return "".join(lower(char) if char.isupper() else upper(char) for char in runes(text))


@named("camelcase")
def camelcase(text: str) -> str:
    body = (text := runes(text)).lstrip(_CONNECTORS)
    if not body:
        return text + text[-1:]

    def capitalised(found: re.Match[str]) -> str:
        word = found[1]
        shouted = re.match("A*", "".join(map(_class, word)))
        capitals = shouted.end() if shouted and (shouted.end() > 1 or word[0].isupper()) else 0
        return upper(word[0]) + lower(word[1:capitals]) + word[max(capitals, 1) :]

    return text[: -len(body)] + re.sub(f"(?:^|[{_CONNECTORS}])([^{_CONNECTORS}]+)", capitalised, body)


@named("snakecase")
def snakecase(text: str) -> str:
    return _joined(text, "_")


@named("kebabcase")
def kebabcase(text: str) -> str:
    return _joined(text, "-")


def _class(char: str) -> str:
    category = unicodedata.category(char)
    if char in _CONNECTORS:
        return " " if char in SPACE else "_"
    if category == "Cs":  # A byte that is not UTF-8.
        return "a"
    if category[0] == "L" and not unicodedata.name(char, "").startswith("CJK"):
        return "A" if category == "Lu" else "a"
    return {"N": "1", "P": "."}.get(category[0], "?")


def _joined(text: str, connector: str) -> str:
    """A number goes with the small letters after it (`http_2xx`), or else with the word before it (`bld4`)."""
    classes = "".join(map(_class, text))
    pieces, before, counted = [], "_", False
    for found in _WORD.finditer(classes):
        kind, word = found[0][0].replace(" ", "_"), text[found.start() : found.end()]
        glued = (counted and kind in "a1") or (kind == "1" and classes[found.end() : found.end() + 1] != "a")
        if not (glued or kind in "_." or before in "_."):
            pieces.append(connector)
        pieces.append(connector * len(word) if kind == "_" else lower(word) if kind == "A" else word)
        before, counted = kind, kind == "1" or (counted and kind == "a")
    return "".join(pieces)
