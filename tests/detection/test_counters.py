import numpy as np
import pytest
from detection_inputs import Plain, noise, said, spans, table, times

from offbeat import Monitor, detect

ROWS = np.arange(2000)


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
    assert points["score"].is_finite().all()


@pytest.mark.parametrize("lasting", [False, True])
@pytest.mark.parametrize("sparse", [False, True])
def test_any_other_fall_is_one_event(lasting, sparse):
    totals = 1000 + np.cumsum(np.random.default_rng(0).poisson(0.3, 2000)) * 1.0 if sparse else counter()
    totals[1200 : 1500 if lasting and not sparse else None if lasting else 1201] -= 3 if sparse else 5000
    (reason,) = detect(totals, method=Plain()).events["reason"]
    assert reason.startswith("counter fell from")


def test_a_counter_resumes_after_a_gap_without_an_event():
    frame = table(counter())
    assert detect(frame[:900].vstack(frame[1000:]), method=Plain()).events["kind"].to_list() == ["gap"]


def test_a_late_sample_is_no_surge():
    seconds = np.arange(2000) * 300 + np.random.default_rng(0).uniform(-60, 60, 2000)
    frame = table(
        counter(np.diff(seconds, prepend=-300)), np.datetime64("2024-01-01", "us") + (seconds * 1e6).astype(int)
    )
    assert detect(frame, method=Plain()).events.is_empty()


@pytest.mark.parametrize(
    "values",
    [
        1e6 * 1.001**ROWS,
        ROWS * 10 + noise(2000),
        np.floor(ROWS * 0.3),
        ROWS // 500 * 1.0,
        ROWS // 30 % 2 * 1.0,
        ROWS * 1.0,
    ],
    ids=["population", "noisy trend", "rounded trend", "steps", "square wave", "line"],
)
def test_other_rising_series_are_no_counters(values):
    assert not said(detect(table(values), method=Plain()), "counter")


def test_totals_by_the_day_need_a_reset():
    assert not said(detect(table(counter(resets=()), times(2000, minutes=1440)), method=Plain()), "counter")


@pytest.mark.parametrize("online", [False, True])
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


@pytest.mark.parametrize("online", [False, True])
@pytest.mark.parametrize("rate", [1 / 3, 300.7, np.pi])
def test_an_uptime_is_steady_however_its_totals_round(online, rate):
    uptime = table(rate * np.r_[:5000, :9000, :6000], times(20_000))
    assert (Monitor().update(uptime) if online else detect(uptime)).events.is_empty()
