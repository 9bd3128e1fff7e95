"""The row scorer: a small network that says from the views how surely a row is an incident.

It is trained on generated series alone. Its weights on the evidence are never negative, and its units only ever rise,
so more evidence never scores lower (Sill, 1997). The context, which the row's own value does not move, may count either
way. Its verdict is a rarity: the natural logarithm of the healthy generated rows between verdicts so high.
"""

import math
from functools import cache

import numpy as np

from offbeat._core.compiled import helper
from offbeat._core.lanes import WIDTH, load, store, times_plus
from offbeat._core.records import Record, Records, record
from offbeat.detector import weights
from offbeat.detector.scores.encoding import squashed
from offbeat.detector.scores.signals import FALL, RAW, REPEATS, SLOW, UNSEEN
from offbeat.detector.scores.views import OWN_VIEWS, RAW_VIEW, SOURCE_OF, TOPS, VIEW_COST

PER_VIEW = 4
RAREST = PER_VIEW * (OWN_VIEWS + 1)  # the input after the views', of which too little noise is one more
EVIDENCE_INPUTS = RAREST + 7
INPUTS = EVIDENCE_INPUTS + 25
SALIENCE = INPUTS  # the place of one more number, which is added to the verdict
WIDE, NARROW = 2 * WIDTH, WIDTH  # units

RECORD, SALIENCE_SLOPE = 1.1, 10.0
LOST_TO_ONE, MOST_LOST = 1.0, 6.0  # to one large departure, and to many
SHARE = 0.42  # of the budget, that healthy generated series spend on the verdict itself
CAUTION, CLAIM_SALIENCE = 1.0, 3.0
FAR, MODERATE_SHAPE, HEAVY_CAUTION, MOST_CAUTION = 7.6, 0.2, 8.0, 2.0
NOISE_PEAK = 4.0  # sigmas

SCORER = record(
    first=("f4", (INPUTS, WIDE)),
    first_bias=("f4", WIDE),
    second=("f4", (WIDE, NARROW)),
    second_bias=("f4", NARROW),
    last=("f4", NARROW),
    last_bias="f4",
    salience="f4",
    wide=("f4", WIDE),
    narrow=("f4", NARROW),
)


@cache
def trained_scorer() -> Records:
    return weights.load("rows", SCORER)


@helper(counted=False)
def salience(share: float, largest: float, lesser: float) -> float:
    """What a departure's log odds lose for being only this share of the largest that the series has lately shown.

    Generated faults all count alike, but people care most for the largest. The loss is bounded, so none can hide a
    departure that is plain on its own. Little is lost to the `largest`, in sigmas, unless the `lesser` of the `TOPS`
    largest was more than noise too.
    """
    most = max(min(lesser - NOISE_PEAK, MOST_LOST), min(math.log(largest / NOISE_PEAK / 2 + 1e-9), LOST_TO_ONE), 0.0)
    return max(SALIENCE_SLOPE * math.log(min(share / RECORD, 1.0) + 1e-9), -most)


@helper(counted=False)
def describe(model: Record, settings: Record, inputs: np.ndarray) -> None:
    """Fill in the `inputs` from a row whose views have been weighed."""
    evidence, baseline, signals = model.evidence, model.baseline, model.signals
    for place in range(INPUTS):
        inputs[place] = 0.0
    share = signals.excess
    for index in range(OWN_VIEWS):
        view = evidence.views[index]
        if view.says > 0:
            side = int(view.height > 0)
            place = PER_VIEW * (OWN_VIEWS if view.is_quiet else index)
            inputs[place], inputs[place + 1] = view.says / 4, view.rarity / 8
            inputs[place + 2] = view.says / (view.largest[side, 0] + 1)
            inputs[place + 3] = view.says / (view.largest[side, 2] + 1)
            share = max(share, inputs[place + 2]) if SOURCE_OF[index] in (RAW, REPEATS, FALL, UNSEEN) else share
    tops, side = evidence.views[RAW_VIEW].largest, int(signals.values[SLOW] > 0)
    inputs[SALIENCE] = salience(share, max(tops[0, 0], tops[1, 0]), tops[side, TOPS - 1])
    noise, value, slow, tails = baseline.noise, baseline.value, signals.slow, evidence.views[0].tails
    usual = baseline.raw_error + noise.quantum / 3 + 1e-9
    span, is_rise = baseline.highest - baseline.lowest + usual, signals.values[SLOW] > 0
    is_known = not math.isnan(signals.values[SLOW])
    departures = (
        max(evidence.claimed, 0.0) / 8,
        is_known * abs(value - slow) / span,
        is_known * abs(value - baseline.expected) / span,
        is_known * max(value - baseline.highest, baseline.lowest - value, 0.0) / span,
        is_known * abs(value - slow) / (abs(slow) + usual),
        is_known * signals.excess,
        is_known * abs(value - slow) / usual / 8,
    )
    context = (
        2.0 * is_rise - 1,
        1.0 * is_known,
        1.0 * settings.foresees,
        1.0 * (model.horizons.day > 0),
        1.0 * baseline.is_signed,
        1.0 * baseline.transform.chosen,
        1.0 * (evidence.habit.since > 0),
        evidence.rows / 500,
        50 / (evidence.rows + 1),
        50 / (evidence.recent_age + 1),
        max(max(baseline.seasons[0].trust, baseline.seasons[1].trust), baseline.seasons[4].trust),
        evidence.pace / (evidence.rows + 1),
        baseline.bank.persistence,
        baseline.slow_square / (baseline.fast_square + 1e-12) / 8,
        noise.square - 1,
        noise.moves,
        signals.grain,
        usual / span * 8,
        usual / (abs(slow) + usual) * 4,
        (slow - baseline.lowest) / span,
        (baseline.above if is_rise else baseline.below) / baseline.sigma,
        4.0 * tails[int(is_rise)].shape,
        tails[int(is_rise)].base / 4,
        signals.largest[int(is_rise)] / span,
        2_000 * evidence.incidents / (evidence.rows + 200),
    )
    for place in range(len(departures)):
        inputs[RAREST + place] = departures[place]
    for place in range(len(context)):
        inputs[EVIDENCE_INPUTS + place] = context[place]
    for place in range(INPUTS):
        inputs[place] = squashed(inputs[place])


@helper(counted=False)
def verdict(scorer: Record, inputs: np.ndarray) -> float:
    """Half of each layer's units are convex and half concave, so that it can say both "or" and "and"."""
    wide, narrow, zero = scorer.wide[:], scorer.narrow[:], np.float32(0)
    convex, concave = load(scorer.first_bias[:], 0), load(scorer.first_bias[:], WIDTH)
    for place in range(INPUTS):
        convex = times_plus(load(scorer.first[place], 0), inputs[place], convex)
        concave = times_plus(load(scorer.first[place], WIDTH), inputs[place], concave)
    store(wide, 0, convex)
    store(wide, WIDTH, concave)
    units = load(scorer.second_bias[:], 0)
    for place in range(WIDTH):
        units = times_plus(load(scorer.second[place], 0), max(wide[place], zero), units)
        units = times_plus(load(scorer.second[WIDTH + place], 0), min(wide[WIDTH + place], zero), units)
    store(narrow, 0, units)
    total = scorer.last_bias + scorer.salience * inputs[SALIENCE]
    for unit in range(NARROW):
        total += scorer.last[unit] * (max(narrow[unit], zero) if unit < NARROW // 2 else min(narrow[unit], zero))
    return float(total)


@helper(counted=False)
def believed(model: Record, verdict: float, inputs: np.ndarray, before: float) -> float:
    """The scorer knows no rarity and no fault beyond its examples. So what the tails claim counts too, with caution."""
    evidence = model.evidence
    claimed = evidence.claimed - VIEW_COST - CAUTION + CLAIM_SALIENCE * inputs[SALIENCE]
    found = max(verdict + math.log(SHARE), claimed)
    # The heavier a tail, the less sure is what it says of one far row, unless the row `before` bears that out.
    shape = evidence.views[0].tails[int(evidence.views[0].height > 0)].shape
    found -= min(max(min((found - FAR) / 2, HEAVY_CAUTION * (shape - MODERATE_SHAPE)), 0.0), MOST_CAUTION) * (
        before < FAR / 2
    )
    return float(max(found, model.signals.exact * (evidence.habit.since == 0)))
