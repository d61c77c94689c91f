import math

import pytest
from prometheus_client.parser import text_string_to_metric_families

from quiesce.metrics import Counter, Gauge, Histogram, Registry
from quiesce.metrics.registry import MAX_SERIES


def samples(registry):
    return [
        s for family in text_string_to_metric_families(registry.render().decode()) for s in family.samples
    ]


def test_a_histogram_is_cumulative_and_spells_bounds_as_go_does():
    registry = Registry()
    series = registry.series(Histogram("h", "", (), (0.5, 1.0)))
    for value in (0.5, 1, 7):
        series.observe(value)
    found = {(s.name, s.labels.get("le")): s.value for s in samples(registry) if s.name.startswith("h_")}
    assert found == {
        ("h_bucket", "0.5"): 1,
        ("h_bucket", "1"): 2,
        ("h_bucket", "+Inf"): 3,
        ("h_count", None): 3,
        ("h_sum", None): 8.5,
    }


def test_labels_are_bounded_and_no_count_is_lost():
    registry, counter = Registry(), Counter("c_total", "", ("kind",))
    for number in range(MAX_SERIES + 500):
        registry.series(counter, str(number)).value += 1
    assert (registry.total(counter), registry.total(counter, kind="other")) == (MAX_SERIES + 500, 500)


def test_a_label_value_stays_text():
    registry, text = Registry(), 'a"} 1\nforged{x="'
    registry.series(Counter("c_total", "", ("kind",)), text).value += 1
    assert [s.labels for s in samples(registry) if not s.name.startswith("process_")] == [{"kind": text}]


def test_no_label_breaks_a_scrape():
    registry, named = Registry(), Gauge("named", "", ("name",))
    for label in ("\udc80", 7, None):
        registry.series(named, label).value = 1
    assert registry.render().decode().count("named{") == 3


def own(registry):
    return [each[:3] for each in samples(registry) if not each.name.startswith("process_")]


def test_a_metric_that_is_defined_again_is_the_same_metric():
    registry = Registry()
    for labels in (("kind",), ["kind"], "kind"):
        registry.series(Counter("runs_total", "Runs.", labels), "a").value += 1
    assert own(registry) == [("runs_total", {"kind": "a"}, 3)]


@pytest.mark.parametrize("other", [Gauge("runs_total", "Runs."), Counter("runs_total", "Runs.", ("kind",))])
def test_two_metrics_cannot_share_a_name(other):
    registry = Registry()
    registry.series(Counter("runs_total", "Runs."))
    with pytest.raises(ValueError, match="runs_total is defined twice"):
        registry.series(other, *other.labels)
    assert own(registry) == [("runs_total", {}, 0)]


@pytest.mark.parametrize("arguments", [("", "Runs."), ("runs", ("kind",))])
def test_a_definition_that_would_break_every_scrape_is_refused(arguments):
    with pytest.raises(ValueError, match="a name and then a line of help"):
        Counter(*arguments)


@pytest.mark.parametrize("value", [None, "3Gi", pytest.param(10**400, id="huge")])
def test_a_value_that_is_no_number_spoils_only_its_own_series(value):
    registry, size = Registry(), Gauge("size", "Bytes.", ("disk",))
    registry.series(size, "a").value, registry.series(size, "b").value = value, 2
    (_, _, spoilt), good = own(registry)
    assert math.isnan(spoilt) and good == ("size", {"disk": "b"}, 2)


def test_buckets_may_come_in_any_order_and_with_infinity():
    registry = Registry()
    registry.series(Histogram("wait", "Seconds.", buckets=[5, math.inf, 1, 5])).observe(2)
    assert [(labels["le"], count) for _, labels, count in own(registry)[:-2]] == [
        ("1", 0),
        ("5", 1),
        ("+Inf", 1),
    ]
