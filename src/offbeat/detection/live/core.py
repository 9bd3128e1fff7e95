"""A monitor without its tables and files: readings and ticks go in, and `Event`s come out. The service runs on this."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from offbeat._core.errors import OffbeatError
from offbeat._core.options import Options
from offbeat._core.records import NEVER, Record, Records
from offbeat._core.state import State
from offbeat.detection.context import staging
from offbeat.detection.context.limits import LIMITED
from offbeat.detection.events import Event
from offbeat.detection.live.context import Context, part_types
from offbeat.detection.live.delegates import Delegates
from offbeat.detection.live.fleet import Fleet
from offbeat.detection.live.notes import Assumptions
from offbeat.detection.live.rules import Ignored, Rules, check
from offbeat.detection.live.update import Update
from offbeat.detection.live.wording import as_events, in_raising_order
from offbeat.detection.result.labels import Labels
from offbeat.detector.loop import accept_event
from offbeat.io import Clock, Layout, Readings
from offbeat.verdict import Method

ALWAYS_ADJUSTABLE = ("holidays", "ignore", "min_duration", "since", "limit", "horizon")
ADJUSTABLE = ("budget", "budget_for", "direction", "min_change", "on_change", *ALWAYS_ADJUSTABLE)
"""The options that can change without making what the default method has learned wrong."""


class Core:
    """`Monitor` describes each operation. `layout` and `rules` are None until there has been a row."""

    def __init__(self, options: Options, method: Method | str | None = None) -> None:
        check(options)
        staging.check(options, method)
        self.options, self.method, self.fleet = options, method, Fleet(part_types(options))
        self.context = Context(options, self.fleet)
        self.layout: Layout | None = None
        self.rules: Rules | None = None
        self._delegates, self._assumptions = self._delegated(), Assumptions()

    @property
    def clock(self) -> Clock:
        return self.rules.clock if self.rules else Clock()

    @property
    def labels(self) -> Labels:
        return Labels.of_layout(self.layout or Layout(), joint=self.options.joint)

    def update(
        self, readings: Readings, now: int | None = None, ignored: Ignored | None = None, *, whole: bool = False
    ) -> Update:
        """If the readings are `whole`, no more rows will come for their times."""
        if readings.names:
            self.rules, self.layout = self._rules_for(readings.clock), readings.layout
        if self.rules is None:
            return Update(self.fleet, Rules(Options(), readings.clock), readings, self.context)
        if now is not None:
            self.rules.now = max(now, self.rules.now)
        self.rules.also_ignored = ignored
        if staging.is_wanted(self.options):
            readings = replace(readings, layout=self.layout or readings.layout)
            readings = self.context.stage.prepare(readings, now=NEVER if now is None else now, whole=whole)
        update = Update(self.fleet, self.rules, readings, self.context, self._delegates)
        update.run(now)
        rows, by_default = len(readings.codes), not self._delegates
        update.notes += self._assumptions.news(self.fleet, self.rules, update.slots, rows, by_default=by_default)
        return update

    def open_events(self, names: Sequence[str]) -> list[Event]:
        slots, shown = self.fleet.find(names), []
        events = self._delegates.open_events(names) if self._delegates else []
        for field in ("main", "side", "gap"):
            records = self.fleet.parts["trackers"][field]
            places, channels = np.nonzero(records["open"][slots])
            shown.append(records[slots[places], channels])
        events += self._told(np.concatenate(shown, dtype=records.dtype))
        events = self.rules.reported(events, self.fleet.step_of) if self.rules else events
        return in_raising_order(events + self.context.open_episodes(slots, self.clock))

    def accept(self, name: str) -> list[Event]:
        slots = self.fleet.find([name])
        if self._delegates and (events := self._delegates.open_events([name])):
            self._delegates.accept(name)
            return events
        models, trackers = (self.fleet.parts[part][slots[0]] for part in ("models", "trackers"))
        channels = np.flatnonzero(trackers["main"]["open"] & (trackers["main"]["number"] > 0))
        if greeted := self.context.accept(slots, self.clock):
            return greeted
        if not len(channels):
            raise OffbeatError(f"The series {name!r} has no open change to accept.")
        sides = np.flatnonzero(trackers["side"]["open"])
        trackers["side"]["open"] = False
        for channel in channels.tolist():
            accept_event(models, trackers, channel)
        closed = np.concatenate([trackers["main"][channels], trackers["side"][sides]], dtype=trackers["main"].dtype)
        self.context.drop(events := self._told(closed))
        return events

    def reset(self, names: Sequence[str]) -> list[Event]:
        closed = self._close(names)
        for name in names:
            self.fleet.clear(name)
        return closed

    def forget(self, names: Sequence[str]) -> list[Event]:
        closed = self._close(names)
        for name in names:
            self.fleet.remove(name)
        self.context.stage.forget(names)
        return closed

    def configure(self, changes: Mapping[str, Any]) -> None:
        options = Options.of(**{**self.options.to_json(), **changes})
        check(options)
        staging.check(options, self.method)
        adjustable = ALWAYS_ADJUSTABLE if self._delegates else ADJUSTABLE
        for name in changes:
            if name not in adjustable and getattr(options, name) != getattr(self.options, name):
                raise OffbeatError(f"{name} cannot change in this running monitor; {', '.join(adjustable)} can.")
        if self.rules:
            self.rules = Rules(options, self.clock, self.rules.now)
            clocks = self.fleet.parts["clocks"]
            clocks["heard_excused"] = self.rules.excused(clocks["heard"])
            clocks["ahead_excused"] = self.rules.excused(clocks["ahead"])
        self.fleet.extend(part_types(options))
        self.options = options

    def state(self, names: Sequence[str] | None = None) -> State:
        """Of all the series without a copy, or a copy of some."""
        state = self.fleet.state(names)
        state.facts.update(
            options=self.options.to_json(),
            layout=self.layout.to_json() if self.layout else None,
            now=self.rules.now if self.rules else None,
            # A method's name, or else whether there is a method that cannot be saved.
            method=self.method if isinstance(self.method, str) else self.method is not None,
        )
        state = state.joined(self.context.state()) if staging.is_wanted(self.options) else state
        return state.joined(self._delegates.state(state.facts["names"])) if self._delegates else state

    @classmethod
    def restored(cls, states: Sequence[State], method: Method | str | None = None) -> Self:
        """With the series of all the states. Where they differ, the last counts."""
        facts = states[-1].facts
        try:
            if facts["method"] is not True:
                method = facts["method"] or None
            elif method is None:
                raise OffbeatError("This monitor was saved with a method of its own: pass that again as method.")
            core = cls(Options.of(**facts["options"]), method)
            if facts["layout"] is not None:
                core.layout = Layout.from_json(facts["layout"])
                core.rules = Rules(core.options, core.layout.clock, facts["now"])
            if isinstance(facts["records"], dict) and "limited" in facts["records"]:
                core.fleet.extend({"limited": LIMITED})  # The events of a limit that was lifted have yet to close.
            if "context" in facts:
                core.context.restore(states[-1])
            for state in map(_current, states):
                core.fleet.restore(state)
                if core._delegates:
                    core._delegates.restore(state)
        except (KeyError, TypeError, ValueError) as error:
            if isinstance(error, OffbeatError):
                raise
            raise OffbeatError("The saved state is damaged, or is not that of a monitor.") from None
        return core

    def _rules_for(self, clock: Clock) -> Rules:
        if self.rules is None:
            return Rules(self.options, clock)
        if clock.kind != self.rules.clock.kind:
            raise OffbeatError("These rows have another kind of time than those before them.")
        self.rules.clock = clock
        return self.rules

    def _told(self, records: Records) -> list[Event]:
        events, totals = as_events(records, self.fleet, self.clock, self.context.told), self.context.stage.totals
        return list(map(totals.worded, events)) if totals else events

    def _close(self, names: Sequence[str]) -> list[Event]:
        events = [replace(event, open=False) for event in self.open_events(names)]
        self.context.drop(events)
        if self._delegates:
            self._delegates.drop(names)
        return events

    def _delegated(self) -> Delegates | None:
        """What judges the series in place of the default kernels, if anything. Each is imported only when wanted."""
        if self.method is not None:
            from offbeat.detection.live.recipe import StreamedMethod
            from offbeat.recipes.catalogue import live

            start = live(self.method)
            if self.options.joint:
                raise OffbeatError("Live, joint works only with the default method.")
            return Delegates(self.fleet, lambda row: StreamedMethod(start, self.options, self._settings(), row))
        return None

    def _settings(self) -> Record:
        assert self.rules is not None
        return self.rules.settings[0]


def _current(state: State) -> State:
    """Format 1 has a fingerprint where later ones describe their records."""
    if not isinstance(state.facts["records"], int):
        return state
    from offbeat.detection.live.migration import migrated

    return migrated(state)
