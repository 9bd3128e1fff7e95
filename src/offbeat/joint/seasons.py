"""Each channel's seasons and trend, fitted once so that they can be carried forward to any later row."""

from collections import Counter
from dataclasses import dataclass
from typing import Self

import numpy as np

from offbeat.arrays import Floats, Ints
from offbeat.compiled import kernel
from offbeat.joint.blocks import running_median
from offbeat.seasons import detrended, find_periods
from offbeat.smoothing import bridged, cells, median, middles, quantile, quantiles
from offbeat.verdict import Task

FEWEST_CYCLES = 3
"""Fewer could not outvote an incident, which would then echo."""
CLEAR_HARMONIC = 8.0
"""A harmonic is kept as far as its power exceeds this many times that of the noise."""
EDGE_ROWS, CLEAR_EDGE = 9, 3.0
"""An edge holds for most of this many rows, and lies this many standard errors from the smooth profile."""
PERIOD_DOUBT = 0.004
"""The share by which a period that was found may be off."""
PERIOD_HARMONICS, DRIFT_STEPS = 8, 200
"""A period is refined on this many harmonics, until its error over the whole series is one cycle in this many."""
WHOLE_ENOUGH = 0.97
"""A whole number of rows is by far the likeliest period, so it wins with this share of the best one's strength."""
PHASE_TRIM, WILD_CYCLE = 0.34, 10
"""A profile averages the middle third of each phase; a cycle counts as at most this many times as noisy as most."""
LOUD_SWELL, QUIETEST = 0.5, 0.8
"""Quiet hours count as usual ones, or any blip at night would be an event. But where the noise swells by over this
share, the busy hours would then pass for incidents, so quiet ones count as down to this loud."""
TREND_CELLS = 32
CLEAR_TREND, REFERENCE_LEEWAY = 3.0, 1.5
"""A trend is this many times its own doubt, and the reference may stray from it by this many times its."""


@dataclass(frozen=True)
class Seasons:
    """One entry per season of any channel in `channel`, `period` and `local`; their profiles lie end to end."""

    channel: Ints
    period: Floats
    local: Ints
    """1 if the season follows the wall clock, as people do, and 0 if it counts rows, as cron does."""
    profiles: Floats
    swells: Floats
    """Like `profiles`, but of the noise's size, as a share of its median: busy hours are noisier."""
    quietest: Floats
    """Each channel's least `loudness`."""
    slope: Floats
    """Each channel's rise per row."""

    @classmethod
    def fit(cls, task: Task) -> Self:
        """Shapes come from the reference, if there is one, and lengths from all rows."""
        known = task.reference or len(task.values)
        clocks = [np.arange(len(task.values))] + ([] if task.local_rows is None else [task.local_rows])
        found, profiles, swells, slopes = [], [np.empty(0)], [np.empty(0)], []
        quietest = np.ones(task.values.shape[1])
        for channel, column in enumerate(task.values.T):
            # A power of two loses no digits, and keeps the squares of any unit within the range of a float.
            unit = np.ldexp(1.0, np.frexp(quantile(np.abs(column), 0.99))[1] - 1)
            values = np.where(False if task.holidays is None else task.holidays, np.nan, column / unit)
            if periods := _periods(values, known, task):
                left = _cyclic(values[:known], max(periods))
                seasons = _take_out(left, periods, clocks)
                for period, (local, profile) in zip(periods, seasons, strict=True):
                    values -= _wave(profile, clocks[local], period)
                    found.append((channel, period, local))
                    profiles.append(unit * profile)
                own = _swells(left, periods, [clocks[local] for local, _ in seasons])
                quietest[channel] = QUIETEST if max(map(np.max, own)) > LOUD_SWELL else 1.0
                swells += own
            slopes.append(unit * _lasting_slope(values, known))
        channels, lengths, local_flags = np.reshape(found, (-1, 3)).T
        layout = channels.astype(np.int64), lengths.copy(), local_flags.astype(np.int64)
        return cls(*layout, np.hstack(profiles), np.hstack(swells), quietest, np.array(slopes))

    def at(self, rows: Ints, local_rows: Ints | None = None) -> Floats:
        """The seasons and trend of every channel on these rows."""
        return self._added(np.multiply.outer(rows, self.slope), self.profiles, rows, local_rows)

    def loudness(self, rows: Ints, local_rows: Ints | None = None) -> Floats:
        """The size of every channel's noise on these rows, relative to its usual size."""
        shape = len(rows), len(self.slope)
        if not self.swells.any():
            return np.broadcast_to(1.0, shape)
        total = self._added(np.ones(shape), self.swells, rows, local_rows)
        return total.clip(self.quietest, out=total)

    def _added(self, total: Floats, profiles: Floats, rows: Ints, local_rows: Ints | None) -> Floats:
        ends = np.cumsum(np.round(self.period).astype(np.int64))
        for channel, period, local, end in zip(self.channel, self.period, self.local, ends, strict=True):
            if (profile := profiles[end - round(period) : end]).any():
                total[:, channel] += _wave(profile, local_rows if local and local_rows is not None else rows, period)
        return total

    def shared(self) -> tuple[float, ...]:
        """The seasons of the largest group of channels that agree on theirs."""
        sets = Counter(tuple(self.period[self.channel == channel].round(1).tolist()) for channel in set(self.channel))
        return sets.most_common(1)[0][0] if sets else ()


def _periods(values: Floats, known: int, task: Task) -> list[float]:
    periods = task.periods
    if periods is None:
        found = find_periods(values, task.calendar_periods)
        periods = tuple(period if period in task.calendar_periods else _refined(values, period) for period in found)
    return [period for period in sorted(periods) if 2 <= period <= known / FEWEST_CYCLES]


def _cyclic(values: Floats, period: float) -> Floats:
    """The values less their mean over one cycle, with wild ones cut down so that they cannot drag it."""
    low, high = quantiles(values, (0.001, 0.999))
    return detrended(values.clip(2 * low - high, 2 * high - low), period)


def _refined(values: Floats, period: float) -> float:
    """The period at which the first harmonics are strongest. A small error would add up over many cycles."""
    size = 1 << (4 * len(values)).bit_length()
    wave = bridged(_cyclic(values, period))
    spectrum = np.abs(np.fft.rfft(wave * np.hanning(len(wave)), size))
    step = period / len(values) / DRIFT_STEPS
    candidates = np.r_[round(period), period / (1 + np.arange(-PERIOD_DOUBT, PERIOD_DOUBT, step))]
    bins = np.multiply.outer(size / candidates, np.arange(1, min(period / 2, PERIOD_HARMONICS) + 1))
    nearest = np.round(bins).astype(np.int64)
    before, middle, after = (spectrum.take(nearest + shift, mode="clip") for shift in (-1, 0, 1))
    offset = bins - nearest
    parabola = middle + offset * (after - before) / 2 + offset**2 * (after + before - 2 * middle) / 2
    strength = np.square(parabola).sum(axis=1)
    return float(candidates[0 if strength[0] > WHOLE_ENOUGH * strength.max() else np.argmax(strength)])


def _take_out(left: Floats, periods: list[float], clocks: list[Ints]) -> list[tuple[int, Floats]]:
    """Subtract each season in turn, by the clock that suits it best. Returns that clock's place, and the profile."""
    seasons = []
    for period in periods:
        shapes = [_profile(left, clock[: len(left)], period) for clock in clocks]
        waves = [_wave(shape, clock[: len(left)], period) for shape, clock in zip(shapes, clocks, strict=True)]
        best = int(np.argmin([np.nansum(np.abs(left - wave)) for wave in waves]))
        left -= waves[best]
        seasons.append((best, shapes[best]))
    return seasons


def _swells(noise: Floats, periods: list[float], clocks: list[Ints]) -> list[Floats]:
    """The seasons of the noise's size, measured by its steps so that a slow wander plays no part."""
    steps = np.abs(np.diff(noise, prepend=np.nan))
    usual = median(steps)
    left = steps / usual - 1 if usual else np.zeros(len(steps))
    return [_take_out(left, [period], [clock])[0][1] for period, clock in zip(periods, clocks, strict=True)]


def _profile(values: Floats, clock: Ints, period: float) -> Floats:
    """The median cycle, less the harmonics that its noise could explain. Noise here would blur every relation."""
    phases = round(period)
    position = np.round(clock * (phases / period)).astype(np.int64)
    position -= position.min() // phases * phases
    table = np.full(position.max() + 1, np.nan)
    table[position] = values
    cycles = cells(table, phases)
    profile = bridged(middles(cycles.T, PHASE_TRIM))
    power = np.abs(np.fft.rfft(np.nan_to_num(cycles - profile), axis=1)) ** 2
    noise = np.minimum(power, WILD_CYCLE * np.median(power, axis=0)).mean(axis=0) / (len(values) / period - 1)
    harmonics = np.fft.rfft(profile)
    with np.errstate(divide="ignore", invalid="ignore"):
        gain = np.nan_to_num(1 - CLEAR_HARMONIC * noise / np.abs(harmonics) ** 2).clip(0)
    smooth = np.fft.irfft(harmonics * gain, phases)
    # A cut spectrum rings at an edge, such as the start of a shift. There the cycles themselves know better.
    ringing = np.abs(running_median(np.tile(profile, 3), EDGE_ROWS)[phases:-phases] - smooth)
    return np.where(ringing > CLEAR_EDGE * np.sqrt(noise.mean() / phases), profile, smooth)


def _wave(profile: Floats, clock: Ints, period: float) -> Floats:
    """The profile, repeated and interpolated, at each row of the clock."""
    wave = np.empty(len(clock))
    _interpolate(np.ascontiguousarray(profile), np.ascontiguousarray(clock), float(period), wave)
    return wave


@kernel
def _interpolate(profile: Floats, clock: Ints, period: float, wave: Floats) -> None:
    phases = len(profile)
    for row in range(len(clock)):
        position = (clock[row] - period * np.floor(clock[row] / period)) * (phases / period)
        below = min(max(int(position), 0), phases - 1)
        low, high = profile[below], profile[below + 1 if below + 1 < phases else 0]
        wave[row] = low + (position - below) * (high - low)


def _lasting_slope(values: Floats, known: int) -> float:
    """The trend of all the rows, if it is steady and the reference agrees. Anything else is a wander, or a fault."""
    (early, early_doubt), (overall, doubt) = _slope(values[:known]), _slope(values)
    disagreement = abs(overall - early) - REFERENCE_LEEWAY * early_doubt
    return overall if abs(overall) > CLEAR_TREND * max(doubt, disagreement) else 0.0


def _slope(values: Floats) -> tuple[float, float]:
    """The median rise per row, and how far stretches disagree on it. One step, however large, is no trend."""
    width = max(len(values) // TREND_CELLS, 1)
    levels = middles(cells(values, width)[:TREND_CELLS], trim=0.25)
    lag = TREND_CELLS // 4
    rises = (levels[lag:] - levels[:-lag]) / (lag * width)
    return median(rises), median(np.abs(rises - median(rises)))
