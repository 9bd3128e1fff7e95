"""A series on its own: today's model learns from a past that is made up from the old one."""

import numpy as np

from offbeat._core.arrays import Floats, Ints
from offbeat._core.durations import DAY
from offbeat._core.records import FOREVER, Record, as_bytes
from offbeat.detection.live.fleet import Fleet
from offbeat.detection.live.migration.imitation import event_values, forecast, in_users_unit, usual_values
from offbeat.detection.live.migration.layouts import SEED_ROWS
from offbeat.detection.live.migration.teaching import ANYTHING, learning, rows_of, teach
from offbeat.detection.live.rules import Rules
from offbeat.detector.events.tracking import SHORT_ROWS
from offbeat.detector.scores.signals import FAST, NOISE, REPEATS

CYCLES, SHORT_CYCLES = 3, 7  # of the longest season in use; the second as far as they fit in `CHEAP_ROWS`
CHEAP_ROWS = 4_000
IN_USE = 0.4  # the trust that shows it; a season that adds nothing had 0.3
FEWEST_GENERATED, MOST_ROWS = 1_200, 131_072  # three weeks of 15 seconds fit
SHORTEST_PAST = 5 * DAY  # a younger model takes a change for the new normal in less than a day
FINAL_ROWS = 4_000  # at least, where the reference is over: changes are then held, so the model must start settled
EVENT_ROWS = 600


def migrate_series(fleet: Fleet, rules: Rules, slot: int, model: Record, tracker: Record) -> None:
    """Teach the series in this slot, whose clock is set, and open its events again."""
    baseline, clock = model["baseline"], fleet.parts["clocks"][slot]
    step, offset = max(int(clock["step"]), 1), int(fleet.parts["latest"]["offset"][slot])

    def feed(ticks: Ints, values: Floats, *, raises: int = 0) -> None:
        rows = rows_of(slot, ticks, values, step)
        rows["offset"] = offset
        rows["threshold"][:raises] = ANYTHING
        teach(fleet, learning(rules.settings, holds=True), rows)

    if (count := int(baseline["rows"])) <= SEED_ROWS:
        if count:  # Their order is lost, and in order of size they would pass for a trend.
            spacing = clock["step"] or (clock["spacings"][0] if clock["spacings_seen"] else 1)
            feed(_up_to(clock["heard"], count, spacing), np.random.default_rng(0).permutation(baseline["seed"][:count]))
        return

    events = [event for event in (tracker["main"], tracker["side"]) if event["open"]]
    limits = (EVENT_ROWS, SHORT_ROWS)
    lengths = [min(max(int(event["body"]["rows"]), 1), most) for event, most in zip(events, limits, strict=False)]
    last = max(int(event["end"]) for event in events) if events else int(baseline["tick"])
    # The made-up rows are no more than the real ones, and reach no further back.
    real = max(count - sum(lengths), SEED_ROWS)
    span = min(_span(baseline, rules, step), max(int(baseline["steps"]) + SEED_ROWS - sum(lengths), real))
    ticks = _up_to(last - sum(lengths) * step, span, step)
    usual = forecast(baseline, ticks, step)
    kept = np.flatnonzero(usual.seen | (usual.seen.sum() < SEED_ROWS))[-real:]
    feed(ticks[kept], usual_values(model, usual, ends_now=not events)[kept])
    # No event may be dated back into rows that never were.
    as_bytes(fleet.parts["trackers"])[slot] = 0

    if events:
        ticks = _up_to(last, sum(lengths), step)
        values = np.full(len(ticks), events[-1]["value"])
        if events[0]["stuck"] or events[0]["frozen"]:
            values[: lengths[0]] = _last_value(fleet, slot, baseline)
        elif tracker["main"]["open"]:
            values[: lengths[0]] = event_values(model, int(tracker["followed"]), ticks[: lengths[0]], step)
        feed(ticks[:1], values[:1], raises=1)
        new = fleet.parts["trackers"][slot, 0]
        new["main"]["source"] = _source(events[0])
        feed(ticks[1 : lengths[0]], values[1 : lengths[0]])
        # The rows of a faint event may have looked like its end.
        new["main"]["open"] = new["main"]["active"] = True
        new["course"]["doubt"] = new["course"]["pending"] = 0
        if len(events) > 1:
            feed(ticks[lengths[0] :], values[lengths[0] :], raises=lengths[1])
        for old, field in zip(events, ("main", "side"), strict=False):
            _carry(old, new[field])
        new["free"] = 0


def _span(baseline: Record, rules: Rules, step: int) -> int:
    """The steps of past that today's model needs."""
    settings, seasons = rules.settings[0], baseline["seasons"]
    longest = max(seasons["period_rows"][seasons["trust"] > IN_USE], default=0.0)
    needs = (
        CYCLES * longest,
        min(SHORT_CYCLES * longest, CHEAP_ROWS),
        FEWEST_GENERATED,
        rules.dated * SHORTEST_PAST / step,
    )
    span = min(max(needs), MOST_ROWS)
    if baseline["unit"] == 0:  # A first departure is only as surprising as the stillness before it was long.
        span = max(span, CHEAP_ROWS)
    if settings["reference_rows"] != FOREVER:  # The detector finds the reference's end by counting the rows.
        sparseness = max((baseline["steps"] + SEED_ROWS) / baseline["rows"], 1.0)
        span = max(span, FINAL_ROWS, sparseness * (settings["reference_rows"] + EVENT_ROWS))
    elif settings["reference_tick"] != FOREVER:
        span = max(span, FINAL_ROWS)
    return int(span)


def _up_to(last: int, count: int, step: int) -> Ints:
    return last - step * np.arange(count - 1, -1, -1, dtype=np.int64)


def _last_value(fleet: Fleet, slot: int, baseline: Record) -> float:
    """To the last digit where possible, so that the next row can be seen to repeat it."""
    counter, latest = fleet.parts["counters"][slot, 0], fleet.parts["latest"][slot]
    rough = float(in_users_unit(baseline, baseline["previous"]))
    exact = float(counter["rise"] if counter["active"] else latest["value"])
    return exact if abs(exact - rough) <= 1e-9 * (abs(baseline["origin"]) + abs(rough)) else rough


def _source(old: Record) -> int:
    """The signal to follow an event by. The old detector knew no departures but these."""
    is_quiet = old["body"]["square"] < old["body"]["rows"] / 2
    return REPEATS if old["stuck"] else NOISE if is_quiet else FAST


def _carry(old: Record, new: Record) -> None:
    """Put what the real rows showed in place of what the made-up ones did."""
    body, unit = old["body"], new["unit"]
    rows = max(int(body["rows"]), 1)
    for field in ("number", "raised", "end", "lasting"):
        new[field] = old[field]
    new["repeats"] = rows if old["stuck"] or old["frozen"] else new["repeats"] * rows // max(new["rows"], 1)
    new["start"], new["rows"], new["score"] = body["start"], rows, max(old["score"], 0.0)
    new["mean_value"], new["mean_expected"] = body["value"] / rows / unit, body["expected"] / rows / unit
    new["mean_error"] = max(new["mean_error"], abs(new["mean_value"] - new["mean_expected"]))
    if old["number"]:  # An unwanted event kept no peak.
        new["given"] = old["value"]
        new["value"], new["expected"] = old["value"] / unit, old["expected"] / unit
        new["usual_value"] = old["usual_value"]
        if body["sigma"] > 0:
            new["height"] = abs(old["value"] - old["expected"]) * rows / body["sigma"]
