"""What other managers do to an object."""

from quiesce.controller import ApiError, owner_reference
from tests.controller.writes.model.fields import show
from tests.controller.writes.model.subject import APPLY, MERGE, Request
from tests.controller.writes.model.writes import brief

_STRANGER = {"apiVersion": "v1", "kind": "ConfigMap", "name": "stranger", "uid": "1", "controller": True}


async def interfere(session, subject, rng):
    """Do one thing as another manager. Returns its name, and whether the server refused it."""
    name, text, request = _choose(session, subject, rng)
    subject.history.append(f"other: {name} {text}")
    try:
        reply = await (subject.send(request, "other") if request else subject.purge())
    except ApiError as error:
        subject.history[-1] += f" -> {type(error).__name__}"
        return name, True
    before = subject.stored
    if reply and name != "delete" and not reply.deleting:
        subject.stored = reply
    else:
        await subject.refresh()
    if subject.read and subject.stored != before:
        subject.read.overtaken = True
    return name, False


def _choose(session, subject, rng):
    shape, roll = subject.shape, rng.random()
    if not subject.stored and roll < 0.6:
        manifest = subject.intent("other")
        if subject.owned and roll < 0.45:
            owner = owner_reference(session.owner) if roll < 0.3 else _STRANGER
            manifest["metadata"]["ownerReferences"] = [owner]
        return "create", brief(manifest), Request("POST", manifest)
    if not subject.stored or roll < 0.3:
        manifest = subject.intent("other")
        return "apply", brief(manifest), Request("PATCH", manifest, APPLY)
    if roll < 0.36 or (subject.stored.deleting and roll < 0.8):
        return "purge", "", None
    if roll < 0.4:
        return "delete", "", Request("DELETE", {"propagationPolicy": "Background"})
    if roll < 0.44:
        changes = {"metadata": {"finalizers": sorted({*subject.stored.finalizers, "example.com/theirs"})}}
    elif roll < 0.6 and shape.status:
        changes = {"status": subject.status("other")}
        return "patch", show(changes), Request("PATCH", changes, MERGE, "status" * shape.status_subresource)
    else:
        changes = subject.merge_patch()
    return "patch", show(changes), Request("PATCH", changes, MERGE)
