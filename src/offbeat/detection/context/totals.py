"""The sum of some leaves in each round, and what each leaf usually adds to it, from which an event's causes follow."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl

from offbeat._core.arrays import Flags, Floats, Ints
from offbeat._core.compiled import kernel
from offbeat._core.durations import DAY, HOUR
from offbeat._core.errors import OffbeatError
from offbeat._core.records import Records, record
from offbeat.detection.context.causes import Segments, SegmentShare, sentence
from offbeat.detection.context.rounds import Completed, Rounds
from offbeat.detection.events import Event
from offbeat.detection.result.labels import Labels
from offbeat.io.times.clock import Clock
from offbeat.preprocess.calendar import weekdays

PHASES = 49  # the hours of a weekday and of a weekend, or else the days of the week; and last, any time
CYCLES, ANY_ROUNDS = 6.0, 12.0  # the memory of a phase, and of any time
HEAVIEST = 1e6
_RATIO = re.compile(r"(?<![a-z])(ratio|percent(age)?|pct|share|fraction|avg|average|mean|median|p[0-9]{2})(?![a-z])|%")
_RATE = re.compile(r"(?<![a-z])rate(?![a-z])")

# Each round weighs more than the last, which forgets as a running mean does without touching the absent leaves.
_LEAF = record(usual=("f4", PHASES), value=float)
_TOTAL = record(
    weights=(float, PHASES),
    sums=(float, PHASES),  # of the weights
    # The stretch of anomalous rounds that is going on or has just ended.
    is_anomalous=bool,
    rounds=int,
    expected=(float, PHASES),
    last_value=float,
    last_expected=float,
)


def check_summable(column: str, values: Floats) -> None:
    """A name that says ratio is believed. A rate may be one per second, so its values decide."""
    is_share = (
        len(values) > 0 and np.fmin.reduce(values) >= 0 and np.fmax.reduce(values) <= 1 and (values % 1 > 0).any()
    )
    if _RATIO.search(column.lower()) or (_RATE.search(column.lower()) and is_share):
        raise OffbeatError(
            f"{column!r} seems to be a ratio or an average, and a sum of those means nothing: "
            "judge the total of what it was computed from, or compare its series with peers."
        )


class Totals:
    def __init__(self) -> None:
        self.rounds = Rounds({"leaves": _LEAF}, {"totals": _TOTAL}, sparse=True)
        self.causes: dict[str, list[SegmentShare]] = {}
        """By the id of an event."""
        self.current: dict[str, str] = {}
        """For a total, the event whose stretch is going on."""
        self._segments: dict[int, tuple[int, Ints, Segments]] = {}

    def worded(self, event: Event) -> Event:
        causes = self.causes.get(event.id)
        return replace(event, reason=f"{event.reason}; {sentence(causes)}") if causes else event

    def keys(self, labels: Labels) -> list[str]:
        return labels.table(self.rounds.members.names[:1]).columns

    def drop(self, event: Event) -> None:
        self.causes.pop(event.id, None)
        if self.current.get(event.series) == event.id:
            del self.current[event.series]

    def follow(
        self,
        done: Completed,
        total: int,
        verdicts: tuple[Floats, Floats, Flags, Flags],
        events: Iterable[Event],
        context: tuple[Labels, Clock],
        *,
        is_live: bool = False,
    ) -> None:
        """Learn from the normal rounds of one total, and explain each event by the stretch that begins as it is raised.

        `verdicts` has for each of its rounds the value, the expected one, and whether it is normal or anomalous.
        """
        (labels, clock), (values, expected, is_normal, is_anomalous) = context, verdicts
        rounds = done.rounds[(done.rounds["group"] == total) & ~done.rounds["is_late"]]
        name, state = self.rounds.groups.names[total], self.rounds.groups.parts["totals"][total]
        leaves, ticks = self.rounds.members.parts["leaves"], rounds["tick"]
        steps = np.maximum(rounds["step"], 1)
        phases = _phases(ticks, steps, clock)
        memories = CYCLES * (np.maximum(HOUR / steps, 1) if clock.kind == "time" else np.ones(len(steps)))
        raised = {int(ticks.searchsorted(event.raised)): event.id for event in events if event.id not in self.causes}
        raised = {first: identity for first, identity in raised.items() if first < len(ticks) and is_anomalous[first]}
        edges = {
            0,
            len(ticks),
            *raised,
            *(first + 1 for first in raised),
            *(np.flatnonzero(np.diff(is_anomalous)) + 1).tolist(),
        }
        slots, cells = done.entries.slots, done.entries.cells
        for first, stop in pairwise(sorted(edges)):
            # An event within another has no telling where its rows end, so its first round speaks for it.
            is_within = is_live and first in raised and state["is_anomalous"]
            state["is_anomalous"] = is_anomalous[first]
            if first in raised or not is_anomalous[first]:
                self.current.pop(name, None)
            if first in raised:
                self.current[name], state["rounds"], state["expected"] = raised[first], 0, 0.0
                leaves["value"][self._leaves(total, labels)[0]] = 0.0
            if name in self.current:
                own = slice(first, stop)
                _gather(leaves, rounds[own], slots, cells)
                np.add.at(state["expected"], phases[own], expected[own])
                state["rounds"] += stop - first
                state["last_value"], state["last_expected"] = values[stop - 1], expected[stop - 1]
                if is_within or stop == len(ticks) or stop in raised or not is_anomalous[stop]:
                    self.causes[self.current[name]] = self._explain(total, labels)
                if is_within:
                    del self.current[name]
            elif len(normal := first + np.flatnonzero(is_normal[first:stop])):
                now = expected[normal[0]]
                if state["rounds"] > 1 and 2 * abs(now - state["last_value"]) < abs(now - state["last_expected"]):
                    # The departure has become the new normal, so what the leaves did before it no longer holds.
                    leaves["usual"][self._leaves(total, labels)[0]] = state["sums"] = state["weights"] = 0.0
                state["rounds"], members = 0, self.rounds.members.parts["rounds"]
                totals = self.rounds.groups.parts["totals"]
                _learn(leaves, members, totals, rounds[normal], phases[normal], memories[normal], slots, cells)

    def _leaves(self, total: int, labels: Labels) -> tuple[Ints, Segments]:
        members = self.rounds.members
        if self._segments.get(total, (0,))[0] != len(members.names):
            slots = np.flatnonzero(members.parts["rounds"]["group"][: len(members.names)] == total)
            self._segments[total] = len(members.names), slots, Segments(labels.table(members.names_at(slots)))
        return self._segments[total][1:]

    def _explain(self, total: int, labels: Labels) -> list[SegmentShare]:
        state, (slots, segments) = self.rounds.groups.parts["totals"][total], self._leaves(total, labels)
        leaves, expected = self.rounds.members.parts["leaves"], np.zeros(len(slots))
        if not state["sums"][-1]:
            return []
        for phase in np.flatnonzero(state["expected"]).tolist():
            known = phase if state["sums"][phase] else -1
            usual = leaves["usual"][slots, known].astype(np.float64)
            # Leaves of both signs have no shares, so they share the difference instead.
            whole, weights = state["expected"][phase], np.abs(usual)
            usual *= whole / state["expected"].sum() * state["rounds"] / state["sums"][known]
            expected += usual + (whole - usual.sum()) * weights / max(weights.sum(), 1e-300)
        return segments.explain(leaves["value"][slots] / state["rounds"], expected / state["rounds"])


def causes_table(causes: Mapping[str, list[SegmentShare]], keys: Iterable[str] = ()) -> pl.DataFrame:
    rows = [(identity, cause) for identity, own in causes.items() for cause in own]
    columns = {"event": pl.Series([identity for identity, _ in rows], dtype=pl.String)}
    for key in dict.fromkeys([*keys, *(key for _, cause in rows for key in cause.cells)]):
        name = f"by_{key}" if key in ("event", *SegmentShare._fields[1:]) else key
        columns[name] = pl.Series([cause.cells.get(key) for _, cause in rows], dtype=pl.String)
    numbers = {
        name: pl.Series([getattr(cause, name) for _, cause in rows], dtype=pl.Float64)
        for name in SegmentShare._fields[1:]
    }
    return pl.DataFrame(columns | numbers)


def _phases(ticks: Ints, steps: Ints, clock: Clock) -> Ints:
    if clock.kind != "time":
        return np.zeros(len(ticks), np.int64)
    walls = clock.local(ticks)
    days = weekdays(walls)
    return np.where(2 * steps <= DAY, walls % DAY // HOUR + 24 * (days > 4), days * (steps < 2 * DAY))


@kernel
def add_up(rounds: Records, values: Floats, sums: Floats) -> None:
    """A round in which no leaf has a value has no sum. Neumaier's correction keeps the rows' order out of it."""
    for index in range(len(rounds)):
        total, lost, count = 0.0, 0.0, 0
        for value in values[rounds[index].first : rounds[index].stop]:
            if not math.isnan(value):
                larger, smaller = (total, value) if abs(total) >= abs(value) else (value, total)
                total, lost, count = total + value, lost + (larger - (total + value) + smaller), count + 1
        sums[index] = total + lost if count and math.isfinite(total) else math.nan


@kernel
def _gather(leaves: Records, rounds: Records, slots: Ints, values: Floats) -> None:
    for found in rounds:
        for entry in range(found.first, found.stop):
            leaves[slots[entry]].value += 0.0 if math.isnan(values[entry]) else values[entry]


@kernel
def _learn(
    leaves: Records,
    members: Records,
    totals: Records,
    rounds: Records,
    phases: Ints,
    memories: Floats,
    slots: Ints,
    values: Floats,
) -> None:
    for index in range(len(rounds)):
        found, total = rounds[index], totals[rounds[index].group]
        for phase, memory in ((phases[index], memories[index]), (PHASES - 1, ANY_ROUNDS)):
            if total.weights[phase] > HEAVIEST:
                total.weights[phase], total.sums[phase] = total.weights[phase] / HEAVIEST, total.sums[phase] / HEAVIEST
                for slot in range(len(leaves)):
                    leaves[slot].usual[phase] /= HEAVIEST if members[slot].group == found.group else 1.0
            total.weights[phase] = max(total.weights[phase] * (1 + 1 / memory), 1.0)
            total.sums[phase] += total.weights[phase]
        for entry in range(found.first, found.stop):
            if abs(values[entry]) < 1e28:
                usual = leaves[slots[entry]].usual
                usual[phases[index]] += total.weights[phases[index]] * values[entry]
                usual[PHASES - 1] += total.weights[PHASES - 1] * values[entry]
