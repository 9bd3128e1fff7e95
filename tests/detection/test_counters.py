import numpy as np
import polars as pl
import pytest
from detection_inputs import Plain, noise, said, spans, table, times

from offbeat import Monitor, detect
from offbeat._core.records import ROW, SETTINGS
from offbeat.preprocess.clock import CLOCK, admit
from offbeat.preprocess.counter import COUNTER, as_rates
from offbeat.verdict import Verdict

ROWS = np.arange(2000)
LARGEST = np.finfo(float).max
both_modes = pytest.mark.parametrize("online", [False, True])


def judged(frame, online, **options):
    return Monitor(**options).update(frame) if online else detect(frame, **options)


def named(frame, name="requests_total"):
    return frame.rename({"value": name})


def live_rows(totals):
    """The rows as the live method gets them."""
    rows = np.zeros(len(totals), ROW)
    rows["tick"], rows["value"] = np.arange(len(totals)), totals
    admit(np.zeros(1, CLOCK), settings := np.zeros(1, SETTINGS), rows)
    as_rates(np.zeros((1, 1), COUNTER), settings, rows[:, None])
    return rows


def starting_at(result, row):
    return result.events.filter(pl.col("start") == times(2000)[row].item())


def counter(rises=None, resets=(700, 1500)):
    totals = np.cumsum(noise(2000) if rises is None else rises)
    for row in resets:
        totals[row:] -= totals[row] - 30
    return totals


@pytest.mark.parametrize("resets", [(), (700, 1500), tuple(range(24, 2000, 24))])
def test_a_counter_is_judged_by_its_rate_and_shown_as_it_came(resets):
    rises = noise(2000)
    rises[1000] = 300
    totals = counter(rises, resets)
    result = detect(table(totals), budget="0.002/series")
    assert said(result, "This is a counter")
    assert said(result, f"it had {len(resets) or 'no'} reset")
    assert spans(result) == [("point", times(2000)[1000].item(), times(2000)[1000].item())]
    event, points = result.events.row(0, named=True), result.points
    assert event["reason"].startswith("rate per 5 minutes: ")
    assert (event["value"], event["expected"]) == (totals[1000], pytest.approx(totals[999] + 100, abs=1))
    assert np.array_equal(points["value"], totals)
    assert (points["value"] - points["expected"]).abs().top_k(2)[1] < 5
    assert points["score"].is_nan().arg_true().to_list() == [0, *resets]
    assert (points["status"] == "ignored").arg_true().to_list() == [0, *resets]


@pytest.mark.parametrize("lasting", [False, True])
@pytest.mark.parametrize("sparse", [False, True])
def test_any_other_fall_is_a_negative_rate(lasting, sparse):
    totals = 1000 + np.cumsum(np.random.default_rng(0).poisson(0.3, 2000)) * 1.0 if sparse else counter()
    totals[1200 : 1500 if lasting and not sparse else None if lasting else 1201] -= 3 if sparse else 5000
    method = Plain()
    reasons = detect(totals, method=method).events["reason"]
    assert np.flatnonzero(method.task.values < 0).tolist() == [1200]
    assert sparse or reasons[0].startswith("counter fell from")


def test_a_counter_resumes_after_a_gap_without_an_event():
    frame = table(counter())
    assert detect(frame[:900].vstack(frame[1000:]), method=Plain()).events["kind"].to_list() == ["gap"]


def test_a_late_sample_is_no_surge():
    seconds = np.arange(2000) * 300 + np.random.default_rng(0).uniform(-60, 60, 2000)
    frame = table(
        counter(np.diff(seconds, prepend=-300)), np.datetime64("2024-01-01", "us") + (seconds * 1e6).astype(int)
    )
    assert detect(frame, method=Plain()).events.is_empty()


@both_modes
@pytest.mark.parametrize(
    "values",
    [
        1e6 * 1.001**ROWS,
        ROWS * 10 + noise(2000),
        np.round(1e4 * 1.005**ROWS),
        np.round(1e4 * 1.0001**ROWS),
        np.floor(ROWS * 0.3),
        np.floor(ROWS * 0.05),
        ROWS // 500 * 1.0,
        ROWS // 30 % 2 * 1.0,
        ROWS * 1.0,
    ],
    ids=[
        "population",
        "noisy trend",
        "rounded growth",
        "slow growth",
        "rounded trend",
        "slow trend",
        "steps",
        "square wave",
        "line",
    ],
)
def test_other_rising_series_are_no_counters(values, online):
    assert not said(judged(table(values), online), "counter")


@both_modes
def test_totals_by_the_day_need_resets_or_a_name(online):
    frame = table(counter(resets=()), times(2000, minutes=1440))
    assert not said(judged(frame, online), "counter")
    assert said(judged(named(frame), online), "counter")


@both_modes
def test_a_disk_that_fills_and_is_often_cleaned_raises_no_storm(online):
    rng = np.random.default_rng(0)
    rises = rng.gamma(4, 5, 12_000)
    cleaned = rng.random(12_000) < 0.01
    rises[cleaned] = -rng.exponential(300, cleaned.sum())
    rises[11_000] = -20_000
    disk = table(1e5 + rises.cumsum(), times(12_000))
    result = Monitor().update(disk) if online else detect(disk)
    assert times(12_000)[11_000].item() in result.events["start"].to_list()
    assert len(result.events) <= (12 if online else 2)


@both_modes
@pytest.mark.parametrize("rate", [1 / 3, 300.7, np.pi])
def test_an_uptime_is_steady_however_its_totals_round(online, rate):
    uptime = table(rate * np.r_[:5000, :9000, :6000], times(20_000))
    assert judged(named(uptime), online).events.is_empty()


@pytest.mark.parametrize("rate", [0.3, 100, 1e5, 1e9])
@pytest.mark.parametrize("swing", [0, 0.5])
def test_a_counter_is_found_at_any_rate_and_soon(rate, swing):
    rates = rate * (1 + swing * np.sin(2 * np.pi * ROWS / 288))
    series = np.random.default_rng(0).poisson(rates, (20, 2000)).cumsum(axis=1)
    assert all(said(detect(totals, method=Plain()), "is a counter") for totals in series)
    found = [np.flatnonzero(live_rows(totals)["restart"]).item() for totals in series]
    assert np.median([np.count_nonzero(np.diff(totals[:row])) for totals, row in zip(series, found, strict=True)]) < 75


@both_modes
@pytest.mark.parametrize("name", ["value", "energy_total"])
@pytest.mark.parametrize("rows", [1, 4])
def test_a_meter_that_reads_zero_and_goes_on_was_not_reset(online, name, rows):
    totals = 1e6 + counter(resets=())
    totals[1200 : 1200 + rows] = 0
    result = judged(named(table(totals), name), online, budget="1/100000 points")
    (event,) = result.events.rows(named=True)
    assert times(2000)[1200].item() <= event["start"] <= times(2000)[1200 + rows].item()
    assert "spiked" not in event["reason"]
    assert online or event["reason"].startswith(f"counter fell from {totals[1199]:,.0f} to 0")
    assert np.array_equal(result.points["value"], totals)


@both_modes
@pytest.mark.parametrize(
    "totals", [counter(resets=(1500,)), (ROWS * 10 + noise(2000)) % 15_095], ids=["rough", "trend"]
)
def test_a_lone_fall_to_near_zero_is_an_event_unless_the_name_marks_a_counter(online, totals):
    assert len(starting_at(judged(named(table(totals), "disk_used"), online), 1500)) == 1
    for frame in (named(table(totals), 'jobs_count{queue="a"}'), named(table(totals)).with_columns(host=pl.lit("a"))):
        result = judged(frame, online, by="host" if "host" in frame.columns else None)
        assert starting_at(result, 1500).is_empty()
        assert result.points["status"][1500] == "ignored"


@both_modes
def test_a_return_after_an_absence_is_unscored(online):
    frame = table(counter(resets=()))
    points = judged(frame[:900].vstack(frame[905:]), online).points
    assert (points["status"][900], np.isnan(points["score"][900])) == ("ignored", True)


def test_a_name_outlasts_a_monitors_reset():
    monitor, line = Monitor(), named(table(ROWS * 1.0))
    monitor.update(line[:1000])
    monitor.reset("requests_total")
    assert said(monitor.update(line[1000:]), "counter")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("row", [0, 1, 30, 900])
@pytest.mark.parametrize("wild", [[LARGEST], [-LARGEST], [-LARGEST, LARGEST]], ids=["high", "low", "both"])
def test_the_largest_values_leave_no_trace(row, wild):
    totals = counter(resets=())
    rises = np.diff(totals)[-500:]
    totals[row : row + len(wild)] = wild
    rows = live_rows(totals)
    assert np.isfinite(rows["value"]).all()
    assert rows["value"][-500:] == pytest.approx(rises)

    def blind(task):
        assert task.values[-500:] == pytest.approx(rises)
        return Verdict(task.values, np.full(2000, -LARGEST), np.full(2000, LARGEST), np.zeros(2000), [])

    assert np.isfinite(detect(totals, method=blind).points.select("expected", "lower", "upper").to_numpy()).all()


@both_modes
def test_a_named_counter_that_often_slips_back_is_still_judged_by_its_rate(online):
    rng = np.random.default_rng(0)
    rises = np.where(rng.random(2000) < 0.05, -30, rng.poisson(100, 2000))
    rises[1500] = 900
    (reason,) = starting_at(judged(named(table(rises.cumsum())), online), 1500)["reason"]
    assert reason.startswith("rate per 5 minutes: spiked to 900")


@both_modes
def test_a_total_that_has_lost_its_last_digits_still_shows_a_surge(online):
    rises = np.random.default_rng(0).poisson(100, 2000)
    rises[1500] = 1000
    result = judged(named(table(2**60 + rises.cumsum())), online, budget="1/100000 points")
    assert result.events["start"].to_list() == [times(2000)[1500].item()]


def test_each_channel_of_a_system_is_a_counter_or_not_by_itself():
    frame = table(noise(2000, 1)).with_columns(sent_total=counter(resets=(700,)))
    result = detect(frame, joint=True, budget="0.002/series")
    assert said(result, "sent_total is a counter")
    assert result.events.is_empty()
    assert result.points["status"][700] == "normal"


def test_asking_a_monitor_whether_a_counter_is_silent_changes_nothing():
    frame, asked = named(table(counter(resets=()))), Monitor()
    asked.update(frame[:1000], now=times(2000)[1000].item())
    assert asked.update(frame[1000:]).points.equals(Monitor().update(frame).points[1000:])
