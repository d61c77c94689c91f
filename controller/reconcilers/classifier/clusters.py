"""The two kinds of object that stand for a managed cluster, and what each says of it."""

from dataclasses import dataclass
from typing import NamedTuple

from quiesce.controller import Flag, Kind, Object, key_of

SHARD_KEY = "sharding.projectsveltos.io/key"

ONBOARDING = Flag(
    "capi-onboard-annotation", str, "", "Classifiers judge only the CAPI Clusters that have this annotation."
)


class ClusterType(NamedTuple):
    name: str
    """As a report's `spec.clusterType` spells it."""
    kind: Kind[Object]


CAPI = ClusterType("Capi", Kind("cluster.x-k8s.io/*", "Cluster"))
SVELTOS = ClusterType("Sveltos", Kind("lib.projectsveltos.io/v1beta1", "SveltosCluster"))
CLUSTER_TYPES = {each.name: each for each in (CAPI, SVELTOS)}
_TYPES_BY_KIND = {each.kind.kind.lower(): each.name for each in (CAPI, SVELTOS)}


def type_of_kind(kind: str) -> str | None:
    """The cluster type of a kind, in any letter case."""
    return _TYPES_BY_KIND.get(kind.lower())


class ClusterRef(NamedTuple):
    """A cluster's identity. A Cluster and a SveltosCluster may share a name."""

    type: str
    namespace: str
    name: str

    @property
    def key(self) -> str:
        return key_of(self.name, self.namespace)

    @property
    def kind(self) -> Kind[Object]:
        return CLUSTER_TYPES[self.type].kind

    def __str__(self) -> str:
        return f"{self.kind.kind} {self.key}"


def ref_of(cluster: Object) -> ClusterRef:
    return ClusterRef(type_of_kind(cluster["kind"]) or "", cluster.namespace, cluster.name)


def shard_of(cluster: Object) -> str:
    return cluster.annotations.get(SHARD_KEY, "")


@dataclass(frozen=True)
class Access:
    """Whether and how a cluster may be contacted."""

    secret: str
    secret_key: str
    """Empty where the cluster names none."""
    hold: str
    """Why it is not to be contacted for now, if it is not."""
    pull_mode: bool = False
    workload_identity: bool = False


def access_to(cluster: Object) -> Access:
    if ref_of(cluster).type == CAPI.name:
        ready = cluster.at("status", "initialization", "controlPlaneInitialized") or any(
            (condition.get("type"), condition.get("status")) == ("ControlPlaneInitialized", "True")
            for condition in cluster.at("status", "conditions", default=())
        )
        return Access(f"{cluster.name}-kubeconfig", "value", _hold(cluster, ready))
    return Access(
        secret=cluster.at("spec", "kubeconfigName") or f"{cluster.name}-sveltos-kubeconfig",
        secret_key=cluster.at("spec", "kubeconfigKeyName", default=""),
        hold=_hold(cluster, cluster.at("status", "ready")),
        pull_mode=bool(cluster.at("spec", "pullMode")),
        workload_identity=bool(cluster.at("spec", "workloadIdentity")),
    )


def _hold(cluster: Object, ready: object) -> str:
    if cluster.at("spec", "paused"):
        return "the cluster is paused"
    return "" if ready else "the cluster is not ready"


def is_onboarded(cluster: Object, annotation: str) -> bool:
    return not annotation or ref_of(cluster).type != CAPI.name or annotation in cluster.annotations


def matters(old: Object, new: Object) -> bool:
    """Whether an update bears on verdicts. Most do not: other controllers rewrite a cluster's status often."""
    return old.annotations != new.annotations or access_to(old) != access_to(new)
