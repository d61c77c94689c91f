"""What an audit reports. Nothing here holds a field's value."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

import msgspec

from quiesce.controller.kinds.kind import Kind
from quiesce.controller.kinds.objects import key_of, split_key

Type = Literal["reordered", "timestamp", "fight", "hot", "size", "stuck"]

_POSITION = re.compile(r'("(?:[^"\\]|\\.)*")|(?<=\[)\d+')


class FieldSize(msgspec.Struct, gc=False):
    path: str
    bytes: int


class Finding(msgspec.Struct, rename="camel", omit_defaults=True, gc=False):
    """One fault at one field of one object. The fields with defaults belong to some types only."""

    type: Type
    api_version: str
    kind: str
    namespace: str
    name: str
    path: str
    managers: tuple[str, ...]
    writes: int
    rate: float
    """Writes a second."""
    bytes_written: int
    cure: str
    group: int = 0
    unattributed_writes: int = 0
    """Writes whose manager the API server did not record."""
    limit: str = ""
    limit_bytes: int = 0
    size_bytes: int = 0
    largest_fields: tuple[FieldSize, ...] = ()
    finalizers: tuple[str, ...] | None = None
    deleting_seconds: int = 0

    @property
    def key(self) -> str:
        return key_of(self.name, self.namespace)

    @property
    def fullness(self) -> float:
        return self.size_bytes / self.limit_bytes if self.limit else 0


class Subject(NamedTuple):
    """The object that a finding is about."""

    kind: Kind[Any]
    key: str

    def finding(self, type: Type, path: str, managers: Iterable[str], cure: str, **facts: Any) -> Finding:
        name, namespace = split_key(self.key)
        facts = {"writes": 0, "rate": 0.0, "bytes_written": 0} | facts
        return Finding(
            type, *self.kind.gvk, namespace, name, path, tuple(sorted(managers)), cure=cure, **facts
        )


class Group(msgspec.Struct, rename="camel"):
    """The findings of one cause. A write that shows at several paths counts once."""

    group: int
    """Its rank, from 1."""
    type: Type
    kind: str
    paths: list[str]
    managers: tuple[str, ...]
    objects: int
    rate: float
    bytes_written: int
    bytes_per_second: int
    worst: Finding


class NotChecked(msgspec.Struct):
    resource: str
    """As kubectl names it, such as `deployments.apps`; or an API version whose kinds are unknown."""
    kind: str
    reason: str


class Report(msgspec.Struct, rename="camel"):
    findings: list[Finding]
    groups: list[Group]
    not_checked: list[NotChecked]
    checked: list[str]
    namespaces: list[str]
    """Empty means all."""
    objects: int
    changes: int
    seconds: float
    omitted: int
    """How often a finding was left out because there were too many."""

    @property
    def exit_code(self) -> int:
        """What was not checked is not clean."""
        return 1 if self.findings else 2 if self.not_checked or not self.checked else 0


def general(path: str) -> str:
    """`path` without list positions, such as `status.conditions[].reason`."""
    return _POSITION.sub(r"\1", path) if "[" in path else path


def grouped(findings: Iterable[Finding]) -> tuple[list[Finding], list[Group]]:
    """The findings by cause, worst first, and a summary of each cause.

    A cause is a type, a kind, its managers and a path. Fields of one object that share the rest are one cause,
    as a condition's status and reason are.
    """
    objects: defaultdict[tuple[Any, ...], list[Finding]] = defaultdict(list)
    for each in findings:
        cause = (each.type, each.api_version, each.kind, each.managers, each.limit, each.finalizers)
        objects[*cause, each.namespace, each.name].append(each)
    causes: defaultdict[tuple[Any, ...], list[list[Finding]]] = defaultdict(list)
    for (*shared, _, _), fields in objects.items():
        fields.sort(key=lambda each: (-each.bytes_written, each.path))
        causes[*shared, min(general(each.path) for each in fields)].append(fields)

    ranked = []
    for members in causes.values():
        members.sort(key=lambda fields: _harm([fields[0]]))
        ranked.append((_harm([fields[0] for fields in members]), members))
    ranked.sort(key=lambda entry: entry[0])

    ordered, groups = [], []
    for rank, (_, members) in enumerate(ranked, 1):
        flat = [each for fields in members for each in fields]
        for each in flat:
            each.group = rank
        ordered += flat
        groups.append(_summary(rank, [fields[0] for fields in members], {each.path for each in flat}))
    return ordered, groups


def _harm(findings: list[Finding]) -> tuple[Any, ...]:
    """Sorts churn first, by bytes written; then size, by how full; then deletions, by age."""
    worst = findings[0]
    written = sum(each.bytes_written for each in findings)
    return -written, -worst.fullness, -worst.deleting_seconds, worst.kind, worst.namespace, worst.name


def _summary(rank: int, objects: list[Finding], paths: set[str]) -> Group:
    worst = objects[0]
    return Group(
        group=rank,
        type=worst.type,
        kind=worst.kind,
        paths=sorted(set(map(general, paths))),
        managers=worst.managers,
        objects=len(objects),
        rate=round(sum(each.rate for each in objects), 4),
        bytes_written=sum(each.bytes_written for each in objects),
        bytes_per_second=round(sum(each.rate * each.bytes_written / (each.writes or 1) for each in objects)),
        worst=worst,
    )
