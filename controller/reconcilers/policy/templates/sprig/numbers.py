"""Arithmetic. What is no number counts as 0."""

import math
import operator
import re
from collections.abc import Callable
from fractions import Fraction
from functools import reduce
from typing import Any

from ..go.fmt import show
from ..go.strconv import fits, parse_decimal, parse_float, parse_integer
from ..go.values import MAX_INT, MIN_INT, GoError, Int64, Ints, quotient, wrapped
from .registry import Functions

FUNCTIONS = Functions()
named = FUNCTIONS.named

_FRACTION = re.compile(r"([-+]?[0-9]*)\.[0-9]*")


@named("int")
def to_int(value: Any) -> int:
    if isinstance(value, str):
        return fits(parse_integer(found[1] if (found := _FRACTION.fullmatch(value)) else value)) or 0
    if isinstance(value, float):
        return int(value) if MIN_INT <= value <= MAX_INT else MIN_INT
    return wrapped(value) if isinstance(value, int) else 0


@named("int64")
def to_int64(value: Any) -> Int64:
    return Int64(to_int(value))


@named("float64")
def to_float(value: Any) -> float:
    if isinstance(value, str):
        return 0.0 if (number := parse_float(value)) is None else number
    return float(value) if isinstance(value, int | float) else 0.0


@named("atoi")
def atoi(text: str) -> int:
    return max(MIN_INT, min(parse_decimal(text) or 0, MAX_INT))


@named("toDecimal")
def from_octal(value: Any) -> Int64:
    return Int64((re.fullmatch("[-+]?[0-7]+", text := show(value)) and fits(int(text, 8))) or 0)


@named("add")
def add(*values: Any) -> Int64:
    return Int64(wrapped(sum(map(to_int, values))))


@named("add1")
def add1(value: Any) -> Int64:
    return add(value, 1)


@named("sub")
def subtract(one: Any, other: Any) -> Int64:
    return Int64(wrapped(to_int(one) - to_int(other)))


@named("mul")
def multiply(first: Any, *others: Any) -> Int64:
    return Int64(wrapped(math.prod(map(to_int, (first, *others)))))


@named("div")
def divide(one: Any, other: Any) -> Int64:
    return Int64(wrapped(quotient(to_int(one), to_int(other))))


@named("mod")
def remainder(one: Any, other: Any) -> Int64:
    return Int64(to_int(one) - quotient(to_int(one), to_int(other)) * to_int(other))


@named("max", "biggest")
def greatest(first: Any, *others: Any) -> Int64:
    return Int64(max(map(to_int, (first, *others))))


@named("min")
def least(first: Any, *others: Any) -> Int64:
    return Int64(min(map(to_int, (first, *others))))


@named("maxf")
def greatest_float(first: Any, *others: Any) -> float:
    return max(map(to_float, (first, *others)), key=lambda each: (each == math.inf, math.isnan(each), each))


@named("minf")
def least_float(first: Any, *others: Any) -> float:
    return -greatest_float(*(-to_float(each) for each in (first, *others)))


def _in_decimal(step: Callable[[Fraction, Fraction], Fraction], *values: Any) -> float:
    """So that 0.1 and 0.2 make 0.3."""
    numbers = list(map(to_float, values))
    if odd := [number for number in numbers if not math.isfinite(number)]:
        raise GoError(f"Cannot create a Decimal from {show(odd[0])}")
    result = reduce(step, (Fraction(repr(number)) for number in numbers))
    try:
        return float(result)
    except OverflowError:
        return math.inf if result > 0 else -math.inf


@named("addf")
def add_floats(*values: Any) -> float:
    return _in_decimal(operator.add, 0, *values)


@named("add1f")
def add1_float(value: Any) -> float:
    return add_floats(value, 1)


@named("subf")
def subtract_floats(first: Any, *others: Any) -> float:
    return _in_decimal(operator.sub, first, *others)


@named("mulf")
def multiply_floats(first: Any, *others: Any) -> float:
    return _in_decimal(operator.mul, first, *others)


@named("divf")
def divide_floats(first: Any, *others: Any) -> float:
    def to_16_places(one: Fraction, other: Fraction) -> Fraction:
        if not other:
            raise GoError("decimal division by 0")
        size = math.floor(abs(one / other) * 10**16 + Fraction(1, 2))
        return Fraction(size if one / other > 0 else -size, 10**16)

    return _in_decimal(to_16_places, first, *others)


@named("floor")
def floor(value: Any) -> float:
    number = to_float(value)
    return math.copysign(math.floor(number), number) if math.isfinite(number) else number


@named("ceil")
def ceil(value: Any) -> float:
    return -floor(-to_float(value))


@named("round")
def round_to(value: Any, places: int, *threshold: float) -> float:
    scale = 10.0**places if places < 309 else math.inf
    scaled = scale * to_float(value)
    upwards = math.modf(scaled)[0] >= (threshold[0] if threshold else 0.5)
    return (ceil(scaled) if upwards else floor(scaled)) / scale if scale else math.nan


@named("until")
def until(stop: int) -> Ints:
    return until_step(0, stop, -1 if stop < 0 else 1)


@named("untilStep")
def until_step(start: int, stop: int, step: int) -> Ints:
    return Ints(range(start, stop, step) if step else ())


@named("seq")
def seq(*bounds: int) -> str:
    """`END`, `START END` or `START STEP END`."""
    if not 1 <= len(bounds) <= 3:
        return ""
    start, end = bounds[0] if len(bounds) > 1 else 1, bounds[-1]
    direction = -1 if end < start else 1
    return " ".join(
        map(str, until_step(start, end + direction, bounds[1] if len(bounds) == 3 else direction))
    )
