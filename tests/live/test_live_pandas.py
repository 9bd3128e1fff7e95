"""A loop over pandas rows."""

import pandas as pd
from live_series import daily, times

from offbeat import Monitor


def test_each_empty_table_of_events_is_its_own_and_has_the_schema():
    table, monitor = pd.DataFrame({"time": times(2), "value": daily(2)}), Monitor()
    earlier = monitor.update(table[:1]).events
    earlier["mine"] = 1
    result = monitor.update(table[1:])
    pd.testing.assert_frame_equal(result.events, result.polars_events.to_pandas())
