"""Who owns each label key of one cluster. Pure: `labels.py` does the reading and writing.

- The first claimant of a key owns it. Later ones take a numbered ticket, and the lowest ticket is next.
- Claims that are first seen together rank by seniority, so the order of events does not matter.
- All of this is recorded in the reports, so any replica at any time picks the same owner.
- A key is recorded before its label is written, and forgotten only after the label has gone, so a crash at
  any point leaves no label without an owner.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from math import inf


@dataclass(frozen=True)
class Wait:
    """A place in line for a key. Ticket 0 is a place whose number is unknown."""

    ticket: int
    owner: str = ""


@dataclass(frozen=True)
class Record:
    """What a report says of its classifier's keys."""

    managed: tuple[str, ...] = ()
    refused: Mapping[str, str] = field(default_factory=dict)
    """Keys that it owns but could not write or remove, each with the cause."""
    waiting: Mapping[str, Wait] = field(default_factory=dict)

    @property
    def held(self) -> tuple[str, ...]:
        return (*self.managed, *self.refused)


@dataclass(frozen=True, eq=False)
class Claim:
    """One classifier's stake in one cluster."""

    claimant: str
    seniority: tuple[str, ...]
    """Lower is earlier. No two claims on a cluster have the same."""
    wants: Mapping[str, str | None]
    """In spec order, and empty if it does not match. None keeps a label as it is."""
    record: Record = Record()

    def rank(self, key: str) -> tuple[int, float, tuple[str, ...]]:
        if key in self.record.held:
            return 0, 0, self.seniority
        if wait := self.record.waiting.get(key):
            return 1, wait.ticket or inf, self.seniority
        return 2, 0, self.seniority


def standstill(record: Record, labels: Mapping[str, str]) -> dict[str, str | None]:
    """What a classifier wants while its verdict is unknown: to gain nothing and to lose nothing."""
    return {key: labels[key] for key in record.waiting if key in labels} | dict.fromkeys(record.held)


class Plan:
    """The three steps that settle a cluster: write `before()`, patch `changes()`, write `after()`."""

    def __init__(self, claims: Iterable[Claim]) -> None:
        self._claims = list(claims)
        lines: dict[str, list[Claim]] = {}
        for claim in self._claims:
            for key in claim.wants:
                lines.setdefault(key, []).append(claim)
        self._owners: dict[str, Claim] = {}
        self._waits: dict[tuple[Claim, str], Wait] = {}
        for key, line in lines.items():
            self._line_up(key, sorted(line, key=lambda claim: claim.rank(key)))

    def _line_up(self, key: str, line: list[Claim]) -> None:
        owner = self._owners[key] = line[0]
        last = 0
        for claim in line[1:]:
            # A ticket is kept, not renumbered, so a change at the front rewrites no report behind it.
            last = max(last + 1, claim.record.waiting.get(key, Wait(0)).ticket)
            self._waits[claim, key] = Wait(last, owner.claimant)

    def changes(self, labels: Mapping[str, str]) -> dict[str, str | None]:
        """The merge patch for the labels. A key that changes hands goes straight to its new value."""
        wanted: dict[str, str | None] = {key: None for claim in self._claims for key in claim.record.held}
        for key, owner in self._owners.items():
            value = owner.wants[key]
            wanted[key] = labels.get(key) if value is None else value
        return {key: value for key, value in sorted(wanted.items()) if labels.get(key) != value}

    def releases(self) -> bool:
        """Whether a key that is on record will have no owner."""
        return any(key not in self._owners for claim in self._claims for key in claim.record.held)

    def before(self, claim: Claim) -> Record:
        """The record to write ahead of the patch: the old one, with the keys that the claim gains."""
        old = claim.record
        gained = [key for key in self._owned(claim) if key not in old.held]
        if not gained:
            return old
        new = self.after(claim, old.refused)
        leaving = (key for key in old.managed if key not in new.managed and key not in new.waiting)
        return Record((*new.managed, *leaving), new.refused, new.waiting)

    def after(self, claim: Claim, refused: Mapping[str, str]) -> Record:
        """The record to write once the patch is done, given the keys that were refused and why."""
        owned = self._owned(claim)
        untried = {
            key: cause for key, cause in claim.record.refused.items() if claim.wants.get(key, "") is None
        }
        refused = {**untried, **refused}
        removed = [key for key in claim.record.held if key not in self._owners]
        return Record(
            managed=tuple(key for key in owned if key not in refused),
            refused={key: refused[key] for key in (*owned, *removed) if key in refused},
            waiting={key: self._waits[claim, key] for key in claim.wants if key not in owned},
        )

    def _owned(self, claim: Claim) -> list[str]:
        return [key for key in claim.wants if self._owners[key] is claim]
