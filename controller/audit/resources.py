"""Which resources to audit, from names as kubectl takes them."""

import difflib
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from quiesce.controller.api.discovery import APIResource, Catalog
from quiesce.controller.errors import ConfigError
from quiesce.controller.kinds.kind import Kind
from quiesce.controller.kinds.objects import group_of

ONLY_IF_NAMED = {"secrets", "events", "events.events.k8s.io", "leases.coordination.k8s.io"}


class Target(NamedTuple):
    name: str
    """Such as `deployments.apps`, or `deployments.apps/web` for one object."""
    kind: Kind[Any]


def everything(catalog: Catalog, cluster_scoped: bool) -> list[Target]:
    return [
        Target(full_name(each), each.as_kind())
        for each in catalog.resources
        if _watchable(each) and full_name(each) not in ONLY_IF_NAMED and (each.namespaced or cluster_scoped)
    ]


def named(arguments: Sequence[str], catalog: Catalog, versions: Iterable[APIResource]) -> list[Target]:
    """`versions` has every kind in every version that is served. Raises `ConfigError`."""
    targets: dict[str, Target] = {}
    for argument in arguments:
        spelling, slash, name = argument.partition("/")
        if slash and (not name or "/" in name):
            raise ConfigError(f"{argument!r} is not a resource: write it like deployments.apps or deploy/web")
        for resource in _resolve(spelling.lower(), catalog, versions):
            kind = resource.as_kind()
            target = Target(full_name(resource) + slash + name, kind.named(name) if name else kind)
            targets.setdefault(target.name, target)
    # An object is watched once, also if its whole kind is named as well.
    return [
        each for name, each in targets.items() if "/" not in name or name.partition("/")[0] not in targets
    ]


def full_name(resource: APIResource) -> str:
    return f"{resource.name}.{group_of(resource.api_version)}".rstrip(".")


def _resolve(spelling: str, catalog: Catalog, versions: Iterable[APIResource]) -> list[APIResource]:
    """Where several groups have the name, the first in the server's order wins, as in kubectl."""
    word, _, qualifier = spelling.partition(".")
    version, _, group = qualifier.partition(".")
    for candidates in (
        [each for each in versions if each.api_version == f"{group}/{version}".lstrip("/")],
        [each for each in catalog.resources if group_of(each.api_version) == qualifier],
        [each for each in catalog.resources if group_of(each.api_version).startswith(qualifier)],
    ):
        matches = [
            each for each in candidates if word in (each.name, each.singular_name or None, each.kind.lower())
        ]
        if matches := matches or [each for each in candidates if word in each.short_names]:
            if not _watchable(matches[0]):
                raise ConfigError(f"{full_name(matches[0])} cannot be watched, so it cannot be audited")
            return matches[:1]
    if category := [each for each in catalog.resources if spelling in each.categories and _watchable(each)]:
        return category
    raise _unknown(spelling, catalog)


def _unknown(spelling: str, catalog: Catalog) -> ConfigError:
    names = {name for each in catalog.resources for name in (each.name, full_name(each))}
    close = difflib.get_close_matches(spelling, sorted(names), n=1, cutoff=0.8)
    hint = f"did you mean {close[0]}?" if close else "`kubectl api-resources` lists them"
    unread = f" (it did not say what {', '.join(sorted(catalog.failures))} has)" if catalog.failures else ""
    return ConfigError(f"the server has no resource {spelling!r}{unread}: {hint}")


def _watchable(resource: APIResource) -> bool:
    return {"list", "watch"} <= set(resource.verbs or ())
