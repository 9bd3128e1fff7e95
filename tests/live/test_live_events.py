"""Each kind of anomaly is one event, under its own name."""

import numpy as np
import pytest
from live_series import DAY, WEEK, at, daily, kinds, noise, only_event, replay, stamped, wave

from offbeat import Monitor

FIRST = 3 * WEEK + 100
ADOPTED = "; taken as the new normal"


def test_a_spike_is_one_point_event_on_its_own_row():
    values = daily(4 * WEEK)
    values[FIRST] = 90
    result = replay(stamped(values))
    event = only_event(result)
    assert (event["kind"], event["direction"], event["value"], event["open"]) == ("point", "up", 90, False)
    assert event["start"] == event["end"] == event["raised"] == at(FIRST)
    assert np.flatnonzero(result.points["status"] == "anomalous").tolist() == [FIRST]
    assert result.points["cleaned"][FIRST] == pytest.approx(event["expected"])
    assert np.flatnonzero(result.points["score"].to_numpy() >= result.thresholds["value"]).tolist() == [FIRST]


def test_a_daytime_value_at_night_is_contextual():
    values = daily(4 * WEEK)
    values[3 * WEEK + 216] += 15
    assert only_event(replay(stamped(values)))["kind"] == "contextual"


def test_a_burst_of_odd_shape_is_collective():
    values = daily(4 * WEEK)
    values[FIRST : FIRST + 40] += 3 * np.sign(wave(40, 6.01))
    event = only_event(replay(stamped(values), budget="1/20weeks"))
    assert event["kind"] == "collective"
    assert "unusual shape" in event["reason"]


def test_a_faint_shift_is_one_change_that_stays_open_for_a_day():
    values = daily(5 * WEEK)
    values[FIRST:] += 1.5
    monitor, frame = Monitor(budget="1/20weeks"), stamped(values)
    early = only_event(monitor.update(frame[: FIRST + 200]))
    assert (early["kind"], early["open"]) == ("change", True)
    assert at(FIRST - 10) <= early["start"] <= early["raised"] <= at(FIRST + 30)
    result = monitor.update(frame[FIRST + 200 :])
    late = only_event(result)
    assert (late["id"], late["raised"], late["kind"], late["open"]) == (early["id"], early["raised"], "change", False)
    assert abs((result.points["value"] - result.points["expected"])[DAY:].mean()) < 0.1


@pytest.mark.parametrize(
    ("alter", "reason"),
    [
        (lambda tail: tail + 3 * noise(len(tail), 1), "noise rose"),
        (lambda tail: tail - 30, "level fell"),
        (lambda tail: tail * 1.5, "level rose"),
        (lambda tail: tail + 10 * wave(len(tail)), "seasonal swing rose"),
    ],
)
def test_the_model_follows_a_lasting_change(alter, reason):
    values = daily(5 * WEEK)
    values[3 * WEEK :] = alter(values[3 * WEEK :])
    values[-100] += 60
    result = replay(stamped(values))
    assert kinds(result) == ["change", "point"]
    assert reason in result.events["reason"][0]


def test_an_outage_that_ends_within_a_day_closes_as_collective():
    values = daily(4 * WEEK)
    values[FIRST : FIRST + 100] -= 40
    event = only_event(replay(stamped(values)))
    assert (event["kind"], event["start"], event["end"]) == ("collective", at(FIRST), at(FIRST + 99))


@pytest.mark.parametrize("spike", [40, -60])
def test_another_event_is_raised_while_a_change_is_open(spike):
    values = daily(4 * WEEK)
    values[FIRST:] += 10
    values[FIRST + 150] += spike
    result = replay(stamped(values))
    assert kinds(result) == ["change", "point"]
    assert result.events["start"][1] == at(FIRST + 150)


@pytest.mark.parametrize("first", [DAY + 100, WEEK - 200, FIRST])
def test_an_anomaly_leaves_no_echo_a_day_or_a_week_later(first):
    values = daily(5 * WEEK)
    values[first : first + 30] += 200
    assert only_event(replay(stamped(values)))["start"] == at(first)


def test_the_same_anomaly_a_season_later_is_still_found():
    values = daily(4 * WEEK)
    values[[FIRST, FIRST + DAY]] += 40
    assert kinds(replay(stamped(values))) == ["point", "point"]


def test_a_job_that_runs_every_night_becomes_expected_and_is_missed_when_it_does_not():
    values = 20 + noise(3 * WEEK)
    values[100:-DAY:DAY] += 40
    events = replay(stamped(values)).events.select("start", "direction").rows()
    assert events == [(at(100), "up"), (at(3 * WEEK - DAY + 100), "down")]  # nothing says yet that the first is a job


def test_a_metric_that_freezes_for_six_hours_is_stuck():
    values = daily(4 * WEEK)
    values[FIRST : FIRST + 72] = values[FIRST]
    event = only_event(replay(stamped(values), budget="1/20weeks"))
    assert (event["kind"], event["start"], event["end"]) == ("collective", at(FIRST), at(FIRST + 71))
    assert "stuck" in event["reason"]
    assert "6 hours" in event["reason"]


def test_a_metric_that_drops_to_zero_and_freezes_is_stuck_too():
    values = daily(4 * WEEK)
    values[FIRST : FIRST + 72] = 0
    assert "stuck at 0" in only_event(replay(stamped(values)))["reason"]


def test_stronger_evidence_always_scores_higher():
    scores = [replay(np.append(noise(2000), size)).points["score"][-1] for size in (3, 5, 10, 1e3, 1e6, 1e12)]
    assert (np.diff(scores) > 0).all()


def test_a_steep_trend_is_followed_closely():
    values = 0.05 * np.arange(6000) + noise(6000)
    values[5000] += 15
    result = replay(values)
    assert only_event(result)["start"] == 5000
    assert abs((result.points["value"] - result.points["expected"])[3000:].mean()) < 0.2


def test_a_metric_that_stays_at_zero_is_one_change():
    values = daily(4 * WEEK)
    values[3 * WEEK :] = 0
    assert "stuck there" in only_event(replay(stamped(values)))["reason"]


def test_a_series_that_goes_quiet_is_a_change_of_noise():
    values = noise(3000)
    values[2000:] *= 0.1
    assert "noise fell" in only_event(replay(values, budget=None))["reason"]


@pytest.mark.parametrize("spike", [30, -30])
@pytest.mark.parametrize("reason", ["noise fell", "stuck"])
def test_spikes_are_raised_while_a_quiet_or_stuck_stretch_is_held(reason, spike):
    values, first, rows = daily(3 * WEEK), WEEK + 400, [3000, 4000, 5000]
    values[first:] = values[first] if reason == "stuck" else (values - 0.9 * noise(3 * WEEK))[first:]
    values[rows] += spike
    held, *spikes = replay(stamped(values), on_change="hold", budget=None).events.rows(named=True)
    assert held["open"]
    assert reason in held["reason"]
    assert [(event["kind"], event["start"]) for event in spikes] == [("point", at(row)) for row in rows]


@pytest.mark.parametrize("slope", [0.02, 0.1, -0.05])
def test_a_new_trend_is_one_change_and_is_followed(slope):
    values = daily(5 * WEEK) + slope * np.maximum(np.arange(5 * WEEK) - FIRST, 0)
    values[-100] += 30
    result = replay(stamped(values))
    assert kinds(result) == ["change", "point"]
    reason = result.events["reason"][0]
    assert reason.startswith("trend per day")
    assert reason.endswith(ADOPTED)
    assert float(reason.removesuffix(ADOPTED).split()[-1]) / DAY == pytest.approx(slope, abs=0.003)
    assert abs((result.points["value"] - result.points["expected"])[-WEEK:].mean()) < 0.2


def test_the_end_of_a_trend_is_one_more_change():
    values = daily(6 * WEEK) + 0.05 * np.clip(np.arange(6 * WEEK) - FIRST, 0, WEEK)
    assert replay(stamped(values)).events.select("kind", "direction").rows() == [("change", "up"), ("change", "down")]


@pytest.mark.parametrize("seed", range(20))
def test_a_step_is_not_taken_for_a_trend(seed):
    values = noise(4000, seed) + 5 * (np.arange(4000) >= 3000)
    assert "level rose" in replay(values).events.filter(kind="change")["reason"].item()


@pytest.mark.parametrize(("minutes", "slope"), [(5, 0.1), (5, 2), (1, 0.3), (60, 0.3)])
def test_a_steep_trend_is_no_event_from_the_start_and_a_step_on_it_is_one(minutes, slope):
    values = slope * np.arange(9000) + noise(9000) + 300 * (np.arange(9000) >= 6000)
    event = only_event(replay(stamped(values, minutes)))
    assert (event["start"], event["reason"].split()[0]) == (at(6000, minutes), "level")


def test_a_bend_in_a_trend_is_one_change():
    rows = np.arange(6000)
    event = only_event(replay(0.3 * rows + np.maximum(rows - 4000, 0) + noise(6000)))
    assert event["reason"].startswith("trend per row rose from 0.3 to 1.3")


@pytest.mark.parametrize("seed", range(5))
def test_a_faint_ramp_is_no_train_of_changes(seed):
    values = 0.08 * np.maximum(np.arange(6000) - 3000, 0) + noise(6000, seed)
    assert 1 <= len(replay(values).events) <= 3


def test_a_step_within_a_cell_of_the_season_leaves_no_echo():
    """At one-minute steps a cell holds five rows, so the event's last rows come round to its first cell."""
    values = noise(16_000) + 50 * (np.arange(16_000) >= 10_804)
    assert only_event(replay(stamped(values, 1)))["start"] == at(10_804, 1)


@pytest.mark.parametrize("swing", [30, 100])
@pytest.mark.parametrize("dated", [True, False])
def test_taking_up_a_strong_season_is_no_event(swing, dated):
    values = 500 + swing * wave(5000, 1440 if dated else DAY) + noise(5000)
    assert kinds(replay(stamped(values, 1) if dated else values, budget="1/100000 points")) == []
