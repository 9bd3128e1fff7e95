"""From a monitor that release 0.1.0 saved, in format 1, to one of today.

Options, clocks, numbers and open events carry over. The detector is another one, so its model is taught afresh.
"""

from typing import Any

import numpy as np

from offbeat._core.errors import OffbeatError
from offbeat._core.options import Options
from offbeat._core.records import Records, copy_fields, described
from offbeat._core.state import State
from offbeat.detection.live.delegates import saved_series
from offbeat.detection.live.fleet import Fleet
from offbeat.detection.live.migration import layouts
from offbeat.detection.live.migration.identity import impose
from offbeat.detection.live.migration.joint import migrate_system
from offbeat.detection.live.migration.single import migrate_series
from offbeat.detection.live.rules import Rules
from offbeat.io import Layout


def migrated(state: State) -> State:
    """The same monitor, as `Core.state` gives it today."""
    facts, names, fleet = state.facts, state.facts["names"], Fleet()
    fits = all(state.arrays[key].shape == (len(names), dtype.itemsize) for key, dtype in layouts.PARTS.items())
    if not fits or facts["records"] != layouts.FINGERPRINT:
        raise OffbeatError("The saved monitor does not fit this version of offbeat.")
    if names:
        _fill(fleet, state)
    fleet.retired = facts["retired"]
    new = fleet.state()
    if not facts["method"]:
        return State({key: value for key, value in facts.items() if key != "delegates"} | new.facts, new.arrays)
    # A chosen method has not changed, and goes on exactly.
    return state.joined(new).joined(State({"first_row": described(layouts.ROW)}, {}))


def _fill(fleet: Fleet, state: State) -> None:
    facts = state.facts
    old = {key: state.arrays[key].reshape(-1).view(dtype) for key, dtype in layouts.PARTS.items()}
    options, layout = Options.of(**facts["options"]), Layout.from_json(facts["layout"])
    rules = Rules(options, layout.clock, facts["now"])
    fleet.enrol(facts["names"], layout.values, joint=options.joint)
    copy_fields(old["clocks"], fleet.parts["clocks"])
    clocks, pauses = fleet.parts["clocks"], old["clocks"]["pause_starts"].shape[1]
    for field in ("pause_starts", "pause_lengths"):
        clocks[field][:, :pauses] = old["clocks"][field]
    clocks["pauses"] = np.minimum(old["clocks"]["pauses"], pauses)
    copy_fields(old["latest"], fleet.parts["latest"])
    if options.joint:
        for name, _, events, arrays in saved_series(state):
            migrate_system(fleet, rules, fleet.slots[name], arrays, list(events.values()))
            impose(fleet, rules, fleet.slots[name], list(events.values()))
    elif not facts["method"]:
        _carry_counters(old, fleet.parts["counters"][:, 0])
        for slot in range(len(fleet.names)):
            migrate_series(fleet, rules, slot, old["models"][slot], old["trackers"][slot])
    # The lessons have left their own newest rows and numbers.
    copy_fields(old["latest"], fleet.parts["latest"])
    fleet.event_counts[:] = old["trackers"]["events"]
    _carry_gaps(old["trackers"]["gap"], fleet.parts["trackers"]["gap"][:, 0])


def _carry_counters(old: dict[str, Any], counters: Records) -> None:
    copy_fields(old["counters"], counters)
    for field in ("rise", "usual_rise"):
        counters[field] /= 1 + old["clocks"]["sparseness"]
    counters["rise"] = np.maximum(counters["rise"], 0)


def _carry_gaps(old: Records, gaps: Records) -> None:
    for field in ("number", "open", "gap", "raised", "end", "step"):
        gaps[field] = old[field]
    gaps["start"] = old["body"]["start"]
