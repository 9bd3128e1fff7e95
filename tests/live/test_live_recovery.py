"""An outage that outlasts a day is one event, and must not cost the monitor its seasons."""

import numpy as np
import pytest
from live_series import DAY, WEEK, at, noise, replay, stamped, wave

from offbeat import Monitor

ROWS, FIRST = 8 * WEEK, 5 * WEEK + DAY + 70
OUTAGES = {
    "zero": lambda rows: 0 * rows,
    "a trickle": lambda rows: np.abs(noise(len(rows), 1)),
    "a tenth": lambda rows: rows / 10,
}


def traffic():
    is_weekday = np.arange(ROWS) // DAY % 7 < 5
    return (3 + 2 * wave(ROWS)) * np.where(is_weekday, 100, 40) * np.exp(0.05 * noise(ROWS))


def with_outage(outage, rows):
    values = traffic()
    values[FIRST : FIRST + rows] = OUTAGES[outage](values[FIRST : FIRST + rows])
    return values


@pytest.mark.parametrize("outage", OUTAGES)
@pytest.mark.parametrize("rows", [DAY + 100, 7 * DAY])
def test_an_outage_is_one_fall_and_leaves_the_band_as_it_was(outage, rows):
    result, undisturbed = replay(stamped(with_outage(outage, rows))), replay(stamped(traffic()))
    events = result.events.filter(result.events["start"] >= at(FIRST))
    assert events.select("direction", "start", "open").rows() == [("down", at(FIRST), False)]
    event = events.row(0, named=True)
    if outage == "a tenth":
        assert event["kind"] == "change"
        assert event["reason"].endswith("; taken as the new normal")
    else:
        assert (event["kind"], event["end"]) == ("collective", at(FIRST + rows - 1))
    after = slice(FIRST + rows + 2 * DAY, None)
    for column in ("expected", "upper"):
        assert result.points[column][after].to_numpy() == pytest.approx(undisturbed.points[column][after], rel=0.12)


def test_the_kept_seasons_survive_a_restart():
    table, monitor = stamped(with_outage("zero", 3 * DAY)), Monitor()
    whole = Monitor().update(table).points
    monitor.update(table[: FIRST + 2 * DAY])
    rest = Monitor.from_bytes(monitor.to_bytes()).update(table[FIRST + 2 * DAY :]).points
    assert rest.equals(whole[FIRST + 2 * DAY :])
