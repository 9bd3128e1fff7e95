"""What the tests of drivers, peers, totals, limits and incidents share."""

from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from live_series import STRICT, times
from polars.testing import assert_frame_equal

from offbeat import Monitor, detect


def looking_back(table, **options):
    return detect(table, **{"budget": STRICT} | options)


def live(table, **options):
    return Monitor(**{"budget": STRICT} | options).update(table)


both_ways = pytest.mark.parametrize("run", [looking_back, live])


def long_table(series, minutes=5, key="host"):
    """Rows in order of time, without those that are NaN."""
    parts = (pl.DataFrame({"time": times(len(own), minutes), key: name, "value": own}) for name, own in series.items())
    return pl.concat(parts).drop_nans().sort("time", maintain_order=True)


def assert_chunks_change_nothing(table, cuts=(), **options):
    """Cut anywhere and at `cuts`, with a restart at every third. Returns the result of one call."""
    whole, monitor = live(table, **options), Monitor(**{"budget": STRICT} | options)
    edges = sorted({0, 1, 2, len(table), *cuts, *np.random.default_rng(0).integers(len(table), size=25).tolist()})
    parts = []
    for number, (first, stop) in enumerate(pairwise(edges)):
        parts.append(monitor.update(table[first:stop]))
        monitor = Monitor.from_bytes(monitor.to_bytes()) if number % 3 == 0 else monitor
    events = pl.concat(part.events for part in parts).unique("id", keep="last")
    assert whole.events.height
    assert_frame_equal(events.sort("id"), whole.events.sort("id"), check_exact=True)
    assert_frame_equal(pl.concat(part.points for part in parts), whole.points, check_exact=True)
    return whole, parts
