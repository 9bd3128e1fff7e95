"""`forecast`: a copy of each series' model goes over rows that have not come yet."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from offbeat._core.arrays import Floats, Ints
from offbeat._core.errors import OffbeatError
from offbeat._core.options import Options
from offbeat._core.records import MISSING, ROW, Records
from offbeat.detection.context.drivers import implying
from offbeat.detection.events import BANDS
from offbeat.detection.live.core import Core
from offbeat.detector.loop import run
from offbeat.preprocess import calendar
from offbeat.preprocess.settings import length_ticks

MOST_ROWS = 20_000_000
_ROWS_AT_ONCE, _SERIES_AT_ONCE = 2**16, 128
_BAND_SIGMAS = 3.0
_UNSEEN = 2.0
"""The slow forecast was measured a row ahead. Far ahead it may err this many times as much."""


def forecast(core: Core, horizon: Any, names: Sequence[str]) -> pl.DataFrame:
    """A series whose step is not known yet has no rows, and one that is warming up has NaN."""
    asked, fleet, clock = Options.of(horizon=horizon), core.fleet, core.clock
    if asked.horizon is None:
        raise OffbeatError("forecast needs a horizon: a duration such as '1d', or a number of rows.")
    if core.method is not None:
        raise OffbeatError("A monitor forecasts only with the default method.")
    slots = fleet.find(names)
    slots = slots[fleet.parts["clocks"]["step"][slots] > 0]
    steps = fleet.steps(slots)
    counts = np.array([length_ticks(asked, "horizon", clock, step) / step + 0.1 for step in steps.tolist()]).clip(min=1)
    if (total := np.floor(counts).sum() * max(len(fleet.channels), 1)) > MOST_ROWS:
        raise OffbeatError(f"That forecast would have {total:,.0f} rows, and the limit is {MOST_ROWS:,}.")
    labels, ticks, bands = list[str](), [np.empty(0, np.int64)], [np.empty((len(BANDS), 0))]
    sizes: list[int] = []
    for part in _parts(counts):
        own, lengths = slots[part], counts[part].astype(np.int64)
        times = [_times(core, slot, length) for slot, length in zip(own.tolist(), lengths.tolist(), strict=True)]
        for slot, when, band in zip(own.tolist(), times, _bands(core, own, times), strict=True):
            name = fleet.names[slot]
            labels += [f"{name}/{channel}" for channel in fleet.channels] or [name]
            sizes += [len(when)] * band.shape[2]
            ticks.append(np.tile(when, band.shape[2]))
            bands.append(band.transpose(0, 2, 1).reshape(len(BANDS), -1))
    series = pl.Series(labels, dtype=pl.String).gather(np.repeat(np.arange(len(labels)), sizes))
    columns = dict(zip(BANDS, np.concatenate(bands, axis=1), strict=True))
    return pl.DataFrame({"series": series, "time": clock.times(np.concatenate(ticks))} | columns)


def _parts(counts: Floats) -> Iterator[slice]:
    size = int(np.clip(_ROWS_AT_ONCE // counts.max(initial=1), 1, _SERIES_AT_ONCE))
    return (slice(first, first + size) for first in range(0, len(counts), size))


def _times(core: Core, slot: int, count: int) -> Ints:
    own = core.fleet.parts["clocks"][slot]
    return calendar.advance(np.full(count, own["latest"]), np.arange(1, count + 1), int(own["step"]), None, core.clock)


def _bands(core: Core, slots: Ints, times: list[Ints]) -> list[Floats]:
    """For each series, each of BANDS by row and channel."""
    assert core.rules is not None
    fleet, lengths = core.fleet, list(map(len, times))
    parts = {key: part.take(slots, axis=0) for key, part in fleet.parts.items()}
    parts["models"]["baseline"]["is_frozen"] = False  # which would keep the band narrow
    parts["models"]["baseline"]["slow_square"] *= _UNSEEN**2
    rows = np.zeros(sum(lengths), ROW)
    rows["series"], rows["tick"] = np.repeat(slots, lengths), np.concatenate(times)
    core.rules.mark(rows)
    rows["series"], rows["step"] = np.repeat(np.arange(len(slots)), lengths), np.repeat(fleet.steps(slots), lengths)
    rows["value"] = rows["expected"] = rows["lower"] = rows["upper"] = np.nan
    rows["status"], rows["is_ignored"] = MISSING, False
    _imply(core, parts, slots, times, rows)
    channels = np.repeat(rows.reshape(-1, 1), max(len(fleet.channels), 1), axis=1)
    run(parts, core.rules.settings, channels)
    bands = np.split(np.array([channels[field] for field in BANDS]), np.cumsum(lengths)[:-1], axis=1)
    for band, counters in zip(bands, parts["counters"], strict=True):
        for channel in np.flatnonzero(counters["active"]).tolist():
            band[:, :, channel] = counters["total"][channel] + band[:, :, channel].cumsum(axis=1)
    return bands


def _imply(core: Core, parts: dict[str, Records], slots: Ints, times: list[Ints], rows: Records) -> None:
    """The drivers to come are missing, and the peers are expected to do as their group is."""
    stage = core.context.stage
    if core.options.given:
        cells = np.full((len(rows), len(core.options.given)), np.nan)
        implying.follow(
            parts["driven"], parts["samples"], False, rows, cells, stage.cells.is_category, np.zeros(len(rows), np.int8)
        )
    elif core.options.peers:
        names, ends = core.fleet.names_at(slots), np.cumsum(list(map(len, times)))
        groups = np.array(
            [core.fleet.slots.get(stage.group_of(name), slot) for name, slot in zip(names, slots, strict=True)]
        )
        members = np.flatnonzero((groups != slots) & ~parts["counters"]["active"][:, 0]).tolist()
        bands = _bands(core, groups[members], [times[each] for each in members]) if members else []
        for member, band in zip(members, bands, strict=True):
            own = rows[ends[member] - len(times[member]) : ends[member]]
            expected, lower, upper = (stage.implied(names[member], levels) for levels in band[..., 0])
            own["implied"], own["vagueness"] = expected, (upper - lower) / (2 * _BAND_SIGMAS)
            own["is_implied"] = ~np.isnan(expected)
