"""The chart's Services, under kube-controller-manager's endpoint controllers. Nothing that is reviewed is written."""

import re

import pytest

from quiesce.controller import Pod, Service
from quiesce.controller.testing import eventually
from tests.charts.helm import container_of
from tests.controller.webhooks.kubelet import ENDPOINT_CONTROLLERS, Kubelet

VALUES = {"controllers": ["ipam"], "crds": {"install": "Never"}}


@pytest.fixture(scope="module", autouse=True)
def endpoint_controllers(plane):
    plane.start_controller_manager(ENDPOINT_CONTROLLERS)


async def installed(release):
    await release.install(**VALUES)
    deployment = await release.deployment()
    arguments = container_of(deployment)["args"][1:]
    unbound = [each for each in arguments if not re.fullmatch(r"--[a-z-]+-bind-address=:\d+", each)]
    return Kubelet(release.cluster, deployment["spec"]["template"]), unbound


async def test_a_pod_without_its_crds_is_unready_but_reached_until_it_terminates(release):
    kubelet, arguments = await installed(release)
    await kubelet.create("pending")
    replica = await kubelet.run("running", *arguments)
    for service in ("main-webhook", "main-conversion"):
        await kubelet.reaches(service, "running")
    assert not await replica.ready()
    await release.cluster.client.delete(Pod.new("running", release.namespace))
    for service in ("main-webhook", "main-conversion"):
        await kubelet.reaches(service)
    release.assert_nothing_forbidden()


async def test_an_upgrade_narrows_no_service_before_a_pod_has_its_label(release):
    kubelet, arguments = await installed(release)
    client, service = release.cluster.client, Service.new("main-webhook", release.namespace)
    as_released = {"selector": {"quiesce.dev/admission": None}, "publishNotReadyAddresses": None}
    await client.patch(service, {"spec": as_released})
    await kubelet.create("old")
    await kubelet.report("old", ready=True)

    assert "Upgrade once more" in await release.upgrade("--force-conflicts", **VALUES)
    await kubelet.reaches(service.name, "old")
    assert len((await client.get(Service, service.name, service.namespace))["spec"]["selector"]) == 1

    replica = await kubelet.run("new", *arguments)
    await eventually(lambda: {each["pod"] for each in replica.logs("labelled a Pod")} == {"old", "new"})
    assert "Upgrade once more" not in await release.upgrade("--force-conflicts", **VALUES)
    await kubelet.reaches(service.name, "old", "new")
