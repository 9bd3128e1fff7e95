import subprocess
import sys
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from residual_cases import AWKWARD, FIRST_YEAR, NILE, awkward, daily
from scipy.signal import lfilter

import offbeat
from offbeat import OffbeatError
from offbeat.recipes import live, named
from offbeat.recipes.names import CLASSICS
from offbeat.verdict import Task

SINGLE = [name for name, classic in CLASSICS.items() if not classic.joint]
CAUSAL = [name for name in SINGLE if not CLASSICS[name].looks_ahead]
SEASONAL = ["profile", "stl", "mstl", "s-h-esd", "seasonal-naive", "seasonal-median"]
CHANGES = ["cusum", "bocpd", "pelt", "binary-segmentation"]


def test_the_names_need_no_heavy_import():
    check = "import sys, offbeat.recipes.names; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0


def test_a_misspelt_name_gets_a_suggestion():
    with pytest.raises(OffbeatError, match="did you mean 'holt-winters'"):
        named("holtwinters")


@pytest.mark.parametrize("name", [name for name in CLASSICS if name not in CAUSAL])
def test_a_method_that_looks_ahead_is_refused_live(name):
    assert callable(named(name))
    with pytest.raises(OffbeatError, match="looks ahead"):
        live(name)


@pytest.mark.parametrize("name", [name for name in SINGLE if name not in CHANGES])
def test_one_burst_is_one_event(name):
    x = daily(1440, period=12)
    x[1000:1003] += 100
    (event,) = offbeat.detect(x, method=name, budget="1/100000 points").events.to_dicts()
    assert event["start"] <= 1000 <= event["end"] < 1030
    assert event["direction"] == "up"


@pytest.mark.parametrize("name", CHANGES)
def test_a_step_is_a_change_and_a_spike_is_not(name):
    x = daily(2400)
    x[700] += 100
    x[1500:] += 3
    (event,) = offbeat.detect(x, method=name, budget="1/100000 points").events.to_dicts()
    assert (event["kind"], event["direction"]) == ("change", "up")
    assert event["start"] == pytest.approx(1500, abs=3)
    assert offbeat.detect(x, method=name, budget="1/100000 points", direction="down").events.is_empty()
    with pytest.raises(OffbeatError, match="hold"):
        named(name)(Task(x, 5, hold=True))


@pytest.mark.parametrize("name", ["cusum", "pelt", "binary-segmentation"])
def test_noise_that_lingers_is_no_change(name):
    x = lfilter([1], [1, -0.7], np.random.default_rng(0).normal(size=5000))
    assert len(named(name)(Task(x, 5, periods=())).findings) <= 1


def test_a_method_that_needs_a_season_falls_back_on_the_calendars():
    noise = np.random.default_rng(0).normal(size=500)
    assert named("stl")(Task(noise, 5, calendar_periods=(24, 168))).periods == (24,)


def test_bocpd_tells_a_change_of_noise():
    x = np.random.default_rng(0).normal(size=2000) * np.repeat([1, 4], 1000)
    (found,) = named("bocpd")(Task(x, 5, reference=500)).findings
    assert found.reason.startswith("noise rose")
    assert found.first == pytest.approx(1000, abs=5)


@pytest.mark.parametrize("name", ["cusum", "pelt", "binary-segmentation"])
def test_the_nile_fell_in_1899(name):
    (event,) = offbeat.detect(NILE, method=name).events.to_dicts()
    assert (event["start"] + FIRST_YEAR, event["direction"]) == (1899, "down")
    assert event["reason"].startswith("level fell from 1,098 to")


@pytest.mark.parametrize("name", SINGLE)
def test_clean_noise_stays_near_the_budget(name):
    allowed, rows = 12, 1200
    tasks = [Task(daily(rows, seed) - daily(rows, noise=0), np.log10(rows), periods=()) for seed in range(allowed)]
    tasks = [replace(task, periods=(200,)) if name in SEASONAL else task for task in tasks]
    assert sum(len(named(name)(task).findings) for task in tasks) <= 2 * allowed


@pytest.mark.parametrize("name", SINGLE)
def test_awkward_series_are_scored(name):
    for case in AWKWARD:
        x = awkward(600)[case]
        if case == "missing" and name in ("discords", "isolation-forest"):
            x = np.where(np.arange(600) == 100, np.nan, np.nan_to_num(x))
        verdict = named(name)(Task(x, 4, periods=(4,)))
        assert np.array_equal(np.isfinite(verdict.score[200:]), ~np.isnan(x[200:])), case
        assert case != "constant" or not verdict.findings


@pytest.mark.parametrize("name", SINGLE)
@pytest.mark.parametrize("rows", [1, 2, 5, 17])
def test_a_tiny_series_gets_a_verdict_or_a_sentence(name, rows):
    with suppress(OffbeatError):
        assert named(name)(Task(daily(rows), np.log10(5 * rows))).score.shape == (rows,)
    with pytest.raises(OffbeatError, match="one series"):
        named(name)(Task(np.ones((rows, 2)), 3))


@pytest.mark.parametrize("name", CAUSAL)
def test_a_stream_is_the_same_in_chunks_and_across_a_restart(name):
    x, task = daily(1200, period=4), Task(np.empty(0), 5)
    x[[500, 501, 800]] += 100, 100, np.nan
    x[1000:] += 100
    whole = live(name)(task).update(x)
    assert np.isnan(whole.score[:300]).all()
    # CUSUM dates a change from where its sum last left zero, which noise may bring forward.
    starts = [found.first for found in whole.findings if found.first <= 1000 <= found.last]
    assert starts == [1000] or (name == "cusum" and len(starts) == 1)

    stream, scores, latest = live(name)(task), [], {}
    for start, stop in pairwise([0, 150, 301, 501, 501, 1002, 1200]):
        verdict = stream.update(x[start:stop])
        scores.append(verdict.score)
        latest |= {found.first: found for found in verdict.findings}
        state, stream = stream.state(), live(name)(task)
        assert all(array.dtype != object for array in state.values())
        stream.restore(state)
    np.testing.assert_allclose(np.concatenate(scores), whole.score)
    assert list(latest.values()) == whole.findings


def test_a_stream_waits_until_its_season_shows():
    verdict = live("seasonal-naive")(Task(np.empty(0), 5)).update(daily(3000, period=200))
    assert "needs a season" in verdict.notes[0]
    assert verdict.periods == pytest.approx((200,), abs=1)
    assert np.isfinite(verdict.score[2400:]).all()
