"""What a benchmark job is, and a feature of the sweep. Each module in jobs/ lists its own in `JOBS`.

Ours and each peer run in a process of their own, the peers under their own interpreter. So a module of jobs imports
only NumPy and the standard library at the top, and everything else inside the function that needs it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np


def close(ours: Any, theirs: Any) -> bool:
    """Equal in shape, and in value to six digits."""
    return np.shape(ours) == np.shape(theirs) and bool(np.allclose(ours, theirs, rtol=1e-6, equal_nan=True))


@dataclass(frozen=True)
class Peer:
    name: str
    run: Callable[[Any], Any]
    up_to: float = np.inf
    """The largest size that it can finish in reasonable time."""


@dataclass(frozen=True)
class Job:
    name: str
    sizes: tuple[int, ...]
    """Ascending: usually a small one and a large one."""
    data: Callable[[int], Any]
    """Makes the same input for a size in every process, untimed. It may write files in the working folder."""
    ours: Callable[[Any], Any]
    """Takes the input, and returns plain Python or NumPy values. A whole-process job starts `sys.executable` here."""
    peers: tuple[Peer, ...] = ()
    agree: Callable[[Any, Any], bool] = close
    """Whether our result matches a peer's."""
    min_ratio: float | None = None
    """Target: the fastest peer's time over ours, at the largest size that a peer runs."""
    max_seconds: float | None = None
    """Target: our time at the largest size."""
    max_growth: float | None = None
    """Target: our time per unit of size at the largest size, over that at the smallest. Linear time gives 1."""


@dataclass(frozen=True)
class Feature:
    name: str
    """The feature, then its interface: "detect, pandas"."""
    run: Callable[[Any], Any]
    data: Callable[[np.ndarray], Any] = np.asarray
    """Turns a series into the input, untimed. It may write files in the working folder."""
    up_to: int = 10_000_000
    kinds: tuple[str, ...] = ()
    """The kinds of data to try, if not all."""


class Remark(str):
    """A result that is printed in place of the rate."""


@dataclass(frozen=True)
class Timed:
    """What a function returns when it times itself, to leave out its own setting up."""

    seconds: float
    result: Any = None
