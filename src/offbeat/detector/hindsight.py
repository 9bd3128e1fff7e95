"""The default method of `detect`, for one series or the channels of a system."""

import math
from collections import defaultdict

import numpy as np

from offbeat.arrays import Floats
from offbeat.detector.baseline.periods import in_use
from offbeat.detector.events.systems import explain_system, ranked
from offbeat.detector.horizons import LEAST_RIPE_ROWS, UNDATED_RIPE_ROWS
from offbeat.detector.rehearsal import Performance, perform, tick_step
from offbeat.detector.scores.consensus import consensus
from offbeat.detector.scores.relations import check_channels
from offbeat.detector.scores.windows.evidence import standardised, unusualness
from offbeat.detector.state import SEED_ROWS
from offbeat.detector.stretches import with_stretches
from offbeat.durations import DAY
from offbeat.reasons import counted, listed
from offbeat.records import FOREVER, MAX_PERIODS, SETTINGS, Record, Records
from offbeat.seasons import find_periods
from offbeat.smoothing import moving_mean, whiteness
from offbeat.verdict import Finding, Task, Verdict

FEWEST_ROWS = 8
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
    performance = perform(task, values, _settings(task, values, counts))
    events = _with_returns(performance.events, len(values) * tick_step(task))
    z = performance.departures.astype(np.float64)
    if task.holidays is not None:
        z[task.holidays] = np.nan
    if values.shape[1] == 1:
        white = whiteness(z[:, 0])
        curve = unusualness(np.where(np.isnan(z), np.nan, values)[:, 0], z[:, 0], white, task.reference, task.threads)
        plainness = max(white, whiteness(z[:, 0] - moving_mean(z[:, 0], 32))) ** 4
    else:
        curve, plainness = consensus(z, task.reference), 1.0
    score, events = with_stretches(task, values, performance, events, curve, plainness)
    systems: dict[int, list[Record]] = defaultdict(list)
    for event in events:
        systems[event.number].append(event)
    findings = [_finding(ranked(members), names, task) for members in systems.values()]
    return Verdict(
        *(performance.verdicts[name] for name in ("expected", "lower", "upper")),
        score,
        sorted(findings, key=lambda found: found.first),
        in_use(performance.models["baseline"]),
        _notes(performance, values, names),
        performance.leads if names else None,
    )


def _settings(task: Task, values: Floats, counts: np.ndarray) -> Records:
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


def _finding(members: list[Record], names: tuple[str, ...], task: Task) -> Finding:
    (kind, direction, value, expected, reason), channels = explain_system(members, names, task.step is not None)
    first, last = min(member.start for member in members), max(member.end for member in members)
    first, last, peak = (max(tick, 0) // tick_step(task) for tick in (first, last, members[0].peak))
    score, is_open = max(member.score for member in members), any(member.open for member in members)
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
