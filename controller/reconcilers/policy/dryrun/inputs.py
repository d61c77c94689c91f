"""Reads a dry run's files."""

import json
import os
import stat
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec

from quiesce.controller import ManifestError, Model, Object, ObjectMeta, group_of, parse_yaml, read_manifests
from quiesce.controller.reconcilers.policy import decoding
from quiesce.controller.reconcilers.policy.dryrun import DryrunError, mappings
from quiesce.controller.reconcilers.policy.dryrun.lines import line_of
from quiesce.controller.reconcilers.policy.dryrun.offline import OfflineCluster
from quiesce.controller.reconcilers.policy.model import GROUP, Spec

_UNUSED_METADATA = ("managedFields", "selfLink", "deletionGracePeriodSeconds")


class _Policy(Model):
    api_version: str
    kind: str
    spec: Spec
    metadata: ObjectMeta = msgspec.field(default_factory=ObjectMeta)
    status: Any = None


def read_policies(path: str) -> list[tuple[Object, Spec]]:
    """Every ConfigurationPolicy in the file, alone or inside a Policy."""
    try:
        documents = read_manifests(path)
        found = [_decode(path, *each) for document in documents for each in _configuration_policies(document)]
        if not found:
            kinds = ", ".join(sorted({document["kind"] for document in documents})) or "nothing"
            raise ManifestError(
                path, None, f"expected a ConfigurationPolicy, or a Policy with one; found {kinds}"
            )
    except ManifestError as error:
        raise DryrunError("unable to read input policy", error) from None
    return found


def _configuration_policies(document: dict[str, Any]) -> Iterator[tuple[dict[str, Any], str]]:
    """Each with the namespace that it has unless it names one."""
    if group_of(document["apiVersion"]) != GROUP:
        return
    if document["kind"] == "ConfigurationPolicy":
        yield document, "default"
    elif document["kind"] == "Policy":
        parent = Object(document)
        templates = parent.at("spec", "policy-templates")
        for template in templates if isinstance(templates, list) else ():
            if (
                isinstance(template, dict)
                and Object(template).at("objectDefinition", "kind") == "ConfigurationPolicy"
            ):
                yield template["objectDefinition"], parent.namespace or "default"


def _decode(path: str, document: dict[str, Any], namespace: str) -> tuple[Object, Spec]:
    def unknown(field: decoding.Field) -> None:
        if not (field[0] == "metadata" and field[-1] in _UNUSED_METADATA):
            spelt = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in field)[1:]
            raise ManifestError(path, line_of(path, document, field), f"unknown field {json.dumps(spelt)}")

    try:
        policy = decoding.decode(document, _Policy, unknown)
    except msgspec.ValidationError as error:
        place = str(error).partition(" - at `$")[2].rstrip("`").replace("[", ".").replace("]", "")
        field = tuple(int(step) if step.isdigit() else step for step in place.split(".") if step)
        raise ManifestError(path, line_of(path, document, field), str(error).replace("`$.", "`")) from None
    policy.spec.remediation_action = "inform"
    metadata = {"namespace": namespace} | msgspec.to_builtins(policy.metadata)
    return Object(document, metadata=metadata), policy.spec


def read_documents(path: str, stage: str) -> list[Any]:
    """The documents of a file that does not hold Kubernetes objects."""
    try:
        return parse_yaml(Path(path).read_bytes(), path)
    except OSError as error:
        raise DryrunError(stage, f"{path}: {error.strerror}") from None
    except ManifestError as error:
        raise DryrunError(stage, error) from None


def read_cluster(paths: Sequence[str], mappings_file: str | None) -> OfflineCluster:
    resources = mappings.BUILT_IN
    if mappings_file:
        stage = "unable to read the mappings file"
        try:
            resources = [
                each
                for items in read_documents(mappings_file, stage)
                for each in mappings.from_mappings(items)
            ]
        except msgspec.ValidationError as error:
            raise DryrunError(stage, f"{mappings_file}: {error}") from None
    cluster = OfflineCluster(resources)
    try:
        for path in _files(paths):
            for manifest in read_manifests(path):
                try:
                    cluster.add(manifest)
                except ValueError as error:
                    raise DryrunError("unable to apply input resources", f"{path}: {error}") from None
    except (ManifestError, OSError) as error:
        raise DryrunError("unable to read input resources", error) from None
    return cluster


def _files(paths: Sequence[str]) -> Iterator[str]:
    for path in paths:
        if Path(path).is_dir():
            yield from (
                str(file) for file in sorted(Path(path).iterdir()) if file.is_file() and file.name[0] != "."
            )
        else:
            yield path
    if "-" not in paths and _is_piped():
        yield "-"


def _is_piped() -> bool:
    try:
        return not stat.S_ISCHR(os.fstat(sys.stdin.fileno()).st_mode)
    except (AttributeError, OSError, ValueError):  # There is no standard input.
        return False
