"""A member that joins a group is judged by the others until it has a model of its own."""

import math

import numpy as np

from offbeat._core.compiled import kernel
from offbeat._core.durations import DAY
from offbeat._core.records import ANOMALOUS, IGNORED, NORMAL, WARMING_UP, Records, record
from offbeat.detection.context.peers import ORDINARY, STRANGE
from offbeat.detection.context.spells import ADOPTED, NEWCOMER, SPELL, begin, report
from offbeat.detector.horizons import LEAST_RIPE_ROWS, UNDATED_RIPE_ROWS
from offbeat.detector.state import SEED_ROWS

ONE_TEST = 1.5  # a newcomer is tested once, so that may take the budget of 10**1.5 rows
CALM_ROWS = 3

NEWCOMING = record(spell=SPELL, rows=int, is_group=bool)


@kernel(counted=False)
def greet(states: Records, options: Records, rows: Records, peers: Records, scores: np.ndarray, out: Records) -> int:
    """Give newcomers' first rows their `scores`. Those in an event are ignored, so that they do not become normal."""
    settings, count = options[0], 0
    for index in range(len(rows)):
        row, peer = rows[index], peers[index]
        state, scores[index] = states[row.series], math.nan
        spell = state.spell
        if row.is_ignored and spell.open:
            spell.open = False
            count = report(spell, rows, index, out, count)
        if row.status != NORMAL or row.probe or math.isnan(peer.rarity) or not (spell.open or state.rows < SEED_ROWS):
            continue
        error, bar = row.value - peer.expected, max(row.threshold - ONE_TEST, STRANGE)
        matters = abs(error) >= max(settings.min_change, settings.min_share * abs(peer.expected))
        is_wanted = matters and (settings.rises if error > 0 else settings.falls)
        score = row.threshold * peer.rarity / bar * is_wanted
        if is_wanted and peer.rarity >= bar and not spell.open:
            begin(spell, NEWCOMER, row, error > 0)
        holds = spell.open and is_wanted and peer.rarity > ORDINARY
        scores[index], state.rows = max(score, row.threshold) if holds else score, state.rows + (not holds)
        if not spell.open:
            continue
        spell.calm = 0 if holds else spell.calm + 1
        if holds:
            spell.end, spell.rows, spell.step, row.status = row.tick, spell.rows + 1, row.step, IGNORED
            if not scores[index] <= spell.score:
                spell.score, spell.value, spell.expected = scores[index], row.value, peer.expected
        ripe = max(DAY // row.step, LEAST_RIPE_ROWS) if settings.dated else UNDATED_RIPE_ROWS
        if spell.rows >= ripe and not settings.holds:
            spell.fate, state.rows = ADOPTED, SEED_ROWS
        spell.open = spell.calm < CALM_ROWS and spell.fate != ADOPTED
        count = report(spell, rows, index, out, count)
    return count


def vouch(rows: Records, peers: Records, scores: np.ndarray) -> None:
    """Give the group's verdict to the rows that their own model has not judged."""
    own = np.flatnonzero(~np.isnan(scores) & np.isin(rows["status"], (IGNORED, WARMING_UP)))
    for field in ("expected", "lower", "upper"):
        rows[field][own] = peers[field][own]
    rows["score"][own], rows["status"][own] = scores[own], np.where(rows["status"][own] == IGNORED, ANOMALOUS, NORMAL)
