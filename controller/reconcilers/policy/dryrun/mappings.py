"""The kinds that an offline run knows: Kubernetes' own, or those of a mappings file."""

from collections.abc import Iterable
from typing import Any, Literal

import msgspec

from quiesce.controller import APIResource, Kind, group_of
from quiesce.controller.reconcilers.policy import builtin
from quiesce.controller.reconcilers.policy.decoding import decode
from quiesce.controller.reconcilers.policy.model import API_VERSION


class Mapping(msgspec.Struct, kw_only=True):
    group: str = ""
    version: str
    kind: str
    singular: str = ""
    plural: str
    scope: Literal["namespace", "root"]
    verbs: list[str] = []


def _resources(api_version: str, kinds: str, *, namespaced: bool) -> list[APIResource]:
    return [
        APIResource(Kind(api_version, kind).plural, kind, namespaced, api_version=api_version)
        for kind in kinds.split()
    ]


POLICIES = _resources(API_VERSION, "Policy ConfigurationPolicy", namespaced=True)
BUILT_IN = [
    resource
    for api_version, (namespaced, cluster_scoped) in builtin.KINDS.items()
    for resource in _resources(api_version, namespaced, namespaced=True)
    + _resources(api_version, cluster_scoped, namespaced=False)
]


def is_built_in(api_version: str) -> bool:
    return api_version in builtin.KINDS


def from_mappings(items: Any) -> list[APIResource]:
    """Raises `msgspec.ValidationError`."""
    return [
        APIResource(
            each.plural,
            each.kind,
            each.scope == "namespace",
            api_version=f"{each.group}/{each.version}".lstrip("/"),
        )
        for each in decode(items, list[Mapping])
    ]


def to_mappings(resources: Iterable[APIResource]) -> Any:
    mappings = [
        Mapping(
            group=group_of(resource.api_version),
            version=resource.api_version.rpartition("/")[2],
            kind=resource.kind,
            singular=resource.singular_name or resource.kind.lower(),
            plural=resource.name,
            scope="namespace" if resource.namespaced else "root",
            verbs=resource.verbs or [],
        )
        for resource in resources
    ]
    return msgspec.to_builtins(sorted(mappings, key=lambda each: (each.group, each.version, each.kind)))
