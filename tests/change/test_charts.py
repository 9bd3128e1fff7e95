import numpy as np
import pytest
from scipy import stats

from offbeat import OffbeatError
from offbeat.change import Bocpd, Cusum, Shewhart, VarianceCusum
from offbeat.change.power import power
from offbeat.demo import NILE

YEARS = np.arange(1871, 1971)


def noise(size, seed=0):
    return np.random.default_rng(seed).normal(size=size)


def test_the_nile_alarms_in_1902_for_a_change_in_1899():
    chart = Cusum(k=0.5, h=4, direction="down").fit(NILE[:20])
    assert (chart.mean, chart.sd) == pytest.approx((1070.85, 143.86), abs=0.005)
    sums = chart.update(NILE)
    first = sums.alarm.argmax()
    assert (YEARS[first], YEARS[sums.start[first]], sums.side[first]) == (1902, 1899, -1)
    np.testing.assert_allclose(sums.statistic[24:32], [0, 0, 0, 0, 1.563, 2.667, 3.535, 5.656], atol=0.002)


@pytest.mark.parametrize(
    ("chart", "arl0", "arl1"),
    [(Shewhart(3, "up"), 741, 44), (Cusum(0.5, 4, "up"), 336, 8.4), (Cusum(0.5, 5, "up"), 930, 10.4)],
)
def test_the_table_of_run_lengths(chart, arl0, arl1):
    assert chart.arl() == pytest.approx(arl0, abs=1)
    assert chart.arl(1) == pytest.approx(arl1, abs=0.05)


@pytest.mark.parametrize(
    ("chart", "shift", "factor"),
    [
        (Shewhart(2.5), 0.5, 1),
        (Cusum(0.5, 4), 0, 1),
        (Cusum(0.1, 8), 0, 1),
        (Cusum(0.5, 4, "down"), -1, 1),
        (VarianceCusum(2, 3), 0, 1),
        (VarianceCusum(1.5, 4, "up"), 0, 1.5),
        (VarianceCusum(2, 5, "down"), 0, 0.5),
    ],
)
def test_computed_run_lengths_match_simulation(chart, shift, factor):
    alarms = chart.update(shift + factor * noise(2_000_000)).alarm
    computed = chart.arl(factor if isinstance(chart, VarianceCusum) else shift)
    assert 1 / alarms.mean() == pytest.approx(computed, rel=4 / np.sqrt(alarms.sum()))


@pytest.mark.parametrize("arl0", [100, 1e4, 1e15])
@pytest.mark.parametrize("chart", [Shewhart, Cusum, VarianceCusum])
def test_a_wanted_arl0_chooses_the_limit(chart, arl0):
    assert chart(arl0=arl0).arl() == pytest.approx(arl0, rel=1e-3)


def test_a_rare_alarm_follows_siegmunds_approximation():
    reach = 25 + 1.166
    assert Cusum(0.5, 25, "up").arl() == pytest.approx(2 * (np.exp(reach) - reach - 1), rel=0.02)


def obvious_cusum(evidence, h):
    """The best sum of evidence over every start since the last alarm."""
    restart, rows = 0, []
    for row in range(evidence.shape[1]):
        if np.isnan(evidence[0, row]):
            rows.append((np.nan, False, -1))
            continue
        starts = [start for start in range(restart, row + 1) if not np.isnan(evidence[0, start])]
        best, start = max((np.nansum(side[start : row + 1]), start) for side in evidence for start in starts)
        rows.append((max(best, 0), best > h, start if best > 0 else -1))
        restart = row + 1 if best > h else restart
    return np.array(rows).T


def test_both_cusums_maximise_a_likelihood_ratio():
    z = noise(240) * np.repeat([1, 1, 3, 0.2], 60) + np.repeat([0, -1.5, 0, 0], 60)
    z[[0, 61, 62, 130]] = np.nan
    normal = stats.norm.logpdf(z)
    shifts = np.array([stats.norm.logpdf(z, mean) - normal for mean in (1, -1)])
    scales = np.array([stats.norm.logpdf(z, 0, sd) - normal for sd in (2, 0.5)])
    np.testing.assert_allclose(Cusum(0.5, 4).update(z)[:3], obvious_cusum(shifts, 4), atol=1e-9)
    np.testing.assert_allclose(VarianceCusum(2, 4).update(z)[:3], obvious_cusum(scales, 4), atol=1e-9)


def obvious_bocpd(z, hazard, kappa, alpha, beta):
    """Each row's posterior over the first row of its run."""
    weights = np.empty(0)
    for row, value in enumerate(z):
        counts = np.arange(row, -1, -1)
        sums, squares = (np.append(np.cumsum(z[:row][::-1] ** order)[::-1], 0) for order in (1, 2))
        kappas, alphas = kappa + counts, alpha + counts / 2
        betas = beta + (squares - sums**2 / kappas) / 2
        density = stats.t.pdf(value, 2 * alphas, sums / kappas, np.sqrt(betas * (kappas + 1) / (alphas * kappas)))
        weights = np.append(weights * (1 - hazard), hazard) * density
        weights /= weights.sum()
        yield weights


def test_bocpd_matches_the_full_recursion():
    z = noise(240) * np.repeat([1, 1, 4, 0.3], 60) + np.repeat([0, 3, 3, -2], 60)
    runs = Bocpd(0.01, max_run_length=300, kappa=0.5, alpha=2, beta=3).update(z)
    last_alarm = 0
    for row, weights in enumerate(obvious_bocpd(z, 0.01, 0.5, 2, 3)):
        later = weights * (np.arange(row + 1) > last_alarm)
        assert runs.probability[row] == pytest.approx(later.sum(), abs=1e-9)
        assert runs.start[row] == (later if later.sum() > 0.95 else weights).argmax() == row + 1 - runs.run_length[row]
        last_alarm = row if later.sum() > 0.95 else last_alarm
    assert runs.start[runs.alarm] == pytest.approx([60, 120, 180], abs=3)


def test_bocpd_stays_calm_past_its_bound_and_skips_missing_rows():
    x = 1e9 + 1e-3 * (noise(6000).clip(-3, 3) + np.repeat([0, 9], 3000))  # No row could belong to the other level.
    x[1000:1500] = np.nan
    runs = Bocpd(max_run_length=50).fit(x[:500]).update(x)
    assert runs.start[runs.alarm].tolist() == [3000]
    assert runs.run_length[[2999, 5999]].tolist() == [2500, 3000]


@pytest.mark.parametrize("chart", [Shewhart, Cusum, VarianceCusum, Bocpd])
def test_an_enormous_value_alarms_and_leaves_no_damage(chart):
    z = noise(400)
    z[100] = 1e300
    out = chart(**({"limit": 5} if chart is Shewhart else {} if chart is Bocpd else {"h": 12})).update(z)
    assert np.isfinite(out[0]).all()
    assert out.alarm[100]
    assert not out.alarm[110:].any()


def test_the_vectorising_power_is_accurate():
    bases = 1 + 10 ** np.random.default_rng(0).uniform(-12, 2, 500)
    exponents = -np.random.default_rng(1).uniform(0.5, 60, 500)
    np.testing.assert_allclose(list(map(power, bases, exponents)), bases**exponents, rtol=1e-12)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Cusum(k=-1), "k must"),
        (lambda: Cusum(h=0), "h must"),
        (lambda: Cusum(direction="left"), "direction must"),
        (lambda: Cusum(k=3, arl0=10), "larger arl0"),
        (lambda: Cusum(k=0, arl0=1e12), "larger change"),
        (lambda: Cusum().fit([5, 5, np.nan]), "two different values"),
        (lambda: VarianceCusum(ratio=1), "ratio must"),
        (lambda: Shewhart(arl0=1), "arl0 must"),
        (lambda: Bocpd(hazard=250), "hazard must"),
    ],
)
def test_bad_settings_are_named(call, message):
    with pytest.raises(OffbeatError, match=message):
        call()
