"""Looking back over a system: how far all its channels together lie from normal, which none need show alone."""

import numpy as np

from offbeat._core.arrays import Floats
from offbeat._core.smoothing import median, moving_mean, quantiles, sampled
from offbeat.detector.scores.windows.evidence import standardised
from offbeat.verdict import Task

LENGTHS = (1, 3, 9, 27, 81)
TRIM = 10.0  # sigmas
RIDGE = 0.1
SHARPNESS, ALONE = 6.0, 0.2


def system_odds(task: Task, z: Floats, chances: Floats) -> Floats:
    """Like log odds, for each row. `chances` add up what the series scorer makes of each channel alone."""
    odds = np.log(consensus(z, task.reference))
    if task.reference:  # which the baselines may have drifted from
        moved = against_reference(task.values, task.reference)
        plain = moving_mean(np.nan_to_num(np.abs(moved)).mean(axis=1), 4)
        odds = (odds + 2 * np.log(consensus(moved, task.reference)) + np.log(plain + 1e-9)) / 3
    return np.asarray(SHARPNESS * (odds + ALONE * np.log(chances + 1e-9)))


def consensus(z: Floats, reference: int) -> Floats:
    """From the channels' slow residuals: the Mahalanobis distance of their means and their roughness, at any length."""
    from scipy.ndimage import uniform_filter1d

    z = np.nan_to_num(z).clip(-TRIM, TRIM).astype(np.float32)
    normal = slice(reference if reference >= 64 else None)
    calm = z[normal].clip(-4, 4).astype(np.float64)
    variances, axes = np.linalg.eigh(calm.T @ calm / len(calm))
    whitened = z @ ((axes / np.sqrt(variances.clip(0) + RIDGE)) @ axes.T).astype(np.float32)
    roughness = np.abs(np.diff(z, axis=0, prepend=z[:1]))
    total = np.ones(len(z))
    for signal in (whitened, roughness):
        signal -= signal[normal].mean(axis=0)
        clearest = np.zeros(len(z))
        for length in LENGTHS:
            means = uniform_filter1d(signal, length, axis=0)
            means /= np.maximum(means[normal].std(axis=0), 0.1 / length**0.5)
            curve = np.sqrt(np.einsum("ij,ij->i", means, means, dtype=np.float64))
            middle, high = quantiles(sampled(curve[normal]), (0.5, 0.9))
            np.maximum(clearest, (curve - middle) / max(high - middle, 0.02), out=clearest)
        total *= 1 + clearest
    return np.sqrt(total)


def against_reference(values: Floats, reference: int) -> Floats:
    """Each channel in the sigmas of its reference. One that stood still there is measured by its usual step."""
    columns = np.empty(values.shape)
    for channel, column in enumerate(map(standardised, values.T)):
        normal = np.nan_to_num(column[:reference] - median(column[:reference]))
        steps = np.abs(np.diff(normal))
        sigma = normal.std() + 0.3 * (median(steps[steps > 0]) or 1e-3)
        columns[:, channel] = (column - median(column[:reference])) / sigma
    return columns
