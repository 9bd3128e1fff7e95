"""The work of `offbeat segment`: each series on its time grid, cut into regimes, as a table."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from offbeat import progress
from offbeat._core.arrays import Floats
from offbeat._core.errors import OffbeatError
from offbeat._core.options import Options
from offbeat.change import Segmentation, pelt, regimes, segment
from offbeat.cli.options import Format
from offbeat.cli.sketch import print_sketch
from offbeat.cli.tables import print_table
from offbeat.io import Readings
from offbeat.preprocess.layout import Grid, lay_out
from offbeat.report.listing import time_labels


class Segmented(NamedTuple):
    """One series, or one channel of a joint one."""

    times: pl.Series
    values: Floats
    table: pl.DataFrame


def segment_all(
    readings: Readings, options: Options, penalty: float | None, search: dict[str, Any]
) -> tuple[list[Segmented], list[str], bool]:
    """The regimes, the notes, and whether any series failed. With a penalty, `search` holds keywords for `pelt`."""
    found: list[Segmented] = []
    notes, errors = list(readings.notes), []
    sizes = np.bincount(readings.codes, minlength=len(readings.names))
    groups = np.split(np.argsort(readings.codes, kind="stable"), np.cumsum(sizes))[:-1]
    for done, (name, entries) in enumerate(zip(readings.names, groups, strict=True), 1):
        prefix = f"{name}: " if len(readings.names) > 1 else ""
        try:
            ticks, values = readings.ticks[entries], readings.values[entries]
            grid = lay_out(ticks, values, readings.clock, absent_is_zero=options.absent == "zero")
            cut = _cut(grid.values, penalty, search)
        except OffbeatError as error:
            errors.append(error)
            notes.append(f"{prefix}{error}")
            continue
        found += _describe(name, readings.channels, grid, cut, qualify=bool(prefix))
        notes += [prefix + note.text for note in grid.notes]
        notes += [f"{prefix}Allowed for a season of {period:,.6g} rows." for period in cut.periods]
        progress.report("series", done, len(readings.names))
    if not found:
        raise errors[0] if errors else OffbeatError("The input has no series.")
    return found, notes, bool(errors or readings.failed)


def _cut(values: Floats, penalty: float | None, search: dict[str, Any]) -> Segmentation:
    if np.isnan(values).all():
        raise OffbeatError("The series has no values.")
    if penalty is None:
        return segment(values)
    return Segmentation(pelt(values, penalty, **search), search.get("cost", "mean"), ())


def _describe(name: str, channels: list[str], grid: Grid, cut: Segmentation, *, qualify: bool) -> Iterator[Segmented]:
    times = grid.clock.times(grid.ticks)
    labels = [f"{name} {channel}" if qualify else channel for channel in channels] or [name]
    for label, values in zip(labels, grid.values.reshape(len(times), -1).T, strict=True):
        table = pl.DataFrame(regimes(values, cut.changes, sloped=cut.cost == "linear"), orient="row")
        table = table.select(
            pl.lit(label).alias("series"),
            times.gather(table["start"]).alias("start"),
            times.gather(table["stop"] - 1).alias("end"),
            pl.exclude("start", "stop"),
        )
        yield Segmented(times, values, table)


def print_regimes(found: list[Segmented], format: Format) -> None:
    """For people, a lone series comes with a chart, and columns that say nothing are left out."""
    table = pl.concat(series.table for series in found)
    if format == "table":
        if len(found) == 1:
            marks = table[1:].select("start", "end", kind=pl.lit("change"), score=0.0)
            print_sketch(found[0].times, pl.Series(found[0].values), marks)
            table = table.drop("series")
        if (table["slope"] == 0).all():
            table = table.drop("slope")
        # Years and row numbers are no quantities, so they get no thousands separator.
        table = table.with_columns(pl.Series(name, time_labels(table[name])) for name in ("start", "end"))
    print_table(table, format)
