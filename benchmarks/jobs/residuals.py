"""Scales, decompositions, filters, thresholds and outlier tests."""

from functools import partial

import numpy as np
from harness import Job, Peer

MAD_WINDOW = 1000  # The peer's windows are always even.
STL_SETTINGS = {"period": 288, "robust": True, "seasonal_jump": 1, "trend_jump": 56, "low_pass_jump": 29}
STL_PASSES = {"inner_iter": 2, "outer_iter": 15}
SPOT_CALIBRATION = 25_000


def noise(size):
    return np.random.default_rng(0).standard_t(5, size)


def cycles(size, periods):
    rows = np.arange(size)
    x = sum(10 * np.sin(2 * np.pi * rows / period) for period in periods) + np.random.default_rng(0).normal(size=size)
    x[100::997] += 8
    return x


def near(tolerance):
    return lambda ours, theirs: bool(np.allclose(ours, theirs, rtol=0, atol=tolerance))


def our_qn(x):
    from offbeat.scale import qn

    return qn(x, corrected=False)


def statsmodels_qn(x):
    from statsmodels.robust.scale import qn_scale

    return qn_scale(x)


def our_sn(x):
    from offbeat.scale import sn

    return sn(x)


def robustbase_sn(x):
    from robustbase.stats import Sn

    return Sn(x)


def our_rolling_mad(x):
    from offbeat.scale import rolling_mad

    return rolling_mad(x, MAD_WINDOW)[MAD_WINDOW - 1 : -1]


def hampel_rolling_mad(x):
    from hampel_filter import calc_medians_std_parallel

    result = np.empty(len(x))
    calc_medians_std_parallel(MAD_WINDOW // 2, x, result, result)
    return result[MAD_WINDOW // 2 : -MAD_WINDOW // 2]


def our_stl(x):
    from offbeat.expected import stl

    return stl(x, **STL_SETTINGS, **STL_PASSES).remainder


def rust_stl(x):
    from stl_rs import STL

    return np.asarray(STL(x, **STL_SETTINGS).fit(**STL_PASSES).resid)


def statsmodels_stl(x):
    from statsmodels.tsa.seasonal import STL

    return STL(x, **STL_SETTINGS).fit(**STL_PASSES).resid


def our_mstl(x):
    from offbeat.expected import mstl

    jumps = {"seasonal_jump": None, "trend_jump": None, "low_pass_jump": None}
    return x - mstl(x, [24, 168], robust=False, seasonal_deg=0, inner_iter=2, **jumps).seasonal


def our_robust_mstl(x):
    from offbeat.expected import mstl

    return x - mstl(x, [24, 168]).seasonal


def near_on_average(ours, theirs):
    """The peer has no robust fit, and spreads each spike over its season."""
    return np.abs(ours - theirs).mean() < 0.5


def augurs_mstl(x):
    from augurs import MSTL

    class KeepInput:
        """Stands in for the trend forecaster, so that only the decomposition is timed."""

        def fit(self, deseasoned):
            KeepInput.deseasoned = np.array(deseasoned)

    MSTL.custom_trend([24, 168], KeepInput()).fit(x)
    return KeepInput.deseasoned


def our_spot(x):
    from offbeat.threshold import Spot

    return Spot(q=1e-4).fit(x[:SPOT_CALIBRATION]).update(x[SPOT_CALIBRATION:]).threshold[-1]


def libspot_spot(x):
    from libspot import Spot

    spot = Spot(1e-4, discard_anomalies=False, level=0.98, max_excess=500)
    spot.fit(x[:SPOT_CALIBRATION])
    step = spot.step
    for value in x[SPOT_CALIBRATION:].tolist():
        step(value)
    return spot.anomaly_threshold


def wandering(size):
    shocks = np.random.default_rng(0).normal(size=(2, size))
    return 0.3 * shocks[0].cumsum() + shocks[1]


def our_local_level(x):
    from offbeat.expected import LocalLevel

    return list(LocalLevel().fit(x).variances.values())


def statsmodels_local_level(x):
    from statsmodels.tsa.statespace.structural import UnobservedComponents

    return UnobservedComponents(x, "local level").fit(disp=False).params


def our_seasonal_esd(x):
    from offbeat.outliers import seasonal_esd

    return seasonal_esd(x, len(x) // 10)


def rust_seasonal_esd(x):
    from sesd import generalized_esd
    from stl_rs import STL

    period = len(x) // 10
    spans = {"seasonal": 10 * len(x) + 1, "trend": int(1.5 * period) + 1 | 1, "low_pass": period + 1 | 1}
    jumps = {f"{name}_jump": -(-span // 10) for name, span in spans.items()}
    fit = STL(x, period=period, robust=True, seasonal_deg=0, **spans, **jumps).fit(inner_iter=1, outer_iter=15)
    residuals = x - np.asarray(fit.seasonal)
    # This peer leaves its MAD unscaled, which would flag ordinary noise. Its classical statistic costs it less.
    return np.sort(generalized_esd(residuals, max_anomalies=len(x) // 50))


def mostly_the_same_rows(ours, theirs):
    """The peer's statistic is not the robust one, so rows at the margin may differ."""
    return len(np.intersect1d(ours, theirs)) >= 0.7 * len(np.union1d(ours, theirs)) > 0


JOBS = [
    Job("qn", (1000, 46_000), noise, our_qn, (Peer("statsmodels", statsmodels_qn),), min_ratio=2),
    Job("qn-ten-million", (1_000_000, 10_000_000), noise, our_qn, max_growth=2),
    Job("sn", (500, 5000), noise, our_sn, (Peer("robustbase", robustbase_sn),), near(5e-3), min_ratio=2),
    Job("sn-ten-million", (1_000_000, 10_000_000), noise, our_sn, max_growth=2),
    Job(
        "rolling-mad",
        (5000, 50_000),
        noise,
        our_rolling_mad,
        (Peer("hampel-filter", hampel_rolling_mad),),
        near(1e-5),
        min_ratio=2,
    ),
    Job(
        "stl",
        (2880, 100_000),
        partial(cycles, periods=[288]),
        our_stl,
        (Peer("stl-rs", rust_stl), Peer("statsmodels", statsmodels_stl, up_to=2880)),
        near(1e-5),
        min_ratio=2,
    ),
    Job(
        "mstl",
        (1680, 17_520),
        partial(cycles, periods=[24, 168]),
        our_mstl,
        (Peer("augurs", augurs_mstl),),
        near(1e-2),  # The peer works in float32.
        min_ratio=2,
    ),
    Job(
        "mstl-robust",
        (1680, 17_520),
        partial(cycles, periods=[24, 168]),
        our_robust_mstl,
        (Peer("augurs", augurs_mstl),),
        near_on_average,
        min_ratio=1,
    ),
    Job(
        "spot",
        (100_000, 1_000_000),
        noise,
        our_spot,
        (Peer("libspot", libspot_spot),),
        lambda ours, theirs: abs(ours / theirs - 1) < 0.2,  # The peer keeps alarms whole; we censor them.
        min_ratio=2,
    ),
    Job(
        "local-level",
        (1000, 100_000),
        wandering,
        our_local_level,
        (Peer("statsmodels", statsmodels_local_level),),
        near(2e-3),
        min_ratio=2,
    ),
    Job(
        "s-h-esd",
        (1440, 14_400),
        lambda size: cycles(size, [size // 10]),
        our_seasonal_esd,
        (Peer("stl-rs and sesd", rust_seasonal_esd),),
        mostly_the_same_rows,
        min_ratio=2,
    ),
]
