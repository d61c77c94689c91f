"""Builders and an offline runner that the policy tests share."""

import os
from pathlib import Path

import pytest
from typer.testing import CliRunner

from quiesce.controller import CustomResourceDefinition, Kind, Object
from quiesce.controller.cli.policy import app
from quiesce.controller.reconcilers.policy.decoding import decode
from quiesce.controller.reconcilers.policy.dryrun import command, mappings
from quiesce.controller.reconcilers.policy.dryrun.offline import OfflineCluster
from quiesce.controller.reconcilers.policy.model import API_VERSION, Spec
from quiesce.controller.reconcilers.policy.run import Options
from quiesce.controller.reconcilers.policy.templates.renderer import Renderer, open_workers

UPSTREAM = Path(os.environ.get("QUIESCE_CONFORMANCE", ""), "policy")
needs_upstream = pytest.mark.skipif(
    "QUIESCE_CONFORMANCE" not in os.environ, reason="QUIESCE_CONFORMANCE is unset"
)


def manifest(kind, name=None, namespace=None, *, api="v1", labels=None, annotations=None, **fields):
    metadata = {"name": name, "namespace": namespace, "labels": labels, "annotations": annotations}
    metadata = {key: value for key, value in metadata.items() if value is not None}
    return Object(apiVersion=api, kind=kind, metadata=metadata, **fields)


def config_map(name=None, namespace="default", **fields):
    return manifest("ConfigMap", name, namespace, **fields)


def template(definition, compliance="musthave", **fields):
    return {"complianceType": compliance, "objectDefinition": definition, **fields}


def policy(*templates, raw=None, name="test", namespace="default", annotations=None, **spec):
    body = {"object-templates": list(templates)} if raw is None else {"object-templates-raw": raw}
    return manifest(
        "ConfigurationPolicy", name, namespace, api=API_VERSION, annotations=annotations, spec=body | spec
    )


def offline(*objects):
    cluster = OfflineCluster([*mappings.BUILT_IN, *mappings.from_mappings(CUSTOM_KINDS)])
    for obj in objects:
        cluster.add(obj)
    return cluster


CLAIMS = "cluster.open-cluster-management.io"
CUSTOM_KINDS = [
    {"group": "example.com", "version": "v1", "kind": "Widget", "plural": "widgets", "scope": "namespace"},
    {
        "group": CLAIMS,
        "version": "v1alpha1",
        "kind": "ClusterClaim",
        "plural": "clusterclaims",
        "scope": "root",
    },
]


async def judge(document, *objects, denied_functions=frozenset(), **options):
    """The verdict of a dry run."""
    spec = decode(document["spec"], Spec)
    async with open_workers() as pool:
        renderer = Renderer(pool, denied_functions)
        return await command.evaluate(
            document, spec, offline(*objects), Options(lambda *_, **__: None, renderer, **options)
        )


async def message(document, *objects, **options):
    return (await judge(document, *objects, **options)).messages[-1]


def dryrun(*arguments, **options):
    return CliRunner().invoke(app, ["dryrun", *map(str, arguments)], catch_exceptions=False, **options)


async def install_widgets(cluster):
    """A CRD of the test's own that takes any field. Returns it, and its kind."""
    group, schema = (
        f"{cluster.namespace}.example.com",
        {"type": "object", "x-kubernetes-preserve-unknown-fields": True},
    )
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    spec = {
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": "Widget", "plural": "widgets"},
        "versions": [version],
    }
    crd = CustomResourceDefinition.new(f"widgets.{group}", spec=spec)
    await cluster.install(crd)
    return crd, Kind(f"{group}/v1", "Widget")
