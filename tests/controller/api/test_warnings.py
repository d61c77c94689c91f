import json

from structlog.testing import capture_logs

from quiesce.controller import CustomResourceDefinition, Deployment, Kind, Namespace, Pod, Secret
from quiesce.controller.testing import eventually
from quiesce.metrics.client import WARNINGS
from tests.controller.api.standins import Server, b64, reply

GROUP = "warnings.example.com"
OldRelic = Kind(f"{GROUP}/v1beta1", "Relic")
_SERVED = {"served": True, "schema": {"openAPIV3Schema": {"type": "object"}}}
RELIC_CRD = CustomResourceDefinition.new(
    f"relics.{GROUP}",
    spec={
        "group": GROUP,
        "names": {"kind": "Relic", "plural": "relics"},
        "scope": "Namespaced",
        "versions": [
            {"name": "v1", "storage": True, **_SERVED},
            {"name": "v1beta1", "storage": False, "deprecated": True, **_SERVED},
        ],
    },
)
POD = {"containers": [{"name": "web", "image": "nginx"}]}


def warnings(logs):
    return [log["warning"] for log in logs if log["event"] == "the API server warns"]


async def test_each_is_logged_once_and_counted_every_time(cluster):
    client, labels = cluster.client, {"app": "web"}
    spec = {"replicaz": 2, "selector": {"matchLabels": labels}, "paws": 1}
    spec["template"] = {"metadata": {"labels": labels}, "spec": POD}
    with capture_logs() as logs:
        for name in ("a", "b"):
            await client.create(Deployment.new(name, cluster.namespace, spec=spec))
    assert warnings(logs) == ['unknown field "spec.replicaz"', 'unknown field "spec.paws"']
    assert logs[0]["request"] == f"POST /apis/apps/v1/namespaces/{cluster.namespace}/deployments"
    assert client.registry.total(WARNINGS) == 4


async def test_a_pod_security_violation_is_logged(cluster):
    labels = {"pod-security.kubernetes.io/warn": "restricted"}
    await cluster.client.patch(Namespace.new(cluster.namespace), {"metadata": {"labels": labels}})
    names = iter(range(1000))
    with capture_logs() as logs:

        async def warned():
            await cluster.client.apply(Pod.new(f"p{next(names)}", cluster.namespace, spec=POD))
            return warnings(logs)

        await eventually(warned)
    assert warnings(logs)[0].startswith('would violate PodSecurity "restricted:latest"')


async def test_a_watch_warns_of_a_deprecated_api_when_it_opens(cluster):
    await cluster.install(RELIC_CRD)
    client = cluster.client
    with capture_logs() as logs:
        resource, at_open = await client.discovery.resolve(OldRelic), []
        await client.watch(
            resource,
            OldRelic.scope,
            cluster.namespace,
            "0",
            lambda _: at_open.extend(warnings(logs)) or 0,
            lasts=1,
            idle=60,
        )
    assert "v1beta1 Relic is deprecated" in at_open[0] and client.registry.total(WARNINGS) == 1


def test_a_warning_quotes_no_value_that_was_sent(world):
    told = (
        'Warning: 110 cache "stale", 299 - "\\"hunter2\\" is weak, and so is '
        + b64("hunter3")
        + '", 299 - "two"'
    )
    secret = Secret.new("s", "n", data={"a": b64("hunter2")}, stringData={"b": "hunter3"})
    with Server([], answer=lambda _: reply({}, "200 OK", told)) as server, capture_logs() as logs:
        world.use({"server": server.url})
        world.ask_us(lambda client: client.transport.request("POST", "/", json.dumps(secret).encode()))
    assert warnings(logs) == ['"(hidden)" is weak, and so is (hidden)', "two"]
