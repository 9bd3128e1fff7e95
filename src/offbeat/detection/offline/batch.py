"""One batch of readings: cut into jobs, and put together again with the verdict on each entry."""

from collections.abc import Collection, Iterator
from functools import cached_property

import numpy as np
import polars as pl

from offbeat._core.arrays import Ints
from offbeat.detection.context.staging import Inputs
from offbeat.detection.events import BANDS, points_table
from offbeat.detection.offline.job import Job
from offbeat.detection.offline.plan import Plan
from offbeat.detection.offline.rows import Rows
from offbeat.io.readings import Readings

_ROWS_PER_JOB = 32_768
"""Short series go to a worker several at a time, since each hand-over has a cost."""
LEAST_COST_ROWS = 512
"""A series costs about as much as this many rows, however few it has."""
_LAST_JOBS = 4
"""Towards the end jobs shrink, to leave this many for each core, so that all cores finish together."""

Positions = Ints | slice


class Batch:
    """Readings, and the verdict on those of their entries that have been judged."""

    def __init__(self, readings: Readings) -> None:
        self.readings = readings

    @cached_property
    def rows(self) -> Rows:
        return Rows.unscored(self.readings.values)

    def jobs(self, plan: Plan, begun: int, total: int, only: Collection[str] | None) -> Iterator[tuple[Positions, Job]]:
        """The series, or `only` some, in order, with where their entries lie. `begun` of the `total` came before."""
        names, ticks, inputs = self.readings.names, self.readings.ticks, Inputs.of(self.readings)
        order, edges = _by_series(self.readings)
        work = np.concatenate([[0], np.cumsum(np.maximum(np.diff(edges), LEAST_COST_ROWS))])
        stop = 0
        for first, name in enumerate(names):
            if first < stop or (only is not None and name not in only):
                continue
            # The first jobs are small too, as worker processes start after the first, and repeat it.
            most = min(begun + 1, (total - begun) // (_LAST_JOBS * plan.workers)) if only is None else 1
            stop = max(min(int(work.searchsorted(work[first] + _ROWS_PER_JOB)), first + most, len(names)), first + 1)
            span = slice(int(edges[first]), int(edges[stop]))
            entries = span if order is None else order[span]
            begun += stop - first
            own_edges = (edges[first : stop + 1] - span.start).tolist()
            yield entries, Job(plan, names[first:stop], own_edges, ticks[entries], inputs.at(entries))

    def fill(self, entries: Positions, rows: Rows) -> None:
        if isinstance(entries, slice) and len(rows.status) == len(self.readings.codes):
            self.rows = rows  # A lone series hands its arrays over, which saves a copy of each.
        else:
            self.rows.fill(entries, rows)

    def points(self) -> pl.DataFrame:
        readings = self.readings
        return points_table(readings.names, readings.codes, readings.ticks, readings.clock, **self.rows.columns)

    def channels(self, column: str) -> pl.DataFrame:
        """NaN stands for a band that the method did not give."""
        values, bands = self.readings.values, self.rows.bands
        if column != "value":
            values = np.full(values.shape, np.nan) if bands is None else bands[BANDS.index(column)]
        return pl.DataFrame(values, schema=self.readings.channels, orient="row")


def _by_series(readings: Readings) -> tuple[Ints | None, Ints]:
    """The entries in order of series, or None if they are so already, and where each series begins among them."""
    codes, count = readings.codes, len(readings.names)
    if count == 1:
        return None, np.array([0, len(codes)])
    edges = np.concatenate([[0], np.cumsum(np.bincount(codes, minlength=count))])
    if (codes[1:] >= codes[:-1]).all():
        return None, edges
    # NumPy sorts 16-bit keys in linear time.
    return np.argsort(codes.astype(np.uint16) if count <= 2**16 else codes, kind="stable"), edges
