"""What `compare` returns."""

from collections.abc import Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from offbeat._core.files import check_output
from offbeat._core.reasons import counted
from offbeat.drift.episodes import episode
from offbeat.drift.sides import Side
from offbeat.drift.verdicts import ColumnVerdict, DriftStatus, rank
from offbeat.io.columns.roles import listing
from offbeat.report.listing import time_labels

STRONG_DEPENDENCE = 5
"""A note says so when this many rows count as one."""


class ColumnSummary(NamedTuple):
    """One column as people read it: its worst drift, and its status in each window."""

    verdict: ColumnVerdict
    effect: str
    since: str
    history: list[DriftStatus]


class Drift:
    """What `compare` found: the verdict on each column. Tables are Polars.

    Examples
    --------
    >>> import tempfile
    >>> from offbeat.drift import compare
    >>> result = compare({"country": ["DE", "US"] * 200}, {"country": ["DE", "BR"] * 200})
    >>> result.columns.select("column", "status").rows()
    [('country', 'drifted')]
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     result.report(f"{folder}/drift.html")
    """

    def __init__(
        self,
        verdicts: Sequence[ColumnVerdict],
        before: Side,
        after: Side,
        window: int | str | None,
        *,
        fdr: float,
        min_effect: float,
        inputs: list[Path],
    ) -> None:
        self._verdicts, self._before, self._after, self._inputs = verdicts, before, after, inputs
        self.window, self.fdr, self.min_effect = window, fdr, min_effect
        self._by_column: dict[str, list[ColumnVerdict]] = {}
        for verdict in verdicts:
            self._by_column.setdefault(verdict.column, []).append(verdict)
        self._worst = sorted((episode(own, fdr, min_effect) for own in self._by_column.values()), key=rank)

    @cached_property
    def columns(self) -> pl.DataFrame:
        """One row for each column, the drifted first and by effect. A drift's figures run from `start` to `end`."""
        return self._table(self._worst)

    @cached_property
    def windows(self) -> pl.DataFrame:
        """One row for each column and window, with the window's `first` and `last` time."""
        checked = [(verdict, verdict.check.window) for verdict in self._verdicts if verdict.check]
        firsts, lasts = (
            self._times([rows.start for _, rows in checked]),
            self._times([rows.stop - 1 for _, rows in checked]),
        )
        table = self._table([verdict for verdict, _ in checked]).drop("end")
        return table.select("column", firsts.alias("first"), lasts.alias("last"), pl.exclude("column"))

    @property
    def drifted(self) -> list[str]:
        """The names of the columns that drifted, the largest change first."""
        return [verdict.column for verdict in self._worst if verdict.status == "drifted"]

    @property
    def summary(self) -> str:
        """The result in a sentence."""
        rows = counted(self._after.table.height, "row")
        if self.window is not None:
            size = counted(self.window, "row") if isinstance(self.window, int) else self.window
            rows = f"{counted(max(map(len, self._by_column.values())), 'window')} of {size}"
        compared = counted(sum(verdict.status != "skipped" for verdict in self._worst), "column")
        reference = counted(self._before.table.height, "row")
        ended = sum(self._is_over(verdict) for verdict in self._worst)
        over = f" In {ended:,} of them the drift has ended." if ended else ""
        return f"{len(self.drifted):,} of {compared} drifted in {rows}, after a reference of {reference}.{over}"

    @cached_property
    def notes(self) -> list[str]:
        """What was assumed."""
        notes = [f"A drift has an effect of at least {self.min_effect:g}, at a false discovery rate of {self.fdr:g}."]
        if self._after.time:
            notes.append(f"Rows are in the order of {listing(self._after.time)}.")
        if untimed := self._before.untimed + self._after.untimed:
            notes.append(f"Left out {counted(untimed, 'row')} without a time.")
        slow = [
            verdict.column
            for verdict in self._worst
            if verdict.check and any(each.inflation >= STRONG_DEPENDENCE for each in verdict.check.evidence)
        ]
        if slow:
            hint = "" if self._after.time else " If their order means nothing, say so with independent (--independent)."
            notes.append(
                f"In {counted(len(slow), 'column')}, rows resemble their neighbours, and so count for less.{hint}"
            )
        return notes

    def entries(self) -> list[ColumnSummary]:
        """`columns` as text, for a terminal or a page."""
        dated = [row for verdict in self._worst for row in (verdict.start, verdict.end) if row is not None]
        labels = dict(zip(dated, self._labels(dated), strict=True)) | {self._before.table.height: "the start"}
        return [
            ColumnSummary(
                verdict,
                "-" if verdict.effect is None else f"{verdict.effect:.2f}",
                " until ".join(labels[row] for row in (verdict.start, verdict.end) if row is not None),
                [each.status for each in self._by_column[verdict.column] if each.check],
            )
            for verdict in self._worst
        ]

    def report(self, path: str | PathLike[str], *, title: str = "Drift") -> None:
        """Write one HTML file that works offline, with the distributions side by side.

        Parameters
        ----------
        path
            The file to write.
        title
            The page's heading.
        """
        from offbeat.drift import charts
        from offbeat.report.page import write_page

        check_output(path, self._inputs)
        entries = self.entries()
        drawn = [entry for entry in entries if entry.verdict.check and entry.verdict.status != "skipped"]
        panels = [(entry, charts.of_column(entry.verdict, self._after)) for entry in drawn[: charts.MOST_COLUMNS]]
        heat = charts.over_windows(self.windows, [entry.verdict.column for entry, _ in panels]) if self.window else None
        context = {
            "drift": self,
            "entries": entries,
            "panels": panels,
            "heat": heat,
            "undrawn": len(drawn) - len(panels),
        }
        write_page(path, "drift.html", package="offbeat.drift", title=title, **context)

    def _table(self, verdicts: Sequence[ColumnVerdict]) -> pl.DataFrame:
        types: list[Any] = [
            pl.String,
            pl.String,
            pl.String,
            pl.Float64,
            pl.Float64,
            pl.Int64,
            pl.String,
            pl.List(pl.String),
            pl.Int64,
        ]
        schema = dict(zip(ColumnVerdict._fields, types, strict=False))
        table = pl.DataFrame([verdict[: len(schema)] for verdict in verdicts], schema=schema, orient="row")
        return table.with_columns(**{name: self._times(table[name].to_list()) for name in ("start", "end")})

    def _is_over(self, verdict: ColumnVerdict) -> bool:
        starts = [each.start for each in self._by_column[verdict.column] if each.start is not None]
        return verdict.end is not None and max(starts) <= verdict.end

    def _times(self, rows: Sequence[int | None]) -> pl.Series:
        """Rows counted through both tables, as the current table's own times."""
        own = pl.Series(rows, dtype=pl.Int64) - self._before.table.height
        return self._after.clock.times(self._after.ticks).gather(own)

    def _labels(self, rows: Sequence[int]) -> list[str]:
        times = self._times(rows)
        return [f"row {row:,}" for row in times] if self._after.clock.kind == "rows" else time_labels(times)

    def __repr__(self) -> str:
        with pl.Config(fmt_str_lengths=100, tbl_hide_dataframe_shape=True, tbl_hide_column_data_types=True):
            return f"{self.summary}\n{self.columns.select('column', 'status', 'effect', 'start', 'end', 'reason')}"
