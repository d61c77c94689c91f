"""The annotations that conversion uses, and the budget that all of an object's annotations share."""

from collections.abc import Mapping

import msgspec

from quiesce.controller import InvalidObject, Model
from quiesce.controller.reconcilers.systemconfig.resources import DEFAULT_COOLDOWN, GROUP, ResourceError

LIMIT = 256 * 1024
CONVERSION_DATA = f"{GROUP}/conversion-data"
"""On v1alpha1: what only the later versions can say."""
COMPUTE_ORDER = "quiesce.dev/compute-order"
"""On the later versions: what only v1alpha1 can say."""


class SavedSpec(Model):
    ports_cooldown_in_seconds: int = DEFAULT_COOLDOWN


class SavedStatus(Model):
    error: ResourceError | None = None


class Saved(Model):
    """The value of `CONVERSION_DATA`. Upstream saves the whole object there, which reads as this too."""

    spec: SavedSpec | None = None
    status: SavedStatus | None = None
    repeats_are_external: bool = False
    """Some compute is both attached and external, which only an object that was never validated can be."""

    @classmethod
    def take_from(cls, annotations: dict[str, str]) -> "Saved":
        try:
            return msgspec.json.decode(annotations.pop(CONVERSION_DATA, "{}"), type=cls)
        except msgspec.DecodeError as error:
            raise InvalidObject(f"the annotation {CONVERSION_DATA} is damaged; remove it: {error}") from None

    @property
    def cooldown(self) -> int:
        return self.spec.ports_cooldown_in_seconds if self.spec else DEFAULT_COOLDOWN


def size_of(annotations: Mapping[str, str]) -> int:
    """As the API server counts it."""
    return sum(len(key.encode()) + len(value.encode()) for key, value in annotations.items())
