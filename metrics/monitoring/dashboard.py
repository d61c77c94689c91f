"""What the Grafana dashboard shows. It is in the classic JSON model, which Grafana before 12 reads too."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count

from grafana_foundation_sdk.builders import dashboard as builders
from grafana_foundation_sdk.builders import stat, timeseries
from grafana_foundation_sdk.models import dashboard as models

from quiesce.metrics import Histogram, webhooks
from quiesce.metrics import definitions as metrics
from quiesce.metrics.monitoring.panels import DATASOURCE, answer, graph
from quiesce.metrics.monitoring.queries import BY_RING, CPU, MEMORY, Queries

_q = Queries({"namespace": "$namespace", "ring": "$ring", "controller": "$controller"}, "$__rate_interval")

_SENT = "changed|noop|reordered|timestamp|conflict|error"
_NEEDLESS = "noop|reordered|timestamp"
_NONE_IS_GOOD = ("green", 0.001, "red")


def _or_zero(expr: str) -> str:
    """For series that begin with their first event. While no replica is scraped, there is still no data."""
    return f"{expr} or 0 * {_q.value(metrics.RING, '')}"


def _latency(title: str, metric: Histogram, label: str) -> timeseries.Panel:
    series = {f"{{{{{label}}}}} p{rank}": _q.quantile(rank / 100, metric, label) for rank in (50, 99)}
    return graph(title, f"{metric.help} Estimated from buckets.", "s", series)


def _summary() -> list[stat.Panel]:
    return [
        answer(
            "Writes sent",
            "Zero when it is quiet: with nothing changing, only Leases are written, and they do not count.",
            _or_zero(_q.rate(metrics.WRITES, "", outcome=_SENT)),
            "wps",
            colors=("green", 0.001, "blue"),
        ),
        answer(
            "Needless writes",
            "Sent, but they changed nothing, only the order of a list, or only timestamps.",
            _or_zero(_q.rate(metrics.WRITES, "", outcome=_NEEDLESS)),
            "wps",
            colors=_NONE_IS_GOOD,
        ),
        answer(
            "Unowned partitions",
            "Nobody reconciles their objects. Above zero only during a hand-off.",
            f"sum({_q.unowned()})",
            colors=_NONE_IS_GOOD,
        ),
        answer(
            "Rings without a leader",
            "Replicas go on working without one, but partitions do not move.",
            f"sum({_q.value(metrics.LEADER, BY_RING)} == bool 0)",
            colors=_NONE_IS_GOOD,
        ),
        answer(
            "Replicas that may write",
            "Those whose member Lease is fresh.",
            _q.value(metrics.LEASE_FRESH, ""),
            colors=("red", 1, "green"),
        ),
        answer(
            "Failing watches",
            "One for each kind on each replica.",
            f"sum({_q.value(metrics.WATCH_HEALTHY, 'namespace, pod, kind', 'min')} == bool 0)",
            colors=_NONE_IS_GOOD,
        ),
    ]


def _writes() -> list[timeseries.Panel]:
    return [
        graph(
            "Writes by outcome",
            "Skipped and fenced writes are never sent.",
            "wps",
            {"{{outcome}}": _q.rate(metrics.WRITES, "outcome")},
            span=12,
        ),
        graph(
            "Writes sent, by kind",
            "Who is not quiet.",
            "wps",
            {"{{controller}} {{kind}}": _q.rate(metrics.WRITES, "controller, kind", outcome=_SENT)},
            span=12,
        ),
        graph(
            "Needless writes, by kind",
            "Unless the write changed nothing at all, the replica's log names the field.",
            "wps",
            {"{{controller}} {{kind}}": _q.rate(metrics.WRITES, "controller, kind", outcome=_NEEDLESS)},
            span=12,
        ),
        graph(
            "Slowed keys",
            "They keep waking themselves, or undoing another's write. The log names the field and any rival.",
            "short",
            {"{{controller}}": _q.value(metrics.SLOWED_KEYS, "controller")},
            span=12,
        ),
    ]


def _queues() -> list[timeseries.Panel]:
    busy = _q.value(metrics.ACTIVE_WORKERS, "controller, pod")
    workers = _q.value(metrics.MAX_WORKERS, "controller, pod")
    return [
        graph(
            "Queue depth",
            metrics.QUEUE_DEPTH.help,
            "short",
            {"{{controller}}": _q.value(metrics.QUEUE_DEPTH, "controller")},
        ),
        _latency("Queue wait", metrics.QUEUE_WAIT, "controller"),
        graph(
            "Workers in use",
            "On the replica where most are.",
            "percentunit",
            {"{{controller}}": f"max by (controller) ({busy} / {workers})"},
        ),
    ]


def _reconciles() -> list[timeseries.Panel]:
    return [
        graph(
            "Reconcile rate",
            "Whatever the result.",
            "ops",
            {"{{controller}}": _q.rate(metrics.RECONCILES, "controller")},
        ),
        graph(
            "Reconcile errors",
            "A conflict counts only if it keeps repeating. Callbacks are mappers, predicates, indexes and views.",
            "ops",
            {
                "{{controller}}": _q.rate(metrics.RECONCILE_ERRORS, "controller"),
                "callbacks": _or_zero(_q.rate(metrics.CALLBACK_ERRORS, "")),
            },
        ),
        _latency("Reconcile latency", metrics.RECONCILE_TIME, "controller"),
    ]


def _sharding() -> list[timeseries.Panel]:
    return [
        graph(
            "Partitions per replica",
            "Summed over the chosen controllers. One that is not sharded has all of its own on one replica.",
            "short",
            {"{{pod}}": _q.value(metrics.PARTITIONS_OWNED, "pod")},
        ),
        graph(
            "Unowned partitions, by controller",
            "A crashed replica's stay unowned until its Lease runs out.",
            "short",
            {"{{ring}} {{controller}}": _q.unowned()},
        ),
        graph("Leader", "1 on each ring's leader.", "short", {"{{pod}}": _q.value(metrics.LEADER, "pod")}),
        graph(
            "Hand-offs",
            "Partitions a second. Lost means that a replica's Lease lapsed while it held them.",
            "ops",
            {"{{direction}}": _q.rate(metrics.HANDOFFS, "direction")},
        ),
        _latency("Hand-off time", metrics.HANDOFF_TIME, "ring"),
        graph(
            "Lease errors",
            metrics.LEASE_ERRORS.help,
            "ops",
            {"{{pod}}": _q.rate(metrics.LEASE_ERRORS, "pod")},
        ),
    ]


def _watches() -> list[timeseries.Panel]:
    return [
        graph(
            "Watch health",
            "Replicas on which a watch of the kind fails.",
            "short",
            {"{{kind}}": f"sum by (kind) ({_q.value(metrics.WATCH_HEALTHY, 'pod, kind', 'min')} == bool 0)"},
        ),
        graph(
            "Watch silence",
            "On the worst replica. The server speaks about once a minute even when nothing changes.",
            "s",
            {"{{kind}}": _q.value(metrics.WATCH_SILENCE, "kind", "max")},
        ),
        graph(
            "Lists and watch errors",
            "A list follows a start, an expired watch, or another replica's crash.",
            "ops",
            {
                "lists": _q.rate(metrics.WATCH_LISTS, ""),
                "errors {{reason}}": _or_zero(_q.rate(metrics.WATCH_ERRORS, "reason")),
            },
        ),
        graph(
            "Watch events",
            "Summed over replicas: each receives them all.",
            "ops",
            {"{{kind}}": _q.rate(metrics.WATCH_EVENTS, "kind")},
            span=12,
        ),
        graph(
            "Cached objects",
            "On the replica that has most.",
            "short",
            {"{{kind}}": _q.value(metrics.CACHE_OBJECTS, "kind", "max")},
            span=12,
        ),
    ]


def _requests() -> list[timeseries.Panel]:
    return [
        graph(
            "API requests",
            "Lease renewals included.",
            "reqps",
            {"{{method}}": _q.rate(metrics.REQUESTS, "method")},
        ),
        graph(
            "API replies",
            "By HTTP status; <error> means that none came.",
            "reqps",
            {
                "{{code}}": _q.rate(metrics.REQUESTS, "code"),
                "retries": _or_zero(_q.rate(metrics.REQUEST_RETRIES, "")),
            },
        ),
        _latency("API latency", metrics.REQUEST_TIME, "verb"),
    ]


def _webhooks() -> list[timeseries.Panel]:
    return [
        graph(
            "Reviews",
            "Empty if nothing here serves webhooks.",
            "reqps",
            {"{{webhook}}": _q.rate(webhooks.REQUESTS, "webhook")},
        ),
        graph(
            "Verdicts",
            "Failed means that a handler gave none.",
            "reqps",
            {"{{verdict}}": _q.rate(webhooks.VERDICTS, "verdict")},
        ),
        _latency("Review latency", webhooks.LATENCY, "webhook"),
    ]


def _processes() -> list[timeseries.Panel]:
    return [
        graph(
            "CPU",
            "Of one core, which is all that a replica's event loop can use.",
            "percentunit",
            {"{{pod}}": _q.rate(CPU, "pod")},
        ),
        graph("Memory", MEMORY.help, "bytes", {"{{pod}}": _q.value(MEMORY, "pod")}),
        graph(
            "Event loop blocked",
            "The share of the time in which one call held up all others. The log names its file and line.",
            "percentunit",
            {"{{pod}} {{controller}}": _q.rate(metrics.LOOP_BLOCKED, "pod, controller")},
        ),
    ]


def _variable(label: str, series: str) -> builders.QueryVariable:
    return (
        builders.QueryVariable(label)
        .label(label.capitalize())
        .datasource(DATASOURCE)
        .query(f"label_values({series}, {label})")
        .refresh(models.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(models.VariableSort.ALPHABETICAL_ASC)
        .multi(True)
        .include_all(True)
        .all_value(".*")
        .current(models.VariableOption(selected=True, text="All", value="$__all"))
    )


def dashboard() -> models.Dashboard:
    in_namespace = replace(_q, filters={"namespace": "$namespace"})
    board = (
        builders.Dashboard("Quiesce")
        .uid("quiesce")
        .tags(["quiesce", "kubernetes"])
        .time("now-1h", "now")
        .refresh("30s")
        .tooltip(models.DashboardCursorSync.CROSSHAIR)
        .with_variable(builders.DatasourceVariable("datasource").label("Data source").type("prometheus"))
        .with_variable(_variable("namespace", metrics.RING.name))
        .with_variable(_variable("ring", in_namespace.selector(metrics.RING)))
        .with_variable(_variable("controller", in_namespace.selector(metrics.PARTITIONS)))
    )
    rows: dict[str, Sequence[stat.Panel | timeseries.Panel]] = {
        "Is it quiet, and is every partition owned?": _summary(),
        "Writes": _writes(),
        "Queues": _queues(),
        "Reconciles": _reconciles(),
        "Sharding": _sharding(),
        "Watches": _watches(),
        "API server": _requests(),
        "Webhooks": _webhooks(),
        "Processes": _processes(),
    }
    ids = count(1)
    for title, panels in rows.items():
        board.with_row(builders.Row(title).id(next(ids)))
        for panel in panels:
            board.with_panel(panel.id(next(ids)))
    return board.build()
