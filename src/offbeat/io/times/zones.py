"""Between wall-clock time and UTC, through clock changes. The host's own zone plays no part.

Every offset comes from Polars' database of zones, by which the results are shown too. Python's may be older or newer.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from functools import cache, lru_cache
from zoneinfo import available_timezones

import numpy as np
import polars as pl
from numpy.typing import NDArray

from offbeat._core.arrays import Ints
from offbeat._core.durations import DAY, HOUR
from offbeat._core.errors import OffbeatError

EPOCH = datetime(1970, 1, 1)
TICK = timedelta(microseconds=1)

# For each series that has met a repeated hour: the latest wall time in it, and whether its rows have gone back yet.
# For times of day without dates: its latest tick.
Repeats = Mapping[str, tuple[int, bool]]

# Many zones share their offsets, so the best known of each kind is tried first.
_WELL_KNOWN = (
    *("Europe/Berlin", "Europe/London", "Europe/Athens", "America/New_York", "America/Chicago", "America/Denver"),
    *("America/Los_Angeles", "Australia/Sydney", "Pacific/Auckland", "Asia/Kolkata"),
)
_OFFSET_PROBES = 50
_DAYS_PER_PROBE = 3  # no zone has changed its clocks and changed them back in less
_MOST_STEADY_DAYS = 100  # beyond this, Polars converts a short series sooner than its days are probed


def wall_time(tick: int) -> datetime:
    """The datetime, without a zone, that a tick stands for."""
    return EPOCH + tick * TICK


@cache
def checked(zone: str) -> str:
    """The zone, if it is in the database."""
    try:
        pl.Series([EPOCH]).dt.replace_time_zone(zone)
    except pl.exceptions.PolarsError:
        raise OffbeatError(f"The time zone {zone[:60]!r} is not known; use one such as 'Europe/Berlin'.") from None
    return zone


def _offsets(zone: str, instants: Ints) -> Ints:
    zoned = pl.Series(instants).cast(pl.Datetime("us", zone))
    offsets: Ints = zoned.dt.replace_time_zone(None).to_physical().to_numpy() - instants
    return offsets


@lru_cache(maxsize=1024)
def _offset_around(zone: str, first_day: int, last_day: int) -> int | None:
    days = np.array([*range(first_day - 1, last_day, _DAYS_PER_PROBE), last_day + 2])
    offsets = set(_offsets(zone, days * DAY).tolist())
    return offsets.pop() if len(offsets) == 1 else None


def _steady_offset(ticks: Ints, zone: str) -> int | None:
    """The one offset of ticks that lie far from any clock change, which spares a few rows a call to Polars."""
    if zone == "UTC" or not len(ticks):
        return 0
    first, last = (ticks[0], ticks[0]) if len(ticks) == 1 else (ticks.min(), ticks.max())
    first_day, last_day = int(first) // DAY, int(last) // DAY
    return _offset_around(zone, first_day, last_day) if last_day - first_day <= _MOST_STEADY_DAYS else None


def to_wall(instants: Ints, zone: str) -> Ints:
    """What the clocks of a zone showed at each instant."""
    offset = _steady_offset(instants, zone)
    return instants + (_offsets(zone, instants) if offset is None else offset)


def to_instants(
    walls: Ints, zone: str, series_of: Callable[[int], str], repeats: Repeats, notes: list[str]
) -> tuple[Ints, Repeats]:
    """The instants of wall times. A repeated hour is resolved by row order, going on from earlier `repeats`."""
    offset = _steady_offset(walls, zone)
    if offset is not None:
        return walls - offset, repeats
    naive = pl.Series(walls).cast(pl.Datetime("us"))
    plain = naive.dt.replace_time_zone(zone, ambiguous="null", non_existent="null").to_physical()
    instants = plain.fill_null(0).to_numpy(writable=True)
    unclear = plain.is_null().arg_true().to_numpy()
    directions = np.sign(np.diff(walls))
    newest_first = bool(directions.sum() < -1)
    passes, skipped = dict(repeats), []
    for row in unclear.tolist():
        wall = int(walls[row])
        before, after = _offsets_of_wall(zone, wall)
        if before < after:
            skipped.append(wall)
            instants[row] = wall - before
        else:
            again = _seen_before(passes, series_of(row), -wall if newest_first else wall)
            instants[row] = wall - (after if again != newest_first else before)
    if skipped:
        notes.append(
            f"{wall_time(skipped[0])} does not exist in {zone}, where the clocks went forward; "
            f"{len(skipped):,} such row(s) were read as if the clocks had not changed yet."
        )
    if len(unclear) > len(skipped):
        notes.append(f"{len(unclear) - len(skipped):,} row(s) in an hour that {zone} repeats were placed by row order.")
    return instants, passes


@lru_cache(maxsize=4096)
def _offsets_of_wall(zone: str, wall: int) -> tuple[int, int]:
    """The offsets before and after the clock change that a wall time lies in."""
    before, after = _offsets(zone, np.array([wall - DAY, wall + DAY])).tolist()
    return before, after


def _seen_before(passes: dict[str, tuple[int, bool]], series: str, wall: int) -> bool:
    latest, gone_back = passes.get(series, (wall - DAY, False))
    if abs(wall - latest) >= DAY:
        passes[series] = (wall, False)
        return False
    passes[series] = (max(latest, wall), gone_back or wall < latest)
    return gone_back or wall <= latest


def over_midnights(clocks: Ints, series: list[str], groups: NDArray[np.int32], latest: Repeats) -> tuple[Ints, Repeats]:
    """Times of day without dates, counted on from the first midnight. A long step back begins the next day."""
    before = np.array([latest.get(name, (0, False))[0] for name in series], dtype=np.int64)[groups]
    step = pl.col("clock") - pl.col("clock").shift().fill_null(pl.col("before") % DAY)
    days = pl.col("before") // DAY + (step < -DAY // 2).cum_sum()
    rows = pl.DataFrame({"group": groups, "clock": clocks, "before": before})
    rows = rows.select("group", tick=(pl.col("clock") + days * DAY).over("group"))
    last = {series[group]: (tick, False) for group, tick in rows.group_by("group").last().iter_rows()}
    return rows["tick"].to_numpy(), {**latest, **last}


def zone_with(instants: Ints, offsets: Ints) -> str | None:
    """A zone that had these offsets at these instants, since text gives offsets but seasons need a zone."""
    first = int(offsets[0])
    if first % HOUR == 0 and -12 * HOUR <= first <= 14 * HOUR and (offsets == first).all():
        return f"Etc/GMT{-first // HOUR:+d}" if first else "UTC"
    changes = np.flatnonzero(np.diff(offsets))[:_OFFSET_PROBES]
    rows = np.concatenate([changes, changes + 1, np.linspace(0, len(offsets) - 1, _OFFSET_PROBES, dtype=np.int64)])

    def fits(zone: str) -> bool:
        with suppress(OffbeatError):  # the names are the host's
            return np.array_equal(_offsets(checked(zone), instants[rows]), offsets[rows])
        return False

    return next(filter(fits, _WELL_KNOWN), None) or next(
        (zone for zone in sorted(available_timezones()) if "/" in zone and fits(zone)), None
    )
