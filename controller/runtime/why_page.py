"""Answers `quiesce why`, on loopback.

The path is `/why/IDENTITY/KIND/KEY`. An identity has a random part, and stands in the replica's Lease. So on a host's
network too, only those who may read that can ask.
"""

import asyncio
import time
from collections.abc import Hashable, Iterator, Mapping
from itertools import islice
from urllib.parse import unquote

import msgspec

from quiesce.controller.cache.informer import Informer
from quiesce.controller.cache.tracking import Tracker
from quiesce.controller.runtime.assembly import Assembly
from quiesce.controller.runtime.environment import Environment
from quiesce.controller.runtime.health import call_on
from quiesce.controller.runtime.pages import Page
from quiesce.controller.runtime.record import KeyRecord
from quiesce.controller.runtime.runner import Runner
from quiesce.controller.runtime.supervisor import Supervisor
from quiesce.controller.runtime.why.history import wall_time
from quiesce.controller.runtime.why.reports import KeyReport, State, path_of

_NEVER = 1e11
"""Seconds. Not much later, a date cannot be written."""
MAX_RUNS = 50
MAX_DEPENDENCIES = 50
LOOP_WAIT = 5.0


class WhyPages(Mapping[str, Page]):
    """Make it on the controllers' event loop. Another thread may serve it."""

    def __init__(self, identity: str) -> None:
        self.replica: tuple[Environment, Supervisor] | None = None
        self._prefix = path_of(identity, "", "").removesuffix("/")
        self._loop = asyncio.get_running_loop()

    def __getitem__(self, path: str) -> Page:
        if not path.startswith(self._prefix):
            raise KeyError(path)
        kind, _, key = map(unquote, path.removeprefix(self._prefix).partition("/"))

        async def page() -> tuple[int, bytes]:
            try:
                reports = await asyncio.wait_for(
                    call_on(self._loop, lambda: self.explain(kind, key)), LOOP_WAIT
                )
            except TimeoutError:
                return 503, b"its event loop is blocked: see its /readyz"
            return 200, msgspec.json.encode(reports)

        return page

    def __iter__(self) -> Iterator[str]:
        return iter(["/why"])

    def __len__(self) -> int:
        return 1

    def explain(self, kind: str, key: str) -> list[KeyReport]:
        if not self.replica:
            return []
        env, supervisor = self.replica
        assemblies = (each for each in supervisor.assemblies if each.controller.kind.group_kind == kind)
        return [_explain(env, each, runner, key) for each in assemblies for runner in each.runners]


def _explain(env: Environment, assembly: Assembly, runner: Runner, key: str) -> KeyReport:
    record, due = runner.record(key), runner.due(key)
    report = KeyReport(runner.name, env.identity, _state(runner, key, record, due))
    report.runs = env.history.runs(runner.name, key, MAX_RUNS)
    if due and due < _NEVER and report.state in ("idle", "slowed", "backing off", "failed"):
        report.until = wall_time(due)
    if report.state == "unknown" and runner is assembly.runners[0]:
        report.detail = _why_unknown(assembly, key)
    if record and report.state != "elsewhere":
        report.failures = record.failures.count if record.failures else 0
        if report.state == "slowed" and record.history and (culprit := record.history.culprit):
            report.detail = f"it keeps writing {culprit}"
        if runner is assembly.runners[0]:
            report.depends_on = _dependencies(env, assembly, record)
    return report


def _state(runner: Runner, key: str, record: KeyRecord | None, due: float | None) -> State:
    now = time.monotonic()
    if record and record.running:
        return "running"
    if not runner.owns(key):
        return "elsewhere"
    if due is not None and due <= now:
        return "queued"
    if not record:
        return "unknown"
    if due and record.history and record.history.not_before > now:
        return "slowed"
    if record.failures:
        return "backing off" if due else "failed"
    return "idle"


def _why_unknown(assembly: Assembly, key: str) -> str:
    primary, namespace = assembly.triggers.primary, key.rpartition("/")[0]
    if primary.namespaced and primary.watchers and not primary.watcher_of(namespace):
        return f"the replica does not watch the namespace {namespace}"
    if (problem := primary.problem(namespace))[0]:
        return str(problem[1] or "the cache is still filling")
    if key not in primary.store.items:
        scope = primary.kind.scope
        selector = ",".join(filter(None, [str(scope.labels), scope.fields]))
        return f"no such object matches {selector}" if selector else "there is no such object"
    return ""


def _dependencies(env: Environment, assembly: Assembly, record: KeyRecord) -> list[str]:
    controller = assembly.controller
    found = [f"each {kind.kind} that it owns" for kind in controller.owns]
    found += [f"each {watch.kind.kind} that a mapper names it for" for watch in controller.mappers]
    informers = {
        id(tracker): each
        for each in (*env.cache.informers, *env.remotes.informers)
        for tracker in each.trackers()
    }
    reads = [record.reads, *(record.parts.reads() if record.parts else ())]
    topics = (topic for each in reads for topic in each.topics())
    found += (
        _name(informers.get(id(tracker)), tracker, topic)
        for tracker, topic in islice(topics, MAX_DEPENDENCIES)
    )
    return list(dict.fromkeys(found)) + ["..."] * bool(next(topics, None))


def _name(informer: Informer | None, tracker: Tracker, topic: Hashable) -> str:
    if not informer:
        return "a shared resource or a tracker"
    kind = informer.kind.kind
    if tracker is informer.by_key:
        return f"{kind} {topic}"
    if tracker is informer.waiting:
        return f"the cache of {kind}, which cannot be read"
    for (namespace, _, _), each in informer.queries.readers.items():
        if each is tracker:
            return f"each {kind}" + f" in {namespace}" * bool(namespace) + f" with {topic}" * bool(topic)
    return f"an index of {kind}"  # what it is filed under may be a value
