"""How rare a statistic's value is, from that statistic's own highest peaks.

Peaks over a threshold (Davison and Smith, 1990), nearly exponential, at a constant cost for each value. Only the
top of each cluster counts, so the rate is one of events and not of rows. The threshold rises with the history, so that
a heavy tail is fitted where it matters. Unlike in the paper, peaks that a wide gap sets apart are taken for real
incidents and left out of the fit, so that they do not hide the next one, unless they come often enough to be a habit.
"""

import math

import numpy as np

from offbeat.compiled import helper
from offbeat.records import Record, record

KEPT = 64  # peaks
FITTED = 22  # the highest of them, after any incidents
SPARE = 4  # the lowest peaks kept are not used, since they stand in for any that have expired
MEMORY = 32_768  # rows
CLUSTER_ROWS = 7  # a cluster ends after this many rows without a higher value
LONGEST_CLUSTER = 100  # or, in a steady climb, after this many in all
ROWS_PER_INCIDENT = 400.0  # what comes more often than this is a habit, however large
APART = 7.0  # the gap that sets a lone incident apart, in scales of the peaks below it
APART_RELIEF = 0.4  # a gap beneath several needs to be less wide, since chance leaves narrower ones there
HEAVIER = 1.25  # real tails are heavier than an exponential, so its scale is widened by this factor
LEAST_SCALE = 0.08  # of the base, as for Gaussian noise: a bounded series must not make much of a small record
LEAST_SHAPE = 0.02  # of a grown-up tail: just heavier than an exponential
YOUNG_ROWS = 130.0  # on so few rows, the peaks are hardly in the tail, and it is taken to be a power law
LEAST_HEARD = 0.3  # even so, a value keeps this share of the rarity that it would have later on
GAUSSIAN_BASE, GAUSSIAN_SCALE = 3.0, 0.5  # sigmas: about the fit to Gaussian noise
WELL_BELOW = 2.3  # sigmas
_ROW_MASK = 0xFFFF

TAIL = record(
    base=float,  # the fit: `base` is exceeded once in exp(`base_rarity`) rows, by `scale` on average
    base_rarity=float,
    scale=float,
    shape=float,  # of a generalised Pareto law; 0 until there is a fit
    power=float,  # of the power law that joins the peaks below the base
    pending=float,  # the top of the cluster that is going on, which must not raise its own bar
    pending_row=int,
    cluster_row=int,  # its first; 0 between clusters
    seen=int,  # clusters
    kept=int,
    peaks=("f4", KEPT),  # the highest first
    peak_rows=("u2", KEPT),  # modulo 2**16, which is more than the memory
)


@helper(counted=False)
def rarity(tail: Record, value: float, least_scale: float) -> float:
    """The natural logarithm of the rows to expect between peaks this high. It never saturates."""
    if tail.shape == 0 or value <= 0:
        return -math.inf
    if value < tail.base:  # the fraction stands in for log(value / base), which would cost more
        return float(tail.base_rarity + tail.power * 2 * (value - tail.base) / (value + tail.base))
    excess = (value - tail.base) / max(tail.scale, least_scale)
    grown_up = math.log1p(LEAST_SHAPE * excess) / LEAST_SHAPE
    return float(tail.base_rarity + max(math.log1p(tail.shape * excess) / tail.shape, LEAST_HEARD * grown_up))


@helper(counted=False)
def offer(tail: Record, value: float, row: int) -> None:
    """Learn a value. Rows count from one."""
    if tail.cluster_row > 0 and (row - tail.pending_row > CLUSTER_ROWS or row - tail.cluster_row > LONGEST_CLUSTER):
        tail.seen += 1
        tail.cluster_row = 0
        if tail.kept < KEPT or tail.pending > tail.peaks[KEPT - 1]:
            _keep(tail)
    if tail.cluster_row == 0:
        tail.pending, tail.pending_row, tail.cluster_row = value, row, row
    elif value > tail.pending:
        tail.pending, tail.pending_row = value, row


@helper(counted=False)
def _keep(tail: Record) -> None:
    peaks, rows = tail.peaks, tail.peak_rows
    tail.kept += tail.kept < KEPT
    place = tail.kept - 1
    while place > 0 and peaks[place - 1] < tail.pending:
        peaks[place], rows[place] = peaks[place - 1], rows[place - 1]
        place -= 1
    peaks[place], rows[place] = tail.pending, tail.pending_row


@helper(counted=False)
def prune(tail: Record, row: int, oldest: int, first_void: int, last_void: int) -> None:
    """Drop the peaks from before the row `oldest`, and those in a range of rows that turned out to be no peaks."""
    peaks, rows, kept = tail.peaks, tail.peak_rows, 0
    for place in range(tail.kept):
        peak_row = row - ((row - rows[place]) & _ROW_MASK)
        if peak_row >= oldest and not first_void <= peak_row <= last_void:
            peaks[kept], rows[kept] = peaks[place], rows[place]
            kept += 1
    tail.kept = kept


@helper(counted=False)
def refit(tail: Record, rows: int, has_incidents: bool, grain: float) -> None:
    """Set the incidents aside and fit the next highest peaks, which came from this many rows.

    Peaks of rounded values have been spread over a `grain`, by which a gap that skips a whole value was narrowed.
    """
    peaks, fitted = tail.peaks, min(tail.kept // 2, FITTED)
    if fitted < 2:
        return
    last = min(tail.kept - 1, KEPT - SPARE)
    most = min(min(last, tail.seen // 2 + 1) - fitted, int(1 + rows / ROWS_PER_INCIDENT))
    incidents, total = max(most, 0) * has_incidents, 0.0
    for place in range(incidents, incidents + fitted):
        total += peaks[place]
    while True:  # from the most incidents there could be, down to a gap that sets some apart
        tail.base = peaks[incidents + fitted]
        tail.scale = max(HEAVIER * (total / fitted - tail.base), LEAST_SCALE * tail.base)
        if incidents == 0:
            break
        gap = np.float64(peaks[incidents - 1] - peaks[incidents])
        gap += grain if gap > grain else 0.0
        if gap * (1 + APART_RELIEF * math.log(incidents)) > APART * tail.scale:
            break
        incidents -= 1
        total += peaks[incidents] - peaks[incidents + fitted]
    youth, heaviness = YOUNG_ROWS / rows, tail.scale / tail.base if tail.base > tail.scale else 1.0
    tail.base_rarity, tail.shape = math.log(rows / fitted), LEAST_SHAPE + youth * youth * heaviness
    drop = 2 * (tail.base - peaks[last]) / (tail.base + peaks[last]) if tail.base > 0 else 0.0
    tail.power = math.log((last + 1 - incidents) / fitted) / (drop + LEAST_SCALE / 2)


@helper(counted=False)
def widen(tail: Record, sigma: float) -> None:
    """Raise the peaks to those of Gaussian noise, if they are well below, because the noise has grown for good."""
    if tail.base < WELL_BELOW * sigma:
        tail.base, tail.scale = GAUSSIAN_BASE * sigma, GAUSSIAN_SCALE * sigma
        for place in range(tail.kept):
            tail.peaks[place] = max(float(tail.peaks[place]), tail.base + tail.scale * math.log(FITTED / (place + 1)))
