"""The older versions that are still served."""

from typing import Annotated

from msgspec import field

from quiesce.controller import Model, Resource, resource
from quiesce.controller.reconcilers.systemconfig.resources import (
    GROUP,
    STAYS_ABSENT,
    STORAGE_COLUMNS,
    SYSTEM_COLUMNS,
    ComputeNode,
    Storage,
    StorageNode,
    SystemConfiguration,
    SystemSpec,
    SystemStatus,
)

KIND = "SystemConfiguration"


class SpecV1alpha1(Model):
    """computeNodes names every compute node, attached or not."""

    compute_nodes: list[ComputeNode] = field(default_factory=list)
    storage_nodes: list[StorageNode] = field(default_factory=list)
    ports: list[int | str] = field(default_factory=list)


class StatusV1alpha1(Model):
    ready: bool


@resource(f"{GROUP}/v1alpha1", kind=KIND, storage=False, deprecated=True, columns=SYSTEM_COLUMNS)
class V1alpha1(Resource):
    """The storage and compute nodes of one HPC system."""

    spec: Annotated[SpecV1alpha1, STAYS_ABSENT] = field(default_factory=SpecV1alpha1)
    status: StatusV1alpha1 | None = None


class SpecV1alpha2(SystemSpec):
    """computeNodes is the earlier form of this version. It is accepted, and becomes externalComputeNodes."""

    # Were it not in the schema, the server would prune it from stored objects before we could convert them.
    compute_nodes: list[ComputeNode] = field(default_factory=list)


@resource(f"{GROUP}/v1alpha2", kind=KIND, storage=False, deprecated=True, columns=SYSTEM_COLUMNS)
class V1alpha2(Resource):
    """The storage and compute nodes of one HPC system."""

    spec: Annotated[SpecV1alpha2, STAYS_ABSENT] = field(default_factory=SpecV1alpha2)
    status: SystemStatus | None = None


@resource(f"{GROUP}/v1alpha6", kind=KIND, storage=False, columns=SYSTEM_COLUMNS)
class V1alpha6(SystemConfiguration):
    """The storage and compute nodes of one HPC system."""


@resource(f"{GROUP}/v1alpha6", kind="Storage", storage=False, columns=STORAGE_COLUMNS)
class StorageV1alpha6(Storage):
    """One storage node. Its spec is the administrator's, and its status the storage driver's."""
