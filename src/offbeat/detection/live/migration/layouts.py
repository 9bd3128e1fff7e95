"""The records of format 1, which saved only a fingerprint of them. They must never change.

Where the migration reads only some fields of a record, only those are named, each with its offset.
"""

from typing import Any

import numpy as np

from offbeat._core.records import record

FINGERPRINT = 2936598527
SEED_ROWS = 15


def _some(size: int, **fields: tuple[int, Any]) -> np.dtype[np.void]:
    offsets, formats = zip(*fields.values(), strict=True)
    return np.dtype({"names": list(fields), "formats": formats, "offsets": offsets, "itemsize": size})


def _each(kind: str, names: str) -> dict[str, str]:
    return dict.fromkeys(names.split(), kind)


CLOCK = record(
    rows="i8",
    started="?",
    latest="i8",
    previous="i8",
    doubtful="?",
    ahead="i8",
    ahead_heard="?",
    **_each("i8", "ahead_excused heard heard_excused step other_step_votes"),
    sparseness="f8",
    paced="i8",
    spacings=("i8", 13),
    spacings_seen="i8",
    pause_starts=("i8", 8),
    pause_lengths=("i8", 8),
    pauses="i8",
    silent="?",
)

COUNTER = record(
    active="?",
    rows="i8",
    total="f8",
    tick="i8",
    **_each("f8", "rise usual_rise roughness"),  # per row
    **_each("i8", "rises falls resets"),
    recent_falls="f8",
)

ROW = record(
    **_each("i8", "series tick offset"),
    **_each("f8", "value threshold"),
    **_each("i8", "excused step absent gap_start gap_end"),
    **_each("f8", "before elapsed expected lower upper score"),
    status="i1",
    **_each("?", "holiday probe unpaced stray in_gap gap_over rare_fall restart"),
)

_EVENT = record(
    **_each("i8", "series number"),
    **_each("?", "open touched gap lasting stuck frozen counter usual_value"),
    **_each("i8", "raised end step"),
    **_each("f8", "score value expected swing new_swing slope new_slope"),
    body=record(**_each("i8", "start rows"), **_each("f8", "z square value expected sigma error_square")),  # sums
)

TRACKER = _some(864, events=(0, "i8"), main=(8, _EVENT), side=(176, _EVENT), gap=(344, _EVENT), followed=(816, "i8"))

_LINE = record(**_each("f8", "x y xx xy yy"))

_SEASON = _some(
    344,
    period=(0, "f8"),  # in ticks; 0 if unused
    period_rows=(8, "f8"),
    origin=(16, "f8"),
    first_cell=(24, "i8"),
    cells=(32, "i8"),
    stacked=(40, "?"),  # adds to the seasons before it, rather than standing in for them
    total=(48, "f8"),  # of the cells' means
    level=(56, "f8"),
    trust=(96, "f8"),
    spreads=(244, ("f4", 24)),  # by what share the noise at each phase exceeds the overall noise
)

# `surprise` is what the last cycle showed and the mean did not learn. A `recurring` cell needs no trust.
_CELL = record(**_each("f4", "mean former surprise"), **_each("u1", "looks streak"), recurring="?")

_BASELINE = _some(
    57_536,
    rows=(0, "i8"),
    origin=(8, "f8"),  # the other numbers are of (value - origin) / unit
    unit=(16, "f8"),  # 0 for a series that has been constant
    level=(24, "f8"),
    slope=(40, "f8"),
    tick=(56, "i8"),
    steps=(64, "f8"),  # the time so far
    noise=(112, "f8"),
    swing=(128, "f8"),
    tilt=(136, "f8"),  # how the noise grows with the expected value
    quantum=(144, "f8"),  # the smallest move seen
    previous=(152, "f8"),  # value
    offset=(176, "i8"),  # of the wall clock
    shift=(184, "i8"),  # from the ticks to the seasons' own clock
    departure=(224, "f8"),  # the open event's recent error, and its lines on the seasons and on time
    errors=(240, _LINE),
    course=(280, _LINE),
    seasons=(368, (_SEASON, 4)),
    seed=(2040, ("f8", SEED_ROWS)),  # the first values, in order of size
    cells=(8384, (_CELL, 3072)),
)

# Errors exceed `base` sigmas once in exp(`base_rarity`) rows, by `scale` on average. `shape` is 0 until there is a fit.
_TAIL = record(**_each("f8", "base base_rarity scale shape"))

# A jump is an error less the running mean of the last eight. `moves` is the share of rows that differ from the last.
_EVIDENCE = _some(9_680, usual_jump=(16, "f8"), repeats=(48, "i8"), moves=(56, "f8"), tail=(256, _TAIL))

MODEL = _some(73_456, evidence=(72, _EVIDENCE), baseline=(9_752, _BASELINE))

PARTS = {"clocks": CLOCK, "counters": COUNTER, "models": MODEL, "trackers": TRACKER, "latest": ROW}
