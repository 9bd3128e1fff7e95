"""Each kind of anomaly is one event, under its own name and with its own rows."""

import re

import numpy as np
import pytest
from hindsight_series import CLEAN, DAY, WEEK, daily, judged, told, wave

from offbeat import detect
from offbeat.demo import NILE

AT = 3 * WEEK + 100


@pytest.fixture(params=range(3))
def rng(request):
    return np.random.default_rng(request.param)


def only(values, **options):
    (found,) = judged(values, **options).findings
    return found


def test_a_spike_is_a_point(rng):
    values = daily(rng)
    values[AT] = 240
    found = only(values)
    assert (found.kind, found.first, found.last, found.direction, found.value) == ("point", AT, AT, "up", 240)
    assert found.expected == pytest.approx(200 + 12 * wave(AT + 1)[AT], abs=1)


def test_a_usual_value_at_the_wrong_time_is_contextual(rng):
    values = daily(rng)
    night = 3 * WEEK + int(np.argmin(wave(DAY)))
    values[night : night + 2] += 15
    assert told(judged(values)) == [("contextual", night, night + 1)]


def test_a_small_sustained_shift_is_collective(rng):
    values = daily(rng)
    values[AT : AT + 120] -= 2
    found = only(values)
    assert (found.kind, found.first, found.last) == (
        "collective",
        pytest.approx(AT, abs=8),
        pytest.approx(AT + 119, abs=8),
    )
    assert found.reason.startswith("ran low")


def test_a_shift_that_is_undone_after_days_is_one_event(rng):
    values = daily(rng)
    values[AT : AT + 3 * DAY] += 8
    assert told(judged(values)) == [("collective", AT, AT + 3 * DAY - 1)]


def test_an_odd_beat_among_beats_that_keep_no_time(rng):
    beats = [np.hanning(rng.integers(50, 80)) ** 6 for _ in range(150)]
    beats[90] = np.minimum(beats[90], 0.6) - 0.5 * np.roll(beats[90], 15)
    values = np.concatenate(beats)
    first = sum(map(len, beats[:90]))
    found = only(values + rng.normal(0, 0.01, len(values)), rows_per_event=5 * len(values))
    assert found.kind == "collective"
    assert first - 40 < found.peak < first + 120


@pytest.mark.parametrize(
    ("change", "reason", "slack"),
    [
        (lambda rng, rows: 2.0, "level rose from", 10),
        (lambda rng, rows: 3 * rng.normal(size=rows), "noise rose from", 20),
        (lambda rng, rows: np.arange(rows) / 100, "trend per row rose", DAY),
        (lambda rng, rows: -7 * wave(AT + rows)[AT:], "seasonal swing fell", 20),
    ],
    ids=["level", "noise", "trend", "season"],
)
def test_a_lasting_change_is_reported_once(rng, change, reason, slack):
    values = daily(rng)
    values[AT:] += change(rng, len(values) - AT)
    found = only(values)
    assert (found.kind, found.first, found.open) == ("change", pytest.approx(AT, abs=slack), False)
    assert found.reason.startswith(reason)
    if reason.startswith("level"):  # the means over the event's own rows, which need not fill a cycle
        after = values[found.first : found.last + 1].mean()
        assert list(map(float, re.findall(r"[\d.]+", found.reason))) == pytest.approx([after - 2, after], abs=0.6)


BACKGROUNDS = {
    "flat": np.zeros,
    "trend": lambda rows: np.linspace(0, 2, rows),
    "season": lambda rows: np.sin(np.arange(rows) * np.pi / 6) / 2,
}


@pytest.fixture(params=BACKGROUNDS)
def quiet(request, rng):
    """A thousand rows whose noise is a hundredth of what the tests add to them."""
    return 5 + BACKGROUNDS[request.param](1000) + rng.normal(0, 0.01, 1000)


@pytest.mark.parametrize("row", [400, 401, 402, 976])
@pytest.mark.parametrize("ramp", [1, 4])
def test_a_step_far_above_the_noise_is_one_change_of_its_own_size(quiet, row, ramp):
    found = only(quiet + np.clip((np.arange(1000) - row + 1) / ramp, 0, 1))
    assert found.first == pytest.approx(row + ramp // 2, abs=ramp // 2)
    assert found.kind == "change" or found.open
    assert found.value - found.expected == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize(("first", "last"), [(478, 494), (300, 360), (994, 999)])
def test_a_dip_far_below_the_noise_has_its_own_rows(quiet, first, last):
    quiet[first : last + 1] -= 1
    assert told(judged(quiet)) == [("collective", first, pytest.approx(last, abs=1))]


def test_noise_that_rises_on_a_trend_is_a_change(rng):
    found = only(np.arange(5000) / 10 + rng.normal(size=5000) * np.repeat([1, 6], [3000, 2000]))
    assert (found.first, found.reason[:10]) == (pytest.approx(3000, abs=10), "noise rose")


def test_several_like_spikes_are_all_points(rng):
    values = rng.normal(size=200)
    values[[17, 60, 131, 178]] += 100
    assert [found.kind for found in judged(values, 1000).findings] == ["point"] * 4


@pytest.mark.parametrize("slope", [0, 0.1])
def test_a_long_gap_is_no_change(slope):
    for seed in range(20):
        rng = np.random.default_rng(seed)
        values = slope * np.arange(2000) + rng.normal(size=2000)
        values[(first := rng.integers(300, 1500)) : first + 160] = np.nan
        assert "change" not in [found.kind for found in judged(values, 10_000).findings]


def test_a_machine_that_cycles_is_routine_until_it_stops(rng):
    values = np.repeat(np.arange(60) % 2 * 10.0, rng.integers(30, 60, 60))[:2000] + rng.normal(0, 0.3, 2000)
    assert not [found for found in judged(values, 10_000).findings if found.reason.startswith("level")]
    values[1500:] = rng.normal(0, 0.3, 500)
    assert any(abs(found.first - 1500) < 120 for found in judged(values, 10_000).findings)


def test_traffic_that_doubles_is_one_change(rng):
    values = CLEAN["weekdays"](rng, 10 * WEEK)
    values[5 * WEEK + 30 :] *= 2
    found = only(values)
    assert (found.kind, found.first) == ("change", pytest.approx(5 * WEEK + 30, abs=DAY))


def test_a_point_is_judged_against_its_own_regime(rng):
    values = np.r_[rng.normal(0, 10, 3000), rng.normal(0, 1, 3000)]
    values[4500] = 15
    change, spike = judged(values).findings
    assert (change.kind, change.first, spike.first) == ("change", pytest.approx(3000, abs=10), 4500)


def test_a_spike_on_a_wandering_level(rng):
    values = rng.normal(size=5000).cumsum()
    values[3000] += 25
    found = only(values)
    assert (found.first, found.last, found.expected) == (3000, 3000, pytest.approx(values[3000] - 25, abs=5))


def test_a_nightly_job_that_drifts_is_routine_but_a_larger_spike_is_not(rng):
    values = rng.normal(size=20 * DAY)
    values[np.arange(20) * DAY + 30 + rng.integers(-6, 7, 20)] += 40
    values[3000] += 100
    verdict = judged(values)
    assert told(verdict) == [("point", 3000, 3000)]
    assert "routine" in verdict.notes[0]


@pytest.mark.parametrize(("variety", "delay"), [(0.1, 0), (0.02, 2)])
def test_a_large_nightly_job_that_is_never_quite_alike_is_routine(rng, variety, delay):
    values = rng.normal(size=56 * DAY)
    values[np.arange(56) * DAY + 200 + rng.integers(delay + 1, size=56)] += 300 * rng.normal(1, variety, 56)
    values[30 * DAY + 200] += 2000
    findings = judged(values).findings
    assert [found.peak for found in findings if found.value > 1000] == [30 * DAY + 200]
    assert len(findings) <= 3


@pytest.mark.parametrize(
    "values", [np.arange(3000.0), wave(3000), (wave(3000) > 0) * 5.0], ids=["ramp", "wave", "square"]
)
def test_noiseless_series_raise_nothing(values):
    assert told(judged(values, 5 * len(values))) == []


def test_the_nile():
    result = detect({"year": range(1871, 1971), "flow": NILE})
    assert result.events.select("kind", "start", "reason").rows() == [
        ("change", 1899, "level fell from 1,098 to 850; taken as the new normal")
    ]
    later = result.points.filter(result.points["time"] >= 1905)
    assert later["time"][later["score"].arg_max()] == 1913


def test_years_of_daily_sales_are_quiet_at_their_ends_and_show_a_bad_month(rng):
    days = np.arange(1300)
    sales = 1.0005**days * np.where(days % 7 < 5, 100, 50) * (1 + np.sin(days * 2 * np.pi / 365.25) / 4)
    sales *= rng.lognormal(0, 0.04, len(days))
    sales[795:835] /= 2
    events = detect({"day": np.datetime64("2020-01-06") + days, "sales": sales}, budget="0.02/series").events
    assert [(start.isoformat(), end.isoformat()) for start, end in events.select("start", "end").rows()] == [
        ("2022-03-11", "2022-04-19")
    ]
