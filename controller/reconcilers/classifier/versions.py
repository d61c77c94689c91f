"""Version comparisons in the dialect of Masterminds/semver, where a missing part or an `x` is a wildcard."""

import functools
import operator
import re
from collections.abc import Callable
from typing import NamedTuple, Self

_PART = r"\d{1,18}|[xX*]"
_TAG = r"[0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*"
_VERSION = re.compile(rf"v?({_PART})(?:\.({_PART}))?(?:\.({_PART}))?(?:-({_TAG}))?(?:\+{_TAG})?", re.ASCII)

_ORDERINGS: dict[str, Callable[[int, int], bool]] = {
    "=": operator.eq,
    "!=": operator.ne,
    ">": operator.gt,
    ">=": operator.ge,
    "<": operator.lt,
    "<=": operator.le,
}
_ALIASES = {"": "=", "=>": ">=", "=<": "<=", "~>": "~"}
COMPARISONS = {
    "Equal": "=",
    "NotEqual": "!=",
    "GreaterThan": ">",
    "GreaterThanOrEqualTo": ">=",
    "LessThan": "<",
    "LessThanOrEqualTo": "<=",
}
_TERM = re.compile(r"(!=|>=|=>|<=|=<|~>|[=<>~^]|)\s*([^\s,=<>]+)")


class Version(NamedTuple):
    """The numbers up to the first wildcard, and the pre-release tag."""

    numbers: tuple[int, ...]
    prerelease: str = ""

    @classmethod
    def parse(cls, text: str) -> Self:
        found = _VERSION.fullmatch(text.strip())
        if not found:
            raise ValueError(f"{text!r} is not a version such as 1.29.3, v1.29 or 1.29.x")
        numbers = []
        for part in found.group(1, 2, 3):
            if not (part and part.isdigit()):
                break
            numbers.append(int(part))
        return cls(tuple(numbers), found[4] or "")

    def satisfies(self, sign: str, bound: "Version") -> bool:
        """Compare on the numbers that `bound` spells out, so 1.29.3 is neither above nor below 1.29."""
        numbers = (*self.numbers, 0, 0, 0)
        if sign in ("~", "^"):
            fixed = bound.numbers[: 2 if sign == "~" else _leading_zeros(bound.numbers) + 1]
            return numbers[: len(fixed)] == fixed and self.satisfies(">=", bound)
        exact = len(bound.numbers) == 3
        ours = numbers[: len(bound.numbers)], _precedence(self.prerelease if exact else "")
        theirs = bound.numbers, _precedence(bound.prerelease if exact else "")
        return _ORDERINGS[sign]((ours > theirs) - (ours < theirs), 0)


def _leading_zeros(numbers: tuple[int, ...]) -> int:
    return next((place for place, number in enumerate(numbers) if number), len(numbers))


def _precedence(prerelease: str) -> tuple[bool, list[tuple[bool, int, str]]]:
    """A release is above its pre-releases, and in a tag words are above numbers."""
    parts = prerelease.split(".")
    return not prerelease, [(False, int(part), "") if part.isdigit() else (True, 0, part) for part in parts]


@functools.lru_cache(maxsize=4096)
def meets(git_version: str, sign: str, bound: Version) -> bool:
    """Whether a cluster meets one constraint. A suffix such as `-eks-abc` is no pre-release."""
    release = Version.parse(re.split("[-+]", git_version)[0])
    return release.satisfies(sign, bound)


def in_range(constraint: str, text: str) -> bool:
    """Whether a version lies in a range such as `>=1.2, <2 || ^3.1 || 4.0 - 4.5`."""
    version = Version.parse(text)
    alternatives = []
    for alternative in constraint.split("||"):
        terms = _TERM.findall(re.sub(r"(\S+)\s+-\s+(\S+)", r">=\1 <=\2", alternative))
        if not terms:
            raise ValueError(f"{constraint!r} is not a version range")
        alternatives.append([(_ALIASES.get(sign, sign), Version.parse(bound)) for sign, bound in terms])
    return any(
        all(version.satisfies(sign, bound) for sign, bound in terms)
        for terms in alternatives
        # Only a range that mentions a pre-release admits one.
        if not version.prerelease or any(bound.prerelease for _, bound in terms)
    )
