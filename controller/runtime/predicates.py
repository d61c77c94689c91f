"""Filters for updates. Creations, deletions and the start of a deletion always pass."""

from collections.abc import Callable
from typing import TypeAlias, TypeVar

from quiesce.controller.callbacks import check_callback
from quiesce.controller.kinds.objects import AnyObject

T = TypeVar("T", bound=AnyObject)

Predicate: TypeAlias = Callable[[T, T], bool]
"""Given the old and the new object, says whether the update matters."""


def generation_changed(old: AnyObject, new: AnyObject) -> bool:
    """The spec changed. Kinds that have no generation always pass."""
    return old.generation != new.generation or not new.generation


def labels_changed(old: AnyObject, new: AnyObject) -> bool:
    """A label was added, changed or removed."""
    return old.labels != new.labels


def annotations_changed(old: AnyObject, new: AnyObject) -> bool:
    """An annotation was added, changed or removed."""
    return old.annotations != new.annotations


def any_of(*predicates: Predicate[T]) -> Predicate[T]:
    """A predicate that passes an update if one of these does."""
    for predicate in predicates:
        check_callback(predicate, "a predicate", "old", "new")
    return lambda old, new: any(predicate(old, new) for predicate in predicates)
