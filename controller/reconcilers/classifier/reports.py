"""Reports: their names, and how verdicts and label ownership are spelled in them."""

import re
from hashlib import sha256

from quiesce.controller import ObjectMeta, as_label_value, is_object_name, key_of

from .clusters import CLUSTER_TYPES, ClusterRef
from .ownership import Record, Wait
from .resources import (
    AnyReport,
    ClassifierReport,
    LabelStatus,
    ManagementClusterClassifierReport,
    Subject,
    UnmanagedLabel,
    Verdict,
)

# What evaluators tell the labeller, for which the reports' spec has no field.
JUDGED = "quiesce.dev/judged"
"""The fingerprint of the criteria behind the verdict."""
FAILURE = "quiesce.dev/failure"
"""Why the verdict could not be renewed."""
WITHDRAWN = "quiesce.dev/withdrawn"
"""The script no longer names the cluster: the labels are to go, and then the report."""

_REFUSED = "cannot be written: "
_WAITING = re.compile(r"is managed by (.*); waiting with ticket (\d{1,9})")


def cluster_of(report: AnyReport) -> ClusterRef | None:
    """None for a report to ignore: an agent's own copy, or one that speaks for another namespace."""
    spec = report.spec
    if spec.cluster_namespace != report.namespace or spec.cluster_type not in CLUSTER_TYPES:
        return None
    if not (is_object_name(spec.cluster_name) and is_object_name(spec.classifier_name)):
        return None
    return ClusterRef(spec.cluster_type, spec.cluster_namespace, spec.cluster_name)


def matches(report: AnyReport) -> bool:
    return report.spec.match if isinstance(report, ClassifierReport) else WITHDRAWN not in report.annotations


def new_verdict(classifier: str, cluster: ClusterRef, match: bool, notes: dict[str, str]) -> ClassifierReport:
    name = f"{cluster.type.lower()}--{classifier}--{cluster.name}"
    if len(name) > 253 or "--" in classifier or "--" in cluster.name:  # `a--b` on `c` is not `a` on `b--c`.
        name = f"{name[:242].rstrip('.')}-{_digest(classifier, cluster)[:10]}"
    return ClassifierReport(
        Verdict(classifier, cluster.namespace, cluster.name, cluster.type, match),
        metadata=_metadata(name, "classifier", classifier, cluster, notes),
    )


def new_target(
    classifier: str, cluster: ClusterRef, notes: dict[str, str]
) -> ManagementClusterClassifierReport:
    name = _target_name(classifier, cluster)
    return ManagementClusterClassifierReport(
        Subject(classifier, cluster.namespace, cluster.name, cluster.type),
        metadata=_metadata(name, "managementclusterclassifier", classifier, cluster, notes),
    )


def target_key(classifier: str, cluster: ClusterRef) -> str:
    """The key of what `new_target` makes."""
    return key_of(_target_name(classifier, cluster), cluster.namespace)


def _target_name(classifier: str, cluster: ClusterRef) -> str:
    return _digest(classifier, cluster)[:32]


def _metadata(
    name: str, kind: str, classifier: str, cluster: ClusterRef, notes: dict[str, str]
) -> ObjectMeta:
    labels = {
        f"projectsveltos.io/{kind}-name": as_label_value(classifier),
        "classifier.projectsveltos.io/cluster-name": as_label_value(cluster.name),
        "classifier.projectsveltos.io/cluster-type": cluster.type.lower(),
    }
    return ObjectMeta(name=name, namespace=cluster.namespace, labels=labels, annotations=notes)


def _digest(classifier: str, cluster: ClusterRef) -> str:
    return sha256(f"{cluster.type.lower()}:{classifier}:{cluster.name}".encode()).hexdigest()


def record_of(report: AnyReport) -> Record:
    refused, waiting = {}, {}
    for each in report.status.unmanaged_labels:
        if each.failure_message.startswith(_REFUSED):
            refused[each.key] = each.failure_message.removeprefix(_REFUSED)
        elif found := _WAITING.fullmatch(each.failure_message):
            waiting[each.key] = Wait(int(found[2]), found[1])
        else:
            waiting[each.key] = Wait(0)  # Sveltos wrote it.
    return Record(tuple(report.status.managed_labels), refused, waiting)


def status_of(record: Record) -> LabelStatus:
    messages = {key: _REFUSED + cause for key, cause in record.refused.items()}
    for key, wait in record.waiting.items():
        messages[key] = f"is managed by {wait.owner}; waiting with ticket {wait.ticket}"
    return LabelStatus(list(record.managed), [UnmanagedLabel(*each) for each in messages.items()])
