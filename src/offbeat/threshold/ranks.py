"""A limit that assumes no distribution."""

import math

from numpy.typing import ArrayLike

from offbeat._core.checks import fraction
from offbeat.scale.quantiles import present


def conformal(scores: ArrayLike, p: float) -> float:
    """The split conformal limit (Vovk, Gammerman and Shafer, 2005), in O(n), from the scores of a clean period.

    It is the ceil((n + 1)(1 - p))-th smallest score. A new score that is exchangeable with these exceeds it with
    probability at most `p`. With fewer than 1/p - 1 scores, only an infinite limit can promise that.

    Parameters
    ----------
    scores
        The scores of a clean period, higher for more unusual.
    p
        The probability of a false alarm on each row.

    Returns
    -------
    float
        The limit, which may be infinite.

    Examples
    --------
    >>> conformal(range(1, 100), 0.05), conformal(range(1, 100), 0.001)
    (95.0, inf)
    """
    values = present(scores)
    # Rounding keeps a product such as 100 * 0.29 = 28.999999999999996 from costing a whole rank.
    allowed_above = math.floor(round((values.size + 1) * fraction(p, "p"), 9))
    if not allowed_above:
        return math.inf
    rank = max(values.size - allowed_above, 0)
    values.partition(rank)
    return float(values[rank])
