"""Where an event starts, how far it reaches, and when it is over.

An event goes on while its rows are likelier under the event's own mean and spread than under normal noise. That is a
CUSUM test for the return (Page, 1954), which ends a spike at once and follows a faint shift for as long as it lasts.
"""

import math

from offbeat.compiled import helper
from offbeat.records import Record, record
from offbeat.running import clip, memory

TRIM = 5.0  # sigmas: no row counts for more
BODY_ROWS = 48.0  # a row is compared with this much of the event's recent past
ROW_DOUBT = 4.0  # the most that one row can say for a return, as a log-likelihood ratio
DRIFT = 0.1  # what each row says for it anyway, so that an event too faint to follow does end
SHORT_ROWS = 5  # an event no longer than this is a point
ONSET_SHIFT = 0.6  # what a row must exceed to count towards a shift, in sigmas
ONSET_SQUARE = 2.2  # and its square, to count towards more noise
QUIET_SLACK = 0.1  # an event of too little noise is given back this share of the variance that it lacks
RISE, FALL, NOISIER = range(3)

STRETCH = record(
    start=int,
    rows=int,
    z=float,  # sums over the rows; `z` and its `square` are trimmed
    square=float,
    value=float,
    expected=float,
    sigma=float,
    error_square=float,  # in sigmas
)

EVENT = record(
    series=int,
    number=int,  # 0 while it is unwanted: followed, but not reported
    open=bool,
    touched=bool,  # since the last report
    gap=bool,
    lasting=bool,  # long enough to be called a change
    stuck=bool,  # raised for its equal values, and over when they end
    frozen=bool,  # raised for something else, but made of equal values too
    counter=bool,  # its numbers are rises per step
    usual_value=bool,  # its peak would be normal at another time
    raised=int,
    end=int,
    step=int,
    score=float,  # at its peak
    value=float,
    expected=float,
    swing=float,  # of the seasons before and after it, if it rescaled them
    new_swing=float,
    slope=float,  # per step, before and after it, if it was a new trend
    new_slope=float,
    body=STRETCH,
)

TRACKER = record(
    events=int,  # the numbers given out
    main=EVENT,
    side=EVENT,  # raised during a lasting change or a holiday
    gap=EVENT,
    onsets=(STRETCH, 3),  # the likeliest start of a rise, a fall and a burst of noise
    climbs=(float, 3),  # the CUSUM of each
    pending=STRETCH,  # the rows since the main event's last
    recent_z=float,  # the main event's mean and mean square, over `BODY_ROWS`
    recent_square=float,
    doubt=float,  # the evidence that it is over
    followed=int,  # its rows since it was raised
    quick_z=float,  # its mean over the last few rows, and the mean distance from that
    jitter=float,
    accepted_end=int,  # of the last change that was accepted, and the sum of its errors
    accepted_z=float,
    side_quiet=int,  # the rows since the side event's last
)


@helper(counted=False)
def extend(stretch: Record, row: Record, z: float, sigma: float) -> None:
    """Add a row. Setting `rows` to zero empties a stretch."""
    _open(stretch, row.tick)
    trimmed = clip(z, TRIM)
    stretch.rows += 1
    stretch.z += trimmed
    stretch.square += trimmed * trimmed
    stretch.value += row.value
    stretch.expected += row.expected
    stretch.sigma += sigma
    stretch.error_square += z * z


@helper(counted=False)
def merge(stretch: Record, later: Record) -> None:
    """Move the rows of `later` into `stretch`."""
    _open(stretch, later.start)
    stretch.rows += later.rows
    stretch.z += later.z
    stretch.square += later.square
    stretch.value += later.value
    stretch.expected += later.expected
    stretch.sigma += later.sigma
    stretch.error_square += later.error_square
    later.rows = 0


@helper(counted=False)
def _open(stretch: Record, tick: int) -> None:
    if stretch.rows == 0:
        stretch.start = tick
        stretch.z = stretch.square = stretch.value = stretch.expected = stretch.sigma = stretch.error_square = 0.0


@helper(counted=False)
def follow_onsets(tracker: Record, row: Record, z: float, sigma: float) -> None:
    """Keep the stretch since each of three CUSUMs was last at zero."""
    trimmed = clip(z, TRIM)
    gains = (trimmed - ONSET_SHIFT, -trimmed - ONSET_SHIFT, trimmed * trimmed - ONSET_SQUARE)
    for index in range(len(gains)):
        if tracker.climbs[index] <= 0:
            tracker.onsets[index].rows = 0
        tracker.climbs[index] = max(tracker.climbs[index] + gains[index], 0.0)
        extend(tracker.onsets[index], row, z, sigma)


@helper(counted=False)
def goes_on(tracker: Record, z: float, repeated: bool) -> bool:
    """Weigh a row for the end of the open event, and say whether it still lies within."""
    if tracker.main.stuck:
        tracker.doubt = 0.0 if repeated and tracker.doubt == 0 else tracker.doubt + ROW_DOUBT
    else:
        trimmed, mean = clip(z, TRIM), tracker.recent_z
        variance = max(tracker.recent_square - mean * mean, 0.0)
        # Only an event that has not shifted can be one of too little noise.
        variance += max(1.0 - variance, 0.0) * (1.0 if abs(mean) > 1 else QUIET_SLACK)
        # The log-likelihood ratio of the event to normal noise.
        support = 0.5 * (trimmed * trimmed - (trimmed - mean) * (trimmed - mean) / variance - math.log(variance))
        tracker.doubt = max(tracker.doubt + DRIFT + min(-support, ROW_DOUBT), 0.0)
    return bool(tracker.doubt == 0 or (tracker.doubt < ROW_DOUBT and tracker.main.body.rows > 2 * SHORT_ROWS))


@helper(counted=False)
def commit(tracker: Record, tick: int) -> None:
    """Make the pending rows part of the main event."""
    event, pending = tracker.main, tracker.pending
    gain = min(pending.rows / memory(event.body.rows + pending.rows, BODY_ROWS), 1.0)
    tracker.recent_z += gain * (pending.z / pending.rows - tracker.recent_z)
    tracker.recent_square += gain * (pending.square / pending.rows - tracker.recent_square)
    merge(event.body, pending)
    event.end, event.touched, tracker.doubt = tick, True, 0.0
    for index in range(len(tracker.climbs)):
        tracker.climbs[index] = 0.0


@helper(counted=False)
def begin(event: Record, row: Record, number: int) -> None:
    """Open an event on this row, as yet with no rows and no peak."""
    event.series, event.number, event.step, event.counter = row.series, number, row.step, row.elapsed > 0
    event.open = event.touched = True
    event.lasting = event.stuck = event.frozen = False
    event.slope = event.new_slope = 0.0
    event.raised = event.end = row.tick
    event.score, event.swing, event.body.rows = -math.inf, 0.0, 0
