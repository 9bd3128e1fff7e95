"""The first half of a row's way: what was expected of it, and its signals. The first rows only start the model."""

import math

from offbeat._core.compiled import helper
from offbeat._core.durations import DAY
from offbeat._core.records import NORMAL, WARMING_UP, Record, Records
from offbeat._core.running import clip, insert
from offbeat.detector.baseline.band import set_band, set_range
from offbeat.detector.baseline.model import coast, cycle_rows, expect, from_even, imply, learn, take, to_even
from offbeat.detector.baseline.periods import lay_out
from offbeat.detector.baseline.transform import in_units, start_transform
from offbeat.detector.horizons import set_horizons
from offbeat.detector.scores.learning import refit_view, teach
from offbeat.detector.scores.signals import measure_signals
from offbeat.detector.scores.views import OWN_VIEWS, SLOWEST_VIEW, observe
from offbeat.detector.state import SEED_ROWS

OTHER_STEP = 1.4  # a step this many times longer or shorter starts the model afresh
WIDEST_STEP = 10.0  # of the first rows' half range
UNJUDGED_TRIM = 6.0  # sigmas: a row that is learned without being judged counts for no more
CYCLE_FREEDOM = 4.0  # the degrees of freedom that a cycle of the shortest season is worth
LEAST_PACE = 4.0  # and the fewest rows that are worth one


@helper(counted=False)
def restarts(model: Record, row: Record) -> bool:
    """Whether the values are of another kind from this row on, or come at another pace."""
    step = model.baseline.step
    return bool(row.restart or (row.step != step > 0 and not 1 / OTHER_STEP < row.step / step < OTHER_STEP))


@helper(counted=False)
def measure(model: Record, cells: Records, settings: Record, row: Record) -> bool:
    """Give the row its expected value and band, and work out its signals. Say whether it is to be judged."""
    is_usable, count = row.status == NORMAL, 1
    is_seed = model.baseline.step == 0
    if row.stray or (is_seed and not is_usable):
        return False
    if is_seed:
        row.status = WARMING_UP
        count = _seed(model, settings, row, len(cells))
    for index in range(count):
        tick, value = (model.seed.ticks[index], model.seed.values[index]) if is_seed else (row.tick, row.value)
        if is_seed:
            _imply_seed(model, index)
        elif row.is_implied:
            imply(model.baseline, row.implied, row.vagueness)
        _look(model, cells, settings, row, tick, value if is_usable else math.nan)
        if not is_usable:
            coast(model.baseline)
        elif is_seed or row.rehearsal:
            model.evidence.row += is_seed
            _learn_unjudged(model, cells, settings)
    if is_seed and count > 0:
        refit_view(model.evidence, 0, settings.foresees)
        row.expected = row.lower = row.upper = math.nan
    return is_usable and not (is_seed or row.rehearsal)


@helper(counted=False)
def _seed(model: Record, settings: Record, row: Record, cells: int) -> int:
    """Collect one of the first rows. After the last, start the model from their medians, and return their number."""
    seed, baseline, ordered = model.seed, model.baseline, model.seed.ordered
    seed.ticks[seed.rows], seed.values[seed.rows] = row.tick, row.value
    seed.implied[seed.rows], seed.vagueness[seed.rows] = row.implied, row.vagueness if row.is_implied else -1.0
    insert(ordered, seed.rows, row.value)
    seed.rows = count = seed.rows + 1
    if count < (settings.seed_rows or SEED_ROWS):
        return 0
    half_range = ordered[count - 1 - count // 4] / 2 - ordered[count // 4] / 2
    start_transform(baseline.transform, ordered[count // 2], half_range, ordered[0] > 0)
    baseline.step, baseline.tick, baseline.offset = row.step, seed.ticks[0], row.offset
    lay_out(baseline, settings, baseline.tick, cells)
    set_horizons(model.horizons, row.step, settings.dated)
    model.evidence.dilution = settings.dilution
    model.evidence.pace = max(cycle_rows(baseline) / CYCLE_FREEDOM, LEAST_PACE)
    # Wild values among these rows must set neither the level, the noise nor the rounding.
    widest = WIDEST_STEP * half_range / baseline.transform.unit if half_range > 0 else math.inf
    for index in range(1, count):
        move = in_units(baseline.transform, ordered[index]) - in_units(baseline.transform, ordered[index - 1])
        if move > 1e-14 * abs(baseline.transform.origin) and not 0 < baseline.noise.quantum <= move:
            baseline.noise.quantum = move
    earlier = before = 0.0
    for index in range(count):
        _imply_seed(model, index)
        even = to_even(baseline, in_units(baseline.transform, seed.values[index]))
        if index == 2:
            baseline.line.y = clip(min(max(even, min(earlier, before)), max(earlier, before)), widest)
        if index > 0:
            insert(ordered, index - 1, abs(even - before))
        earlier, before = before, even
    baseline.noise.sigma = baseline.noise.roughness = min(ordered[(count - 1) * 2 // 3], widest)
    baseline.lowest = baseline.highest = from_even(baseline, baseline.line.y)
    baseline.bank.weights[0] = 1.0
    for axis in range(len(model.states.means)):
        model.states.means[axis] = baseline.lowest - baseline.transform.origin
    return int(count)


@helper(counted=False)
def _imply_seed(model: Record, index: int) -> None:
    if model.seed.vagueness[index] >= 0:
        imply(model.baseline, model.seed.implied[index], model.seed.vagueness[index])


@helper(counted=False)
def _look(model: Record, cells: Records, settings: Record, row: Record, tick: int, value: float) -> None:
    baseline, evidence = model.baseline, model.evidence
    if not math.isnan(value):
        take(baseline, value, evidence.row >= evidence.fitted_until)
    expect(baseline, cells, settings, tick, row.offset, tick + row.offset + row.skew)
    set_band(baseline, row, set_range(baseline, row.holiday), evidence.edges[0], evidence.edges[1])
    if not math.isnan(value):
        evidence.habit.time = (tick + baseline.clock) % DAY / DAY
        lasting = evidence.views[SLOWEST_VIEW].size
        measure_signals(model.signals, baseline, model.states, evidence.row + 1, evidence.age, lasting, row.holiday)


@helper(counted=False)
def _learn_unjudged(model: Record, cells: Records, settings: Record) -> None:
    baseline, signals = model.baseline, model.signals
    observe(model.evidence, signals, OWN_VIEWS, False)
    model.evidence.verdict = 0.0
    teach(model.evidence, signals, OWN_VIEWS, False, settings.foresees)
    signals.largest[0] = signals.largest[1] = 0.0
    learn(baseline, cells, settings, baseline.fast + clip(baseline.even - baseline.fast, UNJUDGED_TRIM * signals.sigma))
