"""The reader's result: any input in one long form."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from offbeat._core.arrays import Flags, Floats, Ints
from offbeat.io.layout import Layout
from offbeat.io.times.clock import Clock

Codes = NDArray[np.int32]


@dataclass
class Readings:
    """One entry for each input row and value column, row by row. The arrays may be the caller's: never write to them.

    Under `joint` there is one entry for each row, and `values` has a column for each of `channels`.
    """

    names: list[str]
    codes: Codes  # each entry's series, as an index into `names`
    ticks: Ints
    values: Floats  # NaN where missing or infinite
    layout: Layout
    notes: list[str] = field(default_factory=list)
    pandas: bool = False
    channels: list[str] = field(default_factory=list)
    inputs: list[Path] = field(default_factory=list)  # the files read, which no output may replace
    failed: list[str] = field(default_factory=list)  # files among several that could not be read; `notes` say why
    positions: Ints | None = None  # for one batch of several: each entry's place in the whole input
    total_series: int | None = None  # for one batch of several: the series in all of them
    common_end: int | None = None  # for a batch: the tick up to which the whole fleet reports, if there is one
    given: pl.DataFrame | None = None  # a row for each entry, of Float64, Boolean and String columns
    index: Any = None  # the pandas index of the rows that were read
    untimed: Flags | None = None  # the rows of a table that were left out for want of a time, if there were any

    @property
    def series_count(self) -> int:
        """The series in the whole input."""
        return self.total_series or len(self.names)

    @property
    def clock(self) -> Clock:
        return self.layout.clock
