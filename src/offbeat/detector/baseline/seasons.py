"""A season's forecast: the other cycles vote on what this phase holds.

Each cycle is shifted by how far the series has lately run above it, so growth and a wandering level need no model
here. Cycles that lay in an event have no vote, unless nearly all did: then the event was there from the start, or has
come for two weeks, and is routine. How far the votes reach says what else is usual, such as a job that starts late.
"""

import math

from offbeat._core.compiled import helper
from offbeat._core.durations import DAY
from offbeat._core.records import Record, Records, record
from offbeat._core.running import clip, memory
from offbeat.detector.baseline.history import cell_at

MOST_VOTES = 14  # two weeks of days
VOTES = 8
NEARLY_ALL = 0.8
LEAST_MEMORY = 8.0  # slots, of how far the series runs above a cycle
GROWTH_CYCLES = 30.0
FAR = 3.5  # mean deviations
USUAL_REACH = 1.7  # times the mean reach of the votes, which the noise accounts for
TRUST_CYCLES, TRUST_ROWS = 3.0, 300.0  # together, the memory of a season's worth
DETAIL = 4.0  # a season's worth is judged on what lasts less than this part of its cycle
TRUST_GAIN = 1.25  # pushes a regression weight away from a half, so that a season is mostly in or out
TRIAL = 8.0  # a season is trusted fully only after this part of a cycle
REALIGN = 0.75  # the share of an offset's memory that is left after a far miss
GROWTH_DOUBT = 16.0  # squared standard errors, at which half of the growth is believed
ASTRAY = 2.0  # mean errors of a vote, by which a later cycle's level may differ from the earlier ones'
VARIETY = 0.1  # no job is taken to repeat its size more exactly
EARLY_CYCLES = 5  # within which what is new may well come in every cycle
IN_USE = 0.4  # the trust from which a season is named to the user
PROVEN = 0.9  # and from which it is beyond doubt

# The trimmed mean of the votes on a slot; the second lowest and highest; and the range in which most of them lie.
BALLOT = record(
    centre=float,
    low=float,
    high=float,
    bottom=float,
    top=float,
    is_edge=bool,
    least=float,
    most=float,
    votes=int,
    flagged=int,
    is_doubtful=bool,
)
SEASON = record(
    period=float,  # in slots of its ring; 0 for an unused season
    ring=int,
    voters=int,
    offsets=(float, 2 * MOST_VOTES),  # of the series above each earlier cycle, then above each later one
    looks=("i4", 2 * MOST_VOTES),
    strays=int,  # a bit for each cycle that missed the last slot by far, unless most did
    growth=float,  # per cycle: its mean, its mean deviation, and as much of the mean as is sure
    wobble=float,
    trend=float,
    slots=int,
    error=float,  # the mean error of a vote
    reach=float,  # the mean distance from the low vote to the high
    ballots=(BALLOT, 3),  # on the slot before, the open one and the next
    other_clock=BALLOT,
    # Its weight: a regression of what the seasons before it miss on what it adds to them.
    trust=float,
    is_borne_out=bool,  # the last row lay nearer to its vote than to the rival
    rows=int,
    mean_miss=float,
    mean_addition=float,
    usual_addition=float,  # which is in doubt where a gap has left it no vote
    usual_detail=float,
    covariance=float,
    variance=float,
    # The current row.
    is_outlasted=bool,  # by one event, whose own cycles must not make it routine
    rival=float,
    addition=float,  # NaN where it has no vote
    weight=float,
    above=float,  # how much further than the noise allows a usual value may lie
    below=float,
)


@helper(counted=False)
def start_season(season: Record, ring: int, period: float, voters: int) -> None:
    season.ring, season.period, season.voters = ring, period, voters
    season.growth = season.trend = season.wobble = season.error = season.reach = season.trust = season.covariance = (
        season.variance
    ) = 0.0
    season.slots = season.rows = season.strays = 0
    for voter in range(2 * MOST_VOTES):
        season.looks[voter] = 0
    for place in range(3):
        season.ballots[place].votes = 0


@helper(counted=False)
def turn(season: Record, ring: Record, cells: Records, foresees: bool) -> None:
    """After the ring has moved: learn the closed slot, and hold the votes on the open one and its neighbours."""
    if not math.isnan(ring.closed):
        _align(season, ring, cells, foresees)
    ballots, is_next = season.ballots, ring.slot == ring.closed_slot + 1 and season.slots > 2
    if is_next:
        ballots[0] = ballots[1]
        ballots[1] = ballots[2]
    for place in range(2 if is_next else 0, 3):
        vote(season, ring, cells, ring.slot + place - 1, foresees, ballots[place])
    if ballots[1].votes > 1:
        spread = ballots[1].high - ballots[1].low
        spread = min(spread, FAR * season.reach) if season.reach > 0 else spread
        season.reach += (spread - season.reach) / memory(1 + season.slots / 4, season.period + TRUST_ROWS)


@helper(counted=False)
def _align(season: Record, ring: Record, cells: Records, foresees: bool) -> None:
    span, limit = max(season.period, LEAST_MEMORY), FAR * season.error if season.error > 0 else math.inf
    strays = strayed = 0
    errors, count, least = 0.0, 0, int(math.sqrt(span) / 1.5) + 1
    for side in range(1 + foresees):
        for cycles in range(1, season.voters + 1):
            index = cell_at(ring, ring.closed_slot + (2 * side - 1) * int(cycles * season.period + 0.5))
            if index < 0:
                break
            cell, voter = cells[index], side * MOST_VOTES + cycles - 1
            if side > 0 and count >= season.voters and 2 * cycles > season.voters + 1:
                season.looks[voter] = 0  # it rarely votes, and a stale offset would be worse than none
                continue
            if cell.flagged or math.isnan(cell.value):
                continue
            if season.looks[voter] == 0:
                season.offsets[voter] = (1 - 2 * side) * cycles * season.trend
            error, looks = ring.closed - cell.value - season.offsets[voter], season.looks[voter]
            errors, count = errors + min(abs(error), limit), count + 1
            if abs(error) > limit:
                # A cycle that keeps missing by far has a step in it, so its offset is soon learned afresh.
                is_step = looks == 0 or (looks == least and season.slots > least)
                error, looks = (
                    error if is_step else clip(error, limit),
                    max(int(looks * REALIGN), min(looks + 1, least)),
                )
                strays, strayed = strays | 1 << voter, strayed + 1
            else:
                looks += looks < span
            season.looks[voter] = looks
            season.offsets[voter] += error / looks
    season.strays = strays if 2 * strayed < count else 0
    if count > 0:
        season.slots += 1
        season.error += (errors / count - season.error) / memory(season.slots, span)
        if season.looks[0] > 0:
            slots = memory(season.slots, GROWTH_CYCLES * span)
            season.growth += (season.offsets[0] - season.growth) / slots
            season.wobble += (abs(season.offsets[0] - season.growth) - season.wobble) / slots
            doubt = GROWTH_DOUBT * (season.wobble**2 + season.error**2 / span) * span / slots
            season.trend = season.growth**3 / (season.growth**2 + doubt + 1e-300)


@helper(counted=False)
def vote(season: Record, ring: Record, cells: Records, slot: int, foresees: bool, ballot: Record) -> None:
    """A trimmed mean of the nearest cycles, its reach to either side, and how far the level has drifted from them."""
    settled, astray = max(season.period, LEAST_MEMORY) / 4, ASTRAY * season.error if season.error > 0 else math.inf
    for admits_events in (False, True):
        lowest = low = math.inf
        highest = high = -math.inf
        total, count, flagged, drift, earlier = 0.0, 0, 0, 0.0, 0.0
        for cycles in range(1, season.voters + 1):
            lag, is_within = int(cycles * season.period + 0.5), False
            for side in range(1 + foresees):
                index, voter = cell_at(ring, slot + (2 * side - 1) * lag), side * MOST_VOTES + cycles - 1
                if index < 0:
                    continue
                steady = (1 - 2 * side) * cycles * season.trend
                offset = season.offsets[voter] if season.looks[voter] > 0 else steady + drift / max(earlier, 1e-9)
                value, is_within = cells[index].value + offset, True
                if side == 0:
                    weight = min(season.looks[voter] + 1e-3, settled)  # so that a new cycle comes in gradually
                    drift, earlier = drift + weight * (offset - steady), earlier + weight
                # Nor has a later cycle a vote if a change lies in between.
                if math.isnan(value) or (side > 0 and abs(offset - steady - drift / max(earlier, 1e-9)) > astray):
                    continue
                if season.strays >> voter & 1:
                    continue
                if cells[index].flagged and not admits_events:
                    flagged += 1
                    continue
                total, count = total + value, count + 1
                low, lowest = min(low, max(value, lowest)), min(lowest, value)
                high, highest = max(high, min(value, highest)), max(highest, value)
            if not is_within or count + flagged >= season.voters:
                break
        if flagged <= NEARLY_ALL * (count + flagged) or season.is_outlasted:
            break
    ballot.flagged, ballot.is_edge = flagged, False
    ballot.is_doubtful = admits_events and count <= 2
    ballot.votes, drift = count, drift / max(earlier, 1e-9)
    total, lowest, low, high, highest = (
        total - count * drift,
        lowest - drift,
        low - drift,
        high - drift,
        highest - drift,
    )
    if count >= 7:
        ballot.centre = min(max((total - lowest - highest - low - high) / (count - 4), low), high)
    elif count >= 3:
        ballot.centre = min(max((total - lowest - highest) / (count - 2), low), high)
    else:
        ballot.centre, low, high = total / max(count, 1), lowest, highest
    ballot.bottom, ballot.low, ballot.high, ballot.top = lowest, low, high, highest
    ballot.least, ballot.most = (low, high) if count >= 5 else (lowest, highest)


@helper(counted=False)
def blend(season: Record, ring: Record, rival: float, jitters: bool) -> float:
    """What the season makes of `rival`, the forecast without it. It `jitters` if a job may be a slot early or late."""
    before, ballot, after = season.ballots[0], season.ballots[1], season.ballots[2]
    season.rival, season.addition, season.weight, season.above, season.below = rival, math.nan, 0.0, 0.0, 0.0
    if ballot.votes == 0 or (ballot.is_doubtful and ballot.votes == 1 and ring.by_date and ring.width < DAY):
        season.above = season.below = FAR * season.trust * season.usual_addition * (not ring.by_date)
        return rival
    centre, high, low = ballot.centre, ballot.high, ballot.low
    if jitters and before.votes > 0 and after.votes > 0:
        rise, next_rise = centre - before.centre, after.centre - centre
        # The gentler of the two slopes follows a smooth curve within the slot, and leaves a step sharp.
        slope = 0.0 if rise * next_rise <= 0 else rise if abs(rise) < abs(next_rise) else next_rise
        high = max(high, max(before.high + slope, after.high - slope))
        if before.is_edge:  # of a job, which may have reached that far only once
            high = max(high, max(before.top, after.top))
        ballot.is_edge = (
            high - centre > 2 * USUAL_REACH * season.reach > 0 and before.high - centre > (high - centre) / 2
        )
        # A job may end a slot earlier than it has been seen to, and start a slot later if its start varies at all. So
        # a punctual one that never comes is still missed at once.
        far = centre - 2 * USUAL_REACH * season.reach
        if (
            after.low < far
            and 2 * after.top > centre + after.low
            and (ballot.flagged > 0 or 2 * before.low > centre + after.low)
        ):
            low = min(low, after.low)
        if before.low < far and 2 * before.top > centre + before.low:
            low = min(low, before.low)
        if ring.pooled > 1:
            # A row may hold all that its slot's mean shows.
            high += (ring.pooled - 1) * max(ballot.high - max(before.high, after.high) - season.reach, 0.0)
            low = min(low, min(before.low + slope, after.low - slope))
            centre, high, low = centre + slope * ring.phase, high + slope * ring.phase, low + slope * ring.phase
    season.addition = centre - rival
    detail = season.addition - season.mean_addition
    striking = detail - clip(detail, FAR * season.usual_detail) if season.rows > 2 else 0.0
    season.weight = season.trust
    expected = rival + season.trust * season.addition
    if ballot.is_doubtful:
        # One or two cycles cannot tell an event from a habit. Either is usual, and the last row says which to expect.
        season.weight = 1.0 * season.is_borne_out
        expected = rival + season.weight * season.addition
        season.above, season.below = max(max(high, rival) - expected, 0.0), max(expected - min(low, rival), 0.0)
    elif ballot.votes > 2:
        # What several cycles agree on is believed, however little the season is worth at other times.
        is_agreed = abs(striking) > (ballot.centre - ballot.least if striking > 0 else ballot.most - ballot.centre)
        expected += (1 - season.trust) * striking * min(3 * season.trust, 1.0) * is_agreed
        share = 1.0 if ballot.votes >= 7 else min(3 * season.trust, 1.0)
        share *= min(max((high - low) / (USUAL_REACH * season.reach + 1e-300) - 1, 0.0), 1.0)
        least = VARIETY * abs(striking) * is_agreed
        season.above, season.below = max(share * (high - expected), least), max(share * (expected - low), least)
    else:
        # One or two cannot tell an anomaly from a habit, so this one may go either way.
        season.above = max((1 - season.trust) * striking, -season.trust * striking)
        season.below = max((season.trust - 1) * striking, season.trust * striking)
        if striking != 0:
            season.above, season.below = max(season.above, high - expected), max(season.below, expected - low)
    return float(expected)


@helper(counted=False)
def appraise(season: Record, ring: Record, value: float, sigma: float, flagged: bool) -> None:
    """Learn what the season is worth, from a row that it has voted on. An outage says nothing against a proven one."""
    miss, addition, rows_per_cycle = value - season.rival, season.addition, season.period * ring.pooled
    season.is_borne_out = abs(miss - season.addition) < abs(miss) / 2 and season.ballots[1].is_doubtful
    if (season.ballots[1].is_doubtful and not season.is_borne_out) or (flagged and season.trust > PROVEN):
        return
    if season.rows == 0:
        season.mean_miss, season.mean_addition = miss, addition
    season.rows += 1
    reach = FAR * max(season.usual_detail, sigma)
    detail = clip(addition - season.mean_addition, reach)
    missed = clip(miss - season.mean_miss, reach + FAR * sigma)
    gain = 1 / max(memory(season.rows, rows_per_cycle / DETAIL), 1.5)
    season.mean_addition += gain * detail
    season.mean_miss += gain * missed
    gain = 1 / memory(1 + season.rows / 2, TRUST_CYCLES * rows_per_cycle + TRUST_ROWS)
    season.usual_addition += gain * (abs(addition) - season.usual_addition)
    season.usual_detail += gain * (abs(detail) - season.usual_detail)
    season.covariance += gain * (detail * missed - season.covariance)
    season.variance += gain * (detail * detail - season.variance)
    doubt = sigma * sigma / season.rows
    most = min(season.rows * TRIAL / rows_per_cycle, 1.0)
    weight = season.covariance / (season.variance + doubt)
    if ring.by_date and ring.width < DAY:
        # A few months of hours hold few dates, so two holidays in like weeks of their months would pass for a season.
        weight = 2 * weight - PROVEN
    season.trust = min(max((weight - 0.5) * TRUST_GAIN + 0.5, 0.0), most)
