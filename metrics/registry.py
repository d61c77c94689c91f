"""Metric types, and the registry that holds one process's series.

A series is a plain cell that its user looks up once and then updates with no lock and no label lookup.
prometheus-client sees the cells only when somebody scrapes.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import accumulate
from math import inf, nan
from typing import TYPE_CHECKING, Any, Generic, TypeVar

if TYPE_CHECKING:
    from prometheus_client import Metric as Family

MAX_SERIES = 10_000
"""Per metric. Further label combinations share one series whose labels all read `other`."""


class Value:
    """One series of a counter or a gauge."""

    __slots__ = ("value",)

    def __init__(self) -> None:
        self.value: float = 0


class Distribution:
    """One series of a histogram. Values go into its buckets some at a time, which costs less than each alone."""

    __slots__ = ("_counts", "_recent", "bounds", "sum")

    def __init__(self, bounds: tuple[float, ...]) -> None:
        self.bounds = bounds
        self.sum = 0.0
        self._counts = [0] * (len(bounds) + 1)
        self._recent: list[float] = []

    def observe(self, value: float) -> None:
        self.sum += value
        self._recent.append(value)
        if len(self._recent) > 32:
            self._count()

    @property
    def counts(self) -> list[int]:
        self._count()
        return self._counts

    def _count(self) -> None:
        with suppress(IndexError):  # they are popped, since another thread may be at it too
            while True:
                self._counts[bisect_left(self.bounds, self._recent.pop())] += 1


S = TypeVar("S")


@dataclass(frozen=True)
class Metric(Generic[S]):
    """A definition, which holds no values: each `Registry` keeps its own series of it. Equal ones share those."""

    name: str
    help: str = field(compare=False)
    labels: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not (self.name and isinstance(self.name, str) and isinstance(self.help, str)):
            raise ValueError("a metric takes a name and then a line of help, and its labels after those")
        object.__setattr__(
            self, "labels", (self.labels,) if isinstance(self.labels, str) else tuple(self.labels)
        )


class Counter(Metric[Value]):
    """A total that only grows."""


class Gauge(Metric[Value]):
    """A value that may go up and down."""


@dataclass(frozen=True)
class Histogram(Metric[Distribution]):
    """Counts observations under each of the upper bounds in `buckets`."""

    buckets: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "buckets", tuple(sorted(set(self.buckets) - {inf})))


class Registry:
    """The series of one manager. A scrape copies what it walks, so any thread may add series."""

    def __init__(self) -> None:
        self._series: dict[Metric[Any], dict[tuple[str, ...], Any]] = {}
        self._samplers: list[Callable[[], None]] = []

    def series(self, metric: Metric[S], *labels: str) -> S:
        """Return the cell for these label values, starting it at zero if it is new."""
        cells: dict[tuple[str, ...], S] = self._series.get(metric) or self._add(metric)
        if labels not in cells and len(cells) >= MAX_SERIES:
            labels = ("other",) * len(labels)
        if labels not in cells:
            if len(labels) != len(metric.labels):
                raise ValueError(f"{metric.name} takes the labels {metric.labels}, not {labels}")
            cell: Any = Distribution(metric.buckets) if isinstance(metric, Histogram) else Value()
            cells.setdefault(labels, cell)
        return cells[labels]

    def remove(self, metric: Metric[Any], *labels: str) -> None:
        self._series.get(metric, {}).pop(labels, None)

    def remove_where(self, metric: Metric[Any], **labels: str) -> None:
        """Drop the series that have these label values."""
        for key in self._matching(metric, labels):
            self.remove(metric, *key)

    def clear(self, metric: Gauge) -> None:
        """Drop a gauge's series, for a sampler whose label values come and go."""
        self._series.pop(metric, None)

    def sample_with(self, sampler: Callable[[], None]) -> None:
        """Run `sampler` before each read, so that a gauge costs nothing in between."""
        self._samplers.append(sampler)

    def total(self, metric: Metric[Value], **labels: str) -> float:
        """Sum the series that have these label values."""
        self._sample()
        return sum(cell.value for cell in self._matching(metric, labels).values())

    def render(self) -> bytes:
        """Every series, and the process's CPU and memory, in Prometheus's text format."""
        from prometheus_client import PROCESS_COLLECTOR, generate_latest

        return generate_latest(self) + generate_latest(PROCESS_COLLECTOR)

    def collect(self) -> Iterator["Family"]:
        from prometheus_client import core

        self._sample()
        for metric, series in self._series.copy().items():
            cells = {tuple(map(_label_text, labels)): cell for labels, cell in series.copy().items()}
            if isinstance(metric, Histogram):
                histogram = core.HistogramMetricFamily(metric.name, metric.help, labels=metric.labels)
                # Go's spelling of a bound ("1", not "1.0"): dashboards match on it.
                bounds = [*(f"{bound:g}" for bound in metric.buckets), "+Inf"]
                for labels, cell in cells.items():
                    buckets = list(zip(bounds, accumulate(cell.counts), strict=True))
                    histogram.add_metric(labels, buckets, cell.sum)
                yield histogram
            else:
                new = core.CounterMetricFamily if isinstance(metric, Counter) else core.GaugeMetricFamily
                family = new(metric.name, metric.help, labels=metric.labels)
                for labels, cell in cells.items():
                    family.add_metric(labels, _number(cell.value))
                yield family

    def _add(self, metric: Metric[S]) -> dict[tuple[str, ...], S]:
        if any(each.name == metric.name and each != metric for each in self._series.copy()):
            raise ValueError(
                f"{metric.name} is defined twice, with other labels, buckets or type: rename one"
            )
        return self._series.setdefault(metric, {})

    def _matching(self, metric: Metric[S], labels: dict[str, str]) -> dict[tuple[str, ...], S]:
        wanted = [(metric.labels.index(name), value) for name, value in labels.items()]
        cells: dict[tuple[str, ...], S] = self._series.get(metric, {}).copy()
        return {key: cell for key, cell in cells.items() if all(key[i] == value for i, value in wanted)}

    def _sample(self) -> None:
        for sampler in self._samplers:
            sampler()


def _number(value: Any) -> float:
    """What is no number would break every scrape."""
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return nan


def _label_text(label: object) -> str:
    """What is no text, or cannot be encoded, would break every scrape."""
    return str(label).encode(errors="backslashreplace").decode()
