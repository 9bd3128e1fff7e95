"""The past values that the seasons consult, in rings of slots of time."""

import math

import numpy as np

from offbeat._core.compiled import helper
from offbeat._core.durations import DAY
from offbeat._core.records import Record, Records, record

CELL = np.dtype([("value", "f4"), ("flagged", "?")])
"""A slot's mean, or NaN, and whether it lay in an event."""
MONTH_DAYS = 31
FORWARD_DAYS = 25  # later days of a month are counted back from its end

RING = record(
    first_cell=int,
    cells=int,  # 0 for an unused ring
    width=float,  # of a slot, in ticks
    origin=int,  # the tick at which slot 0 starts
    by_date=bool,  # every month has the slots of 31 days
    pooled=float,  # the rows in a slot
    born=int,  # the first slot
    oldest=int,  # the range of slots that hold values
    newest=int,
    slot=int,  # the open one, its cell, and what it has gathered
    cell=int,
    total=float,
    rows=int,
    flagged=bool,
    expected=float,  # of its last row, which stands in for it if it lies in an event
    phase=float,  # how far the row lies from the middle of its slot, in slots
    date=int,  # the day that was last placed in its month, and its place
    place=int,
    closed=float,  # the value of the slot that was open before, or NaN if it was empty
    closed_slot=int,
)


@helper(counted=False)
def slot_at(ring: Record, tick: int, wall: int) -> int:
    if not ring.by_date:
        position = (tick - ring.origin) / ring.width
    else:
        if wall // DAY != ring.date or ring.place == 0:
            ring.date, ring.place = wall // DAY, place_in_months(wall // DAY)
        position = (ring.place * DAY + wall % DAY) / ring.width
    slot = math.floor(position)
    ring.phase = position - slot - 0.5
    return int(slot)


@helper(counted=False)
def place_in_months(day: int) -> int:
    """Days since 1970 on a calendar of 31-day months, on which the last days of all months line up."""
    era, day_of_era = divmod(day + 719_468, 146_097)  # eras of 400 years from 1 March of the year 0
    year = (day_of_era - day_of_era // 1460 + day_of_era // 36_524 - day_of_era // 146_096) // 365
    day_of_year = day_of_era - (365 * year + year // 4 - year // 100)
    month = (5 * day_of_year + 2) // 153
    first = (153 * month + 2) // 5
    is_leap = (year + 1) % 4 == 0 and ((year + 1) % 100 != 0 or year == 399)
    length = min((153 * month + 155) // 5, 365 + is_leap) - first
    place = day_of_year - first
    place += MONTH_DAYS - length if place >= FORWARD_DAYS else 0
    return ((era * 400 + year) * 12 + month) * MONTH_DAYS + place


@helper(counted=False)
def move(ring: Record, cells: Records, slot: int) -> None:
    """Close the open slot and open another. Those in between that were never filled are emptied."""
    ring.closed, ring.closed_slot = math.nan, ring.slot
    if ring.rows > 0:
        cell = cells[ring.first_cell + ring.cell]
        cell.value, cell.flagged = ring.total / ring.rows, ring.flagged
        ring.closed = ring.expected if ring.flagged else ring.total / ring.rows
    if ring.newest < ring.born or slot <= ring.newest - ring.cells:
        ring.born, ring.oldest, ring.newest = slot, slot, slot - 1
    for skipped in range(max(ring.newest + 1, slot + 1 - ring.cells), slot + 1):
        cells[ring.first_cell + skipped % ring.cells].value = math.nan
    ring.newest = max(ring.newest, slot)
    ring.oldest = max(ring.oldest, ring.newest + 1 - ring.cells)
    ring.slot, ring.cell, ring.total, ring.rows, ring.flagged = slot, slot % ring.cells, 0.0, 0, False


@helper(counted=False)
def gather(ring: Record, value: float, flagged: bool, expected: float) -> None:
    ring.expected = expected
    ring.total += value
    ring.rows += 1
    ring.flagged |= flagged


@helper(counted=False)
def cell_at(ring: Record, slot: int) -> int:
    """The cell of a slot that holds a value, or -1."""
    if not ring.oldest <= slot <= ring.newest:
        return -1
    cell = ring.cell + slot - ring.slot
    return int(ring.first_cell + cell + (ring.cells if cell < 0 else -ring.cells if cell >= ring.cells else 0))
