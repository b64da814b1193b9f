"""Confidence intervals of rates, of means and of their differences."""

import math
from statistics import NormalDist
from typing import NamedTuple

_Z = NormalDist().inv_cdf(0.975)


class Sample(NamedTuple):
    size: int
    mean: float
    variance: float


class Interval(NamedTuple):
    """Of 95% confidence."""

    value: float
    low: float
    high: float


def rate(sample: Sample) -> Interval:
    """Wilson's score interval, which holds at rates near 0 and 1."""
    size, share = sample.size, sample.mean
    centre, scale = share + _Z**2 / (2 * size), 1 + _Z**2 / size
    reach = _Z * math.sqrt(share * (1 - share) / size + _Z**2 / (4 * size**2))
    return Interval(share, max((centre - reach) / scale, 0), min((centre + reach) / scale, 1))


def rate_difference(first: Sample, second: Sample) -> Interval:
    """Newcombe's interval, for the second less the first."""
    a, b = rate(first), rate(second)
    change = b.value - a.value
    down, up = math.hypot(b.value - b.low, a.high - a.value), math.hypot(b.high - b.value, a.value - a.low)
    return Interval(change, change - down, change + up)


def mean(sample: Sample) -> Interval:
    reach = _student(sample.size - 1) * math.sqrt(sample.variance / sample.size)
    return Interval(sample.mean, sample.mean - reach, sample.mean + reach)


def mean_difference(first: Sample, second: Sample) -> Interval:
    """Welch's interval, for the second less the first."""
    a, b, change = first.variance / first.size, second.variance / second.size, second.mean - first.mean
    if not a + b:
        return Interval(change, change, change)
    freedom = 1 / ((a / (a + b)) ** 2 / (first.size - 1) + (b / (a + b)) ** 2 / (second.size - 1))
    reach = _student(freedom) * math.sqrt(a + b)
    return Interval(change, change - reach, change + reach)


def _student(freedom: float) -> float:
    """Student's quantile by its series in 1 / freedom: within 0.001 from 20 degrees up."""
    return _Z + (_Z**3 + _Z) / (4 * freedom) + (5 * _Z**5 + 16 * _Z**3 + 3 * _Z) / (96 * freedom**2)
