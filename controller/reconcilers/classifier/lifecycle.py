"""The Classifier object itself: its gauges, its finalizer, and the status that older Sveltos releases left."""

from msgspec.structs import replace

from quiesce.controller import Context, NotServed, Requeue, Result

from . import metrics
from .clusters import ClusterRef, type_of_kind
from .indexes import VERDICTS
from .reports import new_verdict
from .resources import Classifier, ClassifierStatus, MatchingCluster


async def reconcile(classifier: Classifier, ctx: Context) -> None:
    await _migrate(classifier, ctx)
    matching, conflicts = await VERDICTS.counts(classifier.name, ctx)
    ctx.gauge(metrics.MATCHES, matching, classifier.name)
    ctx.gauge(metrics.CONFLICTS, conflicts, classifier.name)


async def finalize(classifier: Classifier, ctx: Context) -> Result:
    """Wait for the labeller, which removes the labels and then the reports. No managed cluster is needed."""
    await _migrate(classifier, ctx)
    # The reports are tracked, so the last one's going runs this sooner.
    return None if await VERDICTS.clear_away(classifier.name, ctx) else Requeue(after=600)


async def _migrate(classifier: Classifier, ctx: Context) -> None:
    if classifier.status != ClassifierStatus():
        for entry in classifier.status.matching_clusters:
            await _move_to_report(classifier.name, entry, ctx)
        await ctx.set_status(classifier, ClassifierStatus())


async def _move_to_report(classifier: str, entry: MatchingCluster, ctx: Context) -> None:
    reference = entry.cluster_ref
    cluster = ClusterRef(type_of_kind(reference.kind) or "", reference.namespace, reference.name)
    try:
        if not all(cluster) or not await ctx.get(cluster.kind, cluster.name, cluster.namespace):
            return
    except NotServed:
        return
    reports = {report.spec.classifier_name: report for report in await VERDICTS.about(cluster, ctx)}
    report = reports.get(classifier) or await ctx.create(new_verdict(classifier, cluster, True, {}))
    status = report.status
    if not (status.managed_labels or status.unmanaged_labels):
        moved = replace(status, managed_labels=entry.managed_labels, unmanaged_labels=entry.un_managed_labels)
        await ctx.set_status(report, moved)
