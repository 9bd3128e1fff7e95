"""Segmentation and online change detection."""

from functools import partial

import numpy as np
from harness import Job, Peer


def steps(size, every=None):
    """Unit noise on a level that moves by 1 to 3, `every` so many rows or else five times in all."""
    random = np.random.default_rng(0)
    segment = np.arange(size) // (every or size // 6 + 1)
    jumps = random.uniform(1, 3, segment[-1] + 1) * random.choice([-1, 1], segment[-1] + 1)
    return np.cumsum(jumps)[segment] + random.normal(size=size)


def walk(size):
    return np.random.default_rng(0).normal(size=size).cumsum()


def penalty(x):
    return 2 * np.log(len(x))


def our_pelt(x):
    from offbeat.change import pelt

    return pelt(x, penalty(x))


def skchange_fpop(x):
    from skchange.detectors import FPOP

    return FPOP(penalty=penalty(x)).fit(x[:, None]).predict(x[:, None])


def our_binary_segmentation(x):
    from offbeat.change import binary_segmentation

    return binary_segmentation(x, penalty(x))


def ruptures_binary_segmentation(x):
    from ruptures_rs import Binseg

    return Binseg(model="l2", min_size=1, jump=1).fit(x).predict(pen=penalty(x))[:-1]


def standard_steps(size):
    x = steps(size, every=200)
    return (x - x.mean()) / x.std()


def our_bocpd(z):
    from offbeat.change import Bocpd

    return Bocpd(hazard=1 / 200, max_run_length=2000).update(z).run_length


def doctor_bocpd(z):
    from cpd import Bocpd

    return [step.run_length_mode for step in Bocpd(hazard=1 / 200, max_run_length=2000).update_many(z)]


def same_runs(ours, theirs):
    """The peer leaves a run's first value out of it, so the likeliest lengths match only nearly."""
    return np.mean(np.abs(ours - theirs) <= 2) > 0.9


def our_change_points(x):
    from offbeat import change_points

    return change_points(x)


SIZES = (10_000, 1_000_000)
FPOP = Peer("skchange FPOP", skchange_fpop)
JOBS = [
    Job("pelt-many-changes", SIZES, partial(steps, every=200), our_pelt, (FPOP,), np.array_equal, min_ratio=1),
    Job("pelt-five-changes", SIZES, steps, our_pelt, (FPOP,), np.array_equal, min_ratio=2),
    Job(
        "binary-segmentation",
        SIZES,
        steps,
        our_binary_segmentation,
        (Peer("ruptures-rs", ruptures_binary_segmentation),),
        np.array_equal,
        min_ratio=2,
    ),
    Job(
        "bocpd",
        (2000, 10_000),
        standard_steps,
        our_bocpd,
        (Peer("changepoint-doctor", doctor_bocpd),),
        same_runs,
        min_ratio=2,
    ),
    Job("change-points-on-a-walk", (100_000, 1_000_000), walk, our_change_points, max_growth=2),
    Job("change-points", (100_000, 1_000_000), steps, our_change_points, max_growth=2),
]
