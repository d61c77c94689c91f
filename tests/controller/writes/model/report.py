"""What a run did and found."""

from collections import Counter, defaultdict
from dataclasses import dataclass

OUTCOMES = ("sent", "skipped", "refused", "raised")


@dataclass
class Finding:
    place: str
    detail: str
    history: list[str]


class Report:
    def __init__(self):
        self.steps = 0
        self.by_write = defaultdict(Counter)
        self.by_kind = defaultdict(Counter)
        self.findings = defaultdict(list)
        """By the kind of fault."""

    def count(self, write, kind, outcome):
        self.steps += 1
        self.by_write[write][outcome] += 1
        if kind:
            self.by_kind[kind][outcome] += 1

    def add(self, write, fault, kind, history):
        finding = Finding(f"{kind} {fault.place}".strip(), fault.detail, list(history))
        self.findings[f"{write}: {fault.claim}"].append(finding)

    def total(self, outcome):
        return sum(counts[outcome] for counts in self.by_write.values())

    def faults(self, every_place=False):
        """Each kind of fault with its shortest history; or with the shortest for each kind and field."""
        lines = []
        for claim, findings in sorted(self.findings.items()):
            places = Counter(each.place for each in findings)
            lines.append(f"\n{claim} ({len(findings)} times)")
            lines.append("  in " + ", ".join(f"{place} ({n})" for place, n in places.most_common(8)))
            shortest = {}
            for finding in sorted(findings, key=lambda each: len(each.history)):
                shortest.setdefault(finding.place if every_place else "", finding)
            for finding in shortest.values():
                lines += [f"  {finding.place}", *(f"    {line}" for line in finding.history)]
                lines += [f"    ! {finding.detail}"] if finding.detail else []
        return "\n".join(lines)

    def counts(self):
        lines = []
        for title, table in (("write", self.by_write), ("kind", self.by_kind)):
            lines.append(f"\n{title:34}" + "".join(f"{name:>9}" for name in ("steps", *OUTCOMES)))
            for name, counts in sorted(table.items()):
                cells = (counts.total(), *(counts[outcome] for outcome in OUTCOMES))
                lines.append(f"{name:34}" + "".join(f"{cell:9}" for cell in cells))
        return "\n".join(lines)
