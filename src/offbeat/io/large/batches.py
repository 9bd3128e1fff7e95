"""Several files, or one large one, as batches of whole series in memory that does not grow with their number."""

import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import IO

import numpy as np
import polars as pl

from offbeat._core.arrays import Ints
from offbeat._core.errors import OffbeatError
from offbeat._core.options import Options
from offbeat._core.workers import cores
from offbeat.io import limits
from offbeat.io.columns.extract import no_readings, row_numbers
from offbeat.io.formats.sources import naming
from offbeat.io.large.catalogue import Catalogue, file_labels
from offbeat.io.large.pieces import PieceReader, common_clock
from offbeat.io.large.spill import SpillFile, columns, rising
from offbeat.io.layout import Layout
from offbeat.io.readings import Readings

BATCH_VALUES = 2**20
_MEMORY_BYTES = 32 * 2**20  # of the spill file, before it moves to disk
_ENTRY_BYTES = 32  # with room for the index, so that one batch never needs the file
_MAX_NOTES = 20


def gather(
    files: list[Path], options: Options, layout: Layout | None, size: int, workers: int | None
) -> Iterator[Readings]:
    """Read each file once into a spill file, then take batches of about `size` values from it."""
    with tempfile.SpooledTemporaryFile(max(_MEMORY_BYTES, size * _ENTRY_BYTES)) as store:
        collector = _Collector(files, options, store)
        collector.add_files(PieceReader(files, options, layout, min(size, BATCH_VALUES), frozenset()), workers)
        # A flag that never changes in one file passes for a key there, until another file shows what it is.
        if flags := frozenset(collector.keys & collector.others):
            store.truncate(0)
            collector = _Collector(files, options, store)
            collector.add_files(PieceReader(files, options, layout, min(size, BATCH_VALUES), flags), workers)
        yield from collector.batches(size)


class _Collector:
    def __init__(self, files: list[Path], options: Options, store: IO[bytes]) -> None:
        self._files, self._options, self._labels = files, options, file_labels(files)
        self._spill, self._catalogue = SpillFile(store), Catalogue(self._labels)
        self._layout: Layout | None = None
        self._entries = 0
        self.keys, self.others = set[str](), set[str]()  # the columns that name series in some file, and that do not
        self._given: list[pl.DataFrame] = []
        self._sizes: Counter[int] = Counter()  # entries, by file
        self._series: Counter[int] = Counter()  # series, by file
        self._notes: dict[str, list[int]] = {}  # the files that each note is about
        self._failures: dict[int, OffbeatError] = {}

    def add_files(self, reader: PieceReader, workers: int | None) -> None:
        with closing(reader.files(workers or cores())) as files:
            for number, (path, pieces) in enumerate(files):
                self._add_file(number, path, pieces)

    def _add_file(self, number: int, path: Path, pieces: Iterable[Readings]) -> None:
        start, names = self._entries, set[str]()
        try:
            with naming(path):
                for piece in pieces:
                    self._add_piece(number, start, piece)
                    names.update(piece.names)
        except OffbeatError as error:
            # Rows that are in the spill file already would pass for the whole file.
            if self._entries > start:
                raise
            if len(self._failures) + 1 == len(self._files):
                raise self._failures.get(0, error) from None
            self._failures[number] = error
        if names:
            self._sizes[number], self._series[number] = self._entries - start, len(names)

    def _add_piece(self, file: int, start: int, piece: Readings) -> None:
        if not len(piece.codes):
            return
        self._agree(piece)
        self.keys.update(piece.layout.by)
        self.others.update(set(piece.layout.header).difference(piece.layout.by))
        for note in piece.notes:
            if note in self._notes or len(self._notes) < _MAX_NOTES:
                self._notes.setdefault(note, []).append(file)
        series = self._catalogue.number(piece.names)[piece.codes]
        order = rising(series)
        positions = self._entries + np.arange(len(series)) if piece.positions is None else start + piece.positions
        series, positions, ticks = series[order], positions[order], piece.ticks[order]
        self._catalogue.add(file, series, ticks, piece)
        self._spill.write(file, series, positions, ticks, piece.values[order])
        self._entries += len(series)
        if piece.given is not None:
            self._given.append(piece.given)

    def _agree(self, piece: Readings) -> None:
        layout = self._layout or piece.layout
        if self._options.joint and layout.values != piece.layout.values:
            raise OffbeatError("Its channels are not those of the files before it; read it on its own.")
        if (layout.clock.zone is None) != (piece.clock.zone is None) and piece.clock.kind == layout.clock.kind:
            self._notes["Only some files give a time zone, so the others were read as UTC; set tz (--tz) if not."] = []
        self._layout = replace(piece.layout, clock=common_clock(layout.clock, piece.clock))

    def batches(self, size: int) -> Iterator[Readings]:
        first = replace(no_readings(self._layout, self._options), inputs=self._files, notes=self._all_notes())
        first.failed = [self._labels[number] for number in self._failures]
        first.common_end = self._catalogue.common_end(first)
        names, width = list(self._catalogue.numbers), max(1, len(first.channels))
        if self._catalogue.apart:
            files = list(self._sizes)
            cuts = _cuts(np.array(list(self._sizes.values())) * width, size)
            plan = [(range(len(names)), set[int](files[cut.start : cut.stop]) or None) for cut in cuts]
        else:
            plan = [(cut, None) for cut in _cuts(self._catalogue.sizes * width, size)]
        if len(plan) > 1:
            first.total_series = self._series.total() if self._catalogue.apart else len(names)
        if not plan:
            yield first
        for number, (series, among) in enumerate(plan):
            yield self._batch(series, among, names, replace(first, notes=[], failed=[]) if number else first)

    def _batch(self, series: range, files: set[int] | None, names: list[str], blank: Readings) -> Readings:
        segments = list(self._spill.read(series, files))
        keys = np.concatenate([part.series + part.file * len(names) * self._catalogue.apart for part in segments])
        distinct, places = np.unique(keys, return_inverse=True)
        positions, ticks, values = columns(segments)
        order = rising(positions)
        codes = places.astype(np.int32).repeat(np.concatenate([part.sizes for part in segments]))[order]
        return replace(
            blank,
            names=[self._name(key // len(names), names[key % len(names)]) for key in distinct.tolist()],
            codes=codes,
            ticks=row_numbers(codes, len(distinct)) if blank.clock.kind == "rows" else ticks[order],
            values=values[order],
            positions=positions[order] if blank.total_series else None,
            given=pl.concat(self._given, how="vertical_relaxed")[positions[order]] if self._given else None,
        )

    def _name(self, file: int, name: str) -> str:
        if not self._catalogue.apart:
            return name
        return self._labels[file] if self._series[file] == 1 else f"{self._labels[file]}/{name}"

    def _all_notes(self) -> list[str]:
        notes = []
        for note, files in self._notes.items():
            count = len(set(files))
            others = f" and {count - 1:,} more" if count > 1 else ""
            notes.append(note if count in (0, len(self._sizes)) else f"{self._labels[files[0]]}{others}: {note}")
        if self._catalogue.apart:
            notes.append(f"Each of the {len(self._sizes):,} files holds series of its own, named after it.")
        elif self._catalogue.shared:
            notes.append(f"The {len(self._sizes):,} files continue one another, so their series were joined by name.")
        return notes + [f"Could not read {error}" for error in self._failures.values()]


def _cuts(sizes: Ints, size: int) -> list[range]:
    """Runs of items whose sizes add up to at most `size`, or of one item that is larger."""
    ends, cuts, start = np.cumsum(sizes), [], 0
    if size >= limits.MAX_VALUES:
        limits.check(int(sizes.sum()), limits.MAX_VALUES, "values")
    while start < len(sizes):
        limits.check(int(sizes[start]), limits.MAX_VALUES, "values in one series")
        stop = max(start + 1, int(np.searchsorted(ends, ends[start] - sizes[start] + size, side="right")))
        cuts.append(range(start, stop))
        start = stop
    return cuts
