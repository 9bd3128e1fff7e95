"""Telling apart the forms in which labels, alarms and scores come."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from offbeat._core.errors import OffbeatError
from offbeat._core.options import Options
from offbeat.evaluate.columns import are_flags, flags_in
from offbeat.io.columns import vocabulary
from offbeat.io.columns.kinds import TIME_KINDS, column_kind
from offbeat.io.columns.roles import listing
from offbeat.io.columns.table import made_up_names
from offbeat.io.formats.memory import from_memory
from offbeat.io.formats.sources import load, naming

Source = str | pl.Series | pl.DataFrame
"""The name of a column of the data, one entry for each of its rows, or a table for `Marks`."""

_STARTS = ("start", "starttime", "startdate", "started", "begin", "from", "first")
_ENDS = ("end", "endtime", "enddate", "ended", "stop", "to", "until", "last")
_PLACES = {"row", "index", "idx", "timestamp", "ts", "epoch", "year"}
_SERIES = ("series", "file", "filename")
_PER_ROW = {"labels": vocabulary.LABELS, "alarms": {"alarm", "alarms", "alert", "prediction", *vocabulary.LABELS}}
_FILE_NAME = re.compile(r"\.(csv|tsv|txt|jsonl?|ndjson|parquet|xlsx?)(\.gz)?$|^[.~]?\.?/", re.IGNORECASE)
_LISTS = (list, tuple, np.ndarray)
_SCORES = {"score", "scores", "anomalyscore"}


def file_of(given: Any) -> Path | None:
    """The file that was given, as opposed to a column's name or data in memory."""
    if isinstance(given, os.PathLike):
        return Path(given)
    # A bare word is a column's name, even if some file has it too.
    is_file = isinstance(given, str) and _FILE_NAME.search(given)
    return Path(given).expanduser() if is_file else None


def source_of(given: Any, what: str, options: Options, *, changes: bool = False) -> Source:
    """`what` is "labels", "alarms" or "scores". Under `changes`, lists are as `change_f1` takes them."""
    if path := file_of(given):
        with naming(path):
            if path.suffix.lower() != ".json":
                return _from_table(load(path, Options(date_order=options.date_order)).frame, what)
            try:
                return _from_memory(json.loads(path.read_bytes()), what, changes)
            except (json.JSONDecodeError, UnicodeDecodeError, RecursionError) as error:
                raise OffbeatError(f"The file is not JSON: {error}.") from None
    return given if isinstance(given, str) else _from_memory(given, what, changes)


def _from_memory(given: Any, what: str, changes: bool) -> Source:
    if given is None:
        raise OffbeatError(f"It holds no {what}.")
    if isinstance(given, Mapping) and not {vocabulary.key(str(key)) for key in given} & {*_STARTS, "label"}:
        return _marks([row for series, entries in given.items() for row in _entries(entries, str(series))], what)
    if isinstance(given, _LISTS) and (not len(given) or isinstance(given[0], _LISTS)):
        if changes or np.size(given[:1]) != 1:
            return _marks(list(_entries(dict(enumerate(given)) if changes else given, None)), what).drop("series")
    elif changes and isinstance(given, _LISTS) and not set(given) <= {0, 1}:
        return _marks(list(_entries(given, None)), what).drop("series")
    table = from_memory(given)
    return _from_table(
        table.frame.drop(table.index or []) if table.frame.width == 2 and table.index else table.frame, what
    )


def _entries(entries: Any, series: str | None, annotator: str = "") -> Iterator[tuple[str | None, ...]]:
    """NAB's pairs or single times for one series, or TCPD's lists for each annotator."""
    if isinstance(entries, Mapping):
        for name, own in entries.items():
            yield from _entries(own, series, str(name))
        return
    if isinstance(entries, str) or not isinstance(entries, Iterable):
        raise OffbeatError(f"{series!r} needs a list of times or of pairs of times, not {entries!r}.")
    yield series, annotator, None, None
    for entry in entries:
        if isinstance(entry, Mapping):
            entry = [entry.get("start"), entry.get("end", entry.get("start"))]
        ends = list(entry) if isinstance(entry, _LISTS) else [entry, entry]
        if len(ends) != 2 or ends[0] is None:
            raise OffbeatError(f"A window is a pair of a start and an end, not {entry!r}.")
        yield series, annotator, str(ends[0]), str(ends[1])


def _marks(rows: list[tuple[str | None, ...]], what: str) -> pl.DataFrame:
    if what == "scores":
        raise OffbeatError("The scores must be one number for each row.")
    return pl.DataFrame(rows, schema=dict.fromkeys(["series", "annotator", "start", "end"], pl.String), orient="row")


def _from_table(table: pl.DataFrame, what: str) -> Source:
    def named(names: Iterable[str]) -> str | None:
        return next((column for column in table.columns if vocabulary.key(column).removeprefix("is") in names), None)

    series = {"series": pl.col(column).cast(pl.String)} if (column := named(_SERIES)) else {}
    if what == "scores":
        times = _time_columns(table)
        others = [name for name in table.columns if name not in times]
        score = named(_SCORES) or (others[0] if len(others) == 1 else None)
        if score is None:
            raise OffbeatError(f"The scores need a column named score; the columns are {listing(table.columns)}.")
        if len(times) != 1:
            return table[score]
        return table.with_columns(start=pl.col(times[0]), end=pl.col(times[0]), score=pl.col(score), **series)
    flag = named(_PER_ROW[what])
    if bounds := _bounds(table, what):
        # Beside times, a column of labels may as well describe each incident.
        if flag and are_flags(table[flag]):
            table = table.filter(flags_in(table[flag], what))
        return table.with_columns(start=pl.col(bounds[0]), end=pl.col(bounds[-1]), **series)
    if flag or table.width == 1:
        return table[flag or table.columns[0]]
    raise OffbeatError(
        f"The {what} need the columns start and end, or one 0 or 1 for each row; they have {listing(table.columns)}."
    )


def _time_columns(table: pl.DataFrame) -> list[str]:
    def is_named_as_time(name: str) -> bool:
        return vocabulary.time_rank(name) is not None or vocabulary.key(name) in vocabulary.YEARS

    return [each.name for each in table if column_kind(each) in TIME_KINDS or is_named_as_time(each.name)]


def _bounds(table: pl.DataFrame, what: str) -> list[str]:
    """The columns in which each mark starts and ends, the one in which it lies, or none."""
    times = _time_columns(table)

    def named(bounds: tuple[str, ...]) -> list[str]:
        """The column of just the first name, or else all such as "incident_end" that hold times or row numbers."""
        exact = [name for name in table.columns if vocabulary.key(name) == bounds[0]]
        return exact or [name for name in table.columns if is_bound(name, set(bounds))]

    def is_bound(name: str, bounds: set[str]) -> bool:
        words = set(vocabulary.words(name))
        is_place = name in times or not words.isdisjoint(_PLACES)
        return vocabulary.key(name) in bounds or (is_place and not words.isdisjoint(bounds))

    if table.columns[:2] == times == made_up_names(2):
        return times
    starts, ends = named(("raised",)) or named(_STARTS), named(_ENDS)
    has_only_length = starts and not ends and any("duration" in vocabulary.words(name) for name in table.columns)
    starts = starts or [name for name in times if name not in ends]
    if len(starts) > 1 or len(ends) > 1 or has_only_length:
        raise OffbeatError(
            f"Give the {what} one column named start and one named end; they have {listing(table.columns)}."
        )
    return starts and starts + ends
