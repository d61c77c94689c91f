"""What a cluster needs before components can run: their CRDs and their RBAC."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from quiesce.controller.kinds.builtin import ServiceAccount
from quiesce.controller.kinds.kind import Kind, versions_of
from quiesce.controller.kinds.objects import Object
from quiesce.controller.manifests.crds import crd_of
from quiesce.controller.runtime.component import Component, Rule
from quiesce.controller.runtime.options import Options

_RBAC = "rbac.authorization.k8s.io"
_LEASES = Rule(
    "coordination.k8s.io", "leases", ("get", "list", "watch", "create", "patch", "delete"), own_namespace=True
)


def crds(components: Sequence[Component], options: Options) -> list[Object]:
    kinds = {
        (k.group, k.kind): k for each in components for k in each.kinds() if "." in k.group and versions_of(k)
    }
    found = [crd_of(kinds[name]) for name in sorted(kinds)]
    for crd in found:
        for component in components:
            component.amend_crd(crd, options)
    return found


def rbac(components: Sequence[Component], options: Options, account: str) -> list[Object]:
    """A ServiceAccount in the replicas' namespace, and the least that it needs.

    With `options.namespaces`, namespaced kinds are granted by Roles there and not cluster-wide.
    """
    home = options.leader_election_namespace or "default"
    by_namespace: defaultdict[str, list[Rule]] = defaultdict(list)
    for rule in (_LEASES, *(rule for component in components for rule in component.permissions(options))):
        watched = [""] if rule.cluster_scoped else options.namespaces or [""]
        for namespace in [home] if rule.own_namespace else watched:
            by_namespace[namespace].append(rule)
    manifests = [ServiceAccount.new(account, home)]
    subjects = [{"kind": "ServiceAccount", "name": account, "namespace": home}]
    for namespace, rules in sorted(by_namespace.items()):
        kind = "Role" if namespace else "ClusterRole"
        name = account if namespace == home else f"{home}:{account}"  # unique among installations
        role = {"apiGroup": _RBAC, "kind": kind, "name": name}
        manifests += [
            Kind(f"{_RBAC}/v1", kind).new(name, namespace, rules=policy_rules(rules)),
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
