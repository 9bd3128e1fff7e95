"""The default `detect` on one series."""

from harness import Feature
from kinds import as_csv, as_pandas, as_polars, command


def detect(data):
    import offbeat

    result = offbeat.detect(data)
    return result.events, result.points


FEATURES = [
    Feature("detect, NumPy", detect),
    Feature("detect, pandas", detect, as_pandas),
    Feature("detect, Polars", detect, as_polars),
    Feature("detect, command line", lambda path: command("detect", path), as_csv),
]
