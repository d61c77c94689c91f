"""Runs audits for the tests: in this process, or as the command."""

import json
import secrets
import subprocess
import sys
from contextlib import asynccontextmanager
from pathlib import Path
from urllib.parse import urlencode

import anyio

from quiesce.controller import Client, Kind, kind_of
from quiesce.controller.api.client import MERGE
from quiesce.controller.audit.auditor import Auditor, Coverage
from quiesce.controller.audit.detector import Detector
from quiesce.controller.testing import eventually

COMMAND = [sys.executable, "-m", "quiesce.controller.cli", "audit"]

Widget = Kind("audit.example.com/v1", "Widget")


def crd(kind):
    ports = {
        "type": "array",
        "x-kubernetes-list-type": "map",
        "x-kubernetes-list-map-keys": ["name"],
        "items": {
            "type": "object",
            "required": ["name"],
            "properties": {"name": {"type": "string"}, "state": {"type": "string"}},
        },
    }
    anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    schema = {
        "type": "object",
        "properties": {"spec": anything | {"properties": {"ports": ports}}, "status": anything},
    }
    version = {"name": "v1", "served": True, "storage": True, "subresources": {"status": {}}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{kind.plural}.{kind.group}"},
        "spec": {
            "group": kind.group,
            "scope": "Namespaced",
            "names": {"plural": kind.plural, "kind": kind.kind},
            "versions": [version | {"schema": {"openAPIV3Schema": schema}}],
        },
    }


def deployment(name, namespace, replicas=1, image="web:1"):
    template = {
        "metadata": {"labels": {"app": name}},
        "spec": {"containers": [{"name": "web", "image": image}]},
    }
    spec = {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template}
    return Kind("apps/v1", "Deployment").new(name, namespace, spec=spec)


async def patch(cluster, manager, obj, body, subresource=""):
    query = urlencode({"fieldManager": manager})
    await cluster.client.call(
        "PATCH",
        kind_of(obj),
        obj.namespace,
        obj.name,
        body,
        query=query,
        content_type=MERGE,
        subresource=subresource,
    )


def brief(report):
    return {(each.type, each.name, each.path, each.managers) for each in report.findings}


@asynccontextmanager
async def auditing(cluster, *resources, namespaces=None, kubeconfig=None, steady=30, stuck_after=300):
    """An auditor that has begun, by default on the test's namespace."""
    coverage = Coverage(
        resources, [cluster.namespace] if namespaces is None else namespaces, namespaces == []
    )
    async with Client.connect(kubeconfig or cluster.control_plane.kubeconfig_for()) as client:
        auditor = Auditor(client, coverage, Detector(steady, stuck_after))
        async with auditor.watching():
            await auditor.begin()
            yield auditor


async def seen(auditor, changes):
    """The report, once that many changes have arrived."""
    await eventually(lambda: auditor.report().changes >= changes)
    return auditor.report()


async def run(cluster, *arguments, kubeconfig=None):
    kubeconfig = kubeconfig or cluster.control_plane.kubeconfig_for(namespace=cluster.namespace)
    done = await anyio.run_process([*COMMAND, f"--kubeconfig={kubeconfig}", *arguments], check=False)
    return done.returncode, done.stdout.decode(), done.stderr.decode()


class Running:
    """The command, from when it says that it is watching."""

    def __init__(self, process, folder):
        self.process, self._folder = process, folder

    @classmethod
    @asynccontextmanager
    async def start(cls, cluster, *arguments, **options):
        folder = Path(cluster.control_plane.folder, secrets.token_hex(4))
        folder.mkdir()
        command = [*COMMAND, f"--kubeconfig={cluster.control_plane.kubeconfig_for()}", *arguments]
        with (folder / "out").open("wb") as out, (folder / "err").open("wb") as err:
            process = subprocess.Popen(
                command, **{"stdin": subprocess.DEVNULL, "stdout": out, "stderr": err} | options
            )
        running = cls(process, folder)
        try:
            await eventually(lambda: "Watching" in running.stderr or process.poll() is not None)
            assert process.poll() is None, running.stderr
            yield running
        finally:
            process.kill()
            process.wait()

    @property
    def stderr(self):
        return (self._folder / "err").read_text()

    @property
    def report(self):
        return json.loads((self._folder / "out").read_text())

    async def stop(self):
        self.process.terminate()
        return await anyio.to_thread.run_sync(self.process.wait, 60)
