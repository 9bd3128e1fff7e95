"""Several channels at once."""

from functools import partial

import numpy as np
from harness import Job, Peer


def system(rows, channels=100):
    """Ten shared factors and noise, with a fault in one channel on one row."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=(rows, 10)) @ rng.normal(size=(10, channels)) + rng.normal(size=(rows, channels))
    values[rows * 3 // 4, 2] += 60
    return values


def detect(values):
    import offbeat

    return int(offbeat.detect(values, joint=True).points["score"].arg_max())


def mahalanobis(values):
    from offbeat.joint import Mahalanobis

    return int(Mahalanobis().fit(values).distance(values).argmax())


def min_cov_det(values):
    from sklearn.covariance import MinCovDet
    from threadpoolctl import threadpool_limits

    # Its many small products are several times slower on two threads than on one.
    with threadpool_limits(1):
        return int(MinCovDet(random_state=0).fit(values).mahalanobis(values).argmax())


MIN_COV_DET = (Peer("scikit-learn MinCovDet", min_cov_det, up_to=10_000),)
JOBS = [
    Job("joint detect, 100 channels", (10_000, 100_000), system, detect, MIN_COV_DET, min_ratio=2, max_growth=1.2),
    Job("joint detect, 3 channels", (100_000, 1_000_000), partial(system, channels=3), detect, max_growth=1.2),
    Job("Mahalanobis, 100 channels", (2_000,), system, mahalanobis, MIN_COV_DET, min_ratio=2),
]
