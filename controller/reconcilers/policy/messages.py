"""The compliance message: one line on the whole policy, for events and the history."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import msgspec

from quiesce.controller import Object
from quiesce.controller.reconcilers.policy.cluster import FAILURES, Cluster
from quiesce.controller.reconcilers.policy.compare import comparable, is_secret
from quiesce.controller.reconcilers.policy.model import CustomMessage
from quiesce.controller.reconcilers.policy.status import Status, conditions_of
from quiesce.controller.reconcilers.policy.templates import TemplateError
from quiesce.controller.reconcilers.policy.templates.renderer import Renderer


def default_message(status: Status) -> str:
    if not status.get("compliant"):
        return "ComplianceState is still unknown"
    parts = (f"{condition['type']} - {condition.get('message', '')}" for condition in conditions_of(status))
    return "; ".join([status["compliant"], *parts])


def shows_objects(custom: CustomMessage) -> bool:
    """Whether a message can change with an object, though no verdict does."""
    return "relatedObjects" in custom.compliant + custom.noncompliant


async def compliance_message(
    policy: Callable[[], Object],
    custom: CustomMessage,
    cluster: Cluster | None,
    renderer: Renderer,
    status: Status,
) -> str:
    """With a `cluster`, a custom message sees each related object in full."""
    state, default = status.get("compliant"), default_message(status)
    source = (
        custom.compliant if state == "Compliant" else custom.noncompliant if state == "NonCompliant" else ""
    )
    if not source:
        return default
    shown = msgspec.to_builtins({**policy(), "status": status})  # a copy, since the status shares its items
    if cluster and "relatedObjects" in source:
        for related in shown["status"].get("relatedObjects", ()):
            related["object"] = await _in_full(cluster, Object(related["object"]))
    try:
        message = await renderer.message(source, {"DefaultMessage": default, "Policy": shown})
    except TemplateError as error:
        step = "parse custom template" if error.stage == "unparsable" else "execute"
        return f"{default} (failure processing the custom message: failed to {step}: {error})"
    return message if message.startswith(f"{state}; ") else f"{state}; {message}"


async def _in_full(cluster: Cluster, stub: Object) -> dict[str, Any]:
    with suppress(*FAILURES):
        resource = await cluster.resource(stub["apiVersion"], stub["kind"])
        if live := await cluster.get(resource, stub.namespace, stub.name):
            if is_secret(live):  # The message goes into events.
                return {key: value for key, value in comparable(live).items() if key != "data"}
            return dict(live)
    return dict(stub)
