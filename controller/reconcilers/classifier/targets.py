"""Reads the list that `classificationLua` returned. Pure."""

from dataclasses import dataclass, field

from quiesce.controller import is_object_name

from .clusters import ClusterRef, type_of_kind
from .reports import target_key
from .scripts.jobs import Entry


@dataclass
class Targets:
    classifier: str
    clusters: dict[str, ClusterRef] = field(default_factory=dict)
    """By the usual key of each one's report."""
    problems: list[str] = field(default_factory=list)
    """One for each entry that was skipped."""
    _unclear: set[tuple[str | None, ...]] = field(default_factory=set)

    def may_include(self, cluster: ClusterRef) -> bool:
        """Whether the script named the cluster, or a skipped entry could have meant it."""
        return target_key(self.classifier, cluster) in self.clusters or any(
            (kind, namespace, name) in self._unclear
            for kind in (cluster.type, None)
            for namespace in (cluster.namespace, None)
            for name in (cluster.name, None)
        )


def targets_of(classifier: str, entries: list[Entry], *, confidential: bool) -> Targets:
    """With `confidential`, the script has read Secrets, and no problem quotes its result."""
    targets = Targets(classifier)
    for number, entry in enumerate(entries, 1):
        kind = type_of_kind(entry.kind or "")
        namespace, name = (
            text if is_object_name(text or "") else None for text in (entry.namespace, entry.name)
        )
        if kind and namespace and name:
            cluster = ClusterRef(kind, namespace, name)
            targets.clusters[target_key(classifier, cluster)] = cluster
            continue
        targets._unclear.add((kind, namespace, name))
        fault = "namespace" if not namespace else "name" if not name else "kind (Cluster or SveltosCluster)"
        shown = (
            ""
            if confidential or entry == Entry()
            else f" ({entry.kind!r}, {entry.namespace!r}, {entry.name!r})"
        )
        targets.problems.append(f"entry {number}{shown} has no valid {fault}")
    return targets
