from types import SimpleNamespace

import anyio
import pytest

from quiesce.controller import Client, Unreachable
from quiesce.controller.cache import remote
from quiesce.controller.cache.remote import ServerVersion
from quiesce.controller.testing import eventually


@pytest.fixture
async def proxy(cluster):
    return await cluster.proxy()


async def test_one_lost_poll_is_no_fault_but_two_are(proxy, monkeypatch):
    monkeypatch.setattr(remote, "VERSION_POLL", 0.01)
    async with Client.connect(proxy.kubeconfig) as client, anyio.create_task_group() as tasks:
        version, errors = ServerVersion(client), []
        version.on_state.append(lambda: errors.append(version.error))
        tasks.start_soon(version.run)
        await eventually(lambda: version.readable)

        lost = proxy.disconnect("GET /version", times=2)  # The transport retries a pooled connection itself.
        await eventually(lambda: lost.hits == 2)
        reports = len(errors)
        await eventually(lambda: len(errors) > reports)
        assert not any(errors)

        proxy.disconnect("GET /version")
        await eventually(lambda: isinstance(version.error, Unreachable) and not version.readable)
        tasks.cancel_scope.cancel()


async def test_servers_that_were_met_together_are_not_polled_together(proxy, monkeypatch):
    waits = []

    async def sleep(seconds):
        waits.append(seconds)
        await anyio.Event().wait()

    async with Client.connect(proxy.kubeconfig) as client, anyio.create_task_group() as tasks:
        monkeypatch.setattr(remote, "anyio", SimpleNamespace(sleep=sleep))
        for _ in range(20):
            tasks.start_soon(ServerVersion(client).run)
        await eventually(lambda: len(waits) == 20)
        tasks.cancel_scope.cancel()
    assert max(waits) <= remote.VERSION_POLL
    assert max(waits) - min(waits) > remote.VERSION_POLL / 4
