from decimal import Decimal

import pytest

from quiesce.controller import parse_duration, parse_quantity


@pytest.mark.parametrize(
    ("text", "seconds"), [("0", 0), ("15s", 15), ("1h30m", 5400), ("250ms", 0.25), (".5m", 30)]
)
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "15", "s", "1d", "-1s", "1 s", "1s "])
def test_what_is_not_a_duration(text):
    with pytest.raises(ValueError, match="not a duration"):
        parse_duration(text)


@pytest.mark.parametrize(
    ("text", "number"),
    [("500m", "0.5"), ("1Gi", 2**30), ("1e3", 1000), ("2E", 2 * 10**18), (2, 2), ("-1k", -1000)],
)
def test_quantities(text, number):
    assert parse_quantity(text) == Decimal(number)


@pytest.mark.parametrize("text", ["", "1K", "Gi", "1 Gi", True, "1e99999"])
def test_what_is_not_a_quantity(text):
    with pytest.raises(ValueError, match="not a quantity"):
        parse_quantity(text)
