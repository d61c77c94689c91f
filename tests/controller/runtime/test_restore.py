"""etcd is restored from a backup, so that versions go back."""

import asyncio
from pathlib import Path

import anyio
import pytest

from quiesce.controller import ConfigMap, Unreachable
from quiesce.controller.cache.informer import Informer
from quiesce.controller.testing import ControlPlane, eventually
from tests.controller.coordination.test_replicas import balanced, converged
from tests.controller.support import config_map

WITNESS = Path(__file__).parents[1] / "coordination" / "witness.py"


@pytest.fixture(scope="module")
def control_plane():
    with ControlPlane() as plane:
        yield plane


async def restore(cluster, backup):
    await asyncio.to_thread(cluster.control_plane.restore, backup)

    async def answers():
        try:
            return await cluster.client.version()
        except Unreachable:
            return None

    await eventually(answers)


@pytest.mark.parametrize("lease", ["4s", "60s"], ids=["after a lapse", "with no lapse"])
async def test_replicas_converge_on_what_was_restored_and_on_later_changes(cluster, tmp_path, lease):
    keys = [f"key-{number}" for number in range(20)]
    for key in keys:
        await config_map(cluster, key, wanted="before")
    arguments = WITNESS, "-n", cluster.namespace, "--lease-duration", lease
    replicas = [cluster.spawn(*arguments, env={"WITNESS_FOLDER": str(tmp_path)}) for _ in range(2)]
    await balanced(*replicas)
    await converged(cluster, *replicas)
    backup = cluster.control_plane.back_up()
    for turn in range(10):
        for key in [*keys, "lost"]:
            await config_map(cluster, key, wanted=f"lost-{turn}")
    await converged(cluster, *replicas)
    await restore(cluster, backup)
    for key in keys:
        await config_map(cluster, key, wanted="after")
    await balanced(*replicas)
    await converged(cluster, *replicas)
    assert all(
        each.logs("the API server's versions went back") or each.logs("stopping all") for each in replicas
    )
    assert not (tmp_path / "overlap").exists()


async def test_an_informer_with_no_lease_notices_too(cluster):
    await config_map(cluster, "kept", v="1")
    backup = cluster.control_plane.back_up()
    informer = Informer(cluster.client, ConfigMap, [cluster.namespace])
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(informer.run)
        for turn in range(200):
            await config_map(cluster, "lost", v=str(turn))
        await eventually(lambda: b'"199"' in informer.store.items.get(f"{cluster.namespace}/lost", b""))
        await restore(cluster, backup)
        await config_map(cluster, "new")
        await eventually(lambda: sorted(key.split("/")[1] for key in informer.store.items) == ["kept", "new"])
        tasks.cancel_scope.cancel()
