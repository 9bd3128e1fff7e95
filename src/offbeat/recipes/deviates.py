"""The ESD tests as methods. The budget sets their significance: the false events to expect in the whole series."""

from functools import partial

import numpy as np

from offbeat._core.arrays import Floats, Ints
from offbeat.expected import global_median
from offbeat.outliers import generalised_esd
from offbeat.outliers.seasonal import periodic_stl, significant_rows
from offbeat.recipes.baselines import reweighted
from offbeat.recipes.seasons import main_period, periods_of, single_series
from offbeat.recipes.tracker import Tracker
from offbeat.scale import median
from offbeat.scale.zero import residual_sigma, resolution
from offbeat.threshold import gaussian, gaussian_score
from offbeat.verdict import Task, Verdict

MAX_SHARE = 0.1


def esd(task: Task) -> Verdict:
    values = single_series(task)
    rows = generalised_esd(values, max(int(MAX_SHARE * values.size), 1), _alpha(task), task.direction)
    return _verdict(task, global_median(values), rows, ())


def seasonal_hybrid_esd(task: Task) -> Verdict:
    values = single_series(task)
    period = round(main_period(periods_of(task, values, required=True), values.size))
    expected = reweighted(partial(periodic_stl, period=period), values).seasonal
    return _verdict(
        task, expected, significant_rows(values, expected, MAX_SHARE, _alpha(task), task.direction), (period,)
    )


def _alpha(task: Task) -> float:
    return float(np.clip(-np.expm1(-np.count_nonzero(~np.isnan(task.values)) * 10.0**-task.threshold), 1e-200, 0.5))


def _verdict(task: Task, expected: Floats, rows: Ints, periods: tuple[float, ...]) -> Verdict:
    values = task.values
    expected = expected + median(values - expected)
    sigma = residual_sigma(values - expected, resolution(values))
    alarm = np.zeros(values.size, np.bool_)
    alarm[rows] = True
    score = gaussian_score((values - expected) / sigma, task.direction)
    score, findings = Tracker(task, values).update(values, expected, score, alarm)
    reach = sigma * gaussian(_alpha(task) / max(values.size, 2), task.direction)
    return Verdict(expected, expected - reach, expected + reach, score, findings, periods)
