"""How rare a view's value is, from that view's own peaks.

Peaks over a threshold (Davison and Smith, 1990). Only the top of each excursion counts, so the rate is one of events
and not of rows. The law is fitted to squares, in which a Gaussian tail is exponential. It starts moderate, and grows
heavy as far as the gaps between the peaks show (Hill, 1975). A peak that stands apart is an incident, and never
teaches it. A rarity is the natural logarithm of the normal rows to expect between peaks so high.
"""

import math

import numpy as np

from offbeat._core.compiled import helper
from offbeat._core.records import Record, record

KEPT = 44  # peaks
FEWEST_FITTED, MOST_FITTED = 3, 36
FITTED_PER_ROOT = 0.35  # the peaks that are fitted, for each square root of the rows
LEAST_BASE = 0.35  # as the logarithm of sigmas: lower peaks lie in the bulk, and say nothing of the tail
LONGEST_EXCURSION = 8.0  # rows: a longer excursion makes a peak no rarer, or slow views would always be in an event
MODERATE = 0.08  # how much heavier than Gaussian a tail is taken to be
MODERATE_PEAKS = 16.0  # and on the authority of how many peaks
# Each pair is for a Monitor and for looking back, where the incidents are among the peaks and are sooner told apart.
WIDEST_GAPS = 1.6, 1.0  # as a logarithm, times its rank
APART = 4.0, 2.5  # the logarithm of the histories that would hold an incident once
LENIENCY = 2.0, 4.0  # by how much a peak may be rarer than a count of its equals says
QUIET_ROWS = 3_000  # after so long a history, a Monitor too knows an incident sooner
BREAK = 0.4  # the logarithm of the factor by which an incident also tops every other peak
COMPARED, LEAST_GAP = 16, 0.1  # the gaps that one is compared with, and their least mean, since peaks may tie
SURE_BREAK = 7.0
UNFITTED_FREEDOM = 20.0  # the most degrees of freedom, while there is no fit
BAND_RARITY = math.log(1_200.0)  # on each side: a little over three Gaussian sigmas
NARROWEST_BAND = 2.8  # sigmas

TAIL = record(
    base=float,  # is passed with this `rarity`; 0 until there is a fit
    rarity=float,
    scale=float,  # and `shape`, of the generalised Pareto law of the squares beyond it
    shape=float,
    span=float,  # the logarithm of the rows behind the fit
    own=int,  # 1 if it judges the very peaks that it holds
    excursions=float,
    kept=int,
    peaks=("f4", KEPT),  # as logarithms, the highest first
    born=("i4", KEPT),  # the row of each
)


@helper(counted=False)
def rarity(tail: Record, value: float, freedom: float) -> float:
    """That of a value in sigmas. It never saturates, nor passes what Student's t with this `freedom` allows."""
    if value < tail.base:
        found = tail.rarity * (value / tail.base) ** 2
        if found < BAND_RARITY / 2:
            return float(found)
    elif tail.base > 0:
        found = tail.rarity + math.log1p(tail.shape * ((value / tail.base) ** 2 - 1) / tail.scale) / tail.shape
        height, equals = math.log(0.9 * value), 0
        while equals < tail.kept and tail.peaks[equals] >= height:
            equals += 1
        if equals > tail.own:
            found = min(found, max(tail.span - math.log(equals - tail.own) + LENIENCY[tail.own], tail.rarity))
    else:
        found, freedom = math.inf, min(freedom, UNFITTED_FREEDOM)
    return float(min(found, 0.5 * freedom * math.log1p(value * value / freedom) + min(value, 1.5)))


@helper(counted=False)
def band_edge(tail: Record, freedom: float, dilution: float) -> float:
    """The sigmas that are as rare as the band's edge, widened by as much as Student's t is wider than a Gaussian."""
    wanted, freedom = BAND_RARITY + dilution, freedom if tail.base > 0 else min(freedom, UNFITTED_FREEDOM)
    student, beyond = math.sqrt(freedom * math.expm1(2 * (wanted - 2) / freedom)), wanted - tail.rarity
    if tail.base == 0:
        return student
    square = 1 + tail.scale * math.expm1(tail.shape * beyond) / tail.shape if beyond > 0 else wanted / tail.rarity
    least = NARROWEST_BAND + student - math.sqrt(2 * (wanted - 2))
    return float(max(least, min(tail.base * math.sqrt(square), 3 * student)))


@helper(counted=False)
def offer(tail: Record, peak: float, row: int, rows: float, freedom: float) -> None:
    """Learn an excursion's peak among `rows` rows so far, unless it stands apart."""
    tail.excursions += 1
    if peak <= 0 or (tail.kept == KEPT and peak < 0.5 * tail.base):
        return
    peaks, height = tail.peaks, math.log(peak)
    is_beyond = peak > tail.base and (tail.kept == 0 or height > peaks[0] + BREAK)
    if is_beyond and rarity(tail, peak, freedom) > math.log(rows) + APART[int(tail.own or rows > QUIET_ROWS)]:
        return
    keep(tail, height, row)


@helper(counted=False)
def keep(tail: Record, height: float, row: int) -> None:
    """Add a peak to those of any record that keeps its highest."""
    peaks = tail.peaks
    if tail.kept < len(peaks) or height > peaks[len(peaks) - 1]:
        tail.kept += tail.kept < len(peaks)
        place = tail.kept - 1
        while place > 0 and peaks[place - 1] < height:
            peaks[place], tail.born[place] = peaks[place - 1], tail.born[place - 1]
            place -= 1
        peaks[place], tail.born[place] = height, row


@helper(counted=False)
def prune(tail: Record, oldest: int) -> None:
    """Drop the peaks from before this row."""
    kept = 0
    for place in range(tail.kept):
        if tail.born[place] >= oldest:
            tail.peaks[kept], tail.born[kept] = tail.peaks[place], tail.born[place]
            kept += 1
    tail.kept = kept


@helper(counted=False)
def widest_break(peaks: np.ndarray, count: int, most: int) -> tuple[int, float]:
    """How many of `count` peaks, from 2 to `most`, lie above the least likely gap; and minus the log of its chance.

    Under any tail up to a power law, the gap below the k-th peak, times k, is about as large as those further down.
    """
    apart, surest = 0, 0.0
    for rank in range(2, min(most + 1, count - COMPARED // 2)):
        gap = peaks[rank - 1] - peaks[rank]
        if gap > BREAK / 2:
            compared, total = min(COMPARED, count - 1 - rank), 0.0
            for lower in range(rank + 1, rank + 1 + compared):
                total += lower * (peaks[lower - 1] - peaks[lower])
            sureness = compared * math.log1p(rank * gap / max(total, LEAST_GAP * compared))
            apart, surest = (rank, sureness) if sureness > surest else (apart, surest)
    return apart, surest


@helper(counted=False)
def purge(tail: Record) -> None:
    """Drop incidents that were kept because each made the next look common."""
    apart, sureness = widest_break(tail.peaks, tail.kept, KEPT // 3)
    if sureness > SURE_BREAK and tail.peaks[apart - 1] - tail.peaks[apart] > BREAK:
        tail.kept -= apart
        for place in range(tail.kept):
            tail.peaks[place], tail.born[place] = tail.peaks[place + apart], tail.born[place + apart]


@helper(counted=False)
def refit(tail: Record, rows: float, excursions: float, length: float, bend: float) -> None:
    """To the peaks of so many excursions in so many rows, of means over `length` rows.

    `bend` is the shape for each unit of heaviness: 2 if the tail goes on as a power law, and less if it must thin out.
    """
    peaks, enough = tail.peaks, min(FITTED_PER_ROOT * math.sqrt(rows), min(excursions, rows / length) / 3)
    fitted = min(int(enough), min(tail.kept - 1, MOST_FITTED))
    while fitted >= FEWEST_FITTED and peaks[fitted] < LEAST_BASE:
        fitted -= 1
    if fitted < FEWEST_FITTED:
        tail.base = 0.0
        return
    gaps = 0.0
    for rank in range(1, fitted + 1):
        gaps += min(rank * (peaks[rank - 1] - peaks[rank]), WIDEST_GAPS[tail.own])
    tail.base, tail.span = math.exp(peaks[fitted]), math.log(rows)
    tail.rarity = math.log(min(rows, LONGEST_EXCURSION * excursions) / fitted)
    # A Gaussian's base would have this square, and its gaps a mean of one over two more than that.
    square = max(min(tail.base**2, 2 * tail.rarity - 2.5), 1.0)
    heaviness = max(gaps - fitted / (square + 2) + MODERATE_PEAKS * MODERATE, 0.0) / (fitted + MODERATE_PEAKS)
    tail.scale, tail.shape = 2 / square + 2 * heaviness, 0.01 + bend * heaviness
