import datetime as dt
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from offbeat import OffbeatError
from offbeat._core.options import Options


@pytest.mark.parametrize(
    ("name", "given", "settled"),
    [
        ("value", "cpu", ("cpu",)),
        ("reference", np.int64(500), 500),
        ("reference", "500", 500),
        ("reference", pd.Timestamp("2024-03-01 12:00"), "2024-03-01T12:00:00"),
        ("period", "1d, 2016", ("1d", 2016.0)),
        ("period", dt.timedelta(hours=1), ("3600.0s",)),
        ("period", "none", ()),
        ("holidays", [dt.date(2024, 12, 25), np.datetime64("2024-12-26"), "US"], ("2024-12-25", "2024-12-26", "US")),
        ("min_change", "5 %", "5%"),
        ("min_change", "2", 2.0),
        ("ignore", (10, 20), ((10, 20),)),
        ("ignore", ["1..2", "5..6"], ((1, 2), (5, 6))),
        ("ignore", [(dt.date(2024, 1, 1), "2024-01-02 10:00")], (("2024-01-01", "2024-01-02 10:00"),)),
        ("ignore", "2024-01-01", (("2024-01-01", "2024-01-01"),)),
    ],
)
def test_loose_forms_settle_and_survive_json(name, given, settled):
    options = Options.of(**{name: given})
    assert getattr(options, name) == settled
    assert Options.from_json(json.loads(json.dumps(options.to_json()))) == options


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"budjet": "1/day"}, "did you mean 'budget'"),
        ({"colour": 1}, "the options are budget, "),
        ({"direction": "sideways"}, "'up' or 'down' or 'both'"),
        ({"period": -3}, "at least 2 rows"),
        ({"period": "fortnite"}, "not a duration"),
        ({"tz": "Mars/Olympus"}, "not a time zone"),
        ({"tz": "Europe"}, "not a time zone"),
        ({"holidays": ["25/12"]}, "country code"),
        ({"min_change": float("nan")}, "min_change"),
        ({"ignore": [(1, 2, 3)]}, "pair of times"),
        ({"reference": True}, "reference"),
    ],
)
def test_bad_options_get_a_sentence(options, message):
    with pytest.raises(OffbeatError, match=message):
        Options.of(**options)


def test_options_are_light_to_import():
    code = "import sys, offbeat._core.options; print({'numpy', 'numba', 'polars'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
