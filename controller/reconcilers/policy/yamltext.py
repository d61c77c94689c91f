"""The YAML of a definition, or of a list of object templates."""

from typing import Any

from quiesce.controller import ManifestError, parse_yaml


def only_document(source: str) -> Any:
    """Parse a text that is no template. Raises `ManifestError`."""
    return joined(parse_yaml(source, "yaml"))


def joined(documents: list[Any]) -> Any:
    """Raises `ManifestError`."""
    if len(documents) > 1:
        if not all(isinstance(document, list) for document in documents):
            raise ManifestError("yaml", None, "expected one document, found several")
        # To ignore what follows a `---` would drop object templates, and prune their objects.
        return [item for document in documents for item in document]
    return documents[0] if documents else None
