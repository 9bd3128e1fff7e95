"""What one test says about one column, in numbers and in words."""

from collections.abc import Callable
from typing import NamedTuple

from offbeat._core.arrays import Floats
from offbeat._core.reasons import figures


class Evidence(NamedTuple):
    p: float
    effect: float
    inflation: float
    """The number of rows that counted as one."""
    reason: Callable[[], str]
    """Worded only when it is shown, as that may take a pass over the rows."""
    departure: Callable[[Floats], Floats]
    """For any rows of the column: the tested score less its mean in the reference. The CUSUM runs on this."""
    cell: int | None = None
    """The category that changed most."""
    about_missing: bool = False


def share_change(what: str, before: float, after: float) -> str:
    """A sentence about a share of the rows.

    >>> share_change("missing values", 0, 0.25)
    'missing values rose from 0% to 25% of the rows'
    """
    old, new = figures(100 * before, 100 * after, digits=2)
    return f"{what} {'rose' if after > before else 'fell'} from {old}% to {new}% of the rows"
