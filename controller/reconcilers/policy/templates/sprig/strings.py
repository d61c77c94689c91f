"""Text. Lengths and positions count bytes."""

import re
from typing import Any

from ..go import strconv
from ..go.fmt import show
from ..go.values import GoError, StringMap, Strings, runes, to_bytes, to_text
from .registry import Functions

FUNCTIONS = Functions()
named = FUNCTIONS.named

SPACE = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
"""Python counts four control characters more."""


@named("hello")
def hello() -> str:
    return "Hello!"


@named("toString")
def to_string(value: Any) -> str:
    return show(value)


@named("toStrings")
def to_strings(value: Any) -> Strings:
    if isinstance(value, Strings):
        return value
    return Strings(show(item) for item in (value if isinstance(value, list) else [value]) if item is not None)


@named("cat")
def cat(*values: Any) -> str:
    return join(" ", list(values))


@named("join")
def join(separator: str, items: Any) -> str:
    return separator.join(to_strings(items))


@named("quote")
def quote(*values: Any) -> str:
    return " ".join(map(strconv.quote, to_strings(list(values))))


@named("squote")
def squote(*values: Any) -> str:
    return " ".join(f"'{text}'" for text in to_strings(list(values)))


@named("trim")
def trim(text: str) -> str:
    return text.strip(SPACE)


@named("trimAll", "trimall")
def trim_all(characters: str, text: str) -> str:
    seen, characters = runes(text), runes(characters)
    return text[len(seen) - len(seen.lstrip(characters)) : len(seen.rstrip(characters))]


@named("trimPrefix")
def trim_prefix(prefix: str, text: str) -> str:
    return to_text(to_bytes(text).removeprefix(to_bytes(prefix)))


@named("trimSuffix")
def trim_suffix(suffix: str, text: str) -> str:
    return to_text(to_bytes(text).removesuffix(to_bytes(suffix)))


@named("contains")
def contains(part: str, text: str) -> bool:
    return to_bytes(part) in to_bytes(text)


@named("hasPrefix")
def has_prefix(prefix: str, text: str) -> bool:
    return to_bytes(text).startswith(to_bytes(prefix))


@named("hasSuffix")
def has_suffix(suffix: str, text: str) -> bool:
    return to_bytes(text).endswith(to_bytes(suffix))


@named("replace")
def replace(old: str, new: str, text: str) -> str:
    return new.join(split_list(old, text)) if old else text.replace("", new)


@named("repeat")
def repeat(count: int, text: str) -> str:
    if count < 0:
        raise GoError("strings: negative Repeat count")
    return text * count


@named("indent")
def indent(spaces: int, text: str) -> str:
    margin = repeat(spaces, " ")
    return margin + text.replace("\n", "\n" + margin)


@named("nindent")
def nindent(spaces: int, text: str) -> str:
    return "\n" + indent(spaces, text)


@named("nospace")
def nospace(text: str) -> str:
    """Sprig takes each byte for a character here, which garbles all but ASCII."""
    characters = to_bytes(text).decode("latin-1")
    kept = "".join(char for char in characters if char not in SPACE)
    return text if kept == characters else kept


@named("initials")
def initials(text: str) -> str:
    return "".join(word[0] for word in re.findall(f"[^{SPACE}]+", to_bytes(text).decode("latin-1")))


@named("plural")
def plural(one: str, many: str, count: int) -> str:
    return one if count == 1 else many


@named("trunc")
def trunc(size: int, text: str) -> str:
    return to_text(to_bytes(text)[size:] if size < 0 else to_bytes(text)[:size])


@named("substr")
def substr(start: int, end: int, text: str) -> str:
    data = to_bytes(text)
    if start >= 0 and not 0 <= end <= len(data):
        end = len(data)
    if not (start := max(start, 0)) <= end <= len(data):
        raise GoError(f"runtime error: slice bounds out of range [{start}:{end}]")
    return to_text(data[start:end])


@named("abbrev")
def abbrev(width: int, text: str) -> str:
    return abbrev_both(0, width, text)


@named("abbrevboth")
def abbrev_both(left: int, width: int, text: str) -> str:
    data = to_bytes(text)
    if width < (7 if left > 0 else 4) or len(data) <= width:
        return text
    left = min(left, len(data) - (width - 3))
    if left <= 4:
        return to_text(data[: width - 3]) + "..."
    return "..." + abbrev(width - 3, to_text(data[left:]))


@named("wrap")
def wrap(width: int, text: str) -> str:
    return "\n".join(_lines(max(width, 1), to_bytes(text), cut_words=False))


@named("wrapWith")
def wrap_with(width: int, separator: str, text: str) -> str:
    return (separator or "\n").join(_lines(max(width, 1), to_bytes(text), cut_words=True))


def _lines(width: int, data: bytes, *, cut_words: bool) -> list[str]:
    lines, at = [], 0
    while len(data) - at > width:
        if data[at] == ord(" "):
            at += 1
            continue
        end = data.rfind(b" ", at, at + width + 1)
        if end < 0 and not cut_words and (end := data.find(b" ", at)) < 0:
            break
        lines.append(data[at : at + width if end < 0 else end])
        at += len(lines[-1]) + (end >= 0)
    return list(map(to_text, (*lines, data[at:])))


@named("splitList")
def split_list(separator: str, text: str) -> Strings:
    return Strings(_split(separator, -1, text))


@named("split")
def split(separator: str, text: str) -> StringMap:
    return splitn(separator, -1, text)


@named("splitn")
def splitn(separator: str, limit: int, text: str) -> StringMap:
    return StringMap({f"_{at}": part for at, part in enumerate(_split(separator, limit, text))})


def _split(separator: str, limit: int, text: str) -> list[str]:
    if limit == 0:
        return []
    if separator:
        return list(map(to_text, to_bytes(text).split(to_bytes(separator), max(limit - 1, -1))))
    return [*text[: limit - 1], text[limit - 1 :]] if 0 < limit < len(text) else list(text)
