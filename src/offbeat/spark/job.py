"""The columns' roles, settled once on the driver, and the way from Spark's rows to the library and back.

Instants travel as microseconds, since Spark would hand them over as wall-clock times of the session's zone.
"""

import datetime as dt
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import polars as pl
import pyarrow as pa
from pyspark.sql import DataFrame, types
from pyspark.sql import functions as sql
from pyspark.sql.pandas.types import from_arrow_schema

from offbeat import io
from offbeat._core.arrays import Ints
from offbeat._core.errors import OffbeatError
from offbeat._core.options import Options
from offbeat.detection.events import TIME_COLUMNS, Event, events_table
from offbeat.detection.result import Result
from offbeat.detection.result.incidents import Incidents
from offbeat.io import Clock
from offbeat.io.times.clock import epoch_unit

_EXAMPLES = {
    types.TimestampType: dt.datetime(2000, 1, 1, tzinfo=dt.UTC),
    types.TimestampNTZType: dt.datetime(2000, 1, 1),
    types.DateType: dt.date(2000, 1, 1),
    types.IntegralType: 1,
    types.NumericType: 0.5,
}
_SMALL_TYPES = {pa.large_string(): pa.string(), pa.large_list(pa.large_string()): pa.list_(pa.string())}
"""Spark takes these in place of those that Polars gives."""


@dataclass(frozen=True)
class SparkJob:
    options: Options
    by: tuple[str, ...]
    time: str
    values: tuple[str, ...]
    is_instant: bool
    """Whether the time column holds Spark's timestamps."""
    clock: Clock
    """What the events' times are. Spark must know that before any series is judged."""
    is_shared: bool = False
    """Whether all rows go to one executor, whatever the options."""

    @classmethod
    def of(cls, frame: DataFrame, options: Options) -> Self:
        """A stream has no rows to look at yet, so the reader chooses from the columns' names and types."""
        example = {
            field.name: [next((cell for kind, cell in _EXAMPLES.items() if isinstance(field.dataType, kind)), "text")]
            for field in frame.schema
        }
        example |= {name: [0.5] for name in options.value or () if name in example}
        if isinstance(options.time, str) and example.get(options.time) == ["text"]:
            raise OffbeatError(f"Cast the column {options.time!r} to timestamps, so that all executors read it alike.")
        layout = io.read(pl.DataFrame(example), options).layout
        if len(layout.time.columns) != 1:
            raise OffbeatError("Spark's rows have no order, so name one time column of timestamps, dates or numbers.")
        (time,) = layout.time.columns
        # A count needs no column of values.
        values = () if options.aggregate == "count" and not options.value else layout.values
        settled = replace(options, time=time, value=values or None, by=layout.by, given=layout.given or None)
        if unknown := [key for key in _peer_keys(settled) if key not in layout.by]:
            raise OffbeatError(f"peers names {unknown[0]!r}, which is not among the by columns.")
        is_instant = isinstance(frame.schema[time].dataType, types.TimestampType)
        return cls(settled, layout.by, time, values, is_instant, layout.clock)

    def having_seen(self, times: pl.Series) -> tuple[Self, Ints]:
        """The job once some real times have shown what they are, such as seconds since 1970, and their ticks."""
        readings = self._read(times)
        return replace(self, clock=readings.clock), readings.ticks

    @property
    def keys(self) -> list[str]:
        """The names of the columns `by` in `rows`."""
        return [_plain_name(number) for number in range(len(self.by))]

    @property
    def groups(self) -> list[Any]:
        """What the rows are grouped by: a series' keys, unless it is judged together with others."""
        if self.is_whole:
            return [sql.lit("all")]
        return [
            key for key, name in zip(self.keys, self.by, strict=True) if name in (_peer_keys(self.options) or self.by)
        ]

    @property
    def is_whole(self) -> bool:
        """Whether all rows are one group."""
        return self.is_shared or self.options.total or self.options.peers is True

    @property
    def stamp(self) -> str:
        """That of the time."""
        return _plain_name(len(self.by))

    @property
    def schema(self) -> types.StructType:
        return from_arrow_schema(self._arrow_schema, prefer_timestamp_ntz=True)

    def rows(self, frame: DataFrame) -> DataFrame:
        """The keys, the time, the values and the drivers of the rows that have a time."""
        time = sql.unix_micros(_column(self.time)) if self.is_instant else _column(self.time)
        values = [_column(name).try_cast("double") for name in self.values]
        given = [_as_driver(name, frame.schema[name].dataType) for name in self.options.given or ()]
        timed = frame.where(_column(self.time).isNotNull()).select(*map(_column, self.by), time, *values, *given)
        return timed.toDF(*map(_plain_name, range(len(timed.columns))))

    def events(self, rows: pl.DataFrame, judge: Callable[[pl.DataFrame], Result]) -> pa.Table:
        """On an executor: the events of one group of `rows`."""
        names = (*self.by, self.time, *self.values, *(self.options.given or ()))
        table = pl.DataFrame(dict(zip(names, rows, strict=False)))
        table = self._with_instants(table.sort(self.time, *self.by, *self.values))
        try:
            result = judge(table)
            events, failures = self._portable(result.polars_events, table[self.time]), result.failures
        except Exception as error:  # An error that left the executor would end the job for every series.
            events, failures = self._arrow_schema.empty_table(), dict.fromkeys(self.names(table), str(error))
        return pa.concat_tables([events, self._failed(failures)]) if failures else events

    def with_incidents(self, events: pa.Table, extents: tuple[Ints, Ints, Ints]) -> pa.Table:
        """On one executor: all the events of a batch, grouped. `extents` are those of `Incidents.looking_back`."""
        table = pl.DataFrame(events)
        found = table.filter(pl.col("kind") != "failed")
        if found.is_empty():
            return events
        starts = found["start"].to_numpy() if self.clock.zone else self._read(found["start"]).ticks
        outlines = [
            Event(identity, name, "point", start, start, start, False, 0.0, None, 0.0, 0.0, (), "")
            for identity, name, start in zip(found["id"], found["series"], starts.tolist(), strict=True)
        ]
        numbers = {event.id: event.incident for event in Incidents.looking_back(outlines, *extents)}
        incident = pl.Series([numbers.get(identity) for identity in table["id"]], dtype=pl.Int64)
        return table.with_columns(incident=incident).to_arrow().cast(self._arrow_schema)

    def names(self, table: pl.DataFrame) -> list[str]:
        """The series in a table."""
        firsts = table.unique(self.by, maintain_order=True).select(*self.by, *self.values)
        return io.read(firsts, replace(self.options, time=None, given=None)).names

    def finished(self, events: DataFrame) -> DataFrame:
        numbers = {name: sql.coalesce(name, sql.lit(float("nan"))) for name in ("score", "value", "expected")}
        times = {name: sql.timestamp_micros(name) for name in TIME_COLUMNS if self.clock.zone}
        return events.withColumns(numbers | times)

    @cached_property
    def _arrow_schema(self) -> pa.Schema:
        own = events_table([], Clock() if self.clock.zone else self.clock).to_arrow().schema
        return pa.schema((field.name, _SMALL_TYPES.get(field.type, field.type)) for field in own)

    def _with_instants(self, table: pl.DataFrame) -> pl.DataFrame:
        return table.cast({self.time: pl.Datetime("us", "UTC")}) if self.is_instant else table

    def _portable(self, events: pl.DataFrame, given: pl.Series) -> pa.Table:
        """The events in the job's schema. `given` is their time column."""
        if events.is_empty():
            return self._arrow_schema.empty_table()
        if not self.is_whole:  # Each group would number its own.
            events = events.with_columns(incident=pl.lit(None, pl.Int64))
        are_times, times = events["start"].dtype.is_temporal(), pl.col(TIME_COLUMNS)
        if are_times and self.clock.zone:
            events = events.with_columns(times.dt.epoch("us"))
        elif are_times and self.clock.kind != "time" and self._read(given).layout.time.numbers == "epoch":
            # No row of a stream was seen in time, so its seconds since 1970 go back as the numbers that they were.
            events = events.with_columns((times.dt.epoch("us") / epoch_unit(given[-1])).cast(self.clock.dtype))
        elif are_times != (self.clock.kind == "time"):
            raise OffbeatError(f"Cast the column {self.time!r} to timestamps or dates, as it is read in several ways.")
        return events.to_arrow().cast(self._arrow_schema)

    def _read(self, times: pl.Series) -> io.Readings:
        table = self._with_instants(times.to_frame(self.time)).with_columns(
            pl.lit(0.0).alias(value := f"{self.time} value")
        )
        return io.read(table, replace(self.options, value=(value,), by=None, joint=False, given=None))

    def _failed(self, reasons: Mapping[str, str]) -> pa.Table:
        rows = [
            {"id": f"{name}#failed", "series": name, "kind": "failed", "reason": reason}
            for name, reason in reasons.items()
        ]
        return pa.Table.from_pylist(rows, self._arrow_schema)


def _peer_keys(options: Options) -> tuple[str, ...]:
    return () if isinstance(options.peers, bool) else options.peers


def _as_driver(name: str, dtype: types.DataType) -> Any:
    if isinstance(dtype, types.BooleanType):
        return _column(name)
    return _column(name).cast("double" if isinstance(dtype, types.NumericType) else "string")


def _plain_name(number: int) -> str:
    """PySpark cannot pass on a column with a dot in its name."""
    return f"column_{number}"


def _column(name: str) -> Any:
    """The column of exactly this name, although it may hold dots or backticks."""
    return sql.col("`{}`".format(name.replace("`", "``")))
