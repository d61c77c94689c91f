"""The functions that object templates have besides Sprig's. They run in the thread that renders."""

from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from typing import Any

import anyio.from_thread

from quiesce.controller import NotServed, Object, Selector, parse_yaml
from quiesce.controller.reconcilers.policy.reads import View
from quiesce.controller.reconcilers.policy.secrecy import Secrets
from quiesce.controller.reconcilers.policy.templates import TRUE, Skipped, budget
from quiesce.controller.reconcilers.policy.templates.gotemplate import SPRIG, Dialect, Function, refuse
from quiesce.controller.reconcilers.policy.yamltext import to_template_yaml

_CLAIM = ("cluster.open-cluster-management.io/v1alpha1", "ClusterClaim")
_ROLE = "node-role.kubernetes.io/"


@dataclass
class Rendering:
    """What the functions of one rendering read through."""

    view: View
    secrets: Secrets
    objects_read: int = 0

    async def read(
        self, api_version: str, kind: str, namespace: str, name: str, labels: Selector
    ) -> list[Object]:
        try:
            resource = await self.view.cluster.resource(api_version, kind)
        except NotServed:
            raise LookupError("one or more API resources are not installed on the API server") from None
        namespace = namespace if resource.namespaced else ""
        if not name:
            found = await self.view.list(resource, namespace, labels)
        elif resource.namespaced and not namespace:
            raise ValueError(f"a namespace is required to look up the {kind} {name}")
        else:
            found = [obj] if (obj := await self.view.get(resource, namespace, name)) else []
        for obj in found:
            self.secrets.add_object(obj)
        return found


rendering: ContextVar[Rendering] = ContextVar("rendering")


def lookup(api_version: str, kind: str, namespace: str, name: str, *selectors: str) -> dict[str, Any]:
    if not (api_version and kind):
        raise ValueError("the apiVersion and kind are required")
    current, labels = rendering.get(), Selector.parse(",".join(filter(None, selectors)))
    with budget.tracing(None):
        found = anyio.from_thread.run(current.read, api_version, kind, namespace, name, labels)
    current.objects_read += len(found) or 1
    if current.objects_read > budget.MAX_OBJECTS_READ:
        raise budget.Exhausted(f"it read more than {budget.MAX_OBJECTS_READ:,} objects")
    return {"items": list(map(dict, found))} if not name else dict(found[0]) if found else {}


def _data(kind: str, namespace: str, name: str) -> dict[str, str]:
    if not (namespace and name):
        raise ValueError("the namespace and name must be specified")
    if not (found := lookup("v1", kind, namespace, name)):
        raise LookupError(
            f'failed to get the {kind} {name} from {namespace}: {kind.lower()}s "{name}" not found'
        )
    return found.get("data") or {}


def _value_from(kind: str) -> Function:
    def value(namespace: str, name: str, key: str) -> str:
        if not key:
            raise ValueError("the key must be specified")
        return _data(kind, namespace, name).get(key, "")

    return value


def _copy_of(kind: str) -> Function:
    def copy(namespace: str, name: str) -> object:
        return SPRIG["toRawJson"](_data(kind, namespace, name))

    return copy


def _cluster_claim(*, required: bool) -> Function:
    def value(name: str) -> object:
        if not name:
            raise ValueError("a claim name must be provided")
        claim = Object(lookup(*_CLAIM, "", name))
        if required and not claim:
            raise LookupError(f'clusterclaims.cluster.open-cluster-management.io "{name}" not found')
        return claim.at("spec", "value", default="")

    return value


def _nodes_with_exact_roles(*roles: str) -> dict[str, Any]:
    wanted = [_ROLE + role.strip() for role in roles if role.strip()]
    if not wanted:
        raise ValueError("at least one role must be specified")
    allowed = {*wanted, f"{_ROLE}worker"}
    return {
        "items": [
            node
            for node in lookup("v1", "Node", "", "", *wanted)["items"]
            if all(label in allowed for label in Object(node).labels if label.startswith(_ROLE))
        ]
    }


def _skip_object(skip: bool = True) -> str:
    if skip:
        raise Skipped
    return ""


def _to_bool(text: str) -> bool:
    return text in TRUE


def _to_literal(text: str) -> str:
    if "\n" in text:
        raise ValueError("new lines are not allowed in the string passed to the toLiteral function")
    return text


def _indent(spaces: int, text: str) -> str:
    return str(SPRIG["indent"](spaces, text)).strip()


def _from_yaml(text: str) -> object:
    return next(iter(parse_yaml(text, "yaml")), None)


def _to_yaml(value: object) -> str:
    return to_template_yaml(value).removesuffix("\n")


def _autoindent(*_: object) -> str:
    raise ValueError("autoindent must be the last function of a one-line action")


_JSON = ("toJson", "toRawJson", "toPrettyJson", "fromJson")
_FUNCTIONS: dict[str, Function] = {
    **SPRIG,
    **{
        name.replace("Json", "JSON"): SPRIG[name]
        for plain in _JSON
        for name in (plain, f"must{plain[0].upper()}{plain[1:]}")
    },
    "lookup": lookup,
    "fromConfigMap": _value_from("ConfigMap"),
    "fromSecret": _value_from("Secret"),
    "copyConfigMapData": _copy_of("ConfigMap"),
    "copySecretData": _copy_of("Secret"),
    "fromClusterClaim": _cluster_claim(required=True),
    "lookupClusterClaim": _cluster_claim(required=False),
    "getNodesWithExactRoles": _nodes_with_exact_roles,
    "hasNodesWithExactRoles": lambda *roles: bool(_nodes_with_exact_roles(*roles)["items"]),
    "base64enc": SPRIG["b64enc"],
    "base64dec": SPRIG["b64dec"],
    "toInt": SPRIG["int"],
    "toBool": _to_bool,
    "toLiteral": _to_literal,
    "indent": _indent,
    "autoindent": _autoindent,
    "protect": refuse("protect"),
    **dict.fromkeys(("toYAML", "toYaml"), _to_yaml),
    **dict.fromkeys(("fromYAML", "fromYaml"), _from_yaml),
}


@cache
def dialect(*, raw: bool, denied: frozenset[str]) -> Dialect:
    skipping = {} if raw else {"skipObject": _skip_object}
    return Dialect("tmpl", _FUNCTIONS | skipping | {name: refuse(name) for name in denied})


@cache
def message_dialect(denied: frozenset[str]) -> Dialect:
    return Dialect("custom-msg", SPRIG | {name: refuse(name) for name in denied})
