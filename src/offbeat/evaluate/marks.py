"""Labels, alarms or scores that come with times: a table of starts and ends, or NAB's windows."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from offbeat._core import durations
from offbeat._core.arrays import Floats, Ints
from offbeat._core.errors import OffbeatError
from offbeat._core.options import Options
from offbeat._core.reasons import counted
from offbeat.evaluate.cases import Case
from offbeat.evaluate.columns import scores_in
from offbeat.evaluate.measures.incidents import Spans
from offbeat.io import Layout
from offbeat.io.columns.extract import placed
from offbeat.io.columns.keys import series_keys
from offbeat.io.columns.roles import listing
from offbeat.io.columns.ticks import read_times
from offbeat.io.layout import TimeFormat
from offbeat.io.times.clock import FIRST_EPOCH

_FILE_ENDING = re.compile(r"(\.(csv|tsv|txt|out|jsonl?|ndjson|parquet|xlsx))?(\.gz)?$", re.IGNORECASE)


class Marks:
    """Stretches of time with both ends included, in the columns `start` and `end`.

    A column `series`, or the data's own `by` columns, say where each belongs. Without one, each holds for all series.
    A row without a start only says that its series or its `annotator` exists.
    """

    def __init__(self, table: pl.DataFrame, what: str, options: Options, cases: Sequence[Case]) -> None:
        self._what, self._options = what, options
        self._outside = self._inside = 0
        self._mismatch = ""
        self._unmatched: list[str] = []
        by = tuple(name for name in cases[0].by if name in table.columns)
        if by and table.height:
            names, groups = series_keys(table, by)
            table = table.with_columns(series=pl.Series(names).gather(groups))
        self._table = table
        self._parts: dict[str, pl.DataFrame] | None = None
        if "series" in table.columns:
            parts = {str(key): part for (key,), part in table.partition_by("series", as_dict=True).items()}
            matches = list(_matches(parts, cases))
            self._parts = {case.name: pl.concat(parts[key] for key in keys) for case, keys in matches}
            self._unmatched = sorted(parts.keys() - {key for _, keys in matches for key in keys})
            if parts and not self._parts:
                ours = listing([case.name for case in cases], 3)
                raise OffbeatError(f"The {what} are for {listing(parts, 3)}, but the data's series are {ours}.")

    def spans(self, case: Case) -> Spans:
        """The rows of a series that each mark covers."""
        return self._place(self._own(case), case)

    def annotations(self, case: Case) -> list[list[int]]:
        """The first row of each mark, for each annotator."""
        own = self._own(case)
        parts = own.partition_by("annotator") if "annotator" in own.columns and own.height else [own]
        return [self._place(part, case)[0].tolist() for part in parts]

    def scores(self, case: Case) -> Floats:
        """The column `score` at each row's time. A row that has no mark is unscored."""
        marks = self._own(case).drop_nulls("start")
        if not marks.height:
            raise OffbeatError("No score is for this series.")
        ticks, _, scale = self._ticks(marks, case)
        order = np.argsort(ticks, kind="stable")
        ticks, scores = ticks[order], scores_in(marks["score"])[order]
        if np.array_equal(ticks, scale):  # Rows that share a time keep their own scores.
            return scores
        nearest = np.minimum(np.searchsorted(ticks, scale), len(ticks) - 1)
        if not (matched := ticks[nearest] == scale).any():
            raise OffbeatError(f"None of the scores' times, such as {marks['start'][0]}, is a time of the data.")
        return np.where(matched, scores[nearest], np.nan)

    def settle(self, notes: list[str]) -> None:
        """Once every series has had its marks: refuse them if none fell within the data, or else note the strays."""
        if self._outside and not self._inside:
            raise OffbeatError(f"None of the {self._what} falls within the data: {self._mismatch}.")
        if self._unmatched and self._what == "scores":
            notes.append(
                f"Left out the scores for {listing(self._unmatched, 3)}; choose a column with value (--value)."
            )
        if self._outside:
            notes.append(f"Left out {self._outside:,} of the {self._what}, which lie outside the data.")

    def _own(self, case: Case) -> pl.DataFrame:
        return self._table if self._parts is None else self._parts.get(case.name, self._table.clear())

    def _place(self, marks: pl.DataFrame, case: Case) -> Spans:
        marks = marks.drop_nulls("start").with_columns(pl.col("end").fill_null(pl.col("start")))
        if not marks.height:
            return np.empty(0, np.int64), np.empty(0, np.int64)
        starts, ends, scale = self._ticks(marks, case)
        if "raised" in marks.columns:  # A live event may be raised after its last row.
            ends = np.maximum(starts, ends)
        if (backwards := ends < starts).any():
            start, end = marks.select("start", "end").row(int(backwards.argmax()))
            raise OffbeatError(f"One of the {self._what} ends before it starts: {start} to {end}.")
        inside = (ends >= scale[0]) & (starts <= scale[-1])
        self._inside, self._outside = self._inside + int(inside.sum()), self._outside + int((~inside).sum())
        if not inside.any():
            first, last = case.clock.times(case.ticks[[0, -1]]) if scale is case.ticks else scale[[0, -1]]
            theirs = f"{marks['start'][int(starts.argmin())]} to {marks['end'][int(ends.argmax())]}"
            self._mismatch = f"they run from {theirs}, and its {counted(len(scale), 'row')} from {first} to {last}"
        firsts = np.searchsorted(scale, starts[inside])
        # A mark between two rows falls to the later one.
        return firsts, np.maximum(np.searchsorted(scale, ends[inside], "right"), firsts + 1)

    def _ticks(self, marks: pl.DataFrame, case: Case) -> tuple[Ints, Ints, Ints]:
        """The starts, the ends, and the series' rows on the same scale."""
        written = pl.concat([marks["start"].to_frame("time"), marks["end"].to_frame("time")], how="vertical_relaxed")
        numbers = written["time"].cast(pl.Float64, strict=False)
        if not written["time"].dtype.is_temporal() and not numbers.null_count():
            if case.clock.kind == "time" and (numbers < FIRST_EPOCH).all():
                ticks, scale = numbers.cast(pl.Int64).to_numpy(), np.arange(len(case.ticks))
            else:
                self._check_zones(case.clock.kind == "time", case)
                ticks, scale = np.array([case.clock.tick(number) for number in numbers]), case.ticks
            return ticks[: marks.height], ticks[marks.height :], scale
        if case.clock.kind != "time":
            raise OffbeatError(f"The {self._what} are times, such as {written.item(0, 0)}, but the data has none.")

        options = replace(self._options, date_order=self._options.date_order or case.clock.date_order)  # type: ignore[arg-type]
        times = read_times(written, TimeFormat(("time",)), None, options, [])
        if times.absent is not None:
            raise OffbeatError(f"{written['time'].filter(times.absent)[0]!r} among the {self._what} is not a time.")
        self._check_zones(times.zoned, case)
        if case.clock.zone and not times.zoned:
            times = times._replace(clock=replace(times.clock, zone=options.tz))
        # A date without a time of day ends at its midnight.
        texts = written["time"].cast(pl.String)
        whole_day = ~texts.str.contains(r":|\dT\d").to_numpy() & (np.arange(len(texts)) >= marks.height)
        times = times._replace(ticks=times.ticks + whole_day * (durations.DAY - 1))
        ticks, _ = placed(times, Layout(), [""], np.zeros(len(texts), np.int32), [])
        return ticks[: marks.height], ticks[marks.height :], case.ticks

    def _check_zones(self, zoned: bool, case: Case) -> None:
        if zoned and not case.clock.zone:
            raise OffbeatError(
                f"The {self._what} have a time zone and the data has none: give the data's in tz (--tz)."
            )
        if case.clock.zone and not zoned and not self._options.tz:
            raise OffbeatError(
                f"The data's times are in {case.clock.zone} and the {self._what} have no time zone: "
                "give theirs in tz (--tz)."
            )


def _matches(keys: Collection[str], cases: Sequence[Case]) -> Iterator[tuple[Case, list[str]]]:
    """The keys for each series: by its name, by the end of its file's path, or by the file's name if that is unique."""
    by_stem = defaultdict(list)
    for key in keys:
        by_stem[_stem(key)].append(key)
    files = Counter(_stem(path.name) for path in {case.path for case in cases if case.path})
    for case in cases:
        own = [key for key in dict.fromkeys(case.keys) if key in keys]
        if not own and case.path:
            stem, path = _stem(case.path.name), _bare(case.path.absolute().as_posix())
            own = [key for key in by_stem[stem] if path.endswith(f"/{_bare(key).lstrip('/')}")]
            own = own or (by_stem[stem] if files[stem] == len(by_stem[stem]) == 1 else [])
        if own:
            yield case, own


def _bare(path: str) -> str:
    return _FILE_ENDING.sub("", path, count=1)


def _stem(path: str) -> str:
    return _bare(path).rpartition("/")[2]
