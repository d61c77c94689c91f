"""A replica that watches more clusters than its limit of open files allows. They are all the local one."""

import sys
from base64 import b64encode

import pytest

from quiesce.controller import Secret
from quiesce.controller.testing import eventually

CLUSTERS = 150
FLEET = """
from base64 import b64decode
from quiesce.controller import *

fleet = Controller("fleet", Secret)

@fleet.reconcile
async def reconcile(secret, ctx):
    if secret.name == "local":
        await ctx.list(ServiceAccount, secret.namespace)  # a new watch, and so a new connection
        ctx.log.info("read the local server")
        return
    remote = await ctx.remote(b64decode(secret["data"]["kubeconfig"]))
    await remote.list(Node)
    await remote.list(Kind("v1", "PersistentVolume"))
    ctx.log.info("read a cluster", cluster=secret.name)
"""


@pytest.fixture
async def limited(cluster, tmp_path, monkeypatch):
    """Starts the replica after `ulimit FLAGS`."""
    (tmp_path / "fleet.py").write_text(FLEET)
    kubeconfig = cluster.control_plane.kubeconfig.read_bytes()
    await cluster.create_all(
        Secret.new(f"c{n}", cluster.namespace, data={"kubeconfig": b64encode(kubeconfig + b" " * n).decode()})
        for n in range(CLUSTERS)
    )

    def start(flags):
        (python := tmp_path / "python").write_text(
            f'#!/bin/sh\nulimit {flags}\nexec "{sys.executable}" "$@"\n'
        )
        python.chmod(0o755)
        with monkeypatch.context() as patched:
            patched.setattr(sys, "executable", str(python))
            return cluster.spawn(tmp_path / "fleet.py", "-n", cluster.namespace)

    return start


async def test_a_low_soft_limit_is_raised(limited):
    replica = limited("-S -n 256")
    await eventually(lambda: len({each["cluster"] for each in replica.logs("read a cluster")}) == CLUSTERS)
    assert await replica.ready()


async def test_at_the_hard_limit_probes_leases_and_the_local_server_still_work(cluster, limited):
    replica = limited("-n 256")

    async def short():
        status, page = await replica.page("/readyz")
        assert "[-] open files: near the limit of 256" in page
        assert "[+] lease: ok" in page
        return status == 503

    await eventually(short)
    await cluster.client.create(Secret.new("local", cluster.namespace))
    await eventually(lambda: replica.logs("read the local server"))
    assert (await replica.page("/healthz"))[0] == 200
    assert await short()
    assert len(replica.logs("open files are running out")) == 1
    assert not (await replica.metrics()).total("quiesce_handoffs_total", direction="lost")
    assert replica.stop() == 0
