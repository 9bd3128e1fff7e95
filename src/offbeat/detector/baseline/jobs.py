"""A job whose start varies is due in a window of slots: those on which the other cycles disagree.

Near that window it may be running. If it is shorter than the window, no vote can miss it. So once the window has
passed without it, it is expected at once, and the row is judged against that like any other.
"""

import math

from offbeat._core.compiled import helper
from offbeat._core.records import Record, Records, record
from offbeat.detector.baseline.history import cell_at
from offbeat.detector.baseline.seasons import BALLOT, USUAL_REACH, vote
from offbeat.detector.calibration.routine import NOTABLE

FEWEST_RUNS = 7  # so that a job of working days has shown its weekend
GRACE = 1 / 32  # of a cycle, by which a job may be earlier or later than it ever was
WIDEST = 1 / 6  # of a cycle

WINDOW = record(
    first=int,  # of the latest slots in which some cycle stood far above the others, and the last before those
    last=int,
    before=int,
    ahead=BALLOT,  # on a slot to come
    high=float,  # the upper camp of the last that was split, and the slots for which that is still usual
    left=int,
    share=float,  # of the slots that are so
)


@helper(counted=False)
def may_run(window: Record) -> bool:
    """Whether the job may be running now. Bursts that come at all hours have no window of their own."""
    return bool(window.left > 0 and window.share < 2 * WIDEST)


@helper(counted=False)
def look_ahead(window: Record, season: Record, ring: Record, cells: Records, foresees: bool, sigma: float) -> None:
    """After the season has turned: see whether the cycles are about to disagree."""
    ahead, slots = window.ahead, int(GRACE / 2 * season.period) + 1
    vote(season, ring, cells, ring.slot + slots, foresees, ahead)
    window.left = max(window.left - abs(ring.slot - ring.closed_slot), 0)
    # A punctual job of varying size splits them too, but not as far as even its lowest run stands above the present.
    least = 2 * max(NOTABLE * sigma, max(USUAL_REACH * season.reach, ahead.low - season.ballots[1].low))
    if ahead.votes > 2 and ahead.high - ahead.low > least:
        window.high, window.left = ahead.high, 2 * slots + 1
    window.share += ((window.left > 0) - window.share) / season.period


@helper(counted=False)
def overdue(window: Record, season: Record, ring: Record, cells: Records, foresees: bool, sigma: float) -> float:
    """After the season has turned: the height of a job that should have run by this slot and has not, or 0."""
    ballot, grace = season.ballots[1], int(GRACE * season.period) + 1
    if ballot.votes > 2 and ballot.top - ballot.centre > NOTABLE * sigma:
        if not 0 <= ring.slot - window.last <= grace:
            window.first, window.before = ring.slot, window.last
        window.last = ring.slot
    widest = min(WIDEST * season.period, abs(window.first - window.before))
    if ring.slot != window.last + grace or window.last - window.first > widest:
        return 0.0
    first = window.first - grace
    own, own_bump, is_whole, is_told = _survey(ring, cells, first, ring.slot)
    if own_bump > NOTABLE * sigma or is_told or not is_whole:
        return 0.0
    least, total, runs = math.inf, 0.0, 0
    for cycles in range(-season.voters, season.voters * foresees + 1):
        lag = round(cycles * season.period)
        _, bump, is_known, _ = _survey(ring, cells, first + lag, ring.slot + lag)
        if bump > 2 * own:
            least, total, runs = min(least, bump), total + bump, runs + 1
        elif is_known and cycles != 0 and not _survey(ring, cells, first + lag, ring.slot + lag + grace)[3]:
            return 0.0  # it has been missing before, and that was no event
    return total / runs if runs >= FEWEST_RUNS and least - own > NOTABLE * sigma else 0.0


@helper(counted=False)
def _survey(ring: Record, cells: Records, first: int, stop: int) -> tuple[float, float, bool, bool]:
    """These slots' range, their highest above both ends, whether all have a value, and whether any lay in an event."""
    lowest, highest, ends, is_whole, is_flagged = math.inf, -math.inf, -math.inf, True, False
    for slot in range(first, stop):
        index = cell_at(ring, slot)
        if index < 0 or math.isnan(cells[index].value):
            is_whole = False
            continue
        value, is_flagged = float(cells[index].value), is_flagged or cells[index].flagged
        lowest, highest = min(lowest, value), max(highest, value)
        ends = max(ends, value) if slot in (first, stop - 1) else ends
    return highest - lowest, highest - ends if is_whole else 0.0, is_whole, is_flagged
