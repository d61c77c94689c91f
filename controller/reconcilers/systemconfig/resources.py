"""The storage version of SystemConfiguration, and the Storage objects made from it."""

from typing import Annotated, Any, Literal

from msgspec import Meta, field

from quiesce.controller import Model, Resource, resource
from quiesce.controller.reconcilers.systemconfig.ports import port_range

GROUP = "dataworkflowservices.github.io"
DEFAULT_COOLDOWN = 60
SYSTEM_COLUMNS = {"Ready": ".status.ready"}
STORAGE_COLUMNS = {"State": ".spec.state", "Status": ".status.status", "Mode": ".spec.mode"}
STAYS_ABSENT = Meta(extra_json_schema={"default": None})
"""The server adds no `spec` to an object that was stored without one."""


class ComputeAccess(Model):
    """A compute node, and its slot on the storage node."""

    name: str
    index: int


class StorageNode(Model):
    """A storage node, and the compute nodes that are wired to it."""

    name: str
    type: str
    computes_access: list[ComputeAccess] = field(default_factory=list)


class ComputeNode(Model):
    name: str


class SystemSpec(Model):
    """Each compute node is named once: under its storage node, or as an external one."""

    storage_nodes: list[StorageNode] = field(default_factory=list)
    external_compute_nodes: list[ComputeNode] = field(default_factory=list)
    ports: list[int | str] = field(default_factory=list)
    ports_cooldown_in_seconds: int = DEFAULT_COOLDOWN

    def computes(self) -> list[str]:
        """Every compute node: the attached ones, then the external ones, as written."""
        attached = [compute.name for node in self.storage_nodes for compute in node.computes_access]
        return attached + [compute.name for compute in self.external_compute_nodes]

    def port_numbers(self) -> list[int]:
        """Every port, as written. Raises `ValueError` for a bad entry rather than give a part of them."""
        return [port for entry in self.ports for port in port_range(entry)]


class ResourceError(Model):
    debug_message: str
    type: Literal["Internal", "User", "WLM"]
    severity: Literal["Minor", "Major", "Fatal"]
    user_message: str = ""


class SystemStatus(Model):
    ready: bool
    error: ResourceError | None = None


@resource(f"{GROUP}/v1alpha7", columns=SYSTEM_COLUMNS)
class SystemConfiguration(Resource):
    """The storage and compute nodes of one HPC system."""

    spec: Annotated[SystemSpec, STAYS_ABSENT] = field(default_factory=SystemSpec)
    status: SystemStatus | None = None


class StorageSpec(Model):
    state: Literal["Enabled", "Disabled"] = "Enabled"
    mode: Literal["Live", "Testing"] = "Live"


@resource(f"{GROUP}/v1alpha7", columns=STORAGE_COLUMNS)
class Storage(Resource):
    """One storage node. Its spec is the administrator's, and its status the storage driver's."""

    spec: StorageSpec
    status: dict[str, Any] | None = None
