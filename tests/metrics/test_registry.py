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
