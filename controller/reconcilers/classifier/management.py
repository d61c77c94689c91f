"""Runs a ManagementClusterClassifier, and keeps a report for each cluster that its script names."""

from quiesce.controller import (
    ApiError,
    Conflict,
    Context,
    Namespace,
    NotFound,
    QuiesceError,
    Requeue,
    Result,
    TerminalError,
    for_each,
)

from . import metrics
from .catalog import Compiled, Criteria
from .clusters import ClusterRef
from .evaluation import Evaluation, next_visit
from .indexes import MATCHING, TARGETS, UNMANAGED, judged_by
from .limits import sandbox_of
from .reports import JUDGED, WITHDRAWN, matches, new_target, record_of
from .resources import ManagementClusterClassifier, ManagementClusterClassifierReport, ManagementStatus
from .scripts.jobs import Answer, Classify
from .targets import Targets, targets_of

NAMESPACE_NAMES = Namespace.metadata_only()
PROBLEMS_SHOWN = 5


async def reconcile(classifier: ManagementClusterClassifier, ctx: Context) -> Result:
    matching, conflicts = await TARGETS.counts(classifier.name, ctx)
    ctx.gauge(metrics.MANAGEMENT_MATCHES, matching, classifier.name)
    ctx.gauge(metrics.MANAGEMENT_CONFLICTS, conflicts, classifier.name)

    criteria = Compiled(classifier).criteria
    evaluation = await _evaluation(criteria, ctx)
    try:
        answer = Answer(error=criteria.error) if criteria.error else await evaluation.refresh(ctx.reader())
    except QuiesceError as error:
        answer = Answer(error=str(error))  # The read is tracked, so its cure runs this again.
    if answer is None:
        return None

    problems, failures = [answer.error], {}
    if not answer.error:
        targets = _targets(classifier.name, criteria, answer, ctx)
        failures = await _write_reports(targets, criteria.fingerprint, ctx)
        problems = targets.problems + [f"report for {ref}: {failures[ref]}" for ref in sorted(failures)]
    await _show(classifier, problems, ctx)
    for failure in failures.values():
        if isinstance(failure, ApiError):
            raise failure
    return next_visit([evaluation])


async def finalize(classifier: ManagementClusterClassifier, ctx: Context) -> Result:
    """Wait for the labeller, which removes a deleted classifier's labels and then its reports."""
    if evaluation := ctx.memo.pop(Evaluation, None):
        evaluation.cancel()
    if await TARGETS.clear_away(classifier.name, ctx):
        return None
    await _show(classifier, [], ctx)
    return Requeue(after=600)  # The reports are tracked, so the last one's going runs this sooner.


async def _evaluation(criteria: Criteria, ctx: Context) -> Evaluation:
    evaluation: Evaluation | None = ctx.memo.get(Evaluation)
    if not evaluation or evaluation.criteria.fingerprint != criteria.fingerprint:
        if evaluation:
            evaluation.cancel()
        evaluation = ctx.memo[Evaluation] = Evaluation(criteria, Classify, await sandbox_of(ctx), ctx)
    return evaluation


def _targets(classifier: str, criteria: Criteria, answer: Answer, ctx: Context) -> Targets:
    """An answer is read once, however often the changes that it leads to run the key again."""
    if ctx.memo.get(Answer) is not answer:
        ctx.memo[Targets] = targets_of(classifier, answer.entries, confidential=criteria.confidential)
        ctx.memo[Answer] = answer
    targets: Targets = ctx.memo[Targets]
    return targets


async def _write_reports(targets: Targets, fingerprint: str, ctx: Context) -> dict[ClusterRef, QuiesceError]:
    name, notes = targets.classifier, {JUDGED: fingerprint}
    settled = targets.clusters.keys() & await TARGETS.keys(name, judged_by(fingerprint), ctx)
    stranded = set(await TARGETS.stranded(name, ctx))
    others = await TARGETS.read(stranded.union(await TARGETS.keys(name, MATCHING, ctx)) - settled, ctx)
    leaving = {cluster: report for cluster, report in others if not targets.may_include(cluster)}
    coming = [targets.clusters[key] for key in targets.clusters.keys() - settled]

    async def claim(cluster: ClusterRef) -> None:
        ours = (each for each in await TARGETS.about(cluster, ctx) if each.spec.classifier_name == name)
        if (report := next(ours, None)) is None:
            await _create(new_target(name, cluster, notes), ctx)
        elif not matches(report) or report.annotations.get(JUDGED) != fingerprint:
            await ctx.patch(report, {"metadata": {"annotations": {**notes, WITHDRAWN: None}}}, guard=False)

    async def withdraw(report: ManagementClusterClassifierReport) -> None:
        if record_of(report).held and report.key not in stranded:
            await ctx.patch(report, {"metadata": {"annotations": {WITHDRAWN: "true"}}}, guard=False)
        else:
            await ctx.delete(report)  # A conflict, if the labeller has recorded a label since.

    failures = await for_each(
        sorted([*coming, *leaving]), lambda ref: withdraw(leaving[ref]) if ref in leaving else claim(ref)
    )
    for error in failures.values():
        if isinstance(error, Conflict | NotFound):
            raise error  # Nothing to show: the next pass sees what has changed.
    return failures


async def _create(report: ManagementClusterClassifierReport, ctx: Context) -> None:
    if ctx.options.namespaces and report.namespace not in ctx.options.namespaces:
        raise TerminalError("its namespace is not among those of --namespace")
    # A cluster may be named before its namespace exists. The read is tracked, so the report follows.
    namespace = await ctx.get(NAMESPACE_NAMES, report.namespace)
    if namespace and not namespace.deleting:
        await ctx.create(report)


async def _show(classifier: ManagementClusterClassifier, problems: list[str], ctx: Context) -> None:
    """Put the first of these problems, and of those with labels, in the status."""
    troubled = await TARGETS.keys(classifier.name, UNMANAGED, ctx)
    problems = problems + [
        f"label {label.key!r} on {cluster} {label.failure_message}"
        for cluster, report in await TARGETS.read(troubled[:PROBLEMS_SHOWN], ctx)
        for label in report.status.unmanaged_labels
    ]
    if more := len(problems[PROBLEMS_SHOWN:]) + len(troubled[PROBLEMS_SHOWN:]):
        problems = [*problems[:PROBLEMS_SHOWN], f"and {more} more"]
    await ctx.set_status(classifier, ManagementStatus("; ".join(problems)))
