"""Judges the writes to one object: `reordered`, `timestamp`, `fight` and `hot`.

Ordinary work also moves fields back and forth, and also comes in bursts. What sets a fight apart is that it
gets nowhere: the field keeps returning to values it has had, with nothing new in between.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple, TypeAlias

import msgspec

from quiesce.controller.audit.edits import Edit
from quiesce.controller.audit.findings import Finding, Subject, Type
from quiesce.controller.audit.managers import KUBERNETES, UNKNOWN, Steps, owners_of
from quiesce.controller.kinds import wire
from quiesce.controller.writes.classify import Difference

WINDOW = 600.0
"""Writes further apart than this have nothing to do with each other."""
MAX_FIELDS = 64
"""Followed in one object: those that changed last."""
MAX_MANAGERS = 8

REPEATS = 3
FLIPS_BETWEEN_MANAGERS = 4
FLIPS_ALONE = 6
FLIPS_OF_A_NUMBER = 12
"""Replicas and counters go up and down in ordinary work."""
HOT_RATE = 1.0
HOT_WRITES = 20
HOT_PAUSE = 3.0

_CURES: dict[Type, str] = {
    "reordered": "sort the list before writing it, or compare it as a set",
    "timestamp": "skip the write unless something other than a timestamp has changed",
    "fight": "give the field one owner, and have the others leave it out of what they write",
    "hot": "write less often: batch updates, and keep fast-moving data in metrics or a Lease",
}
_RACE = "let only one replica write, by leader election or sharding, and make its result deterministic"


class Tally(msgspec.Struct, gc=False):
    """A series of writes."""

    writes: int = 0
    bytes: int = 0
    first: float = 0
    last: float = 0
    managers: tuple[str, ...] = ()
    unattributed: int = 0
    by_kubernetes: int = 0

    def add(self, manager: str, size: int, now: float) -> None:
        if not self.writes:
            self.first = now
        self.last = now
        self.writes += 1
        self.bytes += size
        self.by_kubernetes += manager in KUBERNETES
        if manager == UNKNOWN:
            self.unattributed += 1
        elif manager not in self.managers:
            self.managers = (*self.managers[1 - MAX_MANAGERS :], manager)

    @property
    def seconds(self) -> float:
        return self.last - self.first

    @property
    def rate(self) -> float:
        return (self.writes - 1) / max(1.0, self.seconds)


class Field(msgspec.Struct, gc=False):
    """The recent past of one field."""

    changed_at: float = 0
    changes: int = 0
    given_up: tuple[int, ...] = ()
    """Hashes of its last values."""
    writer: str = UNKNOWN
    earlier_writer: str = UNKNOWN
    suspect: Tally | None = None
    """The writes that only churned it; or, of real changes, the flips in a row."""
    handovers: int = 0
    """How many of those flips undid another manager's change."""
    found: bool = False

    def count(self, manager: str, size: int, now: float) -> Tally:
        self.suspect = self.suspect or Tally()
        self.suspect.add(manager, size, now)
        return self.suspect

    def flipped(self, change: Difference, manager: str) -> bool:
        """Take in a change. It is a flip if it restores a recent value, or takes the field back from a rival."""
        restored = hash(wire.encode(change.new)) in self.given_up
        retaken = manager == self.earlier_writer != self.writer and UNKNOWN not in (manager, self.writer)
        # A number that climbs and then descends passes its old values too: only a direct reversal counts.
        kept = () if _is_number(change) else self.given_up[-2:]
        self.given_up = (*kept, hash(wire.encode(change.old)))
        self.earlier_writer, self.writer = self.writer, manager
        return restored or retaken

    def is_fought_over(self, change: Difference, flips: Tally) -> bool:
        by_others = flips.writes - flips.by_kubernetes
        if len(flips.managers) > 1 and self.handovers >= FLIPS_BETWEEN_MANAGERS:
            return by_others >= FLIPS_BETWEEN_MANAGERS // 2
        return by_others >= (FLIPS_OF_A_NUMBER if _is_number(change) else FLIPS_ALONE)

    def acquit(self) -> None:
        if not self.found:
            self.suspect, self.handovers = None, 0


Touched: TypeAlias = list[tuple[Field, Difference]]


class Write(NamedTuple):
    subject: Subject
    edit: Edit
    size: int
    at: float

    def finding(self, type: Type, difference: Difference, tally: Tally) -> Finding:
        # Where no writer was recorded, the field's owners are the best lead.
        managers = tally.managers or owners_of(self.edit.result, difference.steps)
        alone = type == "fight" and len(managers) == 1 and not tally.unattributed
        return self.subject.finding(
            type,
            difference.path,
            managers,
            _RACE if alone else _CURES[type],
            writes=tally.writes,
            rate=round(tally.rate, 4),
            bytes_written=tally.bytes,
            unattributed_writes=tally.unattributed,
        )


class History(msgspec.Struct, gc=False):
    """The recent writes to one object, in a space that does not grow with their number."""

    written_at: float = 0
    fields: dict[Steps, Field] = {}
    """By type of difference and path, in the order in which they last changed."""
    run: Tally | None = None
    """The writes since the last pause that no other finding explains."""

    def judge(self, write: Write, steady: float) -> list[Finding]:
        """Take in a write, and return the findings that it adds to. A run is hot after `steady` seconds."""
        self.written_at = write.at
        edit = write.edit
        touched = [(self._field(each, write.at), each) for each in edit.differences[:MAX_FIELDS]]
        findings = list(
            self._fights(write, touched) if edit.type == "changed" else _repeats(write, edit.type, touched)
        )
        if findings or edit.manager in KUBERNETES:
            return findings
        run = self._extend_run(write, steady)
        if run.writes < HOT_WRITES or run.seconds < steady or run.rate < HOT_RATE:
            return []
        _, busiest = max(touched, key=lambda pair: pair[0].changes)
        return [write.finding("hot", busiest, run)]

    def _field(self, difference: Difference, now: float) -> Field:
        name = _shared((difference.type, *difference.steps))
        field = self.fields.pop(name, None)
        if not field or field.changed_at < now - WINDOW:
            field = Field()
        if len(self.fields) >= MAX_FIELDS:
            del self.fields[next(iter(self.fields))]
        self.fields[name] = field
        field.changed_at = now
        field.changes += 1
        return field

    def _fights(self, write: Write, touched: Touched) -> Iterator[Finding]:
        manager, progress = write.edit.manager, False
        for field, change in touched:
            part = change.steps[0]
            flipped = field.flipped(change, manager)
            progress |= (not flipped and _is_number(change)) if part == "status" else part != "metadata"
            if not flipped:
                field.acquit()
                continue
            flips = field.count(manager, write.size, write.at)
            field.handovers += field.writer != field.earlier_writer
            field.found |= field.is_fought_over(change, flips)
            if field.found:
                yield write.finding("fight", change, flips)
        if progress:
            # A status that follows a changing spec, or a rollout whose counts advance, is getting somewhere.
            for name, field in self.fields.items():
                if name[:2] == ("changed", "status") and field.suspect and len(field.suspect.managers) < 2:
                    field.acquit()

    def _extend_run(self, write: Write, steady: float) -> Tally:
        run = self.run
        if not run or write.at - run.last > HOT_PAUSE or (run.seconds > steady and run.rate < HOT_RATE):
            run = self.run = Tally()
        run.add(write.edit.manager, write.size, write.at)
        return run


def _repeats(write: Write, type: Type, touched: Touched) -> Iterator[Finding]:
    for field, difference in touched:
        repeats = field.count(write.edit.manager, write.size, write.at)
        if repeats.writes >= REPEATS:
            yield write.finding(type, difference, repeats)


def _is_number(change: Difference) -> bool:
    """Either side will do: a zero is often left out."""
    return type(change.old) in (int, float) or type(change.new) in (int, float)


@lru_cache(4096)
def _shared(name: Steps) -> Steps:
    """One copy for all the objects in which the same field changes."""
    return name
