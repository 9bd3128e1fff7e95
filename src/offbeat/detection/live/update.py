"""One update: the rows go through the kernels in blocks, and their verdicts and events are gathered."""

import math
from collections.abc import Collection, Iterator
from functools import partial
from itertools import islice

import numpy as np
import polars as pl

from offbeat import progress
from offbeat._core.arrays import Flags, Floats, Ints
from offbeat._core.records import ANOMALOUS, LATE, MISSING, NORMAL, ROW, VERDICT, WARMING_UP, Records
from offbeat.detection.context.causes import SegmentShare
from offbeat.detection.context.drivers.implying import vague_note
from offbeat.detection.context.newcomers import vouch
from offbeat.detection.context.peers import NO_PEER
from offbeat.detection.context.rounds import Completed
from offbeat.detection.context.staging import Inputs, Staged
from offbeat.detection.events import BANDS, Event, points_table
from offbeat.detection.live.context import Context
from offbeat.detection.live.delegates import Delegates
from offbeat.detection.live.fleet import Fleet
from offbeat.detection.live.notes import set_aside
from offbeat.detection.live.rules import Rules
from offbeat.detection.live.wording import as_events, in_raising_order
from offbeat.detection.result import near_misses
from offbeat.detection.result.labels import Labels
from offbeat.detector.loop import run
from offbeat.io import Readings
from offbeat.preprocess.clock import admit
from offbeat.preprocess.counter import as_rates

BLOCK_ROWS = 8_192  # few enough to stay in the cache between the two kernels
_MISSED_SERIES = 20  # those with the highest scores, which may lie beside an event


class Update:
    """After `run`, `ticks`, `values`, `status` and each of `verdicts` have an entry for each of those of `readings`."""

    def __init__(
        self, fleet: Fleet, rules: Rules, readings: Readings, context: Context, delegates: Delegates | None = None
    ) -> None:
        self._fleet, self._rules, self._context, self._delegates = fleet, rules, context, delegates
        self.readings, self.clock, self._known = readings, rules.clock, len(fleet.names)
        self._staged = readings if isinstance(readings, Staged) else None
        self._events: dict[str, Event] = {}
        self._sightings: dict[str, tuple[int, int]] = {}
        self._strays: list[int] = []
        self._passed, self._zeros, self._vague, count = 0, 0, 0, len(readings.codes)
        self._given = np.array(readings.values)  # the caller may reuse its own array before it asks for the points
        self._inputs = Inputs.of(readings)._replace(values=self._given)
        self.slots = fleet.enrol(readings.names, readings.layout.values, joint=rules.options.joint)
        if rules.step:
            fleet.parts["clocks"]["step"][self.slots], fleet.parts["clocks"]["is_given"][self.slots] = rules.step, True
        if self._staged and self._staged.groups:
            fleet.parts["newcomers"]["is_group"][fleet.find(self._staged.groups)] = True
        self.ticks, self.status = np.empty(count, np.int64), np.empty(count, np.int8)
        self._is_plain = delegates is None and self._given.ndim == 1
        self.values = self._given if self._is_plain else np.empty(count)
        self.verdicts = {field: np.empty(count) for field in VERDICT}
        self._bands = np.full((len(BANDS), *self._given.shape), np.nan) if readings.channels else None
        self.thresholds: Floats = np.empty(0)
        """For each of the readings' series."""
        self._steps: Ints = np.empty(0, np.int64)
        self.causes: dict[str, list[SegmentShare]] = {}
        self.notes: list[str] = []

    def run(self, now: int | None) -> None:
        """Judge the readings, and then ask of every series whether it has gone silent by `now`."""
        fleet, options, count, sharing = self._fleet, self._rules.options, len(self.ticks), self._sharing()
        is_unnumbered = self.clock.kind == "rows" and not (options.peers or options.total)
        earlier_rows = fleet.parts["clocks"]["rows"][self.slots] if is_unnumbered else None
        size = BLOCK_ROWS // max(len(fleet.channels), 1) + 1
        for first in range(0, count, size):
            block = slice(first, first + size)
            rows = self._rows(block, earlier_rows)
            bands = self._pass(rows, self._inputs.at(block), sharing if isinstance(sharing, int) else sharing[block])
            if self._bands is not None and bands is not None:
                self._bands[:, block] = bands
            self._keep(block, rows)
            if count > size:
                progress.report("rows", first + len(rows), count)
        if now is not None and fleet.names:
            # The step or the round that holds `now` may still be waiting for rows.
            self._probe(now - self._rules.step)
        if options.peers and len(rows := self._context.farewells()):
            self._judge(rows, self._blank(len(rows)))
        if self._staged and self._staged.completed:
            self._explain(self._staged.completed)
        self._steps = fleet.steps(self.slots)
        self.thresholds = self._rules.thresholds(self._steps, len(fleet.names))
        self.notes = set_aside(int(np.count_nonzero(self.status == LATE)), self._strays, self._zeros, self.clock)
        self.notes += [vague_note(self._vague)] if self._vague else []

    def events(self) -> list[Event]:
        """Those that were opened, extended or closed."""
        return in_raising_order(self._events.values())

    def arrivals(self) -> list[tuple[Event, int]]:
        """The same, each with its series' step, in the order of the rows that raised them. No chunking changes that."""
        order = sorted(self._sightings, key=self._sightings.__getitem__)
        return [(self._events[identity], self._sightings[identity][1]) for identity in order]

    def near_misses(self) -> Iterator[near_misses.NearMiss]:
        codes, score = self.readings.codes, self.verdicts["score"]
        tops = np.zeros(len(self.readings.names))
        np.fmax.at(tops, codes[self.status == NORMAL], score[self.status == NORMAL])
        for code in np.argsort(-tops, kind="stable")[:_MISSED_SERIES]:
            own, threshold = np.flatnonzero(codes == code), float(self.thresholds[code])
            expected, in_event = self.verdicts["expected"][own], self.status[own] == ANOMALOUS
            rows = near_misses.ScoredRows(self.ticks[own], self.values[own], expected, score[own], in_event)
            budget = self._rules.budget(int(self._steps[code]))
            yield from near_misses.find(self.readings.names[code], rows, threshold, budget, partial(self._channel, own))

    def _channel(self, entries: Ints, row: int) -> str:
        """The channel whose value the row of a system shows."""
        entry, channels = entries[row], self.readings.channels
        return channels[int((self._given[entry] == self.values[entry]).argmax())] if channels else ""

    def points(self, *, of_groups: bool = False) -> pl.DataFrame:
        """Those of the user's series in input order, or those of the groups."""
        names, codes = self.readings.names, self.readings.codes
        table = points_table(
            names, codes, self.ticks, self.clock, value=self.values, status=self.status, **self.verdicts
        )
        return self._staged.in_order(table, of_groups=of_groups) if self._staged else table

    def channels(self, names: Collection[str], column: str) -> pl.DataFrame:
        """A column of each channel on the rows of these series."""
        values = self._given if column == "value" or self._bands is None else self._bands[BANDS.index(column)]
        wanted = np.array([name in names for name in self.readings.names], dtype=np.bool_)[self.readings.codes]
        return pl.DataFrame(values[wanted], schema=self.readings.channels, orient="row")

    def _sharing(self) -> Ints | int:
        """How many series share the budget at each row. A series counts from its first row on."""
        if self._rules.options.budget_for == "each" or self._known == len(self._fleet.names):
            return len(self._fleet.names)
        codes, firsts = np.unique(self.readings.codes, return_index=True)
        arrivals = np.bincount(firsts[self.slots[codes] >= self._known], minlength=len(self.readings.codes))
        return self._known + np.cumsum(arrivals)

    def _rows(self, block: slice, earlier_rows: Ints | None) -> Records:
        """A block of the readings as the kernels take it. Rows without times are numbered on from the earlier ones."""
        codes, ticks, values = self.readings.codes[block], self.readings.ticks[block], self._given[block]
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

    def _blank(self, count: int) -> Inputs:
        """For rows that are none of the user's."""
        options = self._rules.options
        width = (len(self.readings.layout.values),) if options.joint else ()
        cells = np.full((count, len(options.given)), np.nan) if options.given else None
        return Inputs(np.zeros((count, *width)), cells, np.repeat(NO_PEER, count) if options.peers else None)

    def _probe(self, now: int) -> None:
        rows = np.zeros(len(self._fleet.names), ROW)
        rows["series"], rows["tick"], rows["probe"] = np.arange(len(rows)), now, True
        self._pass(rows, self._blank(len(rows)), len(rows))

    def _pass(self, rows: Records, inputs: Inputs, sharing: Ints | int) -> Floats | None:
        """Take rows through the clock and then the method. Of a system, return each channel's band."""
        parts, rules = self._fleet.parts, self._rules
        rules.mark(rows)
        if admit(parts["clocks"], rules.settings, rows):
            self._strays += rows["tick"][rows["stray"] & (rows["status"] != MISSING)].tolist()
        rows["threshold"] = rules.thresholds(rows["step"], sharing)
        if not (rules.options.fills_absent and rows["absent"].any()):
            return self._judge(rows, inputs)
        self._zeros += int(rows["absent"].sum())
        own_bands = []
        for filled, source, is_own in _with_zeros(rows, rules):
            padded = self._blank(len(source))
            for column, given in zip(padded, inputs.at(source[is_own]), strict=True):
                if column is not None:
                    column[is_own] = given
            if (bands := self._judge(filled, padded)) is not None:
                own_bands.append(bands[:, is_own])
            rows[source[is_own]] = filled[is_own]
        return np.concatenate(own_bands, axis=1) if own_bands else None

    def _judge(self, rows: Records, inputs: Inputs) -> Floats | None:
        bands, known = None, len(self._events)
        if inputs.peers is None and "limited" not in self._fleet.parts:
            bands = self._detect(rows, inputs)
        else:
            self._judge_with_episodes(rows, inputs)
        if len(self._events) > known:
            self._sight(list(islice(self._events.values(), known, None)), rows)
        self._passed += len(rows)
        return bands

    def _judge_with_episodes(self, rows: Records, inputs: Inputs) -> None:
        """Stopping where each episode opens numbers the events in order, however the rows were split among calls."""
        if not self._is_plain:
            rows["value"] = inputs.values
        (episodes, scores), first = self._context.episodes(rows, inputs, self._rules), 0
        for episode in episodes:
            if not episode["number"] and first <= episode["row"]:
                self._detect(rows[(part := slice(first, first := int(episode["row"]) + 1))], inputs.at(part))
            event = self._context.numbered(episode, self.clock)
            self._note([event], is_fact=math.isnan(event.score))
        if first < len(rows):
            self._detect(rows[first:], inputs.at(slice(first, None)))
        if scores is not None and inputs.peers is not None and not np.isnan(scores).all():
            vouch(rows, inputs.peers, scores)
            self._context.keep_latest(rows[~np.isnan(scores)])

    def _detect(self, rows: Records, inputs: Inputs) -> Floats | None:
        if not self._delegates:
            return self._judge_by_default(rows, inputs)
        self._note(self._delegates.judge(rows, inputs.values, self._follow_gaps))
        return None

    def _follow_gaps(self, rows: Records) -> None:
        self._judge_by_default(rows, Inputs(rows["value"]))

    def _explain(self, done: Completed) -> None:
        totals, labels = self._context.stage.totals, Labels.of_layout(self.readings.layout)
        assert totals is not None
        for code, name in enumerate(self.readings.names):
            own = self.readings.codes == code
            status, events = self.status[own], [event for event in self._events.values() if event.series == name]
            is_normal, expected = np.isin(status, (NORMAL, WARMING_UP)), self.verdicts["expected"][own]
            verdicts = self.values[own], expected, is_normal, status == ANOMALOUS
            scored = [event for event in events if not math.isnan(event.score)]
            totals.follow(done, totals.rounds.groups.slots[name], verdicts, scored, (labels, self.clock), is_live=True)
        self.causes = {identity: totals.causes[identity] for identity in self._events if identity in totals.causes}
        self._events = {identity: totals.worded(event) for identity, event in self._events.items()}
        self._context.drop([event for event in self._events.values() if not event.open])

    def _sight(self, events: list[Event], rows: Records) -> None:
        """Note the row on which each event was raised, or else the first of its series."""
        order = np.argsort(rows["series"], kind="stable")
        series, ticks, steps = (rows[field][order] for field in ("series", "tick", "step"))
        slots = self._fleet.find(event.series for event in events)
        firsts, stops = series.searchsorted(slots).tolist(), series.searchsorted(slots, "right").tolist()
        for event, first, stop in zip(events, firsts, stops, strict=True):
            row = first + (int((ticks[first:stop] >= event.raised).argmax()) if stop > first + 1 else 0)
            self._sightings[event.id] = self._passed + int(order[row]), int(steps[row])

    def _judge_by_default(self, rows: Records, inputs: Inputs) -> Floats | None:
        fleet, settings, width = self._fleet, self._rules.settings, max(len(self._fleet.channels), 1)
        channels = rows.reshape(-1, 1)
        if fleet.channels:
            channels = np.repeat(channels, width, axis=1)
            channels["value"], settings["dilution"] = inputs.values, np.log(width)
            channels["status"][np.isnan(inputs.values) & (channels["status"] == NORMAL)] = MISSING
        if not self._rules.options.fills_absent:
            as_rates(fleet.parts["counters"], settings, channels)
        excuses = self._context.imply(rows, inputs, self._rules)
        leads, reports = run(fleet.parts, settings, channels)
        if fleet.channels:
            rows[:] = channels[np.arange(len(rows)), leads]
        if len(reports):
            self._note(
                as_events(reports, fleet, self.clock, partial(self._context.told, rows=rows, cells=inputs.cells))
            )
        if inputs.cells is not None and excuses is not None:
            self._vague += self._context.finish(rows, inputs.cells, excuses)
        return np.array([channels[field] for field in BANDS]) if fleet.channels else None

    def _note(self, events: list[Event], *, is_fact: bool = False) -> None:
        """What concerns a limit need not last."""
        reported = self._rules.reported(events, None if is_fact else self._fleet.step_of)
        self._events.update((event.id, event) for event in reported)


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
