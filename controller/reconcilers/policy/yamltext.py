"""The YAML that a template is rendered over, and the YAML that it gives."""

import re
from typing import Any

import yaml

from quiesce.controller import ManifestError, parse_yaml, to_yaml


class _Indented(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)

    def analyze_scalar(self, scalar: str) -> Any:
        # PyYAML would double-quote these, and so escape the quotes inside a template's actions.
        analysis = super().analyze_scalar(scalar)
        if "\t" in scalar or "{{" in scalar:
            bare = super().analyze_scalar(re.sub(r"\t| (?=\n|\Z)", "x", scalar))
            analysis.allow_block, analysis.allow_single_quoted = bare.allow_block, bare.allow_single_quoted
        return analysis


def to_template_yaml(value: Any) -> str:
    """Unlike in kubectl's style, dashes are indented, and no line is folded."""
    written = to_yaml(value, dumper=_Indented, width=float("inf"))
    return written.removesuffix("...\n") if written.endswith("\n...\n") else written


def only_document(source: str) -> Any:
    """Parse a definition or a list of object templates. Raises `ManifestError`."""
    documents = parse_yaml(source, "yaml")
    if len(documents) > 1:
        if not all(isinstance(document, list) for document in documents):
            raise ManifestError("yaml", None, "expected one document, found several")
        # To ignore what follows a `---` would drop object templates, and prune their objects.
        return [item for document in documents for item in document]
    return documents[0] if documents else None
