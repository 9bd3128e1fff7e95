"""The evaluation measures, whole evaluations, and drift."""

import numpy as np
from harness import Job, Peer

BUFFER = 100


def labelled(size):
    """An incident of 20 to 100 rows in every 2,000, scores that half find them, and the top 1% as alarms."""
    random = np.random.default_rng(0)
    labels = np.zeros(size, dtype=np.int64)
    for block in range(0, size, 2000):
        first = block + random.integers(1900)
        labels[first : first + random.integers(20, 100)] = 1
    scores = random.normal(size=size) + 1.5 * labels
    return labels, scores, (scores > np.quantile(scores, 0.99)).astype(np.int64)


def our_vus_pr(data):
    from offbeat.evaluate import vus_pr

    return vus_pr(data[0], data[1], BUFFER)


def tsb_ad_vus_pr(data):
    from TSB_AD.evaluation.basic_metrics import generate_curve

    return generate_curve(data[0], data[1], BUFFER)[-1]


def our_range_measures(data):
    from offbeat.evaluate import range_precision, range_recall

    return range_precision(data[0], data[2]), range_recall(data[0], data[2])


def prts_range_measures(data):
    from prts import ts_precision, ts_recall

    return ts_precision(data[0], data[2]), ts_recall(data[0], data[2])


def our_evaluation(data):
    from offbeat.evaluate import assess

    labels, scores, _ = data
    return assess({"value": scores, "score": scores}, labels, scores="score").value("vus_pr")


def two_tables(size):
    """Eight columns of numbers, one of which shifts, and two of categories."""
    random = np.random.default_rng(0)
    tables = [{f"x{index}": random.normal(size=size) for index in range(8)} for _ in range(2)]
    tables[1]["x0"] += 0.5
    return [table | {name: random.integers(5, size=size) for name in ("plan", "region")} for table in tables]


def our_drift(tables):
    from offbeat.drift import compare

    return compare(*tables).drifted


def scipy_drift(tables):
    """What people write by hand: no allowance for dependence, no effect sizes, and no start."""
    from scipy import stats

    before, after = tables
    p = [stats.ks_2samp(before[name], after[name], method="asymp").pvalue for name in before]
    return [name for name, q in zip(before, stats.false_discovery_control(p), strict=True) if q < 0.01]


SIZES = (10_000, 100_000)
JOBS = [
    Job("vus-pr", SIZES, labelled, our_vus_pr, (Peer("tsb-ad", tsb_ad_vus_pr),), min_ratio=100),
    Job("range-measures", SIZES, labelled, our_range_measures, (Peer("prts", prts_range_measures),), min_ratio=2),
    Job("evaluation", (100_000, 1_000_000), labelled, our_evaluation, max_growth=1.2),
    Job(
        "drift",
        (100_000, 1_000_000),
        two_tables,
        our_drift,
        (Peer("SciPy KS", scipy_drift),),
        np.array_equal,
        min_ratio=2,
        max_growth=1.2,
    ),
]
