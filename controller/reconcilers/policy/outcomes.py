"""What can happen to a target, and the words that upstream has for it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple


class Outcome(NamedTuple):
    compliant: bool
    reason: str
    message: str = ""
    complete: bool = True
    """False if the policy's objects could not be worked out, so that nothing may be pruned."""
    retry: bool = False
    """It may come out otherwise without any change that a watch would show."""
    fatal: bool = False
    """`dryrun` fails instead of printing a report."""


@dataclass(frozen=True, slots=True)
class Result:
    """What became of one target."""

    namespace: str
    names: tuple[str, ...]
    """The objects that it is about: one, or the matches of an unnamed definition."""
    outcome: Outcome
    before: Outcome | None = None
    """The violation that was found first, if `outcome` tells of the attempt to mend it."""
    uid: str | None = None
    """Of the object, if it exists and was compared."""
    managed: bool = True
    """False if the object was only observed, and is not the policy's to prune."""
    diff: str = ""
    matches_after_dry_run: bool = False
    wrote: bool = False


AS_EXPECTED = Outcome(True, "Resource found as expected")
CREATED = Outcome(True, "K8s creation success")
UPDATED = Outcome(True, "K8s update success")
DELETED = Outcome(True, "K8s deletion success")
NOT_FOUND = Outcome(False, "Resource not found but should exist")
MISMATCH = Outcome(False, "Resource found but does not match")
ABSENT = Outcome(True, "Resource not found as expected")
PRESENT = Outcome(False, "Resource found but should not exist")
INNOCENT = Outcome(True, "", "selected, but not what mustnothave describes")
SKIPPED = Outcome(True, "", "dropped by skipObject")

CREATION_ERROR = "K8s creation error"
UPDATE_ERROR = "K8s update template error"
DELETION_ERROR = "K8s deletion error"
DECODE_ERROR = "K8s decode object definition error"
TEMPLATE_ERROR = "Error processing template"

_MISSING_MUST_HAVE = "K8s does not have a `must have` object"
_WORDING = {
    AS_EXPECTED: ("K8s `must have` object already exists", "found as specified"),
    CREATED: (CREATED.reason, "was created successfully"),
    UPDATED: (UPDATED.reason, "was updated successfully"),
    DELETED: (DELETED.reason, "was deleted successfully"),
    NOT_FOUND: (_MISSING_MUST_HAVE, "not found"),
    MISMATCH: (_MISSING_MUST_HAVE, "found but not as specified"),
    ABSENT: ("K8s `must not have` object already missing", "missing as expected"),
    PRESENT: ("K8s has a `must not have` object", "found"),
}
"""The condition's reason and phrase for each ordinary outcome, in the order they are reported."""


def unresolved(reason: str, message: str, *, retry: bool = False, fatal: bool = True) -> Outcome:
    """A violation that leaves it unknown which objects the policy is about, or what state they are in."""
    return Outcome(False, reason, message, complete=False, retry=retry, fatal=fatal)


def in_namespaces(namespaces: Iterable[str]) -> str:
    names = sorted(set(namespaces) - {""})
    if len(names) > 1:
        return f" in namespaces: {', '.join(names)}"
    return f" in namespace {names[0]}" if names else ""


def summarize(plural: str, outcomes: Sequence[tuple[Result, Outcome]]) -> Outcome:
    """One object template's condition, from the outcome of each of its targets."""
    compliant = all(outcome.compliant for _, outcome in outcomes)
    ordinary: defaultdict[Outcome, list[Result]] = defaultdict(list)
    others = []
    for result, outcome in outcomes:
        if outcome.compliant != compliant:
            continue
        if outcome in _WORDING:
            ordinary[outcome].append(result)
        else:
            others.append((outcome.reason, result.names, result.namespace, outcome.message))
    reasons, clauses = [], []
    for outcome, (reason, phrase) in _WORDING.items():
        if outcome in ordinary:
            reasons.append(reason)
            clauses += _clauses(plural, phrase, ordinary[outcome])
    others.sort()
    reasons += dict.fromkeys(reason for reason, *_ in others)
    clauses += dict.fromkeys(message for *_, message in others)
    return Outcome(compliant, "; ".join(reasons), "; ".join(clauses))


def _clauses(plural: str, phrase: str, results: list[Result]) -> list[str]:
    namespaces_of = defaultdict(list)
    for result in results:
        namespaces_of[", ".join(result.names)].append(result.namespace)
    names_in = defaultdict(list)
    for name in sorted(namespaces_of):
        names_in[frozenset(namespaces_of[name])].append(name)
    return [
        f"{plural} [{listed}] {phrase}{place}"
        if (listed := ", ".join(filter(None, names)))
        else f"{plural} {phrase}{place}"
        for place, names in sorted((in_namespaces(places), names) for places, names in names_in.items())
    ]
