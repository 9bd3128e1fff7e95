"""The event of a stretch in which the loop has raised none."""

import numpy as np

from offbeat._core.records import Record
from offbeat.detector.events.extent import EVENT, TRIM
from offbeat.detector.events.wording import reports
from offbeat.detector.rehearsal import Performance, tick_step
from offbeat.detector.scores.signals import NOISE
from offbeat.verdict import Task

FIRST_NUMBER = 2**40  # above those of the loop's events
PLAIN = 1.2  # sigmas: the mean error from which a stretch lies off the slow forecast
EXACT = 0.1  # sigmas: rows that all lie this near their forecast differ by arithmetic alone


def is_wanted(task: Task, error: float, expected: float, unit: float) -> bool:
    """Whether a departure has the direction and the size that the user asked for. Its numbers are in this `unit`."""
    is_large = abs(error) >= max(task.min_change / unit, task.min_share * abs(expected))
    return bool(is_large and task.direction != ("down" if error > 0 else "up"))


def stretch_event(task: Task, performance: Performance, channel: int, rows: slice, score: float) -> Record:
    """None if the user has no interest in it."""
    values = task.values.reshape(len(task.values), -1)
    numbers = rows.start + np.flatnonzero(~np.isnan(performance.fields["departure"][rows, channel]))
    z, slow, surprise, fast, lower, upper = (
        performance.fields[name][numbers, channel]
        for name in ("departure", "slow", "surprise", "expected", "lower", "upper")
    )
    if not len(numbers) or np.abs(z).max() < EXACT:
        return None
    # The fast forecast soon follows a stretch, and then says nothing of how far off it is.
    slow_size, fast_size = (np.abs(each).clip(max=TRIM).mean() for each in (z, surprise))
    z, expected = (z, slow) if slow_size > max(fast_size, PLAIN) else (surprise, fast)
    seen = values[numbers, channel]
    unit, step, peak = max(np.abs(seen).max(), np.abs(expected).max()) or 1.0, tick_step(task), int(np.abs(z).argmax())
    seen, expected, z = seen / unit, expected / unit, z.clip(-TRIM, TRIM)
    if not is_wanted(task, seen[peak] - expected[peak], expected[peak], unit):
        return None
    baseline, event = performance.models["baseline"][channel], np.zeros(1, EVENT)
    with np.errstate(over="ignore"):
        usual_error = float(np.mean(upper / unit - lower / unit)) / 7.5
    fields = {
        "number": FIRST_NUMBER + rows.start,
        "channel": channel,
        "source": NOISE,
        "start": rows.start * step,
        "end": (rows.stop - 1) * step,
        "peak": numbers[peak] * step,
        "step": step,
        "open": rows.stop == len(values),
        "active": True,
        "score": score,
        "unit": unit,
        "rows": rows.stop - rows.start,
        "given": values[numbers[peak], channel],
        "value": seen[peak],
        "expected": expected[peak],
        "usual_value": baseline["lowest"]
        <= seen[peak] * (unit / (baseline["transform"]["unit"] or 1))
        <= baseline["highest"],
        "mean_value": seen.mean(),
        "mean_expected": expected.mean(),
        "mean_error": np.abs(seen - expected).mean(),
        "usual_error": usual_error,
        "z": z.mean(),
        "square": np.square(z).mean(),
    }
    for name, value in fields.items():
        event[name] = value
    return reports(event)[0]
