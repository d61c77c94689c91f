"""Rule tests. conda-forge has no promtool, so Prometheus itself scrapes 40 minutes of made-up history."""

import math
import time
from functools import partial

import anyio
import pytest
import yaml

from quiesce.controller import parse_duration
from quiesce.controller.runtime.pages import serving
from quiesce.controller.testing import eventually
from quiesce.metrics import Counter, webhooks
from quiesce.metrics import definitions as metrics
from tests.metrics.monitoring.prometheus import RULES, Prometheus

MINUTES = 40

RING = metrics.RING, "{ring}"
LEADER = metrics.LEADER, "{ring}"
OWNED = metrics.PARTITIONS_OWNED, "ipam"
HEALTHY = metrics.WATCH_HEALTHY, "IPAddress"
SILENCE = metrics.WATCH_SILENCE, "IPAddress"
DEPTH = metrics.QUEUE_DEPTH, "ipam", "ipam", "0"
SUCCESSES = metrics.RECONCILES, "ipam", "success"
FAILURES = metrics.RECONCILES, "ipam", "error"
ERRORS = metrics.RECONCILE_ERRORS, "ipam"
WRITES = {
    outcome: (metrics.WRITES, "ipam", "IPAddress", outcome) for outcome in ("skipped", "noop", "reordered")
}
SLOWED = metrics.SLOWED_KEYS, "ipam"
BLOCKED = metrics.LOOP_BLOCKED, "ipam"
BLOCKED_OUTSIDE = metrics.LOOP_BLOCKED, ""
ALLOWED = webhooks.VERDICTS, "/validate", "allowed"
DENIED = webhooks.VERDICTS, "/validate", "denied"
FAILED = webhooks.VERDICTS, "/validate", "failed"

# A gauge's value, or a counter's growth a minute.
WELL = {
    RING: 1,
    LEADER: 1,
    (metrics.PARTITIONS, "ipam"): 128,
    OWNED: 64,
    HEALTHY: 1,
    SILENCE: 59,
    DEPTH: 3,
    SUCCESSES: 100,
    FAILURES: 0,
    ERRORS: 0,
    SLOWED: 0,
    BLOCKED: 0,
    BLOCKED_OUTSIDE: 0,
    ALLOWED: 10,
    DENIED: 0,
    FAILED: 0,
    **dict.fromkeys(WRITES.values(), 0),
}


def errors(number):
    return {FAILURES: number, ERRORS: number}


def during(start, end, fault):
    return lambda minute: fault if start <= minute < end else {}


from_minute_15 = partial(during, 15, math.inf)

# Each is a ring, all in one namespace and job: the alert that it must fire, and how its first replica differs.
RINGS = {
    "healthy": (None, from_minute_15({})),
    "leaderless": ("QuiesceNoLeader", from_minute_15({LEADER: 0})),
    "failover": (None, during(20, 22, {LEADER: 0, OWNED: 0})),
    "unowned": ("QuiescePartitionsUnowned", from_minute_15({OWNED: 63})),
    "scraped-mid-handoff": (None, from_minute_15({OWNED: 80})),
    "watch-fails": ("QuiesceWatchStale", from_minute_15({HEALTHY: 0})),
    "watch-silent": ("QuiesceWatchStale", from_minute_15({SILENCE: 400})),
    "api-server-restarts": (None, during(20, 23, {HEALTHY: 0, SILENCE: 200})),
    "queue-grows": ("QuiesceQueueGrowing", lambda minute: {DEPTH: 20 * minute}),
    "queue-saturated": ("QuiesceQueueGrowing", lambda minute: {DEPTH: 1000 + 30 * (minute % 2)}),
    "queue-drains": (None, lambda minute: {DEPTH: 9000 - 250 * minute if 5 < minute < 36 else 0}),
    "many-errors": ("QuiesceReconcileErrors", from_minute_15(errors(60))),
    "few-errors": (None, from_minute_15(errors(5))),
    "burst-of-errors": (None, during(15, 17, errors(5000))),
    "noop": ("QuiesceNeedlessWrites", from_minute_15({WRITES["noop"]: 1})),
    "reordered": ("QuiesceNeedlessWrites", from_minute_15({WRITES["reordered"]: 60})),
    "skipped": (None, from_minute_15({WRITES["skipped"]: 5000})),
    "burst-of-noops": (None, during(15, 16, {WRITES["noop"]: 5000})),
    "write-loop": ("QuiesceKeysSlowed", from_minute_15({SLOWED: 1})),
    "fight-in-a-rollout": (None, during(15, 20, {SLOWED: 300})),
    "blocks": ("QuiesceEventLoopBlocked", from_minute_15({BLOCKED: 30})),
    "blocks-outside": ("QuiesceEventLoopBlocked", from_minute_15({BLOCKED_OUTSIDE: 15})),
    "blocks-a-little": (None, from_minute_15({BLOCKED: 2})),
    "blocks-at-start": (None, during(15, 18, {BLOCKED: 60})),
    "webhook-fails": ("QuiesceWebhookFailing", from_minute_15({FAILED: 10})),
    "webhook-denies": (None, from_minute_15({DENIED: 100})),
    "down": ("QuiesceRingDown", from_minute_15(dict.fromkeys(WELL))),
    "written-in-go": (None, lambda _: {RING: None, LEADER: 0, DEPTH: 5000, **errors(500)}),
}
ALIKE = ("down", "written-in-go")
"""Rings whose second replica differs in the same way."""


def replica_history(ring, number, start):
    differences = RINGS[ring][1] if number == 0 or ring in ALIKE else lambda _: {LEADER: 0}
    target = {
        "namespace": "ops",
        "job": "shared",
        "instance": f"{ring}-{number}:8080",
        "pod": f"{ring}-{number}",
    }
    for series, usual in WELL.items():
        metric, *values = series
        labels = target | {
            name: value.format(ring=ring) for name, value in zip(metric.labels, values, strict=True)
        }
        listed, total = ",".join(f'{name}="{value}"' for name, value in labels.items()), 0
        for minute in range(MINUTES + 1):
            if (value := differences(minute).get(series, usual)) is not None:
                total = total + value if isinstance(metric, Counter) else value
                yield f"{metric.name}{{{listed}}} {total} {1000 * (start + 60 * minute)}\n"


def holds_for(series, wait):
    """Whether it has a point every minute for as long as `for` asks."""
    times = {round(at) for at, _ in series["values"]}
    return any(all(at + later in times for later in range(0, int(wait) + 1, 60)) for at in times)


async def evaluate(folder):
    start = int(time.time()) - 60 * MINUTES
    page = "".join(
        line for ring in RINGS for n in (0, 1) for line in replica_history(ring, n, start)
    ).encode()
    # Prometheus cannot wait out a `for` in the past: here it fires at once, and `holds_for` does the waiting.
    rules = [rule | {"for": "0s"} for rule in RULES.values()]
    nobody = RULES["QuiesceRingDown"]["expr"].replace('job=~".+"', 'job="nobody"')
    rules.append(RULES["QuiesceRingDown"] | {"alert": "NeverScraped", "for": "0s", "expr": nobody})
    (folder / "rules.yaml").write_text(yaml.safe_dump({"groups": [{"name": "quiesce", "rules": rules}]}))
    async with (
        serving("127.0.0.1:0", {"/metrics": lambda: (200, page)}) as address,
        Prometheus.start(
            folder, {address: {}}, folder / "rules.yaml", honor_labels=True, scrape_interval="3s"
        ) as prometheus,
    ):
        await eventually(lambda: prometheus.now(metrics.RING.name))
        scraped = time.time()
        await eventually(lambda: prometheus.now(f"timestamp(ALERTS{{alertname='NeverScraped'}}) > {scraped}"))
        fired = {
            (series["metric"]["ring"], name)
            for name, rule in RULES.items()
            for series in await prometheus.history(rule["expr"], start, start + 60 * MINUTES, 60)
            if holds_for(series, parse_duration(rule["for"]))
        }
        return fired, await prometheus.alerts()


@pytest.fixture(scope="module")
def evaluated(tmp_path_factory):
    """Each ring and alert whose condition held for long enough, and the alerts as they fire at the end."""
    return anyio.run(evaluate, tmp_path_factory.mktemp("prometheus"))


def test_every_alert_has_a_fault():
    assert {alert for alert, _ in RINGS.values()} - {None} == set(RULES)


@pytest.mark.parametrize("ring", RINGS)
def test_a_ring_fires_the_alert_of_its_fault_and_no_other(evaluated, ring):
    fired, firing = evaluated
    expected = {RINGS[ring][0]} - {None}
    assert {alert for name, alert in fired if name == ring} == expected
    assert {each["labels"]["alertname"] for each in firing if each["labels"].get("ring") == ring} == expected


def test_descriptions_say_where_and_how_much(evaluated):
    described = {each["labels"].get("ring"): each["annotations"]["description"] for each in evaluated[1]}
    assert described.pop(None) == "Prometheus reaches no replica."
    assert described["unowned"] == "No replica works on 1 of the partitions of ipam in ring ops/unowned."
    assert described["many-errors"].startswith("23.08% of the reconciles of ipam")
    assert described["write-loop"].startswith("1 of the keys of ipam")
    assert described["blocks"] == "ipam blocks blocks-0 in ring ops/blocks for 50% of the time."
    assert described["blocks-outside"].startswith("Code outside any controller blocks")
    for ring, text in described.items():
        assert f"ring ops/{ring}" in text and "  " not in text and "<" not in text
