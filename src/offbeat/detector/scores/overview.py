"""What the series scorer is shown: a few numbers for each row, for each stretch at seven lengths, and for the whole."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from offbeat._core.arrays import Floats
from offbeat._core.records import Record
from offbeat._core.smoothing import bridged, median, quantile, sampled, whiteness
from offbeat.detector.baseline.periods import in_use
from offbeat.detector.rehearsal import Performance
from offbeat.detector.scores.encoding import Codes, encode
from offbeat.detector.scores.windows.evidence import standardised, unusualness
from offbeat.verdict import Task

ROW_INPUTS, WHOLE_INPUTS = 20, 6
FLICKERING = 0.05  # the share of rows that move, below which a series is a switch


@dataclass(frozen=True)
class Overview:
    rows: Codes
    windows: list[Codes]
    """Those of 8 rows and of 16, with a line for every four rows; then each of twice the length and half the lines."""
    whole: NDArray[np.float32]
    salience: NDArray[np.float32]
    """The logarithm of each row's share of the highest sum of the windows' views."""
    whiteness: float
    """Of the slow forecast's errors."""


def overview(task: Task, performance: Performance, channel: int) -> Overview:
    """Holidays are passed over, as they are like no other day. Under drivers or peers only the errors are compared."""
    found = {name: field[:, channel].astype(np.float64) for name, field in performance.fields.items()}
    is_absent = np.isnan(found["departure"]) | (False if task.holidays is None else task.holidays)
    values, fast, slow = (
        np.where(is_absent, np.nan, each)
        for each in (task.values.reshape(len(is_absent), -1)[:, channel], found["surprise"], found["departure"])
    )
    baseline = performance.models["baseline"][channel : channel + 1]
    cycle = round(max((period for period in in_use(baseline) if 3 * period <= len(values)), default=0))
    blurred, slow = _blurred(values, slow, baseline[0]) if task.implied is None else (slow, slow)
    white, seen = whiteness(slow), bridged(standardised(blurred))
    curve, windows = unusualness(seen, slow, white, task.reference, task.threads)
    given, expected = (
        np.where(is_absent, np.nan, task.values.reshape(len(values), -1)[:, channel]) / 2,
        found["expected"] / 2,
    )
    steps, is_positive = np.diff(seen, prepend=seen[0]), bool(np.fmin.reduce(given) >= 0)
    rows = np.zeros((len(values), ROW_INPUTS), np.int16, order="F")
    columns = iter(rows.T)
    for errors in (fast, slow):
        encode(errors, 0.5, next(columns))
        encode(errors, 4 / _top(errors), next(columns))
    for sizes in (
        given - expected if task.implied is None else fast,
        seen,
        steps,
        _plain_errors(seen, steps, cycle),
        curve - median(sampled(curve)),
    ):
        top = _top(sizes)
        encode(sizes, 1 / (quantile(np.abs(sampled(sizes)), 0.95) + top / 1e3), next(columns))
        encode(sizes, 4 / top, next(columns))
    with np.errstate(all="ignore"):
        encode(given / expected - 1, 4.0 * is_positive, next(columns))
    verdict = np.where(is_absent, 0.0, found["verdict"]).clip(0)
    encode(verdict * verdict, 0.02, next(columns))
    encode(verdict, 4 / _top(verdict), next(columns))
    for flags in (is_absent, steps == 0, np.arange(len(values)) < task.reference):
        encode(flags.astype(np.float64), 2.0, next(columns))
    length = math.log10(min(len(values), 100_000)) - 3
    whole = length, white, task.step is not None, is_positive, task.reference > 0, cycle > 0
    return Overview(
        rows,
        windows,
        np.array(whole, np.float32),
        np.log(curve / (curve.max() + 1e-9) + 1e-3).astype(np.float32),
        white,
    )


def _blurred(values: Floats, z: Floats, baseline: Record) -> tuple[Floats, Floats]:
    """Counts, and values that flicker between two roundings, are blurred: ties would make every window a rarity."""
    noise = baseline["noise"]
    if not (FLICKERING < noise["moves"] < 0.9 and noise["quantum"] > noise["sigma"] > 0):
        return values, z
    blur = np.random.default_rng(0).normal(0, noise["quantum"] / 3, z.shape)
    with np.errstate(over="ignore"):
        return values / 2 + blur / 2 * baseline["transform"]["unit"], z + blur / noise["sigma"]


def _top(sizes: Floats) -> float:
    return float(max(np.fmax.reduce(sizes), -np.fmin.reduce(sizes), 1e-300))


def _plain_errors(seen: Floats, steps: Floats, cycle: int) -> Floats:
    """What the cycle before and the one after both fail to explain: of the values, or of their steps if less."""
    if not 1 < cycle <= len(seen) // 3:
        return np.diff(steps, append=steps[-1])
    errors = []
    for each in (seen, steps):
        moves = each[cycle:] - each[:-cycle]
        back, ahead = np.append(-moves[:cycle], moves), np.append(-moves, moves[-cycle:])
        errors.append(np.clip(back, np.minimum(ahead, 0), np.maximum(ahead, 0)))
    return min(errors, key=lambda each: np.abs(sampled(each)).mean())
