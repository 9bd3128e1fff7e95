"""Figures as text, short enough for a table."""

from offbeat._core import durations
from offbeat._core.reasons import figures
from offbeat.evaluate.scorecard import MEASURES

_UNITS = {"d": durations.DAY, "h": durations.HOUR, "min": durations.MINUTE}


def written(measure: str, value: float | None) -> str:
    """A figure as text.

    >>> written("f1", 0.5), written("delay_seconds", 900), written("false_per_day", 0.01234), written("f1", None)
    ('0.500', '15min', '0.012', '-')
    """
    if value is None:
        return "-"
    if measure == "delay_seconds":
        return roughly(value)
    if measure == "nab":
        return f"{value:,.1f}"
    return f"{value:.3f}" if MEASURES[measure].higher_is_better else figures(value, digits=2)[0]


def roughly(seconds: float) -> str:
    """A duration to two digits.

    >>> roughly(5400), roughly(0.25), roughly(0)
    ('1.5h', '0.25s', '0s')
    """
    length = seconds * durations.SECOND
    unit, size = next(((unit, size) for unit, size in _UNITS.items() if size <= length), ("s", durations.SECOND))
    return f"{figures(length / size, digits=2)[0]}{unit}"
