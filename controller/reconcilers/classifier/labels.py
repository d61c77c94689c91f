"""The one writer of a cluster's labels and of its reports' status, for classifiers of both kinds."""

import time
from collections.abc import Iterable, Mapping
from typing import TypeVar

from quiesce.controller import Context, Object, QuiesceError, Requeue, Result

from . import patches
from .catalog import Compiled, classifiers, management_classifiers
from .claims import Stake, is_leftover, stake_of
from .clusters import ClusterRef, access_to, ref_of
from .indexes import TARGETS, VERDICTS
from .ownership import Plan, Record
from .patches import LabelChanges
from .resources import AnyReport, Classifier, ManagementClusterClassifier

LINGER = 0.15
"""One event can end one classifier's match and start another's. The heir's report gets this long to arrive."""

C = TypeVar("C", Classifier, ManagementClusterClassifier)


async def reconcile(cluster: Object, ctx: Context) -> Result:
    return await settle(ref_of(cluster), cluster, ctx)


async def settle(ref: ClusterRef, cluster: Object | None, ctx: Context) -> Result:
    """Bring the labels and the reports of a cluster, which may be gone, into line with the verdicts."""
    stakes, known = await _stakes(ref, cluster, ctx)
    plan = Plan(stake.claim for stake in stakes)
    changes = plan.changes(cluster.labels) if cluster else {}
    if wait := _linger(changes, stakes, known, ctx):
        return Requeue(wait)

    for stake in stakes:
        if (record := plan.before(stake.claim)) is not stake.claim.record:
            await _record(stake, record, ctx)
    invalid = patches.invalid(changes)
    valid = {key: value for key, value in changes.items() if key not in invalid}
    refused = await patches.write_labels(cluster, valid, ctx) if cluster and valid else {}
    if cluster:
        await patches.fence(cluster, ctx, releasing=plan.releases())
    for stake in stakes:
        record = plan.after(stake.claim, invalid | _steady(refused, stake.claim.record))
        if stake.ended and not record.held:
            await ctx.delete(stake.report)
        else:
            await _record(stake, record, ctx)
    for key, cause in refused.items():
        raise QuiesceError(f"label {key!r} cannot be written: {cause}")
    # A key with no object is forgotten unless it asks to run again, and its classifiers may yet be deleted.
    return Requeue(after=3600) if stakes and not cluster else None


async def _stakes(
    ref: ClusterRef, cluster: Object | None, ctx: Context
) -> tuple[list[Stake], list[Compiled]]:
    """The claims on the cluster, and all classifiers. Verdicts on a cluster that has gone are deleted."""
    verdicts, targets = await VERDICTS.about(ref, ctx), await TARGETS.about(ref, ctx)
    judges = await classifiers(ctx) if verdicts or targets else {}
    scripts = await management_classifiers([each.spec.classifier_name for each in targets], ctx)
    if verdicts and not cluster and await ctx.live.get(ref.kind, ref.name, ref.namespace):
        return [], []  # The cache is behind, and catching up will run this again.
    access = access_to(cluster) if cluster else None
    stakes = []
    for verdict in verdicts:
        if not cluster or is_leftover(verdict, cluster):
            await ctx.delete(verdict)
        else:
            stakes.append(stake_of(verdict, await _find(verdict, judges, Classifier, ctx), access))
    for target in targets:
        stakes.append(
            stake_of(target, await _find(target, scripts, ManagementClusterClassifier, ctx), access)
        )
    return stakes, [*judges.values(), *scripts.values()]


async def _find(
    report: AnyReport, known: Mapping[str, Compiled], kind: type[C], ctx: Context
) -> Compiled | None:
    """The report's classifier. Its absence removes labels, so that takes the server's word."""
    name = report.spec.classifier_name
    if name in known:
        return known[name]
    source = await ctx.live.get(kind, name)
    return Compiled(source) if source else None


def _linger(changes: LabelChanges, stakes: list[Stake], known: Iterable[Compiled], ctx: Context) -> float:
    """How much longer to put off removing a key that another classifier may be about to claim."""
    removed = [key for key, value in changes.items() if value is None]
    holders = {key: each.report.spec.classifier_name for each in stakes for key in each.claim.record.held}
    contested = any(
        key in other.labels and other.name != holders[key] and not other.deleting
        for key in removed
        for other in known
    )
    if not contested:
        ctx.memo.pop(_linger, None)
        return 0
    until: float = ctx.memo.setdefault(_linger, time.monotonic() + LINGER)
    return max(0, until - time.monotonic())


async def _record(stake: Stake, record: Record, ctx: Context) -> None:
    if (status := stake.status(record)) != stake.report.status:
        stake.report = await ctx.set_status(stake.report, status)


def _steady(refused: Mapping[str, str], record: Record) -> dict[str, str]:
    """Keep a cause's first wording: a webhook that words each refusal anew must not set off a loop of writes."""
    return {
        key: old if (old := record.refused.get(key, "")).partition(":")[0] == new.partition(":")[0] else new
        for key, new in refused.items()
    }
