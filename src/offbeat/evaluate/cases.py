"""The user's data as series to be judged one by one, each with its rows in time order."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import polars as pl

from offbeat import progress
from offbeat._core.arrays import Floats, Ints
from offbeat._core.budget import LOOKING_BACK, Budget, live_default
from offbeat._core.errors import OffbeatError
from offbeat._core.options import Options
from offbeat.io import Clock, read, read_table
from offbeat.io.columns.roles import find_column
from offbeat.io.formats.sources import as_paths, list_files
from offbeat.preprocess.layout import Grid
from offbeat.preprocess.settings import reference_rows

READING = ("time", "value", "by", "date_order", "sheet")
"""The options that have done their work once the data is read."""
NO_VALUE = "(no value)"

Done = TypeVar("Done")


@dataclass(frozen=True)
class Case:
    """One series."""

    name: str
    clock: Clock
    ticks: Ints
    values: Floats
    """One column for each channel. It has none if the table holds only someone else's scores."""
    table: pl.DataFrame
    rows: Ints
    """Where each of this series' rows lies in `table`."""
    path: Path | None = None
    keys: tuple[str, ...] = ()
    """The names by which a table of labels may know this series."""
    by: tuple[str, ...] = ()
    given: tuple[str, ...] = ()
    """The columns of `table` that explain the values."""

    @cached_property
    def step(self) -> float | None:
        """The usual microseconds from one row to the next, if the rows have times."""
        steps = np.diff(self.ticks)
        return float(np.median(steps[steps > 0])) if self.clock.kind == "time" and steps.any() else None

    def reference(self, options: Options) -> int:
        """The number of leading rows that serve for calibration."""
        return reference_rows(options.reference, Grid(self.clock, self.step or 1, self.ticks, self.values))

    def budget(self, options: Options, *, live: bool) -> Budget:
        """The user's budget, or the default of `detect` or of a Monitor."""
        if options.budget:
            return Budget.parse(options.budget)
        return live_default(self.step) if live else LOOKING_BACK

    def frame(self) -> pl.DataFrame:
        """The series as a detector takes it, with the options of `detector_options`."""
        values = pl.DataFrame(self.values, schema=self._channels, orient="row")
        values = values.hstack([self.table[name].gather(self.rows).alias(own) for own, name in self._drivers.items()])
        return values if self.clock.kind == "rows" else values.with_columns(self.clock.times(self.ticks))

    def detector_options(self, options: Options) -> dict[str, Any]:
        """The user's options, for `frame` in place of their own table."""
        kept = {name: value for name, value in options.to_json().items() if name not in READING and value is not None}
        kept |= {"value": self._channels} | ({"given": list(self._drivers)} if self.given else {})
        return kept | ({} if self.clock.kind == "rows" else {"time": "time"})

    def rows_at(self, times: pl.Series, *, after: bool = False) -> Ints:
        """The first row at each of a result's times, or the first row `after` it."""
        wanted = times.cast(self.clock.dtype).to_physical().to_numpy()
        return np.searchsorted(self._times, wanted, "right" if after else "left")

    @cached_property
    def _times(self) -> Ints | Floats:
        return self.clock.times(self.ticks).to_physical().to_numpy()

    @property
    def _drivers(self) -> dict[str, str]:
        return {f"given_{index}": name for index, name in enumerate(self.given)}

    @property
    def _channels(self) -> list[str]:
        return ["value"] if self.values.shape[1] == 1 else [f"value_{index}" for index in range(self.values.shape[1])]


@dataclass
class Corpus:
    """Every series of the input, and what went wrong on the way."""

    cases: list[Case] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)
    inputs: list[Path] = field(default_factory=list)
    errors: list[OffbeatError] = field(default_factory=list)

    def fail(self, name: str, error: OffbeatError) -> None:
        """One bad series does not stop the others."""
        self.failed.append(name)
        self.errors.append(error)
        self.notes.append(f"Left out {name}: {str(error).removeprefix(f'{name}: ')}")

    def surviving(self, jobs: Sequence[tuple[Any, ...]], work: Callable[..., Done]) -> list[Done]:
        """The results of some work on each series for which it succeeds. Each job's arguments start with its case."""
        results = []
        for done, job in enumerate(jobs):
            progress.report("series", done, len(jobs))
            try:
                results.append(work(*job))
            except OffbeatError as error:
                self.fail(job[0].name, error)
        self.require(results)
        return results

    def require(self, survivors: Collection[object]) -> None:
        """If every series failed, the first failure is the message."""
        if not survivors:
            raise self.errors[0] if self.errors else OffbeatError("The data has no rows.")


def read_corpus(
    data: Any, options: Options, *, columns: Collection[str] = (), files: Collection[Path] = (), outside: bool = False
) -> Corpus:
    """Read a table, a file or a folder. The named `columns` and `files` hold labels or verdicts, and are no data.

    `outside` says that the verdicts are someone else's: each is about a whole row, and values are optional.
    """
    for name in filter(lambda name: getattr(options, name), ("peers", "total", "since")):
        raise OffbeatError(
            f"An evaluation runs on each whole series alone, so it cannot take {name}: "
            "run detect with it, and give its events as the alarms."
        )
    corpus, paths = Corpus(), as_paths(data)
    if paths is None:
        corpus.cases = list(_cases(data, None, "", options, columns, outside, corpus.notes))
    else:
        set_aside = {file.resolve() for file in files}
        corpus.inputs = [file for file in list_files(paths) if file in paths or file.resolve() not in set_aside]
        for file in corpus.inputs:
            folder = next((path for path in paths if path != file and file.is_relative_to(path)), None)
            prefix = "" if len(corpus.inputs) == 1 else (file.relative_to(folder) if folder else file).as_posix()
            try:
                corpus.cases += list(_cases(file, file, prefix, options, columns, outside, corpus.notes))
            except OffbeatError as error:
                corpus.fail(str(file), error)
    corpus.require(corpus.cases)
    return corpus


def _cases(
    data: Any,
    path: Path | None,
    prefix: str,
    options: Options,
    columns: Collection[str],
    outside: bool,
    notes: list[str],
) -> Iterator[Case]:
    table = read_table(data, options)
    if not table.height:
        raise OffbeatError("The data has no rows.")
    given = tuple(find_column(name, table.columns) for name in options.given or ())
    own = [*(find_column(name, table.columns) for name in columns), *given]
    side_by_side = replace(options, joint=True, given=None, limit=None, horizon=None)
    rest = table.drop(own)
    has_values = True
    try:
        readings = read(rest, side_by_side)
    except OffbeatError:
        if not outside or options.value:
            raise
        has_values = False
    if not has_values or (outside and not readings.names):
        # The times and the series' names are still needed, and the reader gives them only beside some values.
        has_values, placeholder = False, pl.zeros(table.height, eager=True).alias(NO_VALUE)
        readings = read(table.with_columns(placeholder).drop(own), replace(side_by_side, value=(NO_VALUE,)))
    if not readings.names:
        raise OffbeatError("The data has no column of values beside its labels.")
    if has_values:
        notes += [note for note in readings.notes if note not in notes]

    by, channels = readings.layout.by, readings.channels if has_values else []
    whole = outside or options.joint or len(channels) == 1
    order = np.lexsort((readings.ticks, readings.codes))
    for key, rows in zip(readings.names, np.split(order, np.cumsum(np.bincount(readings.codes))), strict=False):
        values, group = readings.values[rows, : len(channels)], key if by else ""
        for index, column in enumerate([""] if whole else channels):
            within = "/".join(filter(None, [group, column]))
            name = "/".join(filter(None, [prefix, within])) or (path.name if path else "series")
            keys = (name, within, group, *([column] if column else [*channels[:1], key]))
            chosen = values if whole else values[:, index : index + 1]
            yield Case(name, readings.clock, readings.ticks[rows], chosen, table, rows, path, keys, by, given)
