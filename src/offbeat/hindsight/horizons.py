"""How long something must go on to count as lasting."""

from dataclasses import dataclass
from typing import Self

SHORTEST_STAY = 30
LONGEST_EXCURSION = 4096


@dataclass(frozen=True)
class Horizons:
    """What counts as lasting in one series, in rows."""

    stay: int
    """The shortest regime: a cycle or a fiftieth of the series, within limits."""
    excursion: int
    """A shift that is undone within this is one passing event, not two changes: a tenth of the series."""

    @classmethod
    def of(cls, rows: int, periods: tuple[float, ...]) -> Self:
        cycle = min((period for period in periods if period >= SHORTEST_STAY), default=SHORTEST_STAY)
        longest = max(periods, default=0)
        stay = max(min(cycle, rows / 8), min(rows / 50, LONGEST_EXCURSION / 2), 4)
        excursion = max(min(rows / 10, max(LONGEST_EXCURSION, 2 * longest)), longest, 8)
        return cls(int(stay), int(excursion))
