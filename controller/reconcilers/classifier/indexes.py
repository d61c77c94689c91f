"""Finds reports by their spec, since their names and labels may be shortened.

A classifier runs again whenever one of its reports changes, and it may have thousands. So what it asks of them
is answered with keys, and only the reports that need something done are decoded.
"""

from collections.abc import Iterable, Iterator
from typing import Generic, TypeVar

from quiesce.controller import Context, Index, NotServed, split_key

from .clusters import CLUSTER_TYPES, ClusterRef
from .reports import JUDGED, cluster_of, matches, record_of, target_key
from .resources import AnyReport, ClassifierReport, ManagementClusterClassifierReport

R = TypeVar("R", ClassifierReport, ManagementClusterClassifierReport)

MATCHING, WAITING, UNMANAGED = "matching", "waiting", "unmanaged"


def _groups(report: AnyReport, cluster: ClusterRef) -> Iterator[str]:
    """The groups of its classifier's reports that a report is in."""
    yield cluster.type
    if report.status.unmanaged_labels:
        yield UNMANAGED
        if record_of(report).waiting:
            yield WAITING
    if matches(report):
        yield MATCHING
        is_target = isinstance(report, ManagementClusterClassifierReport)
        if is_target and report.key == target_key(report.spec.classifier_name, cluster):
            yield judged_by(report.annotations.get(JUDGED, ""))


def judged_by(fingerprint: str) -> str:
    """The group of targets that these criteria named, and whose reports have their usual key."""
    return f"judged/{fingerprint}"


def _by_classifier(report: AnyReport) -> list[str]:
    cluster = cluster_of(report)
    return [f"{report.spec.classifier_name}/{group}" for group in _groups(report, cluster)] if cluster else []


class Reports(Generic[R]):
    def __init__(self, kind: type[R]) -> None:
        self._kind: type[R] = kind
        self._by_cluster: Index[R] = Index(kind, lambda r: "/".join(ref) if (ref := cluster_of(r)) else None)
        self._by_classifier: Index[R] = Index(kind, _by_classifier)

    async def about(self, cluster: ClusterRef, ctx: Context) -> list[R]:
        return await ctx.lookup(self._by_cluster, "/".join(cluster))

    async def keys(self, classifier: str, group: str, ctx: Context) -> list[str]:
        return await ctx.keys(self._by_classifier, f"{classifier}/{group}")

    async def read(self, keys: Iterable[str], ctx: Context) -> list[tuple[ClusterRef, R]]:
        found = [await ctx.get(self._kind, *split_key(key)) for key in keys]
        return [(cluster, report) for report in found if report and (cluster := cluster_of(report))]

    async def counts(self, classifier: str, ctx: Context) -> tuple[int, int]:
        """How many clusters the classifier matches, and on how many another owns one of its keys."""
        return len(await self.keys(classifier, MATCHING, ctx)), len(await self.keys(classifier, WAITING, ctx))

    async def stranded(self, classifier: str, ctx: Context) -> list[str]:
        """The keys of the reports on clusters whose kind is not installed: they have no label, and no labeller."""
        found = []
        for name, kind in CLUSTER_TYPES.values():
            if keys := await self.keys(classifier, name, ctx):
                try:
                    await ctx.get(kind, *split_key(keys[0]))  # Any name will do.
                except NotServed:
                    found += keys
        return found

    async def clear_away(self, classifier: str, ctx: Context) -> bool:
        """Delete a deleted classifier's stranded reports. Returns whether the labeller is done with the rest."""
        for _, report in await self.read(await self.stranded(classifier, ctx), ctx):
            await ctx.delete(report)
        return not any([await self.keys(classifier, name, ctx) for name in CLUSTER_TYPES])


VERDICTS = Reports(ClassifierReport)
TARGETS = Reports(ManagementClusterClassifierReport)
