import enum
from datetime import datetime
from typing import Annotated, Any, Literal

import msgspec
import pytest

from quiesce.controller import (
    Conditions,
    ConfigError,
    Invalid,
    Kind,
    Model,
    ObjectMeta,
    Resource,
    crd_of,
    resource,
)


class Colour(enum.Enum):
    RED = "red"


class Tree(Model):
    children: list["Tree"] = []


class Spec(Model):
    """Every sort of field."""

    replica_count: Annotated[int, msgspec.Meta(gt=0)]
    mode: Literal["a", "b"] = "a"
    colour: Colour | None = None
    port: int | str = 80
    tags: set[str] = set()
    weights: dict[str, float] = {}
    anything: Any = None
    either: str | list[str] | None = None
    blob: bytes = b""
    when: datetime | None = None
    pair: tuple[int, str] | None = None
    tree: Tree | None = None


class Status(Model):
    conditions: Conditions = []


@resource("crds.example.com/v1", short_names=("gz",), columns={"Replicas": ".spec.replicaCount"})
class Gizmo(Resource):
    spec: Spec
    status: Status | None = None


async def test_the_server_takes_the_crd_and_keeps_every_field(cluster):
    await cluster.install(Gizmo)
    when = datetime.fromisoformat("2027-01-01T00:00:00Z")
    tree = Tree([Tree([Tree()])])
    spec = Spec(
        3, "b", Colour.RED, "http", {"x", "y"}, {"w": 0.5}, {"a": [1]}, ["z"], b"\0", when, (1, "a"), tree
    )
    await cluster.client.create(Gizmo(spec, metadata=ObjectMeta(name="g", namespace=cluster.namespace)))
    assert (await cluster.client.get(Gizmo, "g", cluster.namespace)).spec == spec
    assert (await cluster.kubectl("get", "gz", "-n", cluster.namespace)).stdout.split()[:5:2] == [
        "NAME",
        "AGE",
        "3",
    ]


async def test_the_server_defaults_and_validates_by_the_types(cluster):
    await cluster.install(Gizmo)
    raw = Kind("crds.example.com/v1", "Gizmo")
    made = await cluster.client.create(raw.new("g", cluster.namespace, spec={"replicaCount": 1}))
    assert made["spec"] == {"replicaCount": 1, "mode": "a", "port": 80}
    for spec in (
        {},
        {"replicaCount": 0},
        {"replicaCount": 1, "mode": "c"},
        {"replicaCount": 1, "tags": ["a", "a"]},
    ):
        with pytest.raises(Invalid):
            await cluster.client.create(raw.new("bad", cluster.namespace, spec=spec))


def test_versions_share_a_crd_and_one_is_stored():
    @resource("crds.example.com/v1", kind="Policy", namespaced=False)
    class New(Resource):
        pass

    @resource("crds.example.com/v1beta1", kind="Policy", storage=False)
    class Old(Resource):
        pass

    crd = crd_of(Old)
    assert (crd.name, crd["spec"]["scope"]) == ("policies.crds.example.com", "Cluster")
    assert [(v["name"], v["storage"]) for v in crd["spec"]["versions"]] == [("v1", True), ("v1beta1", False)]
    resource("crds.example.com/v2", kind="Policy")(type("Newer", (Resource,), {}))
    with pytest.raises(ConfigError, match="exactly one"):
        crd_of(New)
