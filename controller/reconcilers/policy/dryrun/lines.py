"""Finds the line of a file that an error is about."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from quiesce.controller import Object
from quiesce.controller.reconcilers.policy.decoding import Field


def line_of(path: str, policy: dict[str, Any], field: Field) -> int | None:
    """Where a field of one of the file's policies is written. Only a failed run pays for this."""
    if not Path(path).is_file():
        return None  # A pipe cannot be read again, and a named one would never open.
    with suppress(OSError, yaml.YAMLError):
        nodes = list(yaml.compose_all(Path(path).read_bytes(), yaml.CSafeLoader))
        while nodes:
            node = nodes.pop()
            kind, name = (_descend(node, part)[1] for part in (("kind",), ("metadata", "name")))
            if (kind, name) == ("ConfigurationPolicy", Object(policy).at("metadata", "name")):
                return _descend(node, field)[0]
            nodes += _children(node).values()
    return None


def _children(node: yaml.Node) -> dict[str | int, yaml.Node]:
    if isinstance(node, yaml.MappingNode):
        return {str(key.value).lower(): value for key, value in node.value}
    return dict(enumerate(node.value)) if isinstance(node, yaml.SequenceNode) else {}


def _descend(node: yaml.Node, field: Field) -> tuple[int, Any]:
    """The line of the deepest part of `field` that exists, and the field's value if all of it does."""
    line = node.start_mark.line
    for step in field:
        child = _children(node).get(step.lower() if isinstance(step, str) else step)
        if child is None:
            return line + 1, None
        keys = [key for key, value in node.value if value is child] if isinstance(step, str) else []
        line, node = (keys[0] if keys else child).start_mark.line, child
    return line + 1, node.value
