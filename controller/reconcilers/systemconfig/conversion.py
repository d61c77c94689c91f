"""SystemConfiguration between its versions. Each side's annotation holds only what its fields cannot."""

import msgspec
from msgspec.structs import asdict

from quiesce.controller import LAST_APPLIED, InvalidObject
from quiesce.controller.reconcilers.systemconfig.annotations import (
    COMPUTE_ORDER,
    CONVERSION_DATA,
    LIMIT,
    Saved,
    SavedSpec,
    SavedStatus,
    size_of,
)
from quiesce.controller.reconcilers.systemconfig.computes import describe_order, external_among, in_order
from quiesce.controller.reconcilers.systemconfig.resources import (
    DEFAULT_COOLDOWN,
    ComputeNode,
    SystemConfiguration,
    SystemSpec,
    SystemStatus,
)
from quiesce.controller.reconcilers.systemconfig.versions import (
    SpecV1alpha1,
    SpecV1alpha2,
    StatusV1alpha1,
    V1alpha1,
    V1alpha2,
)


def from_v1alpha1(old: V1alpha1) -> SystemConfiguration:
    annotations = old.annotations
    saved = Saved.take_from(annotations)
    external = external_among(old.spec.compute_nodes, old.spec.storage_nodes, saved.repeats_are_external)
    spec = SystemSpec(old.spec.storage_nodes, external, old.spec.ports, saved.cooldown)

    annotations.pop(COMPUTE_ORDER, None)
    order = describe_order(old.spec.compute_nodes, spec)
    # If there is no room, the order is lost, but no compute.
    if order and size_of(annotations | {COMPUTE_ORDER: order}) <= LIMIT:
        annotations[COMPUTE_ORDER] = order

    error = saved.status.error if saved.status else None
    status = SystemStatus(old.status.ready, error) if old.status else None
    return SystemConfiguration(spec, status, metadata=old.metadata)


def to_v1alpha1(config: SystemConfiguration) -> V1alpha1:
    spec, status, annotations = config.spec, config.status, config.annotations
    listed = in_order(spec, annotations.pop(COMPUTE_ORDER, ""))
    if listed is None:
        listed = list(map(ComputeNode, spec.computes()))

    cooldown = spec.ports_cooldown_in_seconds
    saved = Saved(
        SavedSpec(cooldown) if cooldown != DEFAULT_COOLDOWN else None,
        SavedStatus(status.error) if status and status.error else None,
        external_among(spec.external_compute_nodes, spec.storage_nodes) != spec.external_compute_nodes,
    )
    annotations.pop(CONVERSION_DATA, None)
    if saved != Saved():
        annotations[CONVERSION_DATA] = msgspec.json.encode(saved).decode()
        if size_of(annotations) > LIMIT:
            annotations.pop(LAST_APPLIED, None)  # kubectl can make it again, but the read must not fail

    old_spec = SpecV1alpha1(listed, spec.storage_nodes, spec.ports)
    return V1alpha1(old_spec, StatusV1alpha1(status.ready) if status else None, metadata=config.metadata)


def from_v1alpha2(old: V1alpha2) -> SystemConfiguration:
    fields = asdict(old.spec)
    listed = fields.pop("compute_nodes")
    spec = SystemSpec(**fields)
    if listed:
        # An old manifest that is applied again meets the external computes that it made the last time.
        if dropped := {c.name for c in spec.external_compute_nodes} - {c.name for c in listed}:
            raise InvalidObject(
                f"externalComputeNodes has {min(dropped)!r} and computeNodes has not, so it is unclear whether "
                "to keep it: use externalComputeNodes alone (`quiesce systemconfig migrate` rewrites the file)"
            )
        spec.external_compute_nodes = external_among(listed, spec.storage_nodes)
    return SystemConfiguration(spec, old.status, metadata=old.metadata)


def to_v1alpha2(config: SystemConfiguration) -> V1alpha2:
    return V1alpha2(SpecV1alpha2(**asdict(config.spec)), config.status, metadata=config.metadata)
