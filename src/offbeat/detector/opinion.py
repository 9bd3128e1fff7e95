"""Looking back, what a scorer makes of a whole series: where to raise alarms, and how far each reaches."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from offbeat._core.arrays import Flags, Floats, Ints
from offbeat._core.compiled import kernel
from offbeat.detector.calibration.ranks import FITTED, ranked_rarity
from offbeat.detector.scores.overview import Overview
from offbeat.detector.scores.unet import judge_whole

DIP = 2.5  # log odds: two peaks are two if the curve between them falls so far below both
CORE = 0.6  # of the chance at a peak, down to which its rows belong to it
LONGEST_TRAINED = 30_000  # rows: a longer series has as many false alarms as so many series
NEAR_ROWS = 7  # about a row that the loop has excused, the series scorer cannot say more than it does
FEWEST_LENGTHS, LEEWAY = 2, 1.5  # nor much more in a series too short for so many lengths of windows
SHARE = 2.2  # times the budget, that healthy generated series spend. They are far untidier than most
COMMON_SLOPE = 3.0  # where a series would have several alarms so high, only its own ranks can tell their rate
SURE, BELIEF = 1.2, 4.0  # the further an alarm passes `SURE`, the more the row scorer's rarity counts, which has no end
OVERRULING = 6.0  # what that rarity loses for each unit by which the series scorer finds the row common
MOST_OVERRULED = 5.0, 35.0  # in all: where the baseline leaves plain noise, and where it fits worst
FEW, CROWDING = 4, 4.0  # among more candidates than a few, it also loses for being less salient


@dataclass(frozen=True)
class Opinion:
    """For each row, the rarity of an alarm there and its log odds of lying in an incident; and the hills of those."""

    alarms: Floats
    odds: Floats
    edges: Ints

    @classmethod
    def by_rank(cls, alarms: Floats, odds: Floats, is_judged: Flags) -> Self:
        """The `alarms` count by their rank among those of the other hills."""
        rows, edges = max(int(np.count_nonzero(is_judged)), 1), np.zeros(len(odds) // 2 + 2, np.int64)
        alarms, odds = (np.where(is_judged, each, each.min()) for each in (alarms, odds))
        edges = edges[: _find_hills(odds, edges) + 1]
        peaks = -np.sort(-np.maximum.reduceat(alarms, edges[:-1]))
        _rank(alarms, peaks[: max(len(peaks) // 2, 2 * FITTED)], rows, rarities := np.empty(len(alarms)))
        return cls(rarities, odds, edges)

    @classmethod
    def of_scorers(cls, seen: Overview, verdicts: Floats, is_judged: Flags, is_routine: Flags, raised: int) -> Self:
        """From the series scorer; and from the row scorer's `verdicts`, which have `raised` so many candidates."""
        alarms, odds = judge_whole(seen)
        span = math.log(min(int(np.count_nonzero(is_judged)), LONGEST_TRAINED))
        alarms[~is_judged], odds[~is_judged] = alarms.min(), odds.min()
        alarms[odds.argmax()] = alarms.max()  # what ranks above every event is one too
        if is_routine.any() or len(seen.windows) < FEWEST_LENGTHS:
            from scipy.ndimage import maximum_filter1d as nearby

            leeway = np.where(
                nearby(is_routine, NEAR_ROWS), 0.0, np.inf if len(seen.windows) >= FEWEST_LENGTHS else LEEWAY
            )
            np.minimum(alarms, nearby(verdicts, NEAR_ROWS) - span + leeway, out=alarms)
        ranked, own = cls.by_rank(alarms, odds, is_judged), alarms + math.log(SHARE)
        own = np.maximum(own, np.minimum(BELIEF * (own - SURE), verdicts - span))
        overruled = (OVERRULING * -alarms).clip(0, np.interp(1 - seen.whiteness**4, (0, 1), MOST_OVERRULED))
        overruled -= CROWDING * math.log(max(raised / FEW, 1)) * seen.salience
        rarities = np.maximum(span + np.minimum(own, COMMON_SLOPE * own), verdicts - overruled)
        return replace(ranked, alarms=np.maximum(ranked.alarms, rarities))

    def diluted(self, parts: int) -> Self:
        """As one of so many that share a budget."""
        return replace(self, alarms=self.alarms - math.log(parts))

    def cores(self, least: float) -> list[slice]:
        """The rows about each hill's alarm of at least this rarity. Those nearer than they are long are one."""
        cores: list[slice] = []
        for hill in np.flatnonzero(np.maximum.reduceat(self.alarms, self.edges[:-1]) >= least).tolist():
            first, stop = self.edges[hill : hill + 2].tolist()
            chances = np.exp(-np.logaddexp(0.0, -self.odds[first:stop]))
            is_inside = chances >= CORE * chances.max()
            is_inside[self.alarms[first:stop].argmax()] = True
            first, last = first + np.flatnonzero(is_inside)[[0, -1]]
            if cores and first - cores[-1].stop <= 2 * min(last - first, cores[-1].stop - cores[-1].start):
                first = cores.pop().start
            cores.append(slice(int(first), int(last) + 1))
        return cores


@kernel
def _find_hills(heights: Floats, edges: Ints) -> int:
    count, top, bottom, climbing = 0, 0, 0, True
    for row, height in enumerate(heights):
        if climbing and height > heights[top]:
            top = row
        elif climbing and height + DIP < heights[top]:
            count, bottom, climbing = count + 1, row, False
        elif not climbing and height < heights[bottom]:
            bottom = row
        elif not climbing and height > heights[bottom] + DIP:
            edges[count], top, climbing = bottom, row, True
    count += climbing
    edges[count] = len(heights)
    return count


@kernel
def _rank(alarms: Floats, peaks: Floats, rows: int, rarities: Floats) -> None:
    for row, alarm in enumerate(alarms):
        rarities[row] = ranked_rarity(peaks, len(peaks), rows, alarm)
