"""Generated five-minute series, and a short way to judge them."""

import numpy as np
from scipy.signal import lfilter

from offbeat.detector.hindsight import judge
from offbeat.verdict import Task

DAY, WEEK = 288, 2016


def wave(rows):
    hours = 2 * np.pi * np.arange(rows) / DAY
    return np.cos(hours) - 0.4 * np.sin(3 * hours)


def daily(rng, rows=5 * WEEK):
    return 200 + 12 * wave(rows) + rng.normal(size=rows)


def weekdays(rng, rows):
    busy = np.arange(rows) // DAY % 7 < 5
    return (2 + wave(rows)) * np.where(busy, 300, 90) * rng.lognormal(0, 0.04, rows)


CLEAN = {
    "daily": daily,
    "weekdays": weekdays,
    "heavy tails": lambda rng, rows: rng.standard_t(3.5, rows),
    "skewed": lambda rng, rows: rng.gamma(0.7, 20, rows),
    "autocorrelated": lambda rng, rows: lfilter([1], [1, -0.85], rng.normal(size=rows)),
    "random walk": lambda rng, rows: rng.normal(size=rows).cumsum(),
    "rising": lambda rng, rows: daily(rng, rows) + np.arange(rows) / 300,
    "counts": lambda rng, rows: rng.poisson(2 + wave(rows)).astype(float),
    "rounded": lambda rng, rows: np.round(rng.normal(7, 0.6, rows)),
}


def judged(values, rows_per_event=None, **options):
    """By default the budget is one false event in 200 series."""
    threshold = np.log10(rows_per_event or 200 * len(values))
    return judge(
        Task(np.asarray(values, dtype=float), threshold, calendar_periods=(12.0, DAY, WEEK, 365.25 * DAY), **options)
    )


def told(verdict):
    return [(found.kind, found.first, found.last) for found in verdict.findings]
