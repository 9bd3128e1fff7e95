"""The sentences that explain events, so that every detector words them alike."""

import math

from offbeat._core import durations

_NAMED = 3
_ALIKE = 0.75
_RESIDUE = 1e-11
"""What arithmetic may leave of a zero, beside a number of at least 1."""


def figures(*values: float, digits: int = 3) -> list[str]:
    """Numbers as people write them, with enough digits to tell them apart.

    >>> figures(1097.75, 849.97), figures(50.012, 50.034), figures(2.5e-7, 3e15)
    (['1,098', '850'], ['50.01', '50.03'], ['2.5e-07', '3e+15'])
    """
    for precision in range(digits, 16):
        texts = [_figure(value, precision) for value in values]
        if len(set(texts)) == len(set(values)):
            break
    return texts


def _figure(value: float, digits: int) -> str:
    if value == 0:
        return "0"
    if not 1e-4 <= abs(value) < 1e15:
        return f"{value:.{digits}g}"
    decimals = max(digits - 1 - math.floor(math.log10(abs(value))), 0)
    text = f"{value:,.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text


def counted(count: int, noun: str = "row") -> str:
    """A number with its noun.

    >>> counted(1), counted(1200, "event"), counted(2, "series")
    ('1 row', '1,200 events', '2 series')
    """
    return f"{count:,} {noun}{'' if count == 1 or noun.endswith('s') else 's'}"


def length(rows: int, step: float | None = None) -> str:
    """How long some rows last: in time if they have a `step`, which is in microseconds.

    >>> length(24), length(24, 5 * durations.MINUTE)
    ('24 rows', '2 hours')
    """
    return counted(rows) if step is None else durations.describe(rows * step)


def point(value: float, expected: float) -> str:
    """A value outside every usual one."""
    seen, usual = figures(value, expected)
    return f"{'spiked' if value > expected else 'dropped'} to {seen} where {usual} was expected"


def contextual(value: float, expected: float) -> str:
    """A usual value at the wrong time."""
    seen, usual = figures(value, expected)
    return f"{seen} is {'high' if value > expected else 'low'} for this time, when {usual} is usual"


def sustained(mean: float, expected: float, length: str) -> str:
    """A stretch that stays on one side of what was expected."""
    seen, usual = figures(mean, expected)
    return f"ran {'high' if mean > expected else 'low'} for {length}, averaging {seen} instead of {usual}"


def odd_shape(spread: float, usual: float, length: str) -> str:
    """A stretch of unusual form, with its spread about the expected value and the usual spread if they differ.

    >>> odd_shape(9, 2, "1 hour"), odd_shape(2.1, 2, "1 hour")
    ('took an unusual shape for 1 hour, straying by 9 where 2 is usual', 'took an unusual shape for 1 hour')
    """
    seen, normal = figures(spread, usual)
    differs = min(spread, usual) < _ALIKE * max(spread, usual)
    return f"took an unusual shape for {length}" + f", straying by {seen} where {normal} is usual" * bool(differs)


def flapping(bursts: int, length: str, value: float, expected: float) -> str:
    """Several departures in quick succession, and the furthest of them."""
    return "departed {} times in {}, furthest to {} where {} was expected".format(
        bursts, length, *figures(value, expected)
    )


def unfamiliar(mean: float, length: str) -> str:
    """A stretch in a state that the series has not been in before."""
    return f"ran at about {figures(mean)[0]} for {length}, unlike any of its usual states"


def implausible(mean: float, length: str) -> str:
    return f"ran at about {figures(mean)[0]} for {length}, which the other channels do not explain"


def unrelated(length: str) -> str:
    return f"stopped moving with the other channels for {length}"


def stuck(value: float, length: str) -> str:
    """A metric that stopped moving."""
    return f"stuck at {figures(value, digits=6)[0]} for {length}"


def change(what: str, before: float, after: float) -> str:
    """A lasting change, where `what` is such as "level" or "noise".

    >>> change("level", 1097.75, 849.97)
    'level fell from 1,098 to 850'
    >>> change("level", -4e-14, 50)
    'level rose from 0 to 50'
    """
    residue = _RESIDUE * min(max(abs(before), abs(after)), 1.0)
    old, new = figures(*(side if abs(side) > residue else 0.0 for side in (before, after)))
    return f"{what} {'rose' if after > before else 'fell'} from {old} to {new}"


def listed(names: list[str]) -> str:
    """A few names, and a count of the rest.

    >>> listed(["a"]), listed(["a", "b", "c"]), listed(list("abcdef"))
    ('a', 'a, b and c', 'a, b and 4 more')
    """
    if len(names) > _NAMED:
        names = [*names[: _NAMED - 1], f"{len(names) - _NAMED + 1:,} more"]
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else names[0]


def rate_name(step: float | None) -> str:
    """`step` is in microseconds, or None without times."""
    return f"rate per {'row' if step is None else durations.describe(step).removeprefix('1 ')}"


def counter_reason(reason: str, step: float | None, rate: float, before: float, total: float) -> str:
    """Reword a method's `reason`, given the rate at the event's peak and the readings that it lies between.

    >>> counter_reason("spiked to 400 where 100 was expected", 5 * durations.MINUTE, 400, 5000, 5400)
    'rate per 5 minutes: spiked to 400 where 100 was expected'
    >>> counter_reason("dropped to -30 where 100 was expected", None, -30, 5000, 4970)
    'counter fell from 5,000 to 4,970, which is no reset'
    >>> counter_reason("dropped to -5,000 where 100 was expected", None, -5000, 5000, 5200)
    'counter fell from 5,000 to 0 and came back, which is no reset'
    """
    if not rate < 0:
        return f"{rate_name(step)}: {reason}"
    # Live, a false reset shows only on the row that comes back, whose rate is then the whole fall.
    low, remark = (total, "") if total < before else (before + rate, " and came back")
    return "counter fell from {} to {}{}, which is no reset".format(*figures(before, low), remark)
