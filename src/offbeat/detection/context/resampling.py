"""`step` and `aggregate`: the rows of each step become one, which bears the time at which the step begins."""

import math
from typing import NamedTuple, get_args

import numpy as np

from offbeat._core import durations
from offbeat._core.arrays import Floats, Ints
from offbeat._core.compiled import helper, kernel
from offbeat._core.errors import OffbeatError
from offbeat._core.options import Aggregate, Options
from offbeat._core.records import NEVER, Record, Records, record
from offbeat.detection.context.register import Register
from offbeat.io.times.clock import Clock
from offbeat.preprocess.clock import FAR_STEPS
from offbeat.preprocess.settings import instants, length_ticks

WAYS = (*get_args(Aggregate), "last")
MEAN, SUM, COUNT, MIN, MAX, LAST = range(len(WAYS))
_MONDAY = 4 * durations.DAY  # the first of 1970


class SlotRows(NamedTuple):
    """Rows of numbers, each with its series' slot and its tick."""

    slots: Ints
    ticks: Ints
    cells: Floats

    def at(self, rows: Ints | np.ndarray | slice) -> "SlotRows":
        return SlotRows(self.slots[rows], self.ticks[rows], self.cells[rows])

    def followed_by(self, other: "SlotRows") -> "SlotRows":
        """Always a copy, which kernels can take and which the user cannot change."""
        slots, ticks = np.append(self.slots, other.slots), np.append(self.ticks, other.ticks)
        return SlotRows(slots, ticks, np.concatenate([self.cells, other.cells]))


def step_ticks(options: Options, clock: Clock) -> int:
    """The user's step, or 0."""
    if options.resamples and clock.kind == "rows":
        raise OffbeatError("step and aggregate need a time column, and these rows have none.")
    if clock.kind == "time" and isinstance(options.step, float):
        raise OffbeatError(f"These rows have dates, so give step as a duration such as '5min', not {options.step:g}.")
    return math.ceil(length_ticks(options, "step", clock, clock.ticks_per_unit))


def floored(ticks: Ints, step: int, clock: Clock) -> Ints:
    """The start of each tick's step. Days begin at midnight on the wall clock, weeks on Monday, months on the first."""
    if not step:
        return ticks
    walls = clock.local(ticks)
    if clock.kind != "time" or step <= durations.HOUR:
        return ticks - walls % step
    if step % durations.MONTH:
        return instants(walls - (walls - _MONDAY * (step % durations.WEEK == 0)) % step, clock)
    months = walls.astype("datetime64[us]").astype("datetime64[M]").astype(np.int64)
    firsts = (months - months % (step // durations.MONTH)).astype("datetime64[M]")
    return instants(firsts.astype("datetime64[us]").astype(np.int64), clock)


class Resampler(Register):
    """A step is over once a later row comes: of its own series, or of any if the series go `together`."""

    def __init__(self, ways: list[int], *, together: bool) -> None:
        cells = (float, (len(ways),))
        super().__init__({"steps": record(open=bool, started=bool, tick=int, sums=cells, counts=cells)})
        self.ways, self._together = np.array(ways), together

    def combine(self, entries: SlotRows, step: int, over: int = NEVER) -> tuple[SlotRows, int]:
        """The steps that these rows complete and those that begin before `over`; and how many rows came too late."""
        steps, size = self.parts["steps"][: len(self.names)], len(entries.ticks) + len(self.names)
        out = SlotRows(np.empty(size, np.int64), np.empty(size, np.int64), np.empty((size, len(self.ways))))
        far = float(FAR_STEPS * step or math.inf)
        count, late = _combine(steps, self.ways, self._together, far, over, *entries, *out)
        return out.at(slice(count)), late


@kernel
def _combine(
    steps: Records,
    ways: Ints,
    together: bool,
    far: float,
    over: int,
    slots: Ints,
    ticks: Ints,
    cells: Floats,
    out_slots: Ints,
    out_ticks: Ints,
    out_cells: Floats,
) -> tuple[int, int]:
    count = late = waiting = 0
    opened, newest = np.empty(len(steps), np.int64), NEVER
    for slot in range(len(steps) if together else 0):
        opened[waiting], waiting = slot, waiting + steps[slot].open
        newest = max(newest, steps[slot].tick) if steps[slot].open else newest
    for row in range(len(slots)):
        own, tick = steps[slots[row]], ticks[row]
        behind = float(own.tick) - tick if own.started else -1.0
        # A row from far before shows that the newest time was a stray one.
        if 0 < behind <= far or (behind == 0 and not own.open) or (together and 0 < float(newest) - tick <= far):
            late += 1
            continue
        if together and tick != newest:
            opened[:waiting].sort()
            for slot in opened[:waiting]:
                count = _close(steps[slot], slot, ways, out_slots, out_ticks, out_cells, count)
            waiting, newest = 0, tick
        elif own.open and tick != own.tick:
            count = _close(own, slots[row], ways, out_slots, out_ticks, out_cells, count)
        if together and not own.open:
            opened[waiting], waiting = slots[row], waiting + 1
        own.open, own.started, own.tick = True, True, tick
        for column in range(len(ways)):
            value, way, before = cells[row, column], ways[column], own.sums[column]
            if math.isnan(value):
                continue
            if way == LAST or own.counts[column] == 0:
                own.sums[column] = value
            else:
                own.sums[column] = (
                    min(before, value) if way == MIN else max(before, value) if way == MAX else before + value
                )
            own.counts[column] += 1
    for slot in range(len(steps) if over > NEVER else 0):
        if steps[slot].open and steps[slot].tick < over:
            count = _close(steps[slot], slot, ways, out_slots, out_ticks, out_cells, count)
    return count, late


@helper(counted=False)
def _close(own: Record, slot: int, ways: Ints, slots: Ints, ticks: Ints, cells: Floats, count: int) -> int:
    slots[count], ticks[count], own.open = slot, own.tick, False
    for column in range(len(ways)):
        rows, value = own.counts[column], own.sums[column]
        value = math.nan if rows == 0 or math.isinf(value) else value / rows if ways[column] == MEAN else value
        cells[count, column], own.counts[column] = rows if ways[column] == COUNT else value, 0.0
    return count + 1
