"""What ticks mean, and the way back from them to the user's own times."""

from dataclasses import asdict, dataclass
from datetime import date, datetime, timedelta
from functools import cached_property
from numbers import Real
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from offbeat._core.arrays import Ints
from offbeat._core.durations import DAY
from offbeat._core.errors import OffbeatError
from offbeat.io.times import zones
from offbeat.io.times.stamps import parse_stamps

ClockKind = Literal["rows", "number", "time"]
Shown = Literal["integer", "float", "date", "duration", "ms", "us", "ns"]

FLOAT_TICKS = 10**9  # ticks in one unit of a time column that holds fractions
FIRST_EPOCH = 10**8  # as seconds this is 1973; smaller numbers are counts
_EPOCH_UNITS = ((10**17, 1e-3), (10**14, 1.0), (10**11, 1e3), (0, 1e6))


def epoch_unit(size: float) -> float:
    """Ticks in one unit of an epoch time of this size: seconds, or milli-, micro- or nanoseconds."""
    return next(unit for least, unit in _EPOCH_UNITS if abs(size) >= least)


@dataclass(frozen=True)
class Clock:
    """Ticks are row numbers, plain numbers such as years, or microseconds since 1970.

    Microseconds are UTC if `zone` is known, and wall time otherwise. `shown` is the type that times come back in,
    and `shown_zone` their zone where it is not `zone`. Plain numbers shown as "float" have FLOAT_TICKS ticks each.

    >>> Clock("time", "Europe/Berlin").tick("1970-01-01 01:00:01")
    1000000
    """

    kind: ClockKind = "rows"
    zone: str | None = None
    shown: Shown = "us"
    shown_zone: str | None = None
    date_order: str | None = None

    @property
    def ticks_per_unit(self) -> int:
        """The ticks in one of a clock's plain numbers."""
        return FLOAT_TICKS if self.shown == "float" else 1

    @cached_property
    def dtype(self) -> pl.DataType:
        """The type of `times`."""
        if self.kind != "time" or self.shown == "integer" or self.shown == "float":
            return pl.Float64() if self.shown == "float" else pl.Int64()
        if self.shown == "date":
            return pl.Date()
        if self.shown == "duration":
            return pl.Duration("us")
        return pl.Datetime(self.shown, self.shown_zone or self.zone)

    def times(self, ticks: ArrayLike) -> pl.Series:
        """Ticks as times of the input's own type and zone."""
        counts = np.asarray(ticks, dtype=np.int64)
        if self.shown == "float":
            return pl.Series("time", counts // FLOAT_TICKS + counts % FLOAT_TICKS / FLOAT_TICKS)
        if self.shown == "date":
            counts = self.local(counts) // DAY
        elif self.shown in ("ms", "ns"):
            counts = counts // 1000 if self.shown == "ms" else counts * 1000
        return pl.Series("time", counts).cast(self.dtype)

    def local(self, ticks: ArrayLike) -> Ints:
        """Ticks as the clock on the wall showed them."""
        instants = np.asarray(ticks, dtype=np.int64)
        return zones.to_wall(instants, self.zone) if self.zone else instants

    def tick(self, time: Any) -> int:
        """The tick of a time that a user gave as text, a datetime, a date or a number."""
        given = _plain(time)
        if isinstance(given, Real) and abs(float(given)) < 2**63:
            if self.kind != "time":
                return round(float(given) * self.ticks_per_unit)
            if abs(float(given)) >= FIRST_EPOCH:
                return round(float(given) * epoch_unit(float(given)))
        elif self.kind == "time" and isinstance(given, timedelta):
            return given // zones.TICK
        elif self.kind == "time" and (parts := self._wall_and_offset(given)):
            wall, offset = parts
            if self.zone is None:
                return wall
            if offset is not None:
                return wall - offset
            return int(zones.to_instants(np.array([wall]), self.zone, str, {}, [])[0][0])
        wanted = {"rows": "a row number", "number": "a plain number", "time": "a time such as 2024-01-31 12:00"}
        raise OffbeatError(f"Cannot place {time!r} among the times of the data; give {wanted[self.kind]}.")

    def _wall_and_offset(self, time: Any) -> tuple[int, int | None] | None:
        if isinstance(time, datetime) and time == time:  # pandas' missing time is a datetime unequal to itself
            offset = time.utcoffset()
            wall = (time.replace(tzinfo=None) - zones.EPOCH) // zones.TICK
            return wall, None if offset is None else offset // zones.TICK
        if not isinstance(time, str | date):
            return None
        walls, offsets, _ = parse_stamps(
            pl.Series("time", [str(time)]), self.date_order, dated=self.shown != "duration"
        )
        return None if walls[0] is None else (walls[0], None if offsets is None else offsets[0])

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Clock":
        return cls(**saved)


def _plain(time: Any) -> Any:
    if isinstance(time, np.datetime64):
        return time.astype("datetime64[us]").item()
    try:
        return float(time) if isinstance(time, str) else time
    except ValueError:
        return time
