"""Puts the listener, the handlers and the certificate together within a manager."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import anyio
from anyio.abc import TaskGroup, TaskStatus

from quiesce.controller.logs import log
from quiesce.controller.runtime.health import Check
from quiesce.controller.webhooks.admission import Admission
from quiesce.controller.webhooks.conversion import Converter
from quiesce.controller.webhooks.hooks import LIFETIME, Webhooks, webhooks_among
from quiesce.controller.webhooks.names import CONVERT_PATH, Names
from quiesce.controller.webhooks.server import MAX_ADMISSION, MAX_CONVERSION, Endpoint, Router
from quiesce.controller.webhooks.tls import ServingCertificate

if TYPE_CHECKING:
    from quiesce.controller.runtime.manager import Manager


async def serve(components: Sequence[Webhooks[Any]], manager: "Manager", status: TaskStatus[None]) -> None:
    webhooks, options = webhooks_among(components), manager.options
    if options.webhook_bind_address == "0":
        status.started()
        return
    certificate = ServingCertificate(manager.registry)
    if options.webhook_cert_dir:
        certificate.load_folder(Path(options.webhook_cert_dir))
    endpoints = _endpoints(webhooks, manager)
    router = Router(endpoints)
    manager.farewells.append(router.retire)
    async with (
        router.serving(options.webhook_bind_address, certificate.listener_context) as address,
        anyio.create_task_group() as tasks,
    ):
        if options.webhook_cert_dir:
            tasks.start_soon(certificate.follow_folder, Path(options.webhook_cert_dir))
            manager.checks.append(lambda: [Check("webhooks")])
        else:
            await _start_issuer(webhooks, certificate, manager, tasks)
        manager.addresses["webhooks"] = address
        log.info("serving webhooks", address=address, paths=",".join(endpoints))
        status.started()
        await _warm_caches(webhooks, manager)
        await anyio.sleep_forever()


def _endpoints(webhooks: Sequence[Webhooks[Any]], manager: "Manager") -> dict[str, Endpoint]:
    routes = [
        (hooks.path(phase), Admission(hooks, phase, manager).answer, MAX_ADMISSION)
        for hooks in webhooks
        for phase in hooks.handlers
    ]
    if converting := [hooks for hooks in webhooks if hooks.conversions]:
        routes.append((CONVERT_PATH, Converter(converting, manager.registry).answer, MAX_CONVERSION))
    return {path: Endpoint(path, answer, limit, manager.registry) for path, answer, limit in routes}


async def _start_issuer(
    webhooks: Sequence[Webhooks[Any]], certificate: ServingCertificate, manager: "Manager", tasks: TaskGroup
) -> None:
    """Wait for one attempt only: without a certificate the replica is unready, but its controllers run."""
    from quiesce.controller.webhooks.issuer import Issuer  # and so cryptography, which is large

    names = Names.of(manager.options, manager.client.namespace)
    issuer = Issuer(manager.client, webhooks, names, certificate, manager.flags[LIFETIME])

    def check() -> list[Check]:
        problem = "" if certificate.loaded else f"no certificate: {issuer.problem or 'it is being issued'}"
        return [Check("webhooks", problem)]

    manager.checks.append(check)
    tried = anyio.Event()
    tasks.start_soon(issuer.run, manager.cache, tried)
    await tried.wait()


async def _warm_caches(webhooks: Sequence[Webhooks[Any]], manager: "Manager") -> None:
    # Controllers share these caches, and would list again one that is older than the Lease watch.
    members = manager.ring.membership.informer
    while not members.readable:
        await members.changed()
    for hooks in webhooks:
        for kind in hooks.reads:
            manager.cache.informer(kind).pinned = True
