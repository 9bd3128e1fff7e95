"""Linear algebra row by row, so that a row's result never depends on which rows came with it."""

import math

import numpy as np

from offbeat._core.arrays import Floats
from offbeat._core.compiled import kernel


@kernel
def fill(z: Floats, precision: Floats) -> None:
    """Replace each NaN by its Gaussian expectation given the rest of its row, so that it breaks no relation.

    That takes a Cholesky factor of the missing channels' precision, which is kept while the same ones are missing.
    """
    channels = z.shape[1]
    absent = np.empty(channels, np.int64)
    factor = np.empty((channels, channels))
    solution = np.empty(channels)
    factored = 0
    for row in range(z.shape[0]):
        count, unchanged = 0, 0
        for channel in range(channels):
            if math.isnan(z[row, channel]):
                if unchanged == count and count < factored and absent[count] == channel:
                    unchanged += 1
                absent[count] = channel
                z[row, channel] = 0.0
                count += 1
        if count == 0:
            continue
        factored = count
        for i in range(unchanged, count):
            for j in range(i + 1):
                rest = precision[absent[i], absent[j]]
                for k in range(j):
                    rest -= factor[i, k] * factor[j, k]
                factor[i, j] = math.sqrt(rest) if i == j else rest / factor[j, j]
        for i in range(count):
            rest = 0.0
            for channel in range(channels):
                rest -= precision[absent[i], channel] * z[row, channel]
            for k in range(i):
                rest -= factor[i, k] * solution[k]
            solution[i] = rest / factor[i, i]
        for i in range(count - 1, -1, -1):
            z[row, absent[i]] = value = solution[i] / factor[i, i]
            for k in range(i):
                solution[k] -= factor[i, k] * value
