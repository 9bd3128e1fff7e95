"""Which rows fall on a holiday."""

import datetime as dt
from functools import cache

import numpy as np

from offbeat._core.arrays import Flags, Ints
from offbeat._core.durations import DAY
from offbeat._core.errors import OffbeatError

_EPOCH = dt.date(1970, 1, 1)


def holiday_flags(local: Ints, holidays: tuple[str, ...]) -> Flags:
    """Whether each wall-clock time lies on one of the dates, or on a public holiday of one of the countries.

    >>> days = np.array(["2025-07-03T23:59", "2025-07-04", "2025-07-05"], dtype="datetime64[us]")
    >>> holiday_flags(days.astype(np.int64), ("US",))
    array([False,  True, False])
    >>> holiday_flags(np.array(["2025-08-08"], "datetime64[us]").astype(np.int64), ("de-augsburg",))
    array([ True])
    """
    if len(local) == 0:
        return np.zeros(0, dtype=np.bool_)
    ends = np.array([local.min(), local.max()], "datetime64[us]")
    first, last = (ends.astype("datetime64[Y]").astype(int) + _EPOCH.year).tolist()
    years = range(max(first, dt.MINYEAR), min(last, dt.MAXYEAR) + 1)
    return np.isin(local // DAY, [day for year in years for day in holiday_days(holidays, year)])


@cache
def holiday_days(holidays: tuple[str, ...], year: int) -> tuple[int, ...]:
    """One year's holidays, as days since 1970. Raises on an unknown country."""
    dates = {date for entry in holidays for date in _dates(entry, year) if date.year == year}
    return tuple(sorted((date - _EPOCH).days for date in dates))


def _dates(entry: str, year: int) -> list[dt.date]:
    if entry[0].isdigit():
        return [dt.date.fromisoformat(entry)]
    import holidays

    country, _, region = entry.partition("-")
    try:
        whole = holidays.country_holidays(country.upper())
        spelt = {name.casefold(): name for name in (*whole.subdivisions, *whole.subdivisions_aliases)}
        return list(holidays.country_holidays(country.upper(), spelt.get(region.casefold(), region) or None, year))
    except NotImplementedError:
        raise OffbeatError(
            f"No holidays are known for {entry!r}: give a code such as 'US' or 'DE-BY', or a list of dates."
        ) from None
