"""Permissions, and the ServiceAccount, Roles and bindings that grant them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from quiesce.controller.kinds.builtin import ServiceAccount
from quiesce.controller.kinds.kind import Kind
from quiesce.controller.kinds.objects import Object
from quiesce.controller.text import strings

_RBAC = "rbac.authorization.k8s.io"


@dataclass(frozen=True)
class Rule:
    """A permission, for `quiesce rbac`. `resource` is a plural, such as `pods` or `pods/status`."""

    group: str
    resource: str
    verbs: tuple[str, ...]
    names: tuple[str, ...] = ()
    cluster_scoped: bool = False
    own_namespace: bool = False
    """Needed only in the namespace where the replicas run."""

    def __post_init__(self) -> None:
        for name in ("verbs", "names"):
            object.__setattr__(self, name, strings(getattr(self, name)))


def grants(rules: Iterable[Rule], account: str, home: str, namespaces: Sequence[str]) -> list[Object]:
    """A ServiceAccount in `home` with these rules. Given `namespaces`, namespaced kinds are granted only there."""
    by_namespace: defaultdict[str, list[Rule]] = defaultdict(list)
    for rule in rules:
        watched = [""] if rule.cluster_scoped else namespaces or [""]
        for namespace in [home] if rule.own_namespace else watched:
            by_namespace[namespace].append(rule)
    manifests = [ServiceAccount.new(account, home)]
    subjects = [{"kind": "ServiceAccount", "name": account, "namespace": home}]
    for namespace, granted in sorted(by_namespace.items()):
        kind = "Role" if namespace else "ClusterRole"
        name = account if namespace == home else f"{home}:{account}"  # unique among installations
        role = {"apiGroup": _RBAC, "kind": kind, "name": name}
        manifests += [
            Kind(f"{_RBAC}/v1", kind).new(name, namespace, rules=policy_rules(granted)),
            Kind(f"{_RBAC}/v1", f"{kind}Binding").new(name, namespace, roleRef=role, subjects=subjects),
        ]
    return manifests


def policy_rules(rules: Iterable[Rule]) -> list[dict[str, Any]]:
    """Rules as a Role lists them: merged, and in a stable order."""
    verbs: defaultdict[tuple[str, str, tuple[str, ...]], set[str]] = defaultdict(set)
    for rule in rules:
        verbs[rule.group, rule.resource, rule.names].update(rule.verbs)
    resources: defaultdict[tuple[str, tuple[str, ...], tuple[str, ...]], list[str]] = defaultdict(list)
    for (group, resource, names), granted in sorted(verbs.items()):
        if granted:
            resources[group, names, tuple(sorted(granted))].append(resource)
    return [
        {"apiGroups": [group], "resources": plurals, "verbs": list(granted)}
        | ({"resourceNames": list(names)} if names else {})
        for (group, names, granted), plurals in resources.items()
    ]
