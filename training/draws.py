"""The random parts that generated series are made of. Each curve has a mean of about 0 and a sigma of about 1."""

from typing import TypeVar

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter

from offbeat._core.arrays import Floats

PHASES = 720
Choice = TypeVar("Choice")


class Draws:
    def __init__(self, *seed: int) -> None:
        self.rng = np.random.default_rng(seed)

    def chance(self, share: float) -> bool:
        return bool(self.rng.random() < share)

    def between(self, low: float, high: float) -> float:
        return float(self.rng.uniform(low, high))

    def scale(self, low: float, high: float) -> float:
        """Even in logarithms."""
        return float(low * (max(high, low) / low) ** self.rng.random())

    def count(self, low: float, high: float) -> int:
        return int(self.scale(low, high + 1))

    def sign(self, rising: float = 0.5) -> float:
        return 1.0 if self.chance(rising) else -1.0

    def one_of(self, odds: dict[Choice, float]) -> Choice:
        shares = np.array(list(odds.values()))
        return list(odds)[self.rng.choice(len(odds), p=shares / shares.sum())]

    def drift(self, rows: int, pace: float) -> Floats:
        """Smooth, and turning about every `pace` rows."""
        places = np.arange(rows) / max(pace, 1.0) + self.between(1, 2)
        knots = self.rng.normal(size=int(places[-1]) + 3)
        return np.asarray(CubicSpline(np.arange(len(knots)), knots)(places))

    def lingering(self, shocks: Floats, rows: float) -> Floats:
        """Autoregressive, with a memory of so many rows."""
        kept = 1 - 1 / max(rows, 1.0)
        start = [kept * self.rng.normal()]
        return np.asarray(lfilter([np.sqrt(1 - kept**2)], [1, -kept], shocks, zi=start)[0])

    def wander(self, rows: int, pace: float) -> Floats:
        return self.drift(rows, pace) if self.chance(0.5) else self.lingering(self.rng.normal(size=rows), pace)

    def shocks(self, rows: int) -> Floats:
        law = self.one_of({"gaussian": 5, "student": 2.5, "skewed": 2, "even": 0.3})
        if law == "student":
            return self.rng.standard_t(self.scale(2.3, 9), rows) / 1.3
        if law == "skewed":
            skew = self.between(0.2, 1.0)
            return self.sign(0.8) * np.expm1(skew * self.rng.normal(size=rows)) / skew / (1 + skew**2)
        return self.rng.normal(size=rows) if law == "gaussian" else self.rng.uniform(-1.7, 1.7, rows)

    def noise(self, rows: int) -> Floats:
        noise = self.shocks(rows)
        if self.chance(0.25):
            noise *= np.exp(self.scale(0.08, 0.5) * self.wander(rows, self.scale(8, 600)))
        if self.chance(0.4):
            noise = self.lingering(noise, self.scale(1.2, 25))
            noise += self.between(0, 0.7) * self.chance(0.5) * self.rng.normal(size=rows)
        return noise

    def profile(self) -> Floats:
        """One cycle at `PHASES` places, from 0 to 1."""
        phase, form = np.arange(PHASES) / PHASES, self.one_of({"waves": 4, "humps": 3, "plateaus": 2, "ramp": 0.5})
        if form == "waves":
            orders = np.arange(1, self.count(1, 14) + 1)[:, None]
            sizes = self.rng.rayleigh(size=orders.shape) / orders ** self.between(0.8, 2.4)
            shape = (sizes * np.cos(2 * np.pi * (orders * phase + self.rng.random(orders.shape)))).sum(axis=0)
        elif form == "humps":
            widths = [self.scale(0.006, 0.2) for _ in range(self.count(1, 7))]
            shape = sum(
                self.sign(0.7)
                * self.scale(0.15, 1)
                * np.exp((np.cos(2 * np.pi * (phase - self.rng.random())) - 1) / (2 * np.pi * width) ** 2)
                for width in widths
            )
        elif form == "plateaus":
            edges = np.sort(self.rng.uniform(0.1, 0.9, self.count(1, 5)))
            shape = self.rng.random(len(edges) + 1)[edges.searchsorted(phase)]
            shape = gaussian_filter1d(shape, self.scale(0.3, 50), mode="wrap")
        else:
            shape = np.interp(phase, [0, self.between(0.02, 0.98), 1], [0, 1, 0]) ** self.scale(0.5, 3)
        return np.roll((shape - shape.min()) / (np.ptp(shape) + 1e-12), self.rng.integers(PHASES))

    def bursts(self, rows: int, spacing: float) -> Floats:
        """Mostly 0, with bursts of about 1 whose sizes, lengths and clustering are this series' own."""
        rate = np.full(rows, 1 / spacing)
        if self.chance(0.35):
            rate *= np.exp(self.between(0.5, 1.5) * self.drift(rows, self.scale(20, 400)) - 0.5)
        starts = np.flatnonzero(self.rng.random(rows) < rate)
        if self.chance(0.5):
            sizes = 0.3 * (1 + self.rng.pareto(self.scale(1.5, 4.0), len(starts)))
        else:
            sizes = self.rng.lognormal(0, self.scale(0.04, 0.6), len(starts))
        bursts, length = np.zeros(rows), 1.0 if self.chance(0.45) else self.scale(1.5, min(spacing / 4, 30))
        if self.chance(0.5):
            bursts[starts] = sizes
            return np.asarray(lfilter([1], [1, 1 / length - 1], bursts))
        for start, size, own in zip(starts, sizes, self.rng.geometric(1 / length, len(starts)), strict=True):
            bursts[start : start + own] = size
        return bursts * (self.rng.uniform(self.between(0, 1), 1, rows) if self.chance(0.5) else 1)

    def jobs(self, rows: int, period: float) -> Floats:
        """Mostly 0, and about 1 once in each period, at a time and for a length that may vary."""
        length, jobs = self.count(1, max(period / 10, 1)), np.zeros(rows)
        leeway, variety = self.chance(0.5) * self.scale(0.5, max(period / 30, 1)), self.scale(0.01, 0.25)
        for due in np.arange(self.between(0, period), rows, period):
            start = max(round(due + self.between(-leeway, leeway)), 0)
            own = max(round(length * (1 + (leeway > 0) * self.between(-variety, variety))), 1)
            jobs[start : start + own] = self.rng.lognormal(0, variety)
        return jobs


def along(profile: Floats, cycles: Floats) -> Floats:
    """A profile's value after each number of cycles."""
    return np.interp(cycles % 1 * len(profile), np.arange(len(profile) + 1), np.append(profile, profile[0]))


def standard(values: Floats) -> Floats:
    return np.asarray((values - values.mean()) / (values.std() + 1e-12))
