"""Judges one managed cluster by every Classifier, and writes the verdicts into reports.

This is all that a sharded Deployment does. It writes no label and no status.
"""

from contextlib import suppress

from quiesce.controller import (
    ApiError,
    ConfigError,
    Context,
    NotSynced,
    Object,
    QuiesceError,
    Reader,
    Result,
    printable,
)

from .catalog import Compiled, Criteria, classifiers
from .clusters import ONBOARDING, Access, ClusterRef, access_to, is_onboarded, ref_of
from .evaluation import Evaluation, next_visit
from .indexes import VERDICTS
from .kubeconfigs import connect
from .limits import sandbox_of
from .reports import FAILURE, JUDGED, new_verdict
from .resources import ClassifierReport
from .scripts.jobs import Answer, Judge
from .versions import meets

_MESSAGE_LENGTH = 1000

Finding = bool | str | None
"""A verdict, or why there can be none, or None while it is being worked out."""


def hold_on(classifier: Compiled, access: Access, report: ClassifierReport | None) -> str:
    """Why the classifier is not judged on the cluster for now, if it is not."""
    already_judged = report and report.annotations.get(JUDGED) == classifier.criteria.fingerprint
    # Pausing a Classifier holds back its edits; what it already was goes on being judged.
    return access.hold or ("the Classifier is paused" if classifier.paused and not already_judged else "")


async def reconcile(cluster: Object, ctx: Context) -> Result:
    ref, access = ref_of(cluster), access_to(cluster)
    examiner = _Examiner(access, ctx)
    findings: list[tuple[Compiled, ClassifierReport | None, Finding]] = []
    if not (cluster.deleting or access.pull_mode) and is_onboarded(cluster, ctx.flag(ONBOARDING)):
        reports = {report.spec.classifier_name: report for report in await VERDICTS.about(ref, ctx)}
        for classifier in (await classifiers(ctx)).values():
            if classifier.deleting or classifier.migrating:
                continue
            report = reports.get(classifier.name)
            held = hold_on(classifier, access, report)
            finding = None if held else await examiner.judge(classifier.criteria)
            if finding is not None or (held and not report):
                findings.append((classifier, report, finding))
    result = examiner.finish()

    errors = [examiner.passing_error] if examiner.passing_error else []
    # Matches go first: a classifier that takes a key over is then in line before its owner lets go.
    for classifier, report, finding in sorted(findings, key=lambda each: each[2] is not True):
        try:
            await _write(classifier, ref, report, finding, ctx)
        except ApiError as error:
            errors.append(error)
    if errors:
        raise errors[0]
    return result


class _Examiner:
    """One reconcile's dealings with the managed cluster, which is contacted only if a classifier needs it."""

    def __init__(self, access: Access, ctx: Context) -> None:
        self.passing_error: QuiesceError | None = None
        """A failure to read the Secret, which no watch would tell the end of."""
        self._access, self._ctx = access, ctx
        self._remote: Reader | QuiesceError | None = None
        self._version = ""
        self._known: dict[str, Evaluation] = ctx.memo.setdefault(Evaluation, {})
        self._needed: set[str] = set()
        self._refreshed: list[Evaluation] = []

    async def judge(self, criteria: Criteria) -> Finding:
        if criteria.error:
            return criteria.error
        try:
            if criteria.bounds and not await self._version_fits(criteria):
                return False
            if not criteria.queries and criteria.lua is None:
                return True
            answer = await self._refresh(criteria)
        except QuiesceError as error:
            self._needed.add(criteria.fingerprint)  # An outage should not cost the scripts' results.
            return None if isinstance(error, NotSynced) else str(error)
        return None if answer is None else answer.error or answer.matches[0]

    def finish(self) -> Result:
        """Drop the evaluations that were not needed, and say when the rest need another look."""
        for fingerprint in self._known.keys() - self._needed:
            self._known.pop(fingerprint).cancel()
        return next_visit(self._refreshed)

    async def _version_fits(self, criteria: Criteria) -> bool:
        version = self._version = self._version or await (await self._reader()).server_version()
        with suppress(ValueError):
            return all(meets(version, sign, bound) for sign, bound in criteria.bounds)
        raise QuiesceError(f"the cluster gives its version as {version!r}")

    async def _refresh(self, criteria: Criteria) -> Answer | None:
        reader = await self._reader()
        if criteria.fingerprint not in self._known:
            sandbox = await sandbox_of(self._ctx)
            self._known[criteria.fingerprint] = Evaluation(criteria, Judge, sandbox, self._ctx)
        evaluation = self._known[criteria.fingerprint]
        self._needed.add(criteria.fingerprint)
        self._refreshed.append(evaluation)
        return await evaluation.refresh(reader)

    async def _reader(self) -> Reader:
        if self._remote is None:
            try:
                self._remote = await connect(self._access, self._ctx)
            except QuiesceError as error:
                self._remote = error
                self.passing_error = None if isinstance(error, ConfigError) else error
        if isinstance(self._remote, QuiesceError):
            raise self._remote
        return self._remote


async def _write(
    classifier: Compiled, cluster: ClusterRef, report: ClassifierReport | None, finding: Finding, ctx: Context
) -> None:
    """Store a finding. A failure leaves the last verdict as it is; with none, the report starts as no match."""
    notes: dict[str, str | None] = {}
    match = bool(report and report.spec.match)
    if isinstance(finding, bool):
        match, notes = finding, {JUDGED: classifier.criteria.fingerprint, FAILURE: None}
    elif finding:
        notes = {FAILURE: printable(finding[:_MESSAGE_LENGTH])}
    if report is None:
        await ctx.create(new_verdict(classifier.name, cluster, match, {k: v for k, v in notes.items() if v}))
    elif report.spec.match != match or any(report.annotations.get(k) != v for k, v in notes.items()):
        await ctx.patch(report, {"metadata": {"annotations": notes}, "spec": {"match": match}})
