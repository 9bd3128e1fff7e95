"""What the reader decided about an input, so that later chunks of it are read alike."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from offbeat.io.times.clock import Clock
from offbeat.io.times.zones import Repeats

Part = Literal["year", "date", "ordinal", "week", "quarter", "clock", "suffix"]
"""What a column adds to a time: a year, a date or a piece of one, a day of the year, and so on, to "PM" or "EST"."""


@dataclass(frozen=True)
class NumberFormat:
    """The decimal mark of a column (None until a cell shows it), and the units that its cells are converted to."""

    decimal: str | None = None
    units: tuple[str, ...] = ()


@dataclass(frozen=True)
class TimeFormat:
    """The columns that hold the time, and how numbers in them are read.

    `numbers` is about a lone column, or about a time of day that stands beside a date. `unit` is the ticks in one
    step of an epoch, or the ticks that a spreadsheet's serial date is rounded to. `parts` has an entry for each column
    where their names do not say what they hold.
    """

    columns: tuple[str, ...] = ()
    numbers: Literal["plain", "epoch", "serial", "digits", "hours", "hhmm", "hhmmss"] | None = None
    unit: float = 1.0
    parts: tuple[Part, ...] = ()


@dataclass(frozen=True)
class Layout:
    """The columns and formats chosen. Each chunk may settle what earlier ones left open, so keep the latest.

    `values` is empty until a chunk has had a row to choose from. `header` holds every column of the first chunk,
    which names the columns of later chunks that have no names.
    """

    time: TimeFormat = field(default_factory=TimeFormat)
    values: tuple[str, ...] = ()
    by: tuple[str, ...] = ()
    clock: Clock = field(default_factory=Clock)
    header: tuple[str, ...] = ()
    numbers: dict[str, NumberFormat] = field(default_factory=dict)
    repeats: Repeats = field(default_factory=dict)
    given: tuple[str, ...] = ()
    is_category: dict[str, bool] = field(default_factory=dict)  # for each of `given`, once it has had a cell
    empty: tuple[str, ...] = ()  # columns that join `values` once they hold a number

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Layout":
        time = saved["time"]
        return cls(
            time=TimeFormat(tuple(time["columns"]), time["numbers"], time["unit"], tuple(time.get("parts", ()))),
            values=tuple(saved["values"]),
            by=tuple(saved["by"]),
            clock=Clock.from_json(saved["clock"]),
            header=tuple(saved["header"]),
            numbers={
                name: NumberFormat(form["decimal"], tuple(form["units"])) for name, form in saved["numbers"].items()
            },
            repeats={name: (wall, gone_back) for name, (wall, gone_back) in saved["repeats"].items()},
            given=tuple(saved.get("given", ())),
            is_category=dict(saved.get("is_category", {})),
            empty=tuple(saved.get("empty", ())),
        )
