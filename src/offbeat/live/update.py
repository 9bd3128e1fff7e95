"""One update: the rows go through the kernels in blocks, and their verdicts and events are gathered."""

from collections.abc import Collection, Iterator

import numpy as np
import polars as pl

from offbeat import progress
from offbeat.arrays import Flags, Floats, Ints
from offbeat.detector.loop import run
from offbeat.events import Event, points_table
from offbeat.live.delegates import Delegates
from offbeat.live.fleet import Fleet
from offbeat.live.notes import set_aside
from offbeat.live.rules import Rules
from offbeat.live.wording import as_events, in_order
from offbeat.preprocess.clock import admit
from offbeat.preprocess.counter import as_rates
from offbeat.records import LATE, MISSING, NORMAL, ROW, VERDICT, Records
from offbeat.series import Readings

BLOCK_ROWS = 8_192  # few enough to stay in the cache between the two kernels


class Update:
    """After `run`, `ticks`, `values`, `status` and each of `verdicts` have an entry for each of the readings'."""

    def __init__(self, fleet: Fleet, rules: Rules, readings: Readings, delegates: Delegates | None = None) -> None:
        self._fleet, self._rules, self._readings, self._delegates = fleet, rules, readings, delegates
        self._known = len(fleet.names)
        self._events: dict[str, Event] = {}
        self._strays: list[int] = []
        self._zeros, count = 0, len(readings.codes)
        self._given = np.array(readings.values)  # the caller may reuse its own array before it asks for the points
        self.clock, self.slots = (
            rules.clock,
            fleet.enrol(readings.names, readings.layout.values, joint=rules.options.joint),
        )
        self.ticks, self.status = np.empty(count, np.int64), np.empty(count, np.int8)
        self._is_plain = delegates is None and self._given.ndim == 1
        self.values = self._given if self._is_plain else np.empty(count)
        self.verdicts = {field: np.empty(count) for field in VERDICT}
        self.thresholds: Floats = np.empty(0)
        """For each of the readings' series."""
        self.notes: list[str] = []

    def run(self, now: int | None) -> None:
        """Judge the readings, and then ask of every series whether it has gone silent by `now`."""
        fleet, count, sharing = self._fleet, len(self.ticks), self._sharing()
        earlier_rows = fleet.parts["clocks"]["rows"][self.slots] if self.clock.kind == "rows" else None
        size = BLOCK_ROWS // max(len(fleet.channels), 1) + 1
        for first in range(0, count, size):
            block = slice(first, first + size)
            rows = self._rows(block, earlier_rows)
            self._pass(rows, self._given[block], sharing if isinstance(sharing, int) else sharing[block])
            self._keep(block, rows)
            if count > size:
                progress.report("rows", first + len(rows), count)
        if now is not None and fleet.names:
            self._probe(now)
        self.thresholds = self._rules.thresholds(fleet.steps(self.slots), len(fleet.names))
        self.notes = set_aside(int(np.count_nonzero(self.status == LATE)), self._strays, self._zeros, self.clock)

    def events(self) -> list[Event]:
        """Those that were opened, extended or closed."""
        return in_order(self._events.values())

    def points(self) -> pl.DataFrame:
        names, codes = self._readings.names, self._readings.codes
        return points_table(
            names, codes, self.ticks, self.clock, value=self.values, status=self.status, **self.verdicts
        )

    def channels(self, names: Collection[str]) -> pl.DataFrame:
        """The value of each channel on the rows of these series."""
        wanted = np.array([name in names for name in self._readings.names], dtype=np.bool_)[self._readings.codes]
        return pl.DataFrame(self._given[wanted], schema=self._readings.channels, orient="row")

    def _sharing(self) -> Ints | int:
        """How many series share the budget at each row. A series counts from its first row on."""
        if self._rules.options.budget_for == "each" or self._known == len(self._fleet.names):
            return len(self._fleet.names)
        codes, firsts = np.unique(self._readings.codes, return_index=True)
        arrivals = np.bincount(firsts[self.slots[codes] >= self._known], minlength=len(self._readings.codes))
        return self._known + np.cumsum(arrivals)

    def _rows(self, block: slice, earlier_rows: Ints | None) -> Records:
        """A block of the readings as the kernels take it. Rows without times are numbered on from the earlier ones."""
        codes, ticks, values = self._readings.codes[block], self._readings.ticks[block], self._given[block]
        rows = np.zeros(len(codes), ROW)
        rows["series"] = self.slots[codes]
        rows["tick"] = ticks if earlier_rows is None else ticks + earlier_rows[codes]
        if not self._is_plain:  # the clock only needs to know which rows have a value
            values = np.where(np.isnan(values).reshape(len(rows), -1).all(axis=1), np.nan, 0.0)
        rows["value"] = values
        return rows

    def _keep(self, block: slice, rows: Records) -> None:
        self.ticks[block], self.status[block] = rows["tick"], rows["status"]
        for field, column in self.verdicts.items():
            column[block] = rows[field]
        if not self._is_plain:  # a judged row has the value of the channel that departs most
            first_channel = self._given[block].reshape(len(rows), -1)[:, 0]
            self.values[block] = np.where(np.isnan(rows["expected"]), first_channel, rows["value"])

    def _probe(self, now: int) -> None:
        rows = np.zeros(len(self._fleet.names), ROW)
        rows["series"], rows["tick"], rows["probe"] = np.arange(len(rows)), now, True
        width = (len(self._readings.layout.values),) if self._rules.options.joint else ()
        self._pass(rows, np.zeros((len(rows), *width)), len(rows))

    def _pass(self, rows: Records, values: Floats, sharing: Ints | int) -> None:
        """Take rows through the clock and then the method."""
        parts, rules = self._fleet.parts, self._rules
        rules.mark(rows)
        if admit(parts["clocks"], rules.settings, rows):
            self._strays += rows["tick"][rows["stray"] & (rows["status"] != MISSING)].tolist()
        rows["threshold"] = rules.thresholds(rows["step"], sharing)
        if rules.options.absent == "zero" and rows["absent"].any():
            self._zeros += int(rows["absent"].sum())
            for filled, source, is_own in _with_zeros(rows, rules):
                padded = values[source]
                padded[~is_own] = 0.0
                self._judge(filled, padded)
                rows[source[is_own]] = filled[is_own]
        else:
            self._judge(rows, values)

    def _judge(self, rows: Records, values: Floats) -> None:
        if self._delegates:
            self._note(self._delegates.judge(rows, values, self._judge_by_default))
        else:
            self._judge_by_default(rows, values)

    def _judge_by_default(self, rows: Records, values: Floats | None = None) -> None:
        """`values` has a column for each channel of a system."""
        fleet, settings, width = self._fleet, self._rules.settings, max(len(self._fleet.channels), 1)
        channels = rows.reshape(-1, 1)
        if fleet.channels and values is not None:
            channels = np.repeat(channels, width, axis=1)
            channels["value"], settings["dilution"] = values, np.log(width)
            channels["status"][np.isnan(values) & (channels["status"] == NORMAL)] = MISSING
        if self._rules.options.absent != "zero":
            as_rates(fleet.parts["counters"], settings, channels)
        leads, reports = run(fleet.parts, settings, channels)
        if fleet.channels:
            rows[:] = channels[np.arange(len(rows)), leads]
        if len(reports):
            self._note(as_events(reports, fleet, self.clock))

    def _note(self, events: list[Event]) -> None:
        self._events.update((event.id, event) for event in events)


def _with_zeros(rows: Records, rules: Rules) -> Iterator[tuple[Records, Ints, Flags]]:
    """Blocks of the rows with their absent zeros before them, the row that each stems from, and whether it is that."""
    ends = np.cumsum(rows["absent"] + 1)
    for first in range(0, ends[-1], BLOCK_ROWS):
        places = np.arange(first, min(first + BLOCK_ROWS, ends[-1]))
        source = np.searchsorted(ends, places, side="right")
        filled, steps_before = rows[source], ends[source] - 1 - places
        is_zero = steps_before > 0
        zeros = np.zeros(is_zero.sum(), ROW)
        for field in ("series", "step", "threshold"):
            zeros[field] = filled[field][is_zero]
        zeros["tick"], zeros["score"] = (filled["tick"] - steps_before * filled["step"])[is_zero], np.nan
        rules.mark(zeros)
        filled[is_zero] = zeros
        yield filled, source, ~is_zero
