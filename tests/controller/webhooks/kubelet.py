"""Pods whose processes are real, and whose status is written here. Their addresses are never dialled."""

from itertools import count

from quiesce.controller import Kind, Node, Pod
from quiesce.controller.testing import eventually

ENDPOINT_CONTROLLERS = ["endpointslice-controller", "endpoints-controller"]
EndpointSlice = Kind("discovery.k8s.io/v1", "EndpointSlice")
Endpoints = Kind("v1", "Endpoints")


class Kubelet:
    def __init__(self, cluster, template):
        self.cluster = cluster
        self.template = template
        self._addresses = count(1)

    async def create(self, name):
        """A Pod that has an address, and is still Pending."""
        client = self.cluster.client
        await client.apply(Node.new("node"))
        spec = self.template["spec"] | {"nodeName": "node"}
        await client.create(
            Pod.new(name, self.cluster.namespace, metadata=self.template["metadata"], spec=spec)
        )
        address = f"192.0.2.{next(self._addresses)}"
        await self._status(name, phase="Pending", podIP=address, podIPs=[{"ip": address}])

    async def report(self, name, running=True, ready=False):
        container = self.template["spec"]["containers"][0]
        state = {"running": {}} if running else {"waiting": {"reason": "CrashLoopBackOff"}}
        status = {"name": container["name"], "image": container["image"], "state": state, "ready": ready}
        conditions = [{"type": "Ready", "status": str(ready)}]
        await self._status(name, phase="Running", containerStatuses=[status], conditions=conditions)

    async def start(self, name, *arguments, **env):
        """Run `quiesce run` in a Pod that was created, with a token that is bound to it."""
        cluster = self.cluster
        token = await cluster.kubectl(
            *("create", "token", self.template["spec"]["serviceAccountName"], "-n", cluster.namespace),
            *("--bound-object-kind=Pod", f"--bound-object-name={name}"),
        )
        kubeconfig = cluster.control_plane.kubeconfig_for(
            {"token": token.stdout.strip()}, namespace=cluster.namespace
        )
        await self.report(name)
        return cluster.spawn(*arguments, kubeconfig=kubeconfig, env={"QUIESCE_OPERATOR_NAME": "", **env})

    async def run(self, name, *arguments, **env):
        await self.create(name)
        return await self.start(name, *arguments, **env)

    async def reaches(self, service, *pods):
        """Wait until a Service leads to just these Pods, by its EndpointSlices and by its Endpoints."""
        client, home = self.cluster.client, self.cluster.namespace

        async def check():
            slices = await client.list(EndpointSlice, home, labels={"kubernetes.io/service-name": service})
            listed = [each for one in slices for each in one.get("endpoints") or ()]
            assert {each["targetRef"]["name"] for each in listed if each["conditions"]["ready"]} == set(pods)
            subsets = (await client.get(Endpoints, service, home) or {}).get("subsets", ())
            assert {each["targetRef"]["name"] for one in subsets for each in one.get("addresses", ())} == set(
                pods
            )
            return slices

        await eventually(check)

    async def _status(self, name, **status):
        pod = Pod.new(name, self.cluster.namespace)
        await self.cluster.client.patch(pod, {"status": status}, subresource="status")


def template(account, label):
    """As the docs ask for."""
    container = {"name": "main", "image": "none", "ports": [{"containerPort": 9443}]}
    return {
        "metadata": {"labels": {"quiesce.dev/webhooks": label}},
        "spec": {"serviceAccountName": account, "containers": [container]},
    }
