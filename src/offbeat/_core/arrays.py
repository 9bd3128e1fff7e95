"""The array types that kernels take, and the conversion to them."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from offbeat._core.errors import OffbeatError

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]


def as_floats(values: ArrayLike, name: str = "x", *, dimensions: int = 1) -> Floats:
    """Contiguous, writable float64, so that each kernel compiles once.

    None, masked values and infinities become NaN. A lone number counts as one row, a table of one column as a flat
    array, and a flat array as one channel when two dimensions are asked for. The result may be the caller's own array,
    so never write to it.

    >>> as_floats([1, None, float("inf")])
    array([ 1., nan, nan])
    """
    try:
        if isinstance(values, np.ma.MaskedArray):
            values = np.ma.filled(values.astype(np.float64), np.nan)
        array = np.atleast_1d(np.asarray(values, dtype=np.float64))
    except (TypeError, ValueError, OverflowError) as error:
        raise OffbeatError(f"{name} must hold numbers: {error}.") from None
    if dimensions == 2 and array.ndim == 1:
        array = array[:, None]
    if dimensions == 1 and array.shape[1:] == (1,):
        array = array[:, 0]
    if array.ndim != dimensions:
        raise OffbeatError(f"{name} must have {dimensions} dimension(s), but its shape is {array.shape}.")
    infinite = np.isinf(array)
    if infinite.any():
        array = np.where(infinite, np.nan, array)
    return np.require(array, requirements=["C", "W"])


def runs(flags: Flags) -> tuple[Ints, Ints]:
    """The first row of each run of true values, and the row after its last.

    >>> runs(np.array([True, True, False, True]))
    (array([0, 3]), array([2, 4]))
    """
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return edges[::2], edges[1::2]
