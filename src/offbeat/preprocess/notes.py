"""What is said about one series, in a form that can be summed over a fleet."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from offbeat._core.arrays import Ints
from offbeat.io.times.clock import Clock

NAMED = 3
"""How many examples a note names."""


class Note(NamedTuple):
    topic: str
    """The same for every series of which this sort of thing is said."""
    text: str
    rows: int = 0
    """The rows repaired, if this note counts a repair."""

    @classmethod
    def free(cls, text: str) -> "Note":
        """A note in a method's own words. Those that differ only in their numbers share a topic."""
        return cls(re.sub(r"[0-9][0-9,.]*", "#", text), text)


def examples(first: Sequence[str], count: int) -> str:
    """The first few of `count` things.

    >>> examples("abcde", 40)
    'a, b, c and 37 more'
    """
    return ", ".join(first[:NAMED]) + (f" and {count - NAMED:,} more" if count > NAMED else "")


def named_times(ticks: Ints, clock: Clock) -> str:
    """The first few times, as the user would recognise them."""
    return examples([str(time) for time in clock.times(np.ascontiguousarray(ticks[:NAMED]))], len(ticks))
