"""Runs a dry run from its flags."""

import gc
import json
import sys
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from quiesce.controller import Object, QuiesceError, timestamp, to_yaml
from quiesce.controller.reconcilers.policy.cluster import Cluster
from quiesce.controller.reconcilers.policy.dryrun import DryrunError, inputs, mappings
from quiesce.controller.reconcilers.policy.dryrun.report import Printer
from quiesce.controller.reconcilers.policy.engine import Engine
from quiesce.controller.reconcilers.policy.live import DirectCluster
from quiesce.controller.reconcilers.policy.messages import compliance_message
from quiesce.controller.reconcilers.policy.model import Spec
from quiesce.controller.reconcilers.policy.related import Inventory
from quiesce.controller.reconcilers.policy.run import Options
from quiesce.controller.reconcilers.policy.status import Reporter, Status
from quiesce.controller.reconcilers.policy.templates.renderer import Renderer, open_workers

if TYPE_CHECKING:
    from quiesce.controller import Client


@dataclass(frozen=True)
class Verdict:
    name: str
    status: Status
    messages: list[str]
    """What a parent would have been sent, oldest first."""


async def evaluate(policy: Object, spec: Spec, cluster: Cluster, options: Options) -> Verdict:
    """Raises `DryrunError`."""
    inventory = Inventory()
    engine = Engine(policy, spec, inventory, options)
    await engine.observe(cluster, None)
    evaluation = await engine.evaluate(cluster)
    assert evaluation
    if failures := evaluation.failures:
        cause = failures[0] if len(failures) == 1 else f"[{', '.join(failures)}]"
        raise DryrunError("unable to complete the dryrun reconcile", cause)
    describe = partial(compliance_message, lambda: policy, spec.custom_message, None, options.renderer)
    reporter = Reporter(policy.generation, spec.evaluation_interval, inventory, describe)
    reports = [report async for report in reporter.reports({}, evaluation)]
    options.log("evaluated", policy=policy.name, compliant=reports[-1].status["compliant"])
    return Verdict(policy.name, reports[-1].status, [report.message for report in reports if report.message])


@dataclass(frozen=True)
class Dryrun:
    policy: str
    inputs: Sequence[str]
    desired_status: str | None
    status_path: Path | None
    messages_path: Path | None
    mappings_file: str | None
    log_path: Path | None
    log: bool
    print_diffs: bool
    full_diffs: bool
    colors: bool
    from_cluster: bool

    async def run(self) -> bool:
        """Print the report, and say whether every policy is compliant. Raises `DryrunError`."""
        policies = inputs.read_policies(self.policy)
        desired = self._desired(len(policies))
        with _rare_collections():
            async with self._cluster() as cluster, open_workers() as pool:
                options = Options(self._log, Renderer(pool), full_diffs=self.full_diffs)
                verdicts = [await evaluate(policy, spec, cluster, options) for policy, spec in policies]
        if self.status_path:
            _save(self.status_path, "---\n".join(to_yaml(verdict.status) for verdict in verdicts), "status")
        if self.messages_path:
            _save(
                self.messages_path,
                "".join(f"{line}\n" for each in verdicts for line in each.messages),
                "messages",
            )
        for verdict, wanted in zip(verdicts, desired, strict=True):
            sys.stdout.writelines(
                f"{line}\n" for line in self._report(verdict, wanted, titled=len(verdicts) > 1)
            )
        return all(verdict.status["compliant"] == "Compliant" for verdict in verdicts)

    def _desired(self, policies: int) -> list[Status | None]:
        if not self.desired_status:
            return [None] * policies
        stage = "unable to read desired status"
        documents = inputs.read_documents(self.desired_status, stage)
        if len(documents) not in (1, policies) or not all(isinstance(each, dict) for each in documents):
            raise DryrunError(stage, f"{self.desired_status}: expected one status, or one for each policy")
        return documents * (policies // len(documents))

    @asynccontextmanager
    async def _cluster(self) -> AsyncIterator[Cluster]:
        if not self.from_cluster:
            yield inputs.read_cluster(self.inputs, self.mappings_file)
            return
        async with _connected() as client:
            yield DirectCluster(client)

    def _report(self, verdict: Verdict, desired: Status | None, *, titled: bool) -> Iterator[str]:
        printer = Printer(self.colors)
        if titled:
            yield printer.line(f"# Policy: {verdict.name}")
        if desired is not None:
            yield from printer.comparison(desired, verdict.status)
        if self.print_diffs:
            yield from printer.diffs(verdict.status)
        if not self.messages_path:
            yield from printer.messages(verdict.messages)

    def _log(self, event: str, **fields: Any) -> None:
        line = json.dumps({"time": timestamp(), "event": event, **fields}) + "\n"
        if self.log_path:
            _save(self.log_path, line, "log", mode="a")
        elif self.log:
            sys.stdout.write(line)


async def generate() -> str:
    """The current cluster's kinds, as a mappings file."""
    async with _connected() as client:
        catalog = await client.discovery.catalog()
    if catalog.failures:
        raise DryrunError(
            "unable to discover the cluster's kinds", "; ".join(map(str, catalog.failures.values()))
        )
    return to_yaml(mappings.to_mappings(client.discovery.known.values()))


@asynccontextmanager
async def _connected() -> AsyncIterator["Client"]:
    # Imported late: an offline run needs no HTTP client.
    from quiesce.controller import Client

    try:
        async with Client.connect() as client:
            yield client
    except QuiesceError as error:
        raise DryrunError("unable to use the cluster", error) from None


@contextmanager
def _rare_collections() -> Iterator[None]:
    """Nearly all that a run makes lives to its end, so the collector would walk it again and again in vain."""
    usual = gc.get_threshold()
    gc.set_threshold(200_000)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


def _save(path: Path, content: str, what: str, mode: str = "w") -> None:
    try:
        with path.open(mode, encoding="utf-8") as file:
            file.write(content)
    except OSError as error:
        raise DryrunError(f"unable to save the {what}", f"{path}: {error.strerror}") from None
