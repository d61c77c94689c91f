"""The kind that these tests make their mistakes with."""

from quiesce.controller import (
    Model,
    ObjectMeta,
    Resource,
    resource,
)
from quiesce.controller.testing import eventually


class BlunderSpec(Model):
    max_size: int = 1


class BlunderStatus(Model):
    ready_count: int = 0
    zones: dict[str, list[BlunderSpec]] = {}


@resource("mistakes.example.com/v1")
class Blunder(Resource):
    spec: BlunderSpec
    status: BlunderStatus | None = None


async def create(cluster):
    await cluster.install(Blunder)
    return await cluster.client.create(
        Blunder(BlunderSpec(), metadata=ObjectMeta(name="a", namespace=cluster.namespace))
    )


async def failure(manager):
    *_, runner = await eventually(lambda: manager.host and manager.host.supervisor.runners)
    return str((await eventually(lambda: runner.outcomes.retried, 5))[1])
