"""How long things take, in the rows of one series."""

from offbeat._core.compiled import helper
from offbeat._core.durations import DAY, HOUR, WEEK
from offbeat._core.records import Record, record
from offbeat.detector.calibration.routine import SPARSEST

LEAST_RIPE_ROWS, UNDATED_RIPE_ROWS = 12, 64
FLAPPING, FLAPPING_ROWS = 8 * HOUR, 100
UNDATED_ROUTINE_ROWS = 4_000

HORIZONS = record(
    ripe=int,  # after which a change is the new normal: a day
    linger=int,  # for which a flapping event waits for its next burst
    day=float,  # 0 where rows are too far apart to have a time of day
    routine=float,  # after which incidents are routine: two weeks
    routine_spacing=float,  # if they come this often
)


@helper(counted=False)
def set_horizons(horizons: Record, step: int, dated: bool) -> None:
    horizons.ripe = max(DAY // step, LEAST_RIPE_ROWS) if dated else UNDATED_RIPE_ROWS
    horizons.linger = min(FLAPPING // step, FLAPPING_ROWS) if dated else FLAPPING_ROWS // 2
    horizons.day = DAY / step if dated and step <= 2 * HOUR else 0.0
    horizons.routine = 2 * WEEK / step if dated else UNDATED_ROUTINE_ROWS
    horizons.routine_spacing = min(SPARSEST, max(WEEK / step, 16.0)) if dated else SPARSEST
