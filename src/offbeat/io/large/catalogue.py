"""The series of several files: whether a name in two files is one series that goes on, or two series."""

import os
import re
from pathlib import Path

import numpy as np

from offbeat._core.arrays import Ints
from offbeat.io import limits
from offbeat.io.ending import common_end, end_of_files
from offbeat.io.large.spill import run_edges
from offbeat.io.readings import Readings
from offbeat.io.times.dates import MONTHS

_SPAN = np.dtype([("size", "i8"), ("first", "i8"), ("last", "i8")])
_SERIES = np.dtype([("whole", _SPAN), ("file", "i8"), ("first", "i8"), ("last", "i8")])
"""A series' span over all files, and its span in the latest piece that held it."""
_MAX_OVERLAP = 0.25  # successive exports share a few rows at their edges; two sources share most of their span


def file_labels(files: list[Path]) -> list[str]:
    """A short, distinct name for each file."""
    root = os.path.commonpath([file.absolute().parent for file in files])
    whole = [file.absolute().relative_to(root).as_posix() for file in files]
    short = [re.sub(r"(?<=.)(\.snappy|\.zstd)?\.[A-Za-z]+(\.gz)?$", "", name) for name in whole]
    return short if len(set(short)) == len(short) else whole


class Catalogue:
    """The names met so far, with their sizes and spans, and what those say about how the files relate."""

    def __init__(self, labels: list[str]) -> None:
        self.numbers: dict[str, int] = {}
        self.apart = False  # whether each file's series are its own
        self.shared = False  # whether any name is in two files
        self._series = np.zeros(0, _SERIES)
        self._files = np.zeros(len(labels), _SPAN)  # the size is that of a file's longest series
        # The parts that Spark and the like write hold any rows in any order.
        self._are_parts = len(labels) == 1 or all(re.search(r"(^|/)part[-_.\d][^/]*$", label) for label in labels)
        patterns = {
            tuple(word for word in re.findall(r"[^\W\d_]+", name.lower()) if word not in MONTHS) for name in labels
        }
        self._named_alike = len(patterns) == 1

    @property
    def sizes(self) -> Ints:
        sizes: Ints = self._series["whole"]["size"][: len(self.numbers)]
        return sizes

    def number(self, names: list[str]) -> Ints:
        """Each name's number, counting by first appearance."""
        numbers = np.array([self.numbers.setdefault(name, len(self.numbers)) for name in names], dtype=np.int64)
        limits.check(len(self.numbers), limits.MAX_SERIES, "series")
        if len(self.numbers) > len(self._series):
            self._series = np.concatenate([self._series, np.zeros(len(self.numbers), _SERIES)])
        return numbers

    def add(self, file: int, series: Ints, ticks: Ints, piece: Readings) -> None:
        """Take note of a piece whose `series` are in rising order."""
        edges = run_edges(series)
        starts, sizes = edges[:-1], np.diff(edges)
        present = series[starts]
        first, last = np.minimum.reduceat(ticks, starts), np.maximum.reduceat(ticks, starts)
        before, now = self._series[present], self._series[present]
        now["file"], now["first"], now["last"] = file, first, last
        _extend(now["whole"], first, last, sizes)
        _extend(self._files[file : file + 1], first.min(), last.max(), sizes.max())
        elsewhere = (before["whole"]["size"] > 0) & (before["file"] != file)
        if elsewhere.any():
            self.shared = True
            self.apart = self.apart or self._are_other_series(before[elsewhere], now[elsewhere], piece)
        self._series[present] = now

    def common_end(self, readings: Readings) -> int | None:
        """The tick up to which the fleet reports, if it is one."""
        if readings.clock.kind == "rows":
            return None
        if not self.apart and (self.shared or self._are_one_table(readings)):
            spans = self._series["whole"][: len(self.numbers)]
            return common_end(spans["first"], spans["last"], spans["size"])
        spans = self._files[self._files["size"] > 0]
        return end_of_files(spans["first"], spans["last"], spans["size"])

    def _are_one_table(self, piece: Readings) -> bool:
        return self._are_parts or (bool(piece.layout.by) and self._named_alike)

    def _are_other_series(self, before: np.ndarray, now: np.ndarray, piece: Readings) -> bool:
        if piece.clock.kind == "rows":
            return not self._are_one_table(piece)
        if ((before["first"] == now["first"]) & (before["last"] == now["last"])).mean() > 0.5:
            return True
        if self._are_one_table(piece):
            return False
        overlap = np.minimum(before["last"], now["last"]) - np.maximum(before["first"], now["first"])
        span = np.minimum(before["last"] - before["first"], now["last"] - now["first"])
        is_far = -overlap > span * _MAX_OVERLAP
        return bool(
            (overlap > span * _MAX_OVERLAP).any() or (is_far.any() and not (self._named_alike or piece.layout.by))
        )


def _extend(spans: np.ndarray, first: Ints, last: Ints, sizes: Ints) -> None:
    is_new = spans["size"] == 0
    spans["first"] = np.where(is_new, first, np.minimum(spans["first"], first))
    spans["last"] = np.where(is_new, last, np.maximum(spans["last"], last))
    spans["size"] += sizes
