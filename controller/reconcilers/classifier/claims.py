"""What each report on a cluster claims, and what its status should then say. Pure."""

from dataclasses import dataclass
from datetime import datetime

from msgspec.structs import replace

from quiesce.controller import Object

from .catalog import Compiled
from .clusters import Access, access_to
from .ownership import Claim, Record, standstill
from .reports import FAILURE, JUDGED, matches, record_of, status_of
from .resources import AnyReport, ClassifierReport, LabelStatus
from .verdicts import hold_on


@dataclass
class Stake:
    """One report, and the claim that it makes."""

    report: AnyReport
    claim: Claim
    ended: bool
    """The report is to go once its labels have."""
    hold: str | None
    """Why its verdict is not being renewed, if it is not. None where we never renew it."""

    def status(self, record: Record) -> LabelStatus:
        """The report's whole status, given what it holds."""
        labels = status_of(record)
        if not isinstance(self.report, ClassifierReport):
            return labels
        status = replace(
            self.report.status, managed_labels=labels.managed_labels, unmanaged_labels=labels.unmanaged_labels
        )
        if self.hold is not None:
            failure = self.report.annotations.get(FAILURE, "")
            status.hash = self.report.annotations.get(JUDGED, "")
            status.failure_message = self.hold or failure
            waiting = self.hold or not (failure or status.hash)
            status.deployment_status = "Provisioning" if waiting else "Failed" if failure else "Provisioned"
        return status


def is_leftover(report: ClassifierReport, cluster: Object) -> bool:
    """Whether a verdict is about a cluster that is going, or about an earlier one of the same name."""
    made = report.metadata.creation_timestamp
    older = made is not None and made < datetime.fromisoformat(cluster.metadata["creationTimestamp"])
    return cluster.deleting or (older and not access_to(cluster).pull_mode)


def stake_of(report: AnyReport, classifier: Compiled | None, access: Access | None) -> Stake:
    """`classifier` is None if it is gone, and `access` if the cluster is."""
    record, name = record_of(report), report.spec.classifier_name
    claimant = name if isinstance(report, ClassifierReport) else f"mgmt:{name}"
    seniority = (classifier.created if classifier else "", claimant, report.name)
    if not classifier or classifier.deleting or not (isinstance(report, ClassifierReport) or matches(report)):
        return Stake(report, Claim(claimant, seniority, {}, record), ended=True, hold=None)

    hold = None
    # After an edit, new labels must not follow a verdict on the old criteria, unless no other is coming.
    trusted = report.annotations.get(JUDGED) == classifier.criteria.fingerprint
    if isinstance(report, ClassifierReport) and access:
        hold = None if access.pull_mode else hold_on(classifier, access, report)
        trusted |= hold != ""
    by_verdict = classifier.labels if matches(report) else {}
    wants = by_verdict if trusted else standstill(record, classifier.labels)
    return Stake(report, Claim(claimant, seniority, wants, record), ended=False, hold=hold)
