"""Keeps each webhook Service's label on just the Pods that can answer it.

A Pod's readiness says whether a rollout may go on, and a missing CRD rightly fails it. So the Services ignore
readiness, and select these labels. A replica sets them on its own Pod. Any replica takes them off a Pod that cannot
do so itself: one that has crashed, is terminating, or has stopped renewing its Lease.

Each write names the version that it read, and nothing is written while nothing changes.
"""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import count

import anyio

from quiesce.controller.api.client import MERGE
from quiesce.controller.cache.informer import Informer
from quiesce.controller.coordination.records import MEMBER_ANNOTATION, RING_LABEL, Timing
from quiesce.controller.errors import Conflict, Forbidden, NotFound, QuiesceError
from quiesce.controller.kinds.builtin import Lease, Pod
from quiesce.controller.kinds.objects import Object
from quiesce.controller.logs import log
from quiesce.controller.runtime.environment import Environment
from quiesce.controller.webhooks.counting import counted
from quiesce.controller.webhooks.heartbeats import Heartbeats
from quiesce.controller.webhooks.names import ADMISSION_LABEL, CONVERSION_LABEL, POD_LABEL, PORT, Names
from quiesce.controller.writes.counter import WriteCounter
from quiesce.queues import Backoff

REPLICA_ANNOTATION = "quiesce.dev/replica"
"""The identity of the replica that last labelled its own Pod."""
LABELS = frozenset({ADMISSION_LABEL, CONVERSION_LABEL})
PERIOD = 1.0
"""Between looks at the Leases, and at what this replica can answer."""
RETRY = Backoff(base=0.5, cap=30.0)


class PodLabeller:
    """`answers` gives this replica's own labels. It is told whether another Pod is ready."""

    def __init__(self, env: Environment, names: Names, pod: str, answers: Callable[[bool], set[str]]) -> None:
        self.problem = ""
        """Why its own Pod's labels are wrong, if they are."""
        self._env = env
        self._names = names
        self._pod = Pod.new(pod, names.namespace)
        self._answers = answers
        self._timing = Timing(env.options.lease_duration)
        self._heartbeats = Heartbeats(env.identity, self._timing)
        self._counter = WriteCounter("webhook-routing", env.registry)
        self._changed = asyncio.Event()
        self._labelling = self._leaving = False

    async def run(self) -> None:
        await self._permitted()
        self._labelling = True
        home, cache = self._names.namespace, self._env.cache
        pods = cache.informer(Pod.where(labels={POD_LABEL: self._names.prefix}, namespace=home))
        leases = cache.informer(Lease.where(labels=RING_LABEL, namespace=home))
        pods.pinned = leases.pinned = True
        pods.store.observers.append(lambda *_: self._changed.set())
        pods.on_state.append(self._changed.set)
        failures = 0
        while True:
            self._changed.clear()
            if pods.readable and not await self._converge(_objects(pods), _objects(leases)):
                await anyio.sleep(RETRY.delay(failures))
                failures += 1
                continue
            failures = 0
            with anyio.move_on_after(min(PERIOD, self._timing.retry)):
                await self._changed.wait()

    async def leave(self) -> None:
        """Take its own Pod out, which may stay: a container also stops in order to restart."""
        self._leaving = True
        if self._labelling:
            with suppress(QuiesceError):  # then the others do it
                if (pod := await self._env.client.get(Pod, self._pod.name, self._pod.namespace)) is not None:
                    await self._label(pod, set(), {})

    async def _permitted(self) -> None:
        """Wait for the right to label. Without it the replica is still of use, to Services that go by readiness."""
        client, pod, warned = self._env.client, self._pod, False
        for failures in count():
            try:
                await client.call(
                    *("PATCH", Pod, pod.namespace, pod.name, {}),
                    subresource="status",
                    query="dryRun=All",
                    content_type=MERGE,
                )
                return
            except QuiesceError as error:
                if isinstance(error, Forbidden | NotFound) and not warned:
                    warned = True
                    log.warning(
                        "cannot label this Pod, so only Services that go by readiness reach its webhooks",
                        error=str(error),
                        cure="grant what `quiesce rbac` prints, in the namespace where the Pod runs",
                    )
            await anyio.sleep(RETRY.delay(failures))

    async def _converge(self, pods: list[Object], leases: list[Object]) -> bool:
        """Make one pass, and return whether all went well."""
        others = [pod for pod in pods if pod.name != self._pod.name]
        silent = self._heartbeats.silent(
            (pod.annotations.get(REPLICA_ANNOTATION, "") for pod in others if _labels(pod)),
            (lease for lease in leases if MEMBER_ANNOTATION in lease.annotations),
        )
        problem, failed = "", False
        if len(others) == len(pods):
            problem = f"this Pod lacks the label {POD_LABEL}: {self._names.prefix}, which the Services select"
        for pod in pods:
            try:
                if pod.name != self._pod.name:
                    await self._label(pod, _left_to(pod, silent), {})
                elif _running(pod) and not self._leaving:
                    wanted = self._answers(any(_running(each) and _ready(each) for each in others))
                    await self._label(pod, wanted, {REPLICA_ANNOTATION: self._env.identity})
                else:
                    await self._label(pod, set(), {})
            except (Conflict, NotFound):
                pass  # the watch brings the news
            except QuiesceError as error:
                failed = True
                log.warning("cannot label a Pod for its webhooks; retrying", pod=pod.name, error=str(error))
                if pod.name == self._pod.name:
                    problem = f"cannot label this Pod: {error}"
        self.problem = problem
        return not failed

    async def _label(self, pod: Object, wanted: set[str], annotations: Mapping[str, str]) -> None:
        if _labels(pod) == wanted and annotations.items() <= pod.annotations.items():
            return
        metadata = {
            "resourceVersion": pod.resource_version,
            "labels": {label: "true" if label in wanted else None for label in LABELS},
            "annotations": dict(annotations),
        }
        # By way of the status, since the right to patch a Pod itself would let us change any Pod's image.
        patch = self._env.client.patch(pod, {"metadata": metadata}, subresource="status")
        if _labels(await counted(self._counter, Pod, patch)) != wanted:
            raise QuiesceError("the API server dropped the change")
        log.info("labelled a Pod for its webhooks", pod=pod.name, labels=",".join(sorted(wanted)))


def _left_to(pod: Object, silent: set[str]) -> set[str]:
    """The labels that another replica's Pod should have."""
    if not _running(pod):
        return set()
    if REPLICA_ANNOTATION not in pod.annotations:
        # It does not label itself, as in an older release. Without the port, it may have no webhooks at all.
        return set(LABELS) if _ready(pod) and _serving(pod) else set()
    return set() if pod.annotations[REPLICA_ANNOTATION] in silent else _labels(pod)


def _labels(pod: Object) -> set[str]:
    return {label for label in LABELS if pod.labels.get(label) == "true"}


def _running(pod: Object) -> bool:
    """It is not terminating, and the container with the webhooks' port runs; or any, if none declares that."""
    serving = _serving(pod)
    return "deletionTimestamp" not in pod.metadata and any(
        "running" in status["state"] and (not serving or status["name"] in serving)
        for status in pod.at("status", "containerStatuses", default=())
    )


def _serving(pod: Object) -> set[str]:
    """The containers that declare the webhooks' port."""
    return {
        container["name"]
        for container in pod["spec"]["containers"]
        if any(port["containerPort"] == PORT for port in container.get("ports", ()))
    }


def _ready(pod: Object) -> bool:
    conditions = pod.at("status", "conditions", default=())
    return any((each["type"], each["status"]) == ("Ready", "True") for each in conditions)


def _objects(informer: Informer) -> list[Object]:
    return [informer.kind.decode(raw) for raw in informer.store.items.values()]
