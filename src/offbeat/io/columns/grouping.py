"""Which columns name the series of a long table."""

from dataclasses import replace

import polars as pl

from offbeat._core.durations import DAY
from offbeat._core.errors import OffbeatError
from offbeat._core.options import Options
from offbeat.io.columns import vocabulary as names
from offbeat.io.columns.kinds import CellKind, is_whole
from offbeat.io.columns.table import Table
from offbeat.io.columns.ticks import read_times
from offbeat.io.layout import Layout
from offbeat.io.times.dates import OpenDateOrderError

_FEW_ROWS = 4  # too few to tell whether a column's cells repeat
_MIN_GAIN = 1.2  # a key makes this many times more rows distinct; a few duplicates make none
_MAX_SPARSITY = 4  # a numeric key's series each have a row at one time in this many, or more
_NEARLY_ALL = 0.99  # of a panel's rows are distinct, as a few may have been exported twice
_IN_TURN = 0.9  # of the rows keep their turn, as a few may be lost
_EVEN, _JITTER = 0.75, 0.1  # in an unbroken series, this share of the spacings lie this near the usual one


def choose_by(table: Table, kinds: dict[str, CellKind], layout: Layout, options: Options) -> tuple[str, ...]:
    """Columns named like keys, then those that tell apart rows of one time, then text that follows the series.

    None of them is a key if its values merely take turns along the series that the others make.
    """
    frame, time = table.frame, list(layout.time.columns)
    texts = [name for name, kind in kinds.items() if _holds_names(frame[name], kind)]
    if options.aggregate == "count":  # the rows of a log share their times and differ in every cell
        return tuple(name for name in texts if names.surely_names_series(name))
    numeric = [name for name, kind in kinds.items() if kind == "number" and names.key(name) not in names.VALUES]
    if len(layout.values) + sum(kind in ("number", "empty") for kind in kinds.values()) < 2:
        numeric = []
    if not texts and not numeric:
        return ()
    frame = frame.drop_nulls(time) if time else frame
    shared_times = bool(time) and frame.height > _MIN_GAIN * frame.n_unique(time)
    by = [name for name in texts if names.names_series(name) and not _names_rows(frame[name], shared_times)]
    by += [name for name in numeric if names.names_series(name) and _is_numeric_key(frame, name, time, shared_times)]
    remarks = [name for name in texts if _is_remark(frame[name])]
    unknown = [name for name in texts if not names.names_series(name) and name not in remarks]
    for name in unknown + remarks + numeric if shared_times else []:
        if frame.n_unique(time + by) * _MIN_GAIN > frame.height:
            break
        if name not in by and _separates(frame, name, time + by, is_text=name in unknown):
            by.append(name)
    by += [name for name in unknown if name not in by and _follows_series(frame, name, time, by)]
    # Of keys that all follow from one, such as a host and its site, that one must be what tells the rows apart.
    is_plain = shared_times and (len(by) < 2 or frame.n_unique(by) == max(frame[name].n_unique() for name in by))
    if time and by and not is_plain:
        by = _without_flags(replace(table, frame=frame), by, layout, options)
    return tuple(name for name in frame.columns if name in by)


def _without_flags(table: Table, by: list[str], layout: Layout, options: Options) -> list[str]:
    """The keys, less those that tell no rows of one time apart and only break up a series."""
    frame, time, needed = table.frame, list(layout.time.columns), list[str]()
    varying = [name for name in by if frame[name].n_unique() > 1]
    distinct = frame.n_unique(time)
    for name in sorted(varying, key=lambda name: -frame.n_unique([*time, name])):
        if _NEARLY_ALL * (finer := frame.n_unique([*time, *needed, name])) > distinct:
            needed, distinct = [*needed, name], finer
    by = [name for name in by if name in needed or name not in table.flags]
    groups = frame.n_unique(needed) if needed else 1
    doubtful = [name for name in varying if name not in needed and frame.n_unique([*needed, name]) > groups]
    if not doubtful:
        return by
    try:
        times = read_times(frame, layout.time, None, options, [])
    except OpenDateOrderError:  # later rows may settle it, and within a day it does not change the spacing
        times = read_times(frame, layout.time, None, replace(options, date_order="dmy"), [])
    rows = pl.DataFrame({"tick": times.ticks, "series": frame.select(needed).to_struct() if needed else 0})
    return [name for name in by if name not in doubtful or not _is_flag(frame[name], rows)]


def _is_flag(column: pl.Series, rows: pl.DataFrame) -> bool:
    """Whether the times go on at an even pace, and do so where the column changes as they do elsewhere."""
    cell, spacing, usual = pl.col("cell"), pl.col("spacing"), pl.col("usual")
    steps = rows.with_columns(cell=column).select(
        cell, spacing=pl.col("tick").diff().over("series"), changed=cell.ne_missing(cell.shift()).over("series")
    )
    steps = steps.drop_nulls("spacing").with_columns(usual=spacing.median())
    is_usual = ((spacing - usual).abs() < _JITTER * usual.abs()) | ((usual.abs() >= DAY) & (spacing / usual > 1))
    if steps.height < _FEW_ROWS or steps.select(is_usual.mean()).item() < _EVEN:
        return False
    # Series that are sampled in rounds, or follow one another, show in the pause or the step back before one of them.
    entries = steps.filter("changed").group_by(cell).agg(spacing.median(), usual.first(), pl.len())
    if entries.select((~is_usual & ((pl.col("len") >= _FEW_ROWS) | (spacing / usual <= 0))).any()).item():
        return False
    # Hosts that alternate from row to row, or never come back, are series without long holes.
    never_returns = steps["changed"].sum() < column.n_unique()
    return not (
        names.surely_names_series(column.name) and (never_returns or steps["changed"].sum() >= _EVEN * steps.height)
    )


def _holds_names(column: pl.Series, kind: CellKind) -> bool:
    """Text does, and so does a country column that has only "NA", for Namibia."""
    return kind == "text" or (kind == "empty" and names.names_series(column.name) and column.count() > 0)


def _is_remark(column: pl.Series) -> bool:
    cells = column.drop_nulls().head(100).cast(pl.String).str.to_lowercase()
    return names.is_remark(column.name) or cells.is_in(list(names.STATES)).all()


def _names_rows(column: pl.Series, shared_times: bool) -> bool:
    """Whether cells hardly repeat, although these are not just the first rows of as many series."""
    rarely_repeats = len(column) >= _FEW_ROWS and column.n_unique() > len(column) / 2
    return rarely_repeats and not shared_times and not names.surely_names_series(column.name)


def _is_numeric_key(frame: pl.DataFrame, name: str, time: list[str], shared_times: bool) -> bool:
    column, distinct = frame[name], frame[name].n_unique()
    if not is_whole(column) or _names_rows(column, shared_times):
        return False
    if names.key(name) == "id" and frame.height == 1:
        raise OffbeatError(f"One row cannot show whether {name!r} names a series; give by (--by) or value (--value).")
    is_sure = names.key(name) not in names.MEASURABLE
    if names.is_id(name) and names.surely_names_series(name):
        return True
    if shared_times and distinct > 1:
        return frame.n_unique(time) == 1 or _separates(frame, name, time, is_text=distinct < frame.height and is_sure)
    if names.key(name) in names.MEASURABLE and names.VALUES.isdisjoint(map(names.key, frame.columns)):
        return False
    return distinct == 1 or 2 * distinct <= frame.height


def _separates(frame: pl.DataFrame, name: str, keys: list[str], *, is_text: bool) -> bool:
    """Whether a column tells apart rows that share their keys. Any measurement does, so a number must prove more."""
    column = frame[name]
    before, after = frame.n_unique(keys), frame.n_unique([*keys, name])
    if after < _MIN_GAIN * before:
        return False
    if is_text:
        return column.n_unique() < frame.height or before == 1
    is_panel = before > 1 and column.n_unique() * before <= _MAX_SPARSITY * after and after > _NEARLY_ALL * frame.height
    return bool(is_panel) and not column.has_nulls() and 2 * column.n_unique() <= frame.height


def _follows_series(frame: pl.DataFrame, name: str, time: list[str], by: list[str]) -> bool:
    """Whether text of unknown meaning belongs in the series' names although no rows collide without it."""
    column = frame[name]
    if column.has_nulls():
        return False
    if by:
        return frame.n_unique([*by, name]) == frame.n_unique(by)
    if column.n_unique() == 1 or _takes_turns(column):
        return True
    # Series one after another, as opposed to the phases of one series: the time starts again, if there is one.
    changes = (column != column.shift()).fill_null(False)
    if changes.sum() >= column.n_unique() or column.n_unique() * _FEW_ROWS > len(column):
        return False
    if not time:
        return bool(len(column) == column.n_unique() * (column == column[0]).sum())
    return bool(frame.filter(changes).select((pl.col(time[0]) < frame[time[0]].shift().filter(changes)).all()).item())


def _takes_turns(column: pl.Series) -> bool:
    """Series that are sampled in turn, each at its own moment, come round in the same order again and again."""
    count = column.n_unique()
    in_turn = (column == column.shift(count)) & (column != column.shift())
    return len(column) >= _FEW_ROWS * count and in_turn.sum() >= _IN_TURN * (len(column) - count)
