"""The columns of `given` as numbers, and back again as words."""

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from offbeat._core import reasons
from offbeat._core.arrays import Flags, Floats
from offbeat._core.errors import OffbeatError

MOST_DRIVERS = 12
_MOST_WORDS = 10_000
_LONGEST_WORD = 40


@dataclass
class DriverEncoding:
    """A category is the checksum of its text, so its number does not depend on the rows before it."""

    names: Sequence[str]
    flags: list[str] = field(default_factory=list)
    categories: list[str] = field(default_factory=list)
    words: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if len(self.names) > MOST_DRIVERS:
            raise OffbeatError(f"given takes at most {MOST_DRIVERS} columns, not {len(self.names)}.")

    @property
    def is_category(self) -> Flags:
        return np.array([name in self.categories for name in self.names], np.bool_)

    def numbers(self, table: pl.DataFrame) -> Floats:
        """A column for each driver, with NaN where it is missing."""
        numbers = np.empty((table.height, len(self.names)))
        for place, (name, column) in enumerate(zip(self.names, table, strict=True)):
            if column.dtype == pl.String:
                self.categories += [name] * (name not in self.categories)
                codes = {text: zlib.crc32(text.encode()) for text in column.drop_nulls().unique()}
                if len(self.words) < _MOST_WORDS:
                    self.words |= {str(code): text[:_LONGEST_WORD] for text, code in codes.items()}
                column = column.replace_strict(codes, default=None, return_dtype=pl.Float64)
            elif column.dtype == pl.Boolean and name not in self.flags:
                self.flags.append(name)
            numbers[:, place] = column.cast(pl.Float64).to_numpy()
        numbers[np.isinf(numbers)] = np.nan
        return numbers

    def told(self, reason: str, value: float, expected: float, cells: Floats) -> str:
        """A reason with the drivers at its peak.

        >>> DriverEncoding(["heat", "on"], ["on"]).told("spiked to 9 where 5 was expected", 9, 5, np.array([31.24, 1]))
        'spiked to 9 where 5 was expected at heat=31.2 and on=true'
        """
        drivers = reasons.listed(
            [f"{name}={self._word(name, cell)}" for name, cell in zip(self.names, cells, strict=True)]
        )
        if reason.endswith(("was expected", "is usual")):
            return f"{reason} at {drivers}"
        return "{}; furthest at {} where {} was expected at {}".format(
            reason, *reasons.figures(value, expected), drivers
        )

    def _word(self, name: str, cell: float) -> str:
        if math.isnan(cell):
            return "(missing)"
        if name in self.categories:
            return self.words.get(str(int(cell)), "(other)")
        return str(bool(cell)).lower() if name in self.flags and cell in (0, 1) else reasons.figures(cell)[0]
