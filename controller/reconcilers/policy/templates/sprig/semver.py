"""Versions, and constraints on them in the dialect of Masterminds/semver, which no Python library has."""

import re
from dataclasses import dataclass, field, replace
from typing import Any

from ..go.values import GoError, Named, Uint64
from .registry import Functions

FUNCTIONS = Functions()
named = FUNCTIONS.named

_TAG = r"[0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*"
_SHAPE = rf"v?(N+)(?:\.(N+))?(?:\.(N+))?(?:-({_TAG}))?(?:\+({_TAG}))?"
_VERSION = re.compile(_SHAPE.replace("N", "[0-9]"))
_PATTERN = _SHAPE.replace("N", "[0-9xX*]")
_TERM = rf"(!=|>=|=>|<=|=<|~>|[=><~^]?)\s*{_PATTERN}"
_WILD = ("x", "X", "*", "")


@dataclass(frozen=True)
class Version(Named):
    """What `IncMinor` and the like give. It lacks only `Original`."""

    go_type = "semver.Version"

    numbers: tuple[int, int, int]
    prerelease: str = ""
    metadata: str = ""
    original: str = field(default="", compare=False)

    def String(self) -> str:
        tags = (mark + tag for mark, tag in (("-", self.prerelease), ("+", self.metadata)) if tag)
        return ".".join(map(str, self.numbers)) + "".join(tags)

    as_text = Value = String

    def Major(self) -> Uint64:
        return Uint64(self.numbers[0])

    def Minor(self) -> Uint64:
        return Uint64(self.numbers[1])

    def Patch(self) -> Uint64:
        return Uint64(self.numbers[2])

    def Prerelease(self) -> str:
        return self.prerelease

    def Metadata(self) -> str:
        return self.metadata

    def IncMajor(self) -> "Version":
        return Version((self.numbers[0] + 1, 0, 0))

    def IncMinor(self) -> "Version":
        return Version((self.numbers[0], self.numbers[1] + 1, 0))

    def IncPatch(self) -> "Version":
        major, minor, patch = self.numbers
        return Version((major, minor, patch if self.prerelease else patch + 1))

    def SetPrerelease(self, tag: str) -> "Version":
        return Version(self.numbers, _checked(tag, "prerelease"), self.metadata)

    def SetMetadata(self, tag: str) -> "Version":
        return Version(self.numbers, self.prerelease, _checked(tag, "metadata"))

    @property
    def rank(self) -> tuple[Any, ...]:
        parts = [(0, int(part)) if part.isdigit() else (1, part) for part in self.prerelease.split(".")]
        return self.numbers, not self.prerelease, parts


class ParsedVersion(Version):
    go_type = "*semver.Version"

    def Original(self) -> str:
        return self.original

    def Compare(self, other: "ParsedVersion") -> int:
        if other is None:
            raise GoError("runtime error: invalid memory address or nil pointer dereference")
        return (self.rank > other.rank) - (self.rank < other.rank)

    def Equal(self, other: "ParsedVersion") -> bool:
        return other is not None and self.Compare(other) == 0

    def LessThan(self, other: "ParsedVersion") -> bool:
        return self.Compare(other) < 0

    def LessThanEqual(self, other: "ParsedVersion") -> bool:
        return self.Compare(other) <= 0

    def GreaterThan(self, other: "ParsedVersion") -> bool:
        return self.Compare(other) > 0

    def GreaterThanEqual(self, other: "ParsedVersion") -> bool:
        return self.Compare(other) >= 0


def _checked(tag: str, role: str) -> str:
    if tag and not re.fullmatch(_TAG, tag):
        raise GoError(f"invalid {role} string")
    if role == "prerelease" and any(re.fullmatch("0[0-9]+", part) for part in tag.split(".")):
        raise GoError("version segment starts with 0")
    return tag


@named("semver")
def parse(text: str) -> ParsedVersion:
    if not (found := _VERSION.fullmatch(text)):
        raise GoError("invalid semantic version")
    major, minor, patch = map(int, found.groups("0")[:3])
    if max(major, minor, patch) >= 2**64:
        raise GoError("error parsing version segment: value out of range")
    return ParsedVersion((major, minor, patch), _checked(found[4] or "", "prerelease"), found[5] or "", text)


@dataclass(frozen=True)
class _Term:
    operator: str
    bound: Version
    given: int
    """How many of its numbers are no wildcards."""

    @classmethod
    def of(cls, operator: str, *parts: str) -> "_Term":
        given = next((at for at, part in enumerate(parts[:3]) if part in _WILD), 3)
        bound = parse(".".join(parts[:given]) or "0")
        return cls(operator, replace(bound, prerelease=_checked(parts[3], "prerelease")), given)

    def admits(self, version: Version) -> bool:
        bound, given = self.bound, self.given
        at_least = version.rank >= bound.rank

        def shares(count: int) -> bool:
            return version.numbers[:count] == bound.numbers[:count]

        match self.operator:
            case ">=" | "=>":
                return at_least
            case "<":
                return not at_least
            case ">":
                return (
                    version.numbers[:given] > bound.numbers[:given]
                    if 0 < given < 3
                    else version.rank > bound.rank
                )
            case "<=" | "=<":
                count = given or 2
                return (
                    version.numbers[:count] <= bound.numbers[:count]
                    if given < 3
                    else version.rank <= bound.rank
                )
            case "!=" if given in (1, 2):
                return not shares(given) or (given == 2 and version.prerelease != bound.prerelease)
            case "!=":
                return version.rank != bound.rank
            case "^":
                first_not_zero = next((at for at, number in enumerate(bound.numbers) if number), 2)
                return at_least and shares(min(first_not_zero + 1, given or 3))
            case "" | "=" if given == 3:
                return version.rank == bound.rank
        return at_least and ((given == 3 and not any(bound.numbers)) or shares(min(given, 2)))


@named("semverCompare")
def satisfies(constraint: str, text: str) -> bool:
    spelt_out = re.sub(
        rf"\s*(?P<low>{_PATTERN})\s+-\s+(?P<high>{_PATTERN})\s*", r">= \g<low>, <= \g<high> ", constraint
    )
    choices = []
    for choice in spelt_out.split("||"):
        if not re.fullmatch(rf"\s*{_TERM}(?:(?:\s+|\s*,\s*){_TERM})*\s*", choice):
            raise GoError(f"improper constraint: {choice}")
        choices.append([_Term.of(*parts) for parts in re.findall(_TERM, choice)])
    version = parse(text)

    def considers(terms: list[_Term]) -> bool:
        """A prerelease is only for those who name one."""
        return not version.prerelease or any(term.bound.prerelease for term in terms)

    return any(considers(terms) and all(term.admits(version) for term in terms) for terms in choices)
