"""pandas tables and series, with their index. Imported only when one comes in."""

from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

from offbeat.io.columns.table import Table, array_column, distinct_names, made_up_names, object_column
from offbeat.io.columns.vocabulary import LIKELY_YEARS
from offbeat.io.times.clock import FIRST_EPOCH
from offbeat.io.times.zones import TICK, checked, zone_with


def from_pandas(data: Any, header: tuple[str, ...]) -> Table:
    """The index becomes leading columns, unless it only numbers the rows. An earlier chunk's `header` decides that."""
    if isinstance(data, pd.Series):
        named = data.name is not None
        columns = [(data.name if named else "value", data)]
    else:
        named = not isinstance(data.columns, pd.RangeIndex)
        labels = ["/".join(filter(None, map(str, name))) if isinstance(name, tuple) else name for name in data.columns]
        names = labels if named else made_up_names(len(labels))
        columns = [(name, column) for name, (_, column) in zip(names, data.items(), strict=True)]
    levels = [data.index.get_level_values(level) for level in range(data.index.nlevels)]
    taken = {name for name, _ in columns}
    kept = [level for level in levels if level.name not in taken]
    if len(levels) == 1 and levels[0].name is None and levels[0].dtype.kind in "iu":
        was_kept = header[:1] == ("index",) and "index" not in taken
        kept = kept if was_kept or (not header and _counts_time(levels[0])) else []
    columns = [("index" if level.name is None else level.name, level) for level in kept] + columns
    names = distinct_names(name for name, _ in columns)
    frame = pl.DataFrame([_series(column).alias(name) for name, (_, column) in zip(names, columns, strict=True)])
    index = names[0] if len(kept) == 1 else None
    return Table(frame, pandas=True, named=named, index=index, pandas_index=data.index)


def _counts_time(index: Any) -> bool:
    """Unnamed whole numbers are what filtering and sorting leave behind, unless they are years or epoch times."""
    if len(index) < 2:
        return False
    return bool(index.min() >= FIRST_EPOCH or LIKELY_YEARS[0] < index.min() <= index.max() <= LIKELY_YEARS[1])


def _series(column: Any) -> pl.Series:
    dtype = column.dtype
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return array_column(column.to_numpy())
    if isinstance(dtype, pd.PeriodDtype):
        return _series(column.array.to_timestamp())
    if isinstance(dtype, pd.DatetimeTZDtype):
        return _zoned(pd.DatetimeIndex(column))
    if isinstance(dtype, pd.ArrowDtype):
        from offbeat.io.formats.arrow_input import arrow_column

        return arrow_column(column.array.__arrow_array__())
    if dtype.kind == "f":
        return pl.Series(column.to_numpy(dtype=np.float64, na_value=np.nan))
    if isinstance(dtype, pd.StringDtype):
        return object_column(column.array.to_numpy(object, na_value=None).tolist())
    cells = np.array(column.astype(object))
    cells[pd.isna(cells)] = None
    return object_column(cells.tolist())


def _zoned(times: Any) -> pl.Series:
    instants = array_column(times.tz_convert(None).to_numpy())
    zone = getattr(times.tz, "key", None) or getattr(times.tz, "zone", None)
    if zone is None:
        known = times.dropna().as_unit("us")
        offsets = known.tz_localize(None).asi8 - known.asi8
        fixed = (times.tz.utcoffset(None) or timedelta()) // TICK
        zone = zone_with(known.asi8, offsets) if len(known) else zone_with(np.zeros(1, np.int64), np.array([fixed]))
    return instants.dt.convert_time_zone(checked(zone or "UTC"))
