"""Where absent rows are zeros, a series that appears was zero before. Its first values are judged against that."""

from dataclasses import replace

import numpy as np

from offbeat.io import Readings
from offbeat.watch.group import Group

LEADING_ZEROS = 300
"""Enough for the first value alone to be rare at any step."""


def with_zeros_before(readings: Readings, group: Group) -> Readings:
    """The readings, led by zeros for each new series, as far back as its source is known to have had data."""
    options = group.source.options
    is_compared = options.joint or options.given or options.peers or options.total
    if options.absent != "zero" or is_compared or readings.clock.kind == "rows":
        return readings
    new = np.flatnonzero([name not in group.homes for name in readings.names])
    if not len(new) or not (step := group.step or _spacing(readings)):
        return readings
    firsts = np.full(len(readings.names), np.iinfo(np.int64).max)
    np.minimum.at(firsts, readings.codes, readings.ticks)
    ticks = firsts[new, None] - step * np.arange(LEADING_ZEROS, 0, -1)
    # A query that has had no series at all has been answered all the same.
    is_known = (ticks >= group.position["since"]) | (firsts[new, None] > group.position.get("live_from", np.inf))
    codes = np.broadcast_to(new[:, None], ticks.shape)[is_known].astype(np.int32)
    return replace(
        readings,
        codes=np.concatenate([codes, readings.codes]),
        ticks=np.concatenate([ticks[is_known], readings.ticks]),
        values=np.concatenate([np.zeros(len(codes)), readings.values]),
    )


def _spacing(readings: Readings) -> int:
    """The step of a stream that no monitor has seen yet, from the series that has most rows."""
    spacings = np.diff(np.unique(readings.ticks[readings.codes == np.bincount(readings.codes).argmax()]))
    return int(spacings.min()) if len(spacings) else 0
