"""What goes wrong in a healthy series. A new kind of fault belongs here."""

from collections.abc import Callable
from dataclasses import dataclass
from warnings import catch_warnings

import numpy as np
from scipy.ndimage import gaussian_filter1d, uniform_filter1d
from scipy.signal import find_peaks, peak_widths

from offbeat._core.arrays import Floats
from offbeat._core.smoothing import running_sums
from training.draws import Draws, along
from training.healthy import Healthy

ROUTINE = 12
RECORDS, RECORD_MARGIN = 4, 1.35  # an excursion is an incident if it is so many times the highest after these


@dataclass(frozen=True)
class Place:
    """Where a fault strikes: `rows` from `first` on, by a signed `size` that stands out at that length."""

    values: Floats
    first: int
    rows: int
    size: float
    cycle: float

    @property
    def own(self) -> Floats:
        return self.values[self.first : self.first + self.rows]

    @property
    def progress(self) -> Floats:
        return (np.arange(self.rows) + 0.5) / self.rows

    @property
    def chord(self) -> Floats:
        return np.linspace(self.own[0], self.own[-1], self.rows)

    def joined(self, other: Floats) -> Floats:
        """Other values, tilted so that they leave no step at either end."""
        return other + self.chord - np.linspace(other[0], other[-1], self.rows)


Fault = Callable[[Draws, Place], Floats]


def _fading(draws: Draws, place: Place) -> Floats:
    return np.minimum(
        np.minimum(place.progress, 1 - place.progress) * place.rows / draws.scale(0.2, place.rows / 3 + 0.2), 1
    )


def spike(draws: Draws, place: Place) -> Floats:
    return place.own + place.size * np.exp(-draws.between(0, 1.2) * np.arange(place.rows))


def shift(draws: Draws, place: Place) -> Floats:
    ragged = np.exp(draws.chance(0.5) * draws.between(0, 0.6) * draws.wander(place.rows, draws.scale(1, place.rows)))
    return place.own + place.size * ragged * (_fading(draws, place) if draws.chance(0.4) else 1)


def surge(draws: Draws, place: Place) -> Floats:
    """It builds up and dies down."""
    shape = np.interp(place.progress, [0, draws.between(0.01, 0.99), 1], [0, 1, 0]) ** draws.scale(0.6, 2.5)
    return place.own + 1.8 * place.size * shape * draws.rng.lognormal(0, draws.between(0, 0.3), place.rows)


def outage(draws: Draws, place: Place) -> Floats:
    floor = min(place.values.min(), 0.0)
    return floor + (place.own - floor) * draws.chance(0.55) * draws.scale(0.003, 0.4)


def unrest(draws: Draws, place: Place) -> Floats:
    noise = draws.rng.normal(size=place.rows)
    loudness = np.sqrt(np.square(np.diff(place.own, 2)).mean() / 6) * draws.scale(1.8, 10)
    return place.own + (loudness * noise if draws.chance(0.6) else place.size * np.abs(noise))


def calm(draws: Draws, place: Place) -> Floats:
    return np.asarray(gaussian_filter1d(place.own, draws.scale(1.5, place.rows / 6 + 1.5), mode="nearest"))


def hush(draws: Draws, place: Place) -> Floats:
    """The noise falls, and the cycle stays."""
    smooth = gaussian_filter1d(place.own, max(place.cycle / 40, 2) if place.cycle else 30, mode="nearest")
    return np.asarray(smooth + (place.own - smooth) * draws.between(0.02, 0.4))


def stuck(draws: Draws, place: Place) -> Floats:
    return np.full(place.rows, place.own[0])


def standstill(draws: Draws, place: Place) -> Floats:
    """The cycle or the job stays away, and the noise goes on."""
    level = place.chord if draws.chance(0.4) else np.quantile(place.values, draws.between(0.05, 0.6))
    return level + draws.rng.normal(size=place.rows) * np.median(np.abs(np.diff(place.values, 2))) * 0.6


def gain(draws: Draws, place: Place) -> Floats:
    base = place.chord if draws.chance(0.45) else np.quantile(place.values, 0.05)
    return base + (place.own - base) * (1 + np.sign(place.size) * draws.scale(0.15, 2.2))


def tempo(draws: Draws, place: Place) -> Floats:
    pace = draws.scale(1.25, 2.5) ** draws.sign()
    rows = (place.first + pace * np.arange(place.rows)) % (len(place.values) - 1)
    return place.joined(np.interp(rows, np.arange(len(place.values)), place.values))


def backwards(draws: Draws, place: Place) -> Floats:
    return place.joined(place.own[::-1])


def misplaced(draws: Draws, place: Place) -> Floats:
    """Rows that would be normal at another time."""
    first = int(draws.rng.integers(len(place.values) - place.rows + 1))
    other = place.values[first : first + place.rows]
    return place.joined(other) if place.rows > 8 and draws.chance(0.6) else other.copy()


def misshapen(draws: Draws, place: Place) -> Floats:
    period = min(place.rows, (place.cycle or place.rows) * draws.scale(0.1, 1.5))
    shape, fading = along(draws.profile(), np.arange(place.rows) / max(period, 2)), _fading(draws, place)
    kept = draws.between(0, 1) if draws.chance(0.5) else 1.0
    return place.own + fading * (2 * place.size * (shape - shape.mean()) - (1 - kept) * (place.own - place.chord))


def capped(draws: Draws, place: Place) -> Floats:
    level = np.quantile(place.own, draws.between(0.25, 0.75))
    return np.minimum(place.own, level) if place.size > 0 else np.maximum(place.own, level)


def step(draws: Draws, place: Place) -> Floats:
    level = np.abs(place.own).mean()
    if place.values.min() >= 0 and place.size > -level and draws.chance(0.5):
        return place.own * (1 + place.size / (level + 1e-12))
    return place.own + place.size


def creep(draws: Draws, place: Place) -> Floats:
    return place.own + place.size * draws.scale(3, 15) * place.progress ** draws.scale(1, 2)


METRIC: dict[Fault, float] = {
    spike: 5,
    shift: 4,
    surge: 3,
    outage: 2,
    unrest: 1.4,
    hush: 0.3,
    stuck: 0.6,
    standstill: 1.2,
    gain: 0.7,
    misplaced: 0.4,
    misshapen: 1.3,
    capped: 0.1,
}
WAVE: dict[Fault, float] = {
    spike: 1.2,
    shift: 1,
    surge: 1.5,
    outage: 0.2,
    unrest: 1.3,
    calm: 1,
    stuck: 0.4,
    standstill: 0.8,
    gain: 2,
    tempo: 1.5,
    backwards: 0.8,
    misplaced: 0.8,
    misshapen: 3,
    capped: 0.5,
}
MACHINE: dict[Fault, float] = {
    spike: 2,
    shift: 3,
    surge: 1,
    outage: 0.4,
    unrest: 1,
    stuck: 0.5,
    standstill: 0.7,
    gain: 3,
    misshapen: 1,
}
LASTING: dict[Fault, float] = {step: 4, creep: 3, unrest: 1.2, outage: 0.5, stuck: 0.3, gain: 1, hush: 0.5}


@dataclass(frozen=True)
class Incident:
    first: int
    stop: int
    """Up to here it must be told."""
    over: int
    """And up to here it may be."""


def _usual_size(series: Healthy, rows: int) -> float:
    """About the largest move of a mean of so many rows that the healthy series makes, and that no cycle explains."""
    sums, cycle = running_sums(series.values), round(series.cycle)
    rows = max(min(rows, len(sums) // 8), 1)
    means = (sums[rows:] - sums[:-rows]) / rows
    moves = [means[rows:] - means[:-rows], means - np.median(means)]
    moves += [(move[cycle:] - move[:-cycle]) / 1.3 for move in moves if 0 < 3 * cycle <= len(move)]
    usual = min(np.quantile(np.abs(move), 1 - min(rows + 1, len(move) / 50) / len(move)) for move in moves)
    return float(max(usual, series.quantum) or np.abs(series.values).max() or 1.0)


def _starts(draws: Draws, series: Healthy, earliest: int, rows: int, count: int) -> list[int]:
    """Scattered, or in a cluster, or at one time of each cycle."""
    latest = len(series.values) - rows
    first = latest if draws.chance(2.5 / len(series.values) ** 0.5) else int(draws.rng.integers(earliest, latest + 1))
    if count > 2 and series.cycle > 2 * rows and draws.chance(0.15):
        return [first + round(series.cycle * cycles) for cycles in range(min(count, 10))]
    if count > 2 and draws.chance(0.35):
        earliest = first
    return [first, *draws.rng.integers(earliest, latest + 1, count - 1).tolist()]


def _records(draws: Draws, series: Healthy, earliest: int) -> list[Incident]:
    """The excursions that clearly top all but a few of the series' others. Its owner would call those incidents."""
    found, centred = [], series.values - np.median(series.values)
    for rows in (1, draws.count(3, max(len(centred) / 60, 3))):
        heights = np.abs(uniform_filter1d(centred, rows))
        peaks, _ = find_peaks(heights, distance=len(heights) // 60 + 1)
        if len(peaks) > RECORDS:
            tops = peaks[heights[peaks] > RECORD_MARGIN * np.sort(heights[peaks])[-RECORDS - 1] + 2 * series.quantum]
            with catch_warnings(action="ignore"):  # of peaks that are flat
                _, _, firsts, lasts = peak_widths(heights, tops, 0.6, wlen=4 * rows + 9)
            found += [
                Incident(int(first) + 1, stop, stop)
                for first, last in zip(firsts, lasts, strict=True)
                if (stop := int(last) + 1) > first + 1 > earliest
            ]
    return found


def with_faults(draws: Draws, series: Healthy, earliest: int, *, is_faulty: bool) -> tuple[Floats, list[Incident]]:
    """The values with faults from the row `earliest` on. Some series stay healthy, even if it `is_faulty`."""
    values, length = series.values.copy(), len(series.values)
    incidents: list[Incident] = []
    is_shaped = series.kind != "metric"
    taken, roughness = np.zeros(length, np.bool_), np.median(np.abs(np.diff(values)))
    for incident in _records(draws, series, earliest) if series.is_untidy and length > 300 else ():
        if not taken[incident.first : incident.stop].any():
            taken[incident.first : incident.stop] = True
            incidents.append(incident)
    for _ in range(is_faulty * draws.one_of({0: 2.5, 1: 5, 2: 1.5 * (length > 100), 4: 1.0 * (length > 500)})):
        is_lasting = draws.chance(0.03 if series.kind == "wave" else 0.24)
        fault = draws.one_of(
            LASTING if is_lasting else {"metric": METRIC, "machine": MACHINE, "wave": WAVE}[series.kind]
        )
        count = (
            1 if is_lasting or draws.chance(0.65) else draws.count(2, min(length / 60, 8 if draws.chance(0.6) else 120))
        )
        longest = length / 8 / count
        if is_lasting:
            rows = max(int((length - earliest) * draws.between(0.05, 0.8)), 4)
        elif fault is spike or (fault in (outage, misplaced) and draws.chance(0.3)):
            rows = draws.count(1, 3)
        elif series.cycle > 8 and (is_shaped or fault in (standstill, gain, calm, hush, capped)):
            rows = max(int(min(series.cycle * draws.scale(0.12, 2.5), longest)), 4)
        else:
            rows = max(
                draws.count(2, min(longest, 60) if draws.chance(0.6) else longest),
                4 * (fault not in (shift, surge, outage)),
            )
        urgent = min(max(length // 12, 3), draws.count(48, 200), rows) if is_lasting else rows
        urgent = max(rows // 2, urgent) if fault is creep else urgent
        size = (
            _usual_size(series, urgent)
            * draws.scale(1.0, 4 if urgent < 8 else 7)
            * (draws.scale(1, 40) if draws.chance(0.2) else 1)
        )
        if is_shaped:
            size = draws.scale(
                max(0.12 * series.values.std(), roughness * (5 if rows < 4 else 1)), 3.5 * series.values.std()
            )
        size *= draws.sign(0.5 if is_shaped else 0.68)
        manner, variety = int(draws.rng.integers(2**31)), draws.between(0.02, 0.6)
        starts = _starts(draws, series, min(earliest, length - rows), rows, count)
        # What comes again and again from the start is mostly routine.
        is_routine = len(starts) >= ROUTINE and min(starts) < length / 8 and draws.chance(0.7)
        for first in starts:
            own = rows if count == 1 else max(round(rows * draws.rng.lognormal(0, variety)), min(rows, 4))
            first = length - rows if is_lasting else first
            told = min(urgent, own) if is_lasting else own
            if first + own > length or first < 2 or taken[max(first - 3, 0) : first + told + 3].any():
                continue
            place = Place(values, first, own, size * np.exp(abs(draws.rng.normal(0, variety))), series.cycle)
            faulty = fault(Draws(manner, 0 if is_shaped else first), place)
            faulty = faulty.clip(0 if series.values.min() >= 0 else None, 100 if series.values.max() == 100 else np.inf)
            change = np.abs(faulty - place.own)[:told]
            is_faint = (
                fault not in (stuck, calm, hush)
                and change.max() < (0.15 * series.values.std() if is_shaped else 0.7 * _usual_size(series, 1))
                and change.mean() < 0.7 * _usual_size(series, told)
            )
            if change.max() > series.quantum and not (is_faint and fault is not unrest):
                values[first : first + own], taken[first : first + told] = faulty, True
                over = first + (own if fault in (creep, outage, stuck) else min(own, 4 * told))
                incidents += [] if is_routine else [Incident(first, first + told, over)]
    if series.quantum:
        values = np.round(values / series.quantum) * series.quantum
    return values, incidents
