"""Carries out one write, and holds it against a dry run of its request and a fresh read.

The dry run comes first and says what the object is to become, defaults and all. So a skip is wrong if the dry run
changes something, and a write that was sent is wrong wherever its result differs.
"""

from dataclasses import dataclass

from quiesce.controller import ApiError, Object, as_kind, manifest_of
from tests.controller.writes.model.fields import ABSENT, content, differences, is_hollow, metadata_of, show
from tests.controller.writes.model.session import stale
from tests.controller.writes.model.subject import US
from tests.controller.writes.model.typed import without_defaults


@dataclass
class Fault:
    claim: str
    """The kind of fault."""
    place: str = ""
    detail: str = ""

    @classmethod
    def at(cls, claim, found):
        shown = (
            f"{path or 'object'}: expected {show(a)[:150]}, got {show(b)[:150]}" for path, a, b in found[:3]
        )
        return cls(claim, found[0][0], "; ".join(shown))


async def carry_out(session, subject, write):
    """Returns `sent`, `skipped`, `refused` by the server or `raised` by the runtime; and the fault, if any."""
    before = subject.stored
    if write.read and (not before or before.uid != write.read.obj.uid):
        write.request = None
        write.raises = "" if write.verb in ("delete", "remove_finalizer") else "NotFound"
    predicted, refusal = await _predict(subject, write)

    skips, result, error = session.skips(subject.shape), None, None
    try:
        result = await write.call()
    except Exception as raised:
        error = raised
    cached = await session.cached(subject)  # before anything lets the watch catch up
    skipped = session.skips(subject.shape) > skips
    await subject.refresh()

    outcome = ("refused" if refusal else "raised") if error else "skipped" if skipped else "sent"
    subject.history.append(f"{write.text} -> {type(error).__name__ if error else outcome}")
    if error:
        fault = _judge_error(write, error, refusal, before, subject.stored)
    elif write.raises and not (skipped and write.raises == "Conflict"):
        fault = Fault(f"did not raise {write.raises}")
    elif write.takes_over and not skipped:
        fault = None
    elif refusal:
        # What the server refuses changes nothing, so it may be skipped.
        fault = None if skipped else Fault("sent another request than the refused one", detail=str(refusal))
    else:
        fault = _judge_effect(write, skipped, predicted, before, subject.stored)
    if not fault and (found := stale(subject, cached)):
        fault = Fault.at(f"the {found[0]} cache differs from a fresh read", found[1])
    if not (fault or error):
        fault = _judge_result(subject, write, result)
    return outcome, fault


async def _predict(subject, write):
    """The object as the write is to leave it, and the server's refusal if there is one."""
    before = subject.stored
    if not write.request:
        return before, None
    try:
        reply = await subject.send(write.request, US, dry_run=True)
    except ApiError as refusal:
        return before, refusal
    if write.request.subresource == "scale":
        return Object(
            before, spec=before["spec"] | {"replicas": reply.at("spec", "replicas", default=0)}
        ), None
    if write.verb == "delete" and not reply.deleting:
        return None, None
    held = reply.finalizers or (reply["kind"] == "Namespace" and reply.at("spec", "finalizers"))
    return None if reply.deleting and not held else reply, None


def _judge_error(write, error, refusal, before, after):
    allowed = {write.raises, *write.may_raise, type(refusal).__name__}
    if write.takes_over:  # it may then drop an immutable field, and has changed `managedFields` all the same
        allowed.add("Invalid")
        before, after = content(before), content(after)
    if not allowed & {each.__name__ for each in type(error).__mro__}:
        return Fault(
            f"raised {type(error).__name__}", detail=f"expected {write.raises or 'none'}: {error}"[:300]
        )
    if found := differences(before, after):
        return Fault.at("raised, and yet changed the object", found)
    return None


def _judge_effect(write, skipped, predicted, before, after):
    if skipped and (found := differences(before, after)):
        return Fault.at("counted as skipped, and yet changed the object", found)
    found = differences(_comparable(write, predicted), _comparable(write, after))
    if found and skipped:
        hollow = all(is_hollow(a) and is_hollow(b) for _, a, b in found)
        return Fault.at(f"skipped, but a dry run changes {'an empty value' if hollow else 'content'}", found)
    if unnamed := [each for each in found if not _names(write.named, each[0])]:
        return Fault.at("a field that it did not name differs from a dry run", unnamed)
    if found:
        return Fault.at("a field that it named differs from a dry run", found)
    if write.verb == "apply" and after and (found := differences(_ours(predicted), _ours(after))):
        if skipped and _only_unseen_claims(_ours(predicted), _ours(after), show(write.named)):
            return None
        return Fault.at(
            "skipped, but a dry run changes what we own" if skipped else "owns other fields", found
        )
    return None


def _judge_result(subject, write, result):
    stored, form = subject.stored, (write.read or write).form
    if write.verb in ("delete", "remove_finalizer") or not stored:
        return None
    if form == "typed":
        stored = as_kind(subject.shape.model).decode(show(stored).encode())
        stored, result = manifest_of(stored), result and manifest_of(result)
    elif form == "metadata-only":
        stored, result = metadata_of(stored), metadata_of(result)
    found = differences(stored, result)
    return Fault.at("returned another object than a fresh read", found) if found else None


def _comparable(write, obj):
    plain = content(obj)
    if plain and "deletionTimestamp" in plain["metadata"]:
        plain["metadata"]["deletionTimestamp"] = "set"
    if plain and write.verb == "set_status":
        plain["status"] = plain.get("status") or {}  # setting no field needs no status
        if write.typed_status is not None:
            plain["status"] = without_defaults(plain["status"], write.typed_status)
    return plain


def _names(named, path):
    """Whether `path` is a field of `named`, or inside one of its lists or plain values."""
    for step in path.split("."):
        if not isinstance(named, dict):
            return True
        named = named.get(step, ABSENT)
        if named is ABSENT:
            return False
    return True


def _only_unseen_claims(wanted, ours, body):
    """The two claims, on fields that hold their values, that only the schema could show to be missing or needless.

    An empty list is owned if it is atomic and not if it is keyed. An owned leaf may be an atomic map or an empty one.
    """

    def is_unseen(step, node):
        if step in ours:
            return not ours[step] or _only_unseen_claims(node, ours[step], body)
        if node:
            return _only_unseen_claims(node, {}, body)
        return step == "." or f'"{step[2:]}":[]' in body

    surplus = [step for step in ours.keys() - wanted.keys() if ours[step] or f'"{step[2:]}":[]' not in body]
    return not surplus and all(is_unseen(step, node) for step, node in wanted.items())


def _ours(obj):
    entries = obj.metadata.get("managedFields", ())
    ours = (each for each in entries if (each["manager"], each["operation"]) == (US, "Apply"))
    return next((each["fieldsV1"] for each in ours), {})
