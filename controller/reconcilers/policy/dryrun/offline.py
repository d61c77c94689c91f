"""The objects of a dry run's input files, as a read-only `Cluster`."""

import builtins
from collections import defaultdict
from collections.abc import Iterable
from typing import Annotated, Any

import msgspec

from quiesce.controller import APIResource, NotServed, Object, Selector
from quiesce.controller.reconcilers.policy.cluster import ReadOnly
from quiesce.controller.reconcilers.policy.compare import equivalent, with_data
from quiesce.controller.reconcilers.policy.dryrun.mappings import POLICIES, is_built_in
from quiesce.controller.reconcilers.policy.matcher import TEXT_MAPS

_SET_BY_SERVER = ("resourceVersion", "uid", "creationTimestamp", "selfLink")
_POINTERS = """
    activeDeadlineSeconds allocateLoadBalancerNodePorts allowPrivilegeEscalation allowVolumeExpansion attachRequired
    automountServiceAccountToken backoffLimit blockOwnerDeletion completions controller defaultMode
    enableServiceLinks failedJobsHistoryLimit fsGroup hostProcess hostUsers immutable ingressClassName maxSurge
    maxUnavailable minAvailable minReplicas mode optional parallelism partition podInfoOnMount priority privileged
    readOnlyRootFilesystem replicas revisionHistoryLimit runAsGroup runAsNonRoot runAsUser runtimeClassName
    setHostnameAsFQDN shareProcessNamespace stabilizationWindowSeconds startingDeadlineSeconds storageClassName
    successfulJobsHistoryLimit suspend terminationGracePeriodSeconds tolerationSeconds ttlSecondsAfterFinished
"""
_ZERO_IS_KEPT = frozenset(_POINTERS.split())
"""Fields of Kubernetes' own kinds where `0`, `false` or `""` is not the same as leaving the field out."""


class OfflineCluster(ReadOnly):
    def __init__(self, resources: Iterable[APIResource]) -> None:
        self._resources = {(each.api_version, each.kind): each for each in (*resources, *POLICIES)}
        self._objects: defaultdict[tuple[str, str], dict[str, dict[str, bytes]]] = defaultdict(dict)
        self._store(Object(apiVersion="v1", kind="Namespace", metadata={"name": "default"}))

    def add(self, manifest: dict[str, Any]) -> None:
        """The first object of a name wins. Raises `ValueError`."""
        obj = with_data(Object(manifest))
        resource = self._resources.get((obj["apiVersion"], obj["kind"]))
        if resource is None:
            raise ValueError(
                f'no matches for kind "{obj["kind"]}" in version "{obj["apiVersion"]}": list it in a --mappings-file'
            )
        metadata = {
            key: value for key, value in obj.metadata.items() if key not in (*_SET_BY_SERVER, "namespace")
        }
        if resource.namespaced:
            metadata["namespace"] = obj.namespace or "default"
        try:
            msgspec.convert(metadata, _Metadata)
        except msgspec.ValidationError as error:
            raise ValueError(
                f"the metadata of the {obj['kind']} {obj.name or 'without a name'}: {error}"
            ) from None
        self._store(Object(obj, metadata=metadata))

    def _store(self, obj: Object) -> None:
        names = self._objects[obj["apiVersion"], obj["kind"]].setdefault(obj.namespace, {})
        names.setdefault(obj.name, msgspec.json.encode(obj))

    async def resource(self, api_version: str, kind: str) -> APIResource:
        if (api_version, kind) not in self._resources:
            raise NotServed(f"{kind} ({api_version}) is not in the mappings")
        return self._resources[api_version, kind]

    async def get(
        self, resource: APIResource, namespace: str, name: str, *, fresh: bool = False
    ) -> Object | None:
        raw = self._objects[resource.api_version, resource.kind].get(namespace, {}).get(name)
        return Object(msgspec.json.decode(raw)) if raw else None

    async def list(self, resource: APIResource, namespace: str, labels: Selector) -> builtins.list[Object]:
        held = self._objects[resource.api_version, resource.kind]
        places = [held.get(namespace, {})] if namespace else [held[each] for each in sorted(held)]
        found = (Object(msgspec.json.decode(place[name])) for place in places for name in sorted(place))
        return [obj for obj in found if labels.matches(obj.labels)]

    async def check(self, obj: Object) -> Object:
        """Nothing is defaulted. But a server omits most zeros of its own kinds, so adding one changes nothing."""
        live = await self.get(await self.resource(obj["apiVersion"], obj["kind"]), obj.namespace, obj.name)
        return live if live and equivalent(_as_served(obj), _as_served(live)) else obj


class _Metadata(msgspec.Struct):
    name: Annotated[str, msgspec.Meta(min_length=1)]
    namespace: str = ""
    labels: dict[str, str | None] | None = None
    annotations: dict[str, str | None] | None = None


def _as_served(obj: Object) -> Object:
    # Of a custom resource the server keeps every value, except in the metadata.
    return Object(
        _without_zeros(obj)
        if is_built_in(obj["apiVersion"])
        else obj | _without_zeros({"metadata": obj.metadata})
    )


def _without_zeros(value: Any, parent: str = "") -> Any:
    if isinstance(value, list):
        return [_without_zeros(item) for item in value]
    if not isinstance(value, dict):
        return value
    fields = {key: _without_zeros(item, key) for key, item in value.items()}
    return {key: item for key, item in fields.items() if item or _is_kept(parent, key, item)}


def _is_kept(parent: str, key: str, zero: Any) -> bool:
    if isinstance(zero, dict):
        return key == "selector" or key not in (*TEXT_MAPS, "limits", "metadata", "requests", "resources")
    if zero is None or zero == []:
        return False
    return key in _ZERO_IS_KEPT or parent in (*TEXT_MAPS, "hard", "limits", "requests")
