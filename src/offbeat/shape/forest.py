"""An isolation forest over the features of windows."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from offbeat._core.arrays import Floats, as_floats
from offbeat._core.checks import whole
from offbeat._core.errors import OffbeatError
from offbeat.shape.features import window_features
from offbeat.shape.windows import check_window


def isolation_scores(
    x: ArrayLike,
    window: int,
    reference: ArrayLike | None = None,
    *,
    lags: Sequence[int] = (1,),
    trees: int = 100,
    seed: int = 0,
) -> Floats:
    """For the window that starts on each row, how easily random splits of `window_features` isolate it.

    Unlike the matrix profile, it sees level and size.

    Liu, Ting and Zhou (2008), by scikit-learn. Linear in the rows.

    Parameters
    ----------
    x
        One series. NaN and None are missing.
    window
        The rows in a window.
    reference
        A normal series on which the forest grows. By default it grows on `x`.
    lags
        The lags whose autocorrelations are features. A season's length measures that season's strength.
    trees
        The size of the forest.
    seed
        Decides the random splits.

    Returns
    -------
    Floats
        A score from 0 to 1 for each window. About 0.5 or less is ordinary, and NaN means a missing value.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=1000)
    >>> x[500:520] *= 6
    >>> 480 < int(isolation_scores(x, window=20).argmax()) < 520
    True
    """
    from sklearn.ensemble import IsolationForest

    features = training = window_features(x, window, lags)
    if reference is not None:
        normal = as_floats(reference, "reference")
        training = window_features(normal, check_window(window, reference=normal), lags)
    training = training[np.isfinite(training).all(axis=1)]
    if len(training) < 2:
        raise OffbeatError(f"The forest needs two windows of {window} rows without a missing value.")
    # scikit-learn works in float32, which would lose small differences on a large offset.
    centre, spread = np.median(training, axis=0), np.ptp(training, axis=0)
    spread[spread == 0] = 1.0
    forest = IsolationForest(n_estimators=whole(trees, "trees"), random_state=whole(seed, "seed", least=0))
    forest.fit((training - centre) / spread)
    scores = np.full(len(features), np.nan)
    complete = ~np.isnan(features).any(axis=1)
    if complete.any():
        # No split lies outside the training range, so clipping to it changes no path.
        scores[complete] = -forest.score_samples(np.clip((features[complete] - centre) / spread, -1, 1))
    return scores
