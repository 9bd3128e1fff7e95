"""From a reply to rows for the monitors: one for every series at every step, so that silence shows by itself."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import filterfalse

import numpy as np

from offbeat._core.arrays import Flags, Floats, Ints
from offbeat.io import Layout, Readings
from offbeat.watch.inputs.prometheus import Reply

_FEWEST_MOVES, _LEAST_SHARE_OF_MOVES = 40, 0.05
"""With fewer, chance alone could keep the moves apart."""
_SAMPLED_SERIES = 100


@dataclass
class Ticks:
    """A row for each step and a column for each series."""

    names: list[str]
    ticks: Ints
    values: Floats
    wanted: Flags

    @classmethod
    def of(cls, reply: Reply, step: int, known: Collection[str], *, absent_is_zero: bool) -> "Ticks":
        """A series has rows from its first point on. In a partial reply, they end before its first hole."""
        # A server may shift the range to suit its cache, so the grid follows the times that came back.
        origin = reply.first + (int(reply.ticks[0] - reply.first) % step if len(reply.ticks) else 0)
        places = np.round((reply.ticks - origin) / step).astype(np.int64)
        last = (reply.last - origin) // step
        near = (places >= -1) & (places <= last + 1)
        places, codes = places[near], reply.codes[near]
        lowest, highest = int(places.min(initial=0)), int(places.max(initial=last))
        is_known = np.fromiter(map(known.__contains__, reply.names), np.bool_)
        silent = list(filterfalse(set(reply.names).__contains__, known)) if is_known.sum() < len(known) else []
        names, is_known = reply.names + silent, np.append(is_known, np.ones(len(silent), np.bool_))
        present = np.zeros((highest - lowest + 1, len(names)), dtype=bool)
        values = np.full(present.shape, 0.0 if absent_is_zero else np.nan)
        present[places - lowest, codes], values[places - lowest, codes] = True, reply.values[near]
        wanted = np.logical_or.accumulate(present) | is_known
        if reply.partial:
            wanted &= np.logical_and.accumulate(present | ~wanted)
        return cls(names, origin + np.arange(lowest, highest + 1) * step, values, wanted)

    def readings(self, steps: slice, layout: Layout) -> Readings:
        """Series by series, which keeps each one's model in the processor's cache."""
        wanted = self.wanted[steps]
        columns = np.flatnonzero(wanted.any(axis=0))
        codes, rows = np.nonzero(wanted[:, columns].T)
        names = [self.names[column] for column in columns.tolist()]
        values = self.values[steps][rows, columns[codes]]
        return Readings(names, codes.astype(np.int32), self.ticks[steps][rows], values, layout)

    def system(self, steps: slice, layout: Layout, name: str) -> Readings:
        """As one series with the layout's values for channels. A partial reply has rows until any of those ends."""
        columns = list(map({each: column for column, each in enumerate(self.names)}.__getitem__, layout.values))
        rows = self.wanted[steps][:, columns].all(axis=1) & bool(columns)
        codes, values = np.zeros(rows.sum(), np.int32), np.ascontiguousarray(self.values[steps][rows][:, columns])
        return Readings(
            [name] * bool(len(codes)), codes, self.ticks[steps][rows], values, layout, channels=[*layout.values]
        )

    def restart(self, names: Collection[str], first: int) -> None:
        """Series that were forgotten before a step have no rows until they have a value again."""
        columns = [column for column, name in enumerate(self.names) if name in names]
        self.wanted[first:, columns] &= np.logical_or.accumulate(~np.isnan(self.values[first:, columns]))

    def repeats_samples(self) -> bool:
        """Whether values move often but never twice running, as they do at a step finer than the scrapes."""
        moves = np.abs(np.diff(self.values[:, :_SAMPLED_SERIES], axis=0)) > 0
        moves_often = moves.sum() >= max(_FEWEST_MOVES, moves.size * _LEAST_SHARE_OF_MOVES)
        return bool(moves_often and not (moves[1:] & moves[:-1]).any())
