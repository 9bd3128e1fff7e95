"""The default method of `detect`, for one series or the channels of a system."""

import math
from collections import defaultdict

import numpy as np

from offbeat._core.arrays import Floats
from offbeat._core.durations import DAY
from offbeat._core.reasons import counted, listed
from offbeat._core.records import FOREVER, MAX_PERIODS, SETTINGS, VERDICT, Record, Records
from offbeat.detector.baseline.periods import in_use
from offbeat.detector.events.systems import explain_system, ranked
from offbeat.detector.horizons import LEAST_RIPE_ROWS, UNDATED_RIPE_ROWS
from offbeat.detector.rehearsal import Performance, perform, tick_step
from offbeat.detector.review import reviewed
from offbeat.detector.scores.relations import check_channels
from offbeat.detector.scores.signals import RAW, SLOW, TRIM
from offbeat.detector.scores.windows.evidence import standardised
from offbeat.detector.state import SEED_ROWS
from offbeat.seasons import find_periods
from offbeat.verdict import Finding, Task, Verdict

FEWEST_ROWS = 8
HERALD_ROWS = 12  # by which the first sign of an event may come before it
LONGEST_RAMP = 20_000  # rows
STEP_ODDS = 0.98  # a step must fit clearly better than a ramp for its own date to stand
PASSING = 0.1  # a change that is undone within this share of the rows was one passing event


def judge(task: Task) -> Verdict:
    """Learn what is normal from the whole series, and tell what stands out by more than the budget allows."""
    values = task.values.reshape(len(task.values), -1)
    names = task.channels or tuple(map(str, range(values.shape[1]))) if task.values.ndim > 1 else ()
    check_channels(values.shape[1])
    counts = np.count_nonzero(~np.isnan(values), axis=0)
    if counts.max() < FEWEST_ROWS:
        blank = np.full(len(values), np.nan)
        return Verdict(
            blank, blank, blank, blank, [], notes=[f"Judged nothing: that takes at least {FEWEST_ROWS} values."]
        )
    unexplained = values if task.implied is None else values / 2 - task.implied.reshape(len(values), -1) / 2
    # The loop raises what may be an event. The series scorer then has the last word.
    performance = perform(task, values, settings_for(task, unexplained, counts))
    events = _with_returns(performance.events, len(values) * tick_step(task))
    events = _without_heralds(_redated(events, performance.fields["departure"], tick_step(task)))
    review = reviewed(task, performance, events)
    systems: dict[int, list[Record]] = defaultdict(list)
    for event in review.events:
        systems[event.number].append(event)
    findings = [_finding(ranked(members), names, task) for members in systems.values()]
    return Verdict(
        performance.of_leads("expected"),
        performance.of_leads("lower"),
        performance.of_leads("upper"),
        review.score,
        sorted(findings, key=lambda found: found.first),
        in_use(performance.models["baseline"]),
        _notes(performance, values, names),
        performance.leads if names else None,
        np.stack([performance.fields[name] for name in VERDICT[:3]]) if names else None,
        review.alarms,
    )


def settings_for(task: Task, values: Floats, counts: np.ndarray) -> Records:
    settings = np.zeros(values.shape[1], SETTINGS)
    least_ripe = UNDATED_RIPE_ROWS if task.step is None else max(DAY // tick_step(task), LEAST_RIPE_ROWS)
    shared = {
        "dated": task.step is not None,
        "uses_calendar": task.periods is None,
        "chooses": True,
        "foresees": True,
        "holds": task.hold,
        "rises": task.direction != "down",
        "falls": task.direction != "up",
        "min_change": task.min_change,
        "min_share": task.min_share,
        "reference_rows": FOREVER,
        "reference_tick": (task.reference - 1) * tick_step(task) if task.reference else FOREVER,
        "dilution": math.log(values.shape[1]),
        "seed_rows": counts.clip(FEWEST_ROWS, SEED_ROWS),
        "ripe_rows": max(min(least_ripe, len(values) // 8), min(len(values) // 50, 2_048), 6),
    }
    for name, value in shared.items():
        settings[name] = value
    for own, column in zip(settings["period_rows"], values.T, strict=True):
        periods = task.periods
        if periods is None:
            found = find_periods(standardised(column), task.calendar_periods)
            periods = tuple(period for period in found if task.step is None or period not in task.calendar_periods)
        periods = tuple(sorted(period for period in periods if period < len(values)))[:MAX_PERIODS]
        own[: len(periods)] = periods
    return settings


def _with_returns(events: list[Record], span: int) -> list[Record]:
    """The wanted events. A change that was soon undone reaches up to its return, and was no change."""
    returns = {(event.undoes, event.channel): event for event in events if event.undoes and not event.open}
    kept = []
    for event in events:
        back = returns.get((event.number, event.channel))
        if back and back.start - event.start <= PASSING * span:
            event = event._replace(end=back.start - event.step, lasting=False, adapted=False)
        kept += [event] * (event.number > 0)
    return kept


def _redated(events: list[Record], departures: np.ndarray, step: int) -> list[Record]:
    """Creep is noticed late. Looking back it starts where the likeliest ramp up to there does."""
    redated, free = [], np.zeros(departures.shape[1], np.int64)
    for event in sorted(events, key=lambda event: event.start):
        first, rows = event.start // step, event.raised // step + 1
        if event.lasting and event.source in (SLOW, RAW) and first > free[event.channel]:
            z = np.nan_to_num(
                departures[rows - 1 :: -1, event.channel][: min(rows - free[event.channel], LONGEST_RAMP)]
            )
            sums, counts = (
                np.cumsum(np.sign(event.z) * z.clip(-TRIM, TRIM), dtype=np.float64),
                np.arange(1.0, len(z) + 1),
            )
            ramps = np.cumsum(sums) / np.sqrt(np.cumsum(counts**2))
            if ramps.max() > STEP_ODDS * (sums / np.sqrt(counts)).max():
                event = event._replace(start=min(first, rows - 1 - int(ramps.argmax())) * step)
        free[event.channel] = max(free[event.channel], event.end // step + 1)
        redated.append(event)
    return redated


def _without_heralds(events: list[Record]) -> list[Record]:
    """An event that runs into a change of its channel was the first sign of it. `events` are in order."""
    kept: dict[int, list[Record]] = defaultdict(list)
    for event in events:
        own = kept[event.channel]
        if event.lasting and own and not own[-1].lasting and own[-1].end + HERALD_ROWS * event.step >= event.start:
            herald = own.pop()
            event = event._replace(start=min(herald.start, event.start), score=max(herald.score, event.score))
        own.append(event)
    return [event for own in kept.values() for event in own]


def _finding(members: list[Record], names: tuple[str, ...], task: Task) -> Finding:
    (kind, direction, value, expected, reason), channels = explain_system(members, names, task.step is not None)
    first, last = min(member.start for member in members), max(member.end for member in members)
    first, last, peak = (max(tick, 0) // tick_step(task) for tick in (first, last, members[0].peak))
    score, is_open = max(member.score for member in members), any(member.open and member.active for member in members)
    return Finding(kind, first, last, peak, score, direction, value, expected, reason, is_open, channels)


def _notes(performance: Performance, values: Floats, names: tuple[str, ...]) -> list[str]:
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    notes = ["The series is constant."] if not names and low == high else []
    for what, flags in {"No values": np.isnan(low), "Constant": low == high}.items():
        if names and flags.any():
            notes.append(f"{what}: {listed(np.array(names)[flags].tolist())}.")
    if excused := int(performance.models["excused"].sum()):
        notes.append(f"Took {counted(excused)} for routine: the like came from the start, or for two weeks.")
    if returns := int(performance.models["returns"].sum()):
        notes.append(f"Raised nothing for {counted(returns, 'return')} to the level before a change.")
    return notes
