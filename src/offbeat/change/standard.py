"""What the live detectors share: the normal mean and spread against which they judge values."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from offbeat._core.arrays import Floats, as_floats
from offbeat._core.errors import OffbeatError
from offbeat.scale.quantiles import present

# Further out, every detector has long since raised its alarm, and squares would soon overflow.
_FURTHEST = 1e30


class Standardising:
    """A detector that takes z-scores, or raw values once `fit` has seen a normal stretch of them."""

    mean = 0.0
    sd = 1.0

    def fit(self, x: ArrayLike) -> Self:
        """Learn the mean and the standard deviation, and start again at row 0.

        Parameters
        ----------
        x
            A normal stretch, with at least two different values.

        Returns
        -------
        Self
            This detector, which now takes raw values.

        Examples
        --------
        >>> from offbeat.change import Shewhart
        >>> Shewhart().fit([9, 10, 11]).update([12, 14]).alarm
        array([False,  True])
        """
        values = present(x)
        if len(values) < 2 or values.min() == values.max():
            raise OffbeatError("fit needs at least two different values, to learn the normal spread.")
        unit = float(np.ptp(values))  # So that no square overflows.
        self.mean = float(values.mean())
        self.sd = unit * float(((values - self.mean) / unit).std(ddof=1))
        self._rewind()
        return self

    def _rewind(self) -> None:
        """Forget the rows seen."""

    def _standardise(self, x: ArrayLike) -> Floats:
        return np.clip((as_floats(x) - self.mean) / self.sd, -_FURTHEST, _FURTHEST)
