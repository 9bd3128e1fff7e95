"""Series for the tests of `detect`, and a method so plain that only the grid is under test."""

import numpy as np
import polars as pl

from offbeat._core.arrays import runs
from offbeat.verdict import Finding, Verdict

DAY = 288
"""Rows of five minutes."""


def times(count, minutes=5, start="2024-01-08"):
    """From a Monday."""
    return np.datetime64(start, "us") + np.arange(count) * np.timedelta64(minutes, "m")


def noise(count, seed=0):
    return np.random.default_rng(seed).normal(100, 1, count)


def daily(count, seed=0):
    return noise(count, seed) + 20 * np.sin(2 * np.pi * np.arange(count) / DAY)


def table(values, when=None):
    return pl.DataFrame({"time": times(len(values)) if when is None else when, "value": values})


def spiked(values, row, by=40):
    values = values.copy()
    values[row] += by
    return values


def said(result, words):
    return any(words in note for note in result.notes)


def spans(result):
    return result.polars_events.select("kind", "start", "end").rows()


class Plain:
    """Flags what lies ten or more from the median, and remembers the last task."""

    def __call__(self, task):
        self.task = task
        values = task.values
        level = np.full(len(values), np.nanmedian(values))
        distance = np.abs(values - level)
        findings = [
            Finding("point", first, stop - 1, first, distance[first], "up", values[first], level[first], "far")
            for first, stop in zip(*runs(distance >= 10), strict=True)
        ]
        return Verdict(level, level - 10, level + 10, distance, findings)
