"""What must not matter: chunking, restarts, later rows, other series, and the unit."""

import io
import json
import tracemalloc
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from live_series import WEEK, daily, noise, only_event, replay, stamped

from offbeat import Monitor, OffbeatError
from offbeat._core.records import as_bytes, copy_fields, described, record
from offbeat._core.state import State
from offbeat.preprocess.clock import CLOCK

ROWS = 1500
BUDGET = "1/300 points"
quick = settings(max_examples=10, derandomize=True, deadline=None)
seeds = st.integers(0, 2**32)


def troubled(seed):
    """A series with a spike, a shift, a freeze, missing values, absent rows and repeated rows."""
    random, values = np.random.default_rng(seed), daily(ROWS, seed)
    spike, shift, freeze, missing, absent = random.integers(200, ROWS - 60, 5)
    values[spike] += 30
    values[shift:] += 5
    values[freeze : freeze + 40] = values[freeze]
    values[missing : missing + 30] = np.nan
    rows = np.r_[0:absent, absent - 2, absent + 25 : ROWS]
    return stamped(values)[rows]


def in_chunks(frame, cuts, **options):
    monitor, points, events = Monitor(**options), [], {}
    for first, stop in pairwise([0, *sorted(cuts), len(frame)]):
        result = monitor.update(frame[first:stop])
        if stop > first:
            points.append(result.points)
        for event in result.events.iter_rows(named=True):
            is_new = event["id"] not in events
            assert event["raised"] in frame["time"][first:stop] if is_new else events[event["id"]]["open"]
            events[event["id"]] = event
        monitor = Monitor.from_bytes(monitor.to_bytes())
    return pl.concat(points), pl.DataFrame(list(events.values()), schema=result.events.schema)


@pytest.mark.parametrize(
    "options", [{}, {"on_change": "hold", "direction": "up"}, {"method": "rolling-z"}], ids=["default", "held", "named"]
)
@quick
@given(seeds, st.lists(st.integers(0, ROWS - 30), max_size=8))
def test_chunks_and_restarts_change_nothing(options, seed, cuts):
    frame = troubled(seed)
    whole = Monitor(budget=BUDGET, **options).update(frame)
    points, events = in_chunks(frame, cuts, budget=BUDGET, **options)
    assert points.equals(whole.points)
    assert events.sort("id").equals(whole.events.sort("id"))


def test_one_row_at_a_time_changes_nothing():
    values, monitor = np.append(noise(400), 20), Monitor()
    scores = [monitor.update(value).points["score"][0] for value in values]
    np.testing.assert_array_equal(scores, Monitor().update(values).points["score"])


@quick
@given(seeds, st.integers(1, ROWS - 30))
def test_later_rows_never_alter_earlier_scores(seed, cut):
    frame = troubled(seed)
    assert replay(frame[:cut]).points.equals(replay(frame).points[:cut])


@quick
@given(seeds, st.sampled_from([1e-60, 1e-3, 7.0, 1e60]))
def test_events_do_not_depend_on_the_unit(seed, unit):
    frame, columns = troubled(seed), ["id", "kind", "start", "end", "raised", "direction"]
    other = frame.with_columns(pl.col("value") * unit)
    assert replay(other, budget=BUDGET).events[columns].equals(replay(frame, budget=BUDGET).events[columns])


@quick
@given(seeds, st.integers(300, ROWS - 1), st.sampled_from([-1e9, -25, 25, 1e4]))
def test_one_spike_is_one_event(seed, row, size):
    values = noise(ROWS, seed)
    values[row] += size
    assert only_event(replay(values))["start"] == row


@quick
@given(st.lists(st.floats(), min_size=1, max_size=20))
def test_one_bad_series_never_disturbs_another(bad):
    frame = pl.DataFrame({"good": noise(400), "bad": np.resize(bad, 400)})
    together = replay(frame, value=["good", "bad"]).points
    assert together.filter(series="good").equals(replay(frame.select("good")).points)
    assert together.filter(pl.col("status").is_in(["normal", "anomalous"]))["score"].is_finite().all()


def test_a_fleet_can_be_saved_in_parts_and_a_copy_is_independent():
    frame = pl.DataFrame({name: noise(600, seed) for seed, name in enumerate("abc")})
    monitor = Monitor()
    monitor.update(frame[:400])
    joined, copy = Monitor.from_bytes(monitor.to_bytes(["c", "a"]), monitor.to_bytes("b")), monitor.copy()
    expected = monitor.update(frame[400:]).points
    assert joined.update(frame[400:]).points.equals(expected)
    assert copy.update(frame[400:]).points.equals(expected)


def test_state_is_small_and_memory_is_flat(tmp_path):
    frame, monitor, sizes = stamped(daily(52 * WEEK)), Monitor(), []
    monitor.update(frame[:WEEK])
    tracemalloc.start()
    for week in frame[WEEK:].iter_slices(WEEK):
        monitor.update(week)
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[-1] - sizes[10] < 50_000
    monitor.save(tmp_path / "state")
    assert (tmp_path / "state").stat().st_size < 128_000
    assert Monitor.load(tmp_path / "state").latest().equals(monitor.latest())


def saved():
    monitor = Monitor()
    monitor.update(noise(300))
    return monitor.to_bytes()


def flipped(data):
    return data[:30_000] + bytes([data[30_000] ^ 1]) + data[30_001:]


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-100], lambda data: b"a,b\n1,2\n", flipped])
def test_a_damaged_file_gets_one_sentence(damage, tmp_path):
    (tmp_path / "state").write_bytes(damage(saved()))
    with pytest.raises(OffbeatError, match="is damaged"):
        Monitor.load(tmp_path / "state")


def test_a_newer_format_and_a_missing_file_get_one_sentence(tmp_path):
    np.savez(file := io.BytesIO(), facts=np.frombuffer(json.dumps({"format": 99}).encode(), np.uint8))
    with pytest.raises(OffbeatError, match="format 99"):
        Monitor.from_bytes(file.getvalue())
    with pytest.raises(OffbeatError, match="Cannot read"):
        Monitor.load(tmp_path / "nothing")


def test_records_of_another_layout_are_read_by_field_name():
    """As saved by a version with the clock's fields in another order, one fewer and one more."""
    facts, arrays = State.from_bytes(saved(), "")
    other = record(gone=float, **{name: CLOCK[name] for name in reversed(CLOCK.names) if name != "silent"})
    copy_fields(arrays["clocks"].reshape(-1).view(CLOCK), clocks := np.ones(1, other))
    facts["records"]["clocks"] = described(other)
    monitor = Monitor.from_bytes(State(facts, {**arrays, "clocks": as_bytes(clocks)}).to_bytes())
    assert monitor.update(noise(50, 1)).points.equals(Monitor.from_bytes(saved()).update(noise(50, 1)).points)


def test_records_that_do_not_match_their_description_are_refused():
    facts, arrays = State.from_bytes(saved(), "")
    with pytest.raises(OffbeatError, match="is damaged"):
        Monitor.from_bytes(State(facts, {**arrays, "clocks": arrays["clocks"][:, :-8]}).to_bytes())


def test_changing_an_empty_events_table_changes_no_other():
    monitor = Monitor()
    monitor.update(1.0).events.drop_in_place("id")
    assert "id" in monitor.update(2.0).events.columns
