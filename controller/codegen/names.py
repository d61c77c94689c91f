"""Python's spelling of text from a schema. Such text gets into a module only through these functions."""

import keyword
import re
from collections.abc import Container

_WORD = re.compile(r"IPv[46]|[A-Z]{2,}s(?![a-z])|[A-Z]+[0-9]*(?![a-z])|[A-Z]?[a-z][a-z0-9]*|[0-9]+")


def attribute_name(text: str) -> str:
    """`cluster_ips` for `clusterIPs`."""
    name = "_".join(_WORD.findall(text)).lower()
    return name if name[:1].isalpha() else f"field_{name}"


def class_name(text: str) -> str:
    """`IssuerRef` for `issuerRef`."""
    name = "".join(word[0].upper() + word[1:] for word in re.findall(r"[A-Za-z0-9]+", text))
    return name if name[:1].isalpha() else f"Field{name}"


def unused(name: str, taken: Container[str]) -> str:
    """`name`, or else the first of `name_`, `name_2`, ... that is neither taken nor a keyword."""
    candidate, tries = name, 0
    while candidate in taken or keyword.iskeyword(candidate):
        tries += 1
        candidate = f"{name}_{tries if tries > 1 else ''}"
    return candidate


def literal(text: str) -> str:
    """A string literal, in printable ASCII."""
    return '"' + text.encode("unicode_escape").decode().replace('"', '\\"') + '"'
