"""The seasons as they were before a change shrank them, kept in case the series recovers.

An outage that lasts a day is accepted as the new normal, which flattens every season. Learning them again would take
weeks, with false events at first and a deaf detector afterwards.
"""

from offbeat.compiled import helper
from offbeat.durations import WEEK
from offbeat.records import MAX_PERIODS, Record
from offbeat.running import add_point, memory

SHRUNK = 0.75  # seasons are kept when they are scaled by less than this
KEPT_CYCLES, KEPT_ROWS = 4, 2_000  # for the longer of these
BETTER = 0.25  # they return if they leave less than this share of the variance of the present model's errors
FEWEST_ROWS, MOST_ROWS = 24, 300.0  # over so many rows


@helper(counted=False)
def remember(baseline: Record) -> None:
    """Keep the model as it is, unless one from before an earlier step of the same decline is kept already."""
    former, kept_rows = baseline.former, float(KEPT_ROWS)
    if baseline.rows < former.until:
        return
    for index in range(MAX_PERIODS):
        season, old = baseline.seasons[index], former.seasons[index]
        old.kept = season.loss_rows > season.period_rows > 0
        if not old.kept and season.period == WEEK:  # the change may be the weekend, which is yet to be learned
            return
        old.level, old.total, old.trust = season.level, season.total, season.trust
        old.loss, old.rival_loss = season.loss, season.rival_loss
        kept_rows = max(kept_rows, KEPT_CYCLES * season.period_rows)
    for cell in baseline.cells:
        cell.former = cell.mean
    former.level, former.noise, former.swing, former.tilt = (
        baseline.level,
        baseline.noise,
        baseline.swing,
        baseline.tilt,
    )
    former.lowest, former.highest = baseline.lowest, baseline.highest
    former.until = baseline.rows + int(kept_rows)


@helper(counted=False)
def compare(baseline: Record, value: float) -> None:
    """Set the former model's error on this row beside that of the present one. A new event starts them afresh."""
    former = baseline.former
    if baseline.rows >= former.until:
        return
    expected, shape = former.level, 0.0
    for index in range(MAX_PERIODS):
        season, old = baseline.seasons[index], former.seasons[index]
        if old.kept and season.period > 0 and season.known:
            own = baseline.cells[season.cell].former + shape * season.stacked
            expected += old.trust * (old.level + own - expected)
            shape += old.trust * (own - old.total / season.cells - shape)
    former.compared += 1
    add_point(former.errors, value - expected, value - baseline.expected, 1.0 / memory(former.compared, MOST_ROWS))


@helper(counted=False)
def recover(baseline: Record) -> bool:
    """Go back to the former model, at the present level, if it follows the latest rows far better."""
    former = baseline.former
    if baseline.rows >= former.until or former.compared < FEWEST_ROWS or former.errors.xx >= BETTER * former.errors.yy:
        return False
    shift = former.errors.x
    for index in range(MAX_PERIODS):
        season, old = baseline.seasons[index], former.seasons[index]
        if old.kept and season.period > 0:
            season.level, season.total, season.trust = old.level + shift, old.total, old.trust
            season.loss, season.rival_loss, season.visit_rows = old.loss, old.rival_loss, 0
            for place in range(season.first_cell, season.first_cell + season.cells):
                cell = baseline.cells[place]
                cell.mean, cell.surprise, cell.streak = cell.former, 0.0, 0
        else:
            season.level += former.level + shift - baseline.level
    baseline.trend.y += former.level + shift - baseline.level
    baseline.level, baseline.lowest, baseline.highest = (
        former.level + shift,
        former.lowest + shift,
        former.highest + shift,
    )
    baseline.noise, baseline.swing, baseline.tilt = former.noise, former.swing, former.tilt
    former.until = 0
    return True
