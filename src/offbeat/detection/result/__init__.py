"""What `detect` and `Monitor.update` return."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from offbeat._core import files
from offbeat._core.errors import OffbeatError
from offbeat._core.options import Options
from offbeat.detection.events import no_events
from offbeat.detection.result import overview
from offbeat.io.times.clock import Clock

Table = Any
"""A pandas DataFrame if pandas went in, else a Polars one."""

Deferred = pl.DataFrame | Callable[[], pl.DataFrame]
"""A table, or a function that builds it when it is first asked for."""

Selection = Callable[[Collection[str]], pl.DataFrame]
"""Builds a table for some series alone."""


def _name(method: object) -> str:
    if method is None or isinstance(method, str):
        return method or "default"
    return str(getattr(method, "__name__", type(method).__name__))


class Result:
    """The events, a verdict on every row, and notes on what was assumed and repaired.

    `detect` and `Monitor.update` return one. Its tables are pandas if pandas went in, and otherwise Polars.

    Examples
    --------
    >>> import tempfile
    >>> import numpy as np, offbeat
    >>> rng = np.random.default_rng(0)
    >>> result = offbeat.detect({"cpu": rng.normal(50, 1, 200), "disk": rng.normal(70, 1, 200)})
    >>> len(result.points_of("cpu")), sum(len(part) for part in result.iter_points())
    (200, 400)
    >>> result.forecast(3).columns
    ['series', 'time', 'expected', 'lower', 'upper']
    >>> figure = result.plot("cpu")
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     result.report(f"{folder}/report.html", title="Web server")
    """

    def __init__(
        self,
        tables: Mapping[str, Deferred],
        *,
        options: Options,
        method: object = None,
        live: bool = False,
        notes: Iterable[str] = (),
        failed: Iterable[str] | Mapping[str, str] = (),
        thresholds: Mapping[str, float] | None = None,
        scored: Mapping[str, int] | None = None,
        pandas: bool = False,
        eventless: Clock | None = None,
        index: Any = None,
        inputs: Iterable[Path] = (),
        points_of: Selection | None = None,
        point_blocks: Callable[[], Iterator[pl.DataFrame]] | None = None,
        channels_of: Callable[[Collection[str], str], pl.DataFrame | None] | None = None,
        forecast: Callable[[Any], pl.DataFrame] | None = None,
    ) -> None:
        self._tables = dict(tables)
        self._scored = scored
        self._eventless = eventless  # the clock of an update that has no events
        self._pandas, self._index = pandas, index
        self._inputs = [path.absolute() for path in inputs]
        self._points_of = points_of
        self._point_blocks = point_blocks
        self._channels_of = channels_of
        self._forecast = forecast
        self.options, self.live = options, live
        self.method: str = _name(method)
        self.notes: list[str] = list(notes)
        """The step and seasons found, the repairs made, and the series that failed."""
        self.failed: list[str] = list(failed)
        """The names of the series that could not be judged."""
        self.failures = dict(failed) if isinstance(failed, Mapping) else dict.fromkeys(self.failed, "See the notes.")
        """Why each of them failed."""
        self.thresholds: Mapping[str, float] = {} if thresholds is None else thresholds
        """For each series, the budget as a score."""

    @cached_property
    def events(self) -> Table:
        """One row per event."""
        if self._eventless and self._pandas:
            return no_events(self._eventless, pandas=True).copy()
        return self._native(self.polars_events)

    @cached_property
    def points(self) -> Table:
        """One row per input row and value column, in input order. With one value column it keeps a pandas index."""
        table = self._native(self.polars_points)
        if self._index is None or len(self._index) != len(table):
            return table
        # pandas refuses to sort or group by a name that both a column and the index have.
        return table.set_axis(self._index.set_names([None if name in table else name for name in self._index.names]))

    @cached_property
    def ranking(self) -> Table:
        """One row per series that has events, with the one that most needs attention first."""
        return self._native(self.polars_ranking)

    @cached_property
    def incidents(self) -> Table:
        """One row per group of events that start together in several series."""
        return self._native(self.polars_incidents)

    @cached_property
    def near_misses(self) -> Table:
        """The few strongest candidates under the threshold, each with the budget that would report it."""
        return self._native(self.polars_near_misses)

    @cached_property
    def causes(self) -> Table:
        """Under `total`, one row per segment behind each event."""
        return self._native(self.polars_causes)

    def forecast(self, horizon: Any) -> Table:
        """Forecast the rows to come.

        Parameters
        ----------
        horizon
            How far ahead, as a duration or a number of rows.

        Returns
        -------
        Table
            The `series`, `time`, `expected`, `lower` and `upper` of each row.
        """
        if self._forecast is None:
            raise OffbeatError("A result that was pickled has no model: ask for the forecast before that.")
        return self._native(self._forecast(horizon))

    @cached_property
    def polars_causes(self) -> pl.DataFrame:
        if "causes" in self._tables:
            return self._table("causes")
        return pl.DataFrame(schema={"event": pl.String} | dict.fromkeys(("share", "value", "expected"), pl.Float64))

    @cached_property
    def polars_groups(self) -> pl.DataFrame:
        """Under `peers`, the points of the groups themselves."""
        return self._table("groups") if "groups" in self._tables else self.polars_points.clear()

    @cached_property
    def polars_events(self) -> pl.DataFrame:
        return self._table("events")

    @cached_property
    def polars_points(self) -> pl.DataFrame:
        return self._table("points")

    @cached_property
    def polars_ranking(self) -> pl.DataFrame:
        return overview.ranking(self.polars_events)

    @cached_property
    def polars_incidents(self) -> pl.DataFrame:
        return self._table("incidents")

    @cached_property
    def polars_near_misses(self) -> pl.DataFrame:
        return self._table("near_misses")

    @cached_property
    def scored(self) -> Mapping[str, int]:
        """For each series, the rows that have a score."""
        if self._scored is not None:
            return self._scored
        counts = self.points_of(self.thresholds).group_by("series").agg(pl.col("score").is_not_nan().sum())
        return dict.fromkeys(self.thresholds, 0) | dict(counts.iter_rows())

    def points_of(self, names: str | Collection[str]) -> pl.DataFrame:
        """The points of some series, without building those of a whole fleet.

        Parameters
        ----------
        names
            One name or several.

        Returns
        -------
        pl.DataFrame
            A Polars table like `points`.
        """
        names = [names] if isinstance(names, str) else list(names)
        if "groups" in self._tables:
            return pl.concat(
                table.filter(pl.col("series").is_in(names)) for table in (self.polars_points, self.polars_groups)
            )
        if self._points_of is None or "polars_points" in vars(self):
            return self.polars_points.filter(pl.col("series").is_in(names))
        return self._points_of(names)

    def iter_points(self) -> Iterator[pl.DataFrame]:
        """Go through `points` a part at a time, so that a large fleet's are never all in memory.

        Returns
        -------
        Iterator[pl.DataFrame]
            One Polars table or more, with the rows in order.
        """
        if self._point_blocks is None or "polars_points" in vars(self):
            return iter([self.polars_points])
        return self._point_blocks()

    def channels_of(self, names: Collection[str], column: str = "value") -> pl.DataFrame | None:
        """Under `joint`, the numbers of each channel, row for row with `points_of`.

        Parameters
        ----------
        names
            The names of the systems, as in the `series` column.
        column
            "value", "expected", "lower" or "upper".

        Returns
        -------
        pl.DataFrame | None
            A Polars table with a column for each channel, or None if there are no such numbers.

        Examples
        --------
        >>> import numpy as np, offbeat
        >>> rng = np.random.default_rng(0)
        >>> result = offbeat.detect({"flow": rng.normal(size=200), "head": rng.normal(size=200)}, joint=True)
        >>> result.channels_of([result.points["series"][0]]).columns
        ['flow', 'head']
        """
        return None if self._channels_of is None else self._channels_of(names, column)

    def plot(self, series: str | Sequence[str] | None = None) -> Any:
        """Chart some series, with their bands and events.

        Parameters
        ----------
        series
            One name or several. By default those that most need attention.

        Returns
        -------
        Any
            A Plotly figure.
        """
        from offbeat import report

        return report.chart(self, series)

    def report(
        self,
        path: str | PathLike[str],
        *,
        title: str | None = None,
        series: str | Sequence[str] | None = None,
        skip: int = 0,
    ) -> None:
        """Write one HTML file that works offline.

        Parameters
        ----------
        path
            The file to write.
        title
            The page's heading.
        series
            The series to chart. By default those that most need attention.
        skip
            Leave out this many of those, to chart the next ones of a large fleet.
        """
        from offbeat import report

        files.check_output(path, self._inputs)
        report.write(Path(path), self, title=title, series=series, skip=skip)

    def _table(self, name: str) -> pl.DataFrame:
        table = self._tables[name]
        return table() if callable(table) else table

    def _native(self, table: pl.DataFrame) -> Table:
        return table.to_pandas() if self._pandas else table

    def __getstate__(self) -> dict[str, Any]:
        """For a result that leaves a worker process: the tables travel, and not the functions that build them."""
        built = {"_tables": {name: getattr(self, f"polars_{name}") for name in self._tables}}
        return vars(self) | built | dict.fromkeys(("_points_of", "_point_blocks", "_channels_of", "_forecast"))

    def _repr_html_(self) -> str:
        from offbeat.report import notebook

        return notebook.html(self)

    def __repr__(self) -> str:
        shown = self.polars_events.select("series", "kind", "start", "end", "score", "reason")
        with pl.Config(fmt_str_lengths=100, tbl_hide_dataframe_shape=True, tbl_hide_column_data_types=True):
            return "\n".join([str(shown) if shown.height else "No events.", *self.notes])
