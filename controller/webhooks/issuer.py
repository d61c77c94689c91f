"""Keeps the certificate Secret current, serves from it, and copies its `ca.crt` into each `caBundle`.

Every replica does this, since it must work before there is a ring. They cannot fight: all aim at the same
state, and each write names the version that it read.
"""

import asyncio
import time
from base64 import b64decode, b64encode
from collections.abc import Awaitable, Sequence
from datetime import datetime
from typing import Any

import anyio

from quiesce.controller.api.client import Client
from quiesce.controller.cache.cache import Cache
from quiesce.controller.errors import Conflict, QuiesceError
from quiesce.controller.kinds.builtin import Secret
from quiesce.controller.kinds.kind import Kind, kind_of
from quiesce.controller.kinds.objects import Object
from quiesce.controller.logs import log
from quiesce.controller.webhooks.counting import counted
from quiesce.controller.webhooks.hooks import LIFETIME, Hooks
from quiesce.controller.webhooks.manifests import distrusting, trust
from quiesce.controller.webhooks.names import INJECT_ANNOTATION, Names
from quiesce.controller.webhooks.rotation import rotate
from quiesce.controller.webhooks.tls import ServingCertificate
from quiesce.controller.webhooks.whoami import SELF_REVIEW, review
from quiesce.controller.writes.counter import WriteCounter
from quiesce.queues import Backoff

MANAGED_BY = {"app.kubernetes.io/managed-by": "quiesce"}
RETRY = Backoff(base=0.05, cap=30.0)
MAX_SKEW = 60.0
LONGEST_SLEEP = 3600.0
"""Certificates go by the wall clock, which may jump."""


class Issuer:
    def __init__(
        self,
        client: Client,
        webhooks: Sequence[Hooks[Any]],
        names: Names,
        certificate: ServingCertificate,
        lifetime: float = 0,
    ) -> None:
        self.bundle = b""
        self.problem = ""
        """Why the last pass failed, if it did."""
        self._client = client
        self._names = names
        self._certificate = certificate
        self._lifetime = lifetime or LIFETIME.parse(LIFETIME.default)
        self._targets = list(dict.fromkeys(each for hooks in webhooks for each in hooks.trusting(names)))
        self._counter = WriteCounter("webhook-certificates", client.registry)
        self._changed = asyncio.Event()
        self._left_alone: set[str] = set()

    async def run(self, cache: Cache, tried: anyio.Event) -> None:
        """Make a pass whenever something changes or falls due. `tried` is set after the first."""
        for kind, name in [(Secret, self._names.secret), *self._targets]:
            informer = cache.informer(kind.named(name, self._names.namespace if kind is Secret else ""))
            informer.pinned = True
            informer.store.observers.append(lambda *_: self._changed.set())
            informer.on_state.append(self._changed.set)  # a deletion before the first list is no event
        failures = 0
        while True:
            self._changed.clear()
            try:
                wait = min(await self.converge() - time.time(), LONGEST_SLEEP)
                self.problem, failures = "", 0
            except QuiesceError as error:
                if not isinstance(error, Conflict) and str(error) != self.problem:
                    self.problem = str(error)
                    log.warning("cannot keep the webhook certificate current; retrying", error=self.problem)
                wait, failures = RETRY.delay(failures), failures + 1
            tried.set()
            with anyio.move_on_after(wait):
                await self._changed.wait()

    async def converge(self) -> float:
        """Make one pass, and return the time at which the next is due."""
        # Targets before the Secret: a replica that read an older Secret then also holds older targets, so
        # its write conflicts and cannot undo a newer bundle.
        targets, errors = await self._read_targets()
        secret = await self._client.get(Secret, self._names.secret, self._names.namespace)
        encoded = secret.get("data", {}) if secret else {}
        data = {name: b64decode(value) for name, value in encoded.items()}
        due = float("inf")
        if not secret or not data.get("tls.crt") or MANAGED_BY.items() <= secret.labels.items():
            listed = data.get("ca.crt", b"")
            trusted = not errors and not any(distrusting(each, self._names, listed) for each in targets)
            wanted, due = await self._rotated(data, trusted)
            if wanted != data:
                await self._store(secret, data, wanted)
            data = wanted
        self._certificate.load(data["tls.crt"], data.get("tls.key", b""))
        self.bundle = data.get("ca.crt", b"")
        for target in targets:
            if self.bundle and distrusting(target, self._names, self.bundle):
                trust(target, self._names, self.bundle)
                try:
                    await self._inject(target)
                except QuiesceError as error:
                    errors.append(error)
        if errors:
            raise errors[0]
        return due

    async def _rotated(self, data: dict[str, bytes], trusted: bool) -> tuple[dict[str, bytes], float]:
        """What `rotate` makes of the Secret's data. Before any change, our clock is checked."""
        kept = {name: value for name, value in data.items() if not name.startswith("next.")}

        def plan(skew: float) -> tuple[dict[str, bytes], float]:
            wanted, due = rotate(data, self._names.hosts, time.time() + skew, self._lifetime, trusted)
            return kept | wanted, due - skew

        wanted, due = plan(0)
        if wanted != data and abs(skew := await self._skew()) > MAX_SKEW:
            return plan(skew)
        return wanted, due

    async def _skew(self) -> float:
        """How far the API server's clock is ahead of ours. It verifies the certificate, so its time counts."""
        answer = await review(self._client, SELF_REVIEW)  # it bears the server's time
        there = datetime.fromisoformat(answer.metadata["creationTimestamp"])
        return there.timestamp() - time.time()

    async def _read_targets(self) -> tuple[list[Object], list[QuiesceError]]:
        targets, errors = [], []
        for kind, name in self._targets:
            try:
                target = await self._client.get(kind, name)
            except QuiesceError as error:
                errors.append(error)  # one that we may not read stops no other
                continue
            if not target or not self._names.client_configs(target):
                continue
            if INJECT_ANNOTATION not in target.annotations:
                targets.append(target)
            elif target.uid not in self._left_alone:
                self._left_alone.add(target.uid)
                log.warning(
                    "leaving a caBundle to cert-manager, so our own certificate may not be trusted",
                    kind=kind.kind,
                    name=name,
                    cure=f"remove its annotation {INJECT_ANNOTATION}, or pass --webhook-cert-dir",
                )
        return targets, errors

    async def _store(self, secret: Object | None, data: dict[str, bytes], wanted: dict[str, bytes]) -> None:
        encoded = {name: b64encode(value).decode() for name, value in wanted.items()}
        metadata: dict[str, Any] = {"labels": MANAGED_BY}
        if secret:
            metadata["resourceVersion"] = secret.resource_version
            patch = {"metadata": metadata, "data": dict.fromkeys(data) | encoded}
            await self._counted(Secret, self._client.patch(secret, patch))
        else:
            place = self._names.secret, self._names.namespace
            new = Secret.new(*place, metadata=metadata, type="kubernetes.io/tls", data=encoded)
            await self._counted(Secret, self._client.create(new))

    async def _inject(self, target: Object) -> None:
        patch: dict[str, Any] = {"metadata": {"resourceVersion": target.resource_version}}
        if "webhooks" in target:
            patch["webhooks"] = target["webhooks"]
        else:
            patch["spec"] = {"conversion": target["spec"]["conversion"]}
        await self._counted(kind_of(target), self._client.patch(target, patch))

    async def _counted(self, kind: Kind[Any], write: Awaitable[Object]) -> None:
        written = await counted(self._counter, kind, write)
        log.info("updated the webhook certificate", kind=kind.kind, key=written.key)
