"""Connects the local API server to webhooks, by the same manifests and certificate as in a real cluster.

Only the Services differ: each is an `ExternalName` for localhost, where a `Relay` does a Service's work.
"""

import secrets
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

import anyio

from quiesce.controller.api.client import Client
from quiesce.controller.errors import Conflict, NotFound, ServerError
from quiesce.controller.kinds.builtin import CustomResourceDefinition, Service
from quiesce.controller.kinds.kind import Kind
from quiesce.controller.kinds.objects import Object
from quiesce.controller.runtime.options import Options
from quiesce.controller.testing.relay import Relay
from quiesce.controller.testing.waiting import eventually
from quiesce.controller.webhooks import manifests
from quiesce.controller.webhooks.hooks import LIFETIME, Hooks
from quiesce.controller.webhooks.issuer import Issuer
from quiesce.controller.webhooks.names import Names
from quiesce.controller.webhooks.tls import ServingCertificate

_PROBE_LABEL = "quiesce.dev/probe"
_PROBED = Kind("v1", "LimitRange")  # valid when empty, and seldom reviewed


class Wiring:
    """The webhooks of one election id and namespace."""

    def __init__(self, client: Client, names: Names, backends: Callable[[], list[str]]) -> None:
        self._client = client
        self._names = names
        self.relay = Relay(backends)
        self._configurations: dict[str, tuple[Object, str]] = {}
        """By kind: each one that is installed, and the label value that its probe answers to."""
        self._crds: dict[str, Object] = {}

    async def connect(self, webhooks: Sequence[Hooks[Any]], options: Options) -> None:
        """Install the manifests, and wait until the API server goes by them."""
        bundle = await self._bundle(options)
        for service in manifests.services(webhooks, self._names):
            alias = {"type": "ExternalName", "externalName": "localhost"}
            await self._client.apply(Service.new(service.name, service.namespace, spec=alias))
        for hooks in webhooks:
            if hooks.conversions and await self._client.get(CustomResourceDefinition, hooks.crd_name):
                crd = CustomResourceDefinition.new(
                    hooks.crd_name, spec={"conversion": self._names.conversion()}
                )
                self._crds[crd.name] = crd
                await self._client.patch(crd, self._localized(crd, bundle))
        for configuration in manifests.configurations(webhooks, options, exempt_home=False):
            token = secrets.token_hex(4)
            configuration["webhooks"].append(self._probe_entry(token))
            self._configurations[configuration["kind"]] = configuration, token
            await self._client.apply(self._localized(configuration, bundle))
            await eventually(partial(self._probe, token, called=True))

    async def disconnect_admission(self) -> None:
        while self._configurations:
            _, (configuration, token) = self._configurations.popitem()
            await self._client.delete(configuration)
            await eventually(partial(self._probe, token, called=False))

    async def close(self) -> None:
        with anyio.CancelScope(shield=True), closing(self.relay):
            await self.disconnect_admission()
            for crd in self._crds.values():
                with suppress(NotFound):
                    await self._client.patch(crd, {"spec": {"conversion": None}})

    async def _bundle(self, options: Options) -> bytes:
        """Issued ahead of the replicas, so that no review meets a `caBundle` that is still empty."""
        if options.webhook_cert_dir:
            folder = Path(options.webhook_cert_dir)
            return manifests.read_bundle(folder / ("ca.crt" if (folder / "ca.crt").exists() else "tls.crt"))
        certificate = ServingCertificate(self._client.registry)
        issuer = Issuer(self._client, (), self._names, certificate, LIFETIME.value(options))
        try:
            await issuer.converge()
        except Conflict:  # a replica was quicker
            await issuer.converge()
        return issuer.bundle

    def _localized(self, manifest: Object, bundle: bytes) -> Object:
        manifests.trust(manifest, self._names, bundle)
        for config in self._names.client_configs(manifest):
            config["service"]["port"] = self.relay.port
        return manifest

    def _probe_entry(self, token: str) -> dict[str, Any]:
        """A webhook that fails whenever it is called, which shows that its configuration is in force."""
        rule = {
            "apiGroups": [""],
            "apiVersions": ["v1"],
            "resources": [_PROBED.plural],
            "operations": ["CREATE"],
        }
        return {
            "name": "probe.quiesce.dev",
            "clientConfig": self._names.client_config("/probe"),
            "rules": [rule],
            "objectSelector": {"matchLabels": {_PROBE_LABEL: token}},
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
        }

    async def _probe(self, token: str, called: bool) -> bool:
        probe = _PROBED.new("probe", "kube-public", metadata={"labels": {_PROBE_LABEL: token}})
        try:
            await self._client.call("POST", _PROBED, probe.namespace, None, probe, query="dryRun=All")
        except ServerError as error:
            return called and f'service "{self._names.service}" not found' not in str(error)
        return not called
