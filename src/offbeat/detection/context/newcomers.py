"""A member that joins a group is judged by the others until it has a model of its own."""

import math

import numpy as np

from offbeat._core.compiled import kernel
from offbeat._core.durations import DAY
from offbeat._core.records import ANOMALOUS, IGNORED, NORMAL, WARMING_UP, Records, record
from offbeat.detection.context.episodes import ADOPTED, EPISODE, NEWCOMER, begin, report
from offbeat.detection.context.peers import ORDINARY, STRANGE
from offbeat.detector.horizons import LEAST_RIPE_ROWS, UNDATED_RIPE_ROWS
from offbeat.detector.state import SEED_ROWS

ONE_TEST = 1.5  # a newcomer is tested once, so that may take the budget of 10**1.5 rows
CLOSING_ROWS = 3

NEWCOMING = record(episode=EPISODE, rows=int, is_group=bool)


@kernel(counted=False)
def greet(states: Records, options: Records, rows: Records, peers: Records, scores: np.ndarray, out: Records) -> int:
    """Give newcomers' first rows their `scores`. Those in an event are ignored, so that they do not become normal."""
    settings, count = options[0], 0
    for index in range(len(rows)):
        row, peer = rows[index], peers[index]
        state, scores[index] = states[row.series], math.nan
        episode = state.episode
        if row.is_ignored and episode.open:
            episode.open = False
            count = report(episode, rows, index, out, count)
        if row.status != NORMAL or row.probe or math.isnan(peer.rarity) or not (episode.open or state.rows < SEED_ROWS):
            continue
        error, bar = row.value - peer.expected, max(row.threshold - ONE_TEST, STRANGE)
        matters = abs(error) >= max(settings.min_change, settings.min_share * abs(peer.expected))
        is_wanted = matters and (settings.rises if error > 0 else settings.falls)
        score = row.threshold * peer.rarity / bar * is_wanted
        if is_wanted and peer.rarity >= bar and not episode.open:
            begin(episode, NEWCOMER, row, error > 0)
        holds = episode.open and is_wanted and peer.rarity > ORDINARY
        scores[index], state.rows = max(score, row.threshold) if holds else score, state.rows + (not holds)
        if not episode.open:
            continue
        episode.quiet_rows = 0 if holds else episode.quiet_rows + 1
        if holds:
            episode.end, episode.rows, episode.step, row.status = row.tick, episode.rows + 1, row.step, IGNORED
            if not scores[index] <= episode.score:
                episode.score, episode.value, episode.expected = scores[index], row.value, peer.expected
        ripe = max(DAY // row.step, LEAST_RIPE_ROWS) if settings.dated else UNDATED_RIPE_ROWS
        if episode.rows >= ripe and not settings.holds:
            episode.fate, state.rows = ADOPTED, SEED_ROWS
        episode.open = episode.quiet_rows < CLOSING_ROWS and episode.fate != ADOPTED
        count = report(episode, rows, index, out, count)
    return count


def vouch(rows: Records, peers: Records, scores: np.ndarray) -> None:
    """Give the group's verdict to the rows that their own model has not judged."""
    own = np.flatnonzero(~np.isnan(scores) & np.isin(rows["status"], (IGNORED, WARMING_UP)))
    for field in ("expected", "lower", "upper"):
        rows[field][own] = peers[field][own]
    rows["score"][own], rows["status"][own] = scores[own], np.where(rows["status"][own] == IGNORED, ANOMALOUS, NORMAL)
