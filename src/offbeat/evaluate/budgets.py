"""Round budgets to try."""

from collections.abc import Sequence

import numpy as np

from offbeat._core.budget import Budget
from offbeat.evaluate.cases import Case

BY_TIME = ("1/hour", "4/day", "1/day", "1/week", "1/4weeks", "1/quarter", "1/year", "1/10years", "1/100years")
BY_ROWS = tuple(f"1/{rows} points" for rows in (30, 200, 1000, 3000, 10_000, 100_000, 10**6, 10**7))
FEWEST_ROWS_PER_EVENT = 5
RAREST = 1000
"""No budget is tried that expects an event only in more than this many series like the longest."""
FEWEST_BY_TIME = 5


def rows_per_event(budget: str, cases: Sequence[Case]) -> float:
    """In the typical series."""
    parsed = Budget.parse(budget)
    return float(np.median([parsed.rows_per_event(case.step, len(case.ticks)) for case in cases]))


def round_budgets(cases: Sequence[Case]) -> list[str]:
    """Those that suit these series, the loosest first. They are by time, unless the rows are too fast or slow."""
    longest = max(len(case.ticks) for case in cases)

    def fitting(budgets: Sequence[str]) -> list[str]:
        return [text for text in budgets if FEWEST_ROWS_PER_EVENT <= rows_per_event(text, cases) <= RAREST * longest]

    by_time = fitting(BY_TIME) if all(case.step for case in cases) else []
    return by_time if len(by_time) >= FEWEST_BY_TIME else fitting(BY_ROWS)


def typed(budget: Budget) -> str:
    """As one would type it.

    >>> typed(Budget.parse("1 per 10,000 points")), typed(Budget.parse("1/7d"))
    ('1/10000 points', '1/week')
    """
    return str(budget).replace(" per ", "/").replace(",", "")
