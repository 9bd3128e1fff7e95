"""The verdict on each of the user's rows, as arrays."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from offbeat._core.arrays import Flags, Floats, Ints
from offbeat._core.records import Status
from offbeat.detection.events import BANDS
from offbeat.preprocess.layout import STRAY, Grid, has_value
from offbeat.verdict import Verdict

# NumPy takes several microseconds to convert a member of an enum, which would be felt in a fleet of short series.
_NORMAL, _ANOMALOUS, _WARMING_UP, _MISSING, _IGNORED = np.array(
    [Status.NORMAL, Status.ANOMALOUS, Status.WARMING_UP, Status.MISSING, Status.IGNORED], np.int8
)
COLUMNS = ("value", "expected", "lower", "upper", "score", "status")


@dataclass
class Rows:
    """The columns of the points table that judging fills in."""

    value: Floats
    expected: Floats
    lower: Floats
    upper: Floats
    score: Floats
    status: NDArray[np.int8]
    bands: Floats | None = None
    """Of a system whose method gives them: each of BANDS, by row and channel."""

    @property
    def columns(self) -> dict[str, NDArray[Any]]:
        return {name: getattr(self, name) for name in COLUMNS}

    @classmethod
    def unscored(cls, values: Floats) -> "Rows":
        """Rows as they stand until they are judged, and stay if their series fails."""
        status = np.where(has_value(values), _IGNORED, _MISSING)
        value = values if values.ndim == 1 else values[:, 0]
        expected, lower, upper, score = np.full((4, len(values)), np.nan)
        return cls(value.copy(), expected, lower, upper, score, status)

    @classmethod
    def judged(cls, values: Floats, grid: Grid, verdict: Verdict, threshold: float, *ignored: Flags | None) -> "Rows":
        """Each row takes the verdict on its place in the grid, and keeps its own value."""
        status = np.where(np.isnan(verdict.score), _WARMING_UP, _NORMAL)
        for finding in verdict.findings:
            span = slice(finding.first, finding.last + 1)
            least = threshold if finding.kind == "change" else -np.inf
            status[span][verdict.score[span] >= least] = _ANOMALOUS
        for flags in ignored:
            if flags is not None:
                status[flags] = _IGNORED

        own = slice(None) if grid.rows is None else grid.rows
        status, expected, lower, upper = status[own], verdict.expected[own], verdict.lower[own], verdict.upper[own]
        if grid.rows is not None:
            strays = grid.rows == STRAY
            status[strays] = _IGNORED
            expected[strays] = lower[strays] = upper[strays] = np.nan
        if not (valued := has_value(values)).all():
            status[~valued & (status != _IGNORED)] = _MISSING
        score = np.where(status <= _ANOMALOUS, verdict.score[own], np.nan)
        if values.ndim == 1:
            return cls(values.copy(), expected, lower, upper, score, status)
        channel = 0 if verdict.channel is None else verdict.channel[own]
        bands = None if verdict.bands is None else np.where(np.isnan(expected)[:, None], np.nan, verdict.bands[:, own])
        return cls(values[np.arange(len(values)), channel], expected, lower, upper, score, status, bands)

    @classmethod
    def joined(cls, parts: list["Rows"]) -> "Rows":
        if len(parts) == 1:
            return parts[0]
        whole, first = cls.unscored(np.empty(sum(len(part.value) for part in parts))), 0
        for part in parts:
            whole.fill(slice(first, first := first + len(part.value)), part)
        return whole

    def fill(self, where: Ints | slice, part: "Rows") -> None:
        for name, column in self.columns.items():
            column[where] = getattr(part, name)
        if part.bands is not None:
            if self.bands is None:
                self.bands = np.full((len(BANDS), len(self.value), part.bands.shape[2]), np.nan)
            self.bands[:, where] = part.bands
