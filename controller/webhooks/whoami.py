"""Asks the cluster which Pod a replica is, and under which names it was installed.

Manifests are printed where the operator's project is. In a Pod its file may well be /app/main.py, so there the
names come from what was installed: the label by which the Services select the Pod, or else the Secret that its
role names.
"""

import os
import socket
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from quiesce.controller.api.client import Client
from quiesce.controller.errors import Forbidden
from quiesce.controller.kinds.builtin import Pod
from quiesce.controller.kinds.kind import Kind
from quiesce.controller.kinds.objects import Object
from quiesce.controller.runtime.options import DEFAULT_NAME, Options
from quiesce.controller.webhooks.names import POD_LABEL, SECRET_SUFFIX, Names

SELF_REVIEW = Kind("authentication.k8s.io/v1", "SelfSubjectReview")
_RULES_REVIEW = Kind("authorization.k8s.io/v1", "SelfSubjectRulesReview")


async def review(client: Client, kind: Kind[Object], **fields: Any) -> Object:
    """Anybody may ask for these reviews. As dry runs, they count as writes nowhere."""
    _, reply = await client.call("POST", kind, "", None, fields, query="dryRun=All")
    return kind.decode(reply)


async def own_pod(client: Client) -> str:
    """The name of the Pod that it runs in, if any. A Pod's token tells, also where the host name does not."""
    with suppress(Forbidden):
        extra = (await review(client, SELF_REVIEW)).at("status", "userInfo", "extra", default={})
        if named := extra.get("authentication.kubernetes.io/pod-name"):
            return str(named[0])
    return socket.gethostname() if "KUBERNETES_SERVICE_HOST" in os.environ else ""


async def installed_names(client: Client, options: Options, pod_name: str) -> Names:
    names = Names.of(options, client.namespace)
    if options.leader_election_id:
        return names
    with suppress(Forbidden):
        pod = await client.get(Pod, pod_name, names.namespace) if pod_name else None
        if pod and pod.labels.get(POD_LABEL):
            return replace(names, prefix=pod.labels[POD_LABEL])
    granted: set[str] = set()
    with suppress(Forbidden):
        answer = await review(client, _RULES_REVIEW, spec={"namespace": names.namespace})
        granted = granted_prefixes(answer.at("status", "resourceRules", default=None) or ())
    if len(granted) == 1:
        return replace(names, prefix=granted.pop())
    # A Pod that may not read itself has a role from before names were derived.
    return replace(names, prefix=DEFAULT_NAME) if pod_name else names


def granted_prefixes(rules: Iterable[Mapping[str, Any]]) -> set[str]:
    """Of the certificate Secrets that these RBAC rules allow to patch by name."""
    return {
        name.removesuffix(SECRET_SUFFIX)
        for rule in rules
        if "secrets" in rule.get("resources", ()) and "patch" in rule["verbs"]
        for name in rule.get("resourceNames", ())
        if name.endswith(SECRET_SUFFIX)
    }
