"""Carrying out feedback, from a command or from the console. Each action returns what it did, in sentences."""

import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from offbeat._core import durations
from offbeat._core.errors import OffbeatError
from offbeat._core.options import Options
from offbeat._core.reasons import counted, listed
from offbeat.preprocess.settings import ignored_ranges
from offbeat.report.listing import time_labels
from offbeat.watch.engine import Engine
from offbeat.watch.feedback.ledger import Feedback, Suppression, closings
from offbeat.watch.group import Group, find_series
from offbeat.watch.selectors import Exemption
from offbeat.watch.storage.log import Change, Entry

BRIEF_KINDS = ("point", "contextual")
LONGEST_IGNORED = 100 * durations.YEAR


def carry_out(
    engine: Engine, action: str, target: str, query: str | None = None, selector: str = "", incident: bool = False
) -> str:
    """With `incident`, the target stands for every event of its incident."""
    with engine.lock:
        match action:
            case "dismiss":
                return _dismiss(engine, _entries(engine, target, incident))
            case "accept":
                return _accept(engine, target, incident)
            case "ignore":
                return _ignore(engine, target, query, selector.strip())
            case "undo":
                return _undo(engine, target)
        group, series = _series(engine, target)
        done = "{} is forgotten." if action == "forget" else "{} learns again from nothing."
        return done.format(series) + _closed(engine.do(group, action, [series]))


def can_accept(entry: Entry) -> bool:
    return entry.event.open and entry.event.kind not in ("gap", "forecast", *BRIEF_KINDS)


def _series(engine: Engine, target: str) -> tuple[Group, str]:
    named = [entry.event.series for entry in engine.log.open.values() if entry.event.id == target]
    return find_series(list(engine.groups.values()), named[0] if named else target)


def _entries(engine: Engine, target: str, incident: bool) -> list[Entry]:
    """The event with this id, or else the open ones of the series that it names."""
    entries = [entry for entry in engine.log.open.values() if entry.event.id == target]
    series, _, number = target.rpartition("#")
    if not entries and number.isdecimal():
        entries = [
            entry for entry in engine.log.current(engine.store.events(series=series)) if entry.event.id == target
        ]
        if not entries and not any(target in name for group in engine.groups.values() for name in group.homes):
            raise OffbeatError(f"There is no event {target!r}: `offbeat events --format csv` lists their ids.")
    if not entries:
        _, series = _series(engine, target)
        if not (entries := [entry for entry in engine.log.open.values() if entry.event.series == series]):
            raise OffbeatError(f"{series} has no open event: give the id of an earlier one, such as '{series}#1'.")
    if incident and entries[0].incident:
        return engine.log.current(engine.store.incident(entries[0].incident))
    return entries


def _closed(changes: Sequence[Change]) -> str:
    events = [change.entry.event for change in changes if not change.entry.event.open]
    return "".join(f" Closed {event.id}: {event.reason}." for event in events)


def _dismiss(engine: Engine, entries: list[Entry]) -> str:
    known = {key: each for each in engine.ledger.items.values() if each.action == "dismiss" for key in each.events}
    if all(entry.event.id in known for entry in entries):
        return f"{entries[0].event.id} was dismissed already, as feedback {known[entries[0].event.id].number}."
    entries = [entry for entry in entries if entry.event.id not in known]
    ids, names = [entry.event.id for entry in entries], [entry.event.series for entry in entries]
    suppressions = [Suppression.like(entry.event, entry.monitor_id, engine.step_of(entry)) for entry in entries]
    engine.close([entry for entry in entries if entry.event.open], "dismiss")
    undo = engine.ledger.add(Feedback("dismiss", ids, names, suppressions))
    whose = "Its like on that series" if len(ids) == 1 else "Their like on those series"
    return f"Dismissed {listed(ids)}. {whose} will not be raised again. {undo}"


def _accept(engine: Engine, target: str, incident: bool) -> str:
    if incident:
        going = [entry for entry in _entries(engine, target, incident) if entry.event.open]
    else:
        _, target = _series(engine, target)
        going = [entry for entry in engine.log.open.values() if entry.event.series == target]
    if not (entries := list(filter(can_accept, going))):
        if brief := [entry.event.id for entry in going if entry.event.kind in BRIEF_KINDS]:
            raise OffbeatError(f"{brief[0]} is too brief so far to be a new normal: wait a few rows, or dismiss it.")
        raise OffbeatError(
            f"{'The incident of' if incident else 'The series'} {target!r} has no open change to accept."
        )
    before, changes, refusal = {}, [], None
    for name, source in {entry.event.series: entry.source for entry in entries}.items():
        group = engine.groups[source]
        learned = group.shard_of(name).learned(name)
        try:
            changes += engine.do(group, "accept", name, closed_by="accept")
            before[name] = learned
        except OffbeatError as error:
            refusal = error
    if refusal and not before:
        raise refusal
    feedback = Feedback("accept", [change.entry.event.id for change in changes], list(before))
    undo = engine.ledger.add(feedback)
    for name, learned in before.items():
        engine.store.put("learned", f"{feedback.number} {name}", learned)
    if len(before) == 1:
        return f"{feedback.series[0]} has a new normal.{_closed(changes)} {undo}"
    return f"{counted(len(before), 'series')} have a new normal.{closings(feedback.events)} {undo}"


def _ignore(engine: Engine, text: str, query: str | None, selector: str) -> str:
    if query is not None and query not in engine.groups:
        raise OffbeatError(f"There is no query {query!r}; the queries are {', '.join(engine.groups)}.")
    groups = [group for name, group in engine.groups.items() if query in (None, name)]
    if not all(group.layout.values for group in groups):
        raise OffbeatError("No row has been read yet, so the range cannot be placed: give it as the option ignore.")
    feedback = Feedback("ignore", times=_times(text, groups[0]), selector=selector)
    covered, count = [], 0
    for group in groups:
        exemption, names = Exemption(group.exemption(feedback), group.layout.clock), list(group.homes)
        chosen = {name for name, is_in in zip(names, exemption.selects(names, group.labels), strict=True) if is_in}
        if chosen or not selector:
            feedback.queries.append(group.source.name)
            count += len(chosen)
            covered += _covered(engine, group, feedback, chosen)
    if not feedback.queries:
        raise OffbeatError(f"No series matches {selector!r}.")
    asked = feedback.action, feedback.times, feedback.selector, feedback.queries
    for each in engine.ledger.items.values():
        if (each.action, each.times, each.selector, each.queries) == asked:
            return f"That is being ignored already, as feedback {each.number}."
    for entry, last in covered:
        feedback.events.append(entry.event.id)
        feedback.series.append(entry.event.series)
        feedback.suppressions.append(Suppression(entry.monitor_id, entry.event.raised, last))
    engine.close([entry for entry, _ in covered], "ignore")
    undo = engine.ledger.add(feedback)
    engine.follow_ledger()
    zones = {group.layout.clock.zone for group in groups}
    zone = f" (times without an offset are in {zones.pop()})" if len(zones) == 1 and None not in zones else ""
    first, last = feedback.times
    return f"Ignoring {first} to {last}{zone} for {counted(count, 'series')}.{closings(feedback.events)} {undo}"


def _times(text: str, group: Group) -> list[str | int | float]:
    """A range as it is given, or a duration that begins at the newest row."""
    if group.layout.clock.kind != "time" or not durations.is_duration(text):
        ((first, last),) = Options.of(ignore=[text]).ignore or ()
        return [first, last]
    if durations.parse(text) > LONGEST_IGNORED:
        raise OffbeatError(f"A length to ignore is at most {durations.describe(LONGEST_IGNORED)}.")
    now = round(time.time()) * durations.SECOND if group.source.expr else group.newest
    ticks = [min(group.newest or now, now), now + durations.parse(text)]
    clock = replace(group.layout.clock, shown="us")
    if clock.zone:
        return [moment.isoformat(" ") for moment in clock.times(ticks)]
    return list(time_labels(clock.times([*ticks, ticks[0] + durations.MINUTE]))[:2])


def _covered(engine: Engine, group: Group, feedback: Feedback, chosen: set[str]) -> list[tuple[Entry, int]]:
    """The open events of these series that are going on within the range, each with the range's last tick."""
    ranges = np.array(ignored_ranges(Options.of(ignore=[feedback.times]), group.layout.clock)).reshape(-1, 2)
    # A query is read some way behind the clock.
    now = round(time.time() * durations.SECOND) if group.source.expr else group.newest
    last = int(ranges[ranges[:, 0] <= now, 1].max(initial=np.iinfo(np.int64).min))
    entries = engine.log.open.values()
    return [(entry, last) for entry in entries if entry.event.series in chosen and entry.event.end <= last]


def _undo(engine: Engine, target: str) -> str:
    number = int(target) if target.isdecimal() and len(target) < 19 else None
    if number is None or (feedback := engine.ledger.items.get(number)) is None:
        raise OffbeatError(f"There is no feedback {target!r} in force: `offbeat feedback` lists what is.")
    homes = {name: group for group in engine.groups.values() for name in feedback.series if name in group.homes}
    before = {name: engine.store.record("learned", f"{number} {name}") for name in homes if feedback.action == "accept"}
    engine.ledger.remove(feedback)
    engine.follow_ledger()
    changes = []
    for name, group in homes.items():
        changes += engine.do(group, "restore", before[name], of=name) if before else engine.reopen(group, name)
    raised = [change.entry.event.id for change in changes if change.is_first and change.entry.event.open]
    again = f" Raised {listed(raised)}, which it had closed or kept back." if raised else ""
    return f"Undid feedback {number}: {feedback.action} {feedback.subject}.{again}"
