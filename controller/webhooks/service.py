"""Puts the listener, the handlers and the certificate together within a host.env."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import anyio
from anyio.abc import TaskGroup, TaskStatus

from quiesce.controller.logs import log
from quiesce.controller.runtime.health import Check
from quiesce.controller.runtime.runnable import Host
from quiesce.controller.webhooks.admission import Admission
from quiesce.controller.webhooks.conversion import Converter
from quiesce.controller.webhooks.hooks import LIFETIME, Hooks, webhooks_among
from quiesce.controller.webhooks.names import CONVERT_PATH, Names
from quiesce.controller.webhooks.server import MAX_ADMISSION, MAX_CONVERSION, Endpoint, Router
from quiesce.controller.webhooks.tls import ServingCertificate


async def serve(components: Sequence[Hooks[Any]], host: Host, status: TaskStatus[None]) -> None:
    webhooks, options = webhooks_among(components), host.env.options
    if options.webhook_bind_address == "0":
        status.started()
        return
    certificate = ServingCertificate(host.env.registry)
    if options.webhook_cert_dir:
        certificate.load_folder(Path(options.webhook_cert_dir))
    endpoints = _endpoints(webhooks, host)
    router = Router(endpoints)
    host.shutdown_hooks.append(router.retire)
    async with (
        router.serving(options.webhook_bind_address, certificate.listener_context) as address,
        anyio.create_task_group() as tasks,
    ):
        if options.webhook_cert_dir:
            tasks.start_soon(certificate.follow_folder, Path(options.webhook_cert_dir))
            host.health.checks.append(lambda: [Check("webhooks")])
        else:
            await _start_issuer(webhooks, certificate, host, tasks)
        host.addresses["webhooks"] = address
        log.info("serving webhooks", address=address, paths=",".join(endpoints))
        status.started()
        await _warm_caches(webhooks, host)
        await anyio.sleep_forever()


def _endpoints(webhooks: Sequence[Hooks[Any]], host: Host) -> dict[str, Endpoint]:
    routes = [
        (hooks.path(phase), Admission(hooks, phase, host.env).answer, MAX_ADMISSION)
        for hooks in webhooks
        for phase in hooks.handlers
    ]
    if converting := [hooks for hooks in webhooks if hooks.conversions]:
        routes.append((CONVERT_PATH, Converter(converting, host.env.registry).answer, MAX_CONVERSION))
    return {path: Endpoint(path, answer, limit, host.env.registry) for path, answer, limit in routes}


async def _start_issuer(
    webhooks: Sequence[Hooks[Any]], certificate: ServingCertificate, host: Host, tasks: TaskGroup
) -> None:
    """Wait for one attempt only: without a certificate the replica is unready, but its controllers run."""
    from quiesce.controller.webhooks.issuer import Issuer  # and so cryptography, which is large

    names = Names.of(host.env.options, host.env.client.namespace)
    issuer = Issuer(host.env.client, webhooks, names, certificate, host.env.flags[LIFETIME])

    def check() -> list[Check]:
        problem = "" if certificate.loaded else f"no certificate: {issuer.problem or 'it is being issued'}"
        return [Check("webhooks", problem)]

    host.health.checks.append(check)
    tried = anyio.Event()
    tasks.start_soon(issuer.run, host.env.cache, tried)
    await tried.wait()


async def _warm_caches(webhooks: Sequence[Hooks[Any]], host: Host) -> None:
    await host.caches_may_start.wait()
    for hooks in webhooks:
        for kind in hooks.reads:
            host.env.cache.informer(kind).pinned = True
