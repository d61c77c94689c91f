"""Classifiers of both kinds in one checked form, made once in a process and not once for each cluster."""

import base64
from dataclasses import dataclass
from hashlib import sha256
from typing import Self

import msgspec

from quiesce.controller import ConfigError, Context, Kind, Object, Requirement, Selector

from .resources import (
    AnyClassifier,
    Classifier,
    ManagementClusterClassifier,
    ResourceConstraint,
    ResourceSelector,
    VersionConstraint,
)
from .scripts.jobs import Rule
from .versions import COMPARISONS, Version

PAUSED = "cluster.x-k8s.io/paused"

_OPERATORS = {"Equal": "In", "Different": "NotIn", "Has": "Exists", "DoesNotHave": "DoesNotExist"}


@dataclass
class Query:
    """A ResourceSelector, ready to run."""

    kind: Kind[Object]
    labels: Selector
    name: str
    with_deleting: bool
    rules: list[Rule]
    lua: str
    compiles: bool = False
    """Its scripts are known to, so a cluster with no object to test need not try them."""

    @classmethod
    def of(cls, selector: ResourceSelector, *, aggregated: bool) -> Self:
        """Raises ValueError or ConfigError."""
        api_version = f"{selector.group}/{selector.version}" if selector.group else selector.version
        kind = Kind(api_version, selector.kind).where(namespace=selector.namespace)
        if not (aggregated or selector.evaluate or selector.evaluate_cel):
            kind = kind.metadata_only()  # No script will look inside, so nothing more is cached.
        requirements = list(Selector.of(msgspec.to_builtins(selector.selector) or {}).requirements)
        for each in selector.label_filters:
            values = (each.value,) if each.operation in ("Equal", "Different") else ()
            requirements.append(Requirement(each.key, _OPERATORS.get(each.operation, each.operation), values))
        return cls(
            kind,
            Selector(tuple(requirements)),
            selector.name,
            selector.include_deleting_resources,
            [Rule(each.name, each.rule) for each in selector.evaluate_cel],
            selector.evaluate,
        )

    @property
    def scripted(self) -> bool:
        return bool(self.rules or self.lua)

    @property
    def confidential(self) -> bool:
        return self.kind.gvk == ("v1", "Secret")

    def admits(self, obj: Object) -> bool:
        return self.name in ("", obj.name) and (self.with_deleting or not obj.deleting)


class Criteria:
    """The part of a spec that verdicts depend on: all but the labels."""

    def __init__(
        self, versions: list[VersionConstraint], selectors: list[ResourceSelector], lua: str | None
    ) -> None:
        digest = sha256(msgspec.json.encode((versions, selectors, lua), order="deterministic")).digest()
        self.fingerprint = base64.b64encode(digest[:12]).decode()
        self.lua = lua
        """The script that sees all selected objects together, if there is one."""
        self.bounds: list[tuple[str, Version]] = []
        self.queries: list[Query] = []
        self.error = ""
        """Why the criteria cannot be used, if they cannot."""
        try:
            for number, each in enumerate(versions, 1):
                place = f"version constraint {number}"
                if each.comparison not in COMPARISONS:
                    raise ValueError(f"{each.comparison!r} is not a comparison")
                self.bounds.append((COMPARISONS[each.comparison], Version.parse(each.version)))
            for number, selector in enumerate(selectors, 1):
                place = f"selector {number}"
                self.queries.append(Query.of(selector, aggregated=lua is not None))
        except (ValueError, ConfigError) as error:
            self.error = f"{place}: {error}"
        self.confidential = any(query.confidential for query in self.queries)


class Compiled:
    """One classifier."""

    def __init__(self, source: AnyClassifier) -> None:
        self.name = source.name
        self.created = str(source.metadata.creation_timestamp)
        self.deleting = source.deleting
        self.labels = {label.key: label.value for label in source.spec.classifier_labels}
        self.paused = self.migrating = False
        if isinstance(source, ManagementClusterClassifier):
            self.criteria = Criteria([], source.spec.match_resources, source.spec.classification_lua)
        else:
            resources = source.spec.deployed_resource_constraint or ResourceConstraint([])
            self.criteria = Criteria(
                source.spec.kubernetes_version_constraints,
                resources.resource_selectors,
                resources.aggregated_classification or None,
            )
            self.paused = PAUSED in source.annotations
            self.migrating = bool(source.status.matching_clusters)


class _Catalog:
    """All classifiers of one kind. The cache keeps it current."""

    def __init__(self) -> None:
        self.by_name: dict[str, Compiled] = {}

    def update(self, key: str, source: AnyClassifier | None, /) -> None:
        if source is None:
            self.by_name.pop(key, None)
        else:
            self.by_name[key] = Compiled(source)


async def classifiers(ctx: Context) -> dict[str, Compiled]:
    """Every Classifier. A change to any runs the key again."""
    return dict((await ctx.view(Classifier, _Catalog, skip_invalid=True)).by_name)


async def management_classifiers(tracked: list[str], ctx: Context) -> dict[str, Compiled]:
    """Every ManagementClusterClassifier. A change to one of the `tracked` names runs the key again."""
    return dict(
        (await ctx.view(ManagementClusterClassifier, _Catalog, track=tracked, skip_invalid=True)).by_name
    )
