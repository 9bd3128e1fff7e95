"""The life of an event: it is raised, it grows, and it ends in a return or is accepted as a change."""

from offbeat.compiled import helper
from offbeat.durations import DAY
from offbeat.live.kernels.calibration import score
from offbeat.live.kernels.rebasing import UNFOLDING, bend, is_hidden, is_ramp, rebase, track_departure
from offbeat.live.kernels.recovery import recover
from offbeat.live.kernels.tracking import FALL, NOISIER, RISE, begin, commit, extend, merge
from offbeat.live.kernels.views import NOISE, REPEATS, SOURCES, WINDOWS, adjust, clear, discount, rarity_alone
from offbeat.records import ANOMALOUS, Record
from offbeat.running import MEAN_DEVIATION, clip, memory

LASTING_ROWS = 24  # from which an event that goes on is called a change
LEAST_OPEN_ROWS = 30  # a change stays open for these and a day, so that an outage keeps its alert
RAMP_ROWS = 144  # on fewer, a slope is too rough to carry on
OVER = 14.0  # the log-likelihood ratio for a return that closes an event
LINGER_ROWS = 12  # after its last row, in which new evidence still belongs to the event
ESCALATION = 3.0  # a row this many times as far out as the event's peak is news of its own
ESCALATION_ROWS = 6  # unless it is only the event still unfolding
QUICK_ROWS = 6.0  # the memory of the event's own level, and that of its jitter about it
JITTER_ROWS = 32.0
JITTER_CLIP = 4  # the most jitters by which a row moves those, once the event is lasting
RETURN_JITTERS = 3  # a row within these of half way back to normal is the event ending, and no news
QUIET_SQUARE, QUIET_SIGMA = 0.5, 0.25  # in an event with a mean square below the first, the least sigma is the second
STILL = 0.05  # the usual size of an error, in sigmas, below which a series stands still
JITTER_SIGMAS = 1.5  # a mean distance as a sigma, with room for its error


@helper(counted=False)
def follow_gap(tracker: Record, row: Record) -> None:
    """Open, extend or close the gap that the clock has marked on a row."""
    gap = tracker.gap
    if not gap.open:
        tracker.events += 1
        begin(gap, row, tracker.events)
        gap.gap, gap.body.start, gap.end = True, row.gap_start, row.gap_end
    gap.touched |= row.gap_over or row.gap_end != gap.end
    gap.end, gap.open = row.gap_end, not row.gap_over


@helper(counted=False)
def follow_main(model: Record, tracker: Record, row: Record, value: float, z: float, inside: bool) -> None:
    """Raise an event on a scored row, or add the row to the open one."""
    baseline, evidence, event = model.baseline, model.evidence, tracker.main
    sigma, wanted = baseline.sigma * baseline.unit, row.score >= row.threshold
    alarm = wanted or score(model.calibration, evidence.highest) >= row.threshold
    if event.open and (event.number > 0 or not wanted):
        extend(tracker.pending, row, z, sigma)
    elif alarm:
        # An unwanted event is followed too, in silence, so that the model adapts to it.
        tracker.events += wanted
        begin(event, row, tracker.events * wanted)
        _backdate(model, tracker, row, z, sigma)
    else:
        return
    if tracker.doubt == 0 or (alarm and not inside):
        commit(tracker, row.tick)
        discount(evidence)
        event.lasting = event.body.rows >= LASTING_ROWS
        is_stuck = score(model.calibration, evidence.stuck) >= row.threshold
        event.frozen = is_stuck and 2 * evidence.repeats > event.body.rows
        if event.frozen:
            event.body.start = model.moved_tick
    elif not inside:
        return
    tracker.followed += 1
    track_departure(baseline, value, tracker.followed)
    _track_jitter(tracker, z)
    if event.number > 0 and row.status != ANOMALOUS:
        row.status, row.score = ANOMALOUS, max(row.score, row.threshold)
        if row.score > event.score:
            event.score, event.value, event.expected = row.score, row.value, row.expected
            event.usual_value = baseline.swing > baseline.noise and baseline.lowest <= value <= baseline.highest


@helper(counted=False)
def _track_jitter(tracker: Record, z: float) -> None:
    """Learn where the open event lies and how much it moves, so that a row can stand out from it."""
    away = z - tracker.quick_z
    if tracker.main.lasting:
        away = clip(away, JITTER_CLIP * max(tracker.jitter, 1.0))
    tracker.quick_z += away / QUICK_ROWS
    tracker.jitter += (abs(away) - tracker.jitter) / memory(1 + tracker.followed / UNFOLDING, JITTER_ROWS)


@helper(counted=False)
def _backdate(model: Record, tracker: Record, row: Record, z: float, sigma: float) -> None:
    """Fill `pending` with the new event's rows: this one, or those since the departure began."""
    evidence, pending = model.evidence, tracker.pending
    source = SOURCES[evidence.strongest]
    pending.rows = tracker.followed = model.baseline.former.compared = 0
    tracker.doubt, tracker.quick_z, tracker.main.stuck = 0.0, z, source == REPEATS
    is_abrupt = WINDOWS[evidence.strongest] == 1 or score(model.calibration, evidence.abrupt) >= row.threshold
    if is_abrupt or (source == NOISE and evidence.sign < 0):
        extend(pending, row, z, sigma)
    else:
        merge(pending, tracker.onsets[NOISIER if source == NOISE else RISE if evidence.sign > 0 else FALL])
    if source == REPEATS:
        pending.start = model.moved_tick
        pending.rows += evidence.repeats


@helper(counted=False)
def aside(tracker: Record, row: Record, z: float, least: float, repeated: bool) -> float:
    """How far a row jumps from the event that it lies in, in that event's sigmas; 0 if it is no news."""
    event, away = tracker.main, z - tracker.quick_z
    is_far_worse = abs(row.value - row.expected) > ESCALATION * abs(event.value - event.expected)
    is_established = event.lasting or (is_far_worse and tracker.followed + tracker.pending.rows >= ESCALATION_ROWS)
    if not (event.open and is_established and event.number > 0) or (event.stuck and repeated):
        return 0.0
    is_near_normal = abs(z) < abs(tracker.quick_z) / 2 + RETURN_JITTERS * max(tracker.jitter, 1.0)
    if (is_near_normal and away * tracker.quick_z < 0) or abs(away) < least:
        return 0.0
    # A stuck series comes back with its usual noise.
    is_quiet = tracker.recent_square < QUIET_SQUARE and not event.stuck
    return float(away / max(JITTER_SIGMAS * tracker.jitter, QUIET_SIGMA if is_quiet else 1.0))


@helper(counted=False)
def follow_side(model: Record, tracker: Record, settings: Record, row: Record, z: float) -> None:
    """Raise, extend or close the event that runs beside a lasting change or within a holiday."""
    side, sigma = tracker.side, model.baseline.sigma * model.baseline.unit
    found = score(model.calibration, rarity_alone(model.evidence, z))
    if z != 0 and found >= row.threshold and (settings.rises if z > 0 else settings.falls):
        if not side.open:
            tracker.events += 1
            begin(side, row, tracker.events)
        extend(side.body, row, z, sigma)
        side.end, side.touched, tracker.side_quiet = row.tick, True, 0
        row.status, row.score = ANOMALOUS, max(row.score, found)
        if found > side.score:
            side.score, side.value = found, row.value
            side.expected = row.expected + (0.0 if row.holiday else tracker.quick_z * sigma)
    elif side.open:
        tracker.side_quiet += 1
        side.open = tracker.side_quiet < LINGER_ROWS
        side.touched |= not side.open


@helper(counted=False)
def conclude(model: Record, tracker: Record, row: Record, dated: bool, holds: bool) -> None:
    """Close the open event if the series has returned, or accept it if it has lasted and is not held."""
    event = tracker.main
    is_ripe = event.body.rows >= LEAST_OPEN_ROWS and (row.tick - event.body.start >= DAY or not dated)
    is_ripe = is_ripe and (tracker.followed >= RAMP_ROWS or not (is_ramp(model.baseline) or _is_sequel(tracker)))
    is_flaring = tracker.side.open and tracker.side_quiet == 0
    is_restless = tracker.climbs[NOISIER] > OVER
    is_held = event.stuck or is_flaring or (holds and event.number > 0)
    if is_ripe and tracker.doubt == 0 and not is_held:
        accept(model, tracker)
        event.touched = True
    elif tracker.doubt > OVER and (event.stuck or tracker.pending.rows >= LINGER_ROWS * (2 if is_restless else 1)):
        if event.lasting and is_hidden(model.baseline, tracker.pending.rows):
            return
        event.lasting, event.open, event.touched = False, False, True
        clear(model.evidence)


@helper(counted=False)
def _is_sequel(tracker: Record) -> bool:
    """Whether the open event goes on where the last change left off, as a ramp does that is too faint to show soon."""
    event = tracker.main
    is_soon = event.body.start - tracker.accepted_end <= LASTING_ROWS * event.step
    return bool(is_soon and event.body.z * tracker.accepted_z > 0)


@helper(counted=False)
def accept(model: Record, tracker: Record) -> None:
    """Close an event as a change, and make it the new normal."""
    baseline, event = model.baseline, tracker.main
    swing = (baseline.highest - baseline.lowest) * baseline.unit
    if recover(baseline):
        event.swing, event.new_swing = swing, (baseline.highest - baseline.lowest) * baseline.unit
    else:
        if tracker.followed >= RAMP_ROWS and is_ramp(baseline):
            event.slope = baseline.slope * baseline.unit
            bend(baseline)
            event.new_slope = baseline.slope * baseline.unit
        factor = rebase(baseline)
        if factor != 1:
            event.swing, event.new_swing = swing, factor * swing
    adjust(model.evidence, baseline.noise)
    clear(model.evidence)
    if event.frozen or event.stuck:  # standing still is part of the new normal
        model.evidence.moves = model.evidence.usual_size = 0.0
    elif model.evidence.usual_size < STILL:  # and now it has ended
        model.evidence.usual_size = MEAN_DEVIATION
    event.lasting, event.open = True, False
    tracker.accepted_end, tracker.accepted_z = event.end, event.body.z
