"""The false-alarm budget, and the threshold on the score that keeps to it."""

import math
import re
from dataclasses import dataclass
from typing import Literal

from offbeat._core import durations
from offbeat._core.errors import OffbeatError

_FORM = re.compile(rf"({durations.NUMBER})\s*(?:(?:events?|alarms?)\s*)?(?:/|per\b|in\b)(.+)", re.IGNORECASE)
_ROWS = re.compile(rf"(?:({durations.NUMBER})\s*)?(?:points?|rows?|samples?)", re.IGNORECASE)
_THOUSANDS = re.compile(r"(?<![0-9.])[1-9][0-9]{0,2}(?:[,_][0-9]{3})+(?![0-9])")
_SMALLEST, _LARGEST = 1e-18, 1e18


@dataclass(frozen=True)
class Budget:
    """At most `events` false events in each `span` of microseconds, of rows, or of whole series."""

    events: float
    span: float
    unit: Literal["time", "rows", "series"]

    @classmethod
    def parse(cls, text: str) -> "Budget":
        """Read a budget such as "1/week", "3 per day", "1/5000 points" or "0.2/series".

        >>> Budget.parse("2/day").rows_per_event(step=durations.MINUTE)
        720.0
        """
        malformed = OffbeatError(
            f"The budget {text!r} is not a number of events per time or per rows, "
            "such as '1/week', '3/day' or '1/5000 points'."
        )
        if not isinstance(text, str):
            raise malformed
        form = _FORM.fullmatch(_THOUSANDS.sub(lambda number: re.sub("[,_]", "", number[0]), text.strip()))
        if form is None:
            raise malformed
        events, per = float(form[1]), form[2].strip()
        if per.lower() == "series":
            budget = cls(events, 1, "series")
        elif rows := _ROWS.fullmatch(per):
            budget = cls(events, float(rows[1] or 1), "rows")
        else:
            try:
                budget = cls(events, durations.parse(per), "time")
            except OffbeatError:
                raise malformed from None
        if not all(_SMALLEST <= number <= _LARGEST for number in (budget.events, budget.span)):
            raise OffbeatError(f"The numbers in the budget {text!r} must be above zero and below 1e18.")
        return budget

    def rows_per_event(self, step: float | None = None, rows: int | None = None) -> float:
        """The normal rows to expect between false events, for `rows` rows that lie `step` microseconds apart.

        `step` is None for rows without times, and `rows` is None for a stream.
        """
        if self.unit == "rows":
            return self.span / self.events
        if self.unit == "series":
            if rows is None:
                raise OffbeatError("A live series has no end, so give the budget per time or per points.")
            return max(rows, 1) / self.events
        if step is None:
            raise OffbeatError(
                "A budget by time needs dates or timestamps, and these rows have none: "
                "give it by rows, such as '1/5000 points', or name the time column."
            )
        return self.span / step / self.events

    def threshold(self, step: float | None = None, rows: int | None = None, *, shared_by: int = 1) -> float:
        """The score that an event must reach, when `shared_by` series have equal parts of this budget.

        >>> Budget.parse("1/1,000 points").threshold(shared_by=10)
        4.0
        """
        return math.log10(max(self.rows_per_event(step, rows) * shared_by, 1.0))

    def part(self, parts: int) -> str:
        """One of several equal parts, as text that `parse` reads back.

        >>> Budget.parse("1/100 points").part(4)
        '0.25/100.0 points'
        """
        per = {"time": f"{self.span}us", "rows": f"{self.span} points", "series": "series"}[self.unit]
        return f"{self.events / max(parts, 1)}/{per}"

    def __str__(self) -> str:
        if self.unit == "time":
            per = durations.describe(self.span).removeprefix("1 ")
        else:
            per = "series" if self.unit == "series" else f"{self.span:,.15g} points"
        return f"{self.events:g} per {per}"


LOOKING_BACK = Budget(0.2, 1, "series")
"""The default of `detect`: clean data usually gives no event."""


def live_default(step: float | None) -> Budget:
    """The default of a Monitor: one a week, or one in 200 rows if that is rarer; one in 10,000 without times."""
    if step is None:
        return Budget(1, 10_000, "rows")
    return Budget(1, durations.WEEK, "time") if durations.WEEK / step >= 200 else Budget(1, 200, "rows")
