"""What a method is asked about one series on its time grid, and what it answers. Arrays only."""

from dataclasses import dataclass, field
from typing import Literal, Protocol

from offbeat._core.arrays import Flags, Floats, Ints

Kind = Literal["point", "contextual", "collective", "change", "gap", "forecast"]
Direction = Literal["up", "down", "both"]

THREAD_ROWS = 5_000
"""A shorter series spends its time in Python, where threads only hinder each other."""


def direction_of(value: float, expected: float) -> Direction:
    return "up" if value > expected else "down"


@dataclass(frozen=True)
class Task:
    """One series on an even grid, with the user's options turned into rows."""

    values: Floats
    """NaN where missing or ignored. One column per channel for a joint method, else flat."""
    threshold: float
    """The budget as a score: log10 of the number of normal rows per false event."""
    periods: tuple[float, ...] | None = None
    """The season lengths that the user gave. None asks the method to find them."""
    calendar_periods: tuple[float, ...] = ()
    """The rows in an hour, a day, a week and a year, where those span at least two: the likeliest seasons."""
    local_rows: Ints | None = None
    """Each row's number by the local wall clock, if a clock change makes that differ from its own."""
    holidays: Flags | None = None
    reference: int = 0
    """The number of leading rows that are mostly normal."""
    direction: Direction = "both"
    min_change: float = 0.0
    min_share: float = 0.0
    """`min_change` given as a share of the expected value."""
    hold: bool = False
    """Whether a lasting change stays open, instead of becoming the new normal."""
    channels: tuple[str, ...] = ()
    threads: int = 1
    """The cores that the method may use for this series. Its verdict must not depend on them."""
    step: float | None = None
    """The microseconds from one row to the next, if the rows have dates."""
    wall_times: Ints | None = None
    """Each row's time by the wall clock, in microseconds since 1970."""
    implied: Floats | None = None
    """What the series' drivers or peers imply for each row. The default method models the departure from that."""
    vagueness: Floats | None = None
    """The sigma of `implied`, which widens the band."""
    states: Ints | None = None
    """A code for each row's flags and categories. A fault of one state is paused by another, and not ended."""


@dataclass(frozen=True)
class Finding:
    """One event, in rows of the grid. `last` is inclusive; its value and expected value are those at `peak`."""

    kind: Kind
    first: int
    last: int
    peak: int
    score: float
    direction: Direction
    value: float
    expected: float
    reason: str
    open: bool = False
    channels: tuple[str, ...] = ()


@dataclass(frozen=True)
class Verdict:
    """A method's answer, with one entry per row of the grid in each array. Unscored rows have a NaN score."""

    expected: Floats
    lower: Floats
    upper: Floats
    score: Floats
    findings: list[Finding]
    periods: tuple[float, ...] = ()
    """The seasons used, in rows."""
    notes: list[str] = field(default_factory=list)
    channel: Ints | None = None
    """For a joint method: the channel that departs most on each row, which `expected` and the band describe."""
    bands: Floats | None = None
    """For a joint method that has them: `expected`, `lower` and `upper`, each by row and channel."""
    alarms: Floats | None = None
    """The threshold at which each row would raise an event, for a method whose `score` only ranks the rows."""


class Method(Protocol):
    """Anything that `detect` can run in place of its default."""

    def __call__(self, task: Task, /) -> Verdict: ...
