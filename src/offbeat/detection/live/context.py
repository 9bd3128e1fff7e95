"""What a monitor does around the detector for `given`, `peers`, `total` and `limit`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from offbeat._core.arrays import Floats, Ints
from offbeat._core.options import Options
from offbeat._core.records import IGNORED, LATE, MISSING, NORMAL, ROW, WARMING_UP, Record, Records
from offbeat._core.state import State
from offbeat.detection.context import episodes, limits, newcomers
from offbeat.detection.context.drivers import implying
from offbeat.detection.context.register import nested, part_of
from offbeat.detection.context.staging import Inputs, Stage
from offbeat.detection.events import Event
from offbeat.detection.live.fleet import Fleet
from offbeat.detection.live.rules import Rules
from offbeat.detector.state import SEED_ROWS
from offbeat.io import Clock

_EPISODES = (("newcomers", "episode"), ("limited", "forecast"), ("limited", "passed"), ("limited", "passed"))
"""Where each sort is kept."""


def part_types(options: Options) -> dict[str, np.dtype[Any]]:
    """What each series keeps for these options."""
    types = dict(implying.part_types(len(options.given))) if options.given else {}
    if options.peers:
        types["newcomers"] = newcomers.NEWCOMING
    return types if options.limit is None else types | {"limited": limits.LIMITED}


class Context:
    def __init__(self, options: Options, fleet: Fleet) -> None:
        self.stage, self._fleet = Stage(options), fleet
        self._peaks: dict[str, tuple[int, list[float]]] = {}
        """For each open event under `given`, the tick of its peak and the drivers then."""

    def episodes(self, rows: Records, inputs: Inputs, rules: Rules) -> tuple[Records, Floats | None]:
        """The episodes that admitted rows touch, in the order of those rows, and the scores of newcomers."""
        parts, found, scores = self._fleet.parts, [np.empty(0, episodes.EPISODE)], None
        if inputs.peers is not None:
            # A member's silence is told only once it has ended, since it may have retired.
            rows["in_gap"] &= parts["newcomers"]["is_group"][rows["series"]] | (
                rows["gap_over"] & inputs.peers["was_missed"]
            )
            rows["is_ignored"] |= inputs.peers["is_back"]
            rows["status"][inputs.peers["is_too_late"] & (rows["status"] != IGNORED)] = LATE
        if "limited" in parts:
            out = episodes.room(rows)
            found.append(out[: limits.guard(parts["limited"], rules.limits, rules.settings, rows, out)])
        if inputs.peers is not None:
            out, scores = episodes.room(rows), np.empty(len(rows))
            found.append(out[: newcomers.greet(parts["newcomers"], rules.settings, rows, inputs.peers, scores, out)])
        touched = np.concatenate(found, dtype=episodes.EPISODE)
        return touched[touched["row"].argsort(kind="stable")], scores

    def numbered(self, episode: Record, clock: Clock) -> Event:
        """A new episode takes the next number of its series, so the detector must have come as far as its row."""
        slot, (part, field) = int(episode["series"]), _EPISODES[episode["sort"]]
        if not episode["number"]:
            self._fleet.event_counts[slot] += 1
            episode["number"], kept = self._fleet.event_counts[slot], self._fleet.parts[part][field][slot]
            if kept["raised"] == episode["raised"]:
                kept["number"] = episode["number"]
        return episodes.as_event(episode, self._fleet.names[slot], clock.kind == "time")

    def open_episodes(self, slots: Ints, clock: Clock) -> list[Event]:
        parts, names = self._fleet.parts, self._fleet.names
        return [
            episodes.as_event(parts[part][field][slot], names[slot], clock.kind == "time")
            for part, field in dict.fromkeys(_EPISODES)
            if part in parts
            for slot in slots[parts[part][field]["open"][slots]].tolist()
        ]

    def accept(self, slots: Ints, clock: Clock) -> list[Event]:
        """Take a newcomer as it is, if it has an open event."""
        state = self._fleet.parts["newcomers"][slots[0]] if "newcomers" in self._fleet.parts else None
        if state is None or not state["episode"]["open"]:
            return []
        state["episode"]["open"], state["episode"]["fate"], state["rows"] = False, episodes.ADOPTED, SEED_ROWS
        return [episodes.as_event(state["episode"], self._fleet.names[slots[0]], clock.kind == "time")]

    def imply(self, rows: Records, inputs: Inputs, rules: Rules) -> np.ndarray | None:
        """After counters have become rates. Under `given`, returns each row's excuse for `finish`."""
        if inputs.peers is not None:
            rows["implied"], rows["vagueness"] = inputs.peers["implied"], inputs.peers["vagueness"]
            rows["is_implied"] = inputs.peers["is_member"] & ~np.isnan(rows["implied"]) & (rows["elapsed"] == 0)
        elif inputs.cells is not None:
            parts, is_category = self._fleet.parts, self.stage.cells.is_category
            excuses = np.zeros(len(rows), np.int8)
            implying.follow(parts["driven"], parts["samples"], rules.dated, rows, inputs.cells, is_category, excuses)
            return excuses
        return None

    def told(self, event: Event, peak: int, rows: Records | None = None, cells: Floats | None = None) -> Event:
        """An event of the detector with the drivers at its `peak`, which lies among these rows or before them."""
        if "driven" not in self._fleet.parts or event.kind == "gap":
            return event
        slot, known = self._fleet.slots[event.series], self._peaks.pop(event.id, None)
        if known is None or known[0] != peak:
            recent = self._fleet.parts["recent_drivers"][slot]
            drivers = recent["cells"][recent["ticks"] == peak]
            if rows is not None and cells is not None and not len(drivers):
                drivers = cells[(rows["tick"] == peak) & (rows["series"] == slot) & rows["is_implied"]]
            known = peak, (drivers[0] if len(drivers) else np.full(drivers.shape[1], np.nan)).tolist()
        if event.open:
            self._peaks[event.id] = known
        return replace(
            event, reason=self.stage.cells.told(event.reason, event.value, event.expected, np.array(known[1]))
        )

    def finish(self, rows: Records, cells: Floats, excuses: np.ndarray) -> int:
        """Under `given`, after the detector. Returns how many rows had a wide band."""
        implying.note(self._fleet.parts["driven"], self._fleet.parts["recent_drivers"], rows, cells)
        if not excuses.any():
            return 0
        implying.excused(rows, rows["value"], excuses)
        rows["status"][excuses > 0] = np.where(np.isnan(rows["score"][excuses > 0]), WARMING_UP, NORMAL)
        self.keep_latest(rows[excuses > 0])
        return int(np.count_nonzero((excuses == implying.IS_VAGUE) & (rows["status"] == NORMAL)))

    def keep_latest(self, rows: Records) -> None:
        """The detector keeps each series' newest row as it saw it, so give it those that were changed since."""
        latest = self._fleet.parts["latest"]
        newest = rows[latest["tick"][rows["series"]] == rows["tick"]]
        latest[newest["series"]] = newest

    def farewells(self) -> Records:
        """Rows that end the events of members who have retired."""
        parts, count = self._fleet.parts, len(self._fleet.names)
        is_open = parts["trackers"]["main"]["open"][:count, 0].copy()
        for part, field in _EPISODES:
            is_open |= parts[part][field]["open"][:count] if part in parts else False
        slots = [slot for slot in np.flatnonzero(is_open).tolist() if self.stage.has_retired(self._fleet.names[slot])]
        rows = np.zeros(len(slots), ROW)
        rows["series"], rows["tick"], rows["step"] = (
            slots,
            parts["clocks"]["latest"][slots],
            parts["clocks"]["step"][slots],
        )
        rows["status"], rows["stray"], rows["is_ignored"] = MISSING, True, True
        return rows

    def drop(self, events: Sequence[Event]) -> None:
        """Free what was kept for events that are over."""
        for event in events:
            self._peaks.pop(event.id, None)
            if self.stage.totals:
                self.stage.totals.drop(event)

    def state(self) -> State:
        return nested("context", self.stage.state().joined(State({"peaks": dict(self._peaks)}, {})))

    def restore(self, state: State) -> None:
        own = part_of(state, "context")
        self.stage.restore(own)
        self._peaks = {identity: (peak, cells) for identity, (peak, cells) in own.facts["peaks"].items()}
