"""`Monitor`: the live detector that users hold."""

from collections.abc import Iterable, Sequence
from datetime import date
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import Any, Self, Unpack

import numpy as np
import polars as pl

from offbeat._core.checks import spelled_out
from offbeat._core.files import PathLike
from offbeat._core.options import (
    Absent,
    AdjustableKeywords,
    Aggregate,
    BudgetFor,
    DateOrder,
    Names,
    OnChange,
    Options,
    Period,
    Time,
)
from offbeat._core.reasons import counted
from offbeat._core.records import VERDICT
from offbeat._core.state import State
from offbeat.detection.context.totals import causes_table
from offbeat.detection.events import Event, events_table, no_events, points_table
from offbeat.detection.live.core import Core
from offbeat.detection.live.forecast import forecast
from offbeat.detection.live.update import Update
from offbeat.detection.live.wording import in_raising_order
from offbeat.detection.result import Deferred, Result, Table, near_misses, overview
from offbeat.detection.result.incidents import Incidents
from offbeat.io import Clock, Readings, read
from offbeat.io.columns.extract import no_readings
from offbeat.verdict import Direction, Method


class Monitor:
    """Judges rows as they arrive, in bounded memory. A verdict uses only the rows up to its own.

    Scores and events are the same however the rows are split among calls, and across `save` and `load`. One monitor
    serves one thread at a time.

    Parameters
    ----------
    budget
        The most false events to expect per series, such as "1/week" or "1/5000 points". The default is one a week, or
        one in 200 rows if that is rarer, or one in 10,000 rows without times.
    budget_for
        Whether "each" series has that budget, or "all" of them share it.
    time, value, by
        The columns of the time, the values and the series' names. By default they are inferred from the first rows.
    joint, reference, period, tz, holidays, direction, min_change, ignore
        As in `detect`.
    on_change, date_order, absent, sheet, given, peers, total, limit, horizon, min_duration, aggregate, step
        As in `detect`.
    since
        Report only the events that reach past this time.
    method
        A named method or a `Recipe` that does not look ahead, in place of the default.

    Examples
    --------
    >>> monitor = Monitor(budget="1/100000 points")
    >>> _ = monitor.update(np.random.default_rng(0).normal(50, 1, 1000))
    >>> monitor.update([50.3, 80.0]).points["status"][-1]
    'anomalous'
    """

    def __init__(
        self,
        *,
        budget: str | None = None,
        budget_for: BudgetFor = "each",
        time: Names | None = None,
        value: Names | None = None,
        by: Names | None = None,
        joint: bool = False,
        reference: Time | None = None,
        period: Period | Iterable[Period] | None = None,
        tz: str | None = None,
        holidays: str | Iterable[str | date] | None = None,
        direction: Direction = "both",
        min_change: float | str | None = None,
        ignore: str | tuple[Time, Time] | Iterable[str | tuple[Time, Time]] | None = None,
        on_change: OnChange = "adapt",
        date_order: DateOrder | None = None,
        absent: Absent = "missing",
        sheet: str | int | None = None,
        given: Names | None = None,
        peers: bool | Names = False,
        total: bool = False,
        limit: float | tuple[float | None, float | None] | None = None,
        horizon: Period | None = None,
        since: Time | None = None,
        min_duration: Period | None = None,
        aggregate: Aggregate | None = None,
        step: Period | None = None,
        method: Method | str | None = None,
        **unknown: object,
    ) -> None:
        named = {name: argument for name, argument in locals().items() if name not in ("self", "method", "unknown")}
        self._core, self._pandas = Core(Options.of(**named, **unknown), method), False
        self._incidents = Incidents(by_raising=joint)

    def update(self, data: Any = None, *, now: Any = None) -> Result:
        """Judge any number of rows of any number of series, each series in order of time.

        Parameters
        ----------
        data
            The rows, in any form that `detect` takes, or ready-made `Readings`. It may be left out if `now` is given.
        now
            The present time. A gap opens for each series that has gone silent by then.

        Returns
        -------
        Result
            The verdicts on these rows, and the events that they opened, extended, closed or drew into an incident.
        """
        core, readings = self._core, self._read(data)
        clock = readings.clock if readings.names else core.clock
        # Rows without times are numbered as they come, so none is ever overdue.
        update = core.update(readings, None if now is None or clock.kind == "rows" else clock.tick(now))
        if readings.names or core.layout is None:
            self._pandas = readings.pandas
        events, members = self._grouped(update)
        tables: dict[str, Deferred] = {
            "events": lambda: _table(events, update.clock),
            "points": update.points,
            "incidents": lambda: overview.incidents(members, update.clock, core.labels),
            "near_misses": lambda: near_misses.table(update.near_misses(), update.clock),
        }
        if core.options.peers:
            tables["groups"] = lambda: update.points(of_groups=True)
        if totals := core.context.stage.totals:
            tables["causes"] = lambda: causes_table(update.causes, totals.keys(core.labels))
        readings = update.readings
        return Result(
            tables,
            options=core.options,
            method=core.method,
            live=True,
            notes=[*readings.notes, *update.notes],
            failed=readings.failed,
            thresholds=dict(zip(readings.names, update.thresholds.tolist(), strict=True)),
            pandas=self._pandas,
            eventless=None if events else update.clock,
            index=readings.index,
            forecast=lambda horizon: forecast(
                core, horizon, [name for name in readings.names if name in core.fleet.slots]
            ),
            channels_of=update.channels if readings.channels else None,
        )

    @property
    def options(self) -> Options:
        return self._core.options

    @property
    def method(self) -> Method | str | None:
        return self._core.method

    @property
    def series(self) -> list[str]:
        """The names of the series being followed."""
        return list(self._core.fleet.names)

    @property
    def clock(self) -> Clock:
        """What the data's times are, once there has been any."""
        return self._core.clock

    def open_events(self, series: Names | None = None) -> pl.DataFrame:
        """The events that are still going on.

        Parameters
        ----------
        series
            One name or several. By default all.

        Returns
        -------
        pl.DataFrame
            A Polars table like `Result.events`.

        Examples
        --------
        >>> monitor = Monitor(limit=95)
        >>> _ = monitor.update([*np.random.default_rng(0).normal(50, 1, 100), 99])
        >>> monitor.open_events().is_empty()
        False
        """
        return _table(self._incidents.follow(self._core.open_events(self._names(series))), self.clock)

    def latest(self) -> pl.DataFrame:
        """The verdict on each series' newest row that has a value.

        Returns
        -------
        pl.DataFrame
            A Polars table with the columns of `Result.points`, and `threshold`.

        Examples
        --------
        >>> monitor = Monitor()
        >>> _ = monitor.update({"cpu": [3.0, 4.0]})
        >>> monitor.latest().select("series", "value", "status").rows()
        [('cpu', 4.0, 'warming_up')]
        """
        fleet, rules = self._core.fleet, self._core.rules
        slots = np.flatnonzero(fleet.parts["latest"]["step"])
        rows = fleet.parts["latest"][slots]
        columns = {field: rows[field].copy() for field in ("value", *VERDICT, "status")}
        thresholds = rules.thresholds(fleet.steps(slots), len(fleet.names)) if rules else np.empty(0)
        table = points_table(fleet.names, slots, rows["tick"].copy(), self.clock, **columns)
        return table.with_columns(threshold=pl.Series(thresholds, dtype=pl.Float64))

    def forecast(self, horizon: Period, series: Names | None = None) -> Table:
        """Forecast the rows to come.

        Parameters
        ----------
        horizon
            How far ahead, as a duration or a number of rows.
        series
            One name or several. By default all.

        Returns
        -------
        Table
            The `series`, `time`, `expected`, `lower` and `upper` of each row.

        Examples
        --------
        >>> monitor = Monitor()
        >>> _ = monitor.update(np.random.default_rng(0).normal(50, 1, 100))
        >>> monitor.forecast(3)["time"].to_list()
        [100, 101, 102]
        """
        table = forecast(self._core, horizon, self._names(series))
        return table.to_pandas() if self._pandas else table

    def accept(self, series: str) -> pl.DataFrame:
        """Take a series' open change as its new normal.

        Parameters
        ----------
        series
            Its name.

        Returns
        -------
        pl.DataFrame
            That event, closed.

        Examples
        --------
        >>> monitor = Monitor(on_change="hold")
        >>> _ = monitor.update({"load": np.random.default_rng(0).normal(50, 1, 1100) + 30 * (np.arange(1100) >= 1000)})
        >>> monitor.accept("load")["open"].to_list()
        [False]
        """
        return self._closed(self._core.accept(series))

    def ignore(self, first: Any, last: Any) -> None:
        """Add a range of times that raises nothing and teaches nothing. Rows already judged stay as they were.

        Parameters
        ----------
        first, last
            The first and the last time of the range. Both are included.

        Examples
        --------
        >>> monitor = Monitor()
        >>> monitor.ignore(1, 2)
        >>> monitor.update([5, 6, 7, 8]).points["status"].to_list()
        ['warming_up', 'ignored', 'ignored', 'warming_up']
        """
        self.configure(ignore=[*(self.options.ignore or ()), (first, last)])

    @spelled_out
    def configure(self, **changes: Unpack[AdjustableKeywords]) -> None:
        """Change what raises an event, and keep what has been learned.

        Parameters
        ----------
        **changes
            New values of `budget`, `budget_for`, `direction`, `min_change`, `on_change`, `holidays`, `ignore`,
            `min_duration`, `since`, `limit` or `horizon`. None restores the default. With a `method`, the first five
            cannot change.

        Examples
        --------
        >>> monitor = Monitor()
        >>> monitor.configure(direction="up")
        >>> monitor.options.direction
        'up'
        """
        self._core.configure(changes)

    def reset(self, series: Names) -> pl.DataFrame:
        """Make series learn again from nothing.

        Parameters
        ----------
        series
            One name or several.

        Returns
        -------
        pl.DataFrame
            Their open events, closed.

        Examples
        --------
        >>> monitor = Monitor()
        >>> _ = monitor.update({"cpu": np.random.default_rng(0).normal(50, 1, 100)}), monitor.reset("cpu")
        >>> monitor.update({"cpu": [50.0]}).points["status"][0]
        'warming_up'
        """
        return self._closed(self._core.reset(self._names(series)))

    def forget(self, series: Names) -> pl.DataFrame:
        """Stop following series, and free their memory.

        Parameters
        ----------
        series
            One name or several.

        Returns
        -------
        pl.DataFrame
            Their open events, closed.

        Examples
        --------
        >>> monitor = Monitor()
        >>> _ = monitor.update({"cpu": [3.0], "disk": [7.0]}), monitor.forget("cpu")
        >>> monitor.series
        ['disk']
        """
        closed = self._closed(self._core.forget(names := self._names(series)))
        self._incidents.forget(names)
        return closed

    def copy(self, series: Names | None = None) -> Self:
        """Take a snapshot, which another thread can save while this monitor goes on.

        Parameters
        ----------
        series
            One name or several. By default all.

        Returns
        -------
        Self
            An independent monitor of those series.

        Examples
        --------
        >>> monitor = Monitor()
        >>> _ = monitor.update({"cpu": [3.0], "disk": [7.0]})
        >>> monitor.copy("cpu").series
        ['cpu']
        """
        return self._restored([self._state(self._names(series))], self.method)

    def save(self, path: PathLike) -> None:
        """Write the options and all that has been learned. A crash leaves the old file or the new.

        Parameters
        ----------
        path
            The file to write.

        Examples
        --------
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     Monitor(budget="1/day").save(f"{folder}/monitor.state")
        """
        self._state().save(path)

    @classmethod
    def load(cls, path: PathLike, *, method: Method | None = None) -> Self:
        """Read a monitor that `save` wrote.

        Parameters
        ----------
        path
            The file.
        method
            The saved monitor's method, if it has no name, as a `Recipe` has not.

        Returns
        -------
        Self
            A monitor that goes on exactly as the saved one would have.

        Examples
        --------
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     Monitor(budget="1/day").save(f"{folder}/monitor.state")
        ...     Monitor.load(f"{folder}/monitor.state").options.budget
        '1/day'
        """
        return cls._restored([State.load(path)], method)

    def to_bytes(self, series: Names | None = None) -> bytes:
        """Save some series or all in memory.

        Parameters
        ----------
        series
            One name or several. By default all.

        Returns
        -------
        bytes
            What `save` writes, for `from_bytes`.

        Examples
        --------
        >>> Monitor.from_bytes(Monitor(budget="1/day").to_bytes()).options.budget
        '1/day'
        """
        return self._state(None if series is None else self._names(series)).to_bytes()

    @classmethod
    def from_bytes(cls, part: bytes, *more: bytes, method: Method | None = None) -> Self:
        """Restore a monitor from one or more results of `to_bytes`.

        Parameters
        ----------
        part, *more
            The parts. Where they differ, the last counts.
        method
            The saved monitor's method, if it has no name, as a `Recipe` has not.

        Returns
        -------
        Self
            One monitor with the series of all the parts.

        Examples
        --------
        >>> monitor = Monitor()
        >>> _ = monitor.update({"cpu": [3.0], "disk": [7.0]})
        >>> Monitor.from_bytes(monitor.to_bytes("cpu"), monitor.to_bytes("disk")).series
        ['cpu', 'disk']
        """
        return cls._restored([State.from_bytes(each, "The saved monitor") for each in (part, *more)], method)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(self.from_bytes, method=None if isinstance(self.method, str) else self.method), (
            self.to_bytes(),
        )

    def __repr__(self) -> str:
        defaults, given = Options().to_json(), self.options.to_json() | {"method": self.method}
        chosen = ", ".join(f"{name}={value!r}" for name, value in given.items() if value != defaults.get(name))
        facts = [counted(len(self.series), "series")]
        if self.series:
            newest = self._core.fleet.parts["clocks"]["latest"][: len(self.series)].max()
            facts += [f"up to {self.clock.times([newest])[0]}", counted(len(self.open_events()), "open event")]
        return f"<Monitor({chosen}): {', '.join(facts)}>"

    def _grouped(self, update: Update) -> tuple[list[Event], list[Event]]:
        """The update's events with their incidents, and all the members of those."""
        incidents, events = self._incidents, dict[str, Event]()
        if incidents.span is None and len(update.ticks):
            incidents.span = int(update.ticks[0]), int(update.ticks[0])
        for step, run in groupby(update.arrivals(), key=itemgetter(1)):
            events |= {event.id: event for event in incidents.add((event for event, _ in run), step)}
        numbers = {event.incident for event in events.values() if event.incident}
        members = {member.id: member for number in numbers for member in incidents.members(number)}
        return in_raising_order(events.values()), list((members | events).values())

    def _closed(self, events: list[Event]) -> pl.DataFrame:
        return _table(self._incidents.follow(events), self.clock)

    def _read(self, data: Any) -> Readings:
        if data is None:
            return no_readings(self._core.layout, self.options)
        return data if isinstance(data, Readings) else read(data, self.options, layout=self._core.layout)

    def _names(self, series: Names | None) -> list[str]:
        if series is None:
            return self.series
        return [series] if isinstance(series, str) else list(dict.fromkeys(series))

    def _state(self, names: Sequence[str] | None = None) -> State:
        incidents = self._incidents.to_json(None if names is None else set(names))
        return self._core.state(names).joined(State({"pandas": self._pandas, "incidents": incidents}, {}))

    @classmethod
    def _restored(cls, states: Sequence[State], method: Method | str | None) -> Self:
        monitor = cls.__new__(cls)
        monitor._core, monitor._pandas = Core.restored(states, method), bool(states[-1].facts.get("pandas"))
        saved = (state.facts["incidents"] for state in states if "incidents" in state.facts)
        monitor._incidents = Incidents.from_json(*saved, by_raising=monitor.options.joint)
        return monitor


def _table(events: Sequence[Event], clock: Clock) -> pl.DataFrame:
    return events_table(events, clock) if events else no_events(clock, pandas=False).clone()
