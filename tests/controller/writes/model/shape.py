"""What the model knows of a kind: a valid object, and the values that some of its fields may take."""

from dataclasses import dataclass, field

from quiesce.controller import Kind

SELECTED = {"scope": "in"}
"""The selector of the label-scoped informers."""
METADATA = {
    "metadata.labels": [None, {}, SELECTED],
    "metadata.labels.scope": ["in", "in", "out", ""],
    "metadata.labels.tier": ["a", "", None],
    "metadata.annotations": [None, {}],
    "metadata.annotations.note": ["a", "b", "", None],
}
FINALIZERS = ["example.com/a", "example.com/b"]


@dataclass(eq=False)
class Shape:
    kind: Kind
    base: dict
    """The fields that every intent has."""
    fields: dict
    """Values by path. A path may lead through a list of `base`."""
    status: dict = field(default_factory=dict)
    """Values by the name of a field of the status."""
    conditions: bool = False
    status_subresource: bool = True
    scale: bool = False
    namespaced: bool = True
    model: type | None = None
    """A typed view, which may lack some fields."""
    status_model: type | None = None

    def __post_init__(self):
        # Sorted, so that a map is set before the keys in it.
        self.fields = dict(sorted((METADATA | self.fields).items()))
