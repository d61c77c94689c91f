"""Kinds: what to watch, and what to decode it into."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any, Generic, TypeAlias, TypeVar, overload

import msgspec

from quiesce.controller.errors import ConfigError, InvalidObject
from quiesce.controller.kinds import wire
from quiesce.controller.kinds.foreign import refuse_pydantic
from quiesce.controller.kinds.objects import AnyObject, Object, PartialObject, Resource, secret_repr, to_plain
from quiesce.controller.kinds.openapi import OpenApiModel, gvk_of
from quiesce.controller.kinds.selectors import EVERYTHING, Labels, Selector, as_selector
from quiesce.controller.text import strings

T = TypeVar("T", bound=AnyObject)
R = TypeVar("R", bound=Resource)

MAX_NAMES = 500
_API_VERSION = re.compile(r"(?:[a-z0-9][-a-z0-9.]*/)?(?:[a-z0-9][-a-z0-9]*|(?<=/)\*)")
_FIELD_TERM = re.compile(r"(?P<path>[^\s,=!]+)\s*(?P<operator>!=|==?)(?P<value>(?:[^,\\]|\\.)*)")
_QUOTED_VALUE = re.compile(r"^(Invalid (?:enum )?value) .*?(?= - at `[^`]*`$|$)", re.DOTALL)
_CLUSTER_SCOPED = {
    *("Namespace", "Node", "PersistentVolume", "ComponentStatus", "CustomResourceDefinition", "APIService"),
    *("ClusterRole", "ClusterRoleBinding", "CertificateSigningRequest", "PriorityClass", "RuntimeClass"),
    *("StorageClass", "CSIDriver", "CSINode", "VolumeAttachment", "VolumeAttributesClass", "DeviceClass"),
    *(
        "IngressClass",
        "IPAddress",
        "ServiceCIDR",
        "FlowSchema",
        "PriorityLevelConfiguration",
        "ResourceSlice",
    ),
    *("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration", "ValidatingAdmissionPolicy"),
    *("ValidatingAdmissionPolicyBinding", "TokenReview", "SelfSubjectReview", "SubjectAccessReview"),
    *("SelfSubjectAccessReview", "SelfSubjectRulesReview"),
}
_BUILT_IN_GROUP = re.compile(
    r"|apps|autoscaling|batch|policy|[a-z]+\.k8s\.io|[a-z]+\.(authorization|apiserver)\.k8s\.io"
)


@dataclass(frozen=True)
class Scope:
    """The part of a kind that is watched. The server does the filtering."""

    labels: Selector = EVERYTHING
    fields: str = ""
    namespace: str = ""
    metadata_only: bool = False
    finalizer: str = ""
    """Keep only the objects that mention it. The server cannot filter by this."""

    def selects(self, raw: bytes, meta: wire.Meta, in_doubt: bool) -> bool:
        """Whether an object belongs here. Only the server can judge a field that is absent, or is no text."""
        if not self.labels.matches(meta.labels) or (self.finalizer and self.finalizer not in meta.finalizers):
            return False
        if not self.fields:
            return True
        obj, verdicts = Object(wire.decode(raw)), []
        for term in _FIELD_TERM.finditer(self.fields):
            held = obj.at(*term["path"].split("."))
            equal = held == re.sub(r"\\(.)", r"\1", term["value"])
            verdicts.append(equal != (term["operator"] == "!=") if isinstance(held, str) else in_doubt)
        return all(verdicts)

    @property
    def can_be_left(self) -> bool:
        """Whether an object can stop matching, and yet go on existing."""
        paths = {term["path"] for term in _FIELD_TERM.finditer(self.fields)}
        return bool(self.labels or paths - {"metadata.name", "metadata.namespace"})

    def may_hide(self, metadata: dict[str, Any]) -> bool:
        """Whether the selectors might leave out an object of this name and namespace."""
        return self.can_be_left or not self.selects(wire.encode({"metadata": metadata}), wire.Meta(), False)


WHOLE = Scope()


class Kind(Generic[T]):
    """A kind in one API version, such as `Kind("apps/v1", "Deployment")`.

    `plural` is only for `quiesce rbac`, which has no server to ask; the default follows English.
    `group/*` reads and patches whichever version the server prefers.
    """

    @overload
    def __init__(self: "Kind[Object]", api_version: str, kind: str, plural: str = "") -> None: ...
    @overload
    def __init__(
        self, api_version: str, kind: str, plural: str = "", *, model: type[T], scope: Scope = WHOLE
    ) -> None: ...
    def __init__(
        self,
        api_version: str,
        kind: str,
        plural: str = "",
        *,
        model: type[Any] = Object,
        scope: Scope = WHOLE,
    ) -> None:
        if (
            len(api_version) + len(kind) > MAX_NAMES
        ):  # an object may have given them, and they reach every log
            raise ConfigError(f"an apiVersion and a kind have at most {MAX_NAMES} characters together")
        if not _API_VERSION.fullmatch(api_version):
            raise ConfigError(f"{api_version!r} is not an apiVersion: write it like v1 or apps/v1")
        self.api_version = api_version
        self.group, _, self.version = api_version.rpartition("/")
        self.kind = kind
        self.plural = plural or _guess_plural(kind.lower())
        self.model: type[T] = model
        self.scope = scope
        self.gvk = (api_version, kind)
        self.group_kind = f"{kind}.{self.group}"
        self.id = self.gvk if scope == WHOLE else (*self.gvk, repr(scope))
        """Equal for kinds that can share an informer, and quick to hash."""

    def where(self, *, labels: Labels = None, fields: str = "", namespace: str = "") -> "Kind[T]":
        """Watch and cache only the matching objects. To a reader of this kind, the others are absent."""
        if namespace and not isinstance(namespace, str):
            raise ConfigError(
                f"a kind is narrowed to one namespace, by its name: this is a {type(namespace).__name__}"
            )
        scope = replace(
            self.scope,
            labels=Selector(self.scope.labels.requirements + as_selector(labels).requirements),
            fields=",".join(filter(None, [self.scope.fields, fields])),
            namespace=namespace or self.scope.namespace,
        )
        return self.scoped(scope)

    def scoped(self, scope: Scope) -> "Kind[T]":
        """This kind with another scope in place of its own."""
        return Kind(self.api_version, self.kind, self.plural, model=self.model, scope=scope)

    def named(self, name: str, namespace: str = "") -> "Kind[T]":
        """Watch and cache this one object."""
        escaped = re.sub(r"([\\,=])", r"\\\1", name)
        return self.where(fields=f"metadata.name={escaped}", namespace=namespace)

    def metadata_only(self) -> "Kind[Object]":
        """Watch and cache nothing but each object's metadata."""
        scope = replace(self.scope, metadata_only=True)
        return Kind(self.api_version, self.kind, self.plural, model=Object, scope=scope)

    def new(self, name: str, namespace: str = "", /, *, metadata: Any = None, **fields: Any) -> Object:
        """A manifest of this kind, such as `ConfigMap.new("settings", "default", data={...})`."""
        meta = {"name": name, "namespace": namespace} if namespace else {"name": name}
        if metadata:
            meta.update(metadata)
        return Object(apiVersion=self.api_version, kind=self.kind, metadata=meta, **fields)

    def decode(self, raw: bytes, plain: dict[str, Any] | None = None) -> T:
        """Raises `InvalidObject` if the bytes don't fit the model. `plain` is a spare decoding of them."""
        try:
            if self.model is not Object:
                return self._decoder.decode(raw)
            plain = plain or wire.decode(raw)
            obj: Any = (
                PartialObject(metadata=plain["metadata"]) if self.scope.metadata_only else Object(plain)
            )
        except (msgspec.ValidationError, RecursionError) as error:
            meta = wire.meta_of(raw)
            cut = str(error).startswith("Number out of range") and wire.TOO_DEEP in raw
            cause = (
                f"it is nested over {wire.SAFE_NESTING} levels deep"
                if cut or isinstance(error, RecursionError)
                else _QUOTED_VALUE.sub(r"\1", str(error))
            )
            about = self.new(meta.name, meta.namespace, metadata=to_plain(meta))
            raise InvalidObject(f"{self.kind} {about.key}: {cause}", about) from None
        # Items of a list lack these, and metadata-only replies name another kind.
        obj["apiVersion"], obj["kind"] = self.gvk
        return obj  # type: ignore[no-any-return]

    @cached_property
    def _decoder(self) -> "msgspec.json.Decoder[T]":
        return msgspec.json.Decoder(self.model)

    def __repr__(self) -> str:
        return f"{self.kind} ({self.api_version})"


KindLike: TypeAlias = Kind[T] | type[T]
"""A `Kind`, or a class marked with `@resource`."""


@dataclass(frozen=True)
class Scale:
    """Where `kubectl scale` and autoscalers find a resource's replicas, for `@resource(scale=)`.

    `selector` is the path of a string that selects its Pods. A HorizontalPodAutoscaler needs it.
    """

    spec_replicas: str = ".spec.replicas"
    status_replicas: str = ".status.replicas"
    selector: str = ""


@dataclass(frozen=True)
class Definition:
    """What `@resource` recorded of a class, for its CRD."""

    kind: Kind[Any]
    namespaced: bool
    storage: bool
    short_names: tuple[str, ...]
    categories: tuple[str, ...]
    columns: dict[str, str] = field(hash=False)
    labels: dict[str, str] = field(hash=False)
    deprecated: bool
    crd: bool
    scale: Scale | None
    selectable_fields: tuple[str, ...]
    rules: tuple[msgspec.Meta, ...] = field(hash=False)


_DEFINITIONS: dict[type[Any], Definition] = {}


def resource(
    api_version: str,
    *,
    kind: str = "",
    plural: str = "",
    namespaced: bool = True,
    storage: bool = True,
    deprecated: bool = False,
    crd: bool = True,
    short_names: tuple[str, ...] = (),
    categories: tuple[str, ...] = (),
    columns: dict[str, str] | None = None,
    labels: dict[str, str] | None = None,
    scale: Scale | None = None,
    selectable_fields: Sequence[str] = (),
    rules: Sequence[msgspec.Meta] = (),
) -> Callable[[type[R]], type[R]]:
    """Declare a `Resource` subclass as one version of a kind, by default named as the class.

    The arguments after `plural` shape the generated CRD. `columns` maps `kubectl get` headings to JSON
    paths. Of several versions of one kind, all but one say `storage=False`. `crd=False` is for a kind that
    somebody else defines. `selectable_fields` are paths, such as `.spec.colour`, for field selectors. `rules`
    are `cel(...)` rules over the whole object.
    """
    if not isinstance(api_version, str):
        raise ConfigError('give @resource its apiVersion: @resource("example.com/v1")')

    def declare(model: type[R]) -> type[R]:
        refuse_pydantic(model)
        if not issubclass(model, Resource):
            raise ConfigError(f"{model.__name__} is marked with @resource, so it must subclass Resource")
        declared = Kind(api_version, kind or model.__name__, plural, model=model)
        if "." not in declared.group and not _BUILT_IN_GROUP.fullmatch(declared.group):
            raise ConfigError(
                f"the group of a CRD needs a dot: write {declared.group}.example.com/{declared.version}"
            )
        _DEFINITIONS[model] = Definition(
            declared,
            namespaced,
            storage,
            strings(short_names),
            strings(categories),
            columns or {},
            labels or {},
            deprecated,
            crd,
            scale,
            strings(selectable_fields),
            tuple(rules),
        )
        if declared.gvk == ("v1", "Secret"):
            model.__repr__ = secret_repr  # type: ignore[method-assign,assignment]
        return model

    return declare


def definition_of(model: type[Any]) -> Definition:
    if model not in _DEFINITIONS:
        refuse_pydantic(model)
        raise ConfigError(f"{model!r} is not a kind: pass a Kind, or mark the class with @resource(...)")
    return _DEFINITIONS[model]


def versions_of(kind: Kind[Any]) -> list[Definition]:
    """Every class declared for this kind, one for each version. The latest declaration wins."""
    found = (
        each for each in _DEFINITIONS.values() if (each.kind.group, each.kind.kind) == (kind.group, kind.kind)
    )
    return list({each.kind.version: each for each in found if each.crd}.values())


def is_cluster_scoped(kind: Kind[Any]) -> bool:
    """As far as can be told with no server."""
    if kind.model is not Object:
        return not definition_of(kind.model).namespaced
    built_in = kind.kind in _CLUSTER_SCOPED and bool(_BUILT_IN_GROUP.fullmatch(kind.group))
    return built_in or any(not each.namespaced for each in versions_of(kind))


def as_kind(kind: KindLike[T]) -> Kind[T]:
    """The `Kind` of a typed resource, for instance to narrow it with `where`."""
    return kind if isinstance(kind, Kind) else definition_of(kind).kind


def kind_of(obj: dict[str, Any] | Resource | OpenApiModel) -> Kind[Any]:
    """The kind of an object, by its class or else by its `apiVersion` and `kind`."""
    if not isinstance(obj, dict):
        return definition_of(type(obj)).kind if isinstance(obj, Resource) else _untyped(*gvk_of(obj))
    api_version, kind = obj.get("apiVersion"), obj.get("kind")
    if api_version is None or kind is None:
        raise InvalidObject(f"the object has no {'apiVersion' if api_version is None else 'kind'}")
    return _untyped(api_version, kind)


def manifest_of(obj: dict[str, Any] | Resource | OpenApiModel) -> dict[str, Any]:
    """A copy of `obj` in plain JSON types, with its `apiVersion` and `kind`."""
    manifest = wire.decode(wire.encode(obj))
    if not isinstance(obj, dict):
        manifest["apiVersion"], manifest["kind"] = kind_of(obj).gvk
    return manifest


def require_whole(obj: Any) -> None:
    if type(obj) is PartialObject:
        raise InvalidObject(
            f"only the metadata of {kind_of(obj).kind} {obj.key} was read, so it cannot be written as a whole: "
            "patch it"
        )


def as_object(obj: Any) -> Any:
    """A model of kubernetes-asyncio's as an `Object`, and anything else as it is."""
    return obj if isinstance(obj, (dict, Resource)) else Object(manifest_of(obj))


@cache
def _untyped(api_version: str, kind: str) -> Kind[Object]:
    return Kind(api_version, kind)


def _guess_plural(name: str) -> str:
    if name.endswith(("s", "x", "ch", "sh")):
        return name if name == "endpoints" else f"{name}es"
    return re.sub(r"(?<![aeiou])y$", "ie", name) + "s"
