"""The scale on which a series' noise is even: as it is, as its logarithm, or in between.

Each candidate is sign(x) log(1 + |x| / knee), which is straight below its knee and logarithmic above. It takes zero
and negative values, and keeps every finite value finite. The likeliest is chosen as in Box and Cox (1964).
"""

import math

from offbeat._core.compiled import helper
from offbeat._core.records import Record, record
from offbeat._core.running import clip, memory

KNEES = (1e12, 1.0, 0.03)  # in typical values
STRAIGHT, BENT = 0, 1
MEMORY = 400.0  # rows
CONVINCING = 2.0  # the log-likelihood ratio at which another candidate takes over
MOST_ZEROS = 0.2  # a logarithm would win on more by its density at zero alone
LARGEST = 1e300
FINEST = 1e-12  # of a value: a smaller unit would be lost to rounding

TRANSFORM = record(
    unit=float,  # of the user's values; 0 until there has been one other than zero
    origin=float,  # in units, as all below
    typical=float,
    chosen=int,
    knee=float,
    slope=float,  # and `intercept` make the chosen candidate pass through the origin at a slope of one
    intercept=float,
    rows=int,
    zeros=float,
    errors=(float, len(KNEES)),  # the mean error under each candidate, and its mean log Jacobian
    jacobians=(float, len(KNEES)),
    offsets=(float, len(KNEES)),
)


@helper(counted=False)
def start_transform(transform: Record, centre: float, spread: float, is_positive: bool) -> None:
    transform.unit = max(spread, FINEST * abs(centre)) if spread > 0 else abs(centre)
    transform.origin = centre / transform.unit if transform.unit > 0 else 0.0
    transform.typical = max(abs(transform.origin), 1.0)
    choose(transform, BENT if is_positive else STRAIGHT)


@helper(counted=False)
def choose(transform: Record, candidate: int) -> None:
    transform.chosen, transform.knee = candidate, KNEES[candidate] * transform.typical
    transform.slope = abs(transform.origin) + transform.knee
    transform.intercept = _bent(transform.origin / transform.knee)


@helper(counted=False)
def in_units(transform: Record, value: float) -> float:
    if transform.unit == 0:
        transform.unit = abs(value)
    return clip(value / transform.unit, LARGEST) if value != 0 else 0.0


@helper(counted=False)
def forward(transform: Record, value: float) -> float:
    """From units to the even scale."""
    return float(transform.slope * (_bent(value / transform.knee) - transform.intercept))


@helper(counted=False)
def backward(transform: Record, even: float) -> float:
    """From the even scale to units."""
    bent = even / transform.slope + transform.intercept
    size = abs(bent)
    size = size * (1 + size / 2) if size < 1e-8 else math.expm1(size)
    return math.copysign(min(size * transform.knee, LARGEST), bent)


@helper(counted=False)
def steepness(transform: Record, value: float) -> float:
    """What a small step from this value is worth on the even scale."""
    return float(transform.slope / (abs(value) + transform.knee))


@helper(counted=False)
def likeliest(transform: Record, value: float, expected: float, weight: float, is_signed: bool, implied: float) -> int:
    """Learn a row's error, cut down by `weight` if it is wild, and name the candidate that should be in use.

    Where a value is `implied`, each candidate has its own offset from that, or the one in use would always fit best.
    """
    transform.rows += 1
    rows = memory(1 + (transform.rows - 1) / 2, MEMORY)
    transform.zeros += ((value == 0) - transform.zeros) / rows
    value = expected + weight * (value - expected)
    best, least = transform.chosen, math.inf
    for candidate in range(len(KNEES)):
        knee = KNEES[candidate] * transform.typical
        error = _bent(value / knee) - _bent((expected if math.isnan(implied) else implied) / knee)
        if not math.isnan(implied):
            error -= transform.offsets[candidate]
            transform.offsets[candidate] += error / rows
        error = abs(error) * (rows > 1 or math.isnan(implied))
        transform.errors[candidate] += (error - transform.errors[candidate]) / rows
        transform.jacobians[candidate] += (math.log(abs(value) + knee) - transform.jacobians[candidate]) / rows
        cost = rows * (math.log(transform.errors[candidate]) + transform.jacobians[candidate])
        cost -= CONVINCING * (candidate == transform.chosen)
        if -math.inf < cost < least and rows > 2:  # the first errors may be all but zero
            best, least = candidate, cost
    return STRAIGHT if is_signed or transform.zeros > MOST_ZEROS else int(best)


@helper(counted=False)
def _bent(value: float) -> float:
    size = abs(value)
    return math.copysign(size * (1 - size / 2) if size < 1e-8 else math.log1p(size), value)
