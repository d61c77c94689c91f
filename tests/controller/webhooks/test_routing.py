"""Which Pods each Service reaches, as kube-controller-manager's endpoint controllers see it.

No webhook configuration is installed, so the API server calls no Service.
"""

import signal

import pytest
import yaml

from quiesce.controller import Lease, Pod
from quiesce.controller.testing import Cluster, ControlPlane, eventually
from tests.controller.cli.test_commands import quiesce
from tests.controller.coordination.test_released import released  # noqa: F401
from tests.controller.webhooks import gadgets
from tests.controller.webhooks.kubelet import ENDPOINT_CONTROLLERS, Kubelet, template

GADGETS = gadgets.__file__
ADMISSION, CONVERSION = "shop-webhook", "shop-conversion"
ARGUMENTS = [GADGETS, "--leader-election-id=shop", "--lease-duration=4s"]
BROKEN = """
from quiesce.controller import *

hooks = Webhooks(ConfigMap, reads=[Node])  # which its role does not grant

@hooks.validate
def validate(obj, review):
    pass
"""


@pytest.fixture(scope="module")
def plane():
    with ControlPlane(ENDPOINT_CONTROLLERS) as plane:
        yield plane


@pytest.fixture
async def kubelet(plane):
    async with Cluster.on(plane) as cluster:
        yield Kubelet(cluster, template("quiesce", "shop"))
        for replica in cluster.replicas:
            print(f"--- replica {replica.pid}\n{replica.output[-3000:]}")


async def install(cluster, command, **options):
    place = ["--leader-election-id=shop", f"--leader-election-namespace={cluster.namespace}"]
    for manifest in yaml.safe_load_all(quiesce(command, GADGETS, *place, check=True, **options).stdout):
        if "webhooks" not in manifest:
            await cluster.client.apply(manifest)


async def both_reach(kubelet, *pods):
    for service in (ADMISSION, CONVERSION):
        await kubelet.reaches(service, *pods)


async def says(replica, text):
    async def check():
        status, page = await replica.page("/readyz")
        assert text in page
        return status

    return await eventually(check)


async def renewals(cluster, number):
    """Wait for so many more renewals of a Lease."""
    mark, user = cluster.audit.mark(), f"system:serviceaccount:{cluster.namespace}:quiesce"
    await eventually(lambda: len(cluster.audit.writes(mark, user=user, leases=True)) >= number)
    return [write for write in cluster.audit.writes(mark, user=user) if not write.dry_run]


async def test_without_its_crd_each_pod_is_reached_just_while_it_can_answer(kubelet):
    cluster = kubelet.cluster
    await install(cluster, "rbac")
    await install(cluster, "webhooks")
    await kubelet.create("pending")
    kubelet.template["spec"]["containers"][0]["ports"] = []
    await kubelet.create("without-webhooks")
    await kubelet.report("without-webhooks", ready=True)
    a, b = [await kubelet.run(name, *ARGUMENTS) for name in "ab"]
    for replica in (a, b):
        assert await says(replica, "does not serve Gadget") == 503
    await both_reach(kubelet, "a", "b")
    assert await renewals(cluster, 40) == []

    b.signal(signal.SIGSTOP)
    await both_reach(kubelet, "a")
    b.signal(signal.SIGCONT)
    await both_reach(kubelet, "a", "b")

    b.kill()
    await kubelet.report("b", running=False)
    await both_reach(kubelet, "a")
    b = await kubelet.start("b", *ARGUMENTS)
    await both_reach(kubelet, "a", "b")

    await cluster.client.delete(Pod.new("a", cluster.namespace))
    await both_reach(kubelet, "b")
    assert await cluster.client.get(Pod, "a", cluster.namespace)
    assert [a.stop(), b.stop()] == [0, 0]
    await both_reach(kubelet)


async def test_an_outage_unlabels_nobody_and_a_crash_does_not_wait_for_the_lease(kubelet):
    cluster = kubelet.cluster
    await install(cluster, "rbac")
    await install(cluster, "webhooks")
    a, b = await kubelet.run("a", *ARGUMENTS), await kubelet.run("b", *ARGUMENTS, "--lease-duration=1h")
    await kubelet.run("c", *ARGUMENTS)
    await both_reach(kubelet, "a", "b", "c")

    async def joined():
        return len(await cluster.client.list(Lease, cluster.namespace)) == 4

    await eventually(joined)
    mark, server = cluster.audit.mark(), cluster.control_plane.processes["kube-apiserver"]
    server.signal(signal.SIGSTOP)
    try:
        await says(a, "[-] lease")
    finally:
        server.signal(signal.SIGCONT)
    await renewals(cluster, 40)
    assert [write for write in cluster.audit.writes(mark) if write.resource == "pods/status"] == []

    b.kill()
    await kubelet.report("b", running=False)
    await both_reach(kubelet, "a", "c")


async def test_a_broken_version_gets_no_review_and_stays_unready_so_its_rollout_stops(kubelet, tmp_path):
    await install(kubelet.cluster, "rbac")
    await install(kubelet.cluster, "webhooks")
    await kubelet.run("old", *ARGUMENTS)
    await kubelet.report("old", ready=True)
    (broken := tmp_path / "broken.py").write_text(BROKEN)
    new = await kubelet.run("new", broken, *ARGUMENTS[1:])
    assert await says(new, "nodes") == 503
    await eventually(lambda: new.logs("labelled a Pod"))
    await both_reach(kubelet, "old")

    await kubelet.report("old", running=False)  # nobody does better now, and some reviews need no Node
    await kubelet.reaches(ADMISSION, "new")
    await kubelet.reaches(CONVERSION)


async def test_an_upgrade_from_the_released_services_and_role_in_the_documented_order(kubelet, released):  # noqa: F811
    cluster, old = kubelet.cluster, {"PYTHONPATH": str(released)}
    await install(cluster, "rbac", env=old)
    await install(cluster, "webhooks", env=old)
    await cluster.install(gadgets.hooks)
    before, after = await kubelet.run("old", *ARGUMENTS, **old), await kubelet.run("new", *ARGUMENTS)
    for name, replica in (("old", before), ("new", after)):
        await kubelet.report(name, ready=await eventually(replica.ready))
    await both_reach(kubelet, "old", "new")
    await eventually(lambda: after.logs("cannot label this Pod"))
    assert await renewals(cluster, 10) == []
    assert await after.ready()

    await install(cluster, "rbac")
    await eventually(lambda: len(after.logs("labelled a Pod")) == 2)
    await install(cluster, "webhooks")
    await both_reach(kubelet, "old", "new")
    await cluster.client.delete(Pod.new("old", cluster.namespace))
    await both_reach(kubelet, "new")
