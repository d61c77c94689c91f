"""Objects as users hold them: a dict with shortcuts, or a typed resource."""

import re
from datetime import datetime
from typing import Any, TypeAlias, final

import msgspec
from msgspec import field

from quiesce.controller.kinds.absent import AbsentList, AbsentMap
from quiesce.controller.kinds.openapi import fields_of

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
"""The annotation in which `kubectl apply` keeps a copy of the whole object."""

_DNS_LABEL = r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
_SUBDOMAIN = re.compile(rf"{_DNS_LABEL}(?:\.{_DNS_LABEL})*")


def is_object_name(text: str) -> bool:
    """Whether `text` is a DNS subdomain, as the names of most kinds must be."""
    return len(text) <= 253 and bool(_SUBDOMAIN.fullmatch(text))


def group_of(api_version: str) -> str:
    """The API group in `apps/v1`. That of `v1` is empty."""
    return api_version.rpartition("/")[0]


def key_of(name: str, namespace: str | None = None) -> str:
    """The key of an object: `namespace/name`, or the bare name if it is cluster-scoped."""
    return f"{namespace}/{name}" if namespace else name


def split_key(key: str) -> tuple[str, str]:
    """The name and namespace in a key."""
    namespace, _, name = key.rpartition("/")
    return name, namespace


class Model(msgspec.Struct, rename="camel", omit_defaults=True):
    """Base of the parts of a typed resource: snake_case in Python, camelCase on the wire."""


class OwnerReference(Model):
    """An entry of `metadata.ownerReferences`. At most one of an object's is its `controller`."""

    api_version: str
    kind: str
    name: str
    uid: str
    controller: bool | None = None
    block_owner_deletion: bool | None = None


class ObjectMeta(Model):
    """The `metadata` of a typed resource. The fields that it lacks survive every write."""

    name: str = ""
    namespace: str = ""
    generate_name: str = ""
    uid: str = ""
    resource_version: str = ""
    generation: int = 0
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None
    labels: dict[str, str] = field(default_factory=dict)
    annotations: dict[str, str] = field(default_factory=dict)
    finalizers: list[str] = field(default_factory=list)
    owner_references: list[OwnerReference] = field(default_factory=list)


class Resource(Model, kw_only=True):
    """Base of a typed resource. Declare its kind with `@resource`."""

    metadata: ObjectMeta = field(default_factory=ObjectMeta)

    @property
    def name(self) -> str:
        return self.metadata.name

    @property
    def namespace(self) -> str:
        return self.metadata.namespace

    @property
    def key(self) -> str:
        """`namespace/name`, or the name if it is cluster-scoped."""
        return key_of(self.metadata.name, self.metadata.namespace)

    @property
    def uid(self) -> str:
        return self.metadata.uid

    @property
    def resource_version(self) -> str:
        return self.metadata.resource_version

    @property
    def generation(self) -> int:
        return self.metadata.generation

    @property
    def labels(self) -> dict[str, str]:
        return self.metadata.labels

    @labels.setter
    def labels(self, value: dict[str, str]) -> None:
        self.metadata.labels = value

    @property
    def annotations(self) -> dict[str, str]:
        return self.metadata.annotations

    @annotations.setter
    def annotations(self, value: dict[str, str]) -> None:
        self.metadata.annotations = value

    @property
    def finalizers(self) -> list[str]:
        return self.metadata.finalizers

    @finalizers.setter
    def finalizers(self, value: list[str]) -> None:
        self.metadata.finalizers = value

    @property
    def deleting(self) -> bool:
        """Its deletion has begun."""
        return self.metadata.deletion_timestamp is not None


_NOTHING: dict[str, Any] = {}
_DOTTED = ("spec.", "status.", "metadata.")


class Object(dict[str, Any]):
    """An object as a dict, with the same shortcuts as a typed resource. It is the reader's own copy.

    An edit of its `labels`, `annotations` or `finalizers` holds, also where it had none.
    """

    __slots__ = ()

    def __repr__(self) -> str:
        return secret_repr(self) if self.get("kind") == "Secret" else super().__repr__()

    @property
    def metadata(self) -> dict[str, Any]:
        found = self.get("metadata")
        return AbsentMap(self, "metadata") if found is None else found

    @property
    def name(self) -> str:
        return (self.get("metadata") or _NOTHING).get("name") or ""

    @property
    def namespace(self) -> str:
        return (self.get("metadata") or _NOTHING).get("namespace") or ""

    @property
    def key(self) -> str:
        """`namespace/name`, or the name if it is cluster-scoped."""
        return key_of(self.name, self.namespace)

    @property
    def uid(self) -> str:
        return self.metadata.get("uid") or ""

    @property
    def resource_version(self) -> str:
        return self.metadata.get("resourceVersion") or ""

    @property
    def generation(self) -> int:
        return self.metadata.get("generation") or 0

    @property
    def labels(self) -> dict[str, str]:
        found = self.metadata.get("labels")
        return AbsentMap(self.metadata, "labels") if found is None else found

    @labels.setter
    def labels(self, value: dict[str, str]) -> None:
        self.metadata["labels"] = value

    @property
    def annotations(self) -> dict[str, str]:
        found = self.metadata.get("annotations")
        return AbsentMap(self.metadata, "annotations") if found is None else found

    @annotations.setter
    def annotations(self, value: dict[str, str]) -> None:
        self.metadata["annotations"] = value

    @property
    def finalizers(self) -> list[str]:
        found = self.metadata.get("finalizers")
        return AbsentList(self.metadata, "finalizers") if found is None else found

    @finalizers.setter
    def finalizers(self, value: list[str]) -> None:
        self.metadata["finalizers"] = value

    @property
    def deleting(self) -> bool:
        """Its deletion has begun."""
        return "deletionTimestamp" in (self.get("metadata") or _NOTHING)

    def at(self, *path: str | int, default: Any = None) -> Any:
        """The value down a path of keys and places in lists, such as `obj.at("status", "phase")`, or `default`."""
        value: Any = self
        for step in path:
            if isinstance(value, dict):
                value = value.get(step)
            elif isinstance(value, list) and isinstance(step, int) and -len(value) <= step < len(value):
                value = value[step]
            else:
                return default
            if value is None:
                if step is path[0] and str(step).startswith(_DOTTED) and "kind" in self:
                    raise ValueError(f"a path is one argument for each key: at{tuple(str(step).split('.'))}")
                return default
        return value


@final
class PartialObject(Object):
    """The metadata of an object, without its content. No write takes it for the whole."""

    __slots__ = ()


AnyObject: TypeAlias = Object | Resource


def secret_repr(secret: AnyObject) -> str:
    """Its key alone, for whole objects get into logs and errors. Its annotations may hold a copy of its data."""
    return f"<Secret {secret.key}>"


def to_plain(value: Any) -> Any:
    """A copy of `value` in plain JSON types. Sets come out sorted, so that their order is stable."""
    return msgspec.json.decode(msgspec.json.encode(value, order="deterministic", enc_hook=fields_of))
