"""What is normal for each row: its regime's level, its seasons and its noise."""

from dataclasses import dataclass

import numpy as np

from offbeat.arrays import Flags, Floats
from offbeat.hindsight.breaks import segments
from offbeat.hindsight.changes import Change, Excursion, is_routine, level_changes, regimes_of, without_excursions
from offbeat.hindsight.horizons import Horizons
from offbeat.hindsight.noise import fit_noise
from offbeat.hindsight.seasonal import Seasons
from offbeat.hindsight.units import LEAST_NOISE
from offbeat.scale import rolling_median
from offbeat.smoothing import bridged, median, sampled, sigma_of, slow_level, whiteness
from offbeat.verdict import Task

LOCAL_ROWS = 9
MOVING_SIGMAS = 5
PLAIN = 0.8
"""With residuals at least this white, the model has left nothing but noise."""
DOMINANT_SEASON = 0.98
"""Under a season that explains this much, windows differ more by their alignment than by anything real."""


@dataclass(frozen=True)
class Model:
    """A fit to a series in standard units."""

    values: Floats
    expected: Floats
    scale: Floats
    signal: Floats
    """What shapes are sought in: the residual where the model explains the series, else the series itself.

    Nothing is missing from it, and its noise never changes.
    """
    known: Flags
    """The rows that are present and on no holiday."""
    seasons: Seasons
    changes: list[Change]
    excursions: list[Excursion]
    stay: int
    seasonal_share: float
    """The share of the variation about the level that the seasons explain."""
    whiteness: float

    @property
    def plainness(self) -> float:
        """1 where the residuals are plain noise, and soon near 0 as they begin to move together."""
        return self.whiteness**4

    @property
    def trusted(self) -> bool:
        """Whether a run of large residuals speaks of the series, and not of a model that fits it badly."""
        return max(self.whiteness, self.seasonal_share * self.seasons.on_calendar) > 0.5


def fit(values: Floats, task: Task) -> Model:
    """Fit the seasons roughly, find the changes in what they leave, then fit everything again within each regime."""
    ordinary = values if task.holidays is None else np.where(task.holidays, np.nan, values)
    if np.isnan(ordinary).all():
        ordinary = values
    seasons = Seasons.find(ordinary, task)
    horizons = Horizons.of(len(values), seasons.periods)
    level, season, changes, excursions = _expected(ordinary, seasons, horizons)
    expected = level + season
    residual = ordinary - expected
    drifting = np.ptp(level) > MOVING_SIGMAS * sigma_of(sampled(residual), 0.68)
    noise = fit_noise(_outside(excursions, residual), level if drifting else None, season, seasons, horizons)
    scale, changes = noise.scale, sorted(changes + noise.changes, key=lambda change: change.row)

    white = whiteness(residual / scale)
    left, before = (sigma_of(sampled(part), 0.8) for part in (residual, residual + season))
    share = max(1 - (left / before) ** 2, 0.0) if before else 0.0
    evened = bridged(residual) * (1.0 if task.reference else median(sampled(noise.sigma)) / noise.sigma)
    explained = (drifting or seasons.periods) and (white > PLAIN or (seasons.on_calendar and share > DOMINANT_SEASON))
    signal = evened / noise.factor if explained else expected + evened
    known = ~np.isnan(ordinary)
    if ordinary is not values:
        expected = _through_holidays(values, expected, known)
    return Model(values, expected, scale, signal, known, seasons, changes, excursions, horizons.stay, share, white)


def _expected(
    values: Floats, seasons: Seasons, horizons: Horizons
) -> tuple[Floats, Floats, list[Change], list[Excursion]]:
    """The level, the seasonal part, the changes of both, and the level's excursions."""
    rows, window, periods = len(values), 2 * horizons.excursion, seasons.periods
    whole, stay = regimes_of(rows, []), horizons.stay

    def shifts_under(season: Floats) -> tuple[list[Change], list[Excursion]]:
        deseasoned = values - season
        # Taking out a free cycle, which slips, would leave steps where the series only swings as it always does.
        swinging = deseasoned if seasons.on_calendar else values
        found = level_changes(deseasoned, stay, LEAST_NOISE)
        news = [shift for shift in found if not is_routine(shift, swinging, stay)]
        return without_excursions(news, horizons.excursion)

    season = seasons.part(seasons.cyclic, whole, whole, window) if periods else seasons.rough
    changes, excursions = shifts_under(season)
    if periods and (regimes := _whole_cycles(rows, changes, periods[-1])):
        # The first fit blurred each step over a whole cycle and knew nothing of a new height, so look again.
        season = seasons.part(seasons.cyclic_within(values, regimes), regimes, whole, window)
        changes, excursions = shifts_under(season)
    typical = _outside(excursions, values)

    def level_under(season: Floats) -> Floats:
        return np.concatenate([slow_level(typical[part] - season[part], window) for part in regimes_of(rows, changes)])

    level = level_under(season)
    if not periods:
        return level, season, changes, excursions
    recast = without_excursions(seasons.changes(typical - level), horizons.excursion)[0]
    season = seasons.part(typical - level, regimes_of(rows, changes + recast), regimes_of(rows, recast), window)
    return level_under(season), season, changes + recast, excursions


def _whole_cycles(rows: int, changes: list[Change], period: float) -> list[slice]:
    """The regimes of the strongest changes that leave each a whole cycle, or none if the very strongest does not."""
    cuts = [0, rows]
    for change in sorted(changes, key=lambda change: -change.gain):
        if np.abs(np.subtract(cuts, change.row)).min() >= period:
            cuts.append(change.row)
        elif len(cuts) == 2:
            break
    return segments(rows, cuts) if len(cuts) > 2 else []


def _outside(excursions: list[Excursion], values: Floats) -> Floats:
    kept = values.copy() if excursions else values
    for excursion in excursions:
        kept[excursion.first : excursion.stop] = np.nan
    return kept


def _through_holidays(values: Floats, expected: Floats, known: Flags) -> Floats:
    """Nothing foretells a holiday's course, so it is followed closely: only a sudden spike stands out from it."""
    course = rolling_median(np.where(known, np.nan, values), LOCAL_ROWS, centred=True)
    return np.where(known | np.isnan(values), expected, course)
